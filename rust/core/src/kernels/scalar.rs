//! The portable backend.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::simd::{LANES, Lanes, Quad, Simd};

/// The backend for any CPU. Its register is a plain [`Quad`].
#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Simd for Scalar {
    type V = Quad;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set(self, lanes: [f64; LANES]) -> Quad {
        Quad(lanes)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat(self, value: f64) -> Quad {
        Quad([value; LANES])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn convert(self, codes: &[u32; LANES]) -> Quad {
        Quad(codes.map(f64::from))
    }

    #[inline(never)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

impl Quad {
    /// Combines two quads lane by lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Self([combine(a, e), combine(b, f), combine(c, g), combine(d, h)])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Quad {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f64::$method)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Lanes for Quad {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn quad(self) -> Quad {
        self
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn min(self, other: Self) -> Self {
        self.zip(other, |a, b| if a < b { a } else { b })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at_most(self, other: Self) -> Self {
        self.zip(other, |a, b| f64::from_bits(if a <= b { u64::MAX } else { 0 }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn and(self, other: Self) -> Self {
        self.zip(other, |a, b| f64::from_bits(a.to_bits() & b.to_bits()))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(from_fn(|i| if self.0[i].is_sign_negative() { chosen.0[i] } else { otherwise.0[i] }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        let exponent = |x: f64| (x.to_bits() >> 52) as f64 - 1023.0;
        let mantissa = |x: f64| f64::from_bits(x.to_bits() << 12 >> 12 | 1f64.to_bits());
        (Self(self.0.map(exponent)), Self(self.0.map(mantissa)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn transpose(rows: [Self; LANES]) -> [Self; LANES] {
        from_fn(|lane| Self(from_fn(|row| rows[row].0[lane])))
    }
}
