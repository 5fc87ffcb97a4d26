//! The operations that every backend provides, with the portable definition of each.
//!
//! [`Lanes`] is arithmetic on a register of numbers. [`Simd`] makes such registers, and works on
//! rows of [`LANES`] codes, where each lane holds one column's code for that row.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

/// How many numbers, or codes, one operation works on.
pub(crate) const LANES: usize = 4;

/// The most bytes that a row of interleaved codes may have for [`Simd::pick`] to read it.
pub(crate) const SHORT_ROW: usize = 32;

/// For each mask of eight rows, where their bytes come from once those whose bit is clear are first.
pub(super) static ARRANGEMENTS: [[[u8; 2]; 8]; 256] = {
    let mut all = [[[0; 2]; 8]; 256];
    let mut at = 0;
    while at < 256 * 8 {
        let (mask, row) = ((at / 8) as u8, at as u8 % 8);
        let n_set_before = (mask & ((1 << row) - 1)).count_ones() as u8;
        let place = match mask >> row & 1 {
            0 => row - n_set_before,
            _ => mask.count_zeros() as u8 + n_set_before,
        };
        all[mask as usize][place as usize] = [2 * row, 2 * row + 1];
        at += 1;
    }
    all
};

/// A register's numbers in memory, aligned so that they never straddle a cache line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Quad(pub [f64; LANES]);

impl Quad {
    /// The numbers of all `quads`, as one slice.
    #[inline(always)]
    pub fn lanes(quads: &[Self]) -> &[f64] {
        bytemuck::must_cast_slice(quads)
    }

    /// [`Quad::lanes`], for writing.
    #[inline(always)]
    pub fn lanes_mut(quads: &mut [Self]) -> &mut [f64] {
        bytemuck::must_cast_slice_mut(quads)
    }
}

/// [`LANES`] numbers in a register. Operations go lane by lane unless they say otherwise.
///
/// A *mask* is a register in which each lane has all of its bits set, or none.
pub(crate) trait Lanes:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Stores the register.
    fn quad(self) -> Quad;
    /// The larger number, or `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    /// The smaller number, or `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// The mask of `self <= other`.
    fn at_most(self, other: Self) -> Self;
    /// Bitwise and. With a mask, it turns the other lanes to zero.
    fn and(self, other: Self) -> Self;
    /// `chosen` where this mask is set, and `otherwise` elsewhere.
    fn select(self, chosen: Self, otherwise: Self) -> Self;
    /// Lane `j` of row `i` becomes lane `i` of row `j`.
    fn transpose(rows: [Self; LANES]) -> [Self; LANES];
    /// The exponent, and the mantissa in `[1, 2)`, of a positive normal number.
    fn exponent_and_mantissa(self) -> (Self, Self);

    /// The largest number across the lanes.
    #[inline(always)]
    fn largest(self) -> f64 {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let [a, b, c, d] = self.quad().0;
        larger(larger(a, c), larger(b, d))
    }
}

/// A backend. A value of the type is proof that the CPU has the backend's instructions.
///
/// The provided methods define the results, and a backend that overrides one must give the same.
pub(crate) trait Simd: Copy + Send + Sync {
    /// The backend's register.
    type V: Lanes;

    /// A register of these numbers.
    fn set(self, lanes: [f64; LANES]) -> Self::V;
    /// A register with `value` in every lane.
    fn splat(self, value: f64) -> Self::V;
    /// A register of these codes, which must be below 2^31.
    fn convert(self, codes: &[u32; LANES]) -> Self::V;
    /// Calls `work` with the backend's instructions enabled.
    ///
    /// They reach only code that is inlined into `work`, which is why hot functions and their
    /// closures are `#[inline(always)]`. Any other code is still correct, but several times slower.
    fn enable<R>(self, work: impl FnOnce() -> R) -> R;

    /// The reverse of [`Lanes::quad`].
    #[inline(always)]
    fn load(self, quad: &Quad) -> Self::V {
        self.set(quad.0)
    }

    /// A register of the first number of each pair, and one of the second.
    #[inline(always)]
    fn unzip(self, [a, b, c, d]: [[f64; 2]; LANES]) -> [Self::V; 2] {
        [self.set([a[0], b[0], c[0], d[0]]), self.set([a[1], b[1], c[1], d[1]])]
    }

