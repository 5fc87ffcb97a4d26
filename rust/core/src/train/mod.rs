//! Training: from a dataset and its settings to a model. A single tree is a forest of one, with no
//! bootstrap.
//!
//! Each row imports only from the rows below it. The glossary is in `split`.
//!
//! | Module | Job |
//! |---|---|
//! | here | The recipe of a forest, in [`fit_trees`] |
//! | `candidates` | Every column's split of one node, for people to read |
//! | `shared` | What all the trees of a fit share |
//! | `imputers` | Trees that impute missing values from the other columns |
//! | `prune` | Has one tree grown, and cuts it back |
//! | `grow`, `binning` | Which nodes split, and where their rows go; numeric columns as bins |
//! | `split` | The best split of one node |
//! | `context`, `sampling` | What stays fixed while a tree grows; the samples at its root |
//! | `paths` | Which fast paths a tree takes |
//! | `data`, `role` | Columns as codes, scaled targets and samples; what a tree is grown for |

mod binning;
mod candidates;
mod context;
mod data;
mod grow;
mod imputers;
mod paths;
mod prune;
mod role;
mod sampling;
mod shared;
mod split;

pub use candidates::{ColumnSplit, NodeSplits, Outcome, ScoredSplit, Standing, candidate_splits};
pub use prune::{CpRow, prune, pruning_path};
pub(crate) use shared::Ranked;

use std::sync::Arc;

use serde::Deserialize;

use crate::bootstrap::Bootstrap;
use crate::dataset::Dataset;
use crate::error::{Result, SettingProblem, require};
use crate::model::Model;
use crate::model::grove::Planter;
use crate::parallel::{Job, Runner};
use crate::random::tree_seeds;
use crate::settings::{Missing, Pruning, TreeSettings};
use grow::Grower;
use prune::build_tree;
use shared::{Shared, prepare};

/// Which trees to grow, and on which rows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Fitted {
    /// The trees, with equal weights and soft voting.
    pub model: Model,
    /// Each tree's subtrees, smallest first. Empty without [`Pruning::CostComplexity`].
    pub cp_tables: Vec<Vec<CpRow>>,
}

/// Grows and prunes the trees. The same arguments give the same bits, whatever the `runner`.
///
/// # Errors
/// - [`Error::Setting`] if a setting or a weight is out of range, or settings conflict.
/// - [`Error::Column`] for a cell that is infinite, is no level's position, or is missing under
///   [`Missing::Error`].
/// - [`Error::Input`] if the table, the targets and the schema do not fit together.
///
/// [`Error::Setting`]: crate::Error::Setting
/// [`Error::Column`]: crate::Error::Column
/// [`Error::Input`]: crate::Error::Input
pub fn fit(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    forest: &ForestSettings,
    runner: &mut Runner<'_>,
) -> Result<Fitted> {
    data.check()?;
    settings.check(&data.schema)?;
    require(!forest.seeds.is_empty(), "seeds", SettingProblem::NoTrees)?;
    let reduces_error = matches!(settings.pruning, Some(Pruning::ReducedError { .. }));
    let is_validation_used = data.validation.is_none() || reduces_error;
    require(is_validation_used, "validation", SettingProblem::UnusedValidation)?;
    let cells = data.rows.table.n_rows() as f64 * data.rows.table.n_columns() as f64;
    // A policy that multiplies rows can take long on any table, so it must be watched.
    let per_cell = if settings.missing.learns() { 50.0 } else { 1e4 };
    runner.run(per_cell * cells * forest.seeds.len() as f64, |job| {
        fit_trees(data, settings, forest, None, job)
    })
}

/// The recipe of a forest: prepare what the trees share, and then build each from its own samples.
pub(crate) fn fit_trees(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    forest: &ForestSettings,
    ranked: Option<&Ranked>,
    job: &Job,
) -> Result<Fitted> {
    prepare(data, settings, (forest.seeds.len(), forest.bootstrap), ranked, job, |shared| {
        let Shared { training, unbinned, sampler } = shared;
        let planter = Planter::new(forest.seeds.len());
        let built = job.map(&forest.seeds, |grower: &mut Grower, &seed| {
            shared.fill_root(&mut grower.samples, seed)?;
            let (tree, cp_table) = build_tree(training, grower, data.validation, seed.into())?;
            let tree = tree.shrunk(settings.shrinkage, data.schema.target.width())?;
            job.finish_tree();
            Ok((planter.plant(tree)?, cp_table))
        })?;

        let (planted, cp_tables) = built.into_iter().unzip();
        let (trees, bytes) = planter.finish(planted);
        let mut helpers = training.inputs.helpers.clone();
        imputers::add_for_prediction(&mut helpers, unbinned, &sampler.weights, &trees)?;
        let allows_missing = settings.missing != Missing::Error;
        let model = Model {
            seen_missing: Some(shared.columns_with_missing()?.into()),
            ..Model::new(Arc::clone(&data.schema), trees, helpers, allows_missing)
        };
        Ok(Fitted { model: model.lying_in(bytes), cp_tables })
    })
}
