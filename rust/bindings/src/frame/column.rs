//! A column as Python hands it over, kept alive while threads read it.

use arrow_data::ArrayData;
use arrow_schema::{DataType, TimeUnit};
use forestrs_core::memory::reserved;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyCapsule, PyList};

use super::arrow;
use super::chunk::{Chunk, Missing, Texts};
use super::fixed::Fixed;

/// A contiguous numpy array as bytes, with what pandas keeps beside it.
#[derive(FromPyObject)]
pub struct PyNumpyColumn<'py> {
    data: PyReadonlyArray1<'py, u8>,
    dtype: PyBackedStr,
    is_zoned: bool,
    missing: Option<PyReadonlyArray1<'py, u8>>,
    entries: Option<Bound<'py, PyAny>>,
}

pub enum Column<'py> {
    Arrow(Vec<ArrayData>),
    /// With the entries that its values are codes of, if it has any.
    Numpy(PyNumpyColumn<'py>, Option<Box<Self>>),
    /// Entries that are Python's strings.
    Strings(Vec<PyBackedStr>),
}

impl<'py> Column<'py> {
    pub fn open(given: &Bound<'py, PyAny>) -> Option<Self> {
        if let Ok(capsule) = given.cast::<PyCapsule>() {
            return arrow::import(capsule).map(Self::Arrow);
        }
        if let Ok(list) = given.cast_exact::<PyList>() {
            let mut strings = reserved(list.len()).ok()?;
            for item in list {
                strings.push(item.extract().ok()?);
            }
            return Some(Self::Strings(strings));
        }
        let column: PyNumpyColumn = given.extract().ok()?;
        let entries = match &column.entries {
            Some(entries) => Some(Box::new(Self::open(entries)?)),
            None => None,
        };
        Some(Self::Numpy(column, entries))
    }

    pub fn chunks(&self) -> Option<Vec<Chunk<'_>>> {
        match self {
            Self::Arrow(arrays) => arrays.iter().map(arrow::chunk).collect(),
            Self::Numpy(column, entries) => Some(vec![column.chunk(entries.as_deref())?]),
            Self::Strings(strings) => {
                let text = |row: usize| Some((strings[row].as_bytes(), strings[row].len()));
                let values = Box::new(Texts(text));
                Some(vec![Chunk { n_rows: strings.len(), missing: Missing::None, values }])
            }
        }
    }
}

impl PyNumpyColumn<'_> {
    fn chunk<'a>(&'a self, entries: Option<&'a Column>) -> Option<Chunk<'a>> {
        let (bytes, data_type) = (self.data.as_slice().ok()?, self.data_type()?);
        let n_rows = bytes.len() / data_type.primitive_width().unwrap_or(1);
        let fixed = Fixed { bytes, rows: 0..n_rows };
        let values = match entries {
            Some(entries) => {
                let [entries] = entries.chunks()?.try_into().ok()?;
                fixed.codes(&data_type, entries)?
            }
            None => fixed.scalars(&data_type)?,
        };
        let missing = match &self.missing {
            Some(flags) => Missing::WhereTrue(flags.as_slice().ok()?.get(..n_rows)?),
            None => Missing::None,
        };
        Some(Chunk { n_rows, missing, values })
    }

    /// Arrow's name for the numpy type.
    fn data_type(&self) -> Option<DataType> {
        let unit = |unit: &str| match unit {
            "s]" => Some(TimeUnit::Second),
            "ms]" => Some(TimeUnit::Millisecond),
            "us]" => Some(TimeUnit::Microsecond),
            "ns]" => Some(TimeUnit::Nanosecond),
            _ => None,
        };
        let own_order = if cfg!(target_endian = "little") { '<' } else { '>' };
        Some(match self.dtype.strip_prefix([own_order, '|'])? {
            "b1" => DataType::Boolean,
            "i1" => DataType::Int8,
            "i2" => DataType::Int16,
            "i4" => DataType::Int32,
            "i8" => DataType::Int64,
            "u1" => DataType::UInt8,
            "u2" => DataType::UInt16,
            "u4" => DataType::UInt32,
            "u8" => DataType::UInt64,
            "f4" => DataType::Float32,
            "f8" => DataType::Float64,
            time => match time.split_once('[')? {
                ("M8", rest) => {
                    DataType::Timestamp(unit(rest)?, self.is_zoned.then(|| "UTC".into()))
                }
                ("m8", rest) => DataType::Duration(unit(rest)?),
                _ => return None,
            },
        })
    }
}
