//! Extra trees: one random cut of each column.

use super::score::Scorer;
use super::tally::{COUNT, FIRST_VALUE, WEIGHT, lane};
use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};
use crate::memory::room;
use crate::random::{Purpose, Random};

/// A threshold drawn evenly between the lowest and highest value, and the last code below it.
#[inline(always)]
pub(super) fn draw_cut(values: &[f64], (low, high): (u32, u32), seed: u64) -> (u32, f64) {
    let share = Random::new(seed, Purpose::Features).unit();
    let (lowest, highest) = (values[low as usize], values[high as usize]);
    let drawn = lowest * (1.0 - share) + highest * share;
    let threshold = if lowest <= drawn && drawn < highest { drawn } else { lowest };
    let n_below = values[low as usize..high as usize].partition_point(|&x| x <= threshold);
    (low + n_below as u32 - 1, threshold)
}

/// The gain, by Gini or squared error, and the left weight of one cut in each of four columns.
#[inline(always)]
pub(super) fn score_cuts<S: Simd>(
    simd: S,
    scorer: &Scorer<'_>,
    codes: &[[u32; 4]],
    cuts: [u32; 4],
    classes: &mut Vec<Quad>,
) -> Result<(Quad, Quad)> {
    let (cuts, zero) = (simd.convert(&cuts), simd.splat(0.0));
    let (mut count, mut weight, mut squares) = (zero, zero, [zero; 2]);
    if let Some(lanes) = scorer.tally.class_lanes() {
        // Neighbours use different sums, so that none waits for the one before it.
        let classes =
            room(classes, 2 * (FIRST_VALUE + scorer.tally.n_values))?.as_chunks_mut::<2>().0;
        classes.fill(Default::default());
        for (at, (codes, sample)) in codes.iter().zip(scorer.samples).enumerate() {
            let is_left = simd.convert(codes).at_most(cuts);
            count = count + is_left.and(simd.splat(1.0));
            let own = &mut classes[lanes[sample.class as usize] as usize][at % 2];
            *own = (simd.load(own) + is_left.and(simd.splat(sample.weight))).quad();
        }
        for (class, [even, odd]) in classes.iter().enumerate().skip(FIRST_VALUE) {
            let left = simd.load(even) + simd.load(odd);
            let right = simd.splat(lane(scorer.total, class)) - left;
            (weight, squares) =
                (weight + left, [squares[0] + left * left, squares[1] + right * right]);
        }
    } else {
        let mut moment = zero;
        for (codes, Quad(row)) in codes.iter().zip(scorer.tally.rows()) {
            let is_left = simd.convert(codes).at_most(cuts);
            count = count + is_left.and(simd.splat(row[COUNT]));
            weight = weight + is_left.and(simd.splat(row[WEIGHT]));
            moment = moment + is_left.and(simd.splat(row[FIRST_VALUE]));
        }
        squares = scorer.short_squares::<S, 1>(simd, weight, moment);
    }
    let gains = scorer.gain_of_squares(simd, weight, squares);
    Ok((
        scorer.admits(simd, count, weight).select(gains, simd.splat(f64::NEG_INFINITY)).quad(),
        weight.quad(),
    ))
}
