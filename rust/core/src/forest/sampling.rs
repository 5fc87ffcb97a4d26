//! Bootstrap samples. They follow from a tree's seed, so they are drawn again and never stored.

use serde::Deserialize;

use super::fill_samples;
use crate::data::{Sample, Targets, Weights};
use crate::error::{Result, require};
use crate::kernels::memory::{collect, filled, room};
use crate::parallel::Runner;
use crate::random::{Purpose, Random};

/// How each tree's rows are drawn, with replacement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Bootstrap {
    /// The number of draws; `None` for as many as there are rows.
    pub n_draws: Option<u32>,
    /// Whether the drawn rows are reweighted so that each class weighs the same.
    pub balances_classes: bool,
}

/// Draws rows, with probability in proportion to their weights.
#[derive(Clone, Debug)]
pub struct Sampler {
    bootstrap: Bootstrap,
    n_rows: usize,
    /// The share of the weight up to and including each row. Empty if all weights are equal.
    cumulative: Vec<f64>,
    /// For each of `n_rows` equal parts of `[0, 1)`, the first row that reaches into it.
    guide: Vec<u32>,
}

impl Sampler {
    /// A sampler of a table with these weights.
    pub fn new(bootstrap: Bootstrap, n_rows: usize, weights: Option<&[f64]>) -> Result<Self> {
        require(
            bootstrap.n_draws != Some(0) && n_rows > 0,
            "max_samples",
            "must draw at least one row",
        )?;
        let mut sampler = Self { bootstrap, n_rows, cumulative: Vec::new(), guide: Vec::new() };
        let mut cumulative = Weights::new(weights, n_rows)?.values;
        if cumulative.iter().any(|&weight| weight != cumulative[0]) {
            let total = cumulative.iter_mut().fold(0.0, |sum, weight| {
                *weight += sum;
                *weight
            });
            cumulative.iter_mut().for_each(|sum| *sum /= total);
            let first_above =
                |part: usize| cumulative.partition_point(|&sum| sum <= part as f64 / n_rows as f64);
            sampler.guide = collect((0..n_rows).map(|part| first_above(part) as u32))?;
            sampler.cumulative = cumulative;
        }
        Ok(sampler)
    }

    /// The rows that a tree draws, in order, with repeats.
    pub fn draws(&self, seed: u32) -> impl ExactSizeIterator<Item = usize> {
        let mut random = Random::new(seed.into(), Purpose::Bootstrap);
        let n_draws = self.bootstrap.n_draws.map_or(self.n_rows, |n_draws| n_draws as usize);
        (0..n_draws).map(move |_| {
            if self.guide.is_empty() {
                return random.below(self.n_rows);
            }
            let draw = random.unit();
            let mut row =
                self.guide[((draw * self.n_rows as f64) as usize).min(self.n_rows - 1)] as usize;
            while self.cumulative[row] <= draw {
                row += 1;
            }
            row
        })
    }

    /// Sets `samples` to each drawn row once, weighted by its number of draws.
    pub(super) fn fill(
        &self,
        seed: u32,
        targets: &Targets,
        counts: &mut Vec<u32>,
        samples: &mut Vec<Sample>,
    ) -> Result<()> {
        let counts = room(counts, self.n_rows)?;
        counts.fill(0);
        self.draws(seed).for_each(|row| counts[row] += 1);
        fill_samples(samples, targets, self.n_rows, |row| counts[row].into())?;
        if !self.bootstrap.balances_classes {
            return Ok(());
        }
        let n_draws = self.draws(seed).len() as f64;
        for (output, (_, classes)) in targets.target.classes().enumerate() {
            let class = |sample: &Sample| targets.of_row(sample.row)[output] as usize;
            let mut drawn = vec![0.0; classes.labels.len()];
            samples
                .iter()
                .for_each(|sample| drawn[class(sample)] += f64::from(counts[sample.row as usize]));
            let even = n_draws / drawn.iter().filter(|&&count| count > 0.0).count() as f64;
            samples.iter_mut().for_each(|sample| sample.weight *= even / drawn[class(sample)]);
        }
        Ok(())
    }

    /// Which rows the trees of these seeds drew.
    pub fn bags(&self, seeds: &[u32], runner: &mut Runner<'_>) -> Result<Bags> {
        let drawn = runner.run(3.0 * self.n_rows as f64 * seeds.len() as f64, |job| {
            job.map(seeds, |(): &mut (), &seed| {
                let mut bits = filled(0u64, self.n_rows.div_ceil(64))?;
                self.draws(seed).for_each(|row| bits[row / 64] |= 1 << (row % 64));
                Ok(bits)
            })
        })?;
        Ok(Bags { n_rows: self.n_rows, drawn })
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
}
