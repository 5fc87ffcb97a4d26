//! Borrows numpy arrays as core tables, and returns results as arrays.

use forestrs_core::memory::collect;
use forestrs_core::{Cells, Labelled, Order, Proximity, Table};
use numpy::{
    Element, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::to_exception;

/// A contiguous float32 or float64 array.
pub enum Floats<'py> {
    Single(PyReadonlyArrayDyn<'py, f32>),
    Double(PyReadonlyArrayDyn<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Floats<'py> {
    type Error = PyErr;

    // Written out, because a derived one builds an exception for each variant that it tries.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<PyArrayDyn<f32>>() {
            Ok(array) => Self::Single(array.try_readonly()?),
            Err(_) => Self::Double(object.cast::<PyArrayDyn<f64>>()?.try_readonly()?),
        })
    }
}

impl Floats<'_> {
    fn parts(&self) -> PyResult<(Cells<'_>, &[usize], bool)> {
        Ok(match self {
            Self::Single(array) => {
                (Cells::F32(array.as_slice()?), array.shape(), array.is_c_contiguous())
            }
            Self::Double(array) => {
                (Cells::F64(array.as_slice()?), array.shape(), array.is_c_contiguous())
            }
        })
    }
}

/// A compressed sparse matrix.
#[derive(FromPyObject)]
pub struct PySparseCells<'py> {
    values: Floats<'py>,
    indices: PyReadonlyArray1<'py, u32>,
    starts: PyReadonlyArray1<'py, u64>,
    shape: (usize, usize),
    by_rows: bool,
}

/// A 2-D array, or a sparse matrix.
#[derive(FromPyObject)]
pub enum PyTable<'py> {
    Dense(Floats<'py>),
    Sparse(PySparseCells<'py>),
}

impl PyTable<'_> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        let order = |by_rows| if by_rows { Order::Rows } else { Order::Columns };
        let table = match self {
            Self::Dense(array) => match array.parts()? {
                (cells, &[_, n_columns], by_rows) => Table::dense(cells, n_columns, order(by_rows)),
                _ => return Err(PyValueError::new_err("A table must have two dimensions.")),
            },
            Self::Sparse(PySparseCells { values, indices, starts, shape, by_rows }) => {
                Table::sparse(
                    values.parts()?.0,
                    indices.as_slice()?,
                    starts.as_slice()?,
                    *shape,
                    order(*by_rows),
                )
            }
        };
        table.map_err(to_exception)
    }
}

/// A table, and its targets as one flat array.
#[derive(FromPyObject)]
pub struct PyLabelled<'py> {
    table: PyTable<'py>,
    targets: PyReadonlyArray1<'py, f64>,
}

impl PyLabelled<'_> {
    pub fn labelled(&self) -> PyResult<Labelled<'_>> {
        Ok(Labelled { table: self.table.table()?, targets: self.targets.as_slice()? })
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
    pub fn new(py: Python<'py>, proximity: Proximity) -> Self {
        Self {
            values: PyArray1::from_vec(py, proximity.values),
            indices: PyArray1::from_vec(py, proximity.indices),
            starts: PyArray1::from_vec(py, proximity.starts),
        }
    }
}

pub fn optional_slice<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

/// `values` as an array, or else `MemoryError`.
pub fn vector<T: Element>(
    py: Python<'_>,
    values: impl ExactSizeIterator<Item = T>,
) -> PyResult<Bound<'_, PyArray1<T>>> {
    Ok(PyArray1::from_vec(py, collect(values).map_err(to_exception)?))
}

/// `values`, row by row, as an array of `width` columns.
pub fn matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    width: usize,
) -> PyResult<Bound<'_, PyArray2<T>>> {
    let n_rows = values.len() / width;
    PyArray1::from_vec(py, values).reshape([n_rows, width])
}
