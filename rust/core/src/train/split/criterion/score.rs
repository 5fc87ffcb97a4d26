//! The gain of a cut, from the sum of the samples on its left. Four cuts are scored at a time.
//!
//! Each [`Loss`] gives a sum a *score*, and a cut gains `score(left) + score(right) - score(both)`.
//! For squares that difference would lose precision, so the equal form `W Σ d² / (w (W - w))` is
//! used. There `W` is the node's weight and `w` the left side's, and each `d` is how far a value on
//! the left exceeds its even share, `w / W` of the total. We call `d²` the *excess*, and `w (W -
//! w)` the *spread*.

use std::f64::consts::LN_2;

use super::stats::{COUNT, FIRST_VALUE, NodeStats, Values, WEIGHT, lane, quads};
use crate::kernels::{Lanes, Quad, Simd, log2};
use crate::settings::criterion::Loss;
use crate::train::data::Sample;
use crate::tree::Measure;

/// A share of a total that rounding alone can produce.
pub(crate) const NOISE: f64 = 1e-15;

/// What the predictions on the two sides of a cut must satisfy.
#[derive(Clone, Copy)]
pub(crate) struct Monotone {
    pub rising: bool,
    pub bounds: (f64, f64),
}

impl Monotone {
    pub fn allows(&self, left: f64, right: f64) -> bool {
        let (first, last) = if self.rising { (left, right) } else { (right, left) };
        self.bounds.0 <= first && first <= last && last <= self.bounds.1
    }
}

/// Scores the cuts of one column at one node.
#[derive(Clone, Copy)]
pub(crate) struct Scorer<'a> {
    pub stats: &'a NodeStats,
    pub samples: &'a [Sample],
    /// The sum of the samples at which a sparse column is 0. It stands at the position after the
    /// last sample, so the zeros cost one item however many they are.
    pub zeros_sum: &'a [Quad],
    pub loss: Loss,
    pub n_outputs: f64,
    /// Converts a difference of scores to weighted impurity.
    pub factor: f64,
    /// The sum of the rows on both sides, and its score unless the loss is squares.
    pub total: &'a [Quad],
    pub parent: f64,
    /// Their weight, and its reciprocal.
    weight: f64,
    pub per_weight: f64,
    /// For [`Scorer::short_gain`], so that loops find them at hand.
    first_total: f64,
    short_factor: f64,
    /// The least that each side of a cut may have.
    pub min_rows: f64,
    pub min_weight: f64,
    /// Whether those limits can forbid a cut that has samples on both sides.
    pub is_limited: bool,
    pub monotone: Option<Monotone>,
}

