//! The samples at the root of each tree: all the rows, or a bootstrap's draw of them.

use super::data::{Column, Sample, Targets, total_weight};
use crate::bootstrap::{Bootstrap, Population, Sampler};
use crate::dataset::{Dataset, Weights};
use crate::error::Result;
use crate::memory::{collect, ensure_len};
use crate::settings::{Pruning, TreeSettings};

/// Makes each tree's samples from its seed.
pub(super) struct RootSampler<'a> {
    targets: &'a Targets<'a>,
    n_rows: usize,
    pub weights: Weights,
    bootstrap: Option<Sampler>,
}

impl<'a> RootSampler<'a> {
    pub fn new(
        data: &Dataset<'_>,
        targets: &'a Targets<'a>,
        settings: &TreeSettings,
        bootstrap: Option<Bootstrap>,
    ) -> Result<Self> {
        let n_rows = data.rows.table.n_rows();
        let mut weights = Weights::new(data.weights, n_rows)?;
        if settings.algorithm.counts_weight_as_rows()
            || matches!(settings.pruning, Some(Pruning::ErrorBased { .. }))
        {
            weights.rescale_to_rows();
        }
        let has_strata = bootstrap.is_some_and(|bootstrap| bootstrap.strata.is_some());
        let classes = (has_strata && data.schema.target.classifies())
            .then(|| collect(data.rows.targets.iter().map(|&class| class as u32)))
            .transpose()?;
        let (groups, classes) = (data.groups, classes.as_deref());
        let rows = Population { n_rows, weights: data.weights, groups, classes };
        let bootstrap = bootstrap.map(|bootstrap| Sampler::new(bootstrap, rows));
        Ok(Self { targets, n_rows, weights, bootstrap: bootstrap.transpose()? })
    }

    /// What a weight of 1 stands for in a tree. Under the ordinary bootstrap it is one draw.
    pub fn weight_unit(&self) -> f64 {
        if self.bootstrap.as_ref().is_some_and(Sampler::draws_by_weight) {
            1.0
        } else {
            self.weights.unit
        }
    }

    /// Every row of positive weight, whether or not there is a bootstrap.
    pub fn all_rows(&self) -> Result<Vec<Sample>> {
        let mut samples = Vec::new();
        self.fill_all(&mut samples).map(|()| samples)
    }

    /// Sets `samples` to those of the tree with this seed.
    pub fn fill(&self, samples: &mut Vec<Sample>, seed: u32) -> Result<()> {
        let Some(sampler) = &self.bootstrap else { return self.fill_all(samples) };
        let counts = &sampler.count_draws(seed)?[..];
        if sampler.draws_by_weight() {
            fill_drawn(samples, self.targets, sampler, counts.len(), |row| counts[row].into())
        } else {
            let weight_of = |row: usize| f64::from(counts[row]) * self.weights.get(row);
            fill_drawn(samples, self.targets, sampler, counts.len(), weight_of)
        }
    }

    fn fill_all(&self, samples: &mut Vec<Sample>) -> Result<()> {
        fill_samples(samples, self.targets, self.n_rows, |row| self.weights.get(row))
    }
}

/// Sets `samples` to the rows of positive weight, in order.
#[inline(always)]
pub(super) fn fill_samples(
    samples: &mut Vec<Sample>,
    targets: &Targets,
    n_rows: usize,
    weight_of: impl Fn(usize) -> f64,
) -> Result<()> {
    let n_samples = (0..n_rows).filter(|&row| weight_of(row) > 0.0).count();
    let (slots, mut next) = (ensure_len(samples, n_samples + 1)?, 0);
    for row in 0..n_rows {
        slots[next] = targets.sample(row as u32, weight_of(row));
        next += usize::from(weight_of(row) > 0.0);
    }
    samples.truncate(n_samples);
    Ok(())
}

/// Sets `samples` to each row that a tree draws, once, with the weight of all its draws.
fn fill_drawn(
    samples: &mut Vec<Sample>,
    targets: &Targets,
    sampler: &Sampler,
    n_rows: usize,
    weight_of: impl Fn(usize) -> f64,
) -> Result<()> {
    fill_samples(samples, targets, n_rows, &weight_of)?;
    if !sampler.balances_classes() {
        return Ok(());
    }
    let total = total_weight(samples);
    for (output, (_, classes)) in targets.target.classes().enumerate() {
        let class = |sample: &Sample| targets.of_row(sample.row)[output] as usize;
        let mut drawn = vec![0.0; classes.labels.len()];
        samples.iter().for_each(|sample| drawn[class(sample)] += weight_of(sample.row as usize));
        let even = total / drawn.iter().filter(|&&count| count > 0.0).count() as f64;
        samples.iter_mut().for_each(|sample| sample.weight *= even / drawn[class(sample)]);
    }
    Ok(())
}

/// Removes the samples that lack every column, unless they all do.
pub(super) fn drop_blank_rows(samples: &mut Vec<Sample>, columns: &[Column]) {
    let knows_any = |sample: &Sample| {
        columns.iter().any(|column| column.code(sample.row) != column.missing_code)
    };
    if samples.iter().any(knows_any) {
        samples.retain(knows_any);
    }
}
