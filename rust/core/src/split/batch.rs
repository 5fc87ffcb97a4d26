//! Gini and squared error at larger nodes, four columns at a time.
//!
//! This is the first round of `ordered`'s search, with a column in each lane: rows are summed into
//! buckets, whose edges are scored and whose insides are bounded. Seeing four columns' edges at once
//! leaves few buckets that can still win, and `ordered` then searches those.

use std::ops::Range;

use super::items::Items;
use super::ordered::{Buckets, Leader, Span};
use super::score::Scorer;
use super::tally::{COUNT, FIRST_VALUE, Values};
use crate::error::Result;
use crate::kernels::{Codes, Lanes, Quad, Simd};
use crate::memory::room;

/// The quads of all the buckets. A `u16` reaches no further, so it needs no bounds check.
const CAPACITY: usize = (1 << 14) + 1;
/// The most classes that leave room for the fewest buckets.
pub(super) const MAX_CLASSES: usize = 480;

/// What the search found in each of the four columns.
#[derive(Default)]
pub(super) struct Bests {
    pub lowest: [u32; 4],
    pub highest: [u32; 4],
    pub gains: Quad,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Each row's four codes.
    codes: Vec<[u32; 4]>,
    len: usize,
    lowest: [u32; 4],
    highest: [u32; 4],
    shifts: [u32; 4],
    /// Before the first bucket and after each: the left side's count, weight and values, a quad for
    /// each, with a lane per column.
    sums: Vec<Quad>,
    stride: usize,
    gains: Vec<Quad>,
    /// The most that a cut inside each bucket, or at its edge, can gain.
    reaches: Vec<Quad>,
    chosen: Vec<u32>,
    chosen_codes: Vec<u32>,
    base: Vec<Quad>,
}

