//! Four-lane arithmetic, narrow codes and large buffers, with all of the crate's `unsafe`.
//!
//! Hot loops are written once, against [`Simd`], and compiled for each backend. The backends do
//! the same IEEE operations in the same order, with no fused multiply-add, so they agree bit for bit.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod codes;
pub mod memory;
mod pages;
mod scalar;

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Range, Sub};

#[cfg(target_arch = "x86_64")]
pub(crate) use avx2::Avx2;
pub(crate) use codes::{Codes, SHORT_ROW};
pub(crate) use scalar::Scalar;

/// Four numbers in memory, aligned so that they never straddle a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(32))]
pub(crate) struct Quad(pub [f64; 4]);

impl Quad {
    #[inline(always)]
    pub fn lanes(quads: &[Self]) -> &[f64] {
        // SAFETY: a quad is four doubles, with no padding.
        unsafe { std::slice::from_raw_parts(quads.as_ptr().cast(), 4 * quads.len()) }
    }

    #[inline(always)]
    pub fn lanes_mut(quads: &mut [Self]) -> &mut [f64] {
        // SAFETY: a quad is four doubles, with no padding.
        unsafe { std::slice::from_raw_parts_mut(quads.as_mut_ptr().cast(), 4 * quads.len()) }
    }
}

/// Four numbers in a register. A *mask* has all bits of a lane set, or none.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn quad(self) -> Quad;
    /// Gives `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    /// Gives `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// The mask of `self <= other`.
    fn at_most(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    /// `chosen` where this mask is set, and `otherwise` elsewhere.
    fn select(self, chosen: Self, otherwise: Self) -> Self;
    fn transpose(rows: [Self; 4]) -> [Self; 4];
    /// The exponent, and the mantissa in `[1, 2)`, of a positive normal number.
    fn exponent_and_mantissa(self) -> (Self, Self);

    #[inline(always)]
    fn largest(self) -> f64 {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let [a, b, c, d] = self.quad().0;
        larger(larger(a, c), larger(b, d))
    }
}

/// Proof that the CPU has a backend's instructions.
pub(crate) trait Simd: Copy + Send + Sync {
    type V: Lanes;

    fn set(self, lanes: [f64; 4]) -> Self::V;
    fn splat(self, value: f64) -> Self::V;
    /// Four codes, which are below 2^31, as numbers.
    fn convert(self, codes: &[u32; 4]) -> Self::V;
    /// Calls `work` with the backend's instructions enabled. They reach only code that is inlined
    /// into it, which is why hot functions and their closures are `#[inline(always)]`.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    #[inline(always)]
    fn load(self, quad: &Quad) -> Self::V {
        self.set(quad.0)
    }

    /// The first number of each pair, and the second.
    #[inline(always)]
    fn unzip(self, [a, b, c, d]: [[f64; 2]; 4]) -> [Self::V; 2] {
        [self.set([a[0], b[0], c[0], d[0]]), self.set([a[1], b[1], c[1], d[1]])]
    }

    /// Four codes out of a row. Each byte of `picks` is the place of a byte in it, or 0x80 to stand
    /// for 0.
    #[inline(always)]
    fn pick(self, row: &[u8; SHORT_ROW], picks: [u32; 4]) -> [u32; 4] {
        picks.map(|picks| {
            let bytes = picks.to_le_bytes();
            let (start, width) =
                (usize::from(bytes[0]), bytes.iter().filter(|&&b| b < 0x80).count());
            row[start..start + width]
                .iter()
                .rev()
                .fold(0, |code, &byte| code << 8 | u32::from(byte))
        })
    }

    /// `((code - low) >> shift) * step + offset` in each lane, in the low 16 bits.
    #[inline(always)]
    fn places(
        self,
        codes: &[u32; 4],
        [lows, shifts, offsets]: [[u32; 4]; 3],
        step: u16,
    ) -> [u16; 4] {
        let bucket = |at: usize| (codes[at].wrapping_sub(lows[at]) >> shifts[at]) as u16;
        from_fn(|at| bucket(at).wrapping_mul(step).wrapping_add(offsets[at] as u16))
    }

