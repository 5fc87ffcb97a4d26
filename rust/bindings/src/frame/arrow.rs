//! Columns that Polars and pyarrow lend through Arrow's C stream interface.

use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{Array, ArrayReader};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;
use bytemuck::Pod;
use forestrs_core::Value;
use forestrs_core::memory::Headroom;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::chunk::{Bits, Chunk, Missing, Scalars, Texts, Values};
use super::fixed::Fixed;

/// Takes the arrays out of a capsule that `__arrow_c_stream__` has just made.
pub fn import(capsule: &Bound<'_, PyCapsule>) -> Option<Vec<ArrayData>> {
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream")).ok()?;
    #[allow(unsafe_code)]
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`, and no other thread has this one.
    // The stream is moved out and marked as released, so the capsule does not release it again.
    let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) }.ok()?;
    // An extension type, such as a period, means something else than what it is stored as.
    let field = reader.field();
    if field.extension_type_name().is_some() || !is_flat(field.data_type()) {
        return None;
    }
    let (mut arrays, mut headroom) = (Vec::new(), Headroom::default());
    for array in reader {
        headroom.spend(8).ok()?;
        arrays.try_reserve(1).ok()?;
        arrays.push(array.ok()?.to_data());
    }
    Some(arrays)
}

/// Others are not worth importing. Nor is a dictionary of numbers, which may be an extension's.
fn is_flat(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, entries) => entries.is_string(),
        other => other.is_string() || other.is_primitive() || *other == DataType::Boolean,
    }
}

pub fn chunk(array: &ArrayData) -> Option<Chunk<'_>> {
    let (bytes, offset) = (array.buffers().first()?.as_slice(), array.offset());
    let fixed = Fixed { bytes, rows: offset..offset + array.len() };
    let values: Box<dyn Values> = match array.data_type() {
        DataType::Boolean => {
            let value = move |row| Some(Value::Boolean(Bits { bytes, offset }.is_set(row)));
            Box::new(Scalars { example: Value::Number(0.0), value })
        }
        DataType::Utf8 => texts::<i32>(array, fixed)?,
        DataType::LargeUtf8 => texts::<i64>(array, fixed)?,
        DataType::Utf8View => views(array, &fixed)?,
        DataType::Dictionary(codes, _) => {
            fixed.codes(codes, chunk(array.child_data().first()?)?)?
        }
        other => fixed.scalars(other)?,
    };
    let missing = array.nulls().map_or(Missing::None, |nulls| {
        Missing::WhereUnset(Bits { bytes: nulls.validity(), offset: nulls.offset() })
    });
    Some(Chunk { n_rows: array.len(), missing, values })
}

/// Texts that lie end to end. There is a start for each, and one more for the end of the last.
fn texts<'a, Start: Pod + Sync + TryInto<usize>>(
    array: &'a ArrayData,
    mut starts: Fixed<'a>,
) -> Option<Box<dyn Values + 'a>> {
    starts.rows.end += 1;
    let (starts, bytes) = (starts.items::<Start>()?, array.buffers().get(1)?.as_slice());
    Some(Box::new(Texts(move |row: usize| {
        let (start, end) = (starts[row].try_into().ok()?, starts[row + 1].try_into().ok()?);
        Some((bytes.get(start..)?, usize::checked_sub(end, start)?))
    })))
}

/// Each row has 16 bytes: four for its length, and then a short text or the place of a long one.
fn views<'a>(array: &'a ArrayData, views: &Fixed<'a>) -> Option<Box<dyn Values + 'a>> {
    let (views, buffers) = (views.items::<[u8; 16]>()?, &array.buffers()[1..]);
    Some(Box::new(Texts(move |row: usize| {
        let view = ByteView::from(u128::from_le_bytes(views[row]));
        let bytes = match view.length {
            ..=MAX_INLINE_VIEW_LEN => &views[row..].as_flattened()[4..],
            _ => buffers.get(view.buffer_index as usize)?.get(view.offset as usize..)?,
        };
        Some((bytes, view.length as usize))
    })))
}
