//! Tries a node's columns: four at a time where they are plain, and else one by one.

use super::batch::MAX_CLASSES;
use super::choose::{C45_EPSILON, Chooser};
use super::column::Outcome;
use super::ordered::Found;
use super::random::{draw_threshold, extremes, score_cuts};
use super::score::Scorer;
use super::tally::Tally;
use super::{Candidate, Cut, Place, Scratch, prefetch_codes};
use crate::error::Result;
use crate::kernels::memory::room;
use crate::kernels::{Quad, Simd, prefetch};
use crate::settings::{Algorithm, Splitter};
use crate::train::data::{Sample, Scale, Training};

/// The search of one node.
pub(super) struct Search<'a, S> {
    pub simd: S,
    pub training: &'a Training<'a>,
    pub place: Place,
    /// Scores all the node's rows, within the limits on a branch's size.
    pub scorer: Scorer<'a>,
    pub scratch: &'a mut Scratch,
    pub chooser: Chooser,
    /// Whether any column tried so far varies.
    pub any_varies: bool,
    /// What a level that means nothing gains, once a column has needed it.
    pub chance_variance: Option<f64>,
}

impl<'a, S: Simd> Search<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        training: &'a Training<'a>,
        samples: &'a [Sample],
        place: Place,
        tally: &'a Tally,
        scratch: &'a mut Scratch,
    ) -> Self {
        let (settings, mut scorer) =
            (training.settings, Scorer::new(simd, tally, samples, training.targets.measure));
        let least = settings.min_samples_leaf as f64 - C45_EPSILON;
        scorer.min_weight = training.min_leaf_weight();
        // C4.5 counts weight where the others count rows.
        match settings.algorithm {
            Algorithm::C45 => scorer.min_weight = scorer.min_weight.max(least),
            _ => scorer.min_rows = least,
        }
        scorer.is_limited = least > 1.0 || scorer.min_weight > 0.0 || training.has_fractions();
        let chooser = Chooser::new(training, &tally.summary);
        Self {
            simd,
            training,
            place,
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
        let is_plain = training.is_plain && self.scorer.tally.n_values <= MAX_CLASSES;
        let at_once = if is_plain { 4 } else { 1 };
        if training.table.is_sparse() {
            return self.try_sparse(features);
        }
        let mut rest = features;
        while !rest.is_empty() && !self.chooser.is_settled() {
            training.job.check()?;
            let now;
            (now, rest) = rest.split_at(at_once.min(rest.len()));
            if training.settings.splitter == Splitter::Best {
                prefetch_codes(training, self.scorer.samples, &rest[..at_once.min(rest.len())]);
            }
            if !is_plain {
                self.try_column(now[0])?;
            } else if training.settings.splitter == Splitter::Random {
                self.simd.enable(
                    #[inline(always)]
                    || self.try_random(now),
                )?;
            } else {
                self.simd.enable(
                    #[inline(always)]
                    || self.try_lanes(now),
                )?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn try_sparse(&mut self, features: &[u32]) -> Result<()> {
        let Training { table, columns, .. } = *self.training;
        // A short column is a few cache misses and little else. So each step is taken for several
        // columns at once, and only those that pass the bound are fetched whole.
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
                    .members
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

    /// Reads the table itself, for a random cut needs no ranks.
    #[inline(always)]
    fn try_random(&mut self, features: &[u32]) -> Result<()> {
        let (simd, columns, samples) =
            (self.simd, self.training.lanes(features), self.scorer.samples);
        let Scratch { cells, lump: sums, .. } = &mut *self.scratch;
        let cells = room(cells, samples.len())?;
        let lanes = std::array::from_fn(|lane| features[lane.min(features.len() - 1)] as usize);
        self.training.table.gather(lanes, samples.iter().map(|sample| sample.row as usize), cells);
        let (Quad(lowest), Quad(highest)) = extremes(simd, cells);
        let draw = |lane: usize| {
            draw_threshold(lowest[lane], highest[lane], self.place.seed_of(lanes[lane] as u32))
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

    #[inline(always)]
    pub fn offer(&mut self, feature: u32, cut: Cut, found: Found, gaps_side: Option<u32>) {
        let (gain, unknown) =
            (found.gain, gaps_side.unwrap_or(found.heavier_side(self.scorer.weight())));
        self.chooser.offer(Candidate {
            feature,
            cut,
            unknown,
            gain,
            merit: gain,
            split_information: 0.0,
        });
    }

    #[inline(always)]
    pub fn note(&mut self, feature: u32, varies: bool) {
        self.any_varies |= varies;
        self.place.note(feature, varies);
    }

    /// Tries one column alone.
    #[inline(never)]
    pub fn try_column(&mut self, feature: u32) -> Result<()> {
        let outcome = match self.scorer.tally.n_quads {
            _ if self.chooser.is_settled() => return Ok(()),
            1 => self.simd.enable(
                #[inline(always)]
                || self.column::<1>(feature),
            ),
            2 => self.simd.enable(
                #[inline(always)]
                || self.column::<2>(feature),
            ),
            _ => self.simd.enable(
                #[inline(always)]
                || self.column::<0>(feature),
            ),
        }?;
        self.note(feature, !matches!(outcome, Outcome::Constant));
        if let Outcome::Found(candidate) = outcome {
            self.chooser.offer(candidate);
        }
        Ok(())
    }
}
