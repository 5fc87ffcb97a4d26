//! Gini and squared error at nodes of a few rows, which are most nodes of a full tree.
//!
//! Such a node costs little more than its set-up. So this search has its own, in arrays of fixed
//! length, and leaves the unusual settings to the general one.

mod levels;
mod round;
mod rows;

use std::hint::select_unpredictable;

use super::choose::TOLERANCE;
use super::draw::Shuffle;
use super::{Neighbours, Place, heavier_side, prefetch_codes};
use crate::data::{Column, Sample, Scale, Training};
use crate::kernels::{Codes, Quad, Simd};
use crate::settings::{Algorithm, Splitter};
use round::{Round, Sums};
use rows::Rows;

/// The most rows of a small node.
pub(crate) const SMALL: usize = 64;

pub(crate) enum Verdict {
    /// All the rows have one target, and this weight.
    Pure(f64),
    /// No column has an allowed cut.
    Uncut,
    /// Levels must be grouped for three or more classes, which takes the general search.
    Declined,
    /// The samples are now arranged, left side first.
    Divided(Division),
}

pub(crate) struct Division {
    pub feature: u32,
    pub n_left: usize,
    /// The branch that gaps learnt, or else the heavier.
    pub unknown: u32,
    pub sides: Sides,
}

pub(crate) enum Sides {
    Around(Neighbours),
    /// `(level, goes right)`, in level order.
    Subset(Box<[(u32, bool)]>),
}

/// Searches small nodes, reusing its buffers.
#[derive(Default)]
pub(crate) struct SmallFinder {
    shuffle: Shuffle,
    search: Search,
}

#[derive(Default)]
struct Search {
    rows: Rows,
    sums: Sums,
    /// One holds the best cut so far, while the other is at work.
    rounds: [Round; 2],
    best: Best,
    tolerance: f64,
    any_varies: bool,
}

#[derive(Clone, Copy, Default)]
struct Best {
    to_beat: f64,
    gain: f64,
    feature: u32,
    round: u8,
    lane: u8,
}

impl SmallFinder {
    /// Whether it can serve a tree.
    pub fn serves(training: &Training<'_>) -> bool {
        let settings = training.settings;
        training.is_plain
            && settings.algorithm == Algorithm::Standard
            && settings.splitter == Splitter::Best
            && settings.missing.evaluate().is_none()
            && settings.min_weight_fraction_leaf == 0.0
    }

    /// Finds the best split of up to [`SMALL`] samples, and notes constant columns in `place`.
    #[inline(always)]
    pub fn divide<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &mut [Sample],
        place: &mut Place,
    ) -> Verdict {
        let search = &mut self.search;
        if search.rows.load(training.targets, samples) {
            return Verdict::Pure(search.rows.weight);
        }
        let perfect = search.rows.squares / search.rows.weight;
        (search.tolerance, search.any_varies) = (TOLERANCE * perfect, false);
        search.best = Best { to_beat: f64::NEG_INFINITY, ..Best::default() };
        let mut draw = self.shuffle.start(training, place);
        // A perfect cut ends the search, so columns are drawn late, unless they must be fetched ahead.
        let at_once = if training.is_uncached() { usize::MAX } else { 4 };
        while search.best.to_beat < perfect
            && let Some(mut rest) = draw.more(at_once, place.constants, search.any_varies)
        {
            while !rest.is_empty() && search.best.to_beat < perfect {
                let now;
                (now, rest) = rest.split_at(rest.len().min(4));
                prefetch_codes(training, samples, &rest[..rest.len().min(4)]);
                if !search.try_columns(simd, training, now, place) {
                    return Verdict::Declined;
                }
            }
        }
        match search.best.to_beat {
            f64::NEG_INFINITY => Verdict::Uncut,
            _ => Verdict::Divided(search.arrange(training, samples)),
        }
    }
}

