//! The schema, as Python builds and reads it.

use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::{Classes, Feature, Kind, Levels, Target, Value};
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::encoder::Encoder;
use crate::error::to_exception;
use crate::frame;
use crate::table::matrix;
use crate::values::{from_labels, to_labels};

const KINDS: [(&str, Kind); 6] = [
    ("number", Kind::Number),
    ("boolean", Kind::Boolean),
    ("date", Kind::Date),
    ("datetime", Kind::Datetime),
    ("zoned_datetime", Kind::ZonedDatetime),
    ("duration", Kind::Duration),
];

#[derive(FromPyObject)]
enum PyKind<'py> {
    Named(pyo3::pybacked::PyBackedStr),
    Levels { labels: Bound<'py, PyList>, is_ordered: bool, novelty: f64 },
}

/// [`Classes`], with Python's values as labels.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct PyClasses<Labels> {
    labels: Labels,
    ranks: Vec<u32>,
    n_declared: u32,
    dtype: String,
}

#[derive(FromPyObject)]
enum PyTarget<'py> {
    Numbers(usize),
    Classes(Vec<PyClasses<Bound<'py, PyList>>>),
}

/// Cells, and warnings about the values that they came from.
#[derive(IntoPyObject)]
struct PyEncoded<Cells> {
    cells: Cells,
    warnings: Vec<String>,
}

#[pyclass(frozen, eq, module = "forestrs._core")]
#[derive(PartialEq)]
pub struct Schema(pub Arc<core::Schema>);

