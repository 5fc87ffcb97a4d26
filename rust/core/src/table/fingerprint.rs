//! Recognises a table without keeping it.

use super::{Order, Table};
use crate::error::Result;
use crate::kernels::with_simd;
use crate::parallel::Runner;
use crate::random::{Purpose, Random};

/// The side of the squares that a table is read in.
const TILE: usize = 1024;

impl Table<'_> {
    /// A hash of the shape and the cells. Changing one cell always changes it. The order, precision
    /// and sparsity in which the cells are stored do not.
    pub fn fingerprint(&self, runner: &mut Runner<'_>) -> Result<u64> {
        self.hash(|row| Random::new(row as u64, Purpose::Root).bits() | 1, runner)
    }

    /// A [fingerprint](Table::fingerprint) that stays the same if a column's cells trade places, as
    /// they do when the rows are shuffled.
    pub fn unordered_fingerprint(&self, runner: &mut Runner<'_>) -> Result<u64> {
        Ok(self.hash(|_| 1, runner)?.wrapping_add(self.n_rows() as u64))
    }

    fn hash(&self, row_key: impl Fn(usize) -> u64 + Sync, runner: &mut Runner<'_>) -> Result<u64> {
        // It is the sum of each cell's bits times an odd key for its row and one for its column,
        // so cells may come in any order, and zeros may be skipped.
        let column_key = |column: usize| Random::new(column as u64, Purpose::Features).bits() | 1;
        let by_rows = self.order() == Order::Rows;
        let line_key = |at| if by_rows { row_key(at) } else { column_key(at) };
        let cell_key = |at| if by_rows { column_key(at) } else { row_key(at) };
        let (n_rows, n_columns) = (self.n_rows(), self.n_columns());
        let (n_lines, length) = if by_rows { (n_rows, n_columns) } else { (n_columns, n_rows) };

        let sparse_line = |line| {
            let terms = self.stored(line).map(|(at, cell)| term(cell, cell_key(at as usize)));
            sum(terms).wrapping_mul(line_key(line))
        };
        let dense_tile = |(first_line, first): (usize, usize)| {
            let (within, mut cells) = (first..length.min(first + TILE), [0.0; TILE]);
            let keys: Vec<u64> = within.clone().map(cell_key).collect();
            let mut total = 0u64;
            with_simd!(_simd => for line in (first_line..n_lines).take(TILE) {
                let (own, within) = (line..line + 1, within.clone());
                let (rows, columns) = if by_rows { (own, within) } else { (within, own) };
                self.copy_block(rows, columns, self.order(), TILE, &mut cells);
                let terms = cells.iter().zip(&keys).map(|(&cell, &key)| term(cell, key));
                total = total.wrapping_add(sum(terms).wrapping_mul(line_key(line)));
            });
            total
        };
        let firsts = |len: usize| (0..len).step_by(TILE);
        let parts = runner.run(n_rows as f64 * n_columns as f64, |job| match self.is_sparse() {
            true => job.map(firsts(n_lines), |(): &mut (), first| {
                Ok(sum((first..n_lines).take(TILE).map(sparse_line)))
            }),
            false => job.map(
                firsts(n_lines).flat_map(|line| firsts(length).map(move |first| (line, first))),
                |(): &mut (), corner| Ok(dense_tile(corner)),
            ),
        })?;
        Ok(sum(parts.into_iter().chain([row_key(n_rows), column_key(n_columns)])))
    }
}

#[inline(always)]
fn term(cell: f64, key: u64) -> u64 {
    // Adding 0 makes -0 into 0. Round numbers have no low bits, which a product needs.
    let bits = if cell.is_nan() { f64::NAN } else { cell + 0.0 }.to_bits();
    (bits ^ bits >> 32 ^ bits >> 52).wrapping_mul(key)
}

#[inline(always)]
fn sum(terms: impl Iterator<Item = u64>) -> u64 {
    terms.fold(0, u64::wrapping_add)
}
