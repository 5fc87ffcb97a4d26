//! Replaces a column of numbers by their ranks among its distinct values: by table if they are
//! small whole numbers, and else by a radix sort.

use crate::counting::exclusive_sums;
use crate::error::Result;
use crate::kernels::Codes;
use crate::memory::{ensure_len, filled};

/// Whole numbers over a range up to this long are ranked by table, with no sort.
const SHORT_RANGE: f64 = 65_536.0;

/// More entries than this, with their spare space, outgrow the cache.
const CACHED_ENTRIES: usize = 1 << 17;

/// The radix sort's digits have 11 bits.
const BASE: usize = 2048;

/// A threshold that separates `below` from `above`, as near to midway as rounding allows.
#[inline]
pub(crate) fn midpoint(below: f64, above: f64) -> f64 {
    let middle = below / 2.0 + above / 2.0;
    if middle < above { middle.max(below) } else { below }
}

/// What one pass over a column finds.
pub(crate) struct Survey {
    pub has_missing: bool,
    pub low: f64,
    pub high: f64,
    pub all_whole: bool,
    all_single: bool,
    /// Every bit that some cell has as a float32.
    single_bits: u32,
}

impl Survey {
    #[inline(always)]
    pub fn of(cells: &[f64]) -> Self {
        // Adding this and taking it away again rounds to a whole number.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        // Eight independent extremes let the compiler use vectors.
        let (mut low, mut high) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
        let mut widen = |chunk: &[f64]| {
            for (lane, &cell) in chunk.iter().enumerate() {
                low[lane] = if cell < low[lane] { cell } else { low[lane] };
                high[lane] = if cell > high[lane] { cell } else { high[lane] };
            }
        };
        let (chunks, rest) = cells.as_chunks::<8>();
        chunks.iter().for_each(|chunk| widen(chunk));
        widen(rest);
        let (mut missing, mut fractions, mut doubles) = (0u64, 0u64, 0u64);
        let mut single_bits = 0;
        for &cell in cells {
            missing += u64::from(cell.is_nan());
            fractions += u64::from(cell + ROUNDER - ROUNDER != cell);
            single_bits |= (cell as f32).to_bits();
            doubles += u64::from(f64::from(cell as f32) != cell);
        }
        Self {
            has_missing: missing > 0,
            low: low.into_iter().fold(f64::INFINITY, f64::min),
            high: high.into_iter().fold(f64::NEG_INFINITY, f64::max),
            all_whole: fractions == missing,
            all_single: doubles == missing,
            single_bits,
        }
    }

    /// Whether the cells are fractions that were rounded to float32, whatever type holds them now.
    /// Halves and quarters fit a float32 as they are, and leave its last bits empty.
    pub fn is_rounded(&self) -> bool {
        self.all_single && !self.all_whole && self.single_bits & 0xFF != 0
    }
}

/// Reusable space for ranking.
#[derive(Default)]
pub(crate) struct Ranker {
    /// A sort key in the high half, and a row in the low half.
    entries: Vec<u64>,
    spare: Vec<u64>,
    counters: Vec<u32>,
    ranks: Vec<u32>,
}

impl Ranker {
    /// Each cell's rank among the distinct values, and their count, which is also the rank of NaN.
    #[inline(always)]
    pub fn rank(&mut self, cells: &[f64], survey: &Survey) -> Result<(Codes, u32)> {
        let range = survey.high - survey.low;
        if survey.all_whole && (0.0..SHORT_RANGE.min(8.0 * cells.len() as f64)).contains(&range) {
            return self.rank_by_table(cells, survey.low, range as usize + 1);
        }
        let n_distinct = self.rank_by_sorting(cells, survey)?;
        let largest = n_distinct - u32::from(!survey.has_missing);
        Ok((Codes::new(self.ranks[..cells.len()].iter().copied(), largest)?, n_distinct))
    }

