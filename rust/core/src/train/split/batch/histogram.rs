//! Reads up to four columns, and makes a histogram of each in one pass over the samples.

use std::hint::select_unpredictable;

use crate::error::Result;
use crate::kernels::{Codes, Lanes, Quad, Simd};
use crate::memory::ensure_len;
use crate::train::context::Training;
use crate::train::data::{Column, Scale};
use crate::train::split::column::categorical::Groups;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{COUNT, FIRST_VALUE, WEIGHT};

/// The quads that the buckets may take. A `u16` can address just their lanes, so an index of that
/// type needs no bounds check.
const ADDRESSABLE: usize = 1 << 14;
/// The most classes that still leave room there for the least number of buckets.
pub(crate) const MAX_CLASSES: usize = 480;
const MAX_STRIDE: usize = (FIRST_VALUE + MAX_CLASSES).next_power_of_two();
const CAPACITY: usize = ADDRESSABLE + MAX_STRIDE;

/// The histograms of up to four columns. Each array of four has a lane per column.
#[derive(Default)]
pub(crate) struct Batch {
    /// Each row's four codes.
    pub(super) codes: Vec<[u32; 4]>,
    pub(super) len: usize,
    /// The column of each lane, while the codes are those of the node in hand. Its split can then
    /// reuse them.
    features: [Option<u32>; 4],
    /// A code's bucket is `(code - lowest) >> shift`.
    pub(super) lowest: [u32; 4],
    pub highest: [u32; 4],
    pub(super) shifts: [u32; 4],
    /// The last bucket of each lane of numbers. It is 0 for the others, which leaves them no cut.
    pub(super) last_buckets: [u32; 4],
    /// An empty bucket, and then each real one: a quad each for the count, the weight and the
    /// values. [`Batch::score_edges`] turns them into running totals, the left side at each edge.
    pub(super) sums: Vec<Quad>,
    /// The quads of one bucket.
    pub(super) stride: usize,
    /// The gain at each bucket's edge.
    pub(super) gains: Vec<Quad>,
    /// The most that a cut inside each bucket, or at its edge, can gain.
    pub(super) upper_bounds: Vec<Quad>,
    /// While buckets are refined: their samples' positions and codes, and the sum left of them.
    pub(super) chosen: Vec<u32>,
    pub(super) chosen_codes: Vec<u32>,
    pub(super) base: Vec<Quad>,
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
        let (columns, n_lanes) = (training.inputs.lanes(features), features.len());
        self.features = [0, 1, 2, 3].map(|lane| features.get(lane).copied());
        self.len = scorer.samples.len();
        let (codes, rows) =
            (ensure_len(&mut self.codes, self.len)?, scorer.samples.iter().map(|s| s.row));
        let readers = Column::codes_of(columns);
        match n_lanes {
            1 => Codes::gather_lanes::<S, 1>(simd, readers, rows, codes),
            2 => Codes::gather_lanes::<S, 2>(simd, readers, rows, codes),
            3 => Codes::gather_lanes::<S, 3>(simd, readers, rows, codes),
            _ => Codes::gather_lanes::<S, 4>(simd, readers, rows, codes),
        }
        let has_levels = columns.map(|column| matches!(column.scale, Scale::Levels));
        self.bucket(simd, scorer, n_lanes, has_levels)
    }

    /// Starts again with only `lanes`, which have missing values, and moves them to the first
    /// lanes. The missing code becomes the lowest known one, so that those samples are left of
    /// every cut.
    #[inline(always)]
    pub fn lower_missing<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        lanes: &[usize],
    ) -> Result<()> {
        for (to, &from) in lanes.iter().enumerate() {
            let (missing_code, lowest) = (self.highest[from], self.lowest[from]);
            self.features[to] = None;
            for codes in &mut self.codes[..self.len] {
                codes[to % 4] =
                    select_unpredictable(codes[from % 4] == missing_code, lowest, codes[from % 4]);
            }
        }
        self.bucket(simd, scorer, lanes.len(), [false; 4])
    }

    /// Chooses each lane's buckets, and sums the rows into them.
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
        ensure_len(&mut self.sums, CAPACITY)?[..(n_buckets + 1) * self.stride]
            .fill(Quad::default());
        ensure_len(&mut self.gains, n_buckets)?;
        ensure_len(&mut self.upper_bounds, n_buckets)?;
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

    /// Marks the codes as another node's.
    #[inline(always)]
    pub fn forget_codes(&mut self) {
        self.features = [None; 4];
    }

    /// A column's code for each sample, at every fourth place, if it is among the lanes.
    #[inline(always)]
    pub fn codes_of(&self, feature: u32) -> Option<&[u32]> {
        let lane = self.features.iter().position(|&own| own == Some(feature))?;
        Some(&self.codes.as_flattened()[lane..])
    }

    #[inline(always)]
    pub fn varies(&self, lane: usize) -> bool {
        self.lowest[lane] < self.highest[lane]
    }

    /// Whether a column has numbers, or levels that are few enough to have a bucket each.
    #[inline(always)]
    pub fn has_room_for(scorer: &Scorer<'_>, column: &Column) -> bool {
        let n_levels =
            if let Scale::Levels = column.scale { column.missing_code as usize } else { 0 };
        n_levels <= scorer.samples.len().max(16) && (n_levels + 2) * stride(scorer) <= ADDRESSABLE
    }

    /// Hands over the sums of a lane of levels. This must precede [`Batch::score_edges`].
    #[inline(always)]
    pub fn copy_levels(&self, scorer: &Scorer<'_>, lane: usize, groups: &mut Groups) -> Result<()> {
        let (lane, levels) = (lane % 4, self.lowest[lane]..self.highest[lane] + 1);
        let buckets = self.sums[self.stride..].chunks_exact(self.stride);
        groups.adopt(scorer, levels.zip(buckets), |bucket, sum| {
            if scorer.stats.class_lanes().is_none() {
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

    /// Adds each sample to its bucket in the first `N` columns.
    ///
    /// A class adds its weight to one number in each column. A number has a whole quad to add, so
    /// here its buckets hold a quad for each column, and [`Batch::score_edges`] transposes them.
    #[inline(always)]
    fn sum<S: Simd, const N: usize>(&mut self, simd: S, scorer: &Scorer<'_>) {
        let (codes, lowest, shifts, step) =
            (&self.codes[..self.len], self.lowest, self.shifts, 4 * self.stride as u16);
        let Some(sums) = self.sums.first_chunk_mut::<CAPACITY>() else { return };
        let numbers = Quad::lanes_mut(sums);
        let Some(lanes) = scorer.stats.class_lanes() else {
            // A bucket has 16 numbers, four for each column, and the empty bucket comes first.
            for (codes, row) in codes.iter().zip(scorer.stats.rows()) {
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
        // Rows are counted only if a limit needs that.
        if scorer.is_limited {
            codes.iter().for_each(|codes| add(codes, COUNT as u32, 1.0));
        }
    }
}

/// The quads of one bucket.
#[inline(always)]
fn stride(scorer: &Scorer<'_>) -> usize {
    FIRST_VALUE + scorer.stats.n_values.max(2)
}

/// How many buckets a column may have. A bound is loose by about a bucket's rows, while the best
/// cut stands out by about the square root of the node's. So larger nodes can afford fuller
/// buckets.
#[inline(always)]
fn most_buckets(n_rows: usize, stride: usize) -> u32 {
    let by_rows = ((n_rows as f32).sqrt() * 5.0) as usize;
    by_rows.min(n_rows * 3 / (stride + 2)).min(3072 / stride).clamp(8, 256) as u32
}
