//! Cuts back a model that is already fitted.

use std::sync::Arc;

use super::cost_complexity::{CpRow, cut_to};
use crate::error::{Result, require};
use crate::model::Model;
use crate::parallel::Runner;

/// A model of one tree, cut back as [`Pruning::CostComplexity`](crate::Pruning) would cut it with
/// no folds, and the table of its subtrees. It needs no training rows.
///
/// A threshold stays. A calibration, quantiles and intervals described the larger tree, and go.
///
/// # Errors
/// [`Error::Setting`](crate::Error::Setting) for a forest, or unless `cp` is finite.
pub fn prune(model: &Model, cp: f64, runner: &mut Runner<'_>) -> Result<(Model, Vec<CpRow>)> {
    require(cp.is_finite(), "cp", "must be a finite number")?;
    require(model.trees.len() == 1, "cp", "prunes one tree, and not a forest")?;
    let (tree, table) = runner.run(300.0 * model.n_nodes() as f64, |_| {
        let (cut, table) = cut_to(model.trees[0].unshrunk(), &model.schema.features, cp)?;
        Ok((cut.shrunk_like(&model.trees[0])?, table))
    })?;
    let (schema, helpers) = (Arc::clone(&model.schema), model.helpers.clone());
    let pruned = Model {
        seen_missing: model.seen_missing.clone(),
        voting: model.voting,
        threshold: model.threshold,
        ..Model::new(schema, vec![Arc::new(tree)], helpers, model.allows_missing)
    };
    Ok((pruned, table))
}
