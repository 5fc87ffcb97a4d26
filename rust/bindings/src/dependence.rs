//! Partial dependence, and each row's own curve.

use forestrs_core::GridColumn;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::model::Model;
use crate::run::run;
use crate::table::{PyTable, optional_slice};

/// Each column's position, and the cells that it is set to.
type PyGrid = Vec<(usize, Vec<f64>)>;

fn columns(grid: &PyGrid) -> Vec<GridColumn<'_>> {
    grid.iter().map(|(feature, cells)| GridColumn { feature: *feature, cells }).collect()
}

#[pyfunction]
pub fn partial_dependence<'py>(
    model: &Bound<'py, Model>,
    table: PyTable<'py>,
    grid: PyGrid,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, model, table) = (model.py(), &model.get().inner, table.table()?);
    let (grid, weights) = (columns(&grid), optional_slice(&weights)?);
    let means = run(py, threads, |runner| model.partial_dependence(table, &grid, weights, runner))?;
    Ok(PyArray1::from_vec(py, means))
}

#[pyfunction]
pub fn individual_dependence<'py>(
    model: &Bound<'py, Model>,
    table: PyTable<'py>,
    grid: PyGrid,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, model, table, grid) = (model.py(), &model.get().inner, table.table()?, columns(&grid));
    let curves = run(py, threads, |runner| model.individual_dependence(table, &grid, runner))?;
    Ok(PyArray1::from_vec(py, curves))
}
