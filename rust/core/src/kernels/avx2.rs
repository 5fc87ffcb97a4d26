//! The x86-64 backend.
//!
//! The trait methods are `#[inline(always)]`, which Rust does not allow beside `#[target_feature]`.
//! So they keep the loops, and call an intrinsic, or one of the short formulas at the end of this
//! file, through `avx!`. Inside a formula the compiler checks that only AVX2 is used.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::must_cast as cast;
use once_cell::race::OnceBool;

use super::scalar::Scalar;
use super::simd::{LANES, Lanes, Quad, SHORT_ROW, Simd};

/// Proof that the CPU has AVX2, BMI1, BMI2 and LZCNT. Only [`Avx2::detect`] makes one.
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

/// Four doubles. Only an [`Avx2`] or another register makes one, so it is the same proof.
#[derive(Clone, Copy)]
pub(crate) struct Register(__m256d);

impl Avx2 {
    /// `None` if the CPU lacks the instructions, or `FORESTRS_SIMD` is `off`.
    #[inline]
    pub fn detect() -> Option<Self> {
        static USABLE: OnceBool = OnceBool::new();
        let is_usable = USABLE.get_or_init(|| {
            is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt")
                && std::env::var_os("FORESTRS_SIMD").is_none_or(|value| value != "off")
        });
        is_usable.then_some(Self(()))
    }
}

/// Makes one call to a function that is safe but for needing the CPU's instructions. It is only
/// for the methods of [`Avx2`] and [`Register`].
macro_rules! avx {
    ($function:ident $(::<$constant:tt>)? ($($argument:expr),*)) => {
        // SAFETY: the method holds an `Avx2` or a `Register`, so the CPU has the instructions.
        unsafe { $function $(::<$constant>)? ($($argument),*) }
    };
}

impl Simd for Avx2 {
    type V = Register;

    #[inline(always)]
    fn set(self, lanes: [f64; LANES]) -> Register {
        Register(cast(lanes))
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Register {
        Register(avx!(_mm256_set1_pd(value)))
    }

    #[inline(always)]
    fn convert(self, &[a, b, c, d]: &[u32; LANES]) -> Register {
        let codes = avx!(_mm_setr_epi32(a as i32, b as i32, c as i32, d as i32));
        Register(avx!(_mm256_cvtepi32_pd(codes)))
    }

    #[inline(always)]
    fn unzip(self, pairs: [[f64; 2]; LANES]) -> [Register; 2] {
        avx!(unzip(cast(pairs)))
    }

    #[inline(always)]
    fn pick(self, row: &[u8; SHORT_ROW], picks: [u32; LANES]) -> [u32; LANES] {
        cast(avx!(pick(cast(*row), cast(picks))))
    }

    #[inline(always)]
    fn places(
        self,
        codes: &[u32; LANES],
        [lows, shifts, offsets]: [[u32; LANES]; 3],
        step: u16,
    ) -> [u16; LANES] {
        let mut packed = avx!(places(cast(*codes), cast(lows), cast(shifts), cast(offsets), step));
        // This keeps the four places in one integer register, from which shifts take them. Without
        // it, the compiler extracts each from the vector, at twice the cost.
        // SAFETY: the assembly is only a comment, so it runs no instruction.
        unsafe {
            asm!("/* {} */", inout(reg) packed, options(pure, nomem, nostack, preserves_flags));
        }
        [packed as u16, (packed as u32 >> 16) as u16, (packed >> 32) as u16, (packed >> 48) as u16]
    }

    #[inline(always)]
    fn within(self, rows: &[[u32; LANES]], lane: usize, low: u32, width: u32) -> u32 {
        let (eights, rest) = rows.as_chunks::<8>();
        let mut bits = Scalar.within(rest, lane, low, width);
        for &eight in eights.iter().rev() {
            let codes = avx!(lane_of_eight(cast(eight), lane));
            bits = bits << 8 | avx!(within(codes, low, width));
        }
        bits
    }

    /// Ranks eight rows at a time, two in each register. A rank starts at `len - 1`, and each
    /// higher code adds its comparison's mask, which is -1.
    #[inline(always)]
    fn rank<const N: usize>(
        self,
        codes: &[[u32; LANES]; N],
        len: usize,
        ranks: &mut [[u32; LANES]; N],
    ) {
        if len > 16 && self.rank_narrow(codes, len, ranks) {
            return;
        }
        let eights = codes.as_chunks::<8>().0.iter().zip(ranks.as_chunks_mut::<8>().0);
        for (own, ranks) in eights.take(len.div_ceil(8)) {
            // A register pairs rows that are not adjacent, so that each is loaded alone. They were
            // just stored one by one, and a load that spanned two of those stores would stall.
            let mut pairs = [avx!(_mm256_setzero_si256()); 4];
            for (at, pair) in pairs.iter_mut().enumerate() {
                *pair = avx!(_mm256_set_m128i(cast(own[at + 4]), cast(own[at])));
            }
            let mut counts = [avx!(_mm256_set1_epi32(len as i32 - 1)); 4];
            for &other in &codes[..len] {
                let other = avx!(_mm256_broadcastsi128_si256(cast(other)));
                for (count, &pair) in counts.iter_mut().zip(&pairs) {
                    let is_higher = avx!(_mm256_cmpgt_epi32(other, pair));
                    *count = avx!(_mm256_add_epi32(*count, is_higher));
                }
            }
            for (at, &count) in counts.iter().enumerate() {
                [ranks[at], ranks[at + 4]] = cast::<_, [[u32; LANES]; 2]>(count);
            }
        }
    }

    #[inline(always)]
    fn ranges(self, codes: &[[u32; LANES]]) -> ([u32; LANES], [u32; LANES]) {
        let (mut low, mut high) = (avx!(_mm_set1_epi32(-1)), avx!(_mm_setzero_si128()));
        for &codes in codes {
            low = avx!(_mm_min_epu32(low, cast(codes)));
            high = avx!(_mm_max_epu32(high, cast(codes)));
        }
        (cast(low), cast(high))
    }

    #[inline(never)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        avx!(enabled(work))
    }
}

