//! Has a small node's columns compete, in scans of up to four, and arranges the samples by the
//! winner.

use std::hint::select_unpredictable;

use super::categorical;
use super::scan::{RankSums, Scan, Scores};
use super::stats::SmallStats;
use crate::kernels::{Codes, Simd};
use crate::settings::rules::STANDARD_TOLERANCE;
use crate::train::context::Training;
use crate::train::data::{Column, Sample, Scale};
use crate::train::split::choose::heavier_side;
use crate::train::split::state::NodeState;
use crate::train::split::threshold::CutNeighbours;

/// The split of a small node.
pub(crate) struct Division {
    pub feature: u32,
    pub n_left: usize,
    /// The branch that missing values learnt, or else the heavier.
    pub missing_branch: u32,
    pub sides: Sides,
}

pub(crate) enum Sides {
    /// The threshold lies between these rows.
    Around(CutNeighbours),
    /// `(level, goes right)`, in level order.
    Subset(Box<[(u32, bool)]>),
}

/// The search of one small node. Its gains are squares per unit of weight, as in [`Scan`].
#[derive(Default)]
pub(super) struct SmallSearch {
    pub stats: SmallStats,
    sums: RankSums,
    /// One holds the best cut so far, and the other the current columns. They trade roles when
    /// those win, so nothing is copied.
    scans: [Scan; 2],
    /// The current columns once more, with their missing values on the left.
    lowered: Scan,
    best: BestLane,
    /// The gain of a cut that leaves both sides pure.
    perfect: f64,
    tolerance: f64,
    pub any_varies: bool,
}

/// The column that leads, and where its cuts are. Which of them wins is found only at the end.
#[derive(Clone, Copy, Default)]
struct BestLane {
    to_beat: f64,
    gain: f64,
    feature: u32,
    scan: u8,
    lane: u8,
}

impl SmallSearch {
    /// Starts on the rows that were loaded.
    #[inline(always)]
    pub fn start(&mut self) {
        self.perfect = self.stats.squares / self.stats.weight;
        (self.tolerance, self.any_varies) = (STANDARD_TOLERANCE * self.perfect, false);
        self.best = BestLane { to_beat: f64::NEG_INFINITY, ..BestLane::default() };
    }

