//! The samples at the root of a tree.

use super::data::{Sample, Targets};
use crate::bootstrap::Sampler;
use crate::error::Result;
use crate::memory::ensure_len;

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

/// Sets `samples` to each row that a tree draws, once, weighted by its number of draws.
pub(super) fn fill_drawn(
    samples: &mut Vec<Sample>,
    targets: &Targets,
    sampler: &Sampler,
    seed: u32,
    counts: &mut Vec<u32>,
) -> Result<()> {
    let counts = ensure_len(counts, sampler.n_rows())?;
    let n_draws = sampler.count_draws(seed, counts)? as f64;
    fill_samples(samples, targets, counts.len(), |row| counts[row].into())?;
    if !sampler.balances_classes() {
        return Ok(());
    }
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
