//! The order in which a node tries its columns.

use super::Place;
use crate::data::Training;
use crate::random::{Purpose, Random};
use crate::settings::Algorithm;

/// A shuffle that costs time only for the columns that are drawn.
#[derive(Default)]
pub(super) struct Shuffle {
    /// In order between nodes, so that a node's draw depends on nothing but its seed.
    features: Vec<u32>,
    /// The position that each drawn column came from.
    origins: Vec<u32>,
    n_drawn: usize,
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
    #[inline(always)]
    pub fn start(&mut self, training: &Training<'_>, place: &Place) -> Draw<'_> {
        let (settings, n_features) = (training.settings, training.columns.len());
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
            random: Random::new(place.seed, Purpose::Features),
            wanted: settings.max_features.map_or(n_features, |wanted| wanted.min(n_features)),
            // The textbooks try their columns in order, so that the first wins a tie.
            is_sorted: settings.algorithm != Algorithm::Standard,
        }
    }
}

impl Draw<'_> {
    /// `max_features` columns, and then one more on each call, for a node at which none has varied
    /// yet. Those among `constants` count as drawn, but are left out.
    #[inline(always)]
    pub fn more(&mut self, constants: u64) -> Option<&[u32]> {
        let Shuffle { features, origins, n_drawn, varying } = &mut *self.shuffle;
        let (features, start, end) = (&mut features[..], *n_drawn, self.wanted.max(*n_drawn + 1));
        let (origins, varying, mut n_varying) = (origins.get_mut(start..end)?, &mut varying[..], 0);
        for (next, origin) in (start..).zip(origins) {
            let from = next + self.random.below(features.len() - next);
            let feature = features[from];
            (features[from], *origin, varying[n_varying]) = (features[next], from as u32, feature);
            n_varying += usize::from(constants.checked_shr(feature).unwrap_or(0) & 1 == 0);
        }
        *n_drawn = end;
        if self.is_sorted {
            varying[..n_varying].sort_unstable();
        }
        Some(&varying[..n_varying])
    }
}
