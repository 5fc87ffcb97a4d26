//! Python's own values as core values, and back.
//!
//! `forestrs._input.scalars` turns every other type into one of these. A time is a tuple of its
//! kind and its microseconds, which is read only where Python says that it made them.

use forestrs_core::memory::{Headroom, reserved};
use forestrs_core::{Label, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString};

use crate::error::to_exception;

/// Calls `use_value` with the raw value of `object`. `None` if it is of none of Python's own types.
#[inline(always)]
pub fn with_builtin<R>(
    object: &Bound<'_, PyAny>,
    use_value: impl FnOnce(Value<'_>) -> R,
) -> PyResult<Option<R>> {
    Ok(Some(if let Ok(number) = object.cast_exact::<PyFloat>() {
        use_value(Value::Number(number.value()))
    } else if object.is_exact_instance_of::<PyInt>() {
        match object.extract::<i64>().map(i128::from).or_else(|_| object.extract()) {
            Ok(whole) => use_value(Value::Integer(whole)),
            // One beyond float64 is refused as infinite, with its column's name.
            Err(_) => use_value(Value::Number(object.extract().unwrap_or(f64::INFINITY))),
        }
    } else if object.is_none() {
        use_value(Value::Missing)
    } else if let Ok(text) = object.cast_exact::<PyString>().or_else(|_| object.cast()) {
        use_value(Value::Text(text.to_str()?))
    } else if let Ok(flag) = object.cast::<PyBool>() {
        use_value(Value::Boolean(flag.is_true()))
    } else if let Ok(number) = object.cast::<PyFloat>() {
        use_value(Value::Number(number.value()))
    } else {
        return Ok(None);
    }))
}

/// [`with_builtin`], for a value that `forestrs._input.scalars.plain` returned.
pub fn with_plain<R>(
    object: &Bound<'_, PyAny>,
    mut use_value: impl FnMut(Value<'_>) -> R,
) -> PyResult<R> {
    if let Some(result) = with_builtin(object, &mut use_value)? {
        return Ok(result);
    }
    let (kind, time): (Bound<'_, PyString>, i64) = object.extract()?;
    Ok(use_value(match kind.to_str()? {
        "datetime" => Value::Datetime(time),
        "zoned_datetime" => Value::ZonedDatetime(time),
        _ => Value::Duration(time),
    }))
}

pub fn to_labels(objects: &Bound<'_, PyList>, name: &str) -> PyResult<Vec<Label>> {
    let missing = || PyValueError::new_err(format!("A level of '{name}' is missing."));
    let (mut labels, mut headroom) =
        (reserved(objects.len()).map_err(to_exception)?, Headroom::default());
    for object in objects {
        headroom.spend(1).map_err(to_exception)?;
        labels.push(with_plain(&object, Label::new)?.ok_or_else(missing)?);
    }
    Ok(labels)
}

pub fn from_labels(py: Python<'_>, labels: &[Label]) -> PyResult<Vec<Py<PyAny>>> {
    let convert = |label: &Label| match *label {
        Label::Number(number) => number.into_py_any(py),
        Label::Integer(integer) => integer.into_py_any(py),
        Label::Boolean(flag) => flag.into_py_any(py),
        Label::Text(ref text) => text.into_py_any(py),
        Label::Datetime(micros) => ("datetime", micros).into_py_any(py),
        Label::ZonedDatetime(micros) => ("zoned_datetime", micros).into_py_any(py),
        Label::Duration(micros) => ("duration", micros).into_py_any(py),
    };
    labels.iter().map(convert).collect()
}
