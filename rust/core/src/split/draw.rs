//! The order in which a node tries its columns.

use crate::random::{Purpose, Random};

/// A shuffle that costs time only for the columns that are drawn.
#[derive(Default)]
pub(super) struct Shuffle {
    /// In order between nodes, so that a node's draw depends on nothing but its seed.
    features: Vec<u32>,
    /// The position that each drawn column came from.
    origins: Vec<u32>,
    n_drawn: usize,
}

impl Shuffle {
    /// Starts a node's draw, and returns its random stream.
    #[inline(always)]
    pub fn reset(&mut self, n_features: usize, seed: u64) -> Random {
        if self.features.len() != n_features {
            (self.features, self.origins) = ((0..n_features as u32).collect(), vec![0; n_features]);
        } else {
            for (at, &origin) in (0..).zip(&self.origins[..self.n_drawn]) {
                (self.features[at as usize], self.features[origin as usize]) = (at, origin);
            }
        }
        self.n_drawn = 0;
        Random::new(seed, Purpose::Features)
    }

    /// The first `count` columns, or all if there are fewer.
    #[inline(always)]
    pub fn first(&mut self, count: usize, random: &mut Random) -> &mut [u32] {
        let (features, count) = (&mut self.features[..], count.min(self.origins.len()));
        for next in self.n_drawn..count {
            let origin = next + random.below(features.len() - next);
            features.swap(next, origin);
            self.origins[next] = origin as u32;
        }
        self.n_drawn = self.n_drawn.max(count);
        &mut features[..count]
    }
}
