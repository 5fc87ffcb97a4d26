//! The best cut of ordered codes, found exactly but without sorting them.
//!
//! 1. The samples are summed into a histogram, whose buckets are runs of neighbouring codes.
//! 2. Running totals give the left side at each bucket's edge, and those cuts are scored.
//! 3. Each bucket of several codes is searched in the same way, unless a bound shows that no cut
//!    inside it can beat the best so far. That rules out most.

use super::gather::Items;
use super::histogram::cumulate;
use crate::counting::exclusive_sums;
use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};
use crate::memory::ensure_len;
use crate::train::split::choose::BestCut;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{COUNT, FIRST_VALUE, WEIGHT, lane, quads};

/// Up to this many items, each is tried as the threshold against all the others.
const FEW: usize = 32;
/// Up to this many items, each may get a bucket of its own, by counting the smaller codes.
const RANKED: usize = 64;

/// Space for one histogram. The histogram of one of its buckets uses `inner`.
#[derive(Default)]
pub(crate) struct Buckets {
    /// The left side before the first bucket, and then after each.
    sums: Vec<Quad>,
    /// By bucket: the gain at its edge, and the most that a cut inside it can gain.
    gains: Vec<Quad>,
    bounds: Vec<Quad>,
    /// The items of the buckets that can still win, grouped by bucket. Each one's end in `codes`
    /// and `positions` is here.
    ends: Vec<u32>,
    chosen: Vec<u32>,
    codes: Vec<u32>,
    positions: Vec<u32>,
    inner: Option<Box<Buckets>>,
}

/// The items to search, whose codes lie in `range`. The samples summed in `base` are left of them
/// all, and the rest of the scorer's total is right of them.
#[derive(Clone, Copy)]
pub(crate) struct CodeSpan<'a> {
    pub items: Items<'a>,
    pub range: (u32, u32),
    pub base: Option<&'a [Quad]>,
}

