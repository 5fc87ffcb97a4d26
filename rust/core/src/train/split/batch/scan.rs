//! Scores the cuts between a batch's buckets, and bounds those inside them.

use super::histogram::Batch;
use crate::kernels::{Lanes, Quad, Simd};
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::FIRST_VALUE;

impl Batch {
    /// Scores the edges of the buckets. Returns each lane's best gain there, and the most that any
    /// of its cuts can gain.
    #[inline(always)]
    pub fn score_edges<S: Simd>(&mut self, simd: S, scorer: &Scorer<'_>) -> (Quad, Quad) {
        match scorer.stats.n_values {
            1 => self.score_alone::<S, 1>(simd, scorer),
            2 => self.score_alone::<S, 2>(simd, scorer),
            3 => self.score_alone::<S, 3>(simd, scorer),
            4 => self.score_alone::<S, 4>(simd, scorer),
            5 => self.score_alone::<S, 5>(simd, scorer),
            _ => self.score_alone::<S, 0>(simd, scorer),
        }
    }

    /// [`Batch::score`] as a call of its own, which leaves its loop all the registers.
    #[inline(always)]
    fn score_alone<S: Simd, const K: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
    ) -> (Quad, Quad) {
        match self.shifts != [0; 4] {
            true => simd.enable(
                #[inline(always)]
                || self.score::<S, K, true>(simd, scorer),
            ),
            false => simd.enable(
                #[inline(always)]
                || self.score::<S, K, false>(simd, scorer),
            ),
        }
    }

    /// Makes the sums cumulative, and fills `gains` and `upper_bounds`. `K` is the number of
    /// values, or 0 for any number of classes. `BOUNDS` says whether any bucket has several codes.
    #[inline(always)]
    fn score<S: Simd, const K: usize, const BOUNDS: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
    ) -> (Quad, Quad) {
        let last_buckets = self.last_buckets;
        let n_buckets = last_buckets.into_iter().fold(0, u32::max) as usize + 1;
        let last = simd.convert(&last_buckets);
        let is_exact = simd.convert(&self.shifts).at_most(simd.splat(0.0));
        let stride = if K == 0 { self.stride } else { FIRST_VALUE + K.max(2) };
        let (zero, refused) = (simd.splat(0.0), simd.splat(f64::NEG_INFINITY));
        let (mut best, mut upper_bound, mut bucket) = (refused, refused, zero);
        let scorer = *scorer;
        // The left side at the bucket's start: its count and weight, and up to two values.
        let mut start = [zero; 4];
        for (at, (gain_out, bound_out)) in
            self.gains[..n_buckets].iter_mut().zip(&mut self.upper_bounds).enumerate()
        {
            let (before, own) = self.sums[at * stride..][..2 * stride].split_at_mut(stride);
            let mut end =
                [simd.load(&own[0]), simd.load(&own[1]), simd.load(&own[2]), simd.load(&own[3])];
            let mut gain;
            if K == 0 || K > 2 {
                // Three or more classes. The weight was not summed, but is that of the classes.
                let (mut weight, mut excess) = (zero, zero);
                for (own, before) in own[FIRST_VALUE..].iter_mut().zip(&before[FIRST_VALUE..]) {
                    let left = simd.load(own) + simd.load(before);
                    (*own, weight) = (left.quad(), weight + left);
                }
                for (own, &total) in
                    own[FIRST_VALUE..].iter().zip(&Quad::lanes(scorer.total)[FIRST_VALUE..])
                {
                    excess = excess + scorer.excess(simd, weight, simd.load(own), total);
                }
                (end, gain) = (
                    [start[0] + end[0], weight, zero, zero],
                    scorer.gain_of_excess(simd, weight, excess),
                );
                (own[0], own[1]) = (end[0].quad(), weight.quad());
            } else {
                // A number's bucket has a quad for each column. Two classes add up to the weight.
                end = if K == 1 {
                    Lanes::transpose(end)
                } else {
                    [end[0], end[2] + end[3], end[2], end[3]]
                };
                end = [start[0] + end[0], start[1] + end[1], start[2] + end[2], start[3] + end[3]];
                (own[0], own[1], own[2], own[3]) =
                    (end[0].quad(), end[1].quad(), end[2].quad(), end[3].quad());
                gain = scorer.short_gain(simd, end[1], end[2]);
            }
            // A cut at or past a lane's last bucket leaves nothing on the right.
            gain = last.at_most(bucket).select(refused, gain);
            if scorer.is_limited {
                gain = scorer.admits(simd, end[0], end[1]).select(gain, refused);
            }
            let mut most = gain;
            if BOUNDS {
                let bound = match K {
                    1 => scorer.bound_single(simd, start, end),
                    2 => scorer.bound_two_classes(simd, start, end),
                    _ if at > 0 && !last_buckets.contains(&(at as u32)) => scorer
                        .bound_inner_classes(
                            simd,
                            [start[1], end[1]],
                            &before[FIRST_VALUE..],
                            &own[FIRST_VALUE..],
                        ),
                    _ => {
                        let mut sum = zero;
                        for class in FIRST_VALUE..stride {
                            let weights = [simd.load(&before[class]), simd.load(&own[class])];
                            sum =
                                sum + scorer.bound_class(simd, class, [start[1], end[1]], weights);
                        }
                        sum
                    }
                };
                let bound = scorer.finish_bound(simd, bound, start[0], end[0]);
                most = is_exact.select(gain, bucket.at_most(last).select(bound.max(gain), refused));
            }
            (*gain_out, *bound_out) = (gain.quad(), most.quad());
            (best, upper_bound, start, bucket) =
                (gain.max(best), most.max(upper_bound), end, bucket + simd.splat(1.0));
        }
        (best.quad(), upper_bound.quad())
    }
}
