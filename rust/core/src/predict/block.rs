//! A block of rows on its way through the trees.
//!
//! KeyedRows are copied out of the table once, whatever its order and precision, and are checked
//! and given their [`keys`]. Every tree then reads the copy, which stays in the cache.

use std::ops::Range;

use super::traverse::{KeyedRows, Walks};
use crate::error::{Error, Result};
use crate::kernels::with_simd;
use crate::memory::ensure_len;
use crate::model::packed::Packed;
use crate::model::{Model, Voting, keys};
use crate::parallel::Job;
use crate::table::{Order, Table};

/// A short block goes through several trees at once, to keep about this many walks in flight.
const WALKS: usize = 256;

/// The rows, and the buffers that predicting them needs. A thread reuses one for block after block.
#[derive(Default)]
pub(crate) struct RowBlock {
    /// Row by row, the cells, and a spare one for packed leaves to test.
    cells: Vec<f64>,
    /// Each cell's key. Loading treats every cell as a number, and `finish_keys` mends the others.
    keys: Vec<u32>,
    /// Each cell's shift, if `is_shifted`.
    shifts: Vec<u8>,
    /// Whether walks need `shifts`. `None` until the first walk has finished the keys.
    is_shifted: Option<bool>,
    /// How far apart rows lie: the number of columns, plus 1.
    pitch: usize,
    n_rows: usize,
    flags: CellFlags,
    /// Where a sparse table's cells were written. All other cells are 0, so the next block need
    /// clear only these. `None` if it must clear everything.
    stored: Option<Vec<usize>>,
    /// 0, 1, 2 and so on, to choose all the rows.
    every_row: Vec<u32>,
    walks: Walks,
    /// One tree's prediction for one row, on the general walker.
    own: Vec<f64>,
}

