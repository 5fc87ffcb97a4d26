//! Training, and what depends on the training rows.

use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::{CpRow, Dataset, Population};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

use crate::error::to_exception;
use crate::model::Model;
use crate::run::{run, run_with_progress};
use crate::schema::Schema;
use crate::table::{PyLabelled, PyProximity, PyTable, matrix, optional_slice, vector};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PyShuffles<'py> {
    scoring: Bound<'py, PyAny>,
    seed: u64,
    groups: Option<Vec<u32>>,
}

#[derive(IntoPyObject)]
struct PyImportances<'py> {
    by_tree: Bound<'py, PyArray2<f64>>,
    by_slot: Bound<'py, PyArray2<f64>>,
}

#[derive(IntoPyObject)]
struct PyCpRow {
    cp: f64,
    nsplit: usize,
    rel_error: f64,
    xerror: f64,
    xstd: f64,
}

impl From<CpRow> for PyCpRow {
    fn from(CpRow { cp, n_splits, rel_error, xerror, xstd, .. }: CpRow) -> Self {
        Self { cp, nsplit: n_splits, rel_error, xerror, xstd }
    }
}

#[derive(IntoPyObject)]
pub struct PyFitted {
    model: Model,
    cp_tables: Vec<Vec<PyCpRow>>,
}

#[pyfunction]
#[pyo3(signature = (schema, rows, *, weights, groups, validation, tree, forest, threads, progress))]
#[allow(clippy::too_many_arguments, reason = "Python names them")]
pub fn fit(
    schema: &Bound<'_, Schema>,
    rows: PyLabelled<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    groups: Option<PyReadonlyArray1<'_, u32>>,
    validation: Option<PyLabelled<'_>>,
    tree: &Bound<'_, PyAny>,
    forest: &Bound<'_, PyAny>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<PyFitted> {
    let rows = rows.labelled()?;
    let mut data = Dataset::new(Arc::clone(&schema.get().0), rows.table, rows.targets);
    data.weights = optional_slice(&weights)?;
    data.groups = optional_slice(&groups)?;
    data.validation = validation.as_ref().map(PyLabelled::labelled).transpose()?;
    let (tree, forest) = (depythonize(tree)?, depythonize(forest)?);
    let fitted = run_with_progress(schema.py(), threads, progress, |runner| {
        core::fit(&data, &tree, &forest, runner)
    })?;
    let rows = |table: Vec<CpRow>| table.into_iter().map(PyCpRow::from).collect();
    let cp_tables = fitted.cp_tables.into_iter().map(rows).collect();
    Ok(PyFitted { model: fitted.model.into(), cp_tables })
}

#[pyfunction]
pub fn prune(model: &Bound<'_, Model>, cp: f64) -> PyResult<PyFitted> {
    let inner = &model.get().inner;
    let (pruned, table) = run(model.py(), None, |runner| core::prune(inner, cp, runner))?;
    let cp_tables = vec![table.into_iter().map(PyCpRow::from).collect()];
    Ok(PyFitted { model: pruned.into(), cp_tables })
}

#[pyfunction]
#[pyo3(signature = (schema, rows, *, by_rows, weights, groups, tree, search, threads))]
#[allow(clippy::too_many_arguments, reason = "Python names them")]
pub fn tune<'py>(
    schema: &Bound<'py, Schema>,
    rows: PyLabelled<'_>,
    by_rows: PyLabelled<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    groups: Option<PyReadonlyArray1<'_, u32>>,
    tree: &Bound<'_, PyAny>,
    search: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, rows, by_rows) = (schema.py(), rows.labelled()?, by_rows.labelled()?);
    let mut data = Dataset::new(Arc::clone(&schema.get().0), rows.table, rows.targets);
    data.weights = optional_slice(&weights)?;
    data.groups = optional_slice(&groups)?;
    let (tree, search) = (depythonize(tree)?, depythonize(search)?);
    let tuned = run(py, threads, |runner| core::tune(&data, by_rows, &tree, &search, runner))?;
    Ok(pythonize(py, &tuned)?)
}

/// Draws the trees' bootstrap samples again.
#[pyclass(frozen, module = "forestrs._core")]
pub struct Sampler(pub core::Sampler);

