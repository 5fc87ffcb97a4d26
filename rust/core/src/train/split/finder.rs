//! The general search, from a node's samples to its best split.
//!
//! Each step leaves results in the finder's buffers that the next one reads. So each returns a
//! value that borrows the finder, and has only the steps that may follow:
//!
//! ```text
//! SplitFinder --load--> Loaded::Mixed(MixedNode) --search--> SearchedNode
//! ```

use super::choose::Candidate;
use super::criterion::stats::NodeStats;
use super::features::Shuffle;
use super::scratch::SearchScratch;
use super::search::NodeSearch;
use super::state::NodeState;
use super::surrogate::{Primary, find_surrogates};
use crate::error::Result;
use crate::kernels::{Simd, with_simd};
use crate::memory::filled;
use crate::settings::Criterion;
use crate::settings::rules::STANDARD_TOLERANCE;
use crate::train::context::Training;
use crate::train::data::{Column, Sample};
use crate::tree::{Summary, Surrogate};

/// Finds splits, reusing its buffers from node to node. Its summaries are in the engine's scale of
/// weights and targets.
#[derive(Default)]
pub(crate) struct SplitFinder {
    stats: NodeStats,
    /// For other samples or targets, while `stats` keeps the node's own.
    other_stats: NodeStats,
    scratch: SearchScratch,
    shuffle: Shuffle,
}

/// A node whose targets have been read.
pub(crate) enum Loaded<'f, 'a> {
    /// All its rows have one target, so there is nothing to search.
    Pure(&'f Summary),
    Mixed(MixedNode<'f, 'a>),
}

/// A node that is ready to be searched.
pub(crate) struct MixedNode<'f, 'a> {
    finder: &'f mut SplitFinder,
    training: &'a Training<'a>,
    samples: &'a [Sample],
}

/// A node that is ready to be split. It no longer borrows its samples, so they can be moved.
pub(crate) struct SearchedNode<'f> {
    finder: &'f mut SplitFinder,
}

impl SplitFinder {
    /// Reads a node's targets.
    #[inline(always)]
    pub fn load<'a, S: Simd>(
        &mut self,
        simd: S,
        training: &'a Training<'a>,
        samples: &'a [Sample],
    ) -> Result<Loaded<'_, 'a>> {
        let is_pure = load(simd, training, samples, &mut self.stats, &mut self.scratch)?;
        Ok(self.loaded(is_pure, training, samples))
    }

    /// [`SplitFinder::load`], for callers outside the hot loop.
    pub fn load_cold<'a>(
        &mut self,
        training: &'a Training<'a>,
        samples: &'a [Sample],
    ) -> Result<Loaded<'_, 'a>> {
        let is_pure = load_cold(training, samples, &mut self.stats, &mut self.scratch)?;
        Ok(self.loaded(is_pure, training, samples))
    }

    /// The summary of samples that will not be searched.
    pub fn summarise(&mut self, training: &Training<'_>, samples: &[Sample]) -> Result<&Summary> {
        load_cold(training, samples, &mut self.other_stats, &mut self.scratch)?;
        Ok(&self.other_stats.summary)
    }

    /// Returns to a node that was searched earlier, and had this summary, in order to split it.
    pub fn resume(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        summary: Summary,
    ) -> Result<SearchedNode<'_>> {
        self.stats.summary = summary;
        self.scratch.batch.forget_codes();
        self.scratch.gatherer.enter(training.inputs.table, samples, None)?;
        Ok(SearchedNode { finder: self })
    }

    #[inline(always)]
    fn loaded<'a>(
        &mut self,
        is_pure: bool,
        training: &'a Training<'a>,
        samples: &'a [Sample],
    ) -> Loaded<'_, 'a> {
        match is_pure {
            true => Loaded::Pure(&self.stats.summary),
            false => Loaded::Mixed(MixedNode { finder: self, training, samples }),
        }
    }
}

impl<'f> Loaded<'f, '_> {
    #[inline(always)]
    pub fn into_summary(self) -> &'f Summary {
        match self {
            Self::Pure(summary) => summary,
            Self::Mixed(node) => &node.finder.stats.summary,
        }
    }
}

