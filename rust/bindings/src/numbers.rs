//! The command line's quick way through a column of plain numbers. Python's `float` would take
//! longer than all the rest of reading a file.

use forestrs_core::memory::reserved;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::error::to_exception;

/// From here on, float64 no longer holds every whole number.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

#[derive(IntoPyObject)]
pub struct PyParsed<'py> {
    values: Bound<'py, PyArray1<f64>>,
    are_integers: bool,
}

fn finite(text: &str) -> Option<f64> {
    text.parse::<f64>().ok().filter(|value| value.is_finite())
}

/// The numbers in `blocks` of NUL-separated cells, with NaN for those among `missing`. `None` if any
/// cell needs a closer look: it is not a finite number, or may be a code or a long identifier.
#[pyfunction]
pub fn parse_numbers<'py>(
    py: Python<'py>,
    blocks: Vec<PyBackedStr>,
    n_rows: usize,
    missing: Vec<String>,
) -> PyResult<Option<PyParsed<'py>>> {
    let mut values = reserved(n_rows).map_err(to_exception)?;
    let cells = blocks.iter().flat_map(|block| block.split(['\0'])).map(str::trim_ascii);
    let parsed = py.detach(|| parse(cells, &missing, &mut values));
    Ok(parsed.map(|are_integers| PyParsed { values: PyArray1::from_vec(py, values), are_integers }))
}

/// Adds the cells to `values`, and tells whether all are written as integers.
fn parse<'a>(
    cells: impl Iterator<Item = &'a str>,
    missing: &[String],
    values: &mut Vec<f64>,
) -> Option<bool> {
    // A mark such as -999 must be looked for in every cell, and the others only where parsing fails.
    let is_missing = |cell: &str| missing.iter().any(|mark| mark == cell);
    let has_numeric_mark = missing.iter().any(|mark| finite(mark).is_some());
    let mut are_integers = true;
    for cell in cells {
        let Some(value) = finite(cell).filter(|_| !(has_numeric_mark && is_missing(cell))) else {
            values.push(is_missing(cell).then_some(f64::NAN)?);
            continue;
        };
        let is_integer = cell.bytes().all(|byte| !matches!(byte, b'.' | b'e' | b'E'));
        if is_integer && (value.abs() >= FIRST_INEXACT || (cell.starts_with('0') && cell != "0")) {
            return None;
        }
        are_integers &= is_integer;
        values.push(value);
    }
    Some(are_integers)
}
