//! Trains the *helper* trees, which impute a column's missing values from the other columns. They
//! never see the target, so the same ones serve training and prediction.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Training;
use super::data::Targets;
use super::grow::Grower;
use super::role::Role;
use super::sampling::fill_samples;
use crate::dataset::Weights;
use crate::error::Result;
use crate::memory::collect;
use crate::schema::{Classes, Target};
use crate::settings::{Criterion, Evaluate, Missing, Partition, Predict, TreeSettings};
use crate::tree::{Helpers, Tree};

const MIN_SAMPLES_LEAF: usize = 5;

/// Adds a helper for each column that lacks a value, if any stage infers. Prediction counts too,
/// since pruning predicts.
pub(super) fn add_for_training(
    helpers: &mut Helpers,
    training: &Training<'_>,
    weights: &Weights,
) -> Result<()> {
    let infers = matches!(
        training.settings.missing,
        Missing::Staged(Evaluate::Infer, ..)
            | Missing::Staged(_, Partition::Infer, _)
            | Missing::Staged(.., Predict::Infer)
    );
    let with_missing =
        (0..).zip(training.inputs.columns).filter(|(_, column)| infers && column.has_missing);
    add(helpers, training, weights, with_missing.map(|(feature, _)| feature).collect())
}

/// Adds a helper for each tested column, if prediction infers: any of them may lack a value then.
pub(super) fn add_for_prediction(
    helpers: &mut Helpers,
    training: &Training<'_>,
    weights: &Weights,
    trees: &[Arc<Tree>],
) -> Result<()> {
    if !matches!(training.settings.missing, Missing::Staged(.., Predict::Infer)) {
        helpers.0.clear();
        return Ok(());
    }
    let tested =
        trees.iter().flat_map(|tree| tree.preorder().filter_map(|node| tree.feature(node)));
    let lacking = tested.filter(|feature| !helpers.0.contains_key(feature));
    add(helpers, training, weights, lacking.collect())
}

/// Grows a helper for each of `features`, on the rows that have its value.
fn add(
    helpers: &mut Helpers,
    training: &Training<'_>,
    weights: &Weights,
    features: BTreeSet<u32>,
) -> Result<()> {
    let n_rows = training.inputs.table.n_rows();
    let grown = training.job.map(features, |grower: &mut Grower, feature| {
        let (target, criterion) = match training.features[feature as usize].unordered_levels() {
            Some(levels) => (Target::Classes(vec![Classes::new(levels.to_vec())]), Criterion::Gini),
            None => (Target::Numbers(1), Criterion::SquaredError),
        };
        let cells = collect((0..n_rows as u32).map(|row| training.inputs.cell(row, feature)))?;
        let targets = Targets::new(target, &cells, criterion)?;
        let weight_of = |row: usize| if cells[row].is_nan() { 0.0 } else { weights.get(row) };
        fill_samples(&mut grower.samples, &targets, n_rows, weight_of)?;
        if grower.samples.is_empty() {
            return Ok(None);
        }
        let (missing, min_samples_leaf) = (Missing::FILL, MIN_SAMPLES_LEAF);
        let settings =
            &TreeSettings { criterion, missing, min_samples_leaf, ..TreeSettings::default() };
        let role = Role { hidden_feature: Some(feature), ..Role::default() };
        let helper = Training { targets: &targets, settings, role, ..*training };
        Ok(Some((feature, Arc::new(grower.grow(&helper, 0)?))))
    })?;
    helpers.0.extend(grown.into_iter().flatten());
    Ok(())
}