impl Avx2 {
    /// [`Simd::rank`] on 16-bit codes, which puts four rows in each register. If a code needs more
    /// bits, it returns false and ranks nothing.
    #[inline(always)]
    fn rank_narrow<const N: usize>(
        self,
        codes: &[[u32; LANES]; N],
        len: usize,
        ranks: &mut [[u32; LANES]; N],
    ) -> bool {
        let (mut narrow, mut used_bits) = ([0i64; N], avx!(_mm_setzero_si128()));
        for (narrow, &codes) in narrow.iter_mut().zip(&codes[..len]) {
            *narrow = avx!(narrowed(cast(codes)));
            used_bits = avx!(_mm_or_si128(used_bits, cast(codes)));
        }
        let high_bits = avx!(_mm_set1_epi32(!0xFFFF));
        if avx!(_mm_testz_si128(used_bits, high_bits)) == 0 {
            return false;
        }
        let sixteens = narrow.as_chunks::<16>().0.iter().zip(ranks.as_chunks_mut::<16>().0);
        for (&own, ranks) in sixteens.take(len.div_ceil(16)) {
            let own: [__m256i; 4] = cast(own);
            let mut counts = [avx!(_mm256_set1_epi16(len as i16 - 1)); 4];
            for &other in &narrow[..len] {
                let other = avx!(_mm256_set1_epi64x(other));
                for (count, &own) in counts.iter_mut().zip(&own) {
                    let is_higher = avx!(_mm256_cmpgt_epi16(other, own));
                    *count = avx!(_mm256_add_epi16(*count, is_higher));
                }
            }
            let halves: [__m128i; 8] = cast(counts);
            for (ranks, half) in ranks.as_chunks_mut::<2>().0.iter_mut().zip(halves) {
                *ranks = cast(avx!(_mm256_cvtepu16_epi32(half)));
            }
        }
        true
    }
}

/// A method that is one intrinsic on two registers.
macro_rules! binary {
    ($method:ident, $($intrinsic:tt)+) => {
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self(avx!($($intrinsic)+(self.0, other.0)))
        }
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl $operator for Register {
            type Output = Self;
            binary!($method, $intrinsic);
        }
    )*};
}
operators!(Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);

impl Lanes for Register {
    binary!(max, _mm256_max_pd);
    binary!(min, _mm256_min_pd);
    binary!(at_most, _mm256_cmp_pd::<_CMP_LE_OQ>);
    binary!(and, _mm256_and_pd);

    #[inline(always)]
    fn quad(self) -> Quad {
        Quad(cast(self.0))
    }

