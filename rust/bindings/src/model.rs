//! The fitted model: prediction, and its file.

use std::path::PathBuf;
use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::memory::{collect, gather};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use once_cell::race::OnceBox;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use pythonize::{depythonize, pythonize};

use crate::encoder::Encoder;
use crate::error::to_exception;
use crate::run::run;
use crate::schema::Schema;
use crate::table::{PyLabelled, PyProximity, PyTable, matrix, optional_slice};
use crate::tree::{PyNodes, PyPruningPath, PyTreeSize};

/// One record's slots, its winning classes, and any warnings. A tuple is quicker than named fields.
type Answer = (Vec<f64>, Vec<usize>, Vec<String>);

/// The nodes that each row visits, and where each row's begin.
#[derive(IntoPyObject)]
struct PyPaths<'py> {
    nodes: Bound<'py, PyArray1<i64>>,
    starts: Bound<'py, PyArray1<i64>>,
}

#[pyclass(frozen, module = "forestrs._core")]
pub struct Model {
    pub inner: core::Model,
    /// The column names as Python strings, whose hashes are cached.
    keys: OnceBox<Vec<Py<PyString>>>,
    /// No thread ever waits for another to fill these, which a forked child could not survive.
    public_ids: OnceBox<Vec<Vec<u32>>>,
}

impl From<core::Model> for Model {
    fn from(inner: core::Model) -> Self {
        Self { inner, keys: OnceBox::new(), public_ids: OnceBox::new() }
    }
}

#[pymethods]
impl Model {
    #[getter]
    fn schema(&self) -> Schema {
        Schema(Arc::clone(self.inner.schema()))
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.inner.trees().len()
    }

    #[getter]
    fn n_nodes(&self) -> usize {
        self.inner.n_nodes()
    }

    #[getter]
    fn allows_missing(&self) -> bool {
        self.inner.allows_gaps()
    }

    #[getter]
    fn seen_missing(&self) -> Option<&[u32]> {
        self.inner.seen_missing()
    }

