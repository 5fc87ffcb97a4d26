//! Encodes records, columns and tables that are made of Python's own values.
//!
//! Each method gives `None` for anything else, which Python then converts and passes again.

use std::collections::BTreeMap;

use forestrs_core::memory::reserved;
use forestrs_core::{Feature, Unseen};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use crate::error::to_exception;
use crate::values::{with_builtin, with_plain};

pub struct Encoder<'a> {
    features: &'a [Feature],
    /// Whether Python has converted the values, so that a tuple is a time.
    is_plain: bool,
    /// By column, for those that had a level to miss.
    unseen: BTreeMap<usize, Unseen>,
}

impl<'a> Encoder<'a> {
    pub fn new(features: &'a [Feature], is_plain: bool) -> Self {
        Self { features, is_plain, unseen: BTreeMap::new() }
    }

    /// The cell of a value that stands in `n_rows` rows of a column.
    #[inline(always)]
    fn cell(
        &mut self,
        at: usize,
        object: &Bound<'_, PyAny>,
        n_rows: impl FnOnce() -> usize,
    ) -> PyResult<Option<f64>> {
        // Moving a value, or a result that may hold an error, costs more than finding the usual cell.
        let feature = &self.features[at];
        let usual = with_builtin(
            object,
            #[inline(always)]
            |value| feature.encode(value).ok(),
        );
        match usual {
            Ok(Some(Some(cell))) if !cell.is_nan() || object.is_none() => Ok(Some(cell)),
            _ => self.unusual_cell(at, object, n_rows()),
        }
    }

    #[inline(never)]
    fn unusual_cell(
        &mut self,
        at: usize,
        object: &Bound<'_, PyAny>,
        n_rows: usize,
    ) -> PyResult<Option<f64>> {
        let feature = &self.features[at];
        if feature.is_left_out() {
            return Ok(Some(f64::NAN));
        }
        let encode = |value: forestrs_core::Value<'_>| {
            let cell = feature.encode(value)?;
            if cell.is_nan() && feature.levels().is_some() {
                self.unseen.entry(at).or_default().note(feature, value, n_rows)?;
            }
            Ok(cell)
        };
        let cell = match self.is_plain {
            true => Some(with_plain(object, encode)?),
            false => with_builtin(object, encode)?,
        };
        cell.transpose().map_err(to_exception)
    }

    /// The cells of a column's values. `counts` has the rows of each, unless that is always one.
    pub fn column(
        &mut self,
        at: usize,
        values: &Bound<'_, PyList>,
        counts: Option<&[isize]>,
    ) -> PyResult<Option<Vec<f64>>> {
        let mut cells = reserved(values.len()).map_err(to_exception)?;
        for (place, value) in values.iter().enumerate() {
            let n_rows = || counts.map_or(1, |counts| counts[place] as usize);
            let Some(cell) = self.cell(at, &value, n_rows)? else { return Ok(None) };
            cells.push(cell);
        }
        Ok(Some(cells))
    }

    /// Adds the cells of a list in column order, which must be as long as a row.
    #[inline(always)]
    pub fn list(
        &mut self,
        record: &Bound<'_, PyList>,
        cells: &mut Vec<f64>,
    ) -> PyResult<Option<()>> {
        for (at, value) in record.iter().enumerate() {
            let Some(cell) = self.cell(at, &value, || 1)? else { return Ok(None) };
            cells.push(cell);
        }
        Ok(Some(()))
    }

    /// Adds the cells of a dict by column name. `names` are strings whose hashes are cached.
    #[inline(always)]
    pub fn dict<'py>(
        &mut self,
        record: &Bound<'py, PyDict>,
        names: &[Py<PyString>],
        cells: &mut Vec<f64>,
    ) -> PyResult<Option<()>> {
        for (at, name) in names.iter().enumerate() {
            let cell = match record.get_item(name)? {
                Some(value) => self.cell(at, &value, || 1)?,
                None => self.features[at].is_left_out().then_some(f64::NAN),
            };
            let Some(cell) = cell else { return Ok(None) };
            cells.push(cell);
        }
        Ok(Some(()))
    }

    /// The cells, row by row, of a list of dicts or a dict of lists. A table with a fault gives
    /// `None` too, and the general reader names it.
    pub fn table(&mut self, table: &Bound<'_, PyAny>, names: &[Py<PyString>]) -> Option<Vec<f64>> {
        if let Ok(records) = table.cast_exact::<PyList>() {
            records.get_item(0).ok()?.cast_exact::<PyDict>().ok()?;
            let mut cells = reserved(records.len().checked_mul(names.len())?).ok()?;
            for record in records {
                self.dict(record.cast_exact().ok()?, names, &mut cells).ok()??;
            }
            return Some(cells);
        }
        let table = table.cast_exact::<PyDict>().ok()?;
        let list = |name| table.get_item(name).ok()??.cast_into_exact::<PyList>().ok();
        let lists: Vec<_> = names.iter().map(list).collect::<Option<_>>()?;
        let n_rows = lists.first()?.len();
        if n_rows == 0 || lists.iter().any(|list| list.len() != n_rows) {
            return None;
        }
        let mut cells = reserved(n_rows.checked_mul(names.len())?).ok()?;
        for row in 0..n_rows {
            for (at, list) in lists.iter().enumerate() {
                cells.push(self.cell(at, &list.get_item(row).ok()?, || 1).ok()??);
            }
        }
        Some(cells)
    }

    /// What to say of the unseen levels. `count_seen` gives a column's rows that have a known one.
    pub fn warnings(&self, count_seen: impl Fn(usize) -> usize) -> Vec<String> {
        let warning = |(&at, unseen): (&usize, &Unseen)| {
            unseen.warning(&self.features[at], || count_seen(at))
        };
        self.unseen.iter().filter_map(warning).collect()
    }
}
