//! Replaces numeric columns by bins: of equal weight, of equal width, or by Fayyad and Irani's
//! minimum description length (MDL).

use std::collections::BinaryHeap;
use std::ops::Range;

use super::context::Training;
use super::data::{Column, Sample, Scale, midpoint};
use super::split::{Candidate, Cut, Loaded, SplitFinder};
use crate::error::Result;
use crate::memory::{filled, gather, probe};
use crate::settings::{Binning, Criterion, TreeSettings};
use crate::tree::Summary;

/// How many quantile bins ID3 uses when MDL leaves it no column.
const FALLBACK_BINS: usize = 10;

/// The columns, with each numeric one replaced by its bins among `samples`.
pub(crate) fn bin_columns(
    training: &Training<'_>,
    samples: &[Sample],
    binning: Binning,
) -> Result<Vec<Column>> {
    let binned = training.job.map(
        (0..).zip(training.inputs.columns),
        |finder: &mut SplitFinder, (feature, column)| {
            let Scale::Ranks = column.scale else { return Ok(column.clone()) };
            let mut cuts = match binning {
                Binning::Quantile(n_bins) => quantile_cuts(&weigh_values(column, samples)?, n_bins),
                Binning::Uniform(n_bins) => uniform_cuts(&weigh_values(column, samples)?, n_bins),
                Binning::Mdl(n_bins) => {
                    mdl_cuts(training, finder, feature, samples, n_bins.unwrap_or(usize::MAX))?
                }
            };
            cuts.iter_mut().for_each(|cut| *cut = column.settle(*cut));
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            column.binned(cuts)
        },
    )?;
    let varies = |column: &Column| {
        let mut known = samples
            .iter()
            .map(|sample| column.code(sample.row))
            .filter(|&code| code != column.missing_code);
        known.next().is_some_and(|first| known.any(|code| code != first))
    };
    match binning {
        Binning::Mdl(n_bins)
            if training.settings.algorithm.falls_back_to_quantile_bins()
                && !binned.iter().any(varies) =>
        {
            bin_columns(training, samples, Binning::Quantile(n_bins.unwrap_or(FALLBACK_BINS)))
        }
        _ => Ok(binned),
    }
}

/// An ordered column with a bin for each level among `samples`, so that a multiway split gives each
/// its own branch. A level that no sample has joins the nearest that one has.
pub(crate) fn bin_each_level(column: &Column, samples: &[Sample]) -> Result<Column> {
    let levels = weigh_values(column, samples)?;
    column.binned(levels.windows(2).map(|pair| midpoint(pair[0].0, pair[1].0)).collect())
}

/// Each known value among the samples, ascending, with its weight.
fn weigh_values(column: &Column, samples: &[Sample]) -> Result<Vec<(f64, f64)>> {
    let mut weights = filled(0.0, column.missing_code as usize + 1)?;
    samples.iter().for_each(|sample| weights[column.code(sample.row) as usize] += sample.weight);
    let weighed = column.values().iter().copied().zip(weights);
    gather(weighed.filter(|&(_, weight)| weight > 0.0), column.values().len())
}

/// Cuts after each value at which the weight so far reaches another `1 / n_bins` of the whole.
fn quantile_cuts(values: &[(f64, f64)], n_bins: usize) -> Vec<f64> {
    let per_bin = values.iter().map(|value| value.1).sum::<f64>() / n_bins as f64;
    let (mut cuts, mut below, mut n_full) = (Vec::new(), 0.0, 0);
    for (at, pair) in values.windows(2).enumerate() {
        below += pair[0].1;
        let reached = ((below / per_bin + 1e-9) as usize).min(n_bins - 1);
        // A heavy last value would otherwise swallow the cuts that fall inside it.
        let is_last_chance = at + 2 == values.len() && reached < n_bins - 1;
        if reached > n_full || is_last_chance || values.len() <= n_bins {
            cuts.push(midpoint(pair[0].0, pair[1].0));
            n_full = reached;
        }
    }
    cuts
}

fn uniform_cuts(values: &[(f64, f64)], n_bins: usize) -> Vec<f64> {
    let &[(low, _), .., (high, _)] = values else { return Vec::new() };
    // Halves cannot overflow.
    let half_width = (high / 2.0 - low / 2.0) / n_bins as f64;
    let cut = |at: usize| {
        (low + half_width * at as f64 + half_width * at as f64).clamp(low, high.next_down())
    };
    (1..n_bins).map(cut).collect()
}

/// Fayyad and Irani's cuts. If `n_bins` binds, those that gain most are made first.
fn mdl_cuts(
    training: &Training<'_>,
    finder: &mut SplitFinder,
    feature: u32,
    samples: &[Sample],
    n_bins: usize,
) -> Result<Vec<f64>> {
    let settings = TreeSettings { criterion: Criterion::Entropy, ..TreeSettings::default() };
    let targets = training.targets.measured_by(settings.criterion);
    let training = &Training { targets: &targets, settings: &settings, ..*training };
    let column = training.inputs.column(feature);
    let known = samples.iter().copied().filter(|s| column.code(s.row) != column.missing_code);
    let mut known = gather(known, samples.len())?;
    probe(size_of_val(&known[..]))?; // for the sort
    known.sort_by_cached_key(|sample| column.code(sample.row));

    let (mut cuts, mut accepted) = (Vec::new(), BinaryHeap::new());
    let mut ranges: Vec<Range<usize>> = std::iter::once(0..known.len()).collect();
    while cuts.len() + 1 < n_bins {
        for range in ranges.drain(..).filter(|range| range.len() > 1) {
            if let Some((gain, n_left)) = mdl_cut(training, finder, feature, &known[range.clone()])?
            {
                accepted.push((gain.to_bits(), range.start, range.start + n_left, range.end));
            }
        }
        let Some((_, start, middle, end)) = accepted.pop() else { break };
        let value = |at: usize| column.values()[column.code(known[at].row) as usize];
        cuts.push(midpoint(value(middle - 1), value(middle)));
        ranges.extend([start..middle, middle..end]);
    }
    Ok(cuts)
}

/// The gain and left size of the best cut of sorted samples, if it pays for its description.
fn mdl_cut(
    training: &Training<'_>,
    finder: &mut SplitFinder,
    feature: u32,
    samples: &[Sample],
) -> Result<Option<(f64, usize)>> {
    // The number of classes, and that times their entropy.
    let describe = |summary: &Summary| {
        let n_classes = summary.value.len() as f64;
        (n_classes, n_classes * summary.impurity)
    };
    let Loaded::Mixed(node) = finder.load_cold(training, samples)? else { return Ok(None) };
    let ((n_classes, whole), weight) = (describe(node.summary()), node.summary().weight);
    let best = node.search_column(feature)?;
    let Some(Candidate { cut: Cut::Code(last_left), gain, .. }) = best else { return Ok(None) };
    let n_left = samples
        .partition_point(|sample| training.inputs.column(feature).code(sample.row) <= last_left);
    let left = describe(finder.summarise(training, &samples[..n_left])?).1;
    let sides = left + describe(finder.summarise(training, &samples[n_left..])?).1;
    // log2(3^k - 2), in a form that does not overflow.
    let labels = n_classes * libm::log2(3.0) + libm::log2(1.0 - 2.0 * libm::pow(3.0, -n_classes));
    let n_rows = samples.len() as f64;
    let cost = (libm::log2(n_rows - 1.0) + labels - whole + sides) / n_rows;
    Ok((gain / weight > cost).then_some((gain, n_left)))
}
