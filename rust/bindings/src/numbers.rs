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

/// The numbers in `blocks` of NUL-separated cells, with NaN for those among `missing`. `None` if any
/// cell needs a closer look: it is not a finite number, or may be a code or a long identifier.
#[pyfunction]
pub fn parse_numbers<'py>(
    py: Python<'py>,
    blocks: Vec<PyBackedStr>,
    n_rows: usize,
    missing: Vec<String>,
) -> PyResult<Option<PyParsed<'py>>> {
    let (mut values, mut are_integers) = (reserved(n_rows).map_err(to_exception)?, true);
    for cell in blocks.iter().flat_map(|block| block.split('\0')).map(str::trim) {
        if missing.iter().any(|mark| mark == cell) {
            values.push(f64::NAN);
            continue;
        }
        let Some(value) = cell.parse::<f64>().ok().filter(|value| value.is_finite()) else {
            return Ok(None);
        };
        let is_integer =
            cell.bytes().skip(1).all(|byte| byte.is_ascii_digit()) && !cell.starts_with('.');
        if is_integer && (value.abs() >= FIRST_INEXACT || (cell.starts_with('0') && cell != "0")) {
            return Ok(None);
        }
        are_integers &= is_integer;
        values.push(value);
    }
    Ok(Some(PyParsed { values: PyArray1::from_vec(py, values), are_integers }))
}