#[pymethods]
impl Schema {
    #[new]
    fn new(
        names: Option<Vec<String>>,
        kinds: Vec<PyKind<'_>>,
        target: PyTarget<'_>,
        target_name: Option<String>,
    ) -> PyResult<Self> {
        let target = match target {
            PyTarget::Numbers(n_outputs) => Target::Numbers(n_outputs),
            PyTarget::Classes(outputs) => {
                let classes = |given: PyClasses<Bound<'_, PyList>>| {
                    let PyClasses { labels, ranks, n_declared, dtype } = given;
                    Ok(Classes { labels: to_labels(&labels, "y")?, ranks, n_declared, dtype })
                };
                Target::Classes(outputs.into_iter().map(classes).collect::<PyResult<_>>()?)
            }
        };
        let mut schema = core::Schema::unnamed(vec![Kind::Number; kinds.len()], target);
        (schema.named, schema.target_name) = (names.is_some(), target_name);
        schema
            .features
            .iter_mut()
            .zip(names.into_iter().flatten())
            .for_each(|(feature, name)| feature.name = name);
        for (feature, kind) in schema.features.iter_mut().zip(kinds) {
            feature.kind = match kind {
                PyKind::Levels { labels, is_ordered, novelty } => {
                    let levels = Levels::new(to_labels(&labels, &feature.name)?);
                    Kind::Categorical(levels.with_order(is_ordered).with_novelty(Some(novelty)))
                }
                PyKind::Named(name) => {
                    let known = KINDS.into_iter().find(|(known, _)| *known == &*name);
                    known.ok_or_else(|| PyValueError::new_err(format!("Unknown kind '{name}'.")))?.1
                }
            };
        }
        Ok(Self(Arc::new(schema)))
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.features.iter().map(|feature| &feature.name[..]).collect()
    }

    #[getter]
    fn named(&self) -> bool {
        self.0.named
    }

    #[getter]
    fn kinds(&self) -> Vec<&str> {
        let kinds = KINDS;
        let name = |feature: &Feature| {
            kinds.iter().find(|(_, kind)| *kind == feature.kind).map(|known| known.0)
        };
        self.0.features.iter().map(|feature| name(feature).unwrap_or("categorical")).collect()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.features.len()
    }

    #[getter]
    fn is_numeric(&self) -> bool {
        self.0.features.iter().all(|feature| matches!(feature.kind, Kind::Number | Kind::Boolean))
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.0.target.n_outputs()
    }

    #[getter]
    fn target_name(&self) -> Option<&str> {
        self.0.target_name.as_deref()
    }

    #[getter]
    fn classes(&self, py: Python<'_>) -> PyResult<Vec<PyClasses<Vec<Py<PyAny>>>>> {
        let convert = |(_, classes): (usize, &Classes)| {
            Ok(PyClasses {
                labels: from_labels(py, &classes.labels)?,
                ranks: classes.ranks.clone(),
                n_declared: classes.n_declared,
                dtype: classes.dtype.clone(),
            })
        };
        self.0.target.classes().map(convert).collect()
    }

    fn levels(&self, py: Python<'_>, feature: usize) -> PyResult<Option<Vec<Py<PyAny>>>> {
        let Kind::Categorical(levels) = &self.feature(feature)?.kind else { return Ok(None) };
        levels.make_room().map_err(to_exception)?;
        from_labels(py, levels.labels()).map(Some)
    }

    /// Each column's number of levels, which is 0 if it is not categorical.
    #[getter]
    fn level_counts(&self) -> Vec<usize> {
        self.0.features.iter().map(|feature| feature.levels().map_or(0, <[_]>::len)).collect()
    }

    /// The positions of the columns whose levels are ordered.
    #[getter]
    fn ordered(&self) -> Vec<usize> {
        self.positions(Feature::is_ordered)
    }

    /// The positions of the columns that the model never reads.
    #[getter]
    fn left_out(&self) -> Vec<usize> {
        self.positions(Feature::is_left_out)
    }

    /// The same schema, in which a categorical column also has these levels.
    fn including(&self, feature: usize, labels: &Bound<'_, PyList>) -> PyResult<Self> {
        let (labels, mut schema) =
            (to_labels(labels, &self.feature(feature)?.name)?, (*self.0).clone());
        if let Kind::Categorical(levels) = &mut schema.features[feature].kind {
            *levels = levels.including(&labels).map_err(to_exception)?;
        }
        Ok(Self(Arc::new(schema)))
    }

    /// The cells of some values of one column. `counts` has the rows of each, if not always one.
    fn encode<'py>(
        &self,
        feature: usize,
        values: &Bound<'py, PyList>,
        counts: Option<PyReadonlyArray1<'py, isize>>,
        is_plain: bool,
    ) -> PyResult<Option<PyEncoded<Bound<'py, PyArray1<f64>>>>> {
        let counts = counts.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let mut encoder = Encoder::new(std::slice::from_ref(self.feature(feature)?), is_plain);
        let Some(cells) = encoder.column(0, values, counts)? else { return Ok(None) };
        let warnings = encoder.warnings(|_| {
            let seen = cells.iter().enumerate().filter(|(_, cell)| !cell.is_nan());
            seen.map(|(at, _)| counts.map_or(1, |counts| counts[at] as usize)).sum()
        });
        Ok(Some(PyEncoded { cells: PyArray1::from_vec(values.py(), cells), warnings }))
    }

    /// The cells of a list of dicts or a dict of lists. `names` are the columns' own, as strings
    /// whose hashes are cached.
    fn encode_builtin<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        names: Vec<Py<PyString>>,
    ) -> PyResult<Option<PyEncoded<Bound<'py, PyArray2<f64>>>>> {
        let (mut encoder, width) = (Encoder::new(&self.0.features, false), self.0.features.len());
        let Some(cells) = encoder.table(table, &names) else { return Ok(None) };
        let warnings = encoder
            .warnings(|at| cells[at..].iter().step_by(width).filter(|cell| !cell.is_nan()).count());
        Ok(Some(PyEncoded { cells: matrix(table.py(), cells, width)?, warnings }))
    }

    /// Encodes a frame's columns, from the model's `first` on, each into one row of `cells`.
    /// Returns the model's positions of those that the general reader must encode.
    fn encode_columns<'py>(
        &self,
        first: usize,
        columns: Vec<Bound<'py, PyAny>>,
        blank: &Bound<'py, PyAny>,
        mut cells: PyReadwriteArray2<'py, f64>,
        threads: Option<usize>,
    ) -> PyResult<Vec<usize>> {
        let fits = cells.shape()[0] == columns.len() && cells.is_c_contiguous();
        let features = self.0.features.get(first..).and_then(|rest| rest.get(..columns.len()));
        let Some(features) = features.filter(|_| fits) else {
            return Err(PyValueError::new_err("The cells do not fit the columns."));
        };
        let left = frame::encode(features, &columns, blank, cells.as_slice_mut()?, threads)?;
        Ok(left.into_iter().map(|position| first + position).collect())
    }

    /// Refuses a column that now holds another kind of value than it did in training.
    fn check_kind(&self, feature: usize, kind: &str) -> PyResult<()> {
        let example = match kind {
            "date" | "datetime" => Value::Datetime(0),
            "zoned_datetime" => Value::ZonedDatetime(0),
            "duration" => Value::Duration(0),
            _ => Value::Number(0.0),
        };
        self.feature(feature)?.encode(example).map(drop).map_err(to_exception)
    }

    fn check_columns(&self, n_columns: usize) -> PyResult<()> {
        self.0.check_columns(n_columns).map_err(to_exception)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Ok(Self(Arc::new(core::Schema::from_bytes(bytes).map_err(to_exception)?)))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyAny>, (Vec<u8>,))> {
        Ok((
            this.get_type().getattr("from_bytes")?,
            (this.get().0.to_bytes().map_err(to_exception)?,),
        ))
    }
}

impl Schema {
    fn positions(&self, is_wanted: impl Fn(&Feature) -> bool) -> Vec<usize> {
        (0..self.0.features.len()).filter(|&at| is_wanted(&self.0.features[at])).collect()
    }

    fn feature(&self, index: usize) -> PyResult<&Feature> {
        self.0.features.get(index).ok_or_else(|| PyIndexError::new_err("No such column."))
    }
}
