//! Trees from scikit-learn.

use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::BinaryNodes;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;

use crate::error::to_exception;
use crate::model::Model;
use crate::schema::Schema;
use crate::table::vector;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PyBinaryNodes<'py> {
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    feature: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, bool>,
    weight: PyReadonlyArray1<'py, f64>,
    rows: PyReadonlyArray1<'py, f64>,
    impurity: PyReadonlyArray1<'py, f64>,
    value: PyReadonlyArray1<'py, f64>,
}

impl PyBinaryNodes<'_> {
    fn borrow(&self) -> PyResult<BinaryNodes<'_>> {
        Ok(BinaryNodes {
            left: self.left.as_slice()?,
            right: self.right.as_slice()?,
            feature: self.feature.as_slice()?,
            threshold: self.threshold.as_slice()?,
            unknown_left: self.missing_left.as_slice()?,
            weight: self.weight.as_slice()?,
            rows: self.rows.as_slice()?,
            impurity: self.impurity.as_slice()?,
            value: self.value.as_slice()?,
        })
    }
}

#[pyfunction]
#[pyo3(signature = (schema, trees, *, criterion, stores_summaries))]
pub fn import_trees(
    schema: &Schema,
    trees: Vec<PyBinaryNodes<'_>>,
    criterion: &Bound<'_, PyAny>,
    stores_summaries: bool,
) -> PyResult<Model> {
    let trees = trees.iter().map(PyBinaryNodes::borrow).collect::<PyResult<Vec<_>>>()?;
    let model = core::Model::from_binary_trees(
        Arc::clone(&schema.0),
        &trees,
        depythonize(criterion)?,
        stores_summaries,
    );
    model.map(Model::from).map_err(to_exception)
}

/// For each threshold, the largest float64 that is at most that once rounded to float32.
#[pyfunction]
pub fn before_rounding<'py>(
    thresholds: PyReadonlyArray1<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    vector(thresholds.py(), thresholds.as_slice()?.iter().copied().map(core::before_rounding))
}
