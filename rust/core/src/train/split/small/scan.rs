//! Scores every cut of up to four columns at a small node, with a column in each lane.
//!
//! Here a row's *rank* is within the node: how many other rows have a code no higher than its own.
//! So equal codes share a rank, and the cut after rank `r` has `r + 1` rows on its left. Counting
//! ranks is quadratic, but unlike sorting it takes no branch. Rows are then summed into a histogram
//! by rank, and one pass over that scores every cut.

use std::hint::select_unpredictable;

use super::stats::{Pair, SMALL, SmallStats};
use crate::kernels::{Lanes, Quad, Simd};
use crate::train::context::Training;
use crate::train::split::criterion::score::{both_weigh, spread};

/// The cuts of up to four columns. Each array has a lane per column.
pub(super) struct Scan {
    /// By row.
    pub codes: [[u32; 4]; SMALL],
    pub ranks: [[u32; 4]; SMALL],
    /// By rank: the squares that the cut after it removes, per unit of the node's weight, and its
    /// left weight.
    gains: [Quad; SMALL],
    weights: [Quad; SMALL],
    /// For each lane of levels, a row of each level, in level order.
    pub examples: [Vec<u8>; 4],
    pub levels: Vec<Level>,
}

impl Default for Scan {
    fn default() -> Self {
        let (codes, quads) = ([[0; 4]; SMALL], [Quad::default(); SMALL]);
        Self {
            codes,
            ranks: codes,
            gains: quads,
            weights: quads,
            examples: Default::default(),
            levels: Vec::new(),
        }
    }
}

/// One level of a categorical column, while the levels are put in order.
pub(super) struct Level {
    pub key: i64,
    pub rank: u32,
    pub n_rows: u32,
    pub pair: [f64; 2],
}

/// By lane: the best allowed gain, or -∞, and whether there is any cut at all.
#[derive(Clone, Copy)]
pub(super) struct Scores {
    pub gains: [f64; 4],
    pub varies: [bool; 4],
}

/// The histograms by rank. Scoring empties them, so they are all 0 between scans.
pub(super) struct RankSums {
    /// On one axis: each lane's weight and moment. The lanes lie apart, since a load that spanned
    /// two recent stores would stall.
    pairs: [[Pair; SMALL]; 4],
    /// Otherwise: the weight of all classes, in [`SMALL`] ranks, and then that of each class, in as
    /// many ranks as there are rows.
    classes: Vec<Quad>,
}

impl Default for RankSums {
    fn default() -> Self {
        Self { pairs: [[Pair::default(); SMALL]; 4], classes: Vec::new() }
    }
}

impl RankSums {
    #[inline(always)]
    pub fn pair(&mut self, rank: u32, lane: usize) -> &mut [f64; 2] {
        &mut self.pairs[lane % 4][rank as usize % SMALL].0
    }

    /// Adds each row at its rank in the first `N` lanes.
    #[inline(always)]
    pub fn add<const N: usize>(&mut self, stats: &SmallStats, ranks: &[[u32; 4]; SMALL]) {
        let samples = stats.samples();
        if stats.n_classes == 0 {
            for (ranks, &Pair([weight, moment])) in ranks[..samples.len()].iter().zip(&stats.pairs)
            {
                for (lane, &rank) in ranks[..N].iter().enumerate() {
                    let sum = self.pair(rank, lane);
                    *sum = [sum[0] + weight, sum[1] + moment];
                }
            }
            return;
        }
        if self.classes.len() < (stats.n_classes + 1) * SMALL {
            self.classes.resize((stats.n_classes + 1) * SMALL, Quad::default());
        }
        let (all, classes) = self.classes.split_at_mut(SMALL);
        for ((ranks, sample), &class) in ranks.iter().zip(samples).zip(&stats.classes) {
            // This slice overlaps the next class's, but its fixed length spares the bounds checks.
            let own = &mut classes[(usize::from(class) - 1) * samples.len()..][..SMALL];
            for (lane, &rank) in ranks[..N].iter().enumerate() {
                all[rank as usize % SMALL].0[lane] += sample.weight;
                own[rank as usize % SMALL].0[lane] += sample.weight;
            }
        }
    }
}

