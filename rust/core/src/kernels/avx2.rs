//! The x86-64 backend.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{Add, Div, Mul, Sub};

use once_cell::race::OnceBool;

use super::{Lanes, Quad, SHORT_ROW, Scalar, Simd};

/// Only [`Avx2::detect`] makes one, and only an `Avx2` makes a [`Register`].
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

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

macro_rules! avx {
    ($intrinsics:expr) => {
        // SAFETY: the caller holds an `Avx2` or a `Register`, so the CPU has the instructions.
        unsafe { $intrinsics }
    };
}

impl Simd for Avx2 {
    type V = Register;

    #[inline(always)]
    fn set(self, lanes: [f64; 4]) -> Register {
        // SAFETY: both types are four doubles.
        Register(unsafe { transmute::<[f64; 4], __m256d>(lanes) })
    }

    #[inline(always)]
    fn splat(self, value: f64) -> Register {
        Register(avx!(_mm256_set1_pd(value)))
    }

    #[inline(always)]
    fn convert(self, &[a, b, c, d]: &[u32; 4]) -> Register {
        Register(avx!(_mm256_cvtepi32_pd(_mm_setr_epi32(a as i32, b as i32, c as i32, d as i32))))
    }

    #[inline(always)]
    fn unzip(self, pairs: [[f64; 2]; 4]) -> [Register; 2] {
        avx!({
            let [a, b, c, d] = transmute::<[[f64; 2]; 4], [__m128d; 4]>(pairs);
            let (even, odd) = (_mm256_set_m128d(c, a), _mm256_set_m128d(d, b));
            [Register(_mm256_unpacklo_pd(even, odd)), Register(_mm256_unpackhi_pd(even, odd))]
        })
    }

    #[inline(always)]
    fn pick(self, row: &[u8; SHORT_ROW], picks: [u32; 4]) -> [u32; 4] {
        avx!({
            // A shuffle stays within its half, so each half turns the other's places negative.
            let picks = transmute::<[u32; 4], __m128i>(picks);
            let (low, high) =
                (_mm_add_epi8(picks, _mm_set1_epi8(0x70)), _mm_subs_epi8(picks, _mm_set1_epi8(16)));
            let [first, second] = transmute::<[u8; SHORT_ROW], [__m128i; 2]>(*row);
            transmute::<__m128i, [u32; 4]>(_mm_or_si128(
                _mm_shuffle_epi8(first, low),
                _mm_shuffle_epi8(second, high),
            ))
        })
    }

    #[inline(always)]
    fn places(
        self,
        codes: &[u32; 4],
        [lows, shifts, offsets]: [[u32; 4]; 3],
        step: u16,
    ) -> [u16; 4] {
        avx!({
            let vector = transmute::<[u32; 4], __m128i>;
            let buckets =
                _mm_srlv_epi32(_mm_sub_epi32(vector(*codes), vector(lows)), vector(shifts));
            let places = _mm_add_epi16(
                _mm_mullo_epi16(buckets, _mm_set1_epi16(step as i16)),
                vector(offsets),
            );
            let low_halves = _mm_set1_epi64x(0x0D0C_0908_0504_0100);
            let mut packed = _mm_cvtsi128_si64(_mm_shuffle_epi8(places, low_halves)) as u64;
            // Left alone, the compiler would extract each lane, at twice the cost.
            asm!("/* {} */", inout(reg) packed, options(pure, nomem, nostack, preserves_flags));
            [
                packed as u16,
                (packed as u32 >> 16) as u16,
                (packed >> 32) as u16,
                (packed >> 48) as u16,
            ]
        })
    }

