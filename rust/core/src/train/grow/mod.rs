//! Grows one tree: decides which nodes stop, and in what order the others split.
//!
//! The tree's samples lie in one array, of which each open node owns a range. Splitting a node
//! rearranges its range, so that each child owns a part.
//!
//! - `stop` has the rules that make a leaf, and `draft` turns a chosen split into nodes.
//! - `partition` moves the samples. `missing` does so under the policies that drop, copy or divide
//!   rows.
//! - `replay` finds the samples of a finished tree's node again.
//! - `small`, `locality` and `parallel` are fast paths: for small nodes, for deep subtrees of large
//!   tables, and for spare threads.

mod draft;
mod locality;
mod missing;
mod node;
mod parallel;
mod partition;
mod replay;
mod small;
mod stop;

pub(crate) use locality::copy_by_row;
pub(crate) use missing::divide;
pub(crate) use node::unscale;
pub(crate) use partition::test_of;
pub(crate) use replay::replay;
pub(crate) use stop::may_split;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::context::Training;
use super::data::Sample;
use super::split::{
    Candidate, Loaded, NodeState, SMALL, SearchedNode, SmallSplitFinder, SplitFinder,
};
use crate::error::Result;
use crate::kernels::{Simd, with_simd};
use crate::memory::ensure_room;
use crate::tree::{Summary, Tree};
use draft::{Chosen, Draft, THRESHOLD_BATCH};

/// Grows trees, reusing its buffers from one to the next.
#[derive(Default)]
pub(crate) struct Grower {
    /// The root's samples. While a tree grows, each open node owns a range of them.
    pub samples: Vec<Sample>,
    pub finder: SplitFinder,
    small: Box<SmallSplitFinder>,
    draft: Draft,
}

impl Grower {
    /// Grows a tree on `self.samples`, which it reorders and may overwrite.
    pub fn grow(&mut self, training: &Training<'_>, seed: u64) -> Result<Tree> {
        let mut whole_weights = Vec::new();
        let training = &training.rooted(&self.samples, &mut whole_weights)?;
        let state = NodeState::root(seed);
        if training.paths.parallel_subtrees {
            self.grow_in_parallel(training, state)?;
        } else {
            self.grow_from(training, state, false)?;
        }
        self.draft.partitioner.rest();
        Tree::from_draft(&self.draft.nodes, training.targets.measure, training.features)
    }

    /// Grows the draft of a subtree on `self.samples`. If `root_only`, the root's children are left
    /// open.
    fn grow_from(
        &mut self,
        training: &Training<'_>,
        state: NodeState,
        root_only: bool,
    ) -> Result<()> {
        self.draft.start(self.samples.len(), state);
        if training.settings.max_depth.is_none() && training.settings.max_leaf_nodes.is_none() {
            // A draft that grew by doubling would leave the allocator with all its earlier sizes.
            // Room that is never written costs nothing, and a full tree has two nodes for a sample.
            let n_leaves =
                if root_only { 1 } else { self.samples.len() / training.settings.min_samples_leaf };
            let _ = ensure_room(&mut self.draft.nodes, 2 * n_leaves);
        }
        match training.settings.max_leaf_nodes {
            Some(max_leaves) => self.grow_best_first(training, max_leaves)?,
            None => self.grow_depth_first(training, root_only)?,
        }
        self.draft.place_thresholds(training, 0);
        Ok(())
    }

    /// Grows the subtree of the last open node, or only splits that node if `root_only`.
    fn grow_depth_first(&mut self, training: &Training<'_>, root_only: bool) -> Result<()> {
        let (n_others, block_limit) =
            (self.draft.open.len() - 1, if root_only { 0 } else { locality::limit(training) });
        let small_limit = if !root_only && training.paths.small_nodes { SMALL } else { 0 };
        with_simd!(simd => {
            loop {
                if self.draft.open.last().is_some_and(|open| open.samples.len() <= small_limit) {
                    simd.enable(#[inline(always)] || self.grow_small(simd, training, n_others))?;
                }
                let is_own = self.draft.open.len() > n_others;
                let Some(mut open) = self.draft.open.pop_if(|_| is_own) else { break };
                self.samples.truncate(open.samples_in_use);
                if open.samples.len() <= block_limit && locality::pays(training, &open) {
                    self.grow_in_cache(training, open)?;
                } else {
                    let samples = &self.samples[open.samples.clone()];
                    match examine(simd, training, &mut self.finder, samples, &mut open.state)? {
                        Examined::Leaf(summary) => self.draft.make_leaf(training, &open, summary),
                        Examined::Split(node, candidate) => {
                            let (draft, samples) = (&mut self.draft, &mut self.samples);
                            let chosen = Chosen { open: &open, node, candidate };
                            draft.split(simd, training, samples, chosen, usize::MAX)?;
                            draft.place_thresholds(training, THRESHOLD_BATCH);
                        }
                    }
                }
                if root_only {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Splits the leaf that gains most, until there are `max_leaves`.
    fn grow_best_first(&mut self, training: &Training<'_>, max_leaves: usize) -> Result<()> {
        let (mut queue, mut ready, mut n_leaves) = (BinaryHeap::new(), Vec::new(), 1);
        with_simd!(simd => loop {
            while let Some(mut open) = self.draft.open.pop() {
                let samples = &self.samples[open.samples.clone()];
                match examine(simd, training, &mut self.finder, samples, &mut open.state)? {
                    Examined::Leaf(summary) => self.draft.make_leaf(training, &open, summary),
                    Examined::Split(node, candidate) => {
                        // It is a leaf until its turn to split comes.
                        self.draft.make_leaf(training, &open, node.summary());
                        queue.try_reserve(1)?;
                        ready.try_reserve(1)?;
                        queue.push((candidate.gain.max(0.0).to_bits(), Reverse(ready.len())));
                        ready.push(Some((open, candidate, node.summary().clone())));
                    }
                }
            }
            let next = queue.pop().filter(|_| n_leaves < max_leaves);
            let next = next.and_then(|(_, Reverse(at))| ready[at].take());
            let Some((open, candidate, summary)) = next else { return Ok(()) };
            let node = self.finder.resume(training, &self.samples[open.samples.clone()], summary)?;
            let (chosen, spare) = (Chosen { open: &open, node, candidate }, max_leaves - n_leaves);
            n_leaves += self.draft.split(simd, training, &mut self.samples, chosen, spare)?;
        })
    }
}

/// What is to become of an open node.
enum Examined<'f> {
    Leaf(&'f Summary),
    Split(SearchedNode<'f>, Candidate),
}

/// Applies the rules for stopping, and searches the node if it passes them.
#[inline(always)]
fn examine<'f, S: Simd>(
    simd: S,
    training: &Training<'_>,
    finder: &'f mut SplitFinder,
    samples: &[Sample],
    state: &mut NodeState,
) -> Result<Examined<'f>> {
    let (node, best) = match finder.load(simd, training, samples)? {
        Loaded::Mixed(node) if stop::may_split(training, node.summary(), state.depth) => {
            node.search(simd, state)?
        }
        stopped => return Ok(Examined::Leaf(stopped.into_summary())),
    };
    Ok(match best {
        Some(best) if training.suffices(best.gain) => Examined::Split(node, best),
        _ => Examined::Leaf(node.into_summary()),
    })
}
