//! The inner loop of a stable partition, with no branch and no bounds check.

use std::ops::Range;

/// Deals the last `right.len()` of `items` to two sides, keeping their order. Those for which
/// `goes_right` is true fill `right` from its start, and the others fill `items` from its start.
/// Returns how many went right. Beyond the dealt items, both slices hold leftovers.
///
/// A branch on `goes_right` would often be mispredicted. So each item is written to both sides,
/// and only the side that keeps it moves on.
///
/// # Panics
/// If `right` is longer than `items`.
#[inline(always)]
pub(crate) fn partition<T: Copy>(
    items: &mut [T],
    right: &mut [T],
    mut goes_right: impl FnMut(&T) -> bool,
) -> usize {
    let first = items.len().checked_sub(right.len()).expect("more places than items");
    let (Range { start: mut to_left, end }, first_right) =
        (items.as_mut_ptr_range(), right.as_mut_ptr());
    let (mut next, mut to_right) = (to_left.wrapping_add(first), first_right);
    // Each turn moves `next` on by one item, and also exactly one of `to_left` and `to_right`.
    while next != end {
        // SAFETY: `next` started within `items`, and has not reached their end.
        let item = unsafe { next.read() };
        let step = usize::from(goes_right(&item)).wrapping_neg() & size_of::<T>();
        // SAFETY: `to_left` started at the first of `items`, and never passes `next`.
        unsafe { to_left.write(item) };
        // SAFETY: there are `right.len()` turns, so `to_right` has moved fewer times than that.
        unsafe { to_right.write(item) };
        next = next.wrapping_add(1);
        to_left = to_left.wrapping_add(1).wrapping_byte_sub(step);
        to_right = to_right.wrapping_byte_add(step);
    }
    // SAFETY: `to_right` has moved from `first_right` by whole items, at most to the end of
    // `right`.
    unsafe { to_right.offset_from_unsigned(first_right) }
}
