//! Encoding rows, predicting them, and choosing their classes.

use std::mem::MaybeUninit;

use forestrs_core::{self as core, Cells, Order, Runner, Table};

use crate::arguments::{fill, input, output};
use crate::error::{Error, Result, Status, guard};
use crate::model::{Model, opened};
use crate::value::Value;

/// A table from C, once it is known to have the model's number of columns.
///
/// # Safety
/// That of [`input`], for `n_rows * n_columns` items.
unsafe fn rows<'a, T>(
    model: &core::Model,
    start: *const T,
    (n_rows, n_columns): (usize, usize),
    name: &str,
) -> Result<&'a [T]> {
    model.schema().check_columns(n_columns)?;
    // SAFETY: The caller vouches for the array. A product that saturates is refused as too long.
    unsafe { input(start, n_rows.saturating_mul(n_columns), name) }
}

/// The cells of whole rows of raw values.
///
/// # Safety
/// That of [`Value::as_core`], for each value.
unsafe fn encode(model: &core::Model, values: &[Value]) -> Result<Vec<f64>> {
    let features = &model.schema().features;
    let mut cells = Vec::new();
    cells.try_reserve_exact(values.len()).map_err(core::Error::from)?;
    for (row, values) in values.chunks_exact(features.len()).enumerate() {
        for (feature, value) in features.iter().zip(values) {
            // SAFETY: The caller vouches for the value's text.
            let value = unsafe { value.as_core(&feature.name) };
            let cell = value.and_then(|value| Ok(feature.encode(value)?));
            cells.push(cell.map_err(|error| error.at(format_args!("Row {row}")))?);
        }
    }
    Ok(cells)
}

/// Predicts whole rows of cells into C's array.
///
/// # Safety
/// That of [`output`], for `slots` and `capacity`.
unsafe fn predict(
    model: &core::Model,
    cells: Cells<'_>,
    threads: usize,
    slots: *mut f64,
    capacity: usize,
) -> Result<()> {
    let schema = model.schema();
    let table = Table::dense(cells, schema.features.len(), Order::Rows)?;
    let n_slots = table.n_rows().saturating_mul(schema.target.width());
    // SAFETY: The caller vouches for the array.
    let slots = unsafe { output(slots, capacity, n_slots, "slots") }?;
    let mut runner = if threads == 0 { Runner::default() } else { Runner::with_threads(threads) };
    fill(slots, model.predict(table, &mut runner)?);
    Ok(())
}

/// Predicts one row or a batch of raw values. `values` holds row after row, each in the order of
/// the model's columns. An unseen level counts as missing.
///
/// Writes `n_rows * width` numbers to `slots`, row after row: each class's probability, or one
/// number for each output. They have the same bits as in Python, in any batch and on any threads.
///
/// `threads` is the most threads to use. 1 keeps the work on the calling thread, and 0 means all
/// the cores, capped by `OMP_NUM_THREADS`. A small batch never leaves the calling thread.
///
/// Fails with `FORESTRS_STATUS_INVALID_DATA` if `n_columns` is not the model's, or if a value does
/// not suit its column's kind, is infinite, or is missing where the model refuses that.
///
/// # Safety
/// `values` must point to `n_rows * n_columns` values, and `slots` to room for `capacity` numbers.
/// Each text value must point to its `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_predict(
    model: Option<&Model>,
    values: *const Value,
    n_rows: usize,
    n_columns: usize,
    threads: usize,
    slots: *mut f64,
    capacity: usize,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        // SAFETY: The caller vouches for the array.
        let values = unsafe { rows(model, values, (n_rows, n_columns), "values") }?;
        // SAFETY: The caller vouches for the text.
        let cells = unsafe { encode(model, values) }?;
        // SAFETY: The caller vouches for the array.
        unsafe { predict(model, Cells::F64(&cells), threads, slots, capacity) }
    })
}

