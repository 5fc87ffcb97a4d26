//! Bootstrap samples. They follow from a tree's seed, so they are drawn again and never stored.

use serde::Deserialize;

use crate::counting::exclusive_sums;
use crate::dataset::Weights;
use crate::error::{Error, Result, require};
use crate::memory::{collect, filled};
use crate::parallel::Runner;
use crate::random::{Purpose, Random};

/// The share of unweighted bootstrap samples that lack a given row.
const USUAL_ABSENCE: f64 = 1.0 / std::f64::consts::E;
/// Where a row has more of the weight than this, the trees that rest it make fewer draws and the
/// others more. A fixed number would leave it short of its share.
const DOMINANT_SHARE: f64 = 0.05;

/// How each tree's rows are drawn, with replacement. The default is the ordinary bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Bootstrap {
    /// The number of draws; `None` for as many as there are rows.
    pub n_draws: Option<u32>,
    /// Whether the drawn rows are reweighted so that each class weighs the same.
    pub balances_classes: bool,
    /// Whether a row that is heavy enough to be drawn by most trees is kept out of a third of them,
    /// and drawn more often by the rest. Without this it has no honest out-of-bag prediction.
    /// Draws that were stored without this field were made without it.
    #[serde(default)]
    pub rests_heavy_rows: bool,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self { n_draws: None, balances_classes: false, rests_heavy_rows: true }
    }
}

/// Draws rows. A row's expected number of draws is in proportion to its weight.
#[derive(Clone, Debug)]
pub struct Sampler {
    bootstrap: Bootstrap,
    n_rows: usize,
    /// Empty if all rows weigh the same.
    weights: Vec<f64>,
    total: f64,
    has_dominant_row: bool,
}

impl Sampler {
    /// A sampler of a table with these weights. With the settings and weights of a fit, it draws
    /// the same rows as the fit did.
    ///
    /// # Errors
    /// [`Error::Setting`] if it would draw no row, or the weights are unusable.
    pub fn new(bootstrap: Bootstrap, n_rows: usize, weights: Option<&[f64]>) -> Result<Self> {
        require(
            bootstrap.n_draws != Some(0) && n_rows > 0,
            "n_draws",
            "must draw at least one row",
        )?;
        let mut weights = Weights::new(weights, n_rows)?.values;
        if weights.iter().all(|&weight| weight == weights[0]) {
            weights = Vec::new();
        }
        let total = weights.iter().sum();
        let has_dominant_row = weights.iter().any(|&weight| weight > DOMINANT_SHARE * total);
        Ok(Self { bootstrap, n_rows, weights, total, has_dominant_row })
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

    pub(crate) fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// Whether the drawn rows are to be reweighted so that each class weighs the same.
    pub(crate) fn balances_classes(&self) -> bool {
        self.bootstrap.balances_classes
    }

    /// Sets `counts` to how often a tree draws each row, and returns the number of draws.
    pub(crate) fn count_draws(&self, seed: u32, counts: &mut [u32]) -> Result<usize> {
        counts.fill(0);
        let draws = self.draws(seed)?;
        let n_draws = draws.len();
        draws.for_each(|row| counts[row] += 1);
        Ok(n_draws)
    }

    /// Which rows the trees of these seeds drew. The seeds are
    /// [`ForestSettings::seeds`](crate::ForestSettings::seeds).
    pub fn bags(&self, seeds: &[u32], runner: &mut Runner<'_>) -> Result<Bags> {
        let drawn = runner.run(3.0 * self.n_rows as f64 * seeds.len() as f64, |job| {
            job.map(seeds, |(): &mut (), &seed| {
                let mut bits = filled(0u64, self.n_rows.div_ceil(64))?;
                self.draws(seed)?.for_each(|row| bits[row / 64] |= 1 << (row % 64));
                Ok(bits)
            })
        })?;
        Ok(Bags { n_rows: self.n_rows, drawn })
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

/// Which rows each tree drew, one bit for each.
#[derive(Clone, Debug)]
pub struct Bags {
    n_rows: usize,
    drawn: Vec<Vec<u64>>,
}

impl Bags {
    /// The number of trees and of rows.
    pub fn shape(&self) -> (usize, usize) {
        (self.drawn.len(), self.n_rows)
    }

    /// Whether a tree never drew a row.
    #[inline]
    pub fn is_out(&self, tree: usize, row: usize) -> bool {
        self.drawn[tree][row / 64] >> (row % 64) & 1 == 0
    }

    /// Refuses bags that were not drawn for this many trees and rows.
    pub(crate) fn check(&self, n_trees: usize, n_rows: usize) -> Result<()> {
        match self.shape() == (n_trees, n_rows) {
            true => Ok(()),
            false => Err(Error::input("The bags belong to another forest or table")),
        }
    }
}