impl<'a> Scorer<'a> {
    /// A scorer of all the node's rows. Its only limit is that neither side is empty.
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        stats: &'a NodeStats,
        samples: &'a [Sample],
        measure: Measure,
    ) -> Self {
        let (loss, n_outputs) = (measure.criterion.loss(), measure.n_outputs as u32 as f64);
        let factor = if loss == Loss::Poisson { LN_2 } else { 1.0 };
        let unscored = Self {
            stats,
            samples,
            zeros_sum: &[],
            loss,
            n_outputs,
            factor: if measure.n_outputs == 1 { factor } else { factor / n_outputs },
            total: &[],
            parent: 0.0,
            weight: 0.0,
            per_weight: 0.0,
            first_total: 0.0,
            short_factor: 0.0,
            min_rows: 1e-6,
            min_weight: 0.0,
            is_limited: false,
            monotone: None,
        };
        unscored.over(simd, &stats.total)
    }

    /// The same scorer for the rows whose sum is `total`.
    #[inline(always)]
    pub fn over<S: Simd>(mut self, simd: S, total: &'a [Quad]) -> Self {
        (self.total, self.weight) = (total, lane(total, WEIGHT));
        self.per_weight = 1.0 / self.weight;
        self.first_total = lane(total, FIRST_VALUE);
        self.short_factor = self.factor * self.weight * f64::from(self.stats.n_values as u32);
        self.parent = match self.loss {
            Loss::Squares => 0.0,
            _ => self.sum_of_scores(simd, self.loss, total),
        };
        self
    }

    #[inline(always)]
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Whether a branch is large enough.
    #[inline(always)]
    pub fn fits(&self, rows: f64, weight: f64) -> bool {
        rows >= self.min_rows && weight >= self.min_weight
    }

    /// The mask of the cuts that leave both sides large enough.
    #[inline(always)]
    pub fn admits<S: Simd>(&self, simd: S, left_rows: S::V, left_weight: S::V) -> S::V {
        let right_rows = simd.splat(lane(self.total, COUNT)) - left_rows;
        let enough_rows = simd.splat(self.min_rows).at_most(left_rows.min(right_rows));
        enough_rows.and(both_weigh(simd, left_weight, self.weight, self.min_weight))
    }

    /// One sum's score under [`Loss::Squares`].
    #[inline(always)]
    pub fn squares_of(&self, sum: &[Quad]) -> f64 {
        let values = (FIRST_VALUE..FIRST_VALUE + self.stats.n_values).map(|at| lane(sum, at));
        values.map(|value| value * value).sum::<f64>() / lane(sum, WEIGHT)
    }

    /// The square of how far a value on the left exceeds its even share of `total`.
    #[inline(always)]
    pub fn excess<S: Simd>(&self, simd: S, weight: S::V, value: S::V, total: f64) -> S::V {
        let excess = value - weight * simd.splat(total * self.per_weight);
        excess * excess
    }

    #[inline(always)]
    pub fn spread<S: Simd>(&self, simd: S, weight: S::V) -> S::V {
        spread(simd, weight, self.weight)
    }

    /// The gain under [`Loss::Squares`], in a form that subtracts no scores: from the left side's
    /// weight, and the sum of its values' [`Scorer::excess`].
    #[inline(always)]
    pub fn gain_of_excess<S: Simd>(&self, simd: S, weight: S::V, excess: S::V) -> S::V {
        excess * simd.splat(self.factor * self.weight) / self.spread(simd, weight)
    }

    /// The gain for one number or two classes, from the left side's weight and first value. Two
    /// classes have the same excess.
    #[inline(always)]
    pub fn short_gain<S: Simd>(&self, simd: S, weight: S::V, first: S::V) -> S::V {
        self.excess(simd, weight, first, self.first_total) * simd.splat(self.short_factor)
            / self.spread(simd, weight)
    }

    /// Writes the gain of each sum in `lefts`, or -∞ where the cut breaks a limit, and returns the
    /// largest. There are four sums for each quad of `gains`.
    #[inline(always)]
    pub fn gains<S: Simd, const Q: usize>(
        &self,
        simd: S,
        lefts: &[Quad],
        gains: &mut [Quad],
    ) -> f64 {
        let largest = match self.loss {
            Loss::Squares => self.gains_by::<S, Q>(simd, Loss::Squares, lefts, gains),
            _ => self.gains_out_of_line(simd, lefts, gains),
        };
        match self.monotone {
            Some(monotone) => self.keep_monotone(monotone, lefts, gains),
            None => largest,
        }
    }

    /// The losses other than squares, kept out of its loop so as not to crowd it.
    fn gains_out_of_line<S: Simd>(&self, simd: S, lefts: &[Quad], gains: &mut [Quad]) -> f64 {
        simd.enable(
            #[inline(always)]
            || match self.loss {
                Loss::Entropy => self.gains_by::<S, 0>(simd, Loss::Entropy, lefts, gains),
                loss => self.gains_by::<S, 0>(simd, loss, lefts, gains),
            },
        )
    }

    #[inline(always)]
    fn gains_by<S: Simd, const Q: usize>(
        &self,
        simd: S,
        loss: Loss,
        lefts: &[Quad],
        gains: &mut [Quad],
    ) -> f64 {
        let n_quads = quads::<Q>(self.stats.n_quads);
        let (zero, refused) = (simd.splat(0.0), simd.splat(f64::NEG_INFINITY));
        let mut largest = refused;
        for (four, out) in lefts.chunks_exact(4 * n_quads).zip(gains) {
            let [rows, weight, ..] = lanes_of(simd, four, n_quads, 0);
            let right_weight = simd.splat(self.weight()) - weight;
            let (mut left, mut right) = (zero, zero);
            self.for_each_value::<S, Q>(
                simd,
                four,
                #[inline(always)]
                |value, total| match loss {
                    Loss::Squares => left = left + self.excess(simd, weight, value, total),
                    _ => {
                        left = fold(simd, loss, left, value, weight, total);
                        right =
                            fold(simd, loss, right, simd.splat(total) - value, right_weight, total);
                    }
                },
            );
            let gain = if loss == Loss::Squares {
                self.gain_of_excess(simd, weight, left)
            } else {
                let scores = self.finish(simd, loss, left, weight)
                    + self.finish(simd, loss, right, right_weight);
                (scores - simd.splat(self.parent)) * simd.splat(self.factor)
            };
            let gain = self.admits(simd, rows, weight).select(gain, refused);
            (*out, largest) = (gain.quad(), gain.max(largest));
        }
        largest.largest()
    }

    /// Visits each value lane of four sums, with that lane of the total.
    #[inline(always)]
    pub fn for_each_value<S: Simd, const Q: usize>(
        &self,
        simd: S,
        four: &[Quad],
        mut visit: impl FnMut(S::V, f64),
    ) {
        let n_quads = quads::<Q>(self.stats.n_quads);
        let ([_, _, first, second], totals) = (lanes_of(simd, four, n_quads, 0), self.total[0].0);
        visit(first, totals[2]);
        if self.stats.n_values > 1 {
            visit(second, totals[3]);
        }
        for quad in 1..n_quads {
            let ([a, b, c, d], totals) = (lanes_of(simd, four, n_quads, quad), self.total[quad].0);
            let n_left = FIRST_VALUE + self.stats.n_values - 4 * quad;
            visit(a, totals[0]);
            if n_left > 1 {
                visit(b, totals[1]);
            }
            if n_left > 2 {
                visit(c, totals[2]);
            }
            if n_left > 3 {
                visit(d, totals[3]);
            }
        }
    }

    /// Completes a side's score, once [`fold`] has taken in all its values.
    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, loss: Loss, folded: S::V, weight: S::V) -> S::V {
        match loss {
            Loss::Squares => folded / weight,
            Loss::Entropy => folded - simd.splat(self.n_outputs) * weight * log2(simd, weight),
            Loss::Errors | Loss::Poisson => folded,
        }
    }

    /// The total score of some disjoint, non-empty groups of rows.
    pub fn sum_of_scores<S: Simd>(&self, simd: S, loss: Loss, sums: &[Quad]) -> f64 {
        let n_quads = self.stats.n_quads;
        simd.enable(
            #[inline(always)]
            || {
                let mut total = 0.0;
                for sum in sums.chunks_exact(n_quads) {
                    let (weight, mut folded) = (simd.splat(lane(sum, WEIGHT)), simd.splat(0.0));
                    for at in FIRST_VALUE..FIRST_VALUE + self.stats.n_values {
                        let value = simd.splat(lane(sum, at));
                        folded = fold(simd, loss, folded, value, weight, lane(self.total, at));
                    }
                    total += self.finish(simd, loss, folded, weight).quad().0[0];
                }
                total
            },
        )
    }

    /// Refuses the cuts that break a monotonic constraint, and returns the best gain of the others.
    fn keep_monotone(&self, monotone: Monotone, lefts: &[Quad], gains: &mut [Quad]) -> f64 {
        // The last value is the target, or the weight of the second class.
        let at = FIRST_VALUE + self.stats.n_values - 1;
        let centre = match (self.stats.values, self.loss) {
            (Values::Single { centre, .. }, _) => centre,
            _ => 0.0,
        };
        let mut largest = f64::NEG_INFINITY;
        for (Quad(left), gain) in lefts.iter().zip(gains.iter_mut().flat_map(|quad| &mut quad.0)) {
            let right = (lane(self.total, at) - left[at]) / (self.weight() - left[WEIGHT]);
            let allowed = monotone.allows(centre + left[at] / left[WEIGHT], centre + right);
            *gain = if allowed { *gain } else { f64::NEG_INFINITY };
            largest = if *gain > largest { *gain } else { largest };
        }
        largest
    }
}

