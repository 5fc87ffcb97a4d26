//! Upper bounds on the gain of any cut inside a bucket, for Gini and squared error.
//!
//! That gain is `W Σ d² / (w (W - w))`, where `w` is the weight on the left and each `d` is how far
//! a value on the left exceeds its even share. It is convex, so over a polygon that holds every
//! possible left side it peaks at a corner.

use super::score::{Loss, NOISE, Scorer, lanes_of};
use super::tally::{COUNT, FIRST_VALUE, Values, lane, quads};
use crate::kernels::{Lanes, Quad, Simd};

impl Scorer<'_> {
    /// Whether [`Scorer::bounds`] applies.
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        self.loss == Loss::Squares && self.tally.values != Values::Outputs
    }

    /// Writes each bucket's bound and returns the largest. `sums` holds the left side before the
    /// first bucket, and then after each.
    #[inline(always)]
    pub fn bounds<S: Simd, const Q: usize>(
        &self,
        simd: S,
        sums: &[Quad],
        bounds: &mut [Quad],
    ) -> f64 {
        let n_quads = quads::<Q>(self.tally.n_quads);
        let refused = simd.splat(f64::NEG_INFINITY);
        let (min_rows, all_rows) = (simd.splat(self.min_rows), simd.splat(lane(self.total, COUNT)));
        let mut largest = refused;
        let groups = sums.chunks_exact(4 * n_quads).zip(sums[n_quads..].chunks_exact(4 * n_quads));
        for ((before, after), out) in groups.zip(bounds) {
            let (start, end) =
                (lanes_of(simd, before, n_quads, 0), lanes_of(simd, after, n_quads, 0));
            let bound = match self.tally.values {
                Values::Single { lowest, highest, .. } if Q == 1 => {
                    self.bound_single(simd, start, end, lowest, highest)
                }
                _ => self.bound_classes::<S, Q>(simd, before, after, start[1], end[1]),
            };
            let reachable = min_rows.at_most(end[0].min(all_rows - start[0]));
            let bound = reachable.select(bound * simd.splat(self.factor * self.weight()), refused);
            (*out, largest) = (bound.quad(), bound.max(largest));
        }
        largest.largest()
    }

    #[inline(always)]
    fn spread<S: Simd>(&self, simd: S, weight: S::V) -> S::V {
        let floor = simd.splat(NOISE * self.weight() * self.weight());
        (weight * (simd.splat(self.weight()) - weight)).max(floor)
    }

    /// The left side's moment can rise by the bucket's positive part, or fall by its negative part,
    /// but no faster per unit of weight than the node's extreme targets allow.
    #[inline(always)]
    fn bound_single<S: Simd>(
        &self,
        simd: S,
        [_, start, moment, absolute]: [S::V; 4],
        [_, end, end_moment, end_absolute]: [S::V; 4],
        lowest: f64,
        highest: f64,
    ) -> S::V {
        let (half, width) = (simd.splat(0.5), end - start);
        let (net, gross) = (end_moment - moment, end_absolute - absolute);
        let (rise, fall) = ((gross + net) * half, (gross - net) * half);
        let rising = (rise * simd.splat(1.0 / highest.max(f64::MIN_POSITIVE))).min(width);
        let falling = (fall * simd.splat(1.0 / (-lowest).max(f64::MIN_POSITIVE))).min(width);
        let top = self.corners(simd, moment + rise, start + rising, end - falling);
        let bound = top.max(self.corners(simd, moment - fall, start + falling, end - rising));
        // The other two corners are the bucket's edges, which were scored unless a limit forbade it.
        if !self.is_limited && self.monotone.is_none() {
            return bound;
        }
        bound
            .max(self.corners(simd, moment, start, start))
            .max(self.corners(simd, end_moment, end, end))
    }

    /// The bound at two corners that have the same moment.
    #[inline(always)]
    fn corners<S: Simd>(&self, simd: S, moment: S::V, first: S::V, last: S::V) -> S::V {
        // Moments are centred on the node's mean, which may not be that of the rows scored.
        let drift = simd.splat(lane(self.total, FIRST_VALUE).abs());
        let excess = moment.max(simd.splat(0.0) - moment) + drift;
        excess * excess / self.spread(simd, first).min(self.spread(simd, last))
    }

    /// Each class's excess is greatest with only that class's rows on the left, and least with only
    /// the others. Near the ends, where that says little, a side gains at most twice its weight.
    #[inline(always)]
    fn bound_classes<S: Simd, const Q: usize>(
        &self,
        simd: S,
        before: &[Quad],
        after: &[Quad],
        start: S::V,
        end: S::V,
    ) -> S::V {
        let n_quads = quads::<Q>(self.tally.n_quads);
        let (mut squares, per_weight) = (simd.splat(0.0), 1.0 / self.weight());
        for quad in 0..n_quads {
            let (old, new) =
                (lanes_of(simd, before, n_quads, quad), lanes_of(simd, after, n_quads, quad));
            for at in if quad == 0 { FIRST_VALUE } else { 0 }..4 {
                let (share, own) =
                    (simd.splat(self.total[quad].0[at] * per_weight), new[at] - old[at]);
                let (most, least) =
                    (new[at] - share * (start + own), old[at] - share * (end - own));
                squares = squares + (most * most).max(least * least);
            }
        }
        let smaller_side = end.min(simd.splat(self.weight()) - start);
        let by_size = smaller_side * simd.splat(2.0 * self.n_outputs * per_weight);
        (squares / self.spread(simd, start).min(self.spread(simd, end))).min(by_size)
    }
}
