//! The step that counting sorts and guide tables share.

/// Replaces each count by the sum of those before it, and returns the sum of all.
#[inline(always)]
pub(crate) fn exclusive_sums(counts: &mut [u32]) -> u32 {
    counts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum))
}