impl Batch {
    /// Scores the edges of the first `N` columns, and returns their best gains and their reaches.
    #[inline(always)]
    pub fn search<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        columns: [&Codes; 4],
    ) -> Result<(Bests, Quad)> {
        self.len = scorer.samples.len();
        let codes = room(&mut self.codes, self.len)?;
        Codes::gather_lanes::<S, N>(
            simd,
            columns,
            scorer.samples.iter().map(|sample| sample.row),
            codes,
        );
        (self.lowest, self.highest) = simd.ranges(codes);
        let is_single = matches!(scorer.tally.values, Values::Single { .. });
        self.stride = FIRST_VALUE + if is_single { 2 } else { scorer.tally.n_values };
        let most = most_buckets(self.len, self.stride);
        let mut last_buckets = [0; 4];
        self.shifts = [0; 4];
        for (at, last) in last_buckets.iter_mut().enumerate().take(N) {
            let width = self.highest[at] - self.lowest[at];
            // Buckets of one code need no bound, which is worth having more of them.
            self.shifts[at] = if width < 4 * most { 0 } else { (width / most).ilog2() + 1 };
            *last = width >> self.shifts[at];
        }
        let n_buckets = last_buckets.into_iter().fold(0, u32::max) as usize + 1;
        room(&mut self.sums, CAPACITY)?[..(n_buckets + 1) * self.stride].fill(Quad::default());
        room(&mut self.gains, n_buckets)?;
        room(&mut self.reaches, n_buckets)?;
        simd.enable(
            #[inline(always)]
            || self.sum::<S, N>(simd, scorer),
        );
        let (gains, reaches) = self.score_any(simd, scorer, last_buckets);
        Ok((Bests { lowest: self.lowest, highest: self.highest, gains }, reaches))
    }

    /// Adds each row to its bucket in each column. A number's row stays a quad, which
    /// [`Batch::score`] transposes.
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(&mut self, simd: S, scorer: &Scorer<'_>) {
        let (codes, lowest, shifts, step) =
            (&self.codes[..self.len], self.lowest, self.shifts, 4 * self.stride as u16);
        let Some(sums) = self.sums.first_chunk_mut::<CAPACITY>() else { return };
        let numbers = Quad::lanes_mut(sums);
        let Some(lanes) = scorer.tally.class_lanes() else {
            for (codes, row) in codes.iter().zip(scorer.tally.rows()) {
                let places = simd.places(codes, [lowest, shifts, [16, 20, 24, 28]], 16, 0);
                let row = simd.load(row);
                for &place in &places[..N] {
                    let sum =
                        numbers[usize::from(place)..].first_chunk_mut().expect("one spare quad");
                    *sum = (simd.set(*sum) + row).quad().0;
                }
            }
            return;
        };
        let offsets = [0, 1, 2, 3].map(|at| u32::from(step) + at);
        let mut add = |codes, quad: u32, amount: f64| {
            let places = simd.places(codes, [lowest, shifts, offsets], step, 4 * quad);
            (0..N).for_each(|at| numbers[usize::from(places[at])] += amount);
        };
        for (codes, sample) in codes.iter().zip(scorer.samples) {
            add(codes, lanes[sample.class as usize], sample.weight);
        }
        if scorer.is_limited {
            codes.iter().for_each(|codes| add(codes, COUNT as u32, 1.0));
        }
    }

    #[inline(always)]
    fn score_any<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        last_buckets: [u32; 4],
    ) -> (Quad, Quad) {
        match scorer.tally.n_values {
            1 => simd.enable(
                #[inline(always)]
                || self.score::<S, 1>(simd, scorer, last_buckets),
            ),
            2 => simd.enable(
                #[inline(always)]
                || self.score::<S, 2>(simd, scorer, last_buckets),
            ),
            _ => simd.enable(
                #[inline(always)]
                || self.score::<S, 0>(simd, scorer, last_buckets),
            ),
        }
    }

    /// Makes the sums cumulative, and fills `gains` and `reaches`. `K` is the number of values, or 0
    /// for any number of classes.
    #[inline(always)]
    fn score<S: Simd, const K: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        last_buckets: [u32; 4],
    ) -> (Quad, Quad) {
        let n_buckets = last_buckets.into_iter().fold(0, u32::max) as usize + 1;
        let (last, needs_bounds) = (simd.convert(&last_buckets), self.shifts != [0; 4]);
        let is_exact = simd.convert(&self.shifts).at_most(simd.splat(0.0));
        let stride = if K == 0 { self.stride } else { 4 };
        let (zero, refused) = (simd.splat(0.0), simd.splat(f64::NEG_INFINITY));
        let (mut best, mut reach, mut bucket) = (refused, refused, zero);
        let scorer = *scorer;
        // The count, the weight, and for one or two values those too.
        let mut start = [zero; 4];
        for (at, (gain_out, reach_out)) in
            self.gains[..n_buckets].iter_mut().zip(&mut self.reaches).enumerate()
        {
            let (before, own) = self.sums[at * stride..][..2 * stride].split_at_mut(stride);
            let mut end =
                [simd.load(&own[0]), simd.load(&own[1]), simd.load(&own[2]), simd.load(&own[3])];
            let mut gain;
            if K == 0 {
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
            gain = last.at_most(bucket).select(refused, gain);
            if scorer.is_limited {
                gain = scorer.admits(simd, end[0], end[1]).select(gain, refused);
            }
            let mut most = gain;
            if needs_bounds {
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
            (*gain_out, *reach_out) = (gain.quad(), most.quad());
            (best, reach, start, bucket) =
                (gain.max(best), most.max(reach), end, bucket + simd.splat(1.0));
        }
        (best.quad(), reach.quad())
    }

    /// Offers `leader` the best cut of the column in `lane`.
    #[inline(always)]
    pub fn finish<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lane: usize,
        buckets: &mut Buckets,
        leader: &mut Leader,
    ) -> Result<()> {
        let (lane, mut next) = (lane % 4, 0);
        let (lowest, shift) = (self.lowest[lane], self.shifts[lane]);
        let n_buckets = ((self.highest[lane] - lowest) >> shift) as usize + 1;
        let is_promising = |reach: &Quad, leader: &Leader| reach.0[lane] > leader.to_beat;
        while let Some(skipped) =
            self.reaches[next..n_buckets].iter().position(|r| is_promising(r, leader))
        {
            let first = next + skipped;
            next = first + 1;
            if shift > 0 {
                // Promising buckets that lie close together share one pass over the rows.
                let mut at = next;
                while at < n_buckets.min(next + 1 + n_buckets / 16) {
                    next = if is_promising(&self.reaches[at], leader) { at + 1 } else { next };
                    at += 1;
                }
                self.refine(simd, scorer, lane, first..next, buckets, leader)?;
            }
            for bucket in first..next {
                let (code, left) =
                    (lowest + (((bucket as u32 + 1) << shift) - 1), (bucket + 1) * self.stride);
                leader.offer(code, self.gains[bucket].0[lane], self.sums[left + 1].0[lane]);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn refine<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lane: usize,
        span: Range<usize>,
        buckets: &mut Buckets,
        leader: &mut Leader,
    ) -> Result<()> {
        let (shift, codes) = (self.shifts[lane], &self.codes[..self.len]);
        let (low, width) =
            (self.lowest[lane] + ((span.start as u32) << shift), (span.len() as u32) << shift);
        self.chosen.clear();
        for (chunk, first) in codes.chunks(32).zip((0u32..).step_by(32)) {
            let mut inside = simd.within(chunk, lane, low, width);
            self.chosen.try_reserve(32)?;
            while inside != 0 {
                self.chosen.push(first + inside.trailing_zeros());
                inside &= inside - 1;
            }
        }
        let n_chosen = self.chosen.len();
        let (positions, chosen_codes) =
            (&self.chosen[..n_chosen], room(&mut self.chosen_codes, n_chosen)?);
        chosen_codes
            .iter_mut()
            .zip(positions)
            .for_each(|(code, &at)| *code = codes[at as usize][lane]);
        let base = room(&mut self.base, scorer.tally.n_quads)?;
        base.fill(Quad::default());
        for (at, sum) in self.sums[span.start * self.stride..][..self.stride].iter().enumerate() {
            base[at / 4].0[at % 4] = sum.0[lane];
        }
        if !scorer.is_limited {
            // Rows were not counted. All that matters is whether any lie beyond the span.
            let is_last = self.highest[lane] - low < width;
            base[0].0[COUNT] = if is_last { (self.len - n_chosen) as f64 } else { 0.0 };
        }
        if n_chosen == 0 {
            return Ok(());
        }
        let items = Items { codes: chosen_codes, positions: Some(positions) };
        buckets.search_any(
            simd,
            scorer,
            Span { items, range: items.range(), base: Some(base) },
            leader,
        )
    }
}

/// A bound is loose by about a bucket's rows, while the best cut stands out by about the square root
/// of the node's. So larger nodes can afford fuller buckets.
#[inline(always)]
fn most_buckets(n_rows: usize, stride: usize) -> u32 {
    let by_rows = ((n_rows as f32).sqrt() * 5.0) as usize;
    by_rows.min(n_rows * 3 / (stride + 2)).min(3072 / stride).clamp(8, 256) as u32
}