    /// Whether no column can replace the best cut.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.best.to_beat >= self.perfect
    }

    /// The weighted impurity that the best cut removes, if there is one.
    #[inline(always)]
    pub fn gain(&self) -> Option<f64> {
        let gain = self.best.gain * self.stats.weight * self.stats.unit;
        (self.best.to_beat > f64::NEG_INFINITY).then_some(gain)
    }

    /// The scan that does not hold the best cut.
    #[inline(always)]
    fn current(&self) -> usize {
        usize::from(self.best.scan == 0)
    }

    /// Tries up to four columns, and returns whether it could.
    #[inline(always)]
    pub fn try_columns<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        state: &mut NodeState,
    ) -> bool {
        let columns = training.inputs.lanes(features);
        let scan = &mut self.scans[self.current()];
        let (len, rows) = (self.stats.samples().len(), self.stats.samples().iter().map(|s| s.row));
        Codes::gather_lanes::<S, 4>(simd, Column::codes_of(columns), rows, &mut scan.codes);
        simd.rank(&scan.codes, len, &mut scan.ranks);
        match features.len() {
            1 => self.sums.add::<1>(&self.stats, &scan.ranks),
            2 => self.sums.add::<2>(&self.stats, &scan.ranks),
            3 => self.sums.add::<3>(&self.stats, &scan.ranks),
            _ => self.sums.add::<4>(&self.stats, &scan.ranks),
        }
        if training.inputs.has_levels_or_missing {
            return simd.enable(
                #[inline(always)]
                || self.try_irregular(simd, training, features, state),
            );
        }
        let scores = scan.score(simd, training, &self.stats, &mut self.sums);
        self.compete(features, scores, [1.0; 4], state);
        true
    }

    /// Goes on from there where columns may have levels or missing values. Levels are put in order
    /// before they are scored. Missing numbers have the highest code, and so go right; a second
    /// scan tries them on the left.
    #[inline(always)]
    fn try_irregular<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        features: &[u32],
        state: &mut NodeState,
    ) -> bool {
        let (len, scan) = (self.stats.samples().len(), &mut self.scans[self.current()]);
        let (lowest, highest) = simd.ranges(&scan.codes[..len]);
        // A lane's missing code is 0 unless it has numbers, of which some are missing.
        let (mut missing_codes, mut reliabilities, mut can_order) = ([0; 4], [1.0; 4], true);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            let (column, varies) = (training.inputs.column(feature), lowest[lane] < highest[lane]);
            let has_levels = matches!(column.scale, Scale::Levels);
            missing_codes[lane] =
                u32::from(varies & !has_levels & (highest[lane] == column.missing_code))
                    * column.missing_code;
            if varies & has_levels {
                can_order &= self.stats.n_classes == 0;
                if can_order {
                    reliabilities[lane] =
                        categorical::order(training, &self.stats, &mut self.sums, scan, lane);
                }
            }
        }
        // Scoring empties the sums, so it must happen even if the node is handed back.
        let mut scores = scan.score(simd, training, &self.stats, &mut self.sums);
        if !can_order {
            return false;
        }
        if missing_codes != [0; 4] {
            // Missing values join the lowest code. In the other lanes every row does, which leaves
            // them no cut.
            let lowered = &mut self.lowered;
            for (to, from) in lowered.codes.iter_mut().zip(&scan.codes[..len]) {
                for lane in 0..4 {
                    to[lane] = select_unpredictable(
                        from[lane] < missing_codes[lane],
                        from[lane],
                        lowest[lane],
                    );
                }
            }
            simd.rank(&lowered.codes, len, &mut lowered.ranks);
            self.sums.add::<4>(&self.stats, &lowered.ranks);
            let on_the_left = lowered.score(simd, training, &self.stats, &mut self.sums).gains;
            for (lane, gain) in scores.gains.iter_mut().enumerate() {
                if on_the_left[lane] > *gain + self.tolerance {
                    *gain = on_the_left[lane];
                    scan.copy_cuts(lowered, lane, len);
                }
            }
        }
        self.compete(features, scores, reliabilities, state);
        true
    }

    /// Makes the best lane of the current scan the leader, if it beats the one so far.
    #[inline(always)]
    fn compete(
        &mut self,
        features: &[u32],
        Scores { gains, varies }: Scores,
        reliabilities: [f64; 4],
        state: &mut NodeState,
    ) {
        let (mut to_beat, mut winner) = (self.best.to_beat.to_bits(), usize::MAX);
        for (lane, &feature) in features.iter().enumerate().take(4) {
            self.any_varies |= varies[lane];
            state.note(feature, varies[lane]);
            let (gain, reliability) = (gains[lane], reliabilities[lane]);
            let merit = if reliability < 1.0 { gain.min(gain * reliability) } else { gain };
            let wins = merit > f64::from_bits(to_beat);
            to_beat = select_unpredictable(wins, (merit + self.tolerance).to_bits(), to_beat);
            winner = select_unpredictable(wins, lane, winner);
        }
        let lane = winner.min(features.len() - 1) % 4;
        let (to_beat, scan) = (f64::from_bits(to_beat), self.current() as u8);
        let new = BestLane {
            to_beat,
            gain: gains[lane],
            feature: features[lane],
            scan,
            lane: lane as u8,
        };
        self.best = select_unpredictable(winner == usize::MAX, self.best, new);
    }

    /// Puts the best cut's left side first, keeping the order within each side.
    #[inline(always)]
    pub fn arrange(&self, training: &Training<'_>, samples: &mut [Sample]) -> Division {
        let BestLane { gain, feature, scan, lane, .. } = self.best;
        let (scan, lane) = (&self.scans[usize::from(scan != 0)], usize::from(lane) % 4);
        let (last_left, code, left_weight) = scan.cut(samples.len(), lane, gain - self.tolerance);
        let (n_left, mut neighbours) = (last_left as usize + 1, CutNeighbours::of_cut(code));
        let (mut left, mut right) = (0, n_left);
        for ((sample, codes), ranks) in
            self.stats.samples().iter().zip(&scan.codes).zip(&scan.ranks)
        {
            let goes_right = ranks[lane] > last_left;
            samples[select_unpredictable(goes_right, right, left)] = *sample;
            (left, right) = (left + usize::from(!goes_right), right + usize::from(goes_right));
            neighbours.see(codes[lane], sample.row);
        }
        let (column, mut missing_branch) =
            (training.inputs.column(feature), heavier_side(left_weight, self.stats.weight));
        let side_of = |row: usize| (scan.codes[row][lane], scan.ranks[row][lane] > last_left);
        if column.has_missing {
            let missing =
                (0..samples.len()).map(side_of).find(|side| side.0 == column.missing_code);
            missing_branch = missing.map_or(missing_branch, |side| side.1.into());
        }
        let sides = match column.scale {
            Scale::Levels => {
                let sides = scan.examples[lane].iter().map(|&row| side_of(row.into()));
                let has_missing =
                    sides.clone().next_back().is_some_and(|side| side.0 == column.missing_code);
                Sides::Subset(
                    sides.take(scan.examples[lane].len() - usize::from(has_missing)).collect(),
                )
            }
            _ => Sides::Around(neighbours),
        };
        Division { feature, n_left, missing_branch, sides }
    }
}
