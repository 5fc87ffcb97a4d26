//! A node while it is open, and the summary that it leaves in the tree.

use std::ops::Range;

use crate::error::Result;
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::split::{NodeState, SearchedNode};
use crate::tree::{Slots, Summary};

/// A node that has its samples, and is not yet a leaf or a split.
#[derive(Clone)]
pub(super) struct Open {
    /// Its place in the draft.
    pub node: usize,
    pub samples: Range<usize>,
    pub state: NodeState,
    /// How long the array of samples was when it opened. Splits that copy or divide rows add to the
    /// array, and what they added later is no longer needed when this node's turn comes.
    pub samples_in_use: usize,
}

/// What a split on a monotonic column asks of its subtrees.
pub(super) struct Constraint {
    /// 0 if the column is free.
    direction: i8,
    /// The mean of the children's values, which becomes a bound on both.
    middle: f64,
}

impl Constraint {
    #[inline(always)]
    pub fn of<'a>(
        training: &Training<'_>,
        node: &mut SearchedNode<'_>,
        feature: u32,
        branches: impl Iterator<Item = &'a [Sample]>,
        &NodeState { bounds: (low, high), .. }: &NodeState,
    ) -> Result<Self> {
        let direction = training.settings.monotonic_cst.get(feature as usize).copied().unwrap_or(0);
        let mut middle = 0.0;
        if direction != 0 {
            for samples in branches {
                let branch = node.summarise_branch(training, samples)?;
                middle += constrained_value(training, branch).clamp(low, high) / 2.0;
            }
            middle = middle.clamp(low, high);
        }
        Ok(Self { direction, middle })
    }

    /// The state of the child on one branch.
    #[inline(always)]
    pub fn child(&self, parent: NodeState, branch: usize, seed: u64) -> NodeState {
        let bounds = match self.direction {
            0 => parent.bounds,
            _ if (self.direction > 0) == (branch == 0) => (parent.bounds.0, self.middle),
            _ => (self.middle, parent.bounds.1),
        };
        NodeState { depth: parent.depth + 1, seed, bounds, ..parent }
    }
}

/// The prediction that monotonic constraints bind: the number, or the share of the second class.
fn constrained_value(training: &Training<'_>, summary: &Summary) -> f64 {
    let slot = training.targets.width as u32 - 1;
    summary.value.iter().find(|value| value.0 == slot).map_or(0.0, |value| value.1)
}

/// Converts a summary from the engine's scale to the user's, and keeps it within `bounds`.
#[inline(always)]
pub(crate) fn unscale(training: &Training<'_>, summary: &Summary, bounds: (f64, f64)) -> Summary {
    let value = match summary.value[..] {
        // Copying the usual lone slot as a slice would cost a call.
        [slot] => Slots::from([slot]),
        ref slots => Slots::from(slots),
    };
    let mut unscaled = Summary { weight: summary.weight * training.weight_unit, value, ..*summary };
    if bounds != NodeState::UNBOUNDED {
        let value = constrained_value(training, summary).clamp(bounds.0, bounds.1);
        unscaled.value = match training.targets.width {
            1 => [(0, value)].into_iter().collect(),
            _ => [(0, 1.0 - value), (1, value)].into_iter().filter(|slot| slot.1 > 0.0).collect(),
        };
    }
    unscaled
        .value
        .iter_mut()
        .for_each(|(_, value)| *value *= training.targets.measure.target_scale);
    unscaled
}
