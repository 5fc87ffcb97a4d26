//! Grows one tree: decides which nodes stop, and in what order the others split.

mod locality;
mod missing;
mod node;
mod parallel;
mod partition;
mod small;
mod stop;

pub(crate) use locality::copy_by_row;
pub(crate) use missing::divide;
pub(crate) use node::unscale;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::context::Training;
use super::data::Sample;
use super::split::{Candidate, NodeState, SMALL, SmallSplitFinder, SplitFinder};
use crate::error::{Error, Result};
use crate::kernels::{Simd, with_simd};
use crate::memory::{Headroom, reserved};
use crate::random::{Purpose, Random};
use crate::tree::{Node, Tree};
use node::{Open, constrained_value};
use partition::{Partitioner, THRESHOLD_BATCH};

/// Grows trees, reusing its buffers from one to the next.
#[derive(Default)]
pub(crate) struct Grower {
    /// The root's samples. While a tree grows, each open node owns a range of them.
    pub samples: Vec<Sample>,
    pub finder: SplitFinder,
    small: Box<SmallSplitFinder>,
    partitioner: Partitioner,
    nodes: Vec<Node>,
    open: Vec<Open>,
    headroom: Headroom,
}

impl Grower {
    /// Grows a tree on `self.samples`, which it reorders and may overwrite.
    pub fn grow(&mut self, training: &Training<'_>, seed: u64) -> Result<Tree> {
        let mut whole_weights = Vec::new();
        let training = &training.rooted(&self.samples, &mut whole_weights)?;
        let (settings, state) = (training.settings, NodeState::root(seed));
        if training.paths.parallel_subtrees {
            self.grow_in_parallel(training, state)?;
        } else {
            self.grow_from(training, state, false)?;
            if settings.max_leaf_nodes.is_none() {
                let mut nodes = reserved(self.nodes.len())?;
                nodes.append(&mut self.nodes);
                return Ok(Tree::from_numbered(nodes, training.targets.measure));
            }
        }
        Tree::from_draft(&mut self.nodes, training.targets.measure)
    }

    /// Grows `self.nodes`. If `root_only`, the root's children are left in `self.open`.
    fn grow_from(
        &mut self,
        training: &Training<'_>,
        state: NodeState,
        root_only: bool,
    ) -> Result<()> {
        self.nodes.clear();
        self.nodes.push(Node::default());
        self.open.clear();
        self.partitioner.unplaced.clear();
        let samples_in_use = self.samples.len();
        self.open.push(Open { node: 0, samples: 0..samples_in_use, state, samples_in_use });
        match training.settings.max_leaf_nodes {
            Some(max_leaves) => self.grow_best_first(training, max_leaves)?,
            None => self.grow_depth_first(training, root_only)?,
        }
        self.partitioner.place_thresholds(training, &mut self.nodes, 0);
        Ok(())
    }

    /// Grows the subtree of the last open node.
    fn grow_depth_first(&mut self, training: &Training<'_>, root_only: bool) -> Result<()> {
        let (n_others, block_limit) =
            (self.open.len() - 1, if root_only { 0 } else { locality::limit(training) });
        let small_limit = if !root_only && training.paths.small_nodes { SMALL } else { 0 };
        with_simd!(simd => {
            loop {
                if self.open.last().is_some_and(|open| open.samples.len() <= small_limit) {
                    simd.enable(#[inline(always)] || self.grow_small(simd, training, n_others))?;
                }
                let is_own = self.open.len() > n_others;
                let Some(mut open) = self.open.pop_if(|_| is_own) else { break };
                self.samples.truncate(open.samples_in_use);
                if open.samples.len() <= block_limit && locality::pays(training, &open) {
                    self.grow_nearer(training, open)?;
                } else if let Some(candidate) = self.examine(simd, training, &mut open)? {
                    self.split(simd, training, &open, candidate, usize::MAX)?;
                    self.partitioner.place_thresholds(training, &mut self.nodes, THRESHOLD_BATCH);
                }
                if root_only {
                    break;
                }
            }
            Ok(())
        })
    }

    fn grow_best_first(&mut self, training: &Training<'_>, max_leaves: usize) -> Result<()> {
        let (mut queue, mut ready, mut n_leaves) = (BinaryHeap::new(), Vec::new(), 1);
        with_simd!(simd => loop {
            while let Some(mut open) = self.open.pop() {
                // Examining makes the node a leaf, until its turn to split comes.
                if let Some(candidate) = self.examine(simd, training, &mut open)? {
                    self.make_leaf(training, &open);
                    queue.try_reserve(1)?;
                    ready.try_reserve(1)?;
                    queue.push((candidate.gain.max(0.0).to_bits(), Reverse(ready.len())));
                    ready.push(Some((open, candidate, self.finder.summary().clone())));
                }
            }
            let next = queue.pop().filter(|_| n_leaves < max_leaves);
            let Some((open, candidate, summary)) = next.and_then(|(_, Reverse(at))| ready[at].take()) else {
                return Ok(());
            };
            self.finder.resume(training, &self.samples[open.samples.clone()], summary)?;
            n_leaves += self.split(simd, training, &open, candidate, max_leaves - n_leaves)?;
        })
    }

    /// Finds a node's split, or makes it a leaf.
    #[inline(always)]
    fn examine<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        open: &mut Open,
    ) -> Result<Option<Candidate>> {
        let samples = &self.samples[open.samples.clone()];
        let is_pure = self.finder.load(simd, training, samples)?;
        let mut best = None;
        if !is_pure && stop::may_split(training, self.finder.summary(), open.state.depth) {
            best = self.finder.best(simd, training, samples, &mut open.state)?;
            if let Some(smooth) = training.settings.criterion.tie_breaker(samples.len()) {
                best = self.finder.break_stalemate(training, samples, open.state, best, smooth)?;
            }
        }
        let best = best.filter(|best| training.suffices(best.gain));
        if best.is_none() {
            self.make_leaf(training, open);
        }
        Ok(best)
    }

