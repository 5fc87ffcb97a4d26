//! Tables made of Python's own lists and dicts, as a service gets them from JSON.

use forestrs_core::Feature;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::values::encode;

/// The cells, row by row, of a list of dicts or a dict of lists. `None` for any other table, and
/// for one with a fault, which the general reader will name.
pub fn encode_table(
    features: &[Feature],
    table: &Bound<'_, PyAny>,
    names: &[Bound<'_, PyAny>],
) -> Option<Vec<f64>> {
    let (columns, mut cells) = (features.iter().zip(names), Vec::new());
    if let Ok(records) = table.cast_exact::<PyList>() {
        records.get_item(0).ok()?.cast_exact::<PyDict>().ok()?;
        cells.try_reserve_exact(records.len().checked_mul(features.len())?).ok()?;
        for record in records {
            let record = record.cast_exact::<PyDict>().ok()?;
            for (feature, name) in columns.clone() {
                cells.push(encode(feature, &record.get_item(name).ok()??).ok()?);
            }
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
    cells.try_reserve_exact(n_rows.checked_mul(features.len())?).ok()?;
    for row in 0..n_rows {
        for (feature, list) in features.iter().zip(&lists) {
            cells.push(encode(feature, &list.get_item(row).ok()?).ok()?);
        }
    }
    Some(cells)
}
