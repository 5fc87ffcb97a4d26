//! Columns of Python's objects. Reading those needs the GIL, so the calling thread encodes them.
//!
//! They are read through lists, whose references keep them alive if another thread replaces them.

use forestrs_core::memory::filled;
use forestrs_core::{ColumnEncoder, Feature, Unseen, Value};
use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PySlice};

use crate::values::with_builtin;

/// The general reader refuses integers from about here on.
const HUGE: f64 = 8e307;
/// The most objects whose cells are remembered.
const MOST_REMEMBERED: usize = 1 << 14;
/// An array is listed in parts whose objects stay in the cache until the list is freed.
const PART_ROWS: usize = 1024;

/// Whether `given` is for [`fill`].
pub fn are_in(given: &Bound<'_, PyAny>) -> bool {
    given.is_exact_instance_of::<PyList>() || given.is_instance_of::<PyUntypedArray>()
}

/// Writes the cells of a list or an array, in which `blank` is missing too. `None` if it is unusual.
pub fn fill<'py>(
    feature: &Feature,
    given: &Bound<'py, PyAny>,
    blank: &Bound<'py, PyAny>,
    cells: &mut [f64],
) -> Option<Unseen> {
    let n_levels = feature.levels().map_or(0, <[_]>::len);
    let n_places = (64 * n_levels).min(cells.len() / 4).min(MOST_REMEMBERED).next_power_of_two();
    let remembered = filled(None, n_places).ok()?;
    let mut reader = Reader { encoder: ColumnEncoder::new(feature)?, blank, remembered };
    if let Ok(list) = given.cast_exact() {
        reader.fill(list, cells)?;
    } else {
        let py = given.py();
        for (first, cells) in (0..).step_by(PART_ROWS).zip(cells.chunks_mut(PART_ROWS)) {
            let part = given.get_item(PySlice::new(py, first, first + PART_ROWS as isize, 1));
            let list = part.ok()?.call_method0(intern!(py, "tolist")).ok()?;
            reader.fill(list.cast_exact().ok()?, cells)?;
        }
    }
    Some(reader.encoder.finish())
}

struct Reader<'a, 'py> {
    encoder: ColumnEncoder<'a>,
    blank: &'a Bound<'py, PyAny>,
    /// pandas' readers make few objects of each text, so most rows find their cell by an address.
    /// Holding on to the object keeps any other from getting that address. The length is a power
    /// of two.
    remembered: Vec<Option<(Bound<'py, PyAny>, f64)>>,
}

impl<'py> Reader<'_, 'py> {
    fn fill(&mut self, list: &Bound<'py, PyList>, cells: &mut [f64]) -> Option<()> {
        let (mut objects, mask) = (list.iter(), self.remembered.len() - 1);
        let (mut has_stored, mut has_found) = (false, false);
        for cell in cells {
            let object = objects.next()?;
            let place = &mut self.remembered[scattered(object.as_ptr().addr()) & mask];
            if let Some((_, known)) = place.as_ref().filter(|(known, _)| known.is(&object)) {
                (*cell, has_found) = (*known, true);
                continue;
            }
            let encoded = with_builtin(
                &object,
                #[inline(always)]
                |value| match value {
                    Value::Number(number) if number.abs() >= HUGE => None,
                    _ => self.encoder.value(value),
                },
            );
            *cell = encoded.ok()?.unwrap_or_else(|| object.is(self.blank).then_some(f64::NAN))?;
            // Each row of an unseen level must be counted.
            if !cell.is_nan() {
                (*place, has_stored) = (Some((object, *cell)), true);
            }
        }
        // Where each row has its own object, remembering them only fills the cache.
        if has_stored && !has_found {
            self.remembered.truncate(1);
        }
        objects.next().is_none().then_some(())
    }
}

/// Fibonacci hashing, since addresses share their lowest bits.
fn scattered(address: usize) -> usize {
    ((address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}
