//! The rows at a node.

use crate::error::Result;
use crate::memory::collect;

/// A training row, or a fraction of one, at a node. It is moved at every split, so it stays small.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Sample {
    pub weight: f64,
    pub row: u32,
    /// The class of the first output; 0 for numbers.
    pub class: u32,
}

impl Sample {
    /// The weight if the sample is of this class, and else 0, with no branch.
    #[inline(always)]
    pub fn weight_if(&self, class: u32) -> f64 {
        f64::from_bits(self.weight.to_bits() & u64::from(self.class == class).wrapping_neg())
    }
}

pub(crate) fn total_weight(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.weight).sum()
}

pub(crate) fn copy_samples(samples: &[Sample]) -> Result<Vec<Sample>> {
    collect(samples.iter().copied())
}
