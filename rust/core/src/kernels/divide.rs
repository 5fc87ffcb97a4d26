//! Divides a list of rows between two sides, eight at a time.

use super::simd::Simd;

/// The fewest rows that [`divide`] takes.
pub(crate) const FEWEST_DIVIDED: usize = 16;

/// Copies some rows to the back of `to`, and the others to its front. Returns how many went to the
/// front. Given any eight rows, `mask_of` sets the bits of those for the back.
///
/// # Panics
/// If there are fewer than [`FEWEST_DIVIDED`] rows, or `to` has another length.
#[inline(always)]
pub(crate) fn divide(
    simd: impl Simd,
    from: &[u16],
    to: &mut [u16],
    mask_of: impl Fn(&[u16; 8]) -> u8,
) -> usize {
    assert!(from.len() >= FEWEST_DIVIDED && to.len() == from.len());
    // The odd rows go first, so that the room between the sides is always a multiple of eight.
    let (odd, eights) = from.as_rchunks::<8>();
    let (first, is_odd) = (from.first_chunk().unwrap_or(&[0; 8]), !(u8::MAX << odd.len()));
    let (mask, len) = (mask_of(first) & is_odd, to.len());
    to[..8].copy_from_slice(&simd.arrange(first, mask | !is_odd));
    to[len - 8..].copy_from_slice(&simd.arrange(first, mask));
    let mut front = odd.len() - mask.count_ones() as usize;
    for (n_later, rows) in (0..eights.len()).rev().zip(eights) {
        // All eight are written at both sides, and later ones overwrite those that do not belong.
        let mask = mask_of(rows);
        let (arranged, room) = (simd.arrange(rows, mask), &mut to[front..][..8 * n_later + 8]);
        room[..8].copy_from_slice(&arranged);
        room[8 * n_later..].copy_from_slice(&arranged);
        front += mask.count_zeros() as usize;
    }
    front
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{Scalar, with_simd};
    use crate::random::{Purpose, Random};

    #[test]
    fn each_row_lands_on_its_side() {
        let mut random = Random::new(0, Purpose::Root);
        for (len, limit) in (16..90).flat_map(|len| [0, 9, 50, 100].map(|limit| (len, limit))) {
            let from: Vec<u16> = (0..len).map(|_| random.bits() as u16).collect();
            let goes_right = |row: u16| row % 100 >= limit;
            let mask_of =
                |rows: &[u16; 8]| (0..8).map(|at| u8::from(goes_right(rows[at])) << at).sum();
            let (mut to, mut twin) = (vec![0; len], vec![0; len]);
            let n_left = with_simd!(simd => divide(simd, &from, &mut to, mask_of));
            assert_eq!((divide(Scalar, &from, &mut twin, mask_of), &twin), (n_left, &to));
            let mut expected = from.clone();
            expected.sort_by_key(|&row| (goes_right(row), row));
            to[..n_left].sort_unstable();
            to[n_left..].sort_unstable();
            assert_eq!(to, expected);
        }
    }
}
