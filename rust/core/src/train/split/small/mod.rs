//! Gini and squared error at nodes of a few rows, which are most nodes of a full tree.
//!
//! Such a node costs little more than its set-up. So this search has its own, in arrays of fixed
//! length, and leaves the unusual settings to the general one.

mod levels;
mod round;
mod rows;
mod search;

use super::draw::{Draw, Shuffle};
use super::{Neighbours, Place, heavier_side, prefetch_codes};
use crate::kernels::Simd;
use crate::settings::{Algorithm, Splitter};
use crate::train::data::{Sample, Training};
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
        let mut draw = self.shuffle.start(training, place);
        if let Ok(pair) = samples.try_into()
            && !training.has_levels_or_gaps
            && training.min_leaf_weight() == 0.0
            && training.suffices(0.0)
        {
            return part_pair(training, pair, draw, place);
        }
        search.start();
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

/// Any column that tells two rows apart is perfect. They are a third of a regression tree's splits.
#[inline(always)]
fn part_pair(
    training: &Training<'_>,
    pair: &mut [Sample; 2],
    mut draw: Draw<'_>,
    place: &Place,
) -> Verdict {
    while let Some(features) = draw.more(1, place, false) {
        let &[feature] = features else { continue };
        let column = &training.columns[feature as usize].codes;
        let codes = [column.get(pair[0].row as usize), column.get(pair[1].row as usize)];
        if codes[0] != codes[1] {
            let (left, right) =
                (usize::from(codes[0] > codes[1]), usize::from(codes[0] < codes[1]));
            *pair = [pair[left], pair[right]];
            let mut neighbours = Neighbours::of_cut(codes[left]);
            neighbours.see(codes[left], pair[0].row);
            neighbours.see(codes[right], pair[1].row);
            let unknown = heavier_side(pair[0].weight, pair[0].weight + pair[1].weight);
            return Verdict::Divided(Division {
                feature,
                n_left: 1,
                unknown,
                sides: Sides::Around(neighbours),
            });
        }
    }
    Verdict::Uncut
}
