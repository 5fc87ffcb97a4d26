//! A block of rows on its way through the trees.
//!
//! Rows are copied out of the table once, whatever its order and precision, and are checked
//! and given their [`keys`]. Every tree then reads the copy, which stays in the cache.

use std::ops::Range;

use super::ends::{EndFinder, group_size};
use super::keyed::KeyedRows;
use crate::error::{Error, Result};
use crate::kernels::with_simd;
use crate::memory::ensure_len;
use crate::model::{Model, Voting};
use crate::parallel::Job;
use crate::table::{Order, Table};
use crate::tree::keys;
use crate::tree::packed::Layout;

/// About how many cells are copied, keyed and surveyed together.
const PASS_CELLS: usize = 2048;

/// The rows, and the buffers that predicting them needs. A thread reuses one for block after block.
#[derive(Default)]
pub(crate) struct RowBlock {
    /// Row by row, a spare cell for leaves to test, and then the table's cells.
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
    finder: EndFinder,
    /// One tree's prediction for one row, where that is more than a leaf's value.
    own: Vec<f64>,
}

impl RowBlock {
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The cells of one of the block's rows.
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.pitch..][1..self.pitch]
    }

    /// Replaces the block with these rows of the table, and refuses cells that the model cannot
    /// take.
    pub fn load(&mut self, model: &Model, table: Table<'_>, rows: Range<usize>) -> Result<()> {
        self.flags = match table.is_sparse() {
            true => self.load_sparse(table, rows.clone())?,
            false => self.load_dense(table, rows.clone())?,
        };
        (self.n_rows, self.is_shifted) = (rows.len(), None);
        self.finder.start_block();
        let (features, pitch) = (&model.schema.features, self.pitch);
        // Levels are always checked, but numbers only if the flags show that one may be bad.
        let is_suspect =
            self.flags.has_infinities || (self.flags.has_missing && !model.allows_missing);
        let every_feature = if is_suspect { 0..features.len() } else { 0..0 };
        for feature in every_feature.chain(model.categorical.iter().copied()) {
            for (cell, row) in self.cells[1 + feature..].iter().step_by(pitch).zip(rows.clone()) {
                features[feature].check_cell(row, *cell, model.allows_missing)?;
            }
        }
        Ok(())
    }

    /// Sets the keys and shifts of spare, missing and categorical cells. Returns whether walks need
    /// the shifts.
    fn finish_keys(&mut self, model: &Model) -> Result<bool> {
        let (pitch, len) = (self.pitch, self.n_rows * self.pitch);
        let (cells, keys) = (&self.cells[..len], &mut self.keys[..len]);
        keys.iter_mut().step_by(pitch).for_each(|spare| *spare = keys::LOWEST);
        if !self.flags.has_missing && model.categorical.is_empty() && !model.needs.boxes {
            return Ok(false);
        }
        let shifts = ensure_len(&mut self.shifts, len)?;
        let missing_shift = Layout::new(pitch - 1).missing_shift();
        let shift_of = |cell: f64| u8::from(cell.is_nan()) * missing_shift;
        match &self.stored {
            Some(stored) => stored.iter().for_each(|&at| shifts[at] = shift_of(cells[at])),
            None => shifts.iter_mut().zip(cells).for_each(|(shift, &cell)| *shift = shift_of(cell)),
        }
        shifts.iter_mut().step_by(pitch).for_each(|spare| *spare = keys::SPARE_SHIFT);
        for &feature in &model.categorical {
            // Ordered levels are keyed as numbers.
            let Some(levels) = model.schema.features[feature].unordered_levels() else { continue };
            for at in (1 + feature..len).step_by(pitch) {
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
        // A few rows at a time stay in the first-level cache for all three passes.
        let fewest = if table.order() == Order::Rows { 1 } else { 64 };
        let (n_together, mut flags) = ((PASS_CELLS / pitch).max(fewest), CellFlags::default());
        let parts = cells.chunks_mut(n_together * pitch).zip(keys.chunks_mut(n_together * pitch));
        with_simd!(_simd => for ((cells, keys), first) in parts.zip(rows.step_by(n_together)) {
            let own = first..first + cells.len() / pitch;
            table.copy_block(own, 0..pitch - 1, Order::Rows, pitch, &mut cells[1..]);
            cells.iter_mut().step_by(pitch).for_each(|spare| *spare = 0.0);
            keys.iter_mut().zip(&*cells).for_each(|(key, &cell)| *key = keys::of_number(cell));
            flags = flags.with(CellFlags::of(cells.iter().copied()));
        });
        Ok(flags)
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
                let place = at * pitch + 1 + column as usize;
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
        model.calibrate(out);
        Ok(())
    }

    /// Fills `out` with each row's node in each tree.
    pub fn apply(&mut self, model: &Model, out: &mut [u32], job: &Job) -> Result<()> {
        self.for_each_group(model, job, |block, trees, rows| {
            let (keyed, finder, _) = block.keyed(model)?;
            for (tree, (ends, root)) in trees.clone().zip(finder.find(model, trees, keyed, rows)?) {
                let column = out[tree..].iter_mut().step_by(model.trees.len());
                column.zip(ends).for_each(|(out, &end)| *out = end - root);
            }
            Ok(())
        })
    }

    /// Calls `work` with each group of trees that are walked together, and the numbers of all rows.
    pub(super) fn for_each_group(
        &mut self,
        model: &Model,
        job: &Job,
        mut work: impl FnMut(&mut Self, Range<usize>, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut rows = std::mem::take(&mut self.every_row);
        rows.try_reserve(self.n_rows.saturating_sub(rows.len()))?;
        rows.extend(rows.len() as u32..self.n_rows as u32);
        let (n_rows, n_trees) = (self.n_rows, model.trees.len());
        let per_group = group_size(model, n_rows)?;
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
        if rows.is_empty() {
            return Ok(());
        }
        let (is_hard, (keyed, finder, own)) = (model.voting == Voting::Hard, self.keyed(model)?);
        for (index, (ends, root)) in trees.clone().zip(finder.find(model, trees, keyed, rows)?) {
            let (tree, weight) = (&*model.trees[index], weight(index));
            let mut done = 0;
            loop {
                done += tree.add_leaves(
                    (&ends[done..], root),
                    weight,
                    is_hard,
                    width,
                    &mut out[done * width..],
                );
                let Some(&end) = ends.get(done) else { break };
                // A row that missing values divide may visit the whole tree.
                job.check()?;
                let cells = &keyed.cells[rows[done] as usize * keyed.pitch + 1..];
                let own = ensure_len(own, width)?;
                own.fill(0.0);
                tree.predict_from(
                    end - root,
                    &|feature| cells[feature as usize],
                    &model.helpers,
                    1.0,
                    own,
                );
                if is_hard {
                    target.harden(own);
                }
                out[done * width..]
                    .iter_mut()
                    .zip(&*own)
                    .for_each(|(sum, own)| *sum += weight * own);
                done += 1;
            }
        }
        Ok(())
    }

    /// The rows with their keys finished, and the buffers for taking them through trees.
    #[inline(always)]
    fn keyed(&mut self, model: &Model) -> Result<(KeyedRows<'_>, &mut EndFinder, &mut Vec<f64>)> {
        let is_shifted = self.is_shifted.map_or_else(|| self.finish_keys(model), Ok)?;
        self.is_shifted = Some(is_shifted);
        let (len, CellFlags { has_missing, has_doubles, .. }) =
            (self.n_rows * self.pitch, self.flags);
        let (keys, shifts) = (&self.keys[..len], is_shifted.then_some(&self.shifts[..]));
        let (cells, pitch, n_rows) = (&self.cells[..], self.pitch, self.n_rows);
        let rows = KeyedRows { cells, keys, shifts, pitch, n_rows, has_missing, has_doubles };
        Ok((rows, &mut self.finder, &mut self.own))
    }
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
    #[inline(always)]
    fn with(self, other: Self) -> Self {
        Self {
            has_missing: self.has_missing | other.has_missing,
            has_infinities: self.has_infinities | other.has_infinities,
            has_doubles: self.has_doubles | other.has_doubles,
        }
    }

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
