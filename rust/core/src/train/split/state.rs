//! What a node inherits from its ancestors, besides its samples.

use crate::random::{Purpose, Random};

/// What distinguishes a node from others with the same samples.
#[derive(Clone, Copy)]
pub(crate) struct NodeState {
    pub depth: usize,
    /// Derived from the parent's, so that no draw depends on the order in which nodes grow.
    pub seed: u64,
    /// The range of predictions that monotonic constraints leave.
    pub bounds: (f64, f64),
    /// A bit for each of the first 64 columns that is known to have one value here.
    pub constants: u64,
}

impl NodeState {
    pub const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

    pub fn root(tree_seed: u64) -> Self {
        let seed = Random::new(tree_seed, Purpose::Root).bits();
        Self { depth: 0, seed, bounds: Self::UNBOUNDED, constants: 0 }
    }

    /// Remembers a column that does not vary here, so that no descendant reads it.
    #[inline(always)]
    pub(super) fn note(&mut self, feature: u32, varies: bool) {
        self.constants |= u64::from(!varies).checked_shl(feature).unwrap_or(0);
    }

    #[inline(always)]
    pub(super) fn is_constant(&self, feature: u32) -> bool {
        self.constants.checked_shr(feature).unwrap_or(0) & 1 == 1
    }

    /// The seed of a column's random cut.
    #[inline(always)]
    pub(super) fn seed_of(&self, feature: u32) -> u64 {
        self.seed ^ u64::from(feature).wrapping_mul(0xA24B_AED4_963E_E407)
    }
}