    /// A bit for each of up to 32 rows whose code in `lane` is in `low..low + width`.
    #[inline(always)]
    fn within(self, rows: &[[u32; 4]], lane: usize, low: u32, width: u32) -> u32 {
        rows.iter()
            .rev()
            .fold(0, |bits, codes| bits << 1 | u32::from(codes[lane].wrapping_sub(low) < width))
    }

    /// For each of the first `len` rows, how many of the others have a code no higher, by lane.
    /// `N` is a multiple of 16, and the ranks beyond `len` mean nothing.
    #[inline(always)]
    fn rank<const N: usize>(self, codes: &[[u32; 4]; N], len: usize, ranks: &mut [[u32; 4]; N]) {
        for (own, ranks) in codes[..len].iter().zip(ranks) {
            *ranks = codes[..len].iter().fold([len as u32 - 1; 4], |ranks, other| {
                from_fn(|at| ranks[at] - u32::from(other[at] as i32 > own[at] as i32))
            });
        }
    }

    /// The lowest and the highest code in each lane.
    #[inline(always)]
    fn ranges(self, codes: &[[u32; 4]]) -> ([u32; 4], [u32; 4]) {
        codes.iter().fold(([u32::MAX; 4], [0; 4]), |(low, high), codes| {
            (from_fn(|at| low[at].min(codes[at])), from_fn(|at| high[at].max(codes[at])))
        })
    }

    #[inline(always)]
    fn add_to(self, sum: &mut Quad, term: &Quad) {
        *sum = (self.load(sum) + self.load(term)).quad();
    }
}

/// Evaluates `$work` with `$simd` bound to the best backend that this CPU has.
macro_rules! with_simd {
    ($simd:ident => $work:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($simd) = $crate::kernels::Avx2::detect() {
                break 'chosen $crate::kernels::Simd::enable(
                    $simd,
                    #[inline(always)]
                    || $work,
                );
            }
            let $simd = $crate::kernels::Scalar;
            break 'chosen $crate::kernels::Simd::enable(
                $simd,
                #[inline(always)]
                || $work,
            );
        }
    };
}
pub(crate) use with_simd;

/// The base-2 logarithm of positive numbers, to about one unit in the last place. It is finite at
/// 0, so that `0 * log2(0)` is 0.
#[inline(always)]
pub(crate) fn log2<S: Simd>(simd: S, x: S::V) -> S::V {
    let one = simd.splat(1.0);
    let (exponent, mantissa) = x.max(simd.splat(f64::MIN_POSITIVE)).exponent_and_mantissa();
    let high = simd.splat(std::f64::consts::SQRT_2).at_most(mantissa);
    let near_one = high.select(mantissa * simd.splat(0.5), mantissa);
    // ln m = 2 atanh(s) = 2 (s + s³/3 + s⁵/5 + ...), with |s| < 0.172. Odd and even terms are
    // summed apart, which halves the chain of dependent operations.
    let s = (near_one - one) / (near_one + one);
    let (s2, s4) = (s * s, (s * s) * (s * s));
    let (mut even, mut odd) = (simd.splat(1.0 / 17.0), simd.splat(1.0 / 19.0));
    for power in [13.0, 9.0, 5.0, 1.0] {
        even = even * s4 + simd.splat(1.0 / power);
        odd = odd * s4 + simd.splat(1.0 / (power + 2.0));
    }
    exponent + high.and(one) + s * simd.splat(2.0 * std::f64::consts::LOG2_E) * (even + odd * s2)
}

/// Takes the last `right.len()` of `items`. Each goes to the next place in `right` if `goes_right`
/// says so, and else to the next place in `items`. Returns how many went right.
#[inline(always)]
pub(crate) fn partition<T: Copy>(
    items: &mut [T],
    right: &mut [T],
    mut goes_right: impl FnMut(&T) -> bool,
) -> usize {
    let first = items.len().checked_sub(right.len()).expect("more places than items");
    let (Range { start: mut to_left, end }, first_right) =
        (items.as_mut_ptr_range(), right.as_mut_ptr());
    // SAFETY: each item taken moves one of `to_left` and `to_right` on by one place. So `to_left`
    // never passes `next`, and `to_right` stays within `right`, which has a place for every item.
    unsafe {
        let (mut next, mut to_right) = (to_left.add(first), first_right);
        while next != end {
            let item = *next;
            let step = usize::from(goes_right(&item)).wrapping_neg() & size_of::<T>();
            (*to_left, *to_right) = (item, item);
            (next, to_left, to_right) =
                (next.add(1), to_left.add(1).byte_sub(step), to_right.byte_add(step));
        }
        to_right.offset_from_unsigned(first_right)
    }
}

