//! 32-bit keys that order as numbers do, so that a packed node can test a cell with one integer
//! comparison: a row goes right if its cell's key exceeds the node's *limit*.
//!
//! **Numbers.** A key is a float32's position among all float32 values. A cell is rounded up to
//! one, and a threshold down. The keys then agree with `cell > threshold`, except when the cell is
//! no float32 and its key is the next after the threshold's. Only then must the walker compare the
//! true values.
//!
//! **Missing values, and columns of few levels.** The node has a bit for each such value, which is
//! set if it goes left. The cell's key is [`ZERO`], which is the top bit alone, and the cell also
//! has a *shift* that brings its bit of the node to the top of the limit. A set bit makes the limit
//! at least `ZERO`, so the row goes left. A clear bit makes it less, so the row goes right.
//!
//! **Columns of many levels.** The key names the level, and the walker looks it up in a set.

/// The key of the spare cell, which starts each row. It exceeds no limit, so it never goes right.
pub(crate) const LOWEST: u32 = 0;
/// The spare cell's shift. Like that of a missing cell, it is not 0, which sends a walk to the box
/// of a boxed split.
pub(crate) const SPARE_SHIFT: u8 = 1;
/// The key of 0, and of every cell that is decided by a bit of the node.
pub(crate) const ZERO: u32 = 1 << 31;
/// The most levels that have a bit each in a node. The bit that is left stays clear, so that no
/// limit is just below [`ZERO`], which would look like a test in doubt.
pub(crate) const FEW_LEVELS: usize = 31;

/// [`ZERO`] plus or minus the bits of the magnitude, by the sign. Both zeros get the same key.
#[inline(always)]
fn of_single(single: f32) -> u32 {
    let (magnitude, sign) = (single.to_bits() & !ZERO, (single.to_bits() as i32 >> 31) as u32);
    ZERO.wrapping_add((magnitude ^ sign).wrapping_sub(sign))
}

/// The key of the least float32 that is not below `cell`, or [`ZERO`] if it is missing.
#[inline(always)]
pub(crate) fn of_number(cell: f64) -> u32 {
    let key = of_single(cell as f32).wrapping_add(u32::from(f64::from(cell as f32) < cell));
    if cell.is_nan() { ZERO } else { key }
}

/// The key of one of many levels: its position plus 1, or 0 if it is missing.
#[inline(always)]
pub(crate) fn of_level(cell: f64) -> u32 {
    if cell.is_nan() { 0 } else { (cell as u32).wrapping_add(1) }
}

/// The key of the greatest float32 that is not above `threshold`.
#[inline]
pub(super) fn of_threshold(threshold: f64) -> u32 {
    of_single(threshold as f32) - u32::from(f64::from(threshold as f32) > threshold)
}

/// What a threshold's key leaves out: how many float64 values it lies from the key's float32.
/// `None` if that is too many to count, as it is beyond the range of float32.
#[inline]
pub(super) fn remainder(threshold: f64, key: u32) -> Option<u32> {
    let distance = threshold.to_bits().wrapping_sub(to_threshold(key, 0).to_bits());
    i32::try_from(distance as i64).ok().map(i32::cast_unsigned)
}

/// The threshold that has this key and [`remainder`].
#[inline]
pub(super) fn to_threshold(key: u32, remainder: u32) -> f64 {
    let single = f32::from_bits(key.abs_diff(ZERO) | !key & ZERO);
    f64::from_bits(f64::from(single).to_bits().wrapping_add_signed(remainder.cast_signed().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_order_cells_or_are_adjacent() {
        let sizes =
            [0.0, 5e-324, 1e-46, 1e-45, 0.1, 1.0, 1.0 + 1e-9, 1.0 + 2e-9, 3.4e38, 1e39, 1e300];
        let near = |x: f64| [x, x.next_up(), f64::from(x as f32), -x, -f64::from(x as f32)];
        let values: Vec<f64> = sizes.into_iter().flat_map(near).collect();
        for (&cell, &threshold) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let (key, limit) = (of_number(cell), of_threshold(threshold));
            let is_in_doubt = key == limit + 1 && f64::from(cell as f32) != cell;
            match remainder(threshold, limit) {
                Some(rest) => assert_eq!(to_threshold(limit, rest).to_bits(), threshold.to_bits()),
                None => assert!(!(1e-37..1e38).contains(&threshold.abs()), "{threshold}"),
            }
            assert!(is_in_doubt || (key > limit) == (cell > threshold), "{cell} and {threshold}");
        }
    }
}
