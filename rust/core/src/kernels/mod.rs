//! The machine-level parts of the hot loops: SIMD, narrow codes, partitioning and prefetching.
//!
//! Hot loops are written once, against [`Simd`], and [`with_simd!`] compiles them for each backend:
//! `Vector`, which is AVX2 or NEON, and [`Scalar`]. They do the same IEEE operations in the same
//! order, with no fused multiply-add, so they agree bit for bit. All that this module exports is
//! safe to call.
//!
//! A debug build does not inline the backends' operations. It gives each inlined temporary its own
//! place on the stack, and a hot loop's frame would then outgrow a thread's 2 MB.

mod codes;
mod divide;
mod partition;
mod prefetch;
mod scalar;
mod simd;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

pub(crate) use codes::Codes;
pub(crate) use divide::{FEWEST_DIVIDED, divide};
pub(crate) use partition::partition;
pub(crate) use prefetch::prefetch;
pub(crate) use scalar::Scalar;
pub(crate) use simd::{LANES, Lanes, Quad, SHORT_ROW, Simd, log2};
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) use vector::Vector;

/// Evaluates `$work` with `$simd` bound to the best backend that this CPU has.
macro_rules! with_simd {
    ($simd:ident => $work:expr) => {
        'chosen: {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            if let Some($simd) = $crate::kernels::Vector::detect() {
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

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::array::from_fn;

    use super::*;
    use crate::random::{Purpose, Random};

    fn every_operation<S: Simd>(simd: S, a: [f64; LANES], b: [f64; LANES]) -> Vec<Option<u64>> {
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

    /// The twin tests have nothing to compare without a backend, so this one guards them.
    #[test]
    fn simd_is_chosen_unless_it_is_turned_off() {
        #[cfg(target_arch = "x86_64")]
        let has_simd = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(target_arch = "aarch64")]
        let has_simd = true;
        let is_off = std::env::var("FORESTRS_SIMD").as_deref() == Ok("off");
        let chosen = with_simd!(simd => std::any::type_name_of_val(&simd));
        assert_eq!(chosen.ends_with("Vector"), has_simd && !is_off, "{chosen}");
    }

    #[test]
    fn simd_reads_and_ranks_codes_as_its_scalar_twin() {
        let Some(simd) = Vector::detect() else { return };
        let mut random = Random::new(0, Purpose::Root);
        let mut codes: [[u32; LANES]; 64] =
            from_fn(|_| from_fn(|lane| random.below(3 << (9 * lane)) as u32));
        for len in 1..=64 {
            // Codes of up to 16 bits are ranked in another way than longer ones.
            for bits in [u32::MAX, 0x1_FFFF, 0xFFFF] {
                let codes = codes.map(|row| row.map(|code| code & bits));
                let (mut ranks, mut twin) = ([[0; LANES]; 64], [[0; LANES]; 64]);
                simd.rank(&codes, len, &mut ranks);
                Scalar.rank(&codes, len, &mut twin);
                assert_eq!(ranks[..len], twin[..len]);
            }
            assert_eq!(simd.ranges(&codes[..len]), Scalar.ranges(&codes[..len]));
            let rows = &codes[..len.min(32)];
            for lane in 0..LANES {
                // Both ends of the range are codes that occur.
                let (low, width) = (rows[0][lane], rows[0][lane].abs_diff(codes[1][lane]).max(1));
                let twin = Scalar.within(rows, lane, low, width);
                assert_eq!(simd.within(rows, lane, low, width), twin);
            }
            let layout = [[0, 5, 0, 900], [0, 3, 12, 21], [16, 17, 18, 19]];
            for step in [20, 4000] {
                let twin = Scalar.places(&codes[0], layout, step);
                assert_eq!(simd.places(&codes[0], layout, step), twin);
            }
            assert_eq!(simd.convert(&codes[0]).quad(), Scalar.convert(&codes[0]));
            codes.rotate_left(1);
        }
        let row = from_fn(|_| random.bits() as u8);
        for start in 0..=28 {
            let bytes = |width| from_fn(|at| if at < width { start + at as u8 } else { 0x80 });
            let picks = [1, 2, 3, 4].map(|width| u32::from_le_bytes(bytes(width)));
            assert_eq!(simd.pick(&row, picks), Scalar.pick(&row, picks));
        }
    }

    #[test]
    fn simd_tests_keys_as_its_scalar_twin() {
        let Some(simd) = Vector::detect() else { return };
        let mut random = Random::new(0, Purpose::Root);
        let edges = [0, 1, 2, (1 << 31) - 1, 1 << 31, u32::MAX - 1, u32::MAX];
        for _ in 0..2000 {
            let keys: [u32; 8] = from_fn(|_| edges[random.below(edges.len())]);
            let (low, width) = (keys[0], edges[1 + random.below(edges.len() - 1)]);
            assert_eq!(simd.among(keys, low, width), Scalar.among(keys, low, width));
            let (word, places) = (random.bits() as u32, from_fn(|_| random.below(32) as u32));
            assert_eq!(simd.bits(word, places), Scalar.bits(word, places));
        }
    }

    #[test]
    fn simd_arithmetic_equals_its_scalar_twin() {
        let Some(simd) = Vector::detect() else { return };
        let values = [0.0, -0.0, 1.0, -2.5, 1e-310, 1e308, f64::INFINITY, f64::NAN, 0.1];
        let quad = |i: usize| [i, i / 9, i + 3, i / 9 + 5].map(|at| values[at % 9]);
        for (a, b) in (0..81).flat_map(|a| (0..81).map(move |b| (quad(a), quad(b)))) {
            assert_eq!(every_operation(simd, a, b), every_operation(Scalar, a, b));
        }
    }
}
