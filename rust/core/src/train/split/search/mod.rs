//! Has a node's columns compete, and hands each to the search that suits it.
//!
//! `batched` takes four at a time through `batch`. `single` applies the missing-value policy to
//! one, and takes it through `column`.

mod batched;
mod single;

use super::batch::MAX_CLASSES;
use super::choose::{Candidate, Chooser, Cut, Found};
use super::criterion::score::Scorer;
use super::criterion::stats::NodeStats;
use super::random::{draw_threshold, extremes, score_cuts};
use super::scratch::SearchScratch;
use super::state::NodeState;
use crate::error::Result;
use crate::kernels::{Quad, Simd, prefetch};
use crate::memory::ensure_len;
use crate::settings::Splitter;
use crate::settings::rules::C45_EPSILON;
use crate::train::context::Training;
use crate::train::data::{Inputs, Sample, Scale};

/// What came of searching one column.
enum Outcome {
    /// The column has one value here, so it does not count as tried.
    Constant,
    /// It has no cut that could win.
    Beaten,
    Found(Candidate),
}

/// The search of one node.
pub(super) struct NodeSearch<'a, S> {
    pub simd: S,
    pub training: &'a Training<'a>,
    pub state: NodeState,
    /// Scores all the node's rows, within the limits on a branch's size.
    pub scorer: Scorer<'a>,
    pub scratch: &'a mut SearchScratch,
    pub chooser: Chooser,
    /// Whether any column tried so far varies.
    pub any_varies: bool,
    /// What a level that means nothing gains, once a column has needed it.
    pub chance_variance: Option<f64>,
}

