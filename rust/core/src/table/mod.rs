//! A borrowed table of encoded cells: numbers, level positions, and NaN for missing values.

mod fingerprint;

use std::ops::Range;

use crate::error::{Error, Result};
use crate::kernels::{LANES, Quad, prefetch};

/// The cells of a table, in either precision.
#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    /// Single precision, which widens without loss.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

impl Cells<'_> {
    fn len(self) -> usize {
        match self {
            Self::F32(cells) => cells.len(),
            Self::F64(cells) => cells.len(),
        }
    }

    #[inline]
    fn get(self, index: usize) -> f64 {
        match self {
            Self::F32(cells) => cells[index].into(),
            Self::F64(cells) => cells[index],
        }
    }
}

/// Whether rows or columns lie together in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// C order, or CSR.
    Rows,
    /// Fortran order, or CSC.
    Columns,
}

/// A dense or sparse table, which borrows its cells.
///
/// A cell is a number, the position of a level, or NaN for a missing value.
/// [`Schema::encode`](crate::Schema::encode) makes a row of them from raw values.
#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    cells: Cells<'a>,
    n_rows: usize,
    n_columns: usize,
    order: Order,
    sparse: Option<Compressed<'a>>,
}

#[derive(Clone, Copy, Debug)]
struct Compressed<'a> {
    starts: &'a [u64],
    indices: &'a [u32],
}

impl Compressed<'_> {
    fn line(self, line: usize) -> Range<usize> {
        self.starts[line] as usize..self.starts[line + 1] as usize
    }
}

impl<'a> Table<'a> {
    /// A dense table of `n_columns` columns.
    ///
    /// # Errors
    /// [`Error::Input`] if there are no columns, or the cells do not fill whole rows.
    pub fn dense(cells: Cells<'a>, n_columns: usize, order: Order) -> Result<Self> {
        if n_columns == 0 || !cells.len().is_multiple_of(n_columns) {
            let n_cells = cells.len();
            return Err(Error::input(format!("{n_cells} cells do not make {n_columns} columns")));
        }
        Ok(Self { cells, n_rows: cells.len() / n_columns, n_columns, order, sparse: None })
    }

    /// A compressed sparse table, whose other cells are 0.
    ///
    /// Row or column `i` has the `cells` and ascending `indices` at `starts[i]..starts[i + 1]`.
    /// Training needs [`Order::Columns`], and prediction [`Order::Rows`].
    ///
    /// # Errors
    /// [`Error::Input`] if the arrays do not fit the shape, or indices are out of order.
    pub fn sparse(
        cells: Cells<'a>,
        indices: &'a [u32],
        starts: &'a [u64],
        (n_rows, n_columns): (usize, usize),
        order: Order,
    ) -> Result<Self> {
        let sparse = Compressed { starts, indices };
        let (n_lines, line_length) = match order {
            Order::Rows => (n_rows, n_columns),
            Order::Columns => (n_columns, n_rows),
        };
        let well_formed = |line| {
            indices.get(sparse.line(line)).is_some_and(|indices| {
                indices.is_sorted_by(|a, b| a < b)
                    && indices.last().is_none_or(|&last| (last as usize) < line_length)
            })
        };
        if starts.len() != n_lines + 1
            || cells.len() != indices.len()
            || !(0..n_lines).all(well_formed)
        {
            return Err(Error::input("The sparse table's indices are out of order or range"));
        }
        Ok(Self { cells, n_rows, n_columns, order, sparse: Some(sparse) })
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        self.n_columns
    }

