//! The calls of an [`Explainer`] that give SHAP interactions.

use super::shap::{InteractionScratch, Matrices, Plans};
use super::{Explainer, Prepared};
use crate::error::{Error, Result};
use crate::memory::{ensure_len, filled};
use crate::parallel::Runner;
use crate::predict::{Pace, RowBlock};
use crate::table::Table;

/// While a mean is taken, the matrices that wait to be added hold about this many numbers.
const WAITING_LEN: usize = 1 << 18;

impl Explainer {
    /// Row by row, a symmetric matrix of columns by columns, with the prediction's slots in each
    /// entry. Two columns' interaction is halved between their two entries, and the diagonal has
    /// the rest of each column's credit. So each line sums to what [`Explainer::explain`] gives.
    ///
    /// ```
    /// use forestrs_core::*;
    ///
    /// let schema = Schema::unnamed([Kind::Number, Kind::Number], Target::Numbers(1));
    /// let cells = [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0];
    /// let table = Table::dense(Cells::F64(&cells), 2, Order::Rows)?;
    /// let data = Dataset::new(schema, table, &[0.0, 0.0, 0.0, 8.0]);
    /// let (mut tree, runner) = (TreeSettings::default(), &mut Runner::default());
    /// tree.criterion = Criterion::SquaredError;
    /// let model = fit(&data, &tree, &ForestSettings::single_tree(0), runner)?.model;
    ///
    /// let all = Explainer::new(&model, Attribution::Shap, runner)?.interactions(table, runner)?;
    /// let last_row: Vec<f64> = all[12..].iter().map(|value| value.round()).collect();
    /// assert_eq!(last_row, [2.0, 1.0, 1.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Setting`] unless the attribution is [`Shap`](super::Attribution::Shap), and those
    /// of [`Explainer::explain`].
    pub fn interactions(&self, table: Table<'_>, runner: &mut Runner<'_>) -> Result<Vec<f64>> {
        let matrices = Matrices::of_all_columns(&self.model, self.plans()?)?;
        let pace = self.pace(&matrices);
        self.model.map_rows(table, matrices.len(), pace, runner, |scratch, block, out, job| {
            self.check_votes(block, job)?;
            matrices.fill(scratch, block, out, job)
        })
    }

    /// Row by row, only these entries of [`Explainer::interactions`]. Memory does not grow with the
    /// square of the other columns.
    ///
    /// # Errors
    /// [`Error::Setting`] if there are no pairs or one names no column, and those of
    /// [`Explainer::interactions`].
    pub fn pair_interactions(
        &self,
        table: Table<'_>,
        pairs: &[[usize; 2]],
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let matrices = Matrices::of_pairs(&self.model, self.plans()?, pairs)?;
        let width = pairs.len().saturating_mul(self.base_values.len());
        self.model.map_rows(
            table,
            width,
            self.pace(&matrices),
            runner,
            |scratch, block, out, job| {
                self.check_votes(block, job)?;
                matrices.pick(pairs, scratch, block, out, job)
            },
        )
    }

    /// One matrix: the mean over the rows of the absolute values of [`Explainer::interactions`].
    /// Memory does not grow with the rows, but each thread needs a matrix of its own.
    ///
    /// # Errors
    /// [`Error::Input`] if there are no rows, and those of [`Explainer::interactions`].
    pub fn mean_abs_interactions(
        &self,
        table: Table<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let (model, n_rows) = (&self.model, table.n_rows());
        model.schema.check_columns(table.n_columns())?;
        if n_rows == 0 {
            return Err(Error::input("The table has no rows to take a mean of"));
        }
        let matrices = Matrices::of_all_columns(model, self.plans()?)?;
        let (len, Pace { row_cost, block_rows }) = (matrices.len(), self.pace(&matrices));
        let (mut means, mut waiting) = (filled(0.0, len)?, Vec::new());
        runner.run(row_cost * n_rows as f64, |job| {
            // Rows are worked out a wave at a time and added in order, whatever the threads.
            let wave = (WAITING_LEN / len).max(1).next_multiple_of(block_rows * job.threads);
            for start in (0..n_rows).step_by(wave) {
                let n_waiting = wave.min(n_rows - start);
                let waiting = ensure_len(&mut waiting, n_waiting.saturating_mul(len))?;
                let blocks =
                    waiting.chunks_mut(block_rows * len).zip((start..).step_by(block_rows));
                type Scratch = (InteractionScratch, RowBlock);
                job.map(blocks, |(scratch, block): &mut Scratch, (out, first)| {
                    block.load(model, table, first..first + out.len() / len)?;
                    self.check_votes(block, job)?;
                    matrices.fill(scratch, block, out, job)
                })?;
                for matrix in waiting.chunks_exact_mut(len) {
                    for (mean, value) in means.iter_mut().zip(matrix) {
                        *mean += std::mem::take(value).abs() / n_rows as f64;
                    }
                }
            }
            Ok(())
        })?;
        Ok(means)
    }

    fn plans(&self) -> Result<&Plans> {
        match &self.prepared {
            Prepared::Shap(plans) => Ok(plans),
            Prepared::Path(_) => Err(Error::Setting {
                name: "attribution",
                problem: "must be `Attribution::Shap` for interactions".into(),
            }),
        }
    }

    fn pace(&self, matrices: &Matrices) -> Pace {
        let row_cost = 10.0 * self.model.n_nodes() as f64 + matrices.len() as f64;
        Pace { row_cost, block_rows: matrices.block_rows() }
    }
}
