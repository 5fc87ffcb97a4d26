//! What a model keeps of its out-of-bag errors, to put intervals around predictions.
//!
//! A row's *score* is its error over its *width*: the spread of its trees, plus a floor. A bound is
//! the score at some *depth* from the lowest or the highest, times the width of the new row.

use std::iter::successors;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::memory::collect;

/// A depth that is kept exceeds the one before by at most 1, or by 1 in this many.
const DEPTH_STEP: u64 = 32;
/// The floor is chosen only from this many rows on. Fewer would flatter the choice.
const ROWS_TO_CHOOSE: usize = 200;
/// About the most rows that choose it.
const CHOOSING_ROWS: usize = 8192;
/// So many targets at the least or the greatest, and 1 in 100, show the end of a scale.
const ROWS_AT_A_LIMIT: usize = 10;

/// A training row, as the trees that left it out see it.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    pub target: f64,
    /// The target less the prediction, over the target scale.
    pub error: f64,
    /// The standard deviation of the trees, over the target scale.
    pub spread: f64,
    pub weight: f64,
}

/// A summary of the scores, of at most 6 kB. The model file stores these fields in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Intervals {
    /// The number of scores. Uneven weights make it their effective number.
    n_rows: u32,
    /// In the unit of [`Residual::spread`].
    floor: f64,
    /// The least and the greatest that a target can be. They may be infinite.
    limits: [f64; 2],
    /// At each of the [`depths`], how far a target lay below and above its prediction, in widths.
    reaches: Vec<[f32; 2]>,
}

impl Intervals {
    /// The summary of rows whose weights are positive.
    pub fn new(rows: &[Residual]) -> Result<Self> {
        let floor = choose_floor(rows)?;
        let heaviest = rows.iter().map(|row| row.weight).fold(0.0, f64::max);
        let mut scores = collect(rows.iter().map(|row| (row.score(floor), row.weight / heaviest)))?;
        scores.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = scores.iter().map(|(_, weight)| weight).sum();
        let squares: f64 = scores.iter().map(|(_, weight)| weight * weight).sum();
        let n_rows = (total / squares * total) as u32;
        let row_weight = total / f64::from(n_rows);
        let below =
            tail(scores.iter().map(|&(score, weight)| (-score, weight)), n_rows, row_weight);
        let above = tail(scores.iter().rev().copied(), n_rows, row_weight);
        let reaches = below.zip(above).map(<[f32; 2]>::from).collect();
        Ok(Self { n_rows, floor, limits: [-limit(rows, -1.0), limit(rows, 1.0)], reaches })
    }

    /// Whether a summary from a file keeps the rules that [`Intervals::new`] does.
    pub fn is_sound(&self) -> bool {
        self.reaches.len() == depths(self.n_rows).count()
            && self.reaches.as_flattened().iter().all(|reach| *reach >= 0.0)
            && self.reaches.is_sorted_by(|a, b| a[0] >= b[0] && a[1] >= b[1])
            && (self.floor > 0.0 && self.floor.is_finite())
            && self.limits[0] <= self.limits[1]
    }

    /// How many widths below and above a prediction its bounds lie, for a `coverage` between 0 and
    /// 1. `None` if there are too few scores to tell.
    pub fn reach(&self, coverage: f64) -> Option<[f64; 2]> {
        // The nudge makes up for 1 - 0.9 being a little under 0.1.
        let depth = (1.0 - coverage) / 2.0 * (f64::from(self.n_rows) + 1.0) + 1e-9;
        let kept =
            depths(self.n_rows).zip(&self.reaches).take_while(|(own, _)| *own as f64 <= depth);
        kept.last().map(|(_, reach)| reach.map(f64::from))
    }

    /// What a [reach](Intervals::reach) multiplies, for a row of this spread.
    pub fn width(&self, spread: f64) -> f64 {
        spread + self.floor
    }

    /// The bounds, held within what a target can be, but never past the `prediction`.
    pub fn limited(&self, [low, high]: [f64; 2], prediction: f64) -> [f64; 2] {
        [low.max(self.limits[0].min(prediction)), high.min(self.limits[1].max(prediction))]
    }
}

impl Residual {
    fn score(&self, floor: f64) -> f64 {
        self.error / (self.spread + floor)
    }
}

/// The depths that are kept of so many scores: all up to 64, and then ever fewer, to the middle.
fn depths(n_rows: u32) -> impl Iterator<Item = u64> {
    successors(Some(1), |depth| Some(depth + (depth / DEPTH_STEP).max(1)))
        .take_while(move |&depth| depth <= u64::from(n_rows).div_ceil(2))
}

