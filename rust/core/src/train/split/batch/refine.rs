//! Searches the buckets of one lane that can still win.

use std::ops::Range;

use super::histogram::Batch;
use crate::error::Result;
use crate::kernels::{Quad, Simd};
use crate::memory::ensure_len;
use crate::train::split::choose::BestCut;
use crate::train::split::column::gather::Items;
use crate::train::split::column::numeric::{Buckets, CodeSpan};
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::COUNT;

impl Batch {
    /// Offers `best_cut` the cuts of the column in `lane` that could win: those inside each
    /// promising bucket, and at its edge.
    #[inline(always)]
    pub fn finish<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lane: usize,
        buckets: &mut Buckets,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let (lane, mut next) = (lane % 4, 0);
        let (lowest, shift) = (self.lowest[lane], self.shifts[lane]);
        let n_buckets = ((self.highest[lane] - lowest) >> shift) as usize + 1;
        let is_promising =
            |upper_bound: &Quad, best_cut: &BestCut| upper_bound.0[lane] > best_cut.to_beat;
        while let Some(skipped) =
            self.upper_bounds[next..n_buckets].iter().position(|r| is_promising(r, best_cut))
        {
            let first = next + skipped;
            next = first + 1;
            if shift > 0 {
                // Promising buckets that lie close together share one pass over the rows.
                let mut at = next;
                while at < n_buckets.min(next + 1 + n_buckets / 16) {
                    next =
                        if is_promising(&self.upper_bounds[at], best_cut) { at + 1 } else { next };
                    at += 1;
                }
                self.refine(simd, scorer, lane, first..next, buckets, best_cut)?;
            }
            for bucket in first..next {
                let (code, left) =
                    (lowest + (((bucket as u32 + 1) << shift) - 1), (bucket + 1) * self.stride);
                best_cut.offer(code, self.gains[bucket].0[lane], self.sums[left + 1].0[lane]);
            }
        }
        Ok(())
    }

    /// Picks out the samples in a `span` of buckets, and has `column/numeric` search them.
    #[inline(always)]
    fn refine<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lane: usize,
        span: Range<usize>,
        buckets: &mut Buckets,
        best_cut: &mut BestCut,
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
            (&self.chosen[..n_chosen], ensure_len(&mut self.chosen_codes, n_chosen)?);
        chosen_codes
            .iter_mut()
            .zip(positions)
            .for_each(|(code, &at)| *code = codes[at as usize][lane]);
        let base = ensure_len(&mut self.base, scorer.stats.n_quads)?;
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
            CodeSpan { items, range: items.range(), base: Some(base) },
            best_cut,
        )
    }
}
