//! Has a small node's columns compete, a round of up to four at a time.

use std::hint::select_unpredictable;

use super::round::{Round, Scores, Sums};
use super::rows::Rows;
use super::{Division, Sides, levels};
use crate::kernels::{Codes, Simd};
use crate::train::data::{Column, Sample, Scale, Training};
use crate::train::split::choose::TOLERANCE;
use crate::train::split::{Neighbours, Place, heavier_side};

/// Its gains are those of [`Round`].
#[derive(Default)]
pub(super) struct Search {
    pub rows: Rows,
    sums: Sums,
    /// One holds the best cut so far, while the other is at work.
    rounds: [Round; 2],
    /// The round at work once more, with its gaps on the left.
    lowered: Round,
    best: Best,
    /// The gain of a cut that leaves both sides pure.
    perfect: f64,
    tolerance: f64,
    pub any_varies: bool,
}

#[derive(Clone, Copy, Default)]
struct Best {
    to_beat: f64,
    gain: f64,
    feature: u32,
    round: u8,
    lane: u8,
}

impl Search {
    /// Starts on the rows that were loaded.
    #[inline(always)]
    pub fn start(&mut self) {
        self.perfect = self.rows.squares / self.rows.weight;
        (self.tolerance, self.any_varies) = (TOLERANCE * self.perfect, false);
        self.best = Best { to_beat: f64::NEG_INFINITY, ..Best::default() };
    }

    /// Whether no column can replace the best cut.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.best.to_beat >= self.perfect
    }

    /// The weighted impurity that the best cut removes, if there is one.
    #[inline(always)]
    pub fn gain(&self) -> Option<f64> {
        let gain = self.best.gain * self.rows.weight * self.rows.unit;
        (self.best.to_beat > f64::NEG_INFINITY).then_some(gain)
    }

    #[inline(always)]
    fn at_work(&self) -> usize {
        usize::from(self.best.round == 0)
    }

    /// Tries up to four columns, and returns whether it could.
    #[inline(always)]
    pub fn try_columns<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        place: &mut Place,
    ) -> bool {
        let columns = training.lanes(features);
        let round = &mut self.rounds[self.at_work()];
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
        let scores = round.score(simd, training, &self.rows, &mut self.sums);
        self.compete(features, scores, [1.0; 4], place);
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
        let (len, round) = (self.rows.samples().len(), &mut self.rounds[self.at_work()]);
        let (lowest, highest) = simd.ranges(&round.codes[..len]);
        // `gaps` has the code of each lane's gaps, if it has them among numbers, and else 0.
        let (mut gaps, mut reliabilities, mut is_able) = ([0; 4], [1.0; 4], true);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            let (column, varies) =
                (&training.columns[feature as usize], lowest[lane] < highest[lane]);
            let has_levels = matches!(column.scale, Scale::Levels);
            gaps[lane] =
                u32::from(varies & !has_levels & (highest[lane] == column.gap)) * column.gap;
            if varies & has_levels {
                is_able &= self.rows.n_classes == 0;
                if is_able {
                    reliabilities[lane] =
                        levels::order(training, &self.rows, &mut self.sums, round, lane);
                }
            }
        }
        let mut scores = round.score(simd, training, &self.rows, &mut self.sums);
        if !is_able {
            return false;
        }
        if gaps != [0; 4] {
            // Gaps join the lowest code. So does every row of the other lanes, which then have no cut.
            let lowered = &mut self.lowered;
            for (to, from) in lowered.codes.iter_mut().zip(&round.codes[..len]) {
                for lane in 0..4 {
                    to[lane] =
                        select_unpredictable(from[lane] < gaps[lane], from[lane], lowest[lane]);
                }
            }
            simd.rank(&lowered.codes, len, &mut lowered.ranks);
            self.sums.add::<4>(&self.rows, &lowered.ranks);
            let on_the_left = lowered.score(simd, training, &self.rows, &mut self.sums).gains;
            for (lane, gain) in scores.gains.iter_mut().enumerate() {
                if on_the_left[lane] > *gain + self.tolerance {
                    *gain = on_the_left[lane];
                    round.copy_cuts(lowered, lane, len);
                }
            }
        }
        self.compete(features, scores, reliabilities, place);
        true
    }

    /// Keeps the best cut of the round at work, if that leads.
    #[inline(always)]
    fn compete(
        &mut self,
        features: &[u32],
        Scores { gains, varies }: Scores,
        reliabilities: [f64; 4],
        place: &mut Place,
    ) {
        let (mut to_beat, mut leader) = (self.best.to_beat.to_bits(), usize::MAX);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            self.any_varies |= varies[lane];
            place.note(feature, varies[lane]);
            let (gain, reliability) = (gains[lane], reliabilities[lane]);
            let merit = if reliability < 1.0 { gain.min(gain * reliability) } else { gain };
            let wins = merit > f64::from_bits(to_beat);
            to_beat = select_unpredictable(wins, (merit + self.tolerance).to_bits(), to_beat);
            leader = select_unpredictable(wins, lane, leader);
        }
        let lane = leader.min(features.len() - 1) % 4;
        let (to_beat, round) = (f64::from_bits(to_beat), self.at_work() as u8);
        let new =
            Best { to_beat, gain: gains[lane], feature: features[lane], round, lane: lane as u8 };
        self.best = select_unpredictable(leader == usize::MAX, self.best, new);
    }

    /// Puts the best cut's left side first, keeping the order within each side.
    #[inline(always)]
    pub fn arrange(&self, training: &Training<'_>, samples: &mut [Sample]) -> Division {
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