impl RowBlock {
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The cells of one of the block's rows.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.pitch..][..self.pitch - 1]
    }

    /// Replaces the block with these rows of the table, and refuses cells that the model cannot
    /// take.
    pub fn load(&mut self, model: &Model, table: Table<'_>, rows: Range<usize>) -> Result<()> {
        self.flags = match table.is_sparse() {
            true => self.load_sparse(table, rows.clone())?,
            false => self.load_dense(table, rows.clone())?,
        };
        (self.n_rows, self.is_shifted) = (rows.len(), None);
        let (features, pitch) = (&model.schema.features, self.pitch);
        // Levels are always checked, but numbers only if the flags show that one may be bad.
        let is_suspect =
            self.flags.has_infinities || (self.flags.has_missing && !model.allows_missing);
        let every_feature = if is_suspect { 0..features.len() } else { 0..0 };
        for feature in every_feature.chain(model.categorical.iter().copied()) {
            for (cell, row) in self.cells[feature..].iter().step_by(pitch).zip(rows.clone()) {
                features[feature].check_cell(row, *cell, model.allows_missing)?;
            }
        }
        Ok(())
    }

    /// Sets the keys and shifts of spare, missing and categorical cells. Returns whether walks need
    /// the shifts.
    fn finish_keys(&mut self, model: &Model, packed: &Packed) -> Result<bool> {
        let (pitch, len) = (self.pitch, self.n_rows * self.pitch);
        let (cells, keys) = (&self.cells[..len], &mut self.keys[..len]);
        (1..=self.n_rows).for_each(|row| keys[row * pitch - 1] = keys::LOWEST);
        if !self.flags.has_missing && model.categorical.is_empty() && !packed.is_general {
            return Ok(false);
        }
        let (shifts, missing_shift) = (ensure_len(&mut self.shifts, len)?, packed.missing_shift());
        let shift_of = |cell: f64| u8::from(cell.is_nan()) * missing_shift;
        match &self.stored {
            Some(stored) => stored.iter().for_each(|&at| shifts[at] = shift_of(cells[at])),
            None => shifts.iter_mut().zip(cells).for_each(|(shift, &cell)| *shift = shift_of(cell)),
        }
        for &feature in &model.categorical {
            // Ordered levels are keyed as numbers.
            let Some(levels) = model.schema.features[feature].unordered_levels() else { continue };
            for at in (feature..len).step_by(pitch) {
                (keys[at], shifts[at]) = match levels.len() {
                    ..=keys::FEW_LEVELS => (keys::ZERO, shift_of(cells[at]) | cells[at] as u8),
                    _ => (keys::of_level(cells[at]), 0),
                };
            }
        }
        // Levels were keyed at cells that a sparse table does not store, so all must be cleared.
        self.stored.take_if(|_| !model.categorical.is_empty());
        Ok(true)
    }

    fn load_dense(&mut self, table: Table<'_>, rows: Range<usize>) -> Result<CellFlags> {
        (self.pitch, self.stored) = (table.n_columns() + 1, None);
        let (pitch, cells) = (self.pitch, ensure_len(&mut self.cells, rows.len() * self.pitch)?);
        let keys = ensure_len(&mut self.keys, cells.len())?;
        with_simd!(_simd => {
            table.copy_block(rows.clone(), 0..pitch - 1, Order::Rows, pitch, cells);
            cells.chunks_exact_mut(pitch).for_each(|row| row[pitch - 1] = 0.0);
            keys.iter_mut().zip(&*cells).for_each(|(key, &cell)| *key = keys::of_number(cell));
            Ok(CellFlags::of(cells.iter().copied()))
        })
    }

    /// Takes time in proportion to the stored cells, by clearing only those of the last block.
    fn load_sparse(&mut self, table: Table<'_>, rows: Range<usize>) -> Result<CellFlags> {
        if table.order() == Order::Columns {
            return Err(Error::input("A sparse table must be stored by rows to be predicted"));
        }
        let pitch = table.n_columns() + 1;
        let mut stored = self.stored.take().filter(|_| pitch == self.pitch).unwrap_or_else(|| {
            self.cells.clear();
            self.keys.clear();
            self.shifts.clear();
            Vec::new()
        });
        for at in stored.drain(..) {
            (self.cells[at], self.keys[at]) = (0.0, keys::ZERO);
            self.shifts.get_mut(at).into_iter().for_each(|shift| *shift = 0);
        }
        self.pitch = pitch;
        let cells = ensure_len(&mut self.cells, rows.len() * pitch)?;
        self.keys.try_reserve(cells.len().saturating_sub(self.keys.len()))?;
        self.keys.resize(cells.len().max(self.keys.len()), keys::ZERO);
        for (at, row) in rows.enumerate() {
            for (column, cell) in table.stored(row) {
                let place = at * pitch + column as usize;
                stored.try_reserve(1)?;
                stored.push(place);
                (cells[place], self.keys[place]) = (cell, keys::of_number(cell));
            }
        }
        Ok(CellFlags::of(self.stored.insert(stored).iter().map(|&at| cells[at])))
    }

    /// Fills `out` with the model's prediction of each row.
    pub fn predict(&mut self, model: &Model, out: &mut [f64], job: &Job) -> Result<()> {
        self.for_each_group(model, job, |block, trees, rows| {
            block.add_trees(model, trees, rows, |tree| model.tree_weight(tree), out, job)
        })?;
        let total = model.total_weight();
        out.iter_mut().for_each(|sum| *sum /= total);
        Ok(())
    }

    /// Fills `out` with each row's node in each tree.
    pub fn apply(&mut self, model: &Model, out: &mut [u32], job: &Job) -> Result<()> {
        self.for_each_group(model, job, |block, trees, rows| {
            let walked = packed(model)
                .map(|packed| block.walk(model, packed, trees.clone(), rows).map(|()| packed));
            let packed = walked.transpose()?;
            for (at, tree) in trees.enumerate() {
                for (row, out) in out.chunks_exact_mut(model.trees.len()).enumerate() {
                    out[tree] = match packed {
                        Some(packed) => {
                            packed.node_of(tree, block.walks.leaves[at * rows.len() + row])
                        }
                        None => model.trees[tree]
                            .apply(&|at| block.row(row)[at as usize], &model.helpers),
                    };
                }
            }
            Ok(())
        })
    }

    /// Calls `work` with each group of trees that are walked together, and the numbers of all rows.
    fn for_each_group(
        &mut self,
        model: &Model,
        job: &Job,
        mut work: impl FnMut(&mut Self, Range<usize>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut rows = std::mem::take(&mut self.every_row);
        rows.try_reserve(self.n_rows.saturating_sub(rows.len()))?;
        rows.extend(rows.len() as u32..self.n_rows as u32);
        let (n_rows, n_trees, per_group) =
            (self.n_rows, model.trees.len(), WALKS.div_ceil(self.n_rows));
        for first in (0..n_trees).step_by(per_group) {
            job.check()?;
            work(self, first..n_trees.min(first + per_group), &rows[..n_rows])?;
        }
        self.every_row = rows;
        Ok(())
    }

    /// Adds `weight(tree)` times each tree's vote on the `i`th of `rows` to the `i`th row of `out`.
    #[inline]
    pub fn add_trees(
        &mut self,
        model: &Model,
        trees: Range<usize>,
        rows: &[u32],
        weight: impl Fn(usize) -> f64,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (target, width) = (&model.schema.target, model.schema.target.width());
        if let Some(packed) = packed(model).filter(|_| !rows.is_empty()) {
            self.walk(model, packed, trees.clone(), rows)?;
            for (tree, leaves) in trees.zip(self.walks.leaves.chunks_exact(rows.len())) {
                packed.add_leaves(tree, leaves, weight(tree), width, out);
            }
            return Ok(());
        }
        let own = ensure_len(&mut self.own, width)?;
        for (index, tree) in trees.clone().zip(&model.trees[trees]) {
            for (&row, out) in rows.iter().zip(out.chunks_exact_mut(width)) {
                // A row that missing values divide may visit the whole tree.
                job.check()?;
                let cells = &self.cells[row as usize * self.pitch..];
                own.fill(0.0);
                tree.predict_into(&|feature| cells[feature as usize], &model.helpers, 1.0, own);
                if model.voting == Voting::Hard {
                    target.harden(own);
                }
                out.iter_mut().zip(&*own).for_each(|(sum, own)| *sum += weight(index) * own);
            }
        }
        Ok(())
    }

    /// Takes the `chosen` rows through packed trees. The result is in `self.walks.leaves`.
    fn walk(
        &mut self,
        model: &Model,
        packed: &Packed,
        trees: Range<usize>,
        chosen: &[u32],
    ) -> Result<()> {
        let is_shifted = self.is_shifted.map_or_else(|| self.finish_keys(model, packed), Ok)?;
        self.is_shifted = Some(is_shifted);
        let (len, has_doubles) = (self.n_rows * self.pitch, self.flags.has_doubles);
        let (keys, shifts) = (&self.keys[..len], is_shifted.then_some(&self.shifts[..]));
        let rows = KeyedRows { cells: &self.cells, keys, shifts, pitch: self.pitch, has_doubles };
        self.walks.run(model, packed, trees, rows, chosen)
    }
}

fn packed(model: &Model) -> Option<&Packed> {
    model.packed.get()?.as_deref()
}

/// Which kinds of cell a block holds. Each kind that it lacks saves a check or a slower loop.
#[derive(Clone, Copy, Default)]
struct CellFlags {
    has_missing: bool,
    has_infinities: bool,
    /// Whether some number is no float32.
    has_doubles: bool,
}

impl CellFlags {
    /// It counts, and does not search, so that the loop is vectorised. NaN counts as inexact too.
    #[inline(always)]
    fn of(cells: impl Iterator<Item = f64>) -> Self {
        let (mut missing, mut infinities, mut inexact) = (0u64, 0u64, 0u64);
        for cell in cells {
            missing += u64::from(cell.is_nan());
            infinities += u64::from(cell.abs() == f64::INFINITY);
            inexact += u64::from(f64::from(cell as f32) != cell);
        }
        Self {
            has_missing: missing > 0,
            has_infinities: infinities > 0,
            has_doubles: inexact > missing,
        }
    }
}