impl Buckets {
    /// Offers `best_cut` the best cut after any of the span's codes.
    #[inline(always)]
    pub fn search<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        span: CodeSpan<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let has_bound =
            scorer.is_bounded() && scorer.monotone.is_none() && best_cut.n_cuts.is_none();
        if Q == 1 && has_bound && span.items.codes.len() <= FEW {
            compare_all(simd, scorer, span, best_cut);
            return Ok(());
        }
        simd.enable(
            #[inline(always)]
            || self.search_buckets::<S, Q>(simd, scorer, span, best_cut),
        )
    }

    /// [`Buckets::search`] for sums of any length.
    pub fn search_any<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        span: CodeSpan<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        match scorer.stats.n_quads {
            1 => self.search_inner::<S, 1>(simd, scorer, span, best_cut),
            2 => self.search_inner::<S, 2>(simd, scorer, span, best_cut),
            _ => self.search_inner::<S, 0>(simd, scorer, span, best_cut),
        }
    }

    /// [`Buckets::search`] as a real call, which it needs to recurse. Each histogram divides the
    /// range of codes by at least 8, so the depth is at most 11.
    fn search_inner<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        span: CodeSpan<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        simd.enable(
            #[inline(always)]
            || self.search::<S, Q>(simd, scorer, span, best_cut),
        )
    }

    /// Makes one histogram of the span, and offers its cuts in ascending order.
    #[inline(always)]
    fn search_buckets<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        span: CodeSpan<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let CodeSpan { items, range: (low, high), base } = span;
        let (len, width) = (items.codes.len(), (high - low) as usize);
        let n_quads = quads::<Q>(scorer.stats.n_quads);
        let is_bounded = scorer.is_bounded() && best_cut.n_cuts.is_none();
        let is_ranked = len <= RANKED && width >= len;
        let shift = if is_ranked { 0 } else { bucket_shift(len, width, is_bounded) };
        let n_buckets = if is_ranked { len } else { (width >> shift) + 1 };
        let n_groups = n_buckets.div_ceil(4);

        let sums = ensure_len(&mut self.sums, (1 + 4 * n_groups) * n_quads)?;
        sums.fill(Quad::default());
        let (first, buckets) = sums.split_at_mut(n_quads);
        if let Some(base) = base {
            first.copy_from_slice(base);
        }
        let mut code_of_rank = [0; RANKED];
        if is_ranked {
            let ranks = ranks(items.codes);
            ranks
                .iter()
                .zip(items.codes)
                .for_each(|(&rank, &code)| code_of_rank[rank as usize % RANKED] = code);
            scorer.accumulate::<S, Q>(simd, items, buckets, |at, _| ranks[at % RANKED] as usize);
        } else {
            let bucket = |_, code: u32| ((code - low) >> shift) as usize;
            scorer.accumulate::<S, Q>(simd, items, buckets, bucket);
        }
        cumulate(simd, sums, n_quads);

        let gains = ensure_len(&mut self.gains, n_groups)?;
        let mut upper_bound = scorer.gains::<S, Q>(simd, &sums[n_quads..], gains);
        if best_cut.n_cuts.is_none() {
            best_cut.anticipate(upper_bound);
        }
        let bounds = ensure_len(&mut self.bounds, n_groups)?;
        if shift > 0 && is_bounded {
            upper_bound = upper_bound.max(scorer.bounds::<S, Q>(simd, sums, bounds));
        } else if shift > 0 {
            upper_bound = f64::INFINITY;
            bounds.fill(Quad([upper_bound; 4]));
        }
        if upper_bound <= best_cut.to_beat && best_cut.n_cuts.is_none() {
            return Ok(());
        }
        if shift > 0 {
            self.collect_promising(items, low, shift, n_buckets, best_cut.to_beat)?;
        }

        let mut start = 0;
        for bucket in 0..n_buckets {
            let (before, after) = self.sums[bucket * n_quads..].split_at(n_quads);
            let end = if shift > 0 { self.ends[bucket] as usize } else { 0 };
            let gain = lane(&self.gains, bucket);
            if end > start && lane(&self.bounds, bucket) > best_cut.to_beat {
                let positions = Some(&self.positions[start..end]);
                let items = Items { codes: &self.codes[start..end], positions };
                let span = CodeSpan { items, range: items.range(), base: Some(before) };
                self.inner
                    .get_or_insert_default()
                    .search_inner::<S, Q>(simd, scorer, span, best_cut)?;
            } else if let Some(n_cuts) = &mut best_cut.n_cuts {
                let is_occupied = before[0].0[COUNT] != after[0].0[COUNT];
                *n_cuts += u32::from(is_occupied && gain > f64::NEG_INFINITY);
            }
            start = end;
            if gain > best_cut.to_beat {
                let last = high.min(low.saturating_add((((bucket + 1) << shift) - 1) as u32));
                best_cut.offer(
                    if is_ranked { code_of_rank[bucket % RANKED] } else { last },
                    gain,
                    after[0].0[WEIGHT],
                );
            }
        }
        Ok(())
    }

    /// Groups by bucket the items of the buckets whose bound exceeds `to_beat`.
    #[inline(always)]
    fn collect_promising(
        &mut self,
        items: Items<'_>,
        low: u32,
        shift: u32,
        n_buckets: usize,
        to_beat: f64,
    ) -> Result<()> {
        let bucket = |code: u32| ((code - low) >> shift) as usize;
        let ends = ensure_len(&mut self.ends, n_buckets.next_multiple_of(4))?;
        for (flags, bounds) in ends.as_chunks_mut::<4>().0.iter_mut().zip(&self.bounds) {
            *flags = bounds.0.map(|bound| u32::from(bound > to_beat));
        }
        if !ends.contains(&1) {
            return Ok(());
        }
        let chosen = ensure_len(&mut self.chosen, items.codes.len() + 1)?;
        let mut n_chosen = 0;
        for (index, &code) in (0..).zip(items.codes) {
            chosen[n_chosen] = index;
            n_chosen += ends[bucket(code)] as usize;
        }
        ends.fill(0);
        let chosen = chosen[..n_chosen].iter().map(|&at| (items.codes[at as usize], at as usize));
        chosen.clone().for_each(|(code, _)| ends[bucket(code)] += 1);
        exclusive_sums(ends);
        let (codes, positions) =
            (ensure_len(&mut self.codes, n_chosen)?, ensure_len(&mut self.positions, n_chosen)?);
        for (code, index) in chosen {
            let next = &mut ends[bucket(code)];
            (codes[*next as usize], positions[*next as usize]) =
                (code, items.position(index) as u32);
            *next += 1;
        }
        Ok(())
    }
}

