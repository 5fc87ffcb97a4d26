//! Thresholds for columns that have been through float32.

/// In the bits of a float64, the step from one normal float32 to the next.
const STEP: u64 = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);

/// The largest float64 that is at most `threshold` once it is rounded to float32.
///
/// Every float32 takes the same side of both thresholds. With this one, so does each number that
/// rounds to it, such as the decimal that it was read from.
#[inline]
pub fn before_rounding(threshold: f64) -> f64 {
    // The usual case avoids the branches below, each of which is a coin toss.
    if (1e-37..1e38).contains(&threshold.abs()) {
        let is_negative = threshold.to_bits() >> 63;
        let steps = (threshold.to_bits() - is_negative) / STEP;
        return f64::from_bits(steps * STEP + STEP / 2 + is_negative - steps % 2);
    }
    let nearest = threshold as f32;
    let below = if f64::from(nearest) > threshold { nearest.next_down() } else { nearest };
    let halfway = (f64::from(below) + f64::from(below.next_up())) / 2.0;
    // A value that is exactly halfway rounds to the even neighbour, which may be either.
    if halfway as f32 == below { halfway } else { halfway.next_down() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_number_up_is_the_first_to_round_above() {
        let sizes = [0.0, 1e-45, 1e-40, 0.1, 0.7, f64::from(0.7f32), 1.0, 2.5, 16_777_217.0, 1e38];
        let sizes = sizes.into_iter().chain((1..1000).map(|step| f64::from(step) / 7.0));
        for threshold in sizes.flat_map(|size| [size, -size]) {
            let widened = before_rounding(threshold);
            assert!(f64::from(widened as f32) <= threshold, "{threshold}");
            assert!(f64::from(widened.next_up() as f32) > threshold, "{threshold}");
        }
        assert_eq!(before_rounding(f64::INFINITY), f64::INFINITY);
    }
}