/// Starts to bring `items[index]` into the cache. Any index is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    let _ = (items, index);
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    fn every_operation<S: Simd>(simd: S, a: [f64; 4], b: [f64; 4]) -> Vec<Option<u64>> {
        let unzipped = simd.unzip(from_fn(|at| [a[at], b[at]]));
        let (a, b) = (simd.set(a), simd.set(b));
        let mask = a.at_most(b);
        let scalars = simd.set([a.largest(), b.largest(), 0.0, 0.0]);
        let results =
            [a + b, a - b, a * b, a / b, a.max(b), a.min(b), mask.and(a), mask.select(a, b)];
        let lanes = results.into_iter().chain(unzipped).chain(Lanes::transpose([
            a,
            b,
            log2(simd, a),
            scalars,
        ]));
        lanes.flat_map(|v| v.quad().0).map(|x| (!x.is_nan()).then_some(x.to_bits())).collect()
    }

    #[test]
    fn log2_is_accurate() {
        for step in 1..20_000 {
            let x = [1.0, 1e-4, 1e-200, 7e90].map(|scale| f64::from(step) * scale);
            for (got, exact) in log2(Scalar, Quad(x)).0.into_iter().zip(x.map(libm::log2)) {
                assert!((got - exact).abs() <= 1e-15 * exact.abs(), "{got} is not {exact}");
            }
        }
    }

    #[test]
    fn avx2_reads_and_ranks_codes_as_its_scalar_twin() {
        let Some(avx2) = Avx2::detect() else { return };
        let mut random = Random::new(0, Purpose::Root);
        let mut codes: [[u32; 4]; 48] =
            from_fn(|_| from_fn(|lane| random.below(3 << (9 * lane)) as u32));
        for len in 1..=32 {
            for codes in [codes, codes.map(|row| row.map(|code| code & 0xFFFF))] {
                let (mut ranks, mut twin) = ([[0; 4]; 48], [[0; 4]; 48]);
                avx2.rank(&codes, len, &mut ranks);
                Scalar.rank(&codes, len, &mut twin);
                assert_eq!(ranks[..len], twin[..len]);
            }
            assert_eq!(avx2.ranges(&codes[..len]), Scalar.ranges(&codes[..len]));
            assert_eq!(
                avx2.within(&codes[..len], 1, 99, 700),
                Scalar.within(&codes[..len], 1, 99, 700)
            );
            let layout = [[0, 0, 0, 0], [0, 3, 12, 21], [16, 17, 18, 19]];
            assert_eq!(avx2.places(&codes[0], layout, 20), Scalar.places(&codes[0], layout, 20));
            codes.rotate_left(1);
        }
        let row = from_fn(|_| random.bits() as u8);
        for start in 0..=28 {
            let bytes = |width| from_fn(|at| if at < width { start + at as u8 } else { 0x80 });
            let picks = [1, 2, 3, 4].map(|width| u32::from_le_bytes(bytes(width)));
            assert_eq!(avx2.pick(&row, picks), Scalar.pick(&row, picks));
        }
    }

    #[test]
    fn avx2_equals_its_scalar_twin() {
        let Some(avx2) = Avx2::detect() else { return };
        let values = [0.0, -0.0, 1.0, -2.5, 1e-310, 1e308, f64::INFINITY, f64::NAN, 0.1];
        let quad = |i: usize| [i, i / 9, i + 3, i / 9 + 5].map(|at| values[at % 9]);
        for (a, b) in (0..81).flat_map(|a| (0..81).map(move |b| (quad(a), quad(b)))) {
            assert_eq!(every_operation(avx2, a, b), every_operation(Scalar, a, b));
        }
    }
}