    #[inline(always)]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(avx!(_mm256_blendv_pd(otherwise.0, chosen.0, self.0)))
    }

    #[inline(always)]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        (Self(avx!(exponent(self.0))), Self(avx!(mantissa(self.0))))
    }

    #[inline(always)]
    fn transpose(rows: [Self; LANES]) -> [Self; LANES] {
        avx!(transpose(rows))
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn unzip([a, b, c, d]: [__m128d; LANES]) -> [Register; 2] {
    let (even, odd) = (_mm256_set_m128d(c, a), _mm256_set_m128d(d, b));
    [Register(_mm256_unpacklo_pd(even, odd)), Register(_mm256_unpackhi_pd(even, odd))]
}

/// A shuffle reads from 16 bytes, and gives 0 for a position whose top bit is set. So each half of
/// the row is shuffled alone, with the positions moved so that the other half's have that bit.
#[inline]
#[target_feature(enable = "avx2")]
fn pick([first, second]: [__m128i; 2], picks: __m128i) -> __m128i {
    let in_first = _mm_add_epi8(picks, _mm_set1_epi8(0x70));
    let in_second = _mm_subs_epi8(picks, _mm_set1_epi8(16));
    _mm_or_si128(_mm_shuffle_epi8(first, in_first), _mm_shuffle_epi8(second, in_second))
}

/// [`Simd::places`], with the first lane's place in the lowest 16 bits.
#[inline]
#[target_feature(enable = "avx2")]
fn places(codes: __m128i, lows: __m128i, shifts: __m128i, offsets: __m128i, step: u16) -> u64 {
    let buckets = _mm_srlv_epi32(_mm_sub_epi32(codes, lows), shifts);
    let places = _mm_add_epi16(_mm_mullo_epi16(buckets, _mm_set1_epi16(step as i16)), offsets);
    let low_halves = _mm_set1_epi64x(0x0D0C_0908_0504_0100);
    _mm_cvtsi128_si64(_mm_shuffle_epi8(places, low_halves)) as u64
}

/// The codes in one lane of eight rows, which come two to a register.
#[inline]
#[target_feature(enable = "avx2")]
fn lane_of_eight([a, b, c, d]: [__m256i; 4], lane: usize) -> __m256i {
    let rows = _mm256_setr_epi32(0, 4, 0, 4, 0, 4, 0, 4);
    let picks = _mm256_add_epi32(_mm256_set1_epi32(lane as i32), rows);
    let (a, b) = (_mm256_permutevar8x32_epi32(a, picks), _mm256_permutevar8x32_epi32(b, picks));
    let (c, d) = (_mm256_permutevar8x32_epi32(c, picks), _mm256_permutevar8x32_epi32(d, picks));
    _mm256_blend_epi32::<0xF0>(_mm256_blend_epi32::<0x0C>(a, b), _mm256_blend_epi32::<0xC0>(c, d))
}

/// [`Simd::within`] for eight codes. AVX2 has no unsigned comparison, but an offset is below
/// `width` if capping it at `width - 1` leaves it unchanged.
#[inline]
#[target_feature(enable = "avx2")]
fn within(codes: __m256i, low: u32, width: u32) -> u32 {
    let offsets = _mm256_sub_epi32(codes, _mm256_set1_epi32(low as i32));
    let capped = _mm256_min_epu32(offsets, _mm256_set1_epi32(width.wrapping_sub(1) as i32));
    _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(offsets, capped))) as u32
}

/// Packs four codes below 2^16 into signed 16-bit numbers that order as the codes do.
#[inline]
#[target_feature(enable = "avx2")]
fn narrowed(codes: __m128i) -> i64 {
    let signed = _mm_sub_epi32(codes, _mm_set1_epi32(0x8000));
    _mm_cvtsi128_si64(_mm_packs_epi32(signed, signed))
}

/// AVX2 cannot convert 64-bit integers to doubles. But a small integer, written into the low bits
/// of 2^52, adds its value to that number. Subtracting 2^52 and the exponent's bias finishes.
#[inline]
#[target_feature(enable = "avx2")]
fn exponent(x: __m256d) -> __m256d {
    let carrier = (1u64 << 52) as f64;
    let biased = _mm256_castsi256_pd(_mm256_srli_epi64::<52>(_mm256_castpd_si256(x)));
    let carried = _mm256_or_pd(biased, _mm256_set1_pd(carrier));
    _mm256_sub_pd(carried, _mm256_set1_pd(carrier + 1023.0))
}

/// Replaces the sign and exponent, which are the bits set in minus infinity, with those of 1.
#[inline]
#[target_feature(enable = "avx2")]
fn mantissa(x: __m256d) -> __m256d {
    let fraction = _mm256_andnot_pd(_mm256_set1_pd(f64::NEG_INFINITY), x);
    _mm256_or_pd(fraction, _mm256_set1_pd(1.0))
}

#[inline]
#[target_feature(enable = "avx2")]
fn transpose(rows: [Register; LANES]) -> [Register; LANES] {
    let [Register(a), Register(b), Register(c), Register(d)] = rows;
    let low_ac = _mm256_permute2f128_pd::<0x20>(a, c);
    let low_bd = _mm256_permute2f128_pd::<0x20>(b, d);
    let high_ac = _mm256_permute2f128_pd::<0x31>(a, c);
    let high_bd = _mm256_permute2f128_pd::<0x31>(b, d);
    [
        Register(_mm256_unpacklo_pd(low_ac, low_bd)),
        Register(_mm256_unpackhi_pd(low_ac, low_bd)),
        Register(_mm256_unpacklo_pd(high_ac, high_bd)),
        Register(_mm256_unpackhi_pd(high_ac, high_bd)),
    ]
}