    /// Like [`Ranker::rank`], for a node's few rows, none of them missing. Returns the ranks, and
    /// the distinct values.
    pub fn rank_known(&mut self, cells: &[f64]) -> Result<(&[u32], Vec<f64>)> {
        let mut values = filled(0.0, self.rank_by_sorting(cells, &Survey::of(cells))? as usize)?;
        let ranks = &self.ranks[..cells.len()];
        ranks.iter().zip(cells).for_each(|(&rank, &cell)| values[rank as usize] = cell);
        Ok((ranks, values))
    }

    #[inline(always)]
    fn rank_by_table(&mut self, cells: &[f64], low: f64, length: usize) -> Result<(Codes, u32)> {
        // Adding 2^52 leaves a small whole number in the low bits, at the cost of no conversion.
        let offset = |cell: f64| {
            let known = if cell - low < length as f64 { cell - low } else { length as f64 };
            (known + (1u64 << 52) as f64).to_bits() as u32
        };
        let offsets = ensure_len(&mut self.ranks, cells.len())?;
        offsets.iter_mut().zip(cells).for_each(|(to, &cell)| *to = offset(cell));
        let table = ensure_len(&mut self.counters, length + 1)?;
        table.fill(0);
        offsets.iter().for_each(|&offset| table[offset as usize] = 1);
        let n_codes = exclusive_sums(table);
        Ok((Codes::new(offsets.iter().map(|&at| table[at as usize]), n_codes - 1)?, table[length]))
    }

    #[inline(always)]
    fn rank_by_sorting(&mut self, cells: &[f64], survey: &Survey) -> Result<u32> {
        // Sort on 32 bits. They are the whole value, or else its leading part.
        let lowest = ordered_bits(survey.low);
        let shift =
            32u32.saturating_sub(ordered_bits(survey.high).wrapping_sub(lowest).leading_zeros());
        let entries = ensure_len(&mut self.entries, cells.len())?;
        let numbered = entries.iter_mut().zip(cells).zip(0u64..);
        if survey.all_single {
            numbered.for_each(|((to, &cell), row)| *to = ordered_single_bits(cell) << 32 | row);
        } else {
            let leading = |cell| ordered_bits(cell).wrapping_sub(lowest) >> shift;
            numbered.for_each(|((to, &cell), row)| *to = leading(cell) << 32 | row);
        }
        let cell_of = |entry: u64| cells[entry as u32 as usize];
        self.entries.truncate(cells.len());
        if survey.has_missing {
            self.entries.retain(|&entry| !cell_of(entry).is_nan());
        }
        self.sort_entries()?;

        let ranks = ensure_len(&mut self.ranks, cells.len())?;
        let mut n_distinct = 0;
        if survey.all_single {
            let mut previous = u64::MAX;
            for &entry in &self.entries {
                n_distinct += u32::from(entry >> 32 != previous);
                (ranks[entry as u32 as usize], previous) = (n_distinct - 1, entry >> 32);
            }
        } else {
            for run in self.entries.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                run.sort_unstable_by_key(|&entry| ordered_bits(cell_of(entry)));
                for equal in run.chunk_by(|&a, &b| cell_of(a) == cell_of(b)) {
                    equal.iter().for_each(|&entry| ranks[entry as u32 as usize] = n_distinct);
                    n_distinct += 1;
                }
            }
        }
        if survey.has_missing {
            let missing = ranks.iter_mut().zip(cells).filter(|(_, cell)| cell.is_nan());
            missing.for_each(|(rank, _)| *rank = n_distinct);
        }
        Ok(n_distinct)
    }

    #[inline(always)]
    fn sort_entries(&mut self) -> Result<()> {
        let (spare, entries) =
            (ensure_len(&mut self.spare, self.entries.len())?, &mut self.entries[..]);
        if entries.len() <= CACHED_ENTRIES {
            sort::<32>(entries, spare);
            return Ok(());
        }
        // The leading digit goes first, and leaves parts that are sorted within the cache.
        let mut ends = [0; BASE];
        entries.iter().for_each(|&entry| ends[(entry >> 53) as usize] += 1);
        distribute(entries, spare, 53, &mut ends);
        let mut start = 0;
        for end in ends.map(|end| end as usize) {
            sort::<21>(&mut spare[start..end], &mut entries[..end - start]);
            start = end;
        }
        self.spare.truncate(self.entries.len());
        std::mem::swap(&mut self.entries, &mut self.spare);
        Ok(())
    }
}

