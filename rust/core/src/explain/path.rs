//! Path contributions (Saabas): each split is credited with the change in value that it makes.

use std::borrow::Cow;
use std::sync::Arc;

use crate::error::Result;
use crate::memory::collect;
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::RowBlock;
use crate::tree::{Slots, Tree, Visit};

/// One tree, with a value at every node.
pub(super) struct Steps {
    tree: Arc<Tree>,
    nodes: Vec<Step>,
}

struct Step {
    value: Slots,
    parent: u32,
    /// The column that the parent tests.
    feature: u32,
}

impl Steps {
    pub fn new(model: &Model, tree: &Arc<Tree>) -> Result<Self> {
        let values = tree.summaries()?.into_iter().map(|summary| {
            match model.voting.vote(&model.schema.target, &summary.value) {
                Cow::Owned(vote) => vote,
                Cow::Borrowed(_) => summary.value,
            }
        });
        let mut nodes = collect(values.map(|value| Step { value, parent: 0, feature: 0 }))?;
        for parent in 0..tree.n_nodes() as u32 {
            let Some(feature) = tree.feature(parent) else { continue };
            for child in tree.children(parent) {
                let step = &mut nodes[child as usize];
                (step.parent, step.feature) = (parent, feature);
            }
        }
        Ok(Self { tree: Arc::clone(tree), nodes })
    }

    pub fn base_values(&self) -> &Slots {
        &self.nodes[0].value
    }

    /// Adds `weight` times the tree's credits to `out`, which holds rows by columns by slots.
    pub fn credit(
        &self,
        model: &Model,
        weight: f64,
        block: &RowBlock,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let width = model.schema.target.width();
        for (row, out) in out.chunks_exact_mut(model.schema.features.len() * width).enumerate() {
            job.check()?;
            let credit = |Visit { node, share, .. }| {
                if node == 0 {
                    return;
                }
                let Step { value, parent, feature } = &self.nodes[node as usize];
                let out = &mut out[*feature as usize * width..][..width];
                for (value, sign) in [(value, 1.0), (&self.nodes[*parent as usize].value, -1.0)] {
                    let factor = sign * weight * share;
                    value.iter().for_each(|&(slot, value)| out[slot as usize] += factor * value);
                }
            };
            let cells = block.row(row);
            self.tree.walk(&|at| cells[at as usize], &model.helpers, |_| false, credit);
        }
        Ok(())
    }
}
