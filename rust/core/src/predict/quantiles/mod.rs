//! Quantile regression forests (Meinshausen, 2006).
//!
//! Every training row goes down every tree, whether the tree drew it or not. A new row then weighs
//! the training rows by how often it shares their leaf, and how few others do.

mod leaf_weights;

use std::sync::Arc;

use leaf_weights::LeafWeights;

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
    /// The same regression model, able to [predict quantiles](Model::predict_quantiles).
    ///
    /// `rows` and `weights` are usually those that it was fitted on. The model keeps their targets,
    /// and so does its file.
    ///
    /// # Errors
    /// [`Error::Setting`] for a classifier or unusable weights, [`Error::Input`] if the targets do
    /// not fit the table, and those of [`Model::predict`].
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

    /// Row by row and output by output, a quantile of the target for each of `q`.
    ///
    /// A quantile is the least training target at which the row's weights reach that share.
    ///
    /// # Errors
    /// [`InputProblem::NoQuantiles`] unless the model came from [`Model::with_quantiles`],
    /// [`Error::Setting`] if `q` is empty or outside 0 to 1, and those of [`Model::predict`].
    pub fn predict_quantiles(
        &self,
        table: Table<'_>,
        q: &[f64],
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let leaf_targets =
            self.leaf_targets.as_ref().ok_or(Error::Input(InputProblem::NoQuantiles))?;
        let is_in_range = !q.is_empty() && q.iter().all(|q| (0.0..=1.0).contains(q));
        require(is_in_range, "q", "must be one or more numbers from 0 to 1")?;
        let (n_trees, shares) = (self.trees.len(), self.tree_shares());
        let width = self.schema.target.n_outputs() * q.len();
        let n_kept: usize = leaf_targets.trees.iter().map(|tree| tree.1.rows.around(0).len()).sum();
        let pace = Pace::of_walks(
            self,
            table,
            100.0 + 20.0 * (n_kept / self.n_nodes()).min(LARGE_LEAF) as f64,
        );
        self.map_rows(table, width, pace, runner, |scratch, block, out, job| {
            let (nodes, weights): &mut (Vec<u32>, LeafWeights) = scratch;
            let nodes = ensure_len(nodes, block.n_rows() * n_trees)?;
            block.apply(self, nodes, job)?;
            weights.prepare(leaf_targets, self.schema.target.n_outputs())?;
            for (row, (out, nodes)) in out.chunks_mut(width).zip(nodes.chunks(n_trees)).enumerate()
            {
                job.check()?;
                for (at, tree) in self.trees.iter().enumerate() {
                    let mut add = |node, share| weights.add(leaf_targets, at, node, share);
                    if tree.is_leaf(nodes[at]) {
                        add(nodes[at], shares[at]);
                        continue;
                    }
                    // A missing value stopped the row at a split, which may divide it among leaves.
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
                weights.take_quantiles(leaf_targets, q, out)?;
            }
            Ok(())
        })
    }
}
