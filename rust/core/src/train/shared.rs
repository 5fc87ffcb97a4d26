//! Prepares what all the trees of a fit share.

use std::borrow::Cow;

use super::binning::{bin_columns, bin_each_level};
use super::context::{Root, Training};
use super::data::{Column, Inputs, Sample, Scale, Targets, encode_columns};
use super::grow::copy_by_row;
use super::imputers;
use super::paths::Paths;
use super::role::Role;
use super::sampling::{RootSampler, drop_blank_rows};
use crate::bootstrap::Bootstrap;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::memory::gather;
use crate::parallel::Job;
use crate::schema::Feature;
use crate::settings::rules::ThresholdRule;
use crate::settings::{Binning, Branching, Missing, TreeSettings};
use crate::tree::Helpers;

/// A table's columns as codes, which several fits can share.
pub(crate) struct Ranked(Vec<Column>);

impl Ranked {
    pub fn of(data: &Dataset<'_>, settings: &TreeSettings, job: &Job) -> Result<Self> {
        let target = data.schema.target.clone();
        let targets = Targets::new(target, data.rows.targets, settings.criterion)?;
        let sampler = RootSampler::new(data, &targets, settings, None)?;
        prepare_columns(data, settings, &sampler, job).map(Self)
    }
}

pub(super) struct Shared<'a> {
    pub training: Training<'a>,
    /// The same, without bins or helper trees.
    pub unbinned: Training<'a>,
    pub sampler: &'a RootSampler<'a>,
}

impl Shared<'_> {
    /// Sets `samples` to those of the tree with this seed.
    pub fn fill_root(&self, samples: &mut Vec<Sample>, seed: u32) -> Result<()> {
        let settings = self.training.settings;
        self.sampler.fill(samples, seed)?;
        if settings.algorithm.drops_blank_rows()
            && matches!(settings.missing, Missing::Surrogate(_))
        {
            drop_blank_rows(samples, self.unbinned.inputs.columns);
        }
        Ok(())
    }

    /// The columns that some row of positive weight lacks.
    pub fn columns_with_missing(&self) -> Result<Vec<u32>> {
        let (columns, weights) = (self.unbinned.inputs.columns, &self.sampler.weights);
        let is_lacked = |column: &Column| {
            let row = |at: usize| column.stored_rows.as_ref().map_or(at, |rows| rows[at] as usize);
            (0..column.codes.len())
                .any(|at| column.codes.get(at) == column.missing_code && weights.get(row(at)) > 0.0)
        };
        let lacked = (0..).zip(columns).filter(|(_, own)| own.has_missing && is_lacked(own));
        gather(lacked.map(|(feature, _)| feature), columns.len())
    }
}

/// Prepares for so many trees, and lends the result to `work`.
pub(super) fn prepare<R>(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    (n_trees, bootstrap): (usize, Option<Bootstrap>),
    ranked: Option<&Ranked>,
    job: &Job,
    work: impl FnOnce(&Shared<'_>) -> Result<R>,
) -> Result<R> {
    let schema = &data.schema;
    let targets = &Targets::new(schema.target.clone(), data.rows.targets, settings.criterion)?;
    let sampler = &RootSampler::new(data, targets, settings, bootstrap)?;
    let columns = match ranked {
        Some(Ranked(columns)) => columns,
        None => &prepare_columns(data, settings, sampler, job)?,
    };
    let no_helpers = &Helpers::default();
    let unbinned = Training {
        settings,
        features: &schema.features,
        inputs: Inputs::new(data.rows.table, columns, no_helpers),
        targets,
        groups: data.groups,
        weight_unit: sampler.weight_unit(),
        role: Role { has_spare_threads: n_trees < job.threads, ..Role::default() },
        root: Root::default(),
        paths: Paths::default(),
        job,
    };

    let mut helpers = Helpers::default();
    imputers::add_for_training(&mut helpers, &unbinned, &sampler.weights)?;
    let binned = match settings.binning {
        Some(binning @ (Binning::Quantile(_) | Binning::Uniform(_))) => {
            Cow::Owned(bin_columns(&unbinned, &sampler.all_rows()?, binning)?)
        }
        // MDL's bins depend on the classes, so each tree finds its own.
        Some(Binning::Mdl(_)) | None => Cow::Borrowed(&columns[..]),
    };
    let by_row = &copy_by_row(&unbinned, n_trees)?;
    let inputs = Inputs { columns: &binned, by_row, helpers: &helpers, ..unbinned.inputs };
    work(&Shared { training: Training { inputs, ..unbinned }, unbinned, sampler })
}

/// Encodes the table, and adjusts the columns whose codes depend on which rows have weight.
fn prepare_columns(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    sampler: &RootSampler<'_>,
    job: &Job,
) -> Result<Vec<Column>> {
    let (features, weights) = (&data.schema.features, &sampler.weights.values);
    let mut columns = encode_columns(data.rows.table, features, settings, job)?;
    if settings.branching == Branching::Multiway && features.iter().any(Feature::is_ordered) {
        let samples = sampler.all_rows()?;
        for (column, _) in columns.iter_mut().zip(features).filter(|pair| pair.1.is_ordered()) {
            *column = bin_each_level(column, &samples)?;
        }
    }
    if settings.algorithm.threshold_rule() == ThresholdRule::TrainingValue && weights.contains(&0.0)
    {
        let mut ranked = columns.iter_mut().filter(|column| matches!(column.scale, Scale::Ranks));
        ranked.try_for_each(|column| column.forget_weightless(weights))?;
    }
    Ok(columns)
}
