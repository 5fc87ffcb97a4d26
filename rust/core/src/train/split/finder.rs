//! The general search, from a node's samples to its best split.

use super::choose::Candidate;
use super::criterion::stats::NodeStats;
use super::features::Shuffle;
use super::search::{NodeSearch, Scratch};
use super::state::NodeState;
use crate::error::Result;
use crate::kernels::{Simd, with_simd};
use crate::settings::Criterion;
use crate::settings::rules::STANDARD_TOLERANCE;
use crate::train::context::Training;
use crate::train::data::{Column, Sample};
use crate::tree::Summary;

/// Finds splits, reusing its buffers from node to node.
#[derive(Default)]
pub(crate) struct SplitFinder {
    pub(super) stats: NodeStats,
    pub(super) scratch: Scratch,
    shuffle: Shuffle,
}

impl SplitFinder {
    /// Summarises a node, and returns whether it is pure.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &[Sample],
    ) -> Result<bool> {
        self.scratch.batch.features = [None; 4];
        let is_pure = self.stats.load(simd, training, samples)?;
        if !is_pure && !training.targets.measure.criterion.is_additive() {
            self.scratch.medians.load(training.targets, samples, &mut self.stats.summary)?;
        }
        Ok(is_pure)
    }

    /// [`SplitFinder::load`], for callers outside the hot loop.
    pub fn summarise(&mut self, training: &Training<'_>, samples: &[Sample]) -> Result<&Summary> {
        with_simd!(simd => self.load(simd, training, samples))?;
        Ok(self.summary())
    }

    /// Returns to a node that was searched earlier, in order to split it.
    pub fn resume(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        summary: Summary,
    ) -> Result<()> {
        self.stats.summary = summary;
        self.scratch.batch.features = [None; 4];
        self.enter(training, samples)
    }

    /// Misclassification and absolute error often tie all cuts at no gain. The first would peel off
    /// one row, again and again, so Gini or squared error chooses among them.
    pub fn break_stalemate(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        mut state: NodeState,
        best: Option<Candidate>,
        smooth: Criterion,
    ) -> Result<Option<Candidate>> {
        let summary = self.summary().clone();
        if best
            .as_ref()
            .is_none_or(|best| best.gain > STANDARD_TOLERANCE * summary.weight * summary.impurity)
        {
            return Ok(best);
        }
        if !smooth.classifies() {
            // The bounds are on medians, and say nothing of means.
            state.bounds = NodeState::UNBOUNDED;
        }
        let targets = training.targets.measured_by(smooth);
        let smooth = &Training { targets: &targets, ..*training };
        self.summarise(smooth, samples)?;
        let best = with_simd!(simd => self.best(simd, smooth, samples, &mut state))?;
        self.stats.summary = summary;
        Ok(best.map(|best| Candidate { gain: 0.0, ..best }))
    }

    /// The summary of the loaded node, in the engine's scale of weights and targets.
    #[inline(always)]
    pub fn summary(&self) -> &Summary {
        &self.stats.summary
    }

    /// Makes `samples` the rows at which sparse columns are read. [`SplitFinder::best`] does so too.
    #[inline(always)]
    pub fn enter(&mut self, training: &Training<'_>, samples: &[Sample]) -> Result<()> {
        match training.inputs.table.is_sparse() {
            true => {
                self.scratch.gatherer.node_rows.enter(samples, training.inputs.table.n_rows(), None)
            }
            false => Ok(()),
        }
    }

    /// One column's code for each of the samples that were entered.
    #[inline(always)]
    pub fn codes(&mut self, column: &Column, samples: &[Sample]) -> Result<&[u32]> {
        Ok(self.scratch.gatherer.gather(column, samples)?)
    }

    /// The same without reading the column, if the search still holds its codes: they are at every
    /// fourth place.
    #[inline(always)]
    pub fn held_codes(&self, feature: u32) -> Option<&[u32]> {
        self.scratch.batch.codes_of(feature)
    }

    /// The best split of the loaded node on one column.
    pub fn best_of(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        feature: u32,
    ) -> Result<Option<Candidate>> {
        self.enter(training, samples)?;
        with_simd!(simd => {
            let mut search = NodeSearch::new(simd, training, samples, NodeState::root(0), &self.stats, &mut self.scratch);
            search.try_column(feature).map(|()| search.chooser.winner(training))
        })
    }

    /// The best split of the loaded node, which must not be pure. Notes constant columns in `state`.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &[Sample],
        state: &mut NodeState,
    ) -> Result<Option<Candidate>> {
        let mut search =
            NodeSearch::new(simd, training, samples, *state, &self.stats, &mut self.scratch);
        if training.inputs.table.is_sparse() {
            let node_rows = &mut search.scratch.gatherer.node_rows;
            node_rows.enter(
                samples,
                training.inputs.table.n_rows(),
                training.paths.sparse_bounds.then_some(&search.scorer),
            )?;
        }
        let mut draw = self.shuffle.start(training, state);
        while let Some(features) = draw.more(usize::MAX, state, search.any_varies) {
            search.try_columns(features)?;
        }
        state.constants = search.state.constants;
        Ok(search.chooser.winner(training))
    }
}
