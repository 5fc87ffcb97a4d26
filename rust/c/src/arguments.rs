//! Checks of the pointers, lengths and positions that C passes.

use std::mem::MaybeUninit;

use crate::error::{Error, Result, Status};

/// Refuses a NULL pointer.
pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    #[cfg(test)]
    crate::tests::panic_if_asked();
    pointer.ok_or_else(|| Error::argument(name, "is NULL"))
}

/// The item at a position that C gave.
pub(crate) fn item<T>(
    items: impl IntoIterator<Item = T>,
    position: usize,
    name: &str,
) -> Result<T> {
    let out_of_range = || Error::argument(name, &format!("is {position}, which is out of range"));
    items.into_iter().nth(position).ok_or_else(out_of_range)
}

/// Refuses what can be no array: NULL, a misaligned pointer, or a length beyond all memory.
fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    required((!start.is_null()).then_some(()), name)?;
    if !start.is_aligned() {
        return Err(Error::argument(name, &format!("is not aligned to {} bytes", align_of::<T>())));
    }
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(Error::argument(name, "is said to be longer than any array can be"));
    }
    Ok(())
}

/// An array that the call reads.
///
/// # Safety
/// Unless it is NULL, `start` must point to `len` items that do not change during `'a`.
pub(crate) unsafe fn input<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check_array(start, len, name)?;
    // SAFETY: The pointer and the length are checked, and the caller vouches for the items.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// The first `len` items of an array that the call writes.
///
/// # Safety
/// Unless it is NULL, `start` must point to room for `capacity` items, which nothing else uses
/// during `'a`.
pub(crate) unsafe fn output<'a, T>(
    start: *mut T,
    capacity: usize,
    len: usize,
    name: &str,
) -> Result<&'a mut [MaybeUninit<T>]> {
    if len == 0 {
        return Ok(&mut []);
    }
    check_array(start, len, name)?;
    if capacity < len {
        let message = format!("`{name}` needs room for {len} items, but `capacity` is {capacity}.");
        return Err(Error::new(Status::BufferTooSmall, &message));
    }
    // SAFETY: The pointer is checked, and `len` is within the room that the caller vouches for.
    Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
}

/// Writes `items` into an array from [`output`].
pub(crate) fn fill<T>(array: &mut [MaybeUninit<T>], items: impl IntoIterator<Item = T>) {
    for (place, item) in array.iter_mut().zip(items) {
        place.write(item);
    }
}