    /// Reads one code for each lane out of a row of interleaved codes.
    ///
    /// A lane's pick says where its code lies. From the lowest byte up, it holds the consecutive
    /// positions in `row` of the code's bytes, and then 0x80 for each byte that the code lacks. So
    /// `0x8080_0605` reads a two-byte code at position 5.
    #[inline(always)]
    fn pick(self, row: &[u8; SHORT_ROW], picks: [u32; LANES]) -> [u32; LANES] {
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

    /// Where a row's codes fall in a histogram: `bucket * step + offset` in each lane, modulo 2^16,
    /// for the bucket `(code - low) >> shift`.
    #[inline(always)]
    fn places(
        self,
        codes: &[u32; LANES],
        [lows, shifts, offsets]: [[u32; LANES]; 3],
        step: u16,
    ) -> [u16; LANES] {
        let bucket = |at: usize| (codes[at].wrapping_sub(lows[at]) >> shifts[at]) as u16;
        from_fn(|at| bucket(at).wrapping_mul(step).wrapping_add(offsets[at] as u16))
    }

    /// Sets bit `i` if the code of `rows[i]` in `lane` is in `low..low + width`.
    ///
    /// There must be at most 32 rows, and `width` must be at least 1.
    #[inline(always)]
    fn within(self, rows: &[[u32; LANES]], lane: usize, low: u32, width: u32) -> u32 {
        rows.iter()
            .rev()
            .fold(0, |bits, codes| bits << 1 | u32::from(codes[lane].wrapping_sub(low) < width))
    }

    /// Ranks the first `len` rows in each lane. A row's rank is the number of other rows whose code
    /// is no higher, so equal codes share the last of their positions in sorted order.
    ///
    /// `N` must be a multiple of 16, and codes must be below 2^31. Ranks beyond `len` may be
    /// overwritten. Comparing every pair takes no branch, so for few rows it beats a sort.
    #[inline(always)]
    fn rank<const N: usize>(
        self,
        codes: &[[u32; LANES]; N],
        len: usize,
        ranks: &mut [[u32; LANES]; N],
    ) {
        for (own, ranks) in codes[..len].iter().zip(ranks) {
            *ranks = codes[..len].iter().fold([len as u32 - 1; LANES], |ranks, other| {
                from_fn(|at| ranks[at] - u32::from(other[at] as i32 > own[at] as i32))
            });
        }
    }

    /// The lowest and the highest code in each lane.
    #[inline(always)]
    fn ranges(self, codes: &[[u32; LANES]]) -> ([u32; LANES], [u32; LANES]) {
        codes.iter().fold(([u32::MAX; LANES], [0; LANES]), |(low, high), codes| {
            (from_fn(|at| low[at].min(codes[at])), from_fn(|at| high[at].max(codes[at])))
        })
    }

    /// Sets bit `i` if `keys[i]` is one of the `width` from `low` on, which may wrap round.
    /// `width` must be at least 1.
    #[inline(always)]
    fn among(self, keys: [u32; 8], low: u32, width: u32) -> u8 {
        keys.iter().rev().fold(0, |mask, key| mask << 1 | u8::from(key.wrapping_sub(low) < width))
    }

    /// Sets bit `i` if `word` has the bit that is `places[i]` below its top. Places are below 32.
    #[inline(always)]
    fn bits(self, word: u32, places: [u32; 8]) -> u8 {
        places.iter().rev().fold(0, |mask, &place| mask << 1 | (word << place >> 31) as u8)
    }

    /// Eight rows in their order, but with those whose bit of `mask` is set behind the others.
    #[inline(always)]
    fn arrange(self, rows: &[u16; 8], mask: u8) -> [u16; 8] {
        let sources = &ARRANGEMENTS[usize::from(mask)];
        from_fn(|at| rows[usize::from(sources[at][0]) / 2 % 8])
    }

    /// `*sum += *term`.
    #[inline(always)]
    fn add_to(self, sum: &mut Quad, term: &Quad) {
        *sum = (self.load(sum) + self.load(term)).quad();
    }
}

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