impl Search {
    /// Tries up to four columns, and returns whether it could.
    #[inline(always)]
    fn try_columns<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        place: &mut Place,
    ) -> bool {
        let columns = training.lanes(features);
        let round = &mut self.rounds[usize::from(self.best.round == 0)];
        let (len, rows) = (self.rows.samples().len(), self.rows.samples().iter().map(|s| s.row));
        Codes::gather_lanes::<S, 4>(simd, Column::codes_of(columns), rows, &mut round.codes);
        simd.rank(&round.codes, len, &mut round.ranks);
        match features.len() {
            1 => self.sums.add::<1>(&self.rows, &round.ranks),
            2 => self.sums.add::<2>(&self.rows, &round.ranks),
            3 => self.sums.add::<3>(&self.rows, &round.ranks),
            _ => self.sums.add::<4>(&self.rows, &round.ranks),
        }
        if training.has_levels_or_gaps {
            return simd.enable(
                #[inline(always)]
                || self.try_irregular(simd, training, features, place),
            );
        }
        self.compete(simd, training, features, None, place);
        true
    }

    /// Orders the lanes of levels before they are scored. Gaps in numbers have the highest code, and
    /// so go right; a second round tries them on the left.
    #[inline(always)]
    fn try_irregular<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        place: &mut Place,
    ) -> bool {
        let (len, first) = (self.rows.samples().len(), usize::from(self.best.round == 0));
        let (round, mut reliabilities) = (&mut self.rounds[first], [1.0; 4]);
        let (lowest, highest) = simd.ranges(&round.codes[..len]);
        let (mut with_gaps, mut is_able) = (0u32, true);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            let (column, varies) =
                (&training.columns[feature as usize], lowest[lane] < highest[lane]);
            let has_levels = matches!(column.scale, Scale::Levels);
            with_gaps |= u32::from(varies & !has_levels & (highest[lane] == column.gap)) << lane;
            if varies & has_levels {
                is_able &= self.rows.n_classes == 0;
                if is_able {
                    reliabilities[lane] =
                        levels::order(training, &self.rows, &mut self.sums, round, lane);
                }
            }
        }
        self.compete(simd, training, features, Some(reliabilities), place);
        if with_gaps != 0 && is_able {
            let (codes, second) = (self.rounds[first].codes, usize::from(self.best.round == 0));
            let (round, mut lowered) = (&mut self.rounds[second], codes);
            for (lane, column) in training.lanes(features).into_iter().enumerate() {
                let least = if with_gaps >> lane & 1 == 1 { column.gap } else { 0 };
                for codes in &mut lowered[..len] {
                    codes[lane] =
                        select_unpredictable(codes[lane] < least, codes[lane], lowest[lane]);
                }
            }
            round.codes = codes;
            simd.rank(&lowered, len, &mut round.ranks);
            self.sums.add::<4>(&self.rows, &round.ranks);
            self.compete(simd, training, features, None, &mut { *place });
        }
        is_able
    }

    /// Scores the round at work, and keeps its best cut if that leads.
    #[inline(always)]
    fn compete<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        reliabilities: Option<[f64; 4]>,
        place: &mut Place,
    ) {
        let (at_work, least) = (self.best.round == 0, training.settings.min_samples_leaf);
        let round = &mut self.rounds[usize::from(at_work)];
        let Quad(unlimited) = round.score(simd, &self.rows, &mut self.sums);
        let gains = match least {
            1 => unlimited,
            _ => round.limit(simd, self.rows.samples().len(), least).0,
        };
        let (mut to_beat, mut leader) = (self.best.to_beat.to_bits(), usize::MAX);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            let (gain, varies) = (gains[lane], unlimited[lane] > f64::NEG_INFINITY);
            self.any_varies |= varies;
            place.note(feature, varies);
            let merit = reliabilities.map_or(gain, |all| (gain * all[lane]).min(gain));
            let wins = merit > f64::from_bits(to_beat);
            to_beat = select_unpredictable(wins, (merit + self.tolerance).to_bits(), to_beat);
            leader = select_unpredictable(wins, lane, leader);
        }
        let lane = leader.min(features.len() - 1) % 4;
        let (to_beat, round) = (f64::from_bits(to_beat), u8::from(at_work));
        let new =
            Best { to_beat, gain: gains[lane], feature: features[lane], round, lane: lane as u8 };
        self.best = select_unpredictable(leader == usize::MAX, self.best, new);
    }

    /// Puts the best cut's left side first, keeping the order within each side.
    #[inline(always)]
    fn arrange(&self, training: &Training<'_>, samples: &mut [Sample]) -> Division {
        let Best { gain, feature, round, lane, .. } = self.best;
        let (round, lane) = (&self.rounds[usize::from(round != 0)], usize::from(lane) % 4);
        let (last_left, code, left_weight) = round.cut(samples.len(), lane, gain - self.tolerance);
        let (n_left, mut neighbours) = (last_left as usize + 1, Neighbours::of_cut(code));
        let (mut left, mut right) = (0, n_left);
        for ((sample, codes), ranks) in
            self.rows.samples().iter().zip(&round.codes).zip(&round.ranks)
        {
            let goes_right = ranks[lane] > last_left;
            samples[select_unpredictable(goes_right, right, left)] = *sample;
            (left, right) = (left + usize::from(!goes_right), right + usize::from(goes_right));
            neighbours.see(codes[lane], sample.row);
        }
        let (column, mut unknown) =
            (&training.columns[feature as usize], heavier_side(left_weight, self.rows.weight));
        let side_of = |row: usize| (round.codes[row][lane], round.ranks[row][lane] > last_left);
        if column.has_gaps {
            let gap = (0..samples.len()).map(side_of).find(|side| side.0 == column.gap);
            unknown = gap.map_or(unknown, |side| side.1.into());
        }
        let sides = match column.scale {
            Scale::Levels => {
                let sides = round.examples[lane].iter().map(|&row| side_of(row.into()));
                let has_gap = sides.clone().next_back().is_some_and(|side| side.0 == column.gap);
                Sides::Subset(
                    sides.take(round.examples[lane].len() - usize::from(has_gap)).collect(),
                )
            }
            _ => Sides::Around(neighbours),
        };
        Division { feature, n_left, unknown, sides }
    }
}
