//! How far the trees' predictions of one number lie apart.

/// Running sums for a weighted standard deviation. They are taken around the first value, so that
/// a large mean costs no digits.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    origin: f64,
    weight: f64,
    sum: f64,
    squares: f64,
}

impl Spread {
    #[inline]
    pub fn add(&mut self, value: f64, weight: f64) {
        self.origin = if self.weight > 0.0 { self.origin } else { value };
        let shift = value - self.origin;
        self.weight += weight;
        self.sum += weight * shift;
        self.squares += weight * shift * shift;
    }

    /// 0 if nothing of any weight was added.
    pub fn deviation(&self) -> f64 {
        let mean = self.sum / self.weight;
        (self.squares / self.weight - mean * mean).max(0.0).sqrt()
    }
}