    #[getter]
    fn voting<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.inner.voting())?)
    }

    #[getter]
    fn tree_shares<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_vec(py, self.inner.tree_shares())
    }

    /// Each tree's weight beside the heaviest.
    #[getter]
    fn tree_weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, (0..self.n_trees()).map(|tree| self.inner.tree_weight(tree)))
    }

    /// The slots of each row's prediction.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let slots = run(py, threads, |runner| self.inner.predict(table, runner))?;
        matrix(py, slots, self.inner.schema().target.width())
    }

    /// The position of each row's winning class, for each output.
    fn winners<'py>(
        &self,
        slots: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray2<isize>>> {
        let target = &self.inner.schema().target;
        let rows = slots.as_slice()?.chunks_exact(target.width());
        let n_winners = rows.len() * target.n_outputs();
        let winners =
            rows.flat_map(|slots| self.inner.winners(slots)).map(|winner| winner as isize);
        matrix(slots.py(), gather(winners, n_winners).map_err(to_exception)?, target.n_outputs())
    }

    /// `None` unless the record is a dict or list of Python's own values. It keeps the GIL: the work
    /// is shorter than the wait to get it back.
    fn predict_record(
        &self,
        record: &Bound<'_, PyAny>,
        is_plain: bool,
    ) -> PyResult<Option<Answer>> {
        let schema = self.inner.schema();
        let mut encoder = Encoder::new(&schema.features, is_plain);
        let mut cells = Vec::with_capacity(schema.features.len());
        let encoded = if let Ok(record) = record.cast_exact::<PyDict>() {
            let intern =
                |feature: &core::Feature| PyString::intern(record.py(), &feature.name).unbind();
            let keys =
                self.keys.get_or_init(|| Box::new(schema.features.iter().map(intern).collect()));
            encoder.dict(record, keys, &mut cells)?
        } else if let Ok(record) = record.cast_exact::<PyList>() {
            schema.check_columns(record.len()).map_err(to_exception)?;
            encoder.list(record, &mut cells)?
        } else {
            None
        };
        let Some(()) = encoded else { return Ok(None) };
        let slots = self.inner.predict_row(&cells).map_err(to_exception)?;
        let winners = self.inner.winners(&slots).collect();
        Ok(Some((slots, winners, encoder.warnings(|_| 0))))
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<isize>>> {
        let table = table.table()?;
        let nodes = run(py, threads, |runner| {
            let ids = self.public_ids.get_or_try_init(|| {
                let ids = self.inner.trees().iter().map(|tree| tree.public_ids());
                ids.collect::<core::Result<_>>().map(Box::new)
            })?;
            let (nodes, mut trees) = (self.inner.apply(table, runner)?, ids.iter().cycle());
            collect(
                nodes.iter().map(|&node| trees.next().map_or(0, |ids| ids[node as usize] as isize)),
            )
        })?;
        matrix(py, nodes, self.n_trees())
    }

    fn decision_path<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<PyPaths<'py>> {
        let table = table.table()?;
        let (starts, nodes) = run(py, threads, |runner| self.inner.decision_path(table, runner))?;
        Ok(PyPaths { nodes: PyArray1::from_vec(py, nodes), starts: PyArray1::from_vec(py, starts) })
    }

    fn feature_importances<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(
            py,
            run(py, threads, |runner| self.inner.feature_importances(runner))?,
        ))
    }

    fn proximity<'py>(
        &self,
        py: Python<'py>,
        rows: PyTable<'py>,
        others: PyTable<'py>,
        threads: Option<usize>,
    ) -> PyResult<PyProximity<'py>> {
        let (rows, others) = (rows.table()?, others.table()?);
        let proximity = run(py, threads, |runner| self.inner.proximity(rows, others, runner))?;
        Ok(PyProximity::new(py, proximity))
    }

    #[getter]
    fn has_quantiles(&self) -> bool {
        self.inner.has_quantiles()
    }

    fn with_quantiles(
        &self,
        py: Python<'_>,
        rows: PyLabelled<'_>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (rows, weights) = (rows.labelled()?, optional_slice(&weights)?);
        run(py, threads, |runner| self.inner.with_quantiles(rows, weights, runner)).map(Self::from)
    }

    fn without_quantiles(&self) -> Self {
        self.inner.without_quantiles().into()
    }

    /// Each output's quantiles, row by row.
    fn predict_quantiles<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        q: Vec<f64>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let values = run(py, threads, |runner| self.inner.predict_quantiles(table, &q, runner))?;
        matrix(py, values, q.len())
    }

    #[getter]
    fn has_intervals(&self) -> bool {
        self.inner.has_intervals()
    }

    fn with_intervals(
        &self,
        slots: PyReadonlyArray2<'_, f64>,
        spreads: PyReadonlyArray1<'_, f64>,
        targets: PyReadonlyArray1<'_, f64>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<Self> {
        let (py, slots, spreads) = (slots.py(), slots.as_slice()?, spreads.as_slice()?);
        let (targets, weights) = (targets.as_slice()?, optional_slice(&weights)?);
        run(py, None, |_| self.inner.with_intervals(slots, spreads, targets, weights))
            .map(Self::from)
    }

    /// Each row's lower and upper bound.
    fn predict_interval<'py>(
        &self,
        py: Python<'py>,
        table: PyTable<'py>,
        coverage: f64,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table.table()?;
        let bounds =
            run(py, threads, |runner| self.inner.predict_interval(table, coverage, runner))?;
        matrix(py, bounds, 2)
    }

    fn tree(&self, index: usize) -> PyResult<Self> {
        self.inner.tree(index).map(Self::from).ok_or_else(no_such_tree)
    }

    fn tree_size(&self, index: usize) -> PyResult<PyTreeSize> {
        self.tree_at(index).map(PyTreeSize::of)
    }

    fn tree_nodes<'py>(&self, py: Python<'py>, index: usize) -> PyResult<PyNodes<'py>> {
        PyNodes::of(py, self.tree_at(index)?, self.inner.schema().target.width())
    }

    fn pruning_path<'py>(&self, py: Python<'py>, index: usize) -> PyResult<PyPruningPath<'py>> {
        PyPruningPath::of(py, self.tree_at(index)?)
    }

    fn with_voting(
        &self,
        voting: &Bound<'_, PyAny>,
        tree_weights: Option<Vec<f64>>,
    ) -> PyResult<Self> {
        self.inner
            .with_voting(depythonize(voting)?, tree_weights.as_deref())
            .map(Self::from)
            .map_err(to_exception)
    }

    #[getter]
    fn calibration<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.inner.calibration())?)
    }

    fn with_calibration(&self, calibration: &Bound<'_, PyAny>) -> PyResult<Self> {
        self.inner.with_calibration(depythonize(calibration)?).map(Self::from).map_err(to_exception)
    }

    /// Rows of the trees' averaged slots, as the model would predict them.
    fn calibrate<'py>(
        &self,
        slots: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, rows, width) = (slots.py(), slots.as_array(), self.inner.schema().target.width());
        if rows.ncols() != width {
            let found = rows.ncols();
            return Err(PyValueError::new_err(format!("A row has {width} slots, not {found}.")));
        }
        let mut slots = collect(rows.iter().copied()).map_err(to_exception)?;
        py.detach(|| self.inner.calibrate(&mut slots));
        matrix(py, slots, width)
    }

    /// The position of the positive class, and the probability from which it is predicted.
    #[getter]
    fn threshold(&self) -> Option<(usize, f64)> {
        self.inner.threshold().map(|own| (own.positive, own.probability))
    }

    fn with_threshold(&self, threshold: Option<(usize, f64)>) -> PyResult<Self> {
        let rule =
            threshold.map(|(positive, probability)| core::Threshold { positive, probability });
        self.inner.with_threshold(rule).map(Self::from).map_err(to_exception)
    }

    #[staticmethod]
    #[pyo3(signature = (parts, *, are_batches))]
    fn merge(parts: Vec<Bound<'_, Self>>, are_batches: bool) -> PyResult<Self> {
        let merge = if are_batches { core::Model::merge_batches } else { core::Model::merge };
        merge(parts.iter().map(|part| &part.get().inner)).map(Self::from).map_err(to_exception)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = run(py, None, |runner| self.inner.to_bytes(runner))?;
        PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })
    }

    #[staticmethod]
    #[pyo3(signature = (bytes, shared = false))]
    fn from_bytes(py: Python<'_>, bytes: PyReadonlyArray1<'_, u8>, shared: bool) -> PyResult<Self> {
        let bytes = bytes.as_slice()?;
        let read = if shared { core::Model::from_bytes_shared } else { core::Model::from_bytes };
        run(py, None, |runner| read(bytes, runner)).map(Self::from)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, None, |runner| self.inner.save_with(&path, runner))
    }
}

fn no_such_tree() -> PyErr {
    PyIndexError::new_err("The model has no tree of that number.")
}

impl Model {
    pub fn tree_at(&self, index: usize) -> PyResult<&core::Tree> {
        self.inner.trees().get(index).map(Arc::as_ref).ok_or_else(no_such_tree)
    }
}
