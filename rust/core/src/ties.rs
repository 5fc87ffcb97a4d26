//! Comparisons of weights that leave ties to the declared order, and not to rounding.

/// The relative difference within which two weights or probabilities are tied.
pub const TIE: f64 = 1e-12;

/// Whether `a` is greater than `b` by more than rounding could make it.
#[inline]
pub(crate) fn exceeds(a: f64, b: f64) -> bool {
    a > b + TIE * b.abs()
}

/// The first item of the greatest weight.
pub(crate) fn heaviest<T>(weighed: impl Iterator<Item = (T, f64)>) -> Option<T> {
    weighed
        .reduce(|best, next| if exceeds(next.1, best.1) { next } else { best })
        .map(|best| best.0)
}
