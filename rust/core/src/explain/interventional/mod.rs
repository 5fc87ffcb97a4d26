//! Exact interventional SHAP values: an absent column takes its value from a background row.
//!
//! A *hybrid* has some columns of the explained row, and the rest of one background row. The two
//! rows go down a tree together, and only where they *part* on a column do the hybrids go both
//! ways. Say that a leaf needs `a` columns from the row and `c` from the background. Then:
//!
//! ```text
//! each of the a gains   v (a - 1)! c! / (a + c)!
//! each of the c loses   v a! (c - 1)! / (a + c)!      where v is the leaf's value
//! ```
//!
//! [`cohort`] takes many background rows down at once. Where a missing value divides a hybrid, or
//! makes a split read other columns, it hands that one background row to [`pair`].

mod cohort;
mod pair;

use cohort::Cohort;

use crate::error::{Result, require};
use crate::model::{Model, Voting};
use crate::parallel::{Job, Runner};
use crate::predict::{Pace, RowBlock};
use crate::table::Table;
use crate::tree::{Helpers, Route, Split, Tree, Unknown};

/// The most rows in a block. They share the cost of loading the background.
const ROWS: usize = 32;
/// The most background rows, and cells, that go down a tree together.
const COHORT_ROWS: usize = 2048;
const COHORT_CELLS: usize = 1 << 20;

/// What [`Model::explain_against`] returns. A row's credits and the base values sum to its
/// prediction, before [`Model::calibrate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Intervention {
    /// Row by row and column by column, what the column adds to each slot of the prediction.
    pub credits: Vec<f64>,
    /// The mean prediction of the background, without any calibration.
    pub base_values: Vec<f64>,
}

impl Model {
    /// Exact interventional SHAP values: an absent column takes its value from each row of
    /// `background` in turn. Time grows with the rows of both tables.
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
    /// let background = Table::dense(Cells::F64(&[0.0, 5.0]), 2, Order::Rows)?;
    /// let why = model.explain_against(table, background, runner)?;
    /// assert_eq!((why.base_values, why.credits), (vec![10.0], vec![0.0, 0.0, 20.0, 0.0]));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// - [`Error::Setting`](crate::Error::Setting) if the background has no rows.
    /// - [`HardVoteOnDividedRow`](crate::SettingProblem::HardVoteOnDividedRow) and
    ///   [`TooManyStandIns`](crate::SettingProblem::TooManyStandIns).
    /// - Those of [`Model::predict`], for either table.
    pub fn explain_against(
        &self,
        table: Table<'_>,
        background: Table<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Intervention> {
        require(background.n_rows() > 0, "background", "must have at least one row")?;
        let (n_rows, n_slots) = (background.n_rows() as f64, self.schema.target.width());
        let mut base_values = vec![0.0; n_slots];
        let averages = self.with_calibration(None)?.predict(background, runner)?;
        for prediction in averages.chunks_exact(n_slots) {
            base_values.iter_mut().zip(prediction).for_each(|(mean, own)| *mean += own / n_rows);
        }
        let pace = Pace { row_cost: 1e3 * n_rows * self.trees.len() as f64, block_rows: ROWS };
        let width = self.schema.features.len().saturating_mul(n_slots);
        let credits = match n_slots - self.schema.target.classes().count() {
            1 => self.map_rows(table, width, pace, runner, |scratch, block, out, job| {
                explain::<1>(self, background, scratch, block, out, job)
            }),
            _ => self.map_rows(table, width, pace, runner, |scratch, block, out, job| {
                explain::<4>(self, background, scratch, block, out, job)
            }),
        }?;
        Ok(Intervention { credits, base_values })
    }
}

/// What a thread reuses from block to block.
#[derive(Default)]
struct Scratch<const N: usize> {
    background: RowBlock,
    cohort: Cohort<N>,
}

/// Fills `out`, which holds the block's rows by columns by slots.
fn explain<const N: usize>(
    model: &Model,
    background: Table<'_>,
    scratch: &mut Scratch<N>,
    block: &RowBlock,
    out: &mut [f64],
    job: &Job,
) -> Result<()> {
    let (target, n_columns) = (&model.schema.target, model.schema.features.len());
    let mut places = vec![Some(0); target.width()];
    target.classes().for_each(|(first, _)| places[first] = None);
    let slots: Vec<usize> = (0..places.len()).filter(|&slot| places[slot].is_some()).collect();
    slots.iter().enumerate().for_each(|(place, &slot)| places[slot] = Some(place));

    let (n_rows, step) = (background.n_rows(), (COHORT_CELLS / n_columns).clamp(1, COHORT_ROWS));
    for first in (0..n_rows).step_by(step) {
        scratch.background.load(model, background, first..n_rows.min(first + step))?;
        scratch.cohort.load(&scratch.background, slots.len())?;
        for (tree, share) in model.trees.iter().zip(model.tree_shares()) {
            for (row, out) in out.chunks_exact_mut(n_columns * target.width()).enumerate() {
                let game = Game {
                    model,
                    tree,
                    share: share / n_rows as f64,
                    row: block.row(row),
                    background: &scratch.background,
                    slots: &slots,
                    places: &places,
                    job,
                };
                scratch.cohort.credit(&game, out)?;
            }
        }
    }
    super::fill_first_classes(target, out);
    Ok(())
}

/// One row in one tree, against some of the background.
struct Game<'a> {
    model: &'a Model,
    tree: &'a Tree,
    /// The weight of the tree, times that of one background row.
    share: f64,
    row: &'a [f64],
    background: &'a RowBlock,
    /// The slots that are worked out: all but each output's first class.
    slots: &'a [usize],
    /// Each slot's place among those.
    places: &'a [Option<usize>],
    job: &'a Job<'a>,
}

/// Where one cell sends a row from a split on its column.
enum Exit<'a> {
    Child(u32),
    Halt,
    /// The cell counts as missing, and this split then divides the row or reads other columns.
    Unsettled(&'a Split),
}

impl Game<'_> {
    #[inline]
    fn exit(&self, node: u32, cell: f64) -> Exit<'_> {
        if let Some(split) = self.tree.boxed(node)
            && !matches!(split.unknown, Unknown::Branch(_) | Unknown::Halt)
            && split.test.branch(cell).is_none()
        {
            return Exit::Unsettled(split);
        }
        match self.tree.route(node, &|_| cell, &Helpers::default()) {
            Some((Route::Branch(branch), first)) => Exit::Child(first + branch),
            _ => Exit::Halt,
        }
    }

    /// Calls `visit` with the place of each slot that a row ending at `node` adds to, and how much.
    #[inline(always)]
    fn visit_vote(&self, node: u32, mut visit: impl FnMut(usize, f64)) {
        let mut visit = |slot: u32, value: f64| {
            if let Some(place) = self.places[slot as usize] {
                visit(place, self.share * value);
            }
        };
        match self.model.voting {
            Voting::Soft => self.tree.visit_value(node, visit),
            voting => {
                let own = self.tree.value(node);
                let vote = voting.vote(&self.model.schema.target, &own);
                vote.iter().for_each(|&(slot, value)| visit(slot, value));
            }
        }
    }

    /// A column's credit in the slot at `place`, among the row's credits.
    #[inline(always)]
    fn credit<'o>(&self, out: &'o mut [f64], column: u32, place: usize) -> &'o mut f64 {
        &mut out[column as usize * self.places.len() + self.slots[place]]
    }
}