impl<'f> MixedNode<'f, '_> {
    #[inline(always)]
    pub fn summary(&self) -> &Summary {
        &self.finder.stats.summary
    }

    /// Finds the best split among the columns that the node draws. Notes constant ones in `state`.
    #[inline(always)]
    pub fn search<S: Simd>(
        mut self,
        simd: S,
        state: &mut NodeState,
    ) -> Result<(SearchedNode<'f>, Option<Candidate>)> {
        let (training, samples) = (self.training, self.samples);
        let SplitFinder { stats, scratch, shuffle, .. } = &mut *self.finder;
        let mut best = search(simd, training, samples, state, stats, scratch, shuffle)?;
        if let Some(criterion) = training.settings.criterion.tie_breaker(samples.len()) {
            best = self.break_stalemate(*state, best, criterion)?;
        }
        Ok((SearchedNode { finder: self.finder }, best))
    }

    /// Finds the best split on one column.
    pub fn search_column(self, feature: u32) -> Result<Option<Candidate>> {
        let Self { finder: SplitFinder { stats, scratch, .. }, training, samples } = self;
        scratch.gatherer.enter(training.inputs.table, samples, None)?;
        let state = NodeState::root(0);
        with_simd!(simd => {
            let mut search = NodeSearch::new(simd, training, samples, state, stats, scratch);
            search.try_column(feature).map(|()| search.chooser.winner(training))
        })
    }

    /// Finds a column's candidate with no rival to beat, and whether the column varies. With
    /// `any_gain`, it need not gain what the algorithm asks.
    pub fn candidate(
        &mut self,
        feature: u32,
        state: NodeState,
        any_gain: bool,
    ) -> Result<(Option<Candidate>, bool)> {
        let (training, samples) = (self.training, self.samples);
        let SplitFinder { stats, scratch, .. } = &mut *self.finder;
        scratch.gatherer.enter(training.inputs.table, samples, None)?;
        with_simd!(simd => {
            let mut search = NodeSearch::new(simd, training, samples, state, stats, scratch);
            search.chooser.keep_all();
            if any_gain {
                search.chooser.to_beat = f64::NEG_INFINITY;
            }
            search.try_column(feature).map(|()| (search.chooser.last(), search.any_varies))
        })
    }

    /// By column, whether the node draws it, given which of them vary.
    pub fn drawn(&mut self, state: &NodeState, varies: &[bool]) -> Result<Vec<bool>> {
        let (mut is_drawn, mut any_varies) = (filled(false, varies.len())?, false);
        let mut draw = self.finder.shuffle.start(self.training, state);
        while let Some(features) = draw.more(usize::MAX, state, any_varies) {
            for &feature in features {
                is_drawn[feature as usize] = true;
                any_varies |= varies[feature as usize];
            }
        }
        Ok(is_drawn)
    }

    /// If `best` gains nothing, then every cut ties. Lets another criterion choose among them.
    fn break_stalemate(
        &mut self,
        mut state: NodeState,
        best: Option<Candidate>,
        criterion: Criterion,
    ) -> Result<Option<Candidate>> {
        let Summary { weight, impurity, .. } = *self.summary();
        if best.as_ref().is_none_or(|best| best.gain > STANDARD_TOLERANCE * weight * impurity) {
            return Ok(best);
        }
        if !criterion.classifies() {
            // The bounds are on medians, and say nothing of means.
            state.bounds = NodeState::UNBOUNDED;
        }
        let targets = &self.training.targets.measured_by(criterion);
        let (training, samples) = (&Training { targets, ..*self.training }, self.samples);
        let SplitFinder { other_stats: stats, scratch, shuffle, .. } = &mut *self.finder;
        load_cold(training, samples, stats, scratch)?;
        let best = with_simd!(simd => {
            search(simd, training, samples, &mut state, stats, scratch, shuffle)
        })?;
        Ok(best.map(|best| Candidate { gain: 0.0, ..best }))
    }
}

impl<'f> SearchedNode<'f> {
    #[inline(always)]
    pub fn summary(&self) -> &Summary {
        &self.finder.stats.summary
    }

    #[inline(always)]
    pub fn into_summary(self) -> &'f Summary {
        &self.finder.stats.summary
    }

    /// One column's code for each of the node's `samples`.
    #[inline(always)]
    pub fn codes(&mut self, column: &Column, samples: &[Sample]) -> Result<&[u32]> {
        Ok(self.finder.scratch.gatherer.gather(column, samples)?)
    }

    /// The same without reading the column, if the last batch holds its codes. They are at every
    /// fourth place.
    #[inline(always)]
    pub fn held_codes(&self, feature: u32) -> Option<&[u32]> {
        self.finder.scratch.batch.codes_of(feature)
    }

    /// Up to `most` splits that mimic the node's own, best first.
    pub fn surrogates(
        &mut self,
        training: &Training<'_>,
        primary: &Primary<'_>,
        most: usize,
    ) -> Result<Vec<Surrogate>> {
        let SplitFinder { other_stats, scratch, .. } = &mut *self.finder;
        find_surrogates(training, primary, most, other_stats, scratch)
    }

    /// The summary of one of the node's branches.
    pub fn summarise_branch(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
    ) -> Result<&Summary> {
        self.finder.summarise(training, samples)
    }
}

/// Reads the targets of `samples` into `stats`, and returns whether they are all the same.
#[inline(always)]
fn load<S: Simd>(
    simd: S,
    training: &Training<'_>,
    samples: &[Sample],
    stats: &mut NodeStats,
    scratch: &mut SearchScratch,
) -> Result<bool> {
    scratch.batch.forget_codes();
    let is_pure = stats.load(simd, training, samples)?;
    if !is_pure && !training.targets.measure.criterion.is_additive() {
        scratch.medians.load(training.targets, samples, &mut stats.summary)?;
    }
    Ok(is_pure)
}

fn load_cold(
    training: &Training<'_>,
    samples: &[Sample],
    stats: &mut NodeStats,
    scratch: &mut SearchScratch,
) -> Result<bool> {
    with_simd!(simd => load(simd, training, samples, stats, scratch))
}

/// Draws a node's columns, and has them compete.
#[inline(always)]
fn search<S: Simd>(
    simd: S,
    training: &Training<'_>,
    samples: &[Sample],
    state: &mut NodeState,
    stats: &NodeStats,
    scratch: &mut SearchScratch,
    shuffle: &mut Shuffle,
) -> Result<Option<Candidate>> {
    let mut search = NodeSearch::new(simd, training, samples, *state, stats, scratch);
    let scorer = training.paths.sparse_bounds.then_some(&search.scorer);
    search.scratch.gatherer.enter(training.inputs.table, samples, scorer)?;
    let mut draw = shuffle.start(training, state);
    while let Some(features) = draw.more(usize::MAX, state, search.any_varies) {
        search.try_columns(features)?;
    }
    state.constants = search.state.constants;
    Ok(search.chooser.winner(training))
}
