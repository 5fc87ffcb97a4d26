//! Gini and squared error at nodes of a few rows, which are most nodes of a full tree.
//!
//! Four columns share the lanes. Each row in turn is the threshold, and the rows at or below it are
//! summed under a mask. That is quadratic, but it has no sort, no shuffle and hardly a branch.

use super::ordered::Found;
use super::score::Scorer;
use super::tally::{COUNT, FIRST_VALUE, WEIGHT};
use crate::kernels::{Codes, Lanes, Quad, Simd};

/// The most rows of a tiny node.
pub(super) const TINY: usize = 32;

/// What the search found in each of the four columns.
#[derive(Default)]
pub(super) struct Bests {
    pub lowest: [u32; 4],
    pub highest: [u32; 4],
    pub gains: Quad,
}

/// Space for the search. Each array has an entry per row, with a lane per column.
pub(super) struct Tiny {
    raw: [[u32; 4]; TINY],
    codes: [Quad; TINY + 4],
    gains: [Quad; TINY],
    weights: [Quad; TINY],
    /// Each class's weight on the left of four thresholds.
    classes: [[Quad; 4]; TINY],
    rows: [[f64; 3]; TINY],
    len: usize,
}

impl Default for Tiny {
    fn default() -> Self {
        let quads = [Quad::default(); TINY];
        let codes = [Quad::default(); TINY + 4];
        Self {
            raw: [[0; 4]; TINY],
            codes,
            gains: quads,
            weights: quads,
            classes: Default::default(),
            rows: [[0.0; 3]; TINY],
            len: 0,
        }
    }
}

