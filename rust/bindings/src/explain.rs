//! Explanations, and a table's fingerprint.

use forestrs_core as core;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;

use crate::model::Model;
use crate::run::run;
use crate::table::{PyTable, matrix};

type CreditsAndBase<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>);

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

    /// The slots of each row's interactions: of these pairs of columns, or else of all.
    fn interactions<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        pairs: Option<Vec<[usize; 2]>>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let credits = run(py, threads, |runner| match &pairs {
            Some(pairs) => self.0.pair_interactions(table, pairs, runner),
            None => self.0.interactions(table, runner),
        })?;
        matrix(py, credits, self.0.base_values().len())
    }

    /// The slots of each pair's mean absolute interaction.
    fn mean_abs_interactions<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let means = run(py, threads, |runner| self.0.mean_abs_interactions(table, runner))?;
        matrix(py, means, self.0.base_values().len())
    }

    /// The slots of each cell's interventional credit, and the base values. Nothing is prepared.
    #[staticmethod]
    fn against<'py>(
        py: Python<'py>,
        model: &Model,
        table: PyTable<'py>,
        background: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<CreditsAndBase<'py>> {
        let (table, background) = (table.table()?, background.table()?);
        let why =
            run(py, threads, |runner| model.inner.explain_against(table, background, runner))?;
        let credits = matrix(py, why.credits, why.base_values.len())?;
        Ok((credits, PyArray1::from_vec(py, why.base_values)))
    }
}

#[pyfunction]
pub fn fingerprint(py: Python<'_>, table: PyTable<'_>, threads: Option<usize>) -> PyResult<u64> {
    let table = table.table()?;
    run(py, threads, |runner| table.fingerprint(runner))
}

#[pyfunction]
pub fn unordered_fingerprint(
    py: Python<'_>,
    table: PyTable<'_>,
    threads: Option<usize>,
) -> PyResult<u64> {
    let table = table.table()?;
    run(py, threads, |runner| table.unordered_fingerprint(runner))
}