/// How many low bits of a code a bucket ignores, for `len` items whose codes span `width`. With
/// none, each bucket is one code, and there is nothing to refine.
#[inline(always)]
fn bucket_shift(len: usize, width: usize, is_bounded: bool) -> u32 {
    if width < len.min(if is_bounded { 1024 } else { 1 << 14 }) {
        return 0;
    }
    let most = if is_bounded { (len / 4).clamp(16, 512) } else { (len / 12).clamp(16, 2048) };
    (width / most).checked_ilog2().map_or(0, |bits| bits + 1)
}

/// How many codes are smaller than each.
#[inline(always)]
fn ranks(codes: &[u32]) -> [u32; RANKED] {
    let (mut padded, mut ranks) = ([0; RANKED], [0; RANKED]);
    padded[..codes.len()].copy_from_slice(codes);
    let blocks = padded.as_chunks::<16>().0.iter().zip(ranks.as_chunks_mut::<16>().0);
    for (own, ranks) in blocks.take(codes.len().div_ceil(16)) {
        let mut smaller = [0; 16];
        for &other in codes {
            for lane in 0..16 {
                smaller[lane] += u32::from((other as i32) < own[lane] as i32);
            }
        }
        *ranks = smaller;
    }
    ranks
}

/// Searches a [`FEW`] items without a histogram. It takes four of their codes at a time as
/// thresholds, and sums the samples at or below each. That is quadratic, but has no branch.
#[inline(always)]
fn compare_all<S: Simd>(simd: S, scorer: &Scorer<'_>, span: CodeSpan<'_>, best_cut: &mut BestCut) {
    let (items, mut rows) = (span.items, [[0.0; 3]; FEW]);
    let (len, n_groups) = (items.codes.len(), items.codes.len().div_ceil(4));
    let mut codes = [Quad([f64::from(items.codes[0]); 4]); FEW / 4];
    for (index, &code) in items.codes.iter().enumerate() {
        codes[index / 4].0[index % 4] = f64::from(code as i32);
    }
    scorer.short_rows((0..len).map(|index| items.position(index)), &mut rows);
    let base = span.base.map_or([0.0; 4], |base| base[0].0);
    let refused = simd.splat(f64::NEG_INFINITY);
    let (mut gains, mut weights) = ([Quad::default(); FEW / 4], [Quad::default(); FEW / 4]);
    let mut largest = refused;
    for group in 0..n_groups {
        let thresholds = simd.load(&codes[group]);
        let (mut count, mut weight, mut moment) =
            (simd.splat(base[COUNT]), simd.splat(base[WEIGHT]), simd.splat(base[FIRST_VALUE]));
        for (index, row) in rows[..len].iter().enumerate() {
            let is_left = simd.splat(lane(&codes, index)).at_most(thresholds);
            count = count + is_left.and(simd.splat(row[COUNT]));
            weight = weight + is_left.and(simd.splat(row[WEIGHT]));
            moment = moment + is_left.and(simd.splat(row[FIRST_VALUE]));
        }
        let gain = scorer.short_gain(simd, weight, moment);
        let gain = scorer.admits(simd, count, weight).select(gain, refused);
        (gains[group], weights[group], largest) = (gain.quad(), weight.quad(), gain.max(largest));
    }
    let largest = largest.largest();
    if largest > best_cut.to_beat {
        best_cut.anticipate(largest);
        // The lowest code among the best cuts wins.
        let key = |(index, &code): (usize, &u32)| {
            let is_best = lane(&gains, index) > best_cut.to_beat;
            std::hint::select_unpredictable(is_best, u64::from(code) << 32 | index as u64, u64::MAX)
        };
        let lowest =
            items.codes.iter().enumerate().map(key).fold(u64::MAX, u64::min) as u32 as usize;
        best_cut.offer(items.codes[lowest], lane(&gains, lowest), lane(&weights, lowest));
    }
}
