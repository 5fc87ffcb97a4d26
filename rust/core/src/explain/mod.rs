//! Why a model predicts what it does, and what its leaves say about the training rows.

mod dependence;
mod importance;
mod interactions;
mod interventional;
mod path;
mod permutation;
mod proximity;
mod quadrature;
mod shap;

pub use dependence::GridColumn;
pub use interventional::Intervention;
pub use permutation::{Importances, Scoring, Shuffles};
pub use proximity::Proximity;

use serde::Deserialize;

use crate::error::{Result, SettingProblem, require};
use crate::model::{Model, Voting};
use crate::parallel::{Job, Runner};
use crate::predict::{Pace, RowBlock};
use crate::schema::Target;
use crate::table::Table;
use crate::tree::{Tree, Unknown, Visit};

/// How a prediction is divided among the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Attribution {
    /// Exact Shapley values, where an absent column's splits are averaged by training weight.
    Shap,
    /// Each split on the row's path gets its child's value minus its own.
    Path,
}

/// A model that is prepared to explain its predictions, as they are before [`Model::calibrate`].
///
/// ```
/// use forestrs_core::*;
///
/// let schema = Schema::unnamed([Kind::Number, Kind::Number], Target::Numbers(1));
/// let table = Table::dense(Cells::F64(&[0.0, 7.0, 1.0, 7.0]), 2, Order::Rows)?;
/// let (data, runner) = (Dataset::new(schema, table, &[10.0, 30.0]), &mut Runner::default());
/// let mut tree = TreeSettings::default();
/// tree.criterion = Criterion::SquaredError;
/// let model = fit(&data, &tree, &ForestSettings::single_tree(0), runner)?.model;
///
/// let explainer = Explainer::new(&model, Attribution::Shap, runner)?;
/// assert_eq!(explainer.base_values(), [20.0]);
/// assert_eq!(explainer.explain(table, runner)?, [-10.0, 0.0, 10.0, 0.0]);
/// # Ok::<(), Error>(())
/// ```
pub struct Explainer {
    model: Model,
    prepared: Prepared,
    base_values: Vec<f64>,
    /// The trees that cast a hard vote, but in which a missing value can divide a row among leaves.
    nonlinear_trees: Vec<usize>,
}

enum Prepared {
    Shap(shap::Plans),
    Path(Vec<path::Steps>),
}

impl Explainer {
    /// Does the work that all rows share, in time and memory that grow with the model's nodes.
    pub fn new(model: &Model, attribution: Attribution, runner: &mut Runner<'_>) -> Result<Self> {
        let prepared = runner.run(50.0 * model.n_nodes() as f64, |job| match attribution {
            Attribution::Shap => shap::Plans::new(model, job).map(Prepared::Shap),
            Attribution::Path => job
                .map(&model.trees, |(): &mut (), tree| path::Steps::new(model, tree))
                .map(Prepared::Path),
        })?;
        let mut base_values = vec![0.0; model.schema.target.width()];
        for (tree, share) in model.tree_shares().into_iter().enumerate() {
            let base = match &prepared {
                Prepared::Shap(plans) => plans.base_values(tree),
                Prepared::Path(trees) => trees[tree].base_values(),
            };
            base.iter().for_each(|&(slot, value)| base_values[slot as usize] += share * value);
        }
        let is_nonlinear =
            |&tree: &usize| model.voting == Voting::Hard && divides_rows(&model.trees[tree]);
        let nonlinear_trees = (0..model.trees.len()).filter(is_nonlinear).collect();
        Ok(Self { model: model.clone(), prepared, base_values, nonlinear_trees })
    }

    /// The prediction's slots when no column is known.
    pub fn base_values(&self) -> &[f64] {
        &self.base_values
    }

    /// Row by row and column by column, what the column adds to each slot of the prediction. A
    /// row's credits and the [base values](Explainer::base_values) sum to its prediction.
    ///
    /// # Errors
    /// [`SettingProblem::HardVoteOnDividedRow`], and those of [`Model::predict`].
    pub fn explain(&self, table: Table<'_>, runner: &mut Runner<'_>) -> Result<Vec<f64>> {
        let model = &self.model;
        let width = model.schema.features.len().saturating_mul(model.schema.target.width());
        match &self.prepared {
            Prepared::Shap(plans) => {
                let pace = Pace { row_cost: 3.0 * model.n_nodes() as f64, block_rows: shap::ROWS };
                model.map_rows(table, width, pace, runner, |scratch, block, out, job| {
                    self.check_votes(block, job)?;
                    shap::explain(model, plans, scratch, block, out, job)
                })
            }
            Prepared::Path(trees) => {
                let pace = Pace::of_walks(model, table, 300.0);
                model.map_rows(table, width, pace, runner, |(): &mut (), block, out, job| {
                    self.check_votes(block, job)?;
                    for (steps, share) in trees.iter().zip(model.tree_shares()) {
                        steps.credit(model, share, block, out, job)?;
                    }
                    Ok(())
                })
            }
        }
    }

    /// Refuses a row that is divided in a tree with a hard vote. That vote is the winner of a blend
    /// of leaves, and not a sum over them, so no credits add up to it.
    fn check_votes(&self, block: &RowBlock, job: &Job) -> Result<()> {
        let mut is_whole = true;
        for tree in self.nonlinear_trees.iter().map(|&tree| &self.model.trees[tree]) {
            for cells in (0..block.n_rows()).map(|row| block.row(row)) {
                job.check()?;
                let check = |visit: Visit| is_whole &= visit.share == 1.0;
                tree.walk(&|at| cells[at as usize], &self.model.helpers, |_| false, check);
            }
        }
        require(is_whole, "voting", SettingProblem::HardVoteOnDividedRow)
    }
}

/// Probabilities sum to 1, so each output's first class is not worked out. This gives it minus the
/// others' credits, in each run of slots.
fn fill_first_classes(target: &Target, credits: &mut [f64]) {
    for (first, classes) in target.classes() {
        for credits in credits.chunks_exact_mut(target.width()) {
            let others = &credits[first + 1..first + classes.labels.len()];
            credits[first] = others.iter().fold(0.0, |rest, credit| rest - credit);
        }
    }
}

fn divides_rows(tree: &Tree) -> bool {
    tree.boxed_splits().iter().any(|split| matches!(split.unknown, Unknown::Combine(_)))
}