impl Tiny {
    /// Scores every cut of four columns. `LIMITED` says whether branches have a least size.
    #[inline(always)]
    pub fn search<S: Simd, const LIMITED: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        columns: [&Codes; 4],
    ) -> Bests {
        self.len = scorer.samples.len().min(TINY);
        Codes::gather_lanes::<4>(
            columns,
            scorer.samples.iter().map(|sample| sample.row),
            &mut self.raw,
        );
        let raw = &self.raw[..self.len];
        raw.iter().zip(&mut self.codes).for_each(|(raw, out)| *out = simd.convert(raw).quad());
        let (lowest, highest_codes) = simd.ranges(raw);
        let highest = simd.convert(&highest_codes);
        // Thresholds go four at a time, and spare ones leave nothing on the right.
        self.codes[self.len..][..3].fill(highest.quad());
        let gains = match scorer.tally.n_values {
            1 | 2 => self.score_short::<S, LIMITED>(simd, scorer, highest),
            _ => self.score_classes::<S, LIMITED>(simd, scorer, highest),
        };
        Bests { lowest, highest: highest_codes, gains: gains.quad() }
    }

    /// For one number, or two classes.
    #[inline(always)]
    fn score_short<S: Simd, const LIMITED: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        highest: S::V,
    ) -> S::V {
        let zero = simd.splat(0.0);
        scorer.short_rows(0..self.len, &mut self.rows);
        let mut largest = simd.splat(f64::NEG_INFINITY);
        for first in (0..self.len).step_by(4) {
            let thresholds = four(simd, &self.codes, first);
            let (mut count, mut weight, mut moment) = ([zero; 4], [zero; 4], [zero; 4]);
            for (codes, row) in self.codes.iter().zip(&self.rows[..self.len]) {
                for at in 0..4 {
                    let is_left = simd.load(codes).at_most(thresholds[at]);
                    if LIMITED {
                        count[at] = count[at] + is_left.and(simd.splat(row[COUNT]));
                    }
                    weight[at] = weight[at] + is_left.and(simd.splat(row[WEIGHT]));
                    moment[at] = moment[at] + is_left.and(simd.splat(row[FIRST_VALUE]));
                }
            }
            for at in 0..4 {
                let gain = scorer.short_gain(simd, weight[at], moment[at]);
                let left =
                    Left { threshold: thresholds[at], count: count[at], weight: weight[at], gain };
                largest =
                    self.record::<S, LIMITED>(simd, scorer, first + at, left, highest).max(largest);
            }
        }
        largest
    }

    #[inline(always)]
    fn score_classes<S: Simd, const LIMITED: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        highest: S::V,
    ) -> S::V {
        let (n_classes, zero) = (scorer.tally.n_values.min(TINY), simd.splat(0.0));
        let (rows, lanes) = (scorer.samples, scorer.tally.class_lanes().unwrap_or_default());
        let mut largest = simd.splat(f64::NEG_INFINITY);
        for first in (0..self.len).step_by(4) {
            let (thresholds, mut count) = (four(simd, &self.codes, first), [zero; 4]);
            self.classes[..n_classes].fill([Quad::default(); 4]);
            for (codes, row) in self.codes.iter().zip(rows) {
                let own = &mut self.classes[lanes[row.class as usize] as usize - FIRST_VALUE];
                for at in 0..4 {
                    let is_left = simd.load(codes).at_most(thresholds[at]);
                    if LIMITED {
                        count[at] = count[at] + is_left.and(simd.splat(1.0));
                    }
                    own[at] = (simd.load(&own[at]) + is_left.and(simd.splat(row.weight))).quad();
                }
            }
            let (mut weight, mut excess, classes) =
                ([zero; 4], [zero; 4], &self.classes[..n_classes]);
            for own in classes {
                for at in 0..4 {
                    weight[at] = weight[at] + simd.load(&own[at]);
                }
            }
            for (own, &total) in classes.iter().zip(&Quad::lanes(scorer.total)[FIRST_VALUE..]) {
                for at in 0..4 {
                    excess[at] =
                        excess[at] + scorer.excess(simd, weight[at], simd.load(&own[at]), total);
                }
            }
            for at in 0..4 {
                let left = Left {
                    threshold: thresholds[at],
                    count: count[at],
                    weight: weight[at],
                    gain: scorer.gain_of_excess(simd, weight[at], excess[at]),
                };
                largest =
                    self.record::<S, LIMITED>(simd, scorer, first + at, left, highest).max(largest);
            }
        }
        largest
    }

    #[inline(always)]
    fn record<S: Simd, const LIMITED: bool>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        row: usize,
        left: Left<S::V>,
        highest: S::V,
    ) -> S::V {
        let (gain, refused) = (left.gain, simd.splat(f64::NEG_INFINITY));
        let gain = match LIMITED {
            true => scorer.admits(simd, left.count, left.weight).select(gain, refused),
            false => highest.at_most(left.threshold).select(refused, gain),
        };
        (self.gains[row], self.weights[row]) = (gain.quad(), left.weight.quad());
        gain
    }

    /// The lowest cut of one column that gains at least `least`.
    #[inline(always)]
    pub fn cut(&self, column: usize, least: f64) -> Found {
        let key = |row: usize| {
            let key = u64::from(self.raw[row][column % 4]) << 32 | row as u64;
            std::hint::select_unpredictable(self.gains[row].0[column % 4] >= least, key, u64::MAX)
        };
        let row = (0..self.len.min(TINY)).map(key).fold(u64::MAX, u64::min) as u32 as usize;
        let row = row.min(self.len - 1);
        let (gain, left_weight) = (self.gains[row].0[column % 4], self.weights[row].0[column % 4]);
        Found { code: self.raw[row][column % 4], gain, left_weight }
    }
}

/// The rows at or below a threshold, and what parting them from the rest gains.
struct Left<V> {
    threshold: V,
    count: V,
    weight: V,
    gain: V,
}

#[inline(always)]
fn four<S: Simd>(simd: S, quads: &[Quad], first: usize) -> [S::V; 4] {
    let quads = &quads[first..first + 4];
    [simd.load(&quads[0]), simd.load(&quads[1]), simd.load(&quads[2]), simd.load(&quads[3])]
}
