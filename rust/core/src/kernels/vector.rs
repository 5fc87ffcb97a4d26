//! The SIMD backend: one source, which `fearless_simd` compiles to AVX2 on x86-64 and to NEON on
//! Arm. A 256-bit vector is one AVX2 register, or two NEON ones.

use std::arch::asm;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::must_cast as cast;
use fearless_simd::prelude::*;
use fearless_simd::{
    Level, f64x2, f64x4, i16x16, i32x4, i32x8, i64x4, mask64x4, u8x16, u16x8, u32x4, u32x8, u64x2,
};
use once_cell::race::OnceBool;

use super::scalar::Scalar;
use super::simd::{self, ARRANGEMENTS, LANES, Lanes, Quad, SHORT_ROW};

/// AVX2 comes with the rest of x86-64-v3, such as BMI1, BMI2, LZCNT and POPCNT.
#[cfg(target_arch = "x86_64")]
type Cpu = fearless_simd::Avx2;
#[cfg(target_arch = "aarch64")]
type Cpu = fearless_simd::Neon;

/// Proof that the CPU has the instructions.
#[derive(Clone, Copy)]
pub(crate) struct Vector(Cpu);

/// Four doubles.
#[derive(Clone, Copy)]
pub(crate) struct Register(f64x4<Cpu>);

impl Vector {
    /// `None` if the CPU lacks the instructions, or `FORESTRS_SIMD` is `off`.
    #[inline]
    pub fn detect() -> Option<Self> {
        static IS_ALLOWED: OnceBool = OnceBool::new();
        let is_allowed = || std::env::var_os("FORESTRS_SIMD").is_none_or(|value| value != "off");
        #[cfg(target_arch = "x86_64")]
        let cpu = Level::new().as_avx2();
        #[cfg(target_arch = "aarch64")]
        let cpu = Level::new().as_neon().filter(|_| cfg!(target_endian = "little"));
        cpu.filter(|_| IS_ALLOWED.get_or_init(is_allowed)).map(Self)
    }

    /// A row of codes in a vector.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn codes(self, codes: [u32; LANES]) -> u32x4<Cpu> {
        codes.simd_into(self.0)
    }
}

