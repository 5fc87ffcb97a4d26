//! A run of one column's rows that lie together in memory, and the loops that encode it.
//!
//! `None` always means that the general reader must take the column.

use forestrs_core::memory::filled;
use forestrs_core::{ColumnEncoder, Value};

/// One bit a row, from the lowest bit of each byte up.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
}

impl Bits<'_> {
    #[inline(always)]
    pub fn is_set(self, row: usize) -> bool {
        let bit = self.offset + row;
        self.bytes[bit / 8] >> (bit % 8) & 1 == 1
    }
}

/// Which rows are missing, whatever values they hold.
#[derive(Clone, Copy)]
pub enum Missing<'a> {
    None,
    /// As in Arrow.
    WhereUnset(Bits<'a>),
    /// As in pandas, with a byte a row.
    WhereTrue(&'a [u8]),
}

impl Missing<'_> {
    #[inline(always)]
    fn has(self, row: usize) -> bool {
        match self {
            Self::None => false,
            Self::WhereUnset(bits) => !bits.is_set(row),
            Self::WhereTrue(flags) => flags[row] != 0,
        }
    }

    /// Sets each cell to `cell` of its row, or to NaN. The cells are those from row `first` on.
    #[inline(always)]
    fn fill(
        self,
        first: usize,
        cells: &mut [f64],
        mut cell: impl FnMut(usize) -> Option<f64>,
    ) -> Option<()> {
        for (row, own) in (first..).zip(cells) {
            *own = if self.has(row) { f64::NAN } else { cell(row)? };
        }
        Some(())
    }

    /// Sets the cells of missing rows to NaN, without a branch on each.
    fn blank(self, first: usize, cells: &mut [f64]) {
        if !matches!(self, Self::None) {
            for (row, cell) in (first..).zip(cells) {
                let nan = u64::from(self.has(row)).wrapping_neg();
                *cell = f64::from_bits(cell.to_bits() & !nan | f64::NAN.to_bits() & nan);
            }
        }
    }
}

pub struct Chunk<'a> {
    pub n_rows: usize,
    pub missing: Missing<'a>,
    pub values: Box<dyn Values + 'a>,
}

impl Chunk<'_> {
    /// Encodes as many rows as there are `cells`, from row `first` on.
    pub fn fill(&self, first: usize, cells: &mut [f64], encoder: &mut ColumnEncoder) -> Option<()> {
        self.values.fill(self.missing, first, cells, encoder)
    }

    fn cell(&self, row: usize, encoder: &mut ColumnEncoder) -> Option<f64> {
        let mut cell = [f64::NAN];
        (row < self.n_rows).then(|| self.fill(row, &mut cell, encoder))??;
        Some(cell[0])
    }
}

/// The values of a chunk, in one of the layouts below.
pub trait Values: Sync {
    fn fill(
        &self,
        missing: Missing,
        first: usize,
        cells: &mut [f64],
        encoder: &mut ColumnEncoder,
    ) -> Option<()>;

    /// Whether the rows hold their own text.
    fn are_text(&self) -> bool {
        false
    }
}

/// Numbers, booleans or times.
pub struct Scalars<F> {
    /// Any value of their sort.
    pub example: Value<'static>,
    pub value: F,
}

impl<F: Fn(usize) -> Option<Value<'static>> + Sync> Values for Scalars<F> {
    fn fill(
        &self,
        missing: Missing,
        first: usize,
        cells: &mut [f64],
        encoder: &mut ColumnEncoder,
    ) -> Option<()> {
        if encoder.takes_as_number(self.example) {
            Missing::None.fill(first, cells, |row| (self.value)(row).map(Value::number))?;
            missing.blank(first, cells);
            return Some(());
        }
        // Times as levels are rare, and must lie within the range of Python's own.
        matches!(self.example, Value::Number(_)).then_some(())?;
        missing.fill(first, cells, |row| encoder.value((self.value)(row)?))
    }
}

/// Gives the bytes from the start of a row's text to the end of its buffer, and the text's length.
pub struct Texts<F>(pub F);

impl<'a, F: Fn(usize) -> Option<(&'a [u8], usize)> + Sync> Values for Texts<F> {
    fn fill(
        &self,
        missing: Missing,
        first: usize,
        cells: &mut [f64],
        encoder: &mut ColumnEncoder,
    ) -> Option<()> {
        missing.fill(
            first,
            cells,
            #[inline(always)]
            |row| {
                let (bytes, len) = self.0(row)?;
                encoder.text(bytes, len)
            },
        )
    }

    fn are_text(&self) -> bool {
        true
    }
}

/// Each row holds the position of one of the `entries`, or a negative code if it is missing.
pub struct Coded<'a, Code> {
    pub codes: &'a [Code],
    pub entries: Chunk<'a>,
}

impl<Code: Copy + Sync + TryInto<usize>> Values for Coded<'_, Code> {
    fn fill(
        &self,
        missing: Missing,
        first: usize,
        cells: &mut [f64],
        encoder: &mut ColumnEncoder,
    ) -> Option<()> {
        // Entries are encoded ahead only if that costs less than the rows do. One always is, so
        // that entries of the wrong sort are noticed even if no row has one.
        let n_entries = self.entries.n_rows;
        let n_ahead = if n_entries <= cells.len() { n_entries } else { 1 };
        let mut ahead = filled(f64::NAN, n_ahead).ok()?;
        self.entries.fill(0, &mut ahead, &mut encoder.for_categories())?;
        missing.fill(first, cells, |row| {
            let Ok(entry) = self.codes[row].try_into() else { return Some(f64::NAN) };
            // An unseen level is encoded again for each of its rows, which counts them.
            let known = ahead.get(entry).copied().filter(|cell| !cell.is_nan());
            known.or_else(|| self.entries.cell(entry, encoder))
        })
    }
}
