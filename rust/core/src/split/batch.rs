//! Gini and squared error at larger nodes, four columns at a time.
//!
//! This is the first round of `ordered`'s search, with a column in each lane: rows are summed into
//! buckets, whose edges are scored and whose insides are bounded. Seeing four columns' edges at once
//! leaves few buckets that can still win, and `ordered` then searches those.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::items::Items;
use super::levels::Groups;
use super::ordered::{Buckets, Leader, Span};
use super::score::Scorer;
use super::tally::{COUNT, FIRST_VALUE, WEIGHT};
use crate::data::{Column, Scale, Training};
use crate::error::Result;
use crate::kernels::memory::room;
use crate::kernels::{Codes, Lanes, Quad, Simd};

/// The quads that the buckets may take. A `u16` reaches just their lanes, and needs no bounds check.
const REACH: usize = 1 << 14;
/// The most classes that leave room there for the fewest buckets.
pub(super) const MAX_CLASSES: usize = 480;
const MAX_STRIDE: usize = (FIRST_VALUE + MAX_CLASSES).next_power_of_two();
const CAPACITY: usize = REACH + MAX_STRIDE;

#[derive(Default)]
pub(super) struct Batch {
    /// Each row's four codes.
    codes: Vec<[u32; 4]>,
    len: usize,
    /// The column of each lane, while the codes are those of the finder's node.
    pub features: [Option<u32>; 4],
    pub lowest: [u32; 4],
    pub highest: [u32; 4],
    shifts: [u32; 4],
    /// Of the lanes of numbers; 0 for the others.
    last_buckets: [u32; 4],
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
    /// Reads up to four columns, and sums their rows into buckets.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        training: &Training<'_>,
        features: &[u32],
    ) -> Result<()> {
        let (columns, n_lanes) = (training.lanes(features), features.len());
        self.features = [0, 1, 2, 3].map(|lane| features.get(lane).copied());
        self.len = scorer.samples.len();
        let (codes, rows) =
            (room(&mut self.codes, self.len)?, scorer.samples.iter().map(|s| s.row));
        let readers = Column::codes_of(columns);
        match n_lanes {
            1 => Codes::gather_lanes::<S, 1>(simd, readers, rows, codes),
            2 => Codes::gather_lanes::<S, 2>(simd, readers, rows, codes),
            3 => Codes::gather_lanes::<S, 3>(simd, readers, rows, codes),
            _ => Codes::gather_lanes::<S, 4>(simd, readers, rows, codes),
        }
        let has_levels = |lane: usize| matches!(columns[lane].scale, Scale::Levels);
        self.bucket(
            simd,
            scorer,
            n_lanes,
            [has_levels(0), has_levels(1), has_levels(2), has_levels(3)],
        )
    }

    /// Starts again with only `lanes`, whose highest code is a gap's, and takes that for the lowest.
    #[inline(always)]
    pub fn lower_gaps<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lanes: &[usize],
    ) -> Result<()> {
        for (to, &from) in lanes.iter().enumerate() {
            let (gap, lowest) = (self.highest[from], self.lowest[from]);
            self.features[to] = None;
            for codes in &mut self.codes[..self.len] {
                codes[to % 4] =
                    select_unpredictable(codes[from % 4] == gap, lowest, codes[from % 4]);
            }
        }
        self.bucket(simd, scorer, lanes.len(), [false; 4])
    }

    #[inline(always)]
    fn bucket<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        n_lanes: usize,
        has_levels: [bool; 4],
    ) -> Result<()> {
        (self.lowest, self.highest) = simd.ranges(&self.codes[..self.len]);
        self.stride = stride(scorer);
        let (most, mut n_buckets) = (most_buckets(self.len, self.stride), 1);
        (self.shifts, self.last_buckets) = ([0; 4], [0; 4]);
        for (at, has_levels) in has_levels.into_iter().enumerate().take(n_lanes) {
            let width = self.highest[at] - self.lowest[at];
            // Buckets of one code need no bound, which is worth having more of them.
            let is_exact = has_levels | (width < 4 * most);
            self.shifts[at] = if is_exact { 0 } else { (width / most).ilog2() + 1 };
            self.last_buckets[at] = if has_levels { 0 } else { width >> self.shifts[at] };
            n_buckets = n_buckets.max((width >> self.shifts[at]) as usize + 1);
        }
        room(&mut self.sums, CAPACITY)?[..(n_buckets + 1) * self.stride].fill(Quad::default());
        room(&mut self.gains, n_buckets)?;
        room(&mut self.reaches, n_buckets)?;
        simd.enable(
            #[inline(always)]
            || match n_lanes {
                1 => self.sum::<S, 1>(simd, scorer),
                2 => self.sum::<S, 2>(simd, scorer),
                3 => self.sum::<S, 3>(simd, scorer),
                _ => self.sum::<S, 4>(simd, scorer),
            },
        );
        Ok(())
    }

    /// A column's code for each sample, at every fourth place, if it is among the lanes.
    #[inline(always)]
    pub fn codes_of(&self, feature: u32) -> Option<&[u32]> {
        let lane = self.features.iter().position(|&own| own == Some(feature))?;
        Some(&self.codes.as_flattened()[lane..])
    }

    /// Whether a column's levels are few enough to have a bucket each.
    #[inline(always)]
    pub fn has_room_for(scorer: &Scorer<'_>, column: &Column) -> bool {
        let n_levels = column.gap as usize;
        n_levels <= scorer.samples.len().max(16) && (n_levels + 2) * stride(scorer) <= REACH
    }

    /// Hands over the sums of a lane of levels. This must precede [`Batch::score_edges`].
    #[inline(always)]
    pub fn copy_levels(&self, scorer: &Scorer<'_>, lane: usize, groups: &mut Groups) -> Result<()> {
        let (lane, levels) = (lane % 4, self.lowest[lane]..self.highest[lane] + 1);
        let buckets = self.sums[self.stride..].chunks_exact(self.stride);
        groups.adopt(scorer, levels.zip(buckets), |bucket, sum| {
            if scorer.tally.class_lanes().is_none() {
                sum[0] = bucket[lane];
                return;
            }
            let (sum, mut weight) = (Quad::lanes_mut(sum), 0.0);
            for (to, from) in sum.iter_mut().zip(bucket).skip(FIRST_VALUE) {
                (*to, weight) = (from.0[lane], weight + from.0[lane]);
            }
            // Unless rows were counted, all that matters is that a level has some.
            (sum[COUNT], sum[WEIGHT]) = (bucket[COUNT].0[lane].max(1.0), weight);
        })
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
                let places = simd.places(codes, [lowest, shifts, [16, 20, 24, 28]], 16);
                let row = simd.load(row);
                for &place in &places[..N] {
                    let sum = numbers[usize::from(place)..]
                        .first_chunk_mut()
                        .expect("within the capacity");
                    *sum = (simd.set(*sum) + row).quad().0;
                }
            }
            return;
        };
        let offsets = [0, 1, 2, 3].map(|at| u32::from(step) + at);
        let mut add = |codes, quad: u32, amount: f64| {
            let places = simd.places(codes, [lowest, shifts, offsets], step);
            let numbers = &mut numbers[4 * (quad as usize % MAX_STRIDE)..];
            (0..N).for_each(|at| numbers[usize::from(places[at])] += amount);
        };
        for (codes, sample) in codes.iter().zip(scorer.samples) {
            add(codes, lanes[sample.class as usize], sample.weight);
        }
        if scorer.is_limited {
            codes.iter().for_each(|codes| add(codes, COUNT as u32, 1.0));
        }
    }

    /// Scores the edges of the buckets. Returns each lane's best gain there, and the most that any of
    /// its cuts can gain.
    #[inline(always)]
    pub fn score_edges<S: Simd>(&mut self, simd: S, scorer: &Scorer<'_>) -> (Quad, Quad) {
        match (scorer.tally.n_values, self.shifts != [0; 4]) {
            (1, false) => self.score_apart::<S, 1, false>(simd, scorer),
            (1, true) => self.score_apart::<S, 1, true>(simd, scorer),
            (2, false) => self.score_apart::<S, 2, false>(simd, scorer),
            (2, true) => self.score_apart::<S, 2, true>(simd, scorer),
            (_, false) => self.score_apart::<S, 0, false>(simd, scorer),
            (_, true) => self.score_apart::<S, 0, true>(simd, scorer),
        }
    }

    /// [`Batch::score`] as a call of its own, which leaves its loop all the registers.
    #[inline(always)]
    fn score_apart<S: Simd, const K: usize, const BOUNDS: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
    ) -> (Quad, Quad) {
        simd.enable(
            #[inline(always)]
            || self.score::<S, K, BOUNDS>(simd, scorer),
        )
    }

    /// Makes the sums cumulative, and fills `gains` and `reaches`. `K` is the number of values, or 0
    /// for any number of classes. `BOUNDS` says whether any bucket has several codes.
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

/// The quads of one bucket.
#[inline(always)]
fn stride(scorer: &Scorer<'_>) -> usize {
    FIRST_VALUE + scorer.tally.n_values.max(2)
}

/// A bound is loose by about a bucket's rows, while the best cut stands out by about the square root
/// of the node's. So larger nodes can afford fuller buckets.
#[inline(always)]
fn most_buckets(n_rows: usize, stride: usize) -> u32 {
    let by_rows = ((n_rows as f32).sqrt() * 5.0) as usize;
    by_rows.min(n_rows * 3 / (stride + 2)).min(3072 / stride).clamp(8, 256) as u32
}
