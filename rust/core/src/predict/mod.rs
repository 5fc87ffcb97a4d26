//! Prediction. Rows go through the trees a block at a time, and every row sums its trees in order,
//! so it gets the same bits alone, in any batch and on any thread.

mod block;
mod ends;
mod interval;
mod keyed;
mod label;
mod oob;
mod quantiles;
mod sieve;
mod spread;
mod traverse;

pub(crate) use block::RowBlock;
pub use oob::OutOfBag;

use std::cell::Cell;

use crate::error::Result;
use crate::memory::{Headroom, filled, reserved};
use crate::model::Model;
use crate::parallel::{Job, Runner};
use crate::schema::Value;
use crate::table::{Cells, Order, Table};
use crate::tree::Visit;

/// A block holds about this many cells, so that it stays in the cache beside one tree.
const BLOCK_CELLS: usize = 1 << 16;
/// If the forest outgrows the cache and a row has at most this many cells, blocks are made far
/// longer. Reading such rows from memory costs less than fetching each tree again for every block.
const FEW_CELLS: usize = 64;
/// A forest of fewer nodes is likely to stay in the cache.
const CACHED_NODES: usize = 1 << 20;

thread_local! {
    /// Reused by predictions of one row, for which allocating would cost as much as the trees do.
    static ROW_BLOCK: Cell<Option<Box<RowBlock>>> = Cell::default();
}

/// How [`Model::map_rows`] shares out work that costs much more than a prediction.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// About how many nanoseconds a row takes.
    pub row_cost: f64,
    /// The most rows that are worth handling together.
    pub block_rows: usize,
}

impl Pace {
    /// For work that takes each row through each tree, at about `tree_cost` nanoseconds a time.
    pub fn of_walks(model: &Model, table: Table<'_>, tree_cost: f64) -> Self {
        let row_cost = tree_cost * model.trees.len() as f64;
        Self { row_cost, block_rows: model.block_rows(table.n_rows(), 1) }
    }
}

impl Model {
    /// Predicts each row of a table of encoded cells.
    ///
    /// The result has [`Target::width`](crate::Target::width) numbers for each row, one row after
    /// another. They are class probabilities, or one number per output. A row gets the same bits
    /// alone and in any batch.
    ///
    /// # Errors
    /// - [`Error::Input`] if the table has another number of columns than the schema, or is sparse
    ///   and stored by columns.
    /// - [`Error::Column`] for a cell that is infinite, is no level's position, or is missing where
    ///   the model refuses that.
    ///
    /// [`Error::Input`]: crate::Error::Input
    /// [`Error::Column`]: crate::Error::Column
    pub fn predict(&self, table: Table<'_>, runner: &mut Runner<'_>) -> Result<Vec<f64>> {
        self.map_blocks(table, self.schema.target.width(), runner, |block, out, job| {
            block.predict(self, out, job)
        })
    }

    /// Predicts one row of encoded cells, on the calling thread.
    ///
    /// # Errors
    /// Those of [`Model::predict`].
    pub fn predict_row(&self, cells: &[f64]) -> Result<Vec<f64>> {
        self.schema.check_columns(cells.len())?;
        self.predict(
            Table::dense(Cells::F64(cells), cells.len(), Order::Rows)?,
            &mut Runner::with_threads(1),
        )
    }

