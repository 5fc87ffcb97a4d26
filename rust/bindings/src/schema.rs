//! The schema, as Python builds and reads it.

use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::{Classes, Feature, Kind, Levels, Target, Value};
use numpy::{PyArray1, PyArray2};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::builtins::encode_table;
use crate::run::to_exception;
use crate::table::matrix;
use crate::values::{encode, from_labels, to_labels};

const KINDS: [(&str, Kind); 6] = [
    ("number", Kind::Number),
    ("boolean", Kind::Boolean),
    ("date", Kind::Date),
    ("datetime", Kind::Datetime),
    ("zoned_datetime", Kind::ZonedDatetime),
    ("duration", Kind::Duration),
];

/// The name of a kind, or a categorical column's levels.
#[derive(FromPyObject)]
enum PyKind<'py> {
    Named(pyo3::pybacked::PyBackedStr),
    Levels(Vec<Bound<'py, PyAny>>),
}

/// The labels, their declared ranks, the number declared, and the numpy type.
type PyClasses<Label> = (Vec<Label>, Vec<u32>, u32, String);

#[derive(FromPyObject)]
enum PyTarget<'py> {
    Numbers(usize),
    Classes(Vec<PyClasses<Bound<'py, PyAny>>>),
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
                let classes = |(labels, ranks, n_declared, dtype): PyClasses<Bound<'_, PyAny>>| {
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
                PyKind::Levels(levels) => {
                    Kind::Categorical(Levels::new(to_labels(&levels, &feature.name)?))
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
    fn classes(&self, py: Python<'_>) -> PyResult<Vec<PyClasses<Py<PyAny>>>> {
        let convert = |(_, classes): (usize, &Classes)| {
            Ok((
                from_labels(py, &classes.labels)?,
                classes.ranks.clone(),
                classes.n_declared,
                classes.dtype.clone(),
            ))
        };
        self.0.target.classes().map(convert).collect()
    }

    fn levels(&self, py: Python<'_>, feature: usize) -> PyResult<Option<Vec<Py<PyAny>>>> {
        self.feature(feature)?.levels().map(|levels| from_labels(py, levels)).transpose()
    }

    /// The cells of some raw values of one column.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        feature: usize,
        values: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let feature = self.feature(feature)?;
        let cells = values.iter().map(|value| encode(feature, value)).collect::<PyResult<_>>()?;
        Ok(PyArray1::from_vec(py, cells))
    }

    /// `names` are the columns' own, as strings whose hashes are cached.
    fn encode_builtin<'py>(
        &self,
        table: &Bound<'py, PyAny>,
        names: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let cells = encode_table(&self.0.features, table, &names);
        cells.map(|cells| matrix(table.py(), cells, self.0.features.len())).transpose()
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
    fn feature(&self, index: usize) -> PyResult<&Feature> {
        self.0.features.get(index).ok_or_else(|| PyIndexError::new_err("No such column."))
    }
}