/// Like `forestrs_predict`, but from ready cells, which are not copied first. A cell is a number, a
/// time's microseconds, a level's position, or NaN for a missing value. A categorical column's cell
/// that is none of its positions fails with `FORESTRS_STATUS_INVALID_DATA`.
///
/// # Safety
/// `cells` must point to `n_rows * n_columns` cells, and `slots` to room for `capacity` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_predict_f64(
    model: Option<&Model>,
    cells: *const f64,
    n_rows: usize,
    n_columns: usize,
    threads: usize,
    slots: *mut f64,
    capacity: usize,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        // SAFETY: The caller vouches for the array.
        let cells = unsafe { rows(model, cells, (n_rows, n_columns), "cells") }?;
        // SAFETY: The caller vouches for the array.
        unsafe { predict(model, Cells::F64(cells), threads, slots, capacity) }
    })
}

/// Like `forestrs_predict_f64`, but from float32 cells. Those are too coarse for most times.
///
/// # Safety
/// `cells` must point to `n_rows * n_columns` cells, and `slots` to room for `capacity` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_predict_f32(
    model: Option<&Model>,
    cells: *const f32,
    n_rows: usize,
    n_columns: usize,
    threads: usize,
    slots: *mut f64,
    capacity: usize,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        // SAFETY: The caller vouches for the array.
        let cells = unsafe { rows(model, cells, (n_rows, n_columns), "cells") }?;
        // SAFETY: The caller vouches for the array.
        unsafe { predict(model, Cells::F32(cells), threads, slots, capacity) }
    })
}

/// Turns raw values, laid out as for `forestrs_predict`, into the `n_rows * n_columns` cells that
/// `forestrs_predict_f64` takes. A missing value or an unseen level becomes NaN.
///
/// Fails with `FORESTRS_STATUS_INVALID_DATA` if `n_columns` is not the model's, or if a value does
/// not suit its column's kind. Infinite and missing values are refused only by a prediction.
///
/// # Safety
/// `values` must point to `n_rows * n_columns` values, and `cells` to room for `capacity` cells.
/// Each text value must point to its `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_encode(
    model: Option<&Model>,
    values: *const Value,
    n_rows: usize,
    n_columns: usize,
    cells: *mut f64,
    capacity: usize,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        // SAFETY: The caller vouches for the array.
        let values = unsafe { rows(model, values, (n_rows, n_columns), "values") }?;
        // SAFETY: The caller vouches for the array.
        let cells = unsafe { output(cells, capacity, values.len(), "cells") }?;
        // SAFETY: The caller vouches for the text.
        fill(cells, unsafe { encode(model, values) }?);
        Ok(())
    })
}

/// Chooses classes from predicted `slots`, as Python's `predict` does. The most probable class
/// wins, and a tie goes to the one that was declared first, which need not be the first slot.
/// If a threshold was stored in the model, that decides instead.
///
/// Writes `n_rows * n_outputs` positions to `winners`, row after row. `forestrs_model_class` gives
/// the class at a position.
///
/// Fails with `FORESTRS_STATUS_INVALID_ARGUMENT` for a regressor, or if `width` is not the model's.
///
/// # Safety
/// `slots` must point to `n_rows * width` numbers, and `winners` to room for `capacity` positions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_winners(
    model: Option<&Model>,
    slots: *const f64,
    n_rows: usize,
    width: usize,
    winners: *mut usize,
    capacity: usize,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        let target = &model.schema().target;
        if !target.classifies() {
            return Err(Error::argument("model", "has no classes. Its slots are its predictions"));
        }
        if width != target.width() {
            let problem = format!("is {width}, but the model's is {}", target.width());
            return Err(Error::argument("width", &problem));
        }
        // SAFETY: The caller vouches for the array.
        let slots = unsafe { input(slots, n_rows.saturating_mul(width), "slots") }?;
        // SAFETY: The caller vouches for the array.
        let winners = unsafe { output(winners, capacity, n_rows * target.n_outputs(), "winners") }?;
        fill(winners, slots.chunks_exact(width).flat_map(|row| model.winners(row)));
        Ok(())
    })
}