    /// Predicts one record of raw values, on the calling thread: each class's probability, or one
    /// number per output. The names may come in any order, and extra ones are ignored.
    ///
    /// # Errors
    /// Those of [`Schema::encode`](crate::Schema::encode) and [`Model::predict`].
    pub fn predict_record(&self, record: &[(&str, Value<'_>)]) -> Result<Vec<f64>> {
        self.predict_row(&self.schema.encode(record)?)
    }

    /// Row by row, the node at which the row ends in each tree, as [`Tree::apply`] gives it.
    ///
    /// The numbers are the trees' own. [`Tree::public_ids`] turns them into scikit-learn's.
    ///
    /// # Errors
    /// Those of [`Model::predict`].
    ///
    /// [`Tree::apply`]: crate::Tree::apply
    /// [`Tree::public_ids`]: crate::Tree::public_ids
    pub fn apply(&self, table: Table<'_>, runner: &mut Runner<'_>) -> Result<Vec<u32>> {
        self.map_blocks(table, self.trees.len(), runner, |block, out, job| {
            block.apply(self, out, job)
        })
    }

    /// Every node that each row visits, as the `(starts, indices)` of a sparse matrix stored by
    /// rows. Its columns are the [public numbers](crate::Tree::public_ids) of one tree after
    /// another.
    ///
    /// # Errors
    /// Those of [`Model::predict`].
    pub fn decision_path(
        &self,
        table: Table<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        let ids = self.trees.iter().map(|tree| tree.public_ids()).collect::<Result<Vec<_>>>()?;
        let paths = self.map_blocks(table, 1, runner, |block, paths: &mut [Vec<i64>], job| {
            let (mut first, mut visited, mut headroom) = (0, Vec::new(), Headroom::default());
            for (tree, ids) in self.trees.iter().zip(&ids) {
                for (row, path) in paths.iter_mut().enumerate() {
                    job.check()?;
                    let record =
                        |visit: Visit| visited.push(first + i64::from(ids[visit.node as usize]));
                    tree.walk(&|at| block.row(row)[at as usize], &self.helpers, |_| false, record);
                    headroom.spend((path.capacity() - path.len() < visited.len()).into())?;
                    path.try_reserve(visited.len())?;
                    path.append(&mut visited);
                }
                first += ids.len() as i64;
            }
            paths.iter_mut().for_each(|path| path.sort_unstable());
            Ok(())
        })?;
        let mut nodes = reserved(paths.iter().map(Vec::len).sum())?;
        let mut starts = reserved(paths.len() + 1)?;
        starts.push(0);
        for path in paths {
            nodes.extend(path);
            starts.push(nodes.len() as i64);
        }
        Ok((starts, nodes))
    }

    /// Calls `work` on each block of the table to fill `width` results per row.
    pub(crate) fn map_blocks<T: Clone + Default + Send>(
        &self,
        table: Table<'_>,
        width: usize,
        runner: &mut Runner<'_>,
        work: impl Fn(&mut RowBlock, &mut [T], &Job) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        self.schema.check_columns(table.n_columns())?;
        let mut out = filled(T::default(), table.n_rows().saturating_mul(width))?;
        runner.run(self.cost(table), |job| {
            let run = |block: &mut RowBlock, (out, first): (&mut [T], usize)| {
                block.load(self, table, first..first + out.len() / width)?;
                work(block, out, job)
            };
            if table.n_rows() == 1 {
                // Taken and not borrowed, since a watcher may itself predict.
                let mut block = ROW_BLOCK.take().unwrap_or_default();
                let result = run(&mut block, (&mut out, 0));
                ROW_BLOCK.set(Some(block));
                return result;
            }
            let block_rows = self.block_rows(table.n_rows(), job.threads);
            job.map(out.chunks_mut(block_rows * width).zip((0..).step_by(block_rows)), run)
                .map(drop)
        })?;
        Ok(out)
    }

    /// Like [`Model::map_blocks`], but at the caller's pace, and with scratch space for each
    /// thread.
    pub(crate) fn map_rows<Scratch: Default + Send>(
        &self,
        table: Table<'_>,
        width: usize,
        pace: Pace,
        runner: &mut Runner<'_>,
        work: impl Fn(&mut Scratch, &mut RowBlock, &mut [f64], &Job) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        self.schema.check_columns(table.n_columns())?;
        let mut out = filled(0.0, table.n_rows().saturating_mul(width))?;
        runner.run(pace.row_cost * table.n_rows() as f64, |job| {
            let block_rows = table.n_rows().div_ceil(job.threads).clamp(1, pace.block_rows);
            let blocks = out.chunks_mut(block_rows.saturating_mul(width));
            let blocks = blocks.zip((0..).step_by(block_rows));
            job.map(blocks, |(scratch, block): &mut (Scratch, RowBlock), (out, first)| {
                block.load(self, table, first..first + out.len() / width)?;
                work(scratch, block, out, job)
            })
        })?;
        Ok(out)
    }

    /// About how many nanoseconds it takes to predict a table.
    pub(crate) fn cost(&self, table: Table<'_>) -> f64 {
        let per_tree = if self.needs.boxes { 100.0 } else { 30.0 };
        let per_row = if table.is_sparse() { 1e3 } else { table.n_columns() as f64 };
        table.n_rows() as f64 * (per_row + per_tree * self.trees.len() as f64)
    }

    /// A block length that divides the rows evenly into a multiple of `parts` blocks.
    pub(crate) fn block_rows(&self, n_rows: usize, parts: usize) -> usize {
        let row_cells = self.schema.features.len() + self.schema.target.width();
        let is_cached = self.n_nodes() < CACHED_NODES;
        let cells =
            if row_cells <= FEW_CELLS && !is_cached { 16 * BLOCK_CELLS } else { BLOCK_CELLS };
        let longest = (cells / row_cells).clamp(1, sieve::MOST_ROWS);
        n_rows.div_ceil(n_rows.div_ceil(longest).max(1).next_multiple_of(parts)).max(1)
    }
}
