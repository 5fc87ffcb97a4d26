//! Python values as core values, and back. `forestrs._values` handles the rarer types.

use forestrs_core::{Label, Value};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyString};

/// Calls `use_value` with the raw value of `object`, which belongs to the column `name`.
#[inline(always)]
pub fn with_value<R>(
    object: &Bound<'_, PyAny>,
    name: &str,
    use_value: impl FnOnce(Value<'_>) -> R,
) -> PyResult<R> {
    match plain_value(object)? {
        Some(value) => Ok(use_value(value)),
        None => with_rare_value(object, name, use_value),
    }
}

#[cold]
fn with_rare_value<R>(
    object: &Bound<'_, PyAny>,
    name: &str,
    use_value: impl FnOnce(Value<'_>) -> R,
) -> PyResult<R> {
    static PLAIN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let plain = PLAIN.import(object.py(), "forestrs._values", "plain")?.call1((object, name))?;
    if let Some(value) = plain_value(&plain)? {
        return Ok(use_value(value));
    }
    let (kind, time): (String, i64) = plain.extract()?;
    Ok(use_value(match &kind[..] {
        "datetime" => Value::Datetime(time),
        "zoned_datetime" => Value::ZonedDatetime(time),
        _ => Value::Duration(time),
    }))
}

#[inline(always)]
fn plain_value<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Option<Value<'a>>> {
    Ok(Some(if let Ok(number) = object.cast_exact::<PyFloat>() {
        Value::Number(number.value())
    } else if object.is_exact_instance_of::<PyInt>() {
        let whole = object.extract::<i64>().map(i128::from).or_else(|_| object.extract());
        // One beyond float64 is refused as infinite, with its column's name.
        whole.map_or_else(
            |_| Value::Number(object.extract().unwrap_or(f64::INFINITY)),
            Value::Integer,
        )
    } else if object.is_none() {
        Value::Missing
    } else if let Ok(text) = object.cast_exact::<PyString>().or_else(|_| object.cast()) {
        Value::Text(text.to_str()?)
    } else if let Ok(flag) = object.cast::<PyBool>() {
        Value::Boolean(flag.is_true())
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
