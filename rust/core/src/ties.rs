//! Comparisons of weights that leave ties to the declared order, and not to rounding.

/// Whether `a` is greater than `b` by more than rounding could make it.
#[inline]
pub(crate) fn exceeds(a: f64, b: f64) -> bool {
    a > b + 1e-12 * b.abs()
}

/// The first item of the greatest weight.
pub(crate) fn heaviest<T>(weighed: impl Iterator<Item = (T, f64)>) -> Option<T> {
    weighed
        .reduce(|best, next| if exceeds(next.1, best.1) { next } else { best })
        .map(|best| best.0)
}
