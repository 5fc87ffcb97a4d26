//! Gauss-Legendre quadrature on `[0, 1]`.

/// One point of a rule.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub t: f64,
    /// `1 - t`.
    pub u: f64,
    pub weight: f64,
}

/// The `n` points that integrate every polynomial of degree below `2n` exactly.
pub(super) fn gauss_legendre(n: usize) -> Vec<Point> {
    let point = |index: usize| {
        let mut x = libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (n as f64 + 0.5));
        // That guess is right to two digits, and each step of Newton's method doubles them.
        for _ in 0..5 {
            let (value, slope) = legendre(n, x);
            x -= value / slope;
        }
        let slope = legendre(n, x).1;
        let weight = 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope);
        Point { t: (1.0 - x) / 2.0, u: (1.0 + x) / 2.0, weight }
    };
    (0..n).map(point).collect()
}

/// The value and slope at `x` of the Legendre polynomial of degree `n`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (0.0, 1.0);
    for k in (1..=n).map(|k| k as f64) {
        (lower, value) = (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * lower) / k);
    }
    (value, n as f64 * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrates_every_power_below_twice_its_size() {
        for n in [1, 2, 3, 5, 8, 31, 100, 500] {
            let rule = gauss_legendre(n);
            for power in 0..2 * n as i32 {
                let sum: f64 = rule.iter().map(|point| point.weight * point.t.powi(power)).sum();
                assert!((sum - 1.0 / f64::from(power + 1)).abs() < 1e-14, "{n} points, t^{power}");
            }
        }
    }
}
