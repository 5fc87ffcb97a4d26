//! 32-bit keys that order as numbers do, so that a node fits in 8 bytes and compares as an integer.
//!
//! A key counts the float32 values from the lowest up. A cell's is rounded up and a threshold's
//! down, so `cell > threshold` agrees with the keys, unless the cell is no float32 and its key is the
//! next after the threshold's. Only then must the true values be compared.
//!
//! In a column of numbers or of a few levels, a gap or a level has a bit in the node that is set if
//! it goes left. Such a cell's key is [`ZERO`], and its *shift* brings that bit to the top, so that
//! the same comparison serves it.

/// The key of the cell that leaves test. It is above no threshold.
pub(crate) const LOWEST: u32 = 0;
pub(crate) const ZERO: u32 = 1 << 31;
/// The most levels that have a bit each in a node.
pub(crate) const FEW_LEVELS: usize = 32;

#[inline(always)]
fn of_single(single: f32) -> u32 {
    let (magnitude, sign) = (single.to_bits() & !ZERO, (single.to_bits() as i32 >> 31) as u32);
    ZERO.wrapping_add((magnitude ^ sign).wrapping_sub(sign))
}

#[inline(always)]
pub(crate) fn of_number(cell: f64) -> u32 {
    let key = of_single(cell as f32).wrapping_add(u32::from(f64::from(cell as f32) < cell));
    if cell.is_nan() { ZERO } else { key }
}

/// The key of one of many levels, which a set is asked for.
#[inline(always)]
pub(crate) fn of_level(cell: f64) -> u32 {
    if cell.is_nan() { 0 } else { (cell as u32).wrapping_add(1) }
}

#[inline]
pub(crate) fn of_threshold(threshold: f64) -> u32 {
    of_single(threshold as f32) - u32::from(f64::from(threshold as f32) > threshold)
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
            assert!(is_in_doubt || (key > limit) == (cell > threshold), "{cell} and {threshold}");
        }
    }
}