    /// Whether only the non-zero cells are stored.
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// One cell. The row and the column must be in the table.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let (line, index, length) = match self.order {
            Order::Rows => (row, column, self.n_columns),
            Order::Columns => (column, row, self.n_rows),
        };
        let Some(sparse) = self.sparse else {
            return self.cells.get(line * length + index);
        };
        let stored = sparse.line(line);
        let found = sparse.indices[stored.clone()].binary_search(&(index as u32));
        found.map_or(0.0, |offset| self.cells.get(stored.start + offset))
    }

    /// Reads a dense table at each of `rows`, with one of `columns` in each lane.
    #[inline(always)]
    pub(crate) fn gather(
        &self,
        columns: [usize; LANES],
        rows: impl Iterator<Item = usize>,
        out: &mut [Quad],
    ) {
        #[inline(always)]
        fn read<T: Copy + Into<f64>>(cells: &[T], [a, b, c, d]: [usize; LANES], at: usize) -> Quad {
            Quad([
                cells[at + a].into(),
                cells[at + b].into(),
                cells[at + c].into(),
                cells[at + d].into(),
            ])
        }
        let (per_row, per_column) = self.strides();
        let (starts, pairs) = (columns.map(|column| column * per_column), out.iter_mut().zip(rows));
        match self.cells {
            Cells::F32(cells) => {
                pairs.for_each(|(out, row)| *out = read(cells, starts, row * per_row))
            }
            Cells::F64(cells) => {
                pairs.for_each(|(out, row)| *out = read(cells, starts, row * per_row))
            }
        }
    }

    /// Reads one column of a dense table, more quickly than [`Table::get`].
    #[inline(always)]
    pub(crate) fn column(&self, column: usize) -> impl Fn(u32) -> f64 + Copy {
        let (cells, (per_row, per_column)) = (self.cells, self.strides());
        move |row| cells.get(row as usize * per_row + column * per_column)
    }

    /// How far apart a dense table's rows are, and its columns.
    #[inline(always)]
    fn strides(&self) -> (usize, usize) {
        match self.order {
            Order::Rows => (self.n_columns, 1),
            Order::Columns => (1, self.n_rows),
        }
    }

    /// Starts to bring a dense table's cell into the cache.
    #[inline]
    pub(crate) fn prefetch(&self, row: usize, column: usize) {
        let (per_row, per_column) = self.strides();
        let index = row * per_row + column * per_column;
        match self.cells {
            Cells::F32(cells) => prefetch(cells, index),
            Cells::F64(cells) => prefetch(cells, index),
        }
    }

    pub(crate) fn order(&self) -> Order {
        self.order
    }

    /// The indices of one stored row or column. Nothing, for a dense table.
    #[inline]
    pub(crate) fn indices(&self, line: usize) -> &'a [u32] {
        self.sparse.map_or(&[], |sparse| &sparse.indices[sparse.line(line)])
    }

    /// The indices and cells of one stored row or column. Nothing, for a dense table.
    pub(crate) fn stored(&self, line: usize) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let (indices, range) = self.sparse.map_or((&[][..], 0..0), |s| (s.indices, s.line(line)));
        let cells = self.cells;
        range.map(move |at| (indices[at], cells.get(at)))
    }

    /// Copies a block of a dense table to `out` in the given order, with `pitch` cells from one
    /// row or column to the next.
    #[inline(always)]
    pub(crate) fn copy_block(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        order: Order,
        pitch: usize,
        out: &mut [f64],
    ) {
        let tile = match self.order {
            Order::Rows => Tile { lines: rows, within: columns, length: self.n_columns },
            Order::Columns => Tile { lines: columns, within: rows, length: self.n_rows },
        };
        match self.cells {
            Cells::F32(cells) => tile.copy(cells, order != self.order, pitch, out),
            Cells::F64(cells) => tile.copy(cells, order != self.order, pitch, out),
        }
    }
}

/// A rectangle of a dense table. A *line* is a row or a column, whichever lies together in memory.
struct Tile {
    lines: Range<usize>,
    within: Range<usize>,
    length: usize,
}

impl Tile {
    #[inline(always)]
    fn copy<T: Copy + Into<f64>>(
        self,
        cells: &[T],
        transpose: bool,
        pitch: usize,
        out: &mut [f64],
    ) {
        for (at, line) in self.lines.enumerate() {
            let source = &cells[line * self.length..][self.within.clone()];
            if transpose {
                // Lines lie too far apart for the CPU to see that they are read in turn.
                let ahead = (line + 16) * self.length;
                prefetch(cells, ahead + self.within.start);
                prefetch(cells, ahead + self.within.end - 1);
                source.iter().enumerate().for_each(|(i, &cell)| out[i * pitch + at] = cell.into());
            } else {
                out[at * pitch..].iter_mut().zip(source).for_each(|(to, &cell)| *to = cell.into());
            }
        }
    }
}
