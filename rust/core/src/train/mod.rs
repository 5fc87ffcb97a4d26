//! Fits a forest. A single tree is a forest of one, with no bootstrap.

mod binning;
mod data;
mod grow;
mod imputers;
mod prune;
mod sampling;
mod split;

pub use prune::{CpRow, pruning_path};

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;

use crate::bootstrap::{Bootstrap, Sampler};
use crate::dataset::{Dataset, Weights};
use crate::error::{Result, require};
use crate::model::Model;
use crate::parallel::{Job, Runner};
use crate::random::tree_seeds;
use crate::schema::Feature;
use crate::settings::rules::ThresholdRule;
use crate::settings::{Binning, Branching, Missing, Pruning, TreeSettings};
use crate::tree::Helpers;
use binning::{bin_columns, bin_each_level};
use data::{Column, Sample, Scale, Targets, Training, encode_columns};
use grow::{Grower, copy_by_row};
use prune::build_tree;
use sampling::{fill_drawn, fill_samples};

/// Which trees to grow, and on which rows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ForestSettings {
    /// One tree grows from each seed, and depends on no other. See [`tree_seeds`].
    pub seeds: Vec<u32>,
    /// `None` gives every tree all the rows.
    pub bootstrap: Option<Bootstrap>,
}

impl ForestSettings {
    /// Trees on ordinary bootstrap samples.
    pub fn bagged(n_trees: usize, seed: u64) -> Self {
        Self { seeds: tree_seeds(seed, n_trees), bootstrap: Some(Bootstrap::default()) }
    }

    /// One tree, on all the rows.
    pub fn single_tree(seed: u32) -> Self {
        Self { seeds: vec![seed], bootstrap: None }
    }
}

/// The result of [`fit`].
#[derive(Clone, Debug)]
pub struct Fitted {
    /// The trees, with equal weights and soft voting.
    pub model: Model,
    /// Each tree's subtrees, smallest first. Empty without [`Pruning::CostComplexity`].
    pub cp_tables: Vec<Vec<CpRow>>,
}

/// Grows and prunes the trees.
pub fn fit(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    forest: &ForestSettings,
    runner: &mut Runner<'_>,
) -> Result<Fitted> {
    data.check()?;
    settings.check(&data.schema)?;
    require(!forest.seeds.is_empty(), "n_estimators", "must be at least 1")?;
    let reduces_error = matches!(settings.pruning, Some(Pruning::ReducedError { .. }));
    require(data.validation.is_none() || reduces_error, "X_val", "needs pruning='reduced_error'")?;
    let cells = data.rows.table.n_rows() as f64 * data.rows.table.n_columns() as f64;
    // A policy that multiplies rows can take long on any table, so it must be watched.
    let per_cell = if settings.missing.evaluate().is_some() { 1e4 } else { 50.0 };
    runner.run(per_cell * cells * forest.seeds.len() as f64, |job| {
        fit_trees(data, settings, forest, job)
    })
}

fn fit_trees(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    forest: &ForestSettings,
    job: &Job,
) -> Result<Fitted> {
    let (table, n_rows) = (data.rows.table, data.rows.table.n_rows());
    let targets = Targets::new(data.schema.target.clone(), data.rows.targets, settings.criterion)?;
    let mut weights = Weights::new(data.weights, n_rows)?;
    if settings.algorithm.counts_weight_as_rows()
        || matches!(settings.pruning, Some(Pruning::ErrorBased { .. }))
    {
        weights.rescale_to_rows();
    }
    let sampler = forest
        .bootstrap
        .map(|bootstrap| Sampler::new(bootstrap, n_rows, data.weights))
        .transpose()?;
    let all_rows =
        |samples: &mut Vec<Sample>| fill_samples(samples, &targets, n_rows, |row| weights.get(row));
    let features = &data.schema.features;
    let mut columns = encode_columns(table, features, settings, job)?;
    if settings.branching == Branching::Multiway && features.iter().any(Feature::is_ordered) {
        let mut samples = Vec::new();
        all_rows(&mut samples)?;
        for (column, _) in columns.iter_mut().zip(features).filter(|pair| pair.1.is_ordered()) {
            *column = bin_each_level(column, &samples)?;
        }
    }
    if settings.algorithm.threshold_rule() == ThresholdRule::TrainingValue
        && weights.values.contains(&0.0)
    {
        let mut ranked = columns.iter_mut().filter(|column| matches!(column.scale, Scale::Ranks));
        ranked.try_for_each(|column| column.forget_weightless(&weights.values))?;
    }
    let whole = Training {
        table,
        columns: &columns,
        targets: &targets,
        settings,
        helpers: &Helpers::default(),
        job,
        weight_unit: if sampler.is_some() { 1.0 } else { weights.unit },
        hidden: None,
        parallel: forest.seeds.len() < job.threads,
        prunable_risk: 0.0,
        is_fold: false,
        is_plain: false,
        has_levels_or_missing: columns
            .iter()
            .any(|column| column.has_missing || matches!(column.scale, Scale::Levels)),
        table_rows: None,
        by_row: &[],
        whole_weights: &[],
        root_rows: n_rows,
        root_weight: 0.0,
    };

    let mut helpers = Helpers::default();
    imputers::add_for_training(&mut helpers, &whole, &data.schema, &weights)?;
    let binned = match settings.binning {
        Some(binning @ (Binning::Quantile(_) | Binning::Uniform(_))) => {
            let mut samples = Vec::new();
            all_rows(&mut samples)?;
            Cow::Owned(bin_columns(&whole, &samples, binning)?)
        }
        _ => Cow::Borrowed(&columns[..]),
    };
    let by_row = &copy_by_row(&whole, forest.seeds.len())?;
    let training = Training { columns: &binned, by_row, helpers: &helpers, ..whole };
    let built = job.map(&forest.seeds, |(grower, counts): &mut (Grower, Vec<u32>), &seed| {
        match &sampler {
            Some(sampler) => fill_drawn(&mut grower.samples, &targets, sampler, seed, counts)?,
            None => all_rows(&mut grower.samples)?,
        }
        if settings.algorithm.drops_blank_rows()
            && matches!(settings.missing, Missing::Surrogate(_))
        {
            drop_blank_rows(&mut grower.samples, &columns);
        }
        let (tree, cp_table) = build_tree(&training, grower, data.validation, seed.into())?;
        job.finish_tree();
        Ok((Arc::new(tree), cp_table))
    })?;
    let (trees, cp_tables): (Vec<_>, _) = built.into_iter().unzip();
    imputers::add_for_prediction(&mut helpers, &whole, &data.schema, &weights, &trees)?;
    let model =
        Model::new(Arc::clone(&data.schema), trees, helpers, settings.missing != Missing::Error);
    Ok(Fitted { model, cp_tables })
}

/// rpart ignores the rows that know no column.
fn drop_blank_rows(samples: &mut Vec<Sample>, columns: &[Column]) {
    let knows_any = |sample: &Sample| {
        columns.iter().any(|column| column.code(sample.row) != column.missing_code)
    };
    if samples.iter().any(knows_any) {
        samples.retain(knows_any);
    }
}
