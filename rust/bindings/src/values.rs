//! Python values as core values, and back. `forestrs._values` handles the rarer types.

use forestrs_core::{Feature, Label, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};

use crate::run::to_exception;

/// The table cell of one of a column's raw values.
#[inline(always)]
pub fn encode(feature: &Feature, object: &Bound<'_, PyAny>) -> PyResult<f64> {
    // Moving a value, or a result that may hold an error, costs more than finding the usual cell.
    let usual = with_plain(
        object,
        #[inline(always)]
        |value| feature.encode(value).ok(),
    );
    if let Ok(Some(Some(cell))) = usual {
        return Ok(cell);
    }
    with_value(object, &feature.name, |value| feature.encode(value))?.map_err(to_exception)
}

/// Calls `use_value` with the raw value of `object`, which belongs to the column `name`.
#[inline(never)]
fn with_value<R>(
    object: &Bound<'_, PyAny>,
    name: &str,
    use_value: impl Fn(Value<'_>) -> R + Copy,
) -> PyResult<R> {
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if let Some(result) = with_plain(object, use_value)? {
        return Ok(result);
    }
    let plain = PLAIN.import(object.py(), "forestrs._values", "plain")?.call1((object, name))?;
    if let Some(result) = with_plain(&plain, use_value)? {
        return Ok(result);
    }
    let (kind, time): (String, i64) = plain.extract()?;
    Ok(use_value(match &kind[..] {
        "datetime" => Value::Datetime(time),
        "zoned_datetime" => Value::ZonedDatetime(time),
        _ => Value::Duration(time),
    }))
}

/// [`with_value`] for Python's own types, and else `None`.
#[inline(always)]
fn with_plain<R>(
    object: &Bound<'_, PyAny>,
    use_value: impl Fn(Value<'_>) -> R,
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
    } else {
        return Ok(None);
    }))
}

pub fn to_labels(objects: &[Bound<'_, PyAny>], name: &str) -> PyResult<Vec<Label>> {
    let missing = || PyValueError::new_err(format!("A level of '{name}' is missing."));
    objects.iter().map(|object| with_value(object, name, Label::new)?.ok_or_else(missing)).collect()
}

pub fn from_labels(py: Python<'_>, labels: &[Label]) -> PyResult<Vec<Py<PyAny>>> {
    static TIME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let time = |kind: &str, time: i64| {
        TIME.import(py, "forestrs._values", "time_value")?.call1((kind, time))?.into_py_any(py)
    };
    let convert = |label: &Label| match *label {
        Label::Number(number) => number.into_py_any(py),
        Label::Integer(integer) => integer.into_py_any(py),
        Label::Boolean(flag) => flag.into_py_any(py),
        Label::Text(ref text) => text.into_py_any(py),
        Label::Datetime(micros) => time("datetime", micros),
        Label::ZonedDatetime(micros) => time("zoned_datetime", micros),
        Label::Duration(micros) => time("duration", micros),
    };
    labels.iter().map(convert).collect()
}
