//! Seeded streams. Every draw derives from a tree's seed, and none from a thread or from storage.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// What a stream is for. Streams of one seed are independent of each other.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Bootstrap,
    Root,
    Features,
    Children,
    Partition,
    Holdout,
    Rest,
}

pub(crate) struct Random(SplitMix64);

impl Random {
    #[inline]
    pub fn new(seed: u64, purpose: Purpose) -> Self {
        let offset = (purpose as u64 + 1).wrapping_mul(0xD1B5_4A32_D192_ED03);
        Self(SplitMix64::seed_from_u64(seed ^ offset))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on `0..n`.
    #[inline]
    pub fn below(&mut self, n: usize) -> usize {
        ((u128::from(self.bits()) * n as u128) >> 64) as usize
    }

    /// Uniform on `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// The seeds of a forest's first `n_trees` trees. They are distinct, and a longer list starts with
/// a shorter one, so a forest can be grown in parts.
pub fn tree_seeds(forest_seed: u64, n_trees: usize) -> Vec<u32> {
    let mut random = Random::new(forest_seed, Purpose::Children);
    let (first, odd_step) = (random.bits() as u32, random.bits() as u32 | 1);
    (0..n_trees as u32).map(|tree| first.wrapping_add(tree.wrapping_mul(odd_step))).collect()
}