/// The product of the two sides' weights, kept above rounding.
#[inline(always)]
pub(crate) fn spread<S: Simd>(simd: S, left: S::V, total: f64) -> S::V {
    (left * (simd.splat(total) - left)).max(simd.splat(NOISE * total * total))
}

/// The mask of the cuts that leave each side a weight of `least` or more.
#[inline(always)]
pub(crate) fn both_weigh<S: Simd>(simd: S, left: S::V, total: f64, least: f64) -> S::V {
    simd.splat(least).at_most(left.min((simd.splat(total) - left).max(simd.splat(0.0))))
}

/// One quad of four consecutive sums, transposed: each vector has one field of all four sums.
#[inline(always)]
pub(crate) fn lanes_of<S: Simd>(simd: S, four: &[Quad], n_quads: usize, quad: usize) -> [S::V; 4] {
    Lanes::transpose([
        simd.load(&four[quad]),
        simd.load(&four[n_quads + quad]),
        simd.load(&four[2 * n_quads + quad]),
        simd.load(&four[3 * n_quads + quad]),
    ])
}

/// Takes one more value into a side's score.
#[inline(always)]
fn fold<S: Simd>(simd: S, loss: Loss, folded: S::V, value: S::V, weight: S::V, total: f64) -> S::V {
    match loss {
        Loss::Squares => folded + value * value,
        Loss::Entropy => folded + value.max(simd.splat(0.0)) * log2(simd, value),
        Loss::Errors => value.max(folded),
        Loss::Poisson => {
            // A side may not predict 0, unless the whole node does.
            let vanishes =
                value.at_most(simd.splat(if total > 0.0 { total * 1e-13 } else { -1.0 }));
            let rate = value / weight.max(simd.splat(f64::MIN_POSITIVE));
            vanishes.select(simd.splat(f64::NEG_INFINITY), folded + value * log2(simd, rate))
        }
    }
}