impl Scan {
    /// Scores every cut, which empties `sums`.
    #[inline(always)]
    pub fn score<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        stats: &SmallStats,
        sums: &mut RankSums,
    ) -> Scores {
        let Quad(unlimited) = self.score_all(simd, stats, sums);
        let gains = match (training.settings.min_samples_leaf, training.min_leaf_weight()) {
            (1, 0.0) => unlimited,
            (min_rows, min_weight) => self.limit(simd, stats, min_rows, min_weight).0,
        };
        Scores { gains, varies: unlimited.map(|gain| gain > f64::NEG_INFINITY) }
    }

    /// Returns each lane's best gain, which is -∞ if the lane is constant or unused.
    #[inline(always)]
    fn score_all<S: Simd>(&mut self, simd: S, stats: &SmallStats, sums: &mut RankSums) -> Quad {
        // The last rank leaves nothing on the right.
        let (len, total, zero) = (stats.samples().len(), stats.weight, simd.splat(0.0));
        let (last, refused) = ((len - 1) % SMALL, simd.splat(f64::NEG_INFINITY));
        let (mut weight, mut best) = (zero, refused);
        let take = |sum: &mut Quad| simd.load(&std::mem::take(sum));
        // Stores the gain of one rank's cut. A rank with no weight of its `own` has no row, and no
        // cut.
        let mut record = {
            #[inline(always)]
            |gain: &mut Quad, own: S::V, weight: S::V, excess: S::V| {
                let ratio = excess / spread(simd, weight, total);
                let ratio = own.at_most(zero).select(refused, ratio);
                (*gain, best) = (ratio.quad(), ratio.max(best));
            }
        };
        let cuts = self.gains[..last].iter_mut().zip(&mut self.weights);
        if stats.n_classes == 0 {
            let mut moment = zero;
            for (rank, (gain, left)) in (0..).zip(cuts) {
                let mut take = |lane| std::mem::take(sums.pair(rank, lane));
                let [own, own_moment] = simd.unzip([take(0), take(1), take(2), take(3)]);
                (weight, moment) = (weight + own, moment + own_moment);
                *left = weight.quad();
                record(gain, own, weight, moment * moment);
            }
            sums.pairs.iter_mut().for_each(|pairs| pairs[last] = Pair::default());
        } else {
            // Three passes: the left weights, then each class's excess, and then the gains.
            let (all, classes) = sums.classes.split_at_mut(SMALL);
            for ((gain, left), own) in cuts.zip(&*all) {
                weight = weight + simd.load(own);
                (*gain, *left) = (zero.quad(), weight.quad());
            }
            for (sums, &share) in classes.chunks_mut(len).zip(&stats.shares[1..=stats.n_classes]) {
                let (mut own, cuts) = (zero, self.gains[..last].iter_mut().zip(&self.weights));
                for ((gain, left), sum) in cuts.zip(&mut *sums) {
                    own = own + take(sum);
                    let excess = own - simd.load(left) * simd.splat(share);
                    *gain = (simd.load(gain) + excess * excess).quad();
                }
                sums[last] = Quad::default();
            }
            for ((gain, left), own) in
                self.gains[..last].iter_mut().zip(&self.weights).zip(&mut *all)
            {
                let excess = simd.load(gain);
                record(gain, take(own), simd.load(left), excess);
            }
            all[last] = Quad::default();
        }
        self.gains[last] = refused.quad();
        best.quad()
    }

    /// Refuses the cuts that leave a side too small, and returns the best of the others.
    #[inline(always)]
    fn limit<S: Simd>(
        &mut self,
        simd: S,
        stats: &SmallStats,
        min_rows: usize,
        min_weight: f64,
    ) -> Quad {
        let (len, refused) = (stats.samples().len(), simd.splat(f64::NEG_INFINITY));
        let (allowed, mut best) = (min_rows - 1..len - min_rows, refused);
        self.gains[..allowed.start].fill(refused.quad());
        self.gains[allowed.end..len].fill(refused.quad());
        for (gain, left) in self.gains[allowed.clone()].iter_mut().zip(&self.weights[allowed]) {
            let fits = both_weigh(simd, simd.load(left), stats.weight, min_weight);
            *gain = fits.select(simd.load(gain), refused).quad();
            best = simd.load(gain).max(best);
        }
        best.quad()
    }

    /// Takes one lane's ranks and cuts from another scan of the same `len` rows.
    #[inline(always)]
    pub fn copy_cuts(&mut self, other: &Self, lane: usize, len: usize) {
        for at in 0..len.min(SMALL) {
            self.ranks[at][lane] = other.ranks[at][lane];
            self.gains[at].0[lane] = other.gains[at].0[lane];
            self.weights[at].0[lane] = other.weights[at].0[lane];
        }
    }

    /// The lowest cut of one lane that gains at least `least`: its rank, the lowest code that has
    /// that rank, and its left weight.
    #[inline(always)]
    pub fn cut(&self, len: usize, lane: usize, least: f64) -> (u32, u32, f64) {
        let (lane, mut lowest) = (lane % 4, u64::MAX);
        for (ranks, codes) in self.ranks[..len].iter().zip(&self.codes) {
            let is_best = self.gains[ranks[lane] as usize % SMALL].0[lane] >= least;
            let key = u64::from(ranks[lane]) << 32 | u64::from(codes[lane]);
            lowest = lowest.min(select_unpredictable(is_best, key, u64::MAX));
        }
        let rank = (lowest >> 32) as u32;
        (rank, lowest as u32, self.weights[rank as usize % SMALL].0[lane])
    }
}
