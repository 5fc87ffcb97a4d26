//! Grows a tree and cuts it back, as its settings ask.

mod cost_complexity;
mod error_based;
mod reduced_error;
mod weakest_link;

pub use cost_complexity::CpRow;
pub use weakest_link::pruning_path;

use std::borrow::Cow;

use super::binning::bin_columns;
use super::data::{Sample, Training};
use super::grow::Grower;
use crate::dataset::Labelled;
use crate::error::Result;
use crate::memory::{collect, filled};
use crate::settings::{Binning, Pruning};
use crate::tree::{Summary, Tree};

/// Builds the finished tree of `grower.samples`, with its cost-complexity table if it has one.
pub(crate) fn build_tree(
    training: &Training<'_>,
    grower: &mut Grower,
    validation: Option<Labelled<'_>>,
    seed: u64,
) -> Result<(Tree, Vec<CpRow>)> {
    let mut table = Vec::new();
    let mut tree = match &training.settings.pruning {
        None => grow(training, grower, seed)?,
        Some(Pruning::ErrorBased { confidence, raising }) => {
            let samples = copy(&grower.samples)?;
            let grown = grow(training, grower, seed)?;
            error_based::prune(grown, training, &mut grower.finder, samples, *confidence, *raising)?
        }
        Some(Pruning::ReducedError { fraction }) => {
            reduced_error::grow_and_prune(training, grower, validation, *fraction, seed)?
        }
        Some(Pruning::CostComplexity { cp, folds, one_standard_error }) => {
            let pruner = cost_complexity::CpPruner { training, cp: *cp, seed };
            pruner.grow_and_prune(grower, folds.as_ref(), *one_standard_error, &mut table)?
        }
    };
    if training.settings.ccp_alpha > 0.0 {
        tree = weakest_link::prune_by_impurity(tree, training.settings.ccp_alpha)?;
    }
    Ok((tree, table))
}

/// Grows the tree that pruning starts from.
fn grow(training: &Training<'_>, grower: &mut Grower, seed: u64) -> Result<Tree> {
    // MDL cuts depend on the classes, so they must not see rows that will judge the tree.
    let columns = match training.settings.binning {
        Some(binning @ Binning::Mdl(_)) => {
            Cow::Owned(bin_columns(training, &grower.samples, binning)?)
        }
        _ => Cow::Borrowed(training.columns),
    };
    let tree = grower.grow(&Training { columns: &columns, ..*training }, seed)?;
    if training.settings.algorithm.collapses() { error_based::collapse(tree) } else { Ok(tree) }
}

/// Each node's `risk`. A split that copies rows into all its branches would count their errors
/// many times, so the risks below it shrink to its own weight.
fn risks(tree: &Tree, summaries: &[Summary], risk: impl Fn(&Summary) -> f64) -> Result<Vec<f64>> {
    let mut factors = filled(1.0, tree.n_nodes())?;
    for (node, summary) in summaries.iter().enumerate() {
        let children = tree.children(node as u32).map(|child| child as usize);
        let factor = factors[node]
            * uncopied(summary.weight, children.clone().map(|child| summaries[child].weight).sum());
        children.for_each(|child| factors[child] = factor);
    }
    collect(summaries.iter().zip(factors).map(|(summary, factor)| factor * risk(summary)))
}

/// The share of its children's weight that a node's own accounts for.
fn uncopied(weight: f64, children: f64) -> f64 {
    if children > weight * (1.0 + 1e-9) { weight / children } else { 1.0 }
}

fn copy(samples: &[Sample]) -> Result<Vec<Sample>> {
    collect(samples.iter().copied())
}