#[derive(IntoPyObject)]
struct PyOutOfBag<'py> {
    slots: Bound<'py, PyArray2<f64>>,
    spreads: Bound<'py, PyArray1<f64>>,
    error_curve: Bound<'py, PyArray1<f64>>,
    tree_weights: Option<Vec<f64>>,
}

#[pymethods]
impl Sampler {
    #[new]
    fn new(
        bootstrap: &Bound<'_, PyAny>,
        n_rows: usize,
        weights: Option<PyReadonlyArray1<'_, f64>>,
        groups: Option<PyReadonlyArray1<'_, u32>>,
        classes: Option<PyReadonlyArray1<'_, u32>>,
    ) -> PyResult<Self> {
        let (groups, classes) = (optional_slice(&groups)?, optional_slice(&classes)?);
        let rows = Population { n_rows, weights: optional_slice(&weights)?, groups, classes };
        core::Sampler::new(depythonize(bootstrap)?, rows).map(Self).map_err(to_exception)
    }

    #[getter]
    fn full_size(&self) -> usize {
        self.0.full_size()
    }

    fn draws<'py>(&self, py: Python<'py>, seed: u32) -> PyResult<Bound<'py, PyArray1<i32>>> {
        vector(py, self.0.draws(seed).map_err(to_exception)?.into_iter().map(|row| row as i32))
    }

    #[pyo3(signature = (model, rows, seeds, *, weighs_trees, threads))]
    fn out_of_bag<'py>(
        &self,
        model: &Bound<'py, Model>,
        rows: PyLabelled<'py>,
        seeds: Vec<u32>,
        weighs_trees: bool,
        threads: Option<usize>,
    ) -> PyResult<PyOutOfBag<'py>> {
        let (py, model, rows) = (model.py(), &model.get().inner, rows.labelled()?);
        let scored = run(py, threads, |runner| {
            let bags = self.0.bags(&seeds, runner)?;
            model.out_of_bag(rows, &bags, weighs_trees, runner)
        })?;
        Ok(PyOutOfBag {
            slots: matrix(py, scored.predictions, model.schema().target.width())?,
            spreads: PyArray1::from_vec(py, scored.spreads),
            error_curve: PyArray1::from_vec(py, scored.error_curve),
            tree_weights: scored.tree_weights,
        })
    }

    #[pyo3(signature = (model, rows, seeds, *, shuffles, threads))]
    fn permutation_importances<'py>(
        &self,
        model: &Bound<'py, Model>,
        rows: PyLabelled<'py>,
        seeds: Vec<u32>,
        shuffles: PyShuffles<'py>,
        threads: Option<usize>,
    ) -> PyResult<PyImportances<'py>> {
        let (py, model, rows) = (model.py(), &model.get().inner, rows.labelled()?);
        let mut own = core::Shuffles::new(depythonize(&shuffles.scoring)?, shuffles.seed);
        own.groups = shuffles.groups.as_deref();
        let found = run(py, threads, |runner| {
            model.permutation_importances(rows, &self.0.bags(&seeds, runner)?, own, runner)
        })?;
        Ok(PyImportances {
            by_tree: matrix(py, found.by_tree, found.n_groups)?,
            by_slot: matrix(py, found.by_slot, model.schema().target.width())?,
        })
    }

    fn proximity<'py>(
        &self,
        model: &Bound<'py, Model>,
        table: PyTable<'py>,
        seeds: Vec<u32>,
        threads: Option<usize>,
    ) -> PyResult<PyProximity<'py>> {
        let (py, model, table) = (model.py(), &model.get().inner, table.table()?);
        let proximity = run(py, threads, |runner| {
            model.out_of_bag_proximity(table, &self.0.bags(&seeds, runner)?, runner)
        })?;
        Ok(PyProximity::new(py, proximity))
    }
}

#[pyfunction]
pub fn tree_seeds(forest_seed: u64, n_trees: usize) -> Vec<u32> {
    core::tree_seeds(forest_seed, n_trees)
}

#[pyfunction]
pub fn default_threads() -> usize {
    core::default_threads()
}

#[pyfunction]
pub fn entropy(weights: Vec<f64>) -> f64 {
    core::entropy(weights.iter().copied())
}
