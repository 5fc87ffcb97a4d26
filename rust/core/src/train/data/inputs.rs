//! The table that a tree splits, both as codes and as raw values.

use super::column::{Column, Scale};
use super::sample::Sample;
use crate::error::Result;
use crate::memory::{gather, probe};
use crate::table::Table;
use crate::ties::heaviest;
use crate::tree::Helpers;

/// The searches read codes. Thresholds and the missing-value policies need the raw values.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub table: Table<'a>,
    pub columns: &'a [Column],
    /// The table's row for each row of the columns, if they hold only some.
    pub table_rows: Option<&'a [u32]>,
    /// A second copy of wide columns, with each row's codes side by side. Usually empty.
    pub by_row: &'a [Column],
    /// The trees that impute missing values. Empty unless the policy infers them.
    pub helpers: &'a Helpers,
    /// Whether any column is categorical or lacks a value. If none is, the searches skip those
    /// cases.
    pub has_levels_or_missing: bool,
}

impl<'a> Inputs<'a> {
    /// `columns` encode the whole of `table`.
    pub fn new(table: Table<'a>, columns: &'a [Column], helpers: &'a Helpers) -> Self {
        let is_irregular =
            |column: &Column| column.has_missing || matches!(column.scale, Scale::Levels);
        let has_levels_or_missing = columns.iter().any(is_irregular);
        Self { table, columns, table_rows: None, by_row: &[], helpers, has_levels_or_missing }
    }

    #[inline(always)]
    pub fn column(&self, feature: u32) -> &'a Column {
        &self.columns[feature as usize]
    }

    /// The columns of up to four features, the last repeated if need be.
    #[inline(always)]
    pub fn lanes(&self, features: &[u32]) -> [&'a Column; 4] {
        let column = |lane: usize| self.column(features[lane.min(features.len() - 1)]);
        [column(0), column(1), column(2), column(3)]
    }

    /// Whether the columns lie apart and outgrow the cache, so that prefetching pays.
    #[inline]
    pub fn is_uncached(&self) -> bool {
        let codes = &self.columns[0].codes;
        self.columns.len() * codes.len() > 1 << 20
            && !codes.is_interleaved()
            && !self.table.is_sparse()
    }

    /// Starts to fetch the codes of the columns that come next, where they are unlikely to be
    /// cached.
    #[inline(always)]
    pub fn prefetch_codes(&self, samples: &[Sample], features: &[u32]) {
        // Beyond this many rows, a gather overlaps its own cache misses.
        let samples = &samples[..samples.len().min(128)];
        if !features.is_empty() && self.is_uncached() {
            for &feature in features {
                let codes = self.column(feature).codes.reader();
                samples.iter().for_each(|sample| codes.prefetch(sample.row as usize));
            }
        }
    }

    /// Where a row of the columns is in the table.
    #[inline]
    pub fn table_row(&self, row: u32) -> u32 {
        self.table_rows.map_or(row, |rows| rows[row as usize])
    }

    /// A raw value; NaN if it is missing.
    #[inline]
    pub fn cell(&self, row: u32, feature: u32) -> f64 {
        self.table.get(self.table_row(row) as usize, feature as usize)
    }

    /// The value that a column's helper tree predicts for a row; NaN if it has no helper.
    pub fn infer(&self, row: u32, feature: u32) -> f64 {
        self.helpers.infer(feature, &|other| self.cell(row, other))
    }

    /// The weighted mean or mode of the samples that know a column; NaN if none does.
    pub fn fill_value(&self, samples: &[Sample], feature: u32) -> Result<f64> {
        let cells = samples.iter().map(|sample| (self.cell(sample.row, feature), sample.weight));
        let known = cells.filter(|(cell, _)| !cell.is_nan());
        if let Scale::Levels = self.column(feature).scale {
            let mut known = gather(known, samples.len())?;
            probe(size_of_val(&known[..]))?; // for the sort
            known.sort_by(|a, b| a.0.total_cmp(&b.0));
            let levels = known.chunk_by(|a, b| a.0 == b.0);
            let weighed = levels.map(|rows| (rows[0].0, rows.iter().map(|row| row.1).sum::<f64>()));
            return Ok(heaviest(weighed).unwrap_or(f64::NAN));
        }
        let (mut sum, mut weight, mut low, mut high) = (0.0, 0.0, f64::NAN, f64::NAN);
        for (cell, cell_weight) in known {
            (sum, weight) = (sum + cell * cell_weight, weight + cell_weight);
            (low, high) = (low.min(cell), high.max(cell));
        }
        // Rounding or overflow must not carry the mean outside the values. Adding 0 drops the sign
        // of a zero, which `max` and `min` leave to the CPU.
        Ok((sum / weight).max(low).min(high) + 0.0)
    }
}