    #[inline(always)]
    fn make_leaf(&mut self, training: &Training<'_>, open: &Open) {
        self.nodes[open.node] = unscale(training, self.finder.summary(), open.state.bounds).into();
    }

    /// Splits the finder's node and opens its children, unless that would add more than
    /// `spare_leaves`. Returns how many leaves it added.
    #[inline(always)]
    fn split<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        open: &Open,
        candidate: Candidate,
        spare_leaves: usize,
    ) -> Result<usize> {
        let state = open.state;
        let mut split = self.partitioner.run(
            simd,
            training,
            &mut self.finder,
            &mut self.samples,
            open,
            candidate,
        )?;
        let ranges = &self.partitioner.ranges;
        if ranges.len() - 1 > spare_leaves {
            return Ok(0);
        }
        let first = self.nodes.len();
        check_size(training, first + ranges.len())?;
        self.headroom.spend(ranges.len() / 2)?;
        self.nodes.try_reserve(ranges.len())?;
        split.children = first as u32..(first + ranges.len()) as u32;
        self.nodes.resize_with(first + ranges.len(), Node::default);
        let direction =
            training.settings.monotonic_cst.get(split.feature as usize).copied().unwrap_or(0);
        let mut middle = 0.0;
        if direction != 0 {
            for range in ranges {
                self.finder.load(simd, training, &self.samples[range.clone()])?;
                let value = constrained_value(training, self.finder.summary());
                middle += value.clamp(state.bounds.0, state.bounds.1) / 2.0;
            }
            middle = middle.clamp(state.bounds.0, state.bounds.1);
        }
        let mut seeds = Random::new(state.seed, Purpose::Children);
        for (branch, range) in ranges.iter().enumerate().rev() {
            let seed = seeds.bits();
            if range.len() <= usize::from(training.paths.one_row_leaves) {
                let leaf = match self.samples[range.clone()].first() {
                    Some(sample) => training.targets.summary_of(sample),
                    None => self.finder.summary().empty_child(),
                };
                self.nodes[first + branch] = unscale(training, &leaf, state.bounds).into();
                continue;
            }
            let bounds = match direction {
                0 => state.bounds,
                _ if (direction > 0) == (branch == 0) => (state.bounds.0, middle),
                _ => (middle, state.bounds.1),
            };
            let state = NodeState { depth: state.depth + 1, seed, bounds, ..state };
            let samples_in_use = self.samples.len();
            self.open.push(Open {
                node: first + branch,
                samples: range.clone(),
                state,
                samples_in_use,
            });
        }
        self.nodes[open.node] = split.into();
        Ok(ranges.len() - 1)
    }
}

/// A binary tree has under two nodes per row. Copied rows and empty branches can make far more.
#[inline(always)]
fn check_size(training: &Training<'_>, n_nodes: usize) -> Result<()> {
    let (limit, name, remedy) = match training.settings.missing.copies_rows() {
        true => ((1 << 17) + 4 * training.root.n_rows, "missing", "partition='fractional'"),
        false => ((1 << 22) + 16 * training.root.n_rows, "branching", "branching='binary'"),
    };
    if n_nodes <= limit.min(u32::MAX as usize) {
        return Ok(());
    }
    let problem =
        format!("makes a tree of more than {limit} nodes. Use {remedy}, or set max_depth");
    Err(Error::Setting { name, problem })
}