impl simd::Simd for Vector {
    type V = Register;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set(self, lanes: [f64; LANES]) -> Register {
        Register(lanes.simd_into(self.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn splat(self, value: f64) -> Register {
        Register(value.simd_into(self.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn convert(self, &[a, b, c, d]: &[u32; LANES]) -> Register {
        // x86 converts only signed integers in one instruction.
        self.set([a as i32 as f64, b as i32 as f64, c as i32 as f64, d as i32 as f64])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn unzip(self, [a, b, c, d]: [[f64; 2]; LANES]) -> [Register; 2] {
        let cpu = self.0;
        unzip([a.simd_into(cpu), b.simd_into(cpu), c.simd_into(cpu), d.simd_into(cpu)])
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pick(self, row: &[u8; SHORT_ROW], picks: [u32; LANES]) -> [u32; LANES] {
        let [first, second]: [[u8; 16]; 2] = cast(*row);
        let picks = self.codes(picks).to_bytes();
        // A position past the row's end gives 0.
        cast(u8x16::simd_from(self.0, first).concat_swizzle_dyn_precise(second, picks).to_array())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(
        self,
        codes: &[u32; LANES],
        [lows, shifts, offsets]: [[u32; LANES]; 3],
        step: u16,
    ) -> [u16; LANES] {
        // To a caller, this is one short call. So a closure that holds it stays small enough to be
        // inlined, which its many operations would prevent.
        let mut packed = self.0.vectorize(
            #[cfg_attr(not(debug_assertions), inline(always))]
            || {
                let buckets = (self.codes(*codes) - self.codes(lows)) >> self.codes(shifts);
                let offsets: u16x8<_> = self.codes(offsets).bitcast();
                let places = buckets.bitcast::<u16x8<_>>() * step + offsets;
                let low_halves = u64x2::splat(self.0, 0x0D0C_0908_0504_0100).to_bytes();
                places.swizzle_dyn(low_halves).bitcast::<u64x2<_>>()[0]
            },
        );
        // This keeps the four places in one integer register, from which shifts take them. Without
        // it, the compiler extracts each from the vector, at twice the cost.
        // SAFETY: the assembly is only a comment, so it runs no instruction.
        unsafe {
            asm!("/* {} */", inout(reg) packed, options(pure, nomem, nostack, preserves_flags));
        }
        [packed as u16, (packed as u32 >> 16) as u16, (packed >> 32) as u16, (packed >> 48) as u16]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn within(self, rows: &[[u32; LANES]], lane: usize, low: u32, width: u32) -> u32 {
        let (eights, rest) = rows.as_chunks::<8>();
        let mut bits = Scalar.within(rest, lane, low, width);
        for eight in eights.iter().rev() {
            let offsets = u32x8::from_fn(self.0, |at| eight[at][lane]) - low;
            bits = bits << 8 | offsets.simd_le(width.wrapping_sub(1)).to_bitmask() as u32;
        }
        bits
    }

    /// Ranks eight rows at a time, two in each vector. A rank starts at `len - 1`, and each
    /// higher code adds its comparison's mask, which is -1.
    #[cfg_attr(not(debug_assertions), inline(always))]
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
            // A vector pairs rows that are not adjacent, so that each is loaded alone. They were
            // just stored one by one, and a load that spanned two of those stores would stall.
            let mut pairs = [i32x8::splat(self.0, 0); 4];
            for (at, pair) in pairs.iter_mut().enumerate() {
                *pair = self.codes(own[at]).combine(own[at + 4]).cast_signed();
            }
            let mut counts = [i32x8::splat(self.0, len as i32 - 1); 4];
            for &other in &codes[..len] {
                let other = u32x8::block_splat(self.codes(other)).cast_signed();
                for (count, &pair) in counts.iter_mut().zip(&pairs) {
                    *count += other.simd_gt(pair).to_vector();
                }
            }
            for (at, count) in counts.iter().enumerate() {
                let (first, second) = count.cast_unsigned().split();
                (ranks[at], ranks[at + 4]) = (first.into(), second.into());
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ranges(self, codes: &[[u32; LANES]]) -> ([u32; LANES], [u32; LANES]) {
        let (mut low, mut high) = (self.codes([u32::MAX; LANES]), self.codes([0; LANES]));
        for &codes in codes {
            (low, high) = (low.min(codes), high.max(codes));
        }
        (low.into(), high.into())
    }

    #[inline(always)]
    fn among(self, keys: [u32; 8], low: u32, width: u32) -> u8 {
        (u32x8::simd_from(self.0, keys) - low).simd_le(width.wrapping_sub(1)).to_bitmask() as u8
    }

    #[inline(always)]
    fn bits(self, word: u32, places: [u32; 8]) -> u8 {
        let shifted = u32x8::splat(self.0, word) << u32x8::simd_from(self.0, places);
        shifted.cast_signed().simd_lt(0).to_bitmask() as u8
    }

    #[inline(always)]
    fn arrange(self, rows: &[u16; 8], mask: u8) -> [u16; 8] {
        let sources =
            u8x16::simd_from(self.0, cast::<_, [u8; 16]>(ARRANGEMENTS[usize::from(mask)]));
        u16x8::simd_from(self.0, *rows).swizzle_dyn(sources).into()
    }

    #[inline(never)]
    fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.vectorize(work)
    }
}

impl Vector {
    /// [`Simd::rank`](simd::Simd::rank) on 16-bit codes, which puts four rows in each vector. If a
    /// code needs more bits, it returns false and ranks nothing.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rank_narrow<const N: usize>(
        self,
        codes: &[[u32; LANES]; N],
        len: usize,
        ranks: &mut [[u32; LANES]; N],
    ) -> bool {
        let (mut narrow, mut used_bits) = ([0i64; N], self.codes([0; LANES]));
        for (narrow, &codes) in narrow.iter_mut().zip(&codes[..len]) {
            // AVX2 compares only signed numbers, so the codes move down by half their range.
            let signed: i32x4<_> = (self.codes(codes) - 0x8000).cast_signed();
            *narrow = cast::<_, [i64; 2]>(signed.saturating_narrow(signed).to_array())[0];
            used_bits |= self.codes(codes);
        }
        if (used_bits >> 16).simd_ne(0).any_true() {
            return false;
        }
        let sixteens = narrow.as_chunks::<16>().0.iter().zip(ranks.as_chunks_mut::<16>().0);
        for (&own, ranks) in sixteens.take(len.div_ceil(16)) {
            let own: [[i16; 16]; 4] = cast(own);
            let mut counts = [i16x16::splat(self.0, len as i16 - 1); 4];
            for &other in &narrow[..len] {
                let other: i16x16<_> = i64x4::splat(self.0, other).bitcast();
                for (count, &own) in counts.iter_mut().zip(&own) {
                    *count += other.simd_gt(own).to_vector();
                }
            }
            for (ranks, count) in ranks.as_chunks_mut::<4>().0.iter_mut().zip(counts) {
                let (first, second) = count.cast_unsigned().widen();
                *ranks = cast([first.to_array(), second.to_array()]);
            }
        }
        true
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Register {
            type Output = Self;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Lanes for Register {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn quad(self) -> Quad {
        Quad(self.0.into())
    }

    /// x86's instruction gives `other` for a NaN or for two zeros, as the trait asks. NEON's does
    /// not, so there it is a comparison and a choice.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn max(self, Self(other): Self) -> Self {
        match cfg!(target_arch = "x86_64") {
            true => Self(self.0.max(other)),
            false => Self(self.0.simd_gt(other).select(self.0, other)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn min(self, Self(other): Self) -> Self {
        match cfg!(target_arch = "x86_64") {
            true => Self(self.0.min(other)),
            false => Self(self.0.simd_lt(other).select(self.0, other)),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at_most(self, other: Self) -> Self {
        Self(self.0.simd_le(other.0).to_vector().bitcast())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn and(self, other: Self) -> Self {
        Self((self.0.to_bits() & other.0.to_bits()).bitcast())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn select(self, chosen: Self, otherwise: Self) -> Self {
        Self(mask64x4::from_vector(self.0.bitcast()).select(chosen.0, otherwise.0))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        // AVX2 cannot convert 64-bit integers to doubles. But a small integer, written into the low
        // bits of 2^52, adds its value to that number. Subtracting 2^52 and the bias finishes.
        let (bits, carrier) = (self.0.to_bits(), (1u64 << 52) as f64);
        let exponent = f64x4::from_bits(bits >> 52 | carrier.to_bits()) - (carrier + 1023.0);
        // The mantissa keeps the fraction, and takes the sign and exponent of 1.
        let mantissa = f64x4::from_bits(bits & (u64::MAX >> 12) | 1f64.to_bits());
        (Self(exponent), Self(mantissa))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn transpose([a, b, c, d]: [Self; LANES]) -> [Self; LANES] {
        let (a, b, c, d) = (a.0.split(), b.0.split(), c.0.split(), d.0.split());
        let [first, second] = unzip([a.0, b.0, c.0, d.0]);
        let [third, fourth] = unzip([a.1, b.1, c.1, d.1]);
        [first, second, third, fourth]
    }
}

/// A register of the first number of each pair, and one of the second.
#[cfg_attr(not(debug_assertions), inline(always))]
fn unzip([a, b, c, d]: [f64x2<Cpu>; LANES]) -> [Register; 2] {
    [Register(a.zip_low(b).combine(c.zip_low(d))), Register(a.zip_high(b).combine(c.zip_high(d)))]
}
