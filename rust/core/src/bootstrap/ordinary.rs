//! The ordinary bootstrap: single rows, with replacement, each by its weight.

use super::Bootstrap;
use crate::counting::exclusive_sums;
use crate::error::Result;
use crate::memory::{collect, filled};
use crate::random::{Purpose, Random};

/// The share of unweighted bootstrap samples that lack a given row.
const USUAL_ABSENCE: f64 = 1.0 / std::f64::consts::E;
/// Where a row has more of the weight than this, the trees that rest it make fewer draws and the
/// others more. A fixed number would leave it short of its share.
const DOMINANT_SHARE: f64 = 0.05;

/// A row's expected number of draws is in proportion to its weight.
#[derive(Clone, Debug)]
pub(super) struct Ordinary {
    bootstrap: Bootstrap,
    n_rows: usize,
    /// Empty if all rows weigh the same.
    weights: Vec<f64>,
    total: f64,
    has_dominant_row: bool,
}

impl Ordinary {
    pub fn new(bootstrap: Bootstrap, n_rows: usize, mut weights: Vec<f64>) -> Self {
        if weights.iter().all(|&weight| weight == weights[0]) {
            weights = Vec::new();
        }
        let total = weights.iter().sum();
        let has_dominant_row = weights.iter().any(|&weight| weight > DOMINANT_SHARE * total);
        Self { bootstrap, n_rows, weights, total, has_dominant_row }
    }

    /// The rows that the tree of this seed draws, in order, with repeats.
    pub fn draws(&self, seed: u32) -> Result<impl ExactSizeIterator<Item = usize>> {
        let n_rows = self.n_rows;
        let mut n_draws = self.bootstrap.n_draws.map_or(n_rows, |n_draws| n_draws as usize);
        let mut wheel = None;
        if !self.weights.is_empty() {
            let weights = self.weights_in_tree(seed, n_draws)?;
            if self.has_dominant_row {
                let scaled = n_draws as f64 * weights.iter().sum::<f64>() / self.total;
                n_draws = (scaled.round() as u32).max(1) as usize;
            }
            wheel = Some(Wheel::new(weights)?);
        }
        let mut random = Random::new(seed.into(), Purpose::Bootstrap);
        Ok((0..n_draws).map(move |_| match &wheel {
            Some(wheel) => wheel.row_at(random.unit()),
            None => random.below(n_rows),
        }))
    }

    /// The rows' weights in one tree. A coin rests each heavy row, or else raises its weight so
    /// that its mean over the trees stays the same.
    fn weights_in_tree(&self, seed: u32, n_draws: usize) -> Result<Vec<f64>> {
        let mut coins = Random::new(seed.into(), Purpose::Rest);
        let weight_per_draw = self.total / n_draws as f64;
        let mut toss = |&weight: &f64| {
            if !self.bootstrap.rests_heavy_rows || weight <= weight_per_draw {
                return weight;
            }
            // With the trees that miss it by chance, 37% to 38% then lack the row, at any weight.
            let square = (weight_per_draw / weight) * (weight_per_draw / weight);
            let chance = USUAL_ABSENCE * (1.0 - square * square);
            f64::from(coins.unit() >= chance) * weight / (1.0 - chance)
        };
        loop {
            let weights = collect(self.weights.iter().map(&mut toss))?;
            if weights.iter().any(|&weight| weight > 0.0) {
                return Ok(weights);
            }
        }
    }
}

/// Turns a uniform number into a row, with a chance in proportion to the row's weight.
struct Wheel {
    /// The share of the weight up to and including each row.
    cumulative: Vec<f64>,
    /// `[0, 1)` is cut into as many equal parts as there are rows. This counts the rows that end
    /// before each part, which is where its search starts.
    guide: Vec<u32>,
}

impl Wheel {
    fn new(mut cumulative: Vec<f64>) -> Result<Self> {
        let total = cumulative.iter_mut().fold(0.0, |sum, weight| {
            *weight += sum;
            *weight
        });
        let (mut guide, n_parts) = (filled(0, cumulative.len() + 1)?, cumulative.len() as f64);
        for sum in &mut cumulative {
            *sum /= total;
            guide[(*sum * n_parts) as u32 as usize] += 1;
        }
        exclusive_sums(&mut guide);
        Ok(Self { cumulative, guide })
    }

    #[inline]
    fn row_at(&self, draw: f64) -> usize {
        let mut row = self.guide[(draw * self.cumulative.len() as f64) as u32 as usize] as usize;
        while self.cumulative[row] <= draw {
            row += 1;
        }
        row
    }
}
