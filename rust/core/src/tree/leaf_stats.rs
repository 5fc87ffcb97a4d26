//! What only pictures and explanations need of a leaf: its rows, weight and impurity. They follow
//! one another in preorder, most in a single byte, and are decoded on use.
//!
//! A leaf starts with a varint. From the high bits down, that holds its rows, a code of four bits
//! for its weight, and whether its impurity is stored. What the varint lacks follows it.

use super::summary::{Measure, Slots, Summary};
use crate::codec::{append, take};
use crate::error::Result;

// A lower code is how much the weight exceeds the rows.
const WHOLE_WEIGHT: u64 = 13;
const ANY_WEIGHT: u64 = 14;
const ANY_WEIGHT_AND_ROWS: u64 = 15;

#[inline(always)]
pub(super) fn write(leaf: &Summary, measure: Measure, bytes: &mut Vec<u8>) -> Result<()> {
    let whole = |amount: f64| Some(amount as u32).filter(|&count| f64::from(count) == amount);
    let stores_impurity = leaf.impurity.to_bits() != measure.implied(&leaf.value).to_bits();
    let head =
        |rows: u32, code: u64| (u64::from(rows) << 4 | code) << 1 | u64::from(stores_impurity);
    match (whole(leaf.rows), whole(leaf.weight)) {
        (Some(rows), Some(weight)) => match u64::from(weight).wrapping_sub(rows.into()) {
            excess @ ..WHOLE_WEIGHT => append(bytes, &head(rows, excess)),
            _ => append(bytes, &(head(rows, WHOLE_WEIGHT), weight)),
        },
        (Some(rows), None) => append(bytes, &(head(rows, ANY_WEIGHT), leaf.weight)),
        (None, _) => append(bytes, &(head(0, ANY_WEIGHT_AND_ROWS), leaf.weight, leaf.rows)),
    }?;
    if stores_impurity { append(bytes, &leaf.impurity) } else { Ok(()) }
}

/// Takes the next leaf, whose value is known, off the front of `bytes`.
#[inline(always)]
pub(super) fn read(bytes: &mut &[u8], measure: Measure, value: Slots) -> Result<Summary> {
    let head: u64 = take(bytes)?;
    let rows = f64::from((head >> 5) as u32);
    let (weight, rows) = match head >> 1 & 15 {
        WHOLE_WEIGHT => (take::<u32>(bytes)?.into(), rows),
        ANY_WEIGHT => (take(bytes)?, rows),
        ANY_WEIGHT_AND_ROWS => take(bytes)?,
        excess => (rows + f64::from(excess as u32), rows),
    };
    let impurity = if head & 1 == 1 { take(bytes)? } else { measure.implied(&value) };
    Ok(Summary { weight, rows, impurity, value })
}
