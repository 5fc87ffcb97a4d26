//! Turns a cut between two codes into a threshold between two raw values.

use crate::settings::rules::ThresholdRule;
use crate::train::context::Training;
use crate::train::data::{Sample, Scale, midpoint};

/// The nearest row on each side of a cut. The threshold lies between their raw values.
#[derive(Clone, Copy)]
pub(crate) struct CutNeighbours {
    first_right: u32,
    /// A key holds how far a row's code is above `first_right`, and then the row. Codes on the left
    /// wrap around to great distances. So the least key is the nearest row on the right and the
    /// greatest is the nearest on the left, which takes no branch to find.
    above: u64,
    below: u64,
}

impl CutNeighbours {
    #[inline(always)]
    pub fn of_cut(last_left: u32) -> Self {
        Self { first_right: last_left + 1, above: u64::MAX, below: 0 }
    }

    /// The neighbours of a cut among samples that have these codes.
    #[inline(always)]
    pub fn among(last_left: u32, codes: &[u32], samples: &[Sample]) -> Self {
        let mut neighbours = Self::of_cut(last_left);
        for (&code, sample) in codes.iter().zip(samples) {
            neighbours.see(code, sample.row);
        }
        neighbours
    }

    /// Notes a row, and returns how far its code is above the first on the right, wrapping around.
    #[inline(always)]
    pub fn see(&mut self, code: u32, row: u32) -> u32 {
        let distance = code.wrapping_sub(self.first_right);
        let key = u64::from(distance) << 32 | u64::from(row);
        (self.above, self.below) = (self.above.min(key), self.below.max(key));
        distance
    }

    /// Starts to fetch the two values that [`CutNeighbours::threshold`] reads.
    #[inline(always)]
    pub fn prefetch(&self, training: &Training<'_>, feature: u32) {
        for key in [self.below, self.above] {
            training
                .inputs
                .table
                .prefetch(training.inputs.table_row(key as u32) as usize, feature as usize);
        }
    }

    /// The threshold between them. It is infinite if the right side has only missing values.
    #[inline(always)]
    pub fn threshold(&self, training: &Training<'_>, feature: u32) -> f64 {
        let column = training.inputs.column(feature);
        let code = |key: u64| ((key >> 32) as u32).wrapping_add(self.first_right);
        let value = |key: u64| training.inputs.cell(key as u32, feature);
        match &column.scale {
            _ if code(self.above) >= column.missing_code || code(self.above) < self.first_right => {
                f64::INFINITY
            }
            Scale::Bins(_) => {
                place_threshold(training, feature, code(self.below).into(), code(self.above).into())
            }
            _ => place_threshold(training, feature, value(self.below), value(self.above)),
        }
    }
}

/// The threshold of an `x <= threshold` test between two neighbouring values, or bins.
#[inline(always)]
pub(super) fn place_threshold(
    training: &Training<'_>,
    feature: u32,
    below: f64,
    above: f64,
) -> f64 {
    let column = training.inputs.column(feature);
    if let Scale::Bins(cuts) = &column.scale {
        return cuts[(below + above - 1.0) as usize / 2];
    }
    let middle = midpoint(below, above);
    let threshold = match training.settings.algorithm.threshold_rule() {
        ThresholdRule::Midpoint => middle,
        ThresholdRule::BelowMidpoint => middle.next_down().max(below),
        ThresholdRule::TrainingValue => {
            // A value that only rounding puts above the midpoint still counts.
            let values = column.values();
            let reached =
                values.partition_point(|&x| x <= middle + middle.abs() * 4e-16 && x < above);
            reached.checked_sub(1).map_or(below, |last| values[last].max(below))
        }
    };
    // Of 0 and -0, `max` may give either, by the CPU. Adding 0 makes both 0.
    column.settle(threshold + 0.0)
}
