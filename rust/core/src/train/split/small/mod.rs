//! Gini and squared error at nodes of a few rows, which are most nodes of a full tree.
//!
//! At such a node, setting up the general search would cost more than scoring the cuts. So this one
//! works in arrays of fixed length, serves only the usual settings, and arranges the samples
//! itself.
//!
//! `stats` loads the targets. `scan` scores every cut of four columns, once `categorical` has put
//! any levels in order. `search` keeps the best.
//!
//! Branches are avoided throughout, since the processor cannot predict them on so few rows. An
//! index is often taken `% SMALL` or `% 4`, which changes nothing but spares a bounds check.

mod categorical;
mod scan;
mod search;
mod stats;

pub(crate) use search::{Division, Sides};
pub(crate) use stats::SMALL;

use super::choose::heavier_side;
use super::features::{Draw, Shuffle};
use super::state::NodeState;
use super::threshold::CutNeighbours;
use crate::kernels::Simd;
use crate::train::context::Training;
use crate::train::data::Sample;
use search::SmallSearch;

/// What the search made of a node.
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

/// Searches small nodes, reusing its buffers.
#[derive(Default)]
pub(crate) struct SmallSplitFinder {
    shuffle: Shuffle,
    search: SmallSearch,
}

impl SmallSplitFinder {
    /// Finds the best split of up to [`SMALL`] samples, and notes constant columns in `state`.
    #[inline(always)]
    pub fn divide<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &mut [Sample],
        state: &mut NodeState,
    ) -> Verdict {
        let search = &mut self.search;
        if search.stats.load(training.targets, samples) {
            return Verdict::Pure(search.stats.weight);
        }
        let mut draw = self.shuffle.start(training, state);
        if let Ok(pair) = samples.try_into()
            && training.paths.pairs
        {
            return part_pair(training, pair, draw, state);
        }
        search.start();
        // A perfect cut ends the search, so columns are drawn four at a time. Uncached ones are all
        // drawn at once, so that the next can be fetched ahead.
        let at_once = if training.inputs.is_uncached() { usize::MAX } else { 4 };
        while !search.is_settled()
            && let Some(mut rest) = draw.more(at_once, state, search.any_varies)
        {
            while !rest.is_empty() && !search.is_settled() {
                let now;
                (now, rest) = rest.split_at(rest.len().min(4));
                training.inputs.prefetch_codes(samples, &rest[..rest.len().min(4)]);
                if !search.try_columns(simd, training, now, state) {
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

/// Splits two rows by the first column that tells them apart, since any such cut is perfect. Pairs
/// are a third of a regression tree's splits.
#[inline(always)]
fn part_pair(
    training: &Training<'_>,
    pair: &mut [Sample; 2],
    mut draw: Draw<'_>,
    state: &NodeState,
) -> Verdict {
    while let Some(features) = draw.more(1, state, false) {
        let &[feature] = features else { continue };
        let column = &training.inputs.column(feature).codes;
        let codes = [column.get(pair[0].row as usize), column.get(pair[1].row as usize)];
        if codes[0] != codes[1] {
            let (left, right) =
                (usize::from(codes[0] > codes[1]), usize::from(codes[0] < codes[1]));
            *pair = [pair[left], pair[right]];
            let mut neighbours = CutNeighbours::of_cut(codes[left]);
            neighbours.see(codes[left], pair[0].row);
            neighbours.see(codes[right], pair[1].row);
            let missing_branch = heavier_side(pair[0].weight, pair[0].weight + pair[1].weight);
            return Verdict::Divided(Division {
                feature,
                n_left: 1,
                missing_branch,
                sides: Sides::Around(neighbours),
            });
        }
    }
    Verdict::Uncut
}
