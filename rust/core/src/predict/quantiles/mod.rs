//! Quantile regression forests (Meinshausen, 2006).
//!
//! Every training row goes down every tree, whether the tree drew it or not. A new row then weighs
//! the training rows by how often it shares their leaf, and how few others do.

mod neighbours;

use std::sync::Arc;

use neighbours::Neighbours;

use super::Pace;
use crate::dataset::{Labelled, Weights};
use crate::error::{Error, InputProblem, Result, require};
use crate::memory::{collect, ensure_len};
use crate::model::Model;
use crate::model::leaf_targets::{LARGE_LEAF, LeafTargets, Leaves, TargetSet};
use crate::parallel::Runner;
use crate::table::Table;
use crate::tree::Visit;

impl Model {
    /// The same regression model, able to [predict quantiles](Model::predict_quantiles) of `rows`.
    pub fn with_quantiles(
        &self,
        rows: Labelled<'_>,
        weights: Option<&[f64]>,
        runner: &mut Runner<'_>,
    ) -> Result<Self> {
        require(!self.schema.target.classifies(), "with_quantiles", "needs a numeric target")?;
        rows.check(&self.schema)?;
        let (n_outputs, n_trees) = (self.schema.target.n_outputs(), self.trees.len());
        let weights = Weights::new(weights, rows.table.n_rows())?;
        let mut kept = collect(0..rows.table.n_rows())?;
        kept.retain(|&row| weights.get(row) > 0.0);
        let target = |at: usize| rows.targets[kept[at / n_outputs] * n_outputs + at % n_outputs];
        let is_even = kept.iter().all(|&row| weights.get(row) == weights.get(kept[0]));
        let weighed = if is_even { &[][..] } else { &kept };
        let set = TargetSet {
            values: collect((0..kept.len() * n_outputs).map(target))?,
            weights: collect(weighed.iter().map(|&row| weights.get(row)))?,
        };
        let nodes = self.apply(rows.table, runner)?;
        let trees = runner.run(20.0 * nodes.len() as f64, |job| {
            job.map(self.trees.iter().enumerate(), |(): &mut (), (at, tree)| {
                let homes = collect(kept.iter().map(|row| nodes[row * n_trees + at]))?;
                Ok((0, Arc::new(Leaves::new(tree, &set, &homes)?)))
            })
        })?;
        let leaf_targets = Some(LeafTargets { sets: vec![Arc::new(set)], trees });
        Ok(Self { leaf_targets, ..self.clone() })
    }

    /// The same model, without the training targets that quantiles need.
    pub fn without_quantiles(&self) -> Self {
        Self { leaf_targets: None, ..self.clone() }
    }

    /// Whether the model can predict quantiles.
    pub fn has_quantiles(&self) -> bool {
        self.leaf_targets.is_some()
    }

    /// Row by row and output by output, the least training target at which the row's weights reach
    /// each of `levels`.
    pub fn predict_quantiles(
        &self,
        table: Table<'_>,
        levels: &[f64],
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let leaf_targets =
            self.leaf_targets.as_ref().ok_or(Error::Input(InputProblem::NoQuantiles))?;
        let are_levels = !levels.is_empty() && levels.iter().all(|q| (0.0..=1.0).contains(q));
        require(are_levels, "q", "must be one or more numbers from 0 to 1")?;
        let (n_trees, shares) = (self.trees.len(), self.tree_shares());
        let width = self.schema.target.n_outputs() * levels.len();
        let n_members: usize =
            leaf_targets.trees.iter().map(|tree| tree.1.members.around(0).len()).sum();
        let pace = Pace::of_walks(
            self,
            table,
            100.0 + 20.0 * (n_members / self.n_nodes()).min(LARGE_LEAF) as f64,
        );
        runner.run(self.packing_cost(), |job| self.pack(job))?;
        self.map_rows(table, width, pace, runner, |scratch, block, out, job| {
            let (nodes, neighbours): &mut (Vec<u32>, Neighbours) = scratch;
            let nodes = ensure_len(nodes, block.n_rows() * n_trees)?;
            block.apply(self, nodes, job)?;
            neighbours.prepare(leaf_targets, self.schema.target.n_outputs())?;
            for (row, (out, nodes)) in out.chunks_mut(width).zip(nodes.chunks(n_trees)).enumerate()
            {
                job.check()?;
                for (at, tree) in self.trees.iter().enumerate() {
                    let mut add = |node, share| neighbours.add(leaf_targets, at, node, share);
                    if tree.children(nodes[at]).is_empty() {
                        add(nodes[at], shares[at]);
                        continue;
                    }
                    let cell = |at: u32| block.row(row)[at as usize];
                    tree.walk(
                        &cell,
                        &self.helpers,
                        |_| false,
                        |Visit { node, share, is_end }| {
                            if is_end {
                                add(node, shares[at] * share);
                            }
                        },
                    );
                }
                neighbours.take_quantiles(leaf_targets, levels, out)?;
            }
            Ok(())
        })
    }
}
