//! Explanations, and the parts of proximities and fingerprints.

use forestrs_core as core;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;

use crate::model::Model;
use crate::run::run;
use crate::table::{PyTable, matrix};

#[pyclass(frozen, module = "forestrs._core")]
pub struct Explainer(core::Explainer);

#[pymethods]
impl Explainer {
    #[new]
    fn new(model: &Model, method: &Bound<'_, PyAny>, threads: Option<usize>) -> PyResult<Self> {
        let attribution = depythonize(method)?;
        run(method.py(), threads, |runner| core::Explainer::new(&model.inner, attribution, runner))
            .map(Self)
    }

    #[getter]
    fn base_values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.base_values())
    }

    /// The slots of each cell's credit, row by row.
    fn explain<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let credits = run(py, threads, |runner| self.0.explain(table, runner))?;
        matrix(py, credits, self.0.base_values().len())
    }
}

/// A sparse matrix, by rows.
#[derive(IntoPyObject)]
pub struct PyProximity<'py> {
    values: Bound<'py, PyArray1<f64>>,
    indices: Bound<'py, PyArray1<u32>>,
    starts: Bound<'py, PyArray1<u64>>,
}

impl<'py> PyProximity<'py> {
    pub fn new(py: Python<'py>, proximity: core::Proximity) -> Self {
        Self {
            values: PyArray1::from_vec(py, proximity.values),
            indices: PyArray1::from_vec(py, proximity.indices),
            starts: PyArray1::from_vec(py, proximity.starts),
        }
    }
}

#[pyfunction]
pub fn fingerprint(py: Python<'_>, table: PyTable<'_>, threads: Option<usize>) -> PyResult<u64> {
    let table = table.table()?;
    run(py, threads, |runner| table.fingerprint(runner))
}
