//! Gini and squared error at nodes of a few rows, which are most nodes of a full tree.
//!
//! Such a node costs little more than its set-up. So this search has its own, in arrays of fixed
//! length, and leaves the unusual settings to the general one.

mod levels;
mod round;
mod rows;
mod search;

use super::draw::Shuffle;
use super::{Neighbours, Place, prefetch_codes};
use crate::data::{Sample, Training};
use crate::kernels::Simd;
use crate::settings::{Algorithm, Splitter};
use search::Search;

/// The most rows of a small node.
pub(crate) const SMALL: usize = 64;

pub(crate) enum Verdict {
    /// All the rows have one target, and this weight.
    Pure(f64),
    /// No column has an allowed cut that gains enough.
    Uncut,
    /// Levels must be grouped for three or more classes, which takes the general search.
    Declined,
    /// The samples are now arranged, left side first.
    Divided(Division),
}

pub(crate) struct Division {
    pub feature: u32,
    pub n_left: usize,
    /// The branch that gaps learnt, or else the heavier.
    pub unknown: u32,
    pub sides: Sides,
}

pub(crate) enum Sides {
    Around(Neighbours),
    /// `(level, goes right)`, in level order.
    Subset(Box<[(u32, bool)]>),
}

/// Searches small nodes, reusing its buffers.
#[derive(Default)]
pub(crate) struct SmallFinder {
    shuffle: Shuffle,
    search: Search,
}

impl SmallFinder {
    /// Whether it can serve a tree.
    pub fn serves(training: &Training<'_>) -> bool {
        let settings = training.settings;
        training.is_plain
            && settings.algorithm == Algorithm::Standard
            && settings.splitter == Splitter::Best
            && settings.missing.evaluate().is_none()
    }

    /// Finds the best split of up to [`SMALL`] samples, and notes constant columns in `place`.
    #[inline(always)]
    pub fn divide<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &mut [Sample],
        place: &mut Place,
    ) -> Verdict {
        let search = &mut self.search;
        if search.rows.load(training.targets, samples) {
            return Verdict::Pure(search.rows.weight);
        }
        search.start();
        let mut draw = self.shuffle.start(training, place);
        // A perfect cut ends the search, so columns are drawn late, unless they must be fetched ahead.
        let at_once = if training.is_uncached() { usize::MAX } else { 4 };
        while !search.is_settled()
            && let Some(mut rest) = draw.more(at_once, place, search.any_varies)
        {
            while !rest.is_empty() && !search.is_settled() {
                let now;
                (now, rest) = rest.split_at(rest.len().min(4));
                prefetch_codes(training, samples, &rest[..rest.len().min(4)]);
                if !search.try_columns(simd, training, now, place) {
                    return Verdict::Declined;
                }
            }
        }
        match search.gain() {
            Some(gain) if training.suffices(gain) => {
                Verdict::Divided(search.arrange(training, samples))
            }
            _ => Verdict::Uncut,
        }
    }
}