impl<'a, S: Simd> NodeSearch<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        training: &'a Training<'a>,
        samples: &'a [Sample],
        state: NodeState,
        stats: &'a NodeStats,
        scratch: &'a mut SearchScratch,
    ) -> Self {
        let (settings, mut scorer) =
            (training.settings, Scorer::new(simd, stats, samples, training.targets.measure));
        let least = settings.min_samples_leaf as f64 - C45_EPSILON;
        scorer.min_weight = training.min_leaf_weight();
        match settings.algorithm.counts_weight_as_rows() {
            true => scorer.min_weight = scorer.min_weight.max(least),
            false => scorer.min_rows = least,
        }
        scorer.is_limited = least > 1.0 || scorer.min_weight > 0.0 || training.root.has_fractions();
        let chooser = Chooser::new(training, &stats.summary);
        Self {
            simd,
            training,
            state,
            scorer,
            scratch,
            chooser,
            any_varies: false,
            chance_variance: None,
        }
    }

    /// Tries columns in order, until one is perfect.
    #[inline(always)]
    pub fn try_columns(&mut self, features: &[u32]) -> Result<()> {
        let training = self.training;
        let is_batched = training.paths.batches && self.scorer.stats.n_values <= MAX_CLASSES;
        let at_once = if is_batched { 4 } else { 1 };
        if training.inputs.table.is_sparse() {
            return self.try_sparse(features);
        }
        let mut rest = features;
        while !rest.is_empty() && !self.chooser.is_settled() {
            training.job.check()?;
            let now;
            (now, rest) = rest.split_at(at_once.min(rest.len()));
            if training.settings.splitter == Splitter::Best {
                training
                    .inputs
                    .prefetch_codes(self.scorer.samples, &rest[..at_once.min(rest.len())]);
            }
            if !is_batched {
                self.try_column(now[0])?;
            } else if training.settings.splitter == Splitter::Random {
                self.simd.enable(
                    #[inline(always)]
                    || self.try_random(now),
                )?;
            } else {
                self.simd.enable(
                    #[inline(always)]
                    || self.try_batch(now),
                )?;
            }
        }
        Ok(())
    }

    /// Tries the columns of a sparse table, of which a bound rules most out.
    #[inline(never)]
    fn try_sparse(&mut self, features: &[u32]) -> Result<()> {
        let Inputs { table, columns, .. } = self.training.inputs;
        // A short column costs a few cache misses and little else. To overlap those, each step is
        // taken for several columns at once: fetch their rows, bound their gains, and then fetch
        // the codes of those that could win.
        for &feature in features {
            [0, 15, 30].into_iter().for_each(|at| prefetch(table.indices(feature as usize), at));
        }
        for some in features.chunks(16) {
            let (mut hopeful, mut n_hopeful) = ([(0, 0.0); 16], 0);
            for &feature in some {
                prefetch(columns, feature as usize);
                let bound = self
                    .scratch
                    .gatherer
                    .node_rows
                    .bound(&self.scorer, table.indices(feature as usize));
                hopeful[n_hopeful] = (feature, bound);
                n_hopeful += usize::from(!self.is_hopeless(bound));
            }
            let hopeful = &hopeful[..n_hopeful];
            hopeful
                .iter()
                .for_each(|&(feature, _)| columns[feature as usize].codes.reader().prefetch(0));
            for &(feature, bound) in hopeful {
                if !self.is_hopeless(bound) {
                    self.training.job.check()?;
                    self.try_column(feature)?;
                }
            }
        }
        Ok(())
    }

    /// Whether a column that gains at most `bound` can change nothing.
    #[inline(always)]
    fn is_hopeless(&self, bound: f64) -> bool {
        self.any_varies & (bound <= self.chooser.to_beat)
    }

    /// Tries one random cut in each of up to four columns. It reads the table itself, since a
    /// random cut needs no ranks.
    #[inline(always)]
    fn try_random(&mut self, features: &[u32]) -> Result<()> {
        let (simd, columns, samples) =
            (self.simd, self.training.inputs.lanes(features), self.scorer.samples);
        let SearchScratch { cells, zeros_sum: sums, .. } = &mut *self.scratch;
        let cells = ensure_len(cells, samples.len())?;
        let lanes = std::array::from_fn(|lane| features[lane.min(features.len() - 1)] as usize);
        self.training.inputs.table.gather(
            lanes,
            samples.iter().map(|sample| sample.row as usize),
            cells,
        );
        let (Quad(lowest), Quad(highest)) = extremes(simd, cells);
        let draw = |lane: usize| {
            draw_threshold(lowest[lane], highest[lane], self.state.seed_of(lanes[lane] as u32))
        };
        let thresholds = Quad([draw(0), draw(1), draw(2), draw(3)]);
        let (gains, left_weights) = score_cuts(simd, &self.scorer, cells, thresholds, sums)?;
        for (lane, &feature) in features.iter().enumerate().take(4) {
            if lowest[lane].is_nan() || matches!(columns[lane].scale, Scale::Levels) {
                self.try_column(feature)?;
                continue;
            }
            self.note(feature, lowest[lane] < highest[lane]);
            if gains.0[lane] > self.chooser.to_beat {
                let found =
                    Found { code: 0, gain: gains.0[lane], left_weight: left_weights.0[lane] };
                self.offer(feature, Cut::Value(thresholds.0[lane]), found, None);
            }
        }
        Ok(())
    }

    /// Enters a two-way cut that has no level penalty. `missing_branch` is the side that missing
    /// values learnt, if the node has any.
    #[inline(always)]
    fn offer(&mut self, feature: u32, cut: Cut, found: Found, missing_branch: Option<u32>) {
        let (gain, missing_branch) =
            (found.gain, missing_branch.unwrap_or(found.heavier_side(self.scorer.weight())));
        self.chooser.offer(Candidate {
            feature,
            cut,
            missing_branch,
            gain,
            merit: gain,
            split_information: 0.0,
        });
    }

    /// Records whether a column varies at this node.
    #[inline(always)]
    fn note(&mut self, feature: u32, varies: bool) {
        self.any_varies |= varies;
        self.state.note(feature, varies);
    }

    /// Tries one column alone.
    #[inline(never)]
    pub fn try_column(&mut self, feature: u32) -> Result<()> {
        let outcome = match self.scorer.stats.n_quads {
            _ if self.chooser.is_settled() => return Ok(()),
            1 => self.simd.enable(
                #[inline(always)]
                || self.search_single::<1>(feature),
            ),
            2 => self.simd.enable(
                #[inline(always)]
                || self.search_single::<2>(feature),
            ),
            _ => self.simd.enable(
                #[inline(always)]
                || self.search_single::<0>(feature),
            ),
        }?;
        self.note(feature, !matches!(outcome, Outcome::Constant));
        if let Outcome::Found(candidate) = outcome {
            self.chooser.offer(candidate);
        }
        Ok(())
    }
}
