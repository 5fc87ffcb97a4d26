//! Grows the tree that pruning starts from.

use std::borrow::Cow;

use super::risk::risks;
use crate::error::Result;
use crate::schema::Feature;
use crate::settings::Binning;
use crate::train::binning::bin_columns;
use crate::train::context::Training;
use crate::train::data::{Column, Sample};
use crate::train::grow::Grower;
use crate::tree::Tree;

/// Grows a tree on `grower.samples`, with its own bins and C4.5's collapse where those apply.
pub(super) fn grow_unpruned(
    training: &Training<'_>,
    grower: &mut Grower,
    seed: u64,
) -> Result<Tree> {
    let columns = own_columns(training, &grower.samples)?;
    let tree = grower.grow(&training.with_columns(&columns), seed)?;
    if training.settings.algorithm.collapses() {
        collapse(tree, training.features)
    } else {
        Ok(tree)
    }
}

/// The columns of the tree that grows on `samples`. MDL's cuts depend on the classes, so they must
/// not see rows that will judge the tree.
pub(crate) fn own_columns<'a>(
    training: &Training<'a>,
    samples: &[Sample],
) -> Result<Cow<'a, [Column]>> {
    Ok(match training.settings.binning {
        Some(binning @ Binning::Mdl(_)) => Cow::Owned(bin_columns(training, samples, binning)?),
        _ => Cow::Borrowed(training.inputs.columns),
    })
}

/// Removes the subtrees that make no fewer training errors than a leaf would.
fn collapse(tree: Tree, features: &[Feature]) -> Result<Tree> {
    let errors = risks(&tree, &tree.summaries()?, |node| tree.measure.risk(node))?;
    let mut below = errors.clone();
    for node in (0..tree.n_nodes()).rev() {
        let children = tree.children(node as u32).map(|child| below[child as usize]);
        below[node] = children.reduce(|a, b| a + b).unwrap_or(errors[node]);
    }
    tree.cut_back(features, |node| below[node] >= errors[node] - 1e-3)
}