/// Of weighted scores that descend, the one at each of the [`depths`], rounded up and at least 0.
/// One step of depth is `row_weight`.
fn tail(
    mut scores: impl Iterator<Item = (f64, f64)>,
    n_rows: u32,
    row_weight: f64,
) -> impl Iterator<Item = f32> {
    let (mut score, mut passed) = (0.0, 0.0);
    depths(n_rows).map(move |depth| {
        // The scores before the one at this depth weigh no more than `depth - 1` rows.
        while passed <= (depth - 1) as f64 * row_weight
            && let Some((next, weight)) = scores.next()
        {
            (score, passed) = (next.max(0.0), passed + weight);
        }
        let rounded = score as f32;
        if f64::from(rounded) < score { rounded.next_up() } else { rounded }
    })
}

/// The most that `sign` times a target can be: where the targets pile up at their end, or else 0 if
/// none is beyond that.
fn limit(rows: &[Residual], sign: f64) -> f64 {
    let targets = || rows.iter().map(|row| sign * row.target);
    let end = targets().fold(f64::NEG_INFINITY, f64::max);
    match targets().filter(|&target| target == end).count() {
        n_at_end if n_at_end >= ROWS_AT_A_LIMIT.max(rows.len() / 100) => end,
        _ if end <= 0.0 => 0.0,
        _ => f64::INFINITY,
    }
}

/// The multiple of the mean error, from 1/64 to 16, that gives the best 90% intervals. It is large
/// where the spread says little about the error, and the width is then nearly constant.
fn choose_floor(rows: &[Residual]) -> Result<f64> {
    let mean_error = rows.iter().map(|row| row.error.abs()).sum::<f64>() / rows.len() as f64;
    // Without errors every score is 0, at any floor.
    let unit = if mean_error.is_normal() { mean_error } else { 1.0 };
    let mut best = (f64::INFINITY, unit / 2.0);
    if rows.len() >= ROWS_TO_CHOOSE {
        let sample = collect(rows.iter().step_by(rows.len().div_ceil(CHOOSING_ROWS)).copied())?;
        for floor in (-6..=4).map(|power| libm::ldexp(unit, power)) {
            let loss = interval_loss(&sample, floor)?;
            best = if loss < best.0 { (loss, floor) } else { best };
        }
    }
    Ok(best.1)
}

/// Winkler's score of the rows' 90% intervals: their lengths, and 20 times what they miss by.
fn interval_loss(rows: &[Residual], floor: f64) -> Result<f64> {
    let mut scores = collect(rows.iter().map(|row| row.score(floor)))?;
    let [low, high] = [rows.len() / 20, rows.len() - 1 - rows.len() / 20]
        .map(|at| *scores.select_nth_unstable_by(at, f64::total_cmp).1);
    let loss = |row: &Residual| {
        let width = row.spread + floor;
        let miss = (low * width - row.error).max(row.error - high * width).max(0.0);
        (high - low) * width + 20.0 * miss
    };
    Ok(rows.iter().map(loss).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Errors of ±1, ±2 and so on, with no spread.
    fn ladder(n_pairs: u32) -> Intervals {
        let row = |error: f64| Residual { target: error, error, spread: 0.0, weight: 1.0 };
        let rows = (1..=n_pairs).flat_map(|step| [row(step.into()), row(-f64::from(step))]);
        Intervals::new(&rows.collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_long_summary_is_small_and_errs_a_little_wide() {
        let intervals = ladder(50_000);
        assert!(intervals.is_sound());
        for depth in [1, 64, 65, 999, 5000, 49_999] {
            let coverage = 1.0 - 2.0 * f64::from(depth) / 100_001.0;
            for reach in intervals.reach(coverage).unwrap() {
                let found = 50_001.0 - reach * intervals.width(0.0);
                assert!(found <= depth.into() && found > f64::from(depth) * 0.96 - 0.01);
            }
        }
        assert!(depths(u32::MAX).count() * size_of::<[f32; 2]>() < 6000);
    }

    #[test]
    fn unsound_summaries_are_noticed() {
        let faults: [fn(&mut Intervals); 6] = [
            |own| own.n_rows += 2,
            |own| own.floor = 0.0,
            |own| own.limits[0] = f64::NAN,
            |own| own.reaches[9][1] = -1.0,
            |own| own.reaches[0][0] = f32::NAN,
            |own| own.reaches.reverse(),
        ];
        for fault in faults {
            let mut intervals = ladder(10);
            fault(&mut intervals);
            assert!(!intervals.is_sound());
        }
    }
}
