//! Draws the columns that a node tries, without replacement: `max_features` of them, and more if
//! none of those varies.

use super::state::NodeState;
use crate::random::{Purpose, Random};
use crate::train::context::Training;

/// A Fisher-Yates shuffle that stops early, and so costs time only for the columns that are drawn.
#[derive(Default)]
pub(super) struct Shuffle {
    /// Put back in order for each node, so that its draw depends on nothing but its seed.
    features: Vec<u32>,
    /// The position that each drawn column came from, by which the shuffle is undone.
    origins: Vec<u32>,
    n_drawn: usize,
    /// The columns just drawn, less those known to be constant.
    varying: Vec<u32>,
}

/// One node's columns.
pub(super) struct Draw<'a> {
    shuffle: &'a mut Shuffle,
    random: Random,
    wanted: usize,
    is_sorted: bool,
}

impl Shuffle {
    /// Undoes the last node's draw, and starts this one's.
    #[inline(always)]
    pub fn start(&mut self, training: &Training<'_>, state: &NodeState) -> Draw<'_> {
        let (settings, n_features) = (training.settings, training.inputs.columns.len());
        if self.features.len() != n_features {
            self.features = (0..n_features as u32).collect();
            (self.origins, self.varying) = (vec![0; n_features], vec![0; n_features]);
        } else {
            let features = &mut self.features[..];
            for (at, &origin) in (0..).zip(&self.origins[..self.n_drawn]) {
                (features[at as usize], features[origin as usize]) = (at, origin);
            }
        }
        self.n_drawn = 0;
        Draw {
            shuffle: self,
            random: Random::new(state.seed, Purpose::Features),
            wanted: settings.max_features.map_or(n_features, |wanted| wanted.min(n_features)),
            is_sorted: settings.algorithm.sorts_features(),
        }
    }
}

impl Draw<'_> {
    /// The next columns to try, `at_most` at a time, or `None` after `max_features` of them. While
    /// none has varied, one more follows. Those known to be constant count, but are left out.
    #[inline(always)]
    pub fn more(&mut self, at_most: usize, state: &NodeState, any_varies: bool) -> Option<&[u32]> {
        let Shuffle { features, origins, n_drawn, varying } = &mut *self.shuffle;
        let (features, mut next, mut n_varying) = (&mut features[..], *n_drawn, 0);
        let end = self.wanted.max(next + usize::from(!any_varies)).min(features.len());
        if next >= end {
            return None;
        }
        let (origins, varying) = (&mut origins[..end], &mut varying[..]);
        while next < end && n_varying < at_most {
            let from = next + self.random.below(features.len() - next);
            let feature = features[from];
            (features[from], origins[next], varying[n_varying]) =
                (features[next], from as u32, feature);
            n_varying += usize::from(!state.is_constant(feature));
            next += 1;
        }
        *n_drawn = next;
        if self.is_sorted {
            varying[..n_varying].sort_unstable();
        }
        Some(&varying[..n_varying])
    }
}