    #[inline(always)]
    fn within(self, rows: &[[u32; 4]], lane: usize, low: u32, width: u32) -> u32 {
        let (eights, rest) = rows.as_chunks::<8>();
        let mut bits = Scalar.within(rest, lane, low, width);
        for &eight in eights.iter().rev() {
            bits = avx!({
                let [a, b, c, d] = transmute::<[[u32; 4]; 8], [__m256i; 4]>(eight);
                let (own, next) =
                    (_mm256_set1_epi32(lane as i32), _mm256_setr_epi32(0, 4, 0, 4, 0, 4, 0, 4));
                let picks = _mm256_add_epi32(own, next);
                let (a, b) =
                    (_mm256_permutevar8x32_epi32(a, picks), _mm256_permutevar8x32_epi32(b, picks));
                let (c, d) =
                    (_mm256_permutevar8x32_epi32(c, picks), _mm256_permutevar8x32_epi32(d, picks));
                let (first, second) =
                    (_mm256_blend_epi32::<0x0C>(a, b), _mm256_blend_epi32::<0xC0>(c, d));
                let offsets = _mm256_sub_epi32(
                    _mm256_blend_epi32::<0xF0>(first, second),
                    _mm256_set1_epi32(low as i32),
                );
                let capped =
                    _mm256_min_epu32(offsets, _mm256_set1_epi32(width.wrapping_sub(1) as i32));
                bits << 8
                    | _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(offsets, capped)))
                        as u32
            });
        }
        bits
    }

    #[inline(always)]
    fn rank<const N: usize>(self, codes: &[[u32; 4]; N], len: usize, ranks: &mut [[u32; 4]; N]) {
        if len > 16 && self.rank_narrow(codes, len, ranks) {
            return;
        }
        let eights = codes.as_chunks::<8>().0.iter().zip(ranks.as_chunks_mut::<8>().0);
        for (own, ranks) in eights.take(len.div_ceil(8)) {
            avx!({
                // Rows were just stored one by one, so a register takes two that are not adjacent.
                let row = |at: usize| transmute::<[u32; 4], __m128i>(own[at]);
                let (mut pairs, mut counts) =
                    ([_mm256_setzero_si256(); 4], [_mm256_set1_epi32(len as i32 - 1); 4]);
                for (at, pair) in pairs.iter_mut().enumerate() {
                    *pair = _mm256_set_m128i(row(at + 4), row(at));
                }
                for &other in &codes[..len] {
                    let other = _mm256_broadcastsi128_si256(transmute::<[u32; 4], __m128i>(other));
                    for (count, &pair) in counts.iter_mut().zip(&pairs) {
                        *count = _mm256_add_epi32(*count, _mm256_cmpgt_epi32(other, pair));
                    }
                }
                for (at, &count) in counts.iter().enumerate() {
                    [ranks[at], ranks[at + 4]] = transmute::<__m256i, [[u32; 4]; 2]>(count);
                }
            });
        }
    }

    #[inline(always)]
    fn ranges(self, codes: &[[u32; 4]]) -> ([u32; 4], [u32; 4]) {
        avx!({
            let (mut low, mut high) = (_mm_set1_epi32(-1), _mm_setzero_si128());
            for &codes in codes {
                let codes = transmute::<[u32; 4], __m128i>(codes);
                (low, high) = (_mm_min_epu32(low, codes), _mm_max_epu32(high, codes));
            }
            (transmute::<__m128i, [u32; 4]>(low), transmute::<__m128i, [u32; 4]>(high))
        })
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
    /// [`Simd::rank`] with twice as many rows in a register. Returns whether the codes fit 16 bits.
    #[inline(always)]
    fn rank_narrow<const N: usize>(
        self,
        codes: &[[u32; 4]; N],
        len: usize,
        ranks: &mut [[u32; 4]; N],
    ) -> bool {
        avx!({
            let (mut narrow, mut any) = ([0i64; N], _mm_setzero_si128());
            for (narrow, &codes) in narrow.iter_mut().zip(&codes[..len]) {
                let codes = transmute::<[u32; 4], __m128i>(codes);
                let signed = _mm_sub_epi32(codes, _mm_set1_epi32(0x8000));
                (*narrow, any) =
                    (_mm_cvtsi128_si64(_mm_packs_epi32(signed, signed)), _mm_or_si128(any, codes));
            }
            if _mm_testz_si128(any, _mm_set1_epi32(!0xFFFF)) == 0 {
                return false;
            }
            let sixteens = narrow.as_chunks::<16>().0.iter().zip(ranks.as_chunks_mut::<16>().0);
            for (&own, ranks) in sixteens.take(len.div_ceil(16)) {
                let own = transmute::<[i64; 16], [__m256i; 4]>(own);
                let mut counts = [_mm256_set1_epi16(len as i16 - 1); 4];
                for &other in &narrow[..len] {
                    for (count, &own) in counts.iter_mut().zip(&own) {
                        *count = _mm256_add_epi16(
                            *count,
                            _mm256_cmpgt_epi16(_mm256_set1_epi64x(other), own),
                        );
                    }
                }
                let halves = transmute::<[__m256i; 4], [__m128i; 8]>(counts);
                for (ranks, half) in ranks.as_chunks_mut::<2>().0.iter_mut().zip(halves) {
                    *ranks = transmute::<__m256i, [[u32; 4]; 2]>(_mm256_cvtepu16_epi32(half));
                }
            }
            true
        })
    }
}

macro_rules! binary {
    ($method:ident, $intrinsic:expr) => {
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self(avx!($intrinsic(self.0, other.0)))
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
        // SAFETY: both types are four doubles.
        Quad(unsafe { transmute::<__m256d, [f64; 4]>(self.0) })
    }

    #[inline(always)]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(avx!(_mm256_blendv_pd(otherwise.0, chosen.0, self.0)))
    }

    #[inline(always)]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        avx!({
            // AVX2 cannot convert 64-bit integers, but one can sit in the low bits of 2^52.
            let carrier = (1u64 << 52) as f64;
            let biased = _mm256_castsi256_pd(_mm256_srli_epi64::<52>(_mm256_castpd_si256(self.0)));
            let carried = _mm256_or_pd(biased, _mm256_set1_pd(carrier));
            let fraction = _mm256_andnot_pd(_mm256_set1_pd(f64::NEG_INFINITY), self.0);
            (
                Self(_mm256_sub_pd(carried, _mm256_set1_pd(carrier + 1023.0))),
                Self(_mm256_or_pd(fraction, _mm256_set1_pd(1.0))),
            )
        })
    }

    #[inline(always)]
    fn transpose([Self(a), Self(b), Self(c), Self(d)]: [Self; 4]) -> [Self; 4] {
        avx!({
            let (low_ac, low_bd) =
                (_mm256_permute2f128_pd::<0x20>(a, c), _mm256_permute2f128_pd::<0x20>(b, d));
            let (high_ac, high_bd) =
                (_mm256_permute2f128_pd::<0x31>(a, c), _mm256_permute2f128_pd::<0x31>(b, d));
            [
                Self(_mm256_unpacklo_pd(low_ac, low_bd)),
                Self(_mm256_unpackhi_pd(low_ac, low_bd)),
                Self(_mm256_unpacklo_pd(high_ac, high_bd)),
                Self(_mm256_unpackhi_pd(high_ac, high_bd)),
            ]
        })
    }
}
