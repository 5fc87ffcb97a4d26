//! A tree while it grows: the nodes that are finished, and those that are still open.

use super::node::{Constraint, Open, unscale};
use super::partition::Partitioner;
use crate::error::{Error, Result, SettingProblem};
use crate::kernels::Simd;
use crate::memory::Headroom;
use crate::random::{Purpose, Random};
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::split::{Candidate, NodeState, SearchedNode};
use crate::tree::{Node, Summary};

/// How many thresholds are read from the table together while a tree grows.
pub(super) const THRESHOLD_BATCH: usize = 16;

#[derive(Default)]
pub(super) struct Draft {
    /// An open node holds a placeholder here.
    pub nodes: Vec<Node>,
    /// A stack: the last is grown first.
    pub open: Vec<Open>,
    pub partitioner: Partitioner,
    pub headroom: Headroom,
}

/// An open node, and the split that its search chose.
pub(super) struct Chosen<'a> {
    pub open: &'a Open,
    pub node: SearchedNode<'a>,
    pub candidate: Candidate,
}

impl Draft {
    /// Starts again, from an open root.
    pub fn start(&mut self, n_samples: usize, state: NodeState) {
        self.nodes.clear();
        self.nodes.push(Node::default());
        self.open.clear();
        self.open.push(Open { node: 0, samples: 0..n_samples, state, samples_in_use: n_samples });
        self.partitioner.unplaced.clear();
    }

    #[inline(always)]
    pub fn make_leaf(&mut self, training: &Training<'_>, open: &Open, summary: &Summary) {
        self.nodes[open.node] = unscale(training, summary, open.state.bounds).into();
    }

    /// Sets the thresholds that splits left as NaN, once at least `least` are waiting.
    #[inline(always)]
    pub fn place_thresholds(&mut self, training: &Training<'_>, least: usize) {
        let unplaced = &mut self.partitioner.unplaced;
        if unplaced.len() < least {
            return;
        }
        for (_, feature, neighbours) in &*unplaced {
            neighbours.prefetch(training, *feature);
        }
        for (node, feature, neighbours) in unplaced.drain(..) {
            self.nodes[node].set_threshold(neighbours.threshold(training, feature));
        }
    }

    /// Splits a node and opens its children, unless that would add more than `spare_leaves`.
    /// Returns how many leaves it added.
    #[inline(always)]
    pub fn split<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &mut Vec<Sample>,
        Chosen { open, mut node, candidate }: Chosen<'_>,
        spare_leaves: usize,
    ) -> Result<usize> {
        let state = open.state;
        let mut split =
            self.partitioner.run(simd, training, &mut node, samples, open, candidate)?;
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
        let branches = ranges.iter().map(|range| &samples[range.clone()]);
        let constraint = Constraint::of(training, &mut node, split.feature, branches, &state)?;
        let mut seeds = Random::new(state.seed, Purpose::Children);
        for (branch, range) in ranges.iter().enumerate().rev() {
            let seed = seeds.bits();
            if range.len() <= usize::from(training.paths.one_row_leaves) {
                let leaf = match samples[range.clone()].first() {
                    Some(sample) => training.targets.summary_of(sample),
                    None => node.summary().empty_child(),
                };
                self.nodes[first + branch] = unscale(training, &leaf, state.bounds).into();
                continue;
            }
            let state = constraint.child(state, branch, seed);
            let samples_in_use = samples.len();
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
    let copies_rows = training.settings.missing.copies_rows();
    let limit = match copies_rows {
        true => (1 << 17) + 4 * training.root.n_rows,
        false => (1 << 22) + 16 * training.root.n_rows,
    };
    if n_nodes <= limit.min(u32::MAX as usize) {
        return Ok(());
    }
    let (name, problem) = match copies_rows {
        true => ("missing", SettingProblem::TooManyCopiedNodes { limit }),
        false => ("branching", SettingProblem::TooManyMultiwayNodes { limit }),
    };
    Err(Error::Setting { name, problem })
}
