//! Has a tree grown and cuts it back, as its settings ask.
//!
//! Pruning lies above growth because it drives it: it may hold rows out, or grow a tree for each
//! fold.

mod cost_complexity;
mod error_based;
mod fitted;
mod reduced_error;
mod risk;
mod unpruned;
mod weakest_link;

pub use cost_complexity::CpRow;
pub use fitted::prune;
pub(crate) use reduced_error::hold_out;
pub(crate) use unpruned::own_columns;
pub use weakest_link::pruning_path;

use super::context::Training;
use super::data::copy_samples;
use super::grow::Grower;
use crate::dataset::Labelled;
use crate::error::Result;
use crate::settings::Pruning;
use crate::tree::Tree;
use unpruned::grow_unpruned;

/// Builds the finished tree of `grower.samples`, with its cost-complexity table if it has one.
pub(crate) fn build_tree(
    training: &Training<'_>,
    grower: &mut Grower,
    validation: Option<Labelled<'_>>,
    seed: u64,
) -> Result<(Tree, Vec<CpRow>)> {
    let mut table = Vec::new();
    let mut tree = match &training.settings.pruning {
        None => grow_unpruned(training, grower, seed)?,
        Some(Pruning::ErrorBased { confidence, raising }) => {
            let samples = copy_samples(&grower.samples)?;
            let grown = grow_unpruned(training, grower, seed)?;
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
        tree =
            weakest_link::prune_by_impurity(tree, training.features, training.settings.ccp_alpha)?;
    }
    Ok((tree, table))
}
