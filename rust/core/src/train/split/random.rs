//! Extra trees: draws one threshold for each column, and scores those of four columns at once.

use super::criterion::score::Scorer;
use super::criterion::stats::{FIRST_VALUE, WEIGHT, lane};
use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};
use crate::memory::ensure_len;
use crate::random::{Purpose, Random};

/// A threshold drawn evenly from `lowest` up to `highest`.
#[inline(always)]
pub(super) fn draw_threshold(lowest: f64, highest: f64, seed: u64) -> f64 {
    let share = Random::new(seed, Purpose::Features).unit();
    let drawn = lowest * (1.0 - share) + highest * share;
    if lowest <= drawn && drawn < highest { drawn } else { lowest }
}

/// A threshold for a range of codes that have these values, and the last code below it.
pub(super) fn draw_cut(values: &[f64], (low, high): (u32, u32), seed: u64) -> (u32, f64) {
    let threshold = draw_threshold(values[low as usize], values[high as usize], seed);
    let n_below = values[low as usize..high as usize].partition_point(|&x| x <= threshold);
    (low + n_below as u32 - 1, threshold)
}

/// The lowest and the highest cell of four columns. The lowest is NaN where any is missing.
#[inline(always)]
pub(super) fn extremes<S: Simd>(simd: S, cells: &[Quad]) -> (Quad, Quad) {
    let (mut lowest, mut highest) = (simd.splat(f64::INFINITY), simd.splat(f64::NEG_INFINITY));
    let mut all_known = lowest.at_most(lowest);
    for cells in cells {
        let cells = simd.load(cells);
        (lowest, highest, all_known) =
            (cells.min(lowest), cells.max(highest), all_known.and(cells.at_most(cells)));
    }
    (all_known.select(lowest, simd.splat(f64::NAN)).quad(), highest.quad())
}

/// The gain, by Gini or squared error, and the left weight of one cut in each of four columns.
#[inline(always)]
pub(super) fn score_cuts<S: Simd>(
    simd: S,
    scorer: &Scorer<'_>,
    cells: &[Quad],
    cuts: Quad,
    classes: &mut Vec<Quad>,
) -> Result<(Quad, Quad)> {
    let (cuts, zero) = (simd.load(&cuts), simd.splat(0.0));
    let (mut count, mut weight) = (zero, zero);
    let gains;
    if let Some(lanes) = scorer.stats.class_lanes().filter(|_| scorer.stats.n_values > 2) {
        // Even and odd samples go into different sums, so that no addition waits for the last.
        let classes =
            ensure_len(classes, 2 * (FIRST_VALUE + scorer.stats.n_values))?.as_chunks_mut::<2>().0;
        classes.fill(Default::default());
        for (at, (cells, sample)) in cells.iter().zip(scorer.samples).enumerate() {
            let is_left = simd.load(cells).at_most(cuts);
            count = count + is_left.and(simd.splat(1.0));
            let own = &mut classes[lanes[sample.class as usize] as usize][at % 2];
            *own = (simd.load(own) + is_left.and(simd.splat(sample.weight))).quad();
        }
        let mut excess = zero;
        for [even, odd] in &mut classes[FIRST_VALUE..] {
            simd.add_to(even, odd);
            weight = weight + simd.load(even);
        }
        for (class, [own, _]) in classes.iter().enumerate().skip(FIRST_VALUE) {
            excess =
                excess + scorer.excess(simd, weight, simd.load(own), lane(scorer.total, class));
        }
        gains = scorer.gain_of_excess(simd, weight, excess);
    } else {
        let mut sums = [zero; 3];
        for (cells, Quad(row)) in cells.iter().zip(scorer.stats.rows()) {
            sums =
                add_left(simd, sums, simd.load(cells).at_most(cuts), row[WEIGHT], row[FIRST_VALUE]);
        }
        if scorer.stats.class_lanes().is_some() {
            let first_class = scorer.stats.summary.value[0].0;
            for (cells, sample) in cells.iter().zip(scorer.samples) {
                sums = add_left(
                    simd,
                    sums,
                    simd.load(cells).at_most(cuts),
                    sample.weight,
                    sample.weight_if(first_class),
                );
            }
        }
        let moment;
        [count, weight, moment] = sums;
        gains = scorer.short_gain(simd, weight, moment);
    }
    Ok((
        scorer.admits(simd, count, weight).select(gains, simd.splat(f64::NEG_INFINITY)).quad(),
        weight.quad(),
    ))
}

/// Adds a row to the count, weight and first value of the lanes in which it is on the left.
#[inline(always)]
fn add_left<S: Simd>(
    simd: S,
    sums: [S::V; 3],
    is_left: S::V,
    weight: f64,
    first: f64,
) -> [S::V; 3] {
    [
        sums[0] + is_left.and(simd.splat(1.0)),
        sums[1] + is_left.and(simd.splat(weight)),
        sums[2] + is_left.and(simd.splat(first)),
    ]
}
