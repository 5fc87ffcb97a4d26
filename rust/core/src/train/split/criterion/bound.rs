//! Upper bounds on the gain of any cut inside a bucket, for Gini and squared error.
//!
//! A histogram gives the left side's sum at each bucket's *start* and *end*, but not the order of
//! the samples within. Whatever that order, the left side's weight and value stay inside a polygon
//! that the bucket's sum determines. The gain, `W Σ d² / (w (W - w))` as `score` explains it, is
//! convex in those two. So no cut in the bucket gains more than the polygon's best corner would.
//!
//! Each function takes four buckets, one in each lane.

use super::score::{Scorer, lanes_of};
use super::stats::{COUNT, FIRST_VALUE, Values, lane, quads};
use crate::kernels::{Lanes, Quad, Simd};
use crate::settings::criterion::Loss;

impl Scorer<'_> {
    /// Whether [`Scorer::bounds`] applies.
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        self.loss == Loss::Squares && self.stats.values != Values::Outputs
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
        let n_quads = quads::<Q>(self.stats.n_quads);
        let mut largest = simd.splat(f64::NEG_INFINITY);
        let groups = sums.chunks_exact(4 * n_quads).zip(sums[n_quads..].chunks_exact(4 * n_quads));
        for ((before, after), out) in groups.zip(bounds) {
            let (start, end) =
                (lanes_of(simd, before, n_quads, 0), lanes_of(simd, after, n_quads, 0));
            let mut bound = simd.splat(0.0);
            match self.stats.n_values {
                1 if Q == 1 => bound = self.bound_single(simd, start, end),
                2 if Q == 1 => bound = self.bound_two_classes(simd, start, end),
                n_values => {
                    for quad in 0..n_quads {
                        let (old, new) = (
                            lanes_of(simd, before, n_quads, quad),
                            lanes_of(simd, after, n_quads, quad),
                        );
                        for at in
                            (4 * quad).max(FIRST_VALUE)..(4 * quad + 4).min(FIRST_VALUE + n_values)
                        {
                            bound = bound
                                + self.bound_class(
                                    simd,
                                    at,
                                    [start[1], end[1]],
                                    [old[at % 4], new[at % 4]],
                                );
                        }
                    }
                }
            }
            let bound = self.finish_bound(simd, bound, start[0], end[0]);
            (*out, largest) = (bound.quad(), bound.max(largest));
        }
        largest.largest()
    }

    /// Turns a bound on `Σ d² / (w (W - w))` into one on the gain, given the counts at the edges.
    #[inline(always)]
    pub fn finish_bound<S: Simd>(
        &self,
        simd: S,
        bound: S::V,
        start_rows: S::V,
        end_rows: S::V,
    ) -> S::V {
        let bound = bound * simd.splat(self.factor * self.weight());
        if !self.is_limited {
            return bound;
        }
        let most_rows = end_rows.min(simd.splat(lane(self.total, COUNT)) - start_rows);
        simd.splat(self.min_rows).at_most(most_rows).select(bound, simd.splat(f64::NEG_INFINITY))
    }

    /// Whether a limit or a constraint may refuse the cuts at a bucket's edges. If not, they have
    /// been scored already, and the bound need not cover those two corners.
    #[inline(always)]
    fn may_refuse_edges(&self) -> bool {
        self.is_limited || self.monotone.is_some()
    }

    /// The bound for one output, given the left side's sum at the bucket's start and end.
    ///
    /// The moment is highest if just the bucket's samples above the mean go left, and lowest if
    /// just those below it do. Their weights are unknown, but the node's extreme targets imply a
    /// least weight for each group. That gives two corners at the top, and two at the bottom.
    #[inline(always)]
    pub fn bound_single<S: Simd>(
        &self,
        simd: S,
        [_, start, moment, absolute]: [S::V; 4],
        [_, end, end_moment, end_absolute]: [S::V; 4],
    ) -> S::V {
        let Values::Single { per_fall, per_rise, .. } = self.stats.values else {
            return simd.splat(f64::INFINITY);
        };
        let (half, width) = (simd.splat(0.5), end - start);
        let (net, gross) = (end_moment - moment, end_absolute - absolute);
        let (rise, fall) = ((gross + net) * half, (gross - net) * half);
        let (rising, falling) =
            ((rise * simd.splat(per_rise)).min(width), (fall * simd.splat(per_fall)).min(width));
        let top = self.corners(simd, moment + rise, start + rising, end - falling);
        let bound = top.max(self.corners(simd, moment - fall, start + falling, end - rising));
        if !self.may_refuse_edges() {
            return bound;
        }
        bound
            .max(self.corners(simd, moment, start, start))
            .max(self.corners(simd, end_moment, end, end))
    }

    /// The bound at two corners that have the same moment, and left weights of `first` and `last`.
    #[inline(always)]
    fn corners<S: Simd>(&self, simd: S, moment: S::V, first: S::V, last: S::V) -> S::V {
        // Moments are centred on the node's mean, which may not be that of the rows scored.
        let drift = simd.splat(lane(self.total, FIRST_VALUE).abs());
        let excess = moment.max(simd.splat(0.0) - moment) + drift;
        excess * excess / self.spread(simd, first).min(self.spread(simd, last))
    }

    /// The bound for two classes. Their terms are equal, so it is twice the first's.
    #[inline(always)]
    pub fn bound_two_classes<S: Simd>(&self, simd: S, start: [S::V; 4], end: [S::V; 4]) -> S::V {
        let (edges, own) = ([start[1], end[1]], [start[2], end[2]]);
        let bound = match self.may_refuse_edges() {
            true => self.bound_class(simd, FIRST_VALUE, edges, own),
            false => self.unmixed(simd, FIRST_VALUE, edges, own),
        };
        bound + bound
    }

    /// One class's term of the bound. `edges` has the left side's weight at the bucket's start and
    /// end, and `own` this class's part of that.
    ///
    /// The polygon is a parallelogram: the two edges, and the two [unmixed](Scorer::unmixed)
    /// corners.
    #[inline(always)]
    pub fn bound_class<S: Simd>(
        &self,
        simd: S,
        class: usize,
        edges: [S::V; 2],
        own: [S::V; 2],
    ) -> S::V {
        // All classes share the edges' reciprocals, which the compiler lifts out of their loop.
        let (total, one) = (lane(self.total, class), simd.splat(1.0));
        let at_start =
            self.excess(simd, edges[0], own[0], total) * (one / self.spread(simd, edges[0]));
        let at_edges = at_start
            .max(self.excess(simd, edges[1], own[1], total) * (one / self.spread(simd, edges[1])));
        self.unmixed(simd, class, edges, own).max(at_edges)
    }

    /// A looser bound on all the classes' terms, which divides only once: each class's largest
    /// excess, over the least spread. It is useless for a first or last bucket, at whose outer edge
    /// the spread is 0.
    #[inline(always)]
    pub fn bound_inner_classes<S: Simd>(
        &self,
        simd: S,
        [start, end]: [S::V; 2],
        old: &[Quad],
        new: &[Quad],
    ) -> S::V {
        let mut sum = simd.splat(0.0);
        for ((old, new), &total) in old.iter().zip(new).zip(&Quad::lanes(self.total)[FIRST_VALUE..])
        {
            let (old, new) = (simd.load(old), simd.load(new));
            let alone = self.excess(simd, start + (new - old), new, total);
            sum = sum + alone.max(self.excess(simd, end - (new - old), old, total));
        }
        sum / self.spread(simd, start).min(self.spread(simd, end))
    }

    /// A class's larger term at the two corners where the bucket sends left only that class, or
    /// only the others.
    #[inline(always)]
    fn unmixed<S: Simd>(
        &self,
        simd: S,
        class: usize,
        [start, end]: [S::V; 2],
        [old, new]: [S::V; 2],
    ) -> S::V {
        self.term(simd, class, start + (new - old), new).max(self.term(
            simd,
            class,
            end - (new - old),
            old,
        ))
    }

    /// A class's `d² / (w (W - w))`, where it has `own` of the left side's `weight`.
    #[inline(always)]
    fn term<S: Simd>(&self, simd: S, class: usize, weight: S::V, own: S::V) -> S::V {
        self.excess(simd, weight, own, lane(self.total, class)) / self.spread(simd, weight)
    }
}