/// Sorts entries whose keys differ only in their low `BITS` bits.
fn sort<const BITS: usize>(entries: &mut [u64], spare: &mut [u64]) {
    match (entries.len(), BITS) {
        (..200, _) => entries.sort_unstable(),
        (_, ..=22) => radix_sort::<2>(entries, spare, 32),
        (..8_000, _) => {
            // So few keys seldom share their leading digits.
            radix_sort::<2>(entries, spare, 42);
            entries.chunk_by_mut(|a, b| a >> 42 == b >> 42).for_each(<[_]>::sort_unstable);
        }
        _ => radix_sort::<3>(entries, spare, 32),
    }
}

/// Sorts by the digits from `lowest_bit` up.
#[inline(always)]
fn radix_sort<const PASSES: usize>(entries: &mut [u64], spare: &mut [u64], lowest_bit: u32) {
    let shift = |pass: usize| lowest_bit + pass as u32 * BASE.ilog2();
    let mut counts = [[0u32; BASE]; PASSES];
    for &entry in &*entries {
        (0..PASSES).for_each(|pass| counts[pass][(entry >> shift(pass)) as usize % BASE] += 1);
    }
    let (mut from, mut to, mut is_in_spare) = (entries, spare, false);
    for (pass, counts) in counts.iter_mut().enumerate() {
        if counts[(from[0] >> shift(pass)) as usize % BASE] as usize != from.len() {
            distribute(from, to, shift(pass), counts);
            (from, to, is_in_spare) = (to, from, !is_in_spare);
        }
    }
    if is_in_spare {
        to.copy_from_slice(from);
    }
}

/// Copies entries in the order of one digit. Each digit's count becomes the end of its entries.
#[inline(always)]
fn distribute(from: &[u64], to: &mut [u64], shift: u32, counts: &mut [u32; BASE]) {
    exclusive_sums(counts);
    for &entry in from {
        let next = &mut counts[(entry >> shift) as usize % BASE];
        (to[*next as usize], *next) = (entry, *next + 1);
    }
}

/// Bits that sort as the numbers do. Adding 0 makes -0 equal to 0.
#[inline(always)]
fn ordered_bits(cell: f64) -> u64 {
    let bits = (cell + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

#[inline(always)]
fn ordered_single_bits(cell: f64) -> u64 {
    let bits = (cell as f32 + 0.0).to_bits();
    (bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn every_method_gives_the_ranks_of_a_plain_sort() {
        let mut random = Random::new(0, Purpose::Root);
        let shapes: [fn(f64) -> f64; 6] = [
            |u| (u * 300.0).floor() - 100.0,
            |u| f64::from((u - 0.5) as f32),
            |u| (u - 0.5) * 1e300,
            |u| if u < 0.01 { -1e9 } else { 1.0 + (u * 50.0).floor() * f64::EPSILON },
            |u| [0.0, -0.0, 5e-324, f64::NAN][(u * 4.0) as usize],
            |u| if u < 0.3 { f64::NAN } else { 2f64.powi(60) + (u * 9.0).floor() * 256.0 },
        ];
        for (shape, length) in
            shapes.iter().flat_map(|s| [1, 50, 900, 70_000, 140_000].map(|n| (s, n)))
        {
            let cells: Vec<f64> = (0..length).map(|_| shape(random.unit())).collect();
            let mut sorted: Vec<f64> = cells.iter().copied().filter(|x| !x.is_nan()).collect();
            sorted.sort_by(f64::total_cmp);
            sorted.dedup();
            let (codes, n_distinct) = Ranker::default().rank(&cells, &Survey::of(&cells)).unwrap();
            assert_eq!(n_distinct as usize, sorted.len());
            for (row, &cell) in cells.iter().enumerate() {
                let rank = sorted.partition_point(|&x| x < cell || cell.is_nan());
                assert_eq!(codes.get(row) as usize, rank);
            }
        }
    }
}
