//! Columns of Python's objects. Reading those needs the GIL, so the calling thread encodes them.

use forestrs_core::memory::filled;
use forestrs_core::{ColumnEncoder, Feature, Unseen, Value};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::values::with_builtin;

/// The general reader refuses integers from about here on.
const HUGE: f64 = 8e307;
/// The most objects whose cells are remembered.
const MOST_REMEMBERED: usize = 1 << 14;

/// Writes the cells of a list, in which `blank` is missing too. `None` if the list is unusual.
pub fn fill(
    feature: &Feature,
    list: &Bound<'_, PyList>,
    blank: &Bound<'_, PyAny>,
    cells: &mut [f64],
) -> Option<Unseen> {
    let mut encoder = ColumnEncoder::new(feature)?;
    // pandas' readers make few objects of each text, so most rows find their cell by an address.
    // Holding on to the object keeps any other from getting that address.
    let n_levels = feature.levels().map_or(0, <[_]>::len);
    let n_places = (64 * n_levels).min(cells.len() / 4).min(MOST_REMEMBERED).next_power_of_two();
    let mut remembered: Vec<Option<(Bound<PyAny>, f64)>> = filled(None, n_places).ok()?;
    let mut objects = list.iter();
    for cell in cells {
        let object = objects.next()?;
        let place = &mut remembered[scattered(object.as_ptr().addr()) & (n_places - 1)];
        if let Some((_, known)) = place.as_ref().filter(|(known, _)| known.is(&object)) {
            *cell = *known;
            continue;
        }
        let encoded = with_builtin(
            &object,
            #[inline(always)]
            |value| match value {
                Value::Number(number) if number.abs() >= HUGE => None,
                _ => encoder.value(value),
            },
        );
        *cell = encoded.ok()?.unwrap_or_else(|| object.is(blank).then_some(f64::NAN))?;
        // Each row of an unseen level must be counted.
        if !cell.is_nan() {
            *place = Some((object, *cell));
        }
    }
    objects.next().is_none().then(|| encoder.finish())
}

/// Fibonacci hashing, since addresses share their lowest bits.
fn scattered(address: usize) -> usize {
    ((address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize
}
