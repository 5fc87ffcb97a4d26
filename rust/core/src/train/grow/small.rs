//! Grows the nodes that the small search takes. It arranges their samples itself, and their splits
//! are always two-way, so they skip most of the general steps.

use super::draft::{Draft, THRESHOLD_BATCH};
use super::node::{Open, unscale};
use super::{Grower, stop};
use crate::error::Result;
use crate::kernels::Simd;
use crate::random::{Purpose, Random};
use crate::train::context::Training;
use crate::train::split::{Division, NodeState, SMALL, Sides, Verdict};
use crate::tree::{Node, Split, Summary, Test, Unknown};

impl Grower {
    /// Makes a leaf or a split of the last open node, again and again. It stops when only
    /// `n_others` are left, or at a node that is not small or needs the general search.
    #[inline(always)]
    pub(super) fn grow_small<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        n_others: usize,
    ) -> Result<()> {
        while self.draft.open.len() > n_others
            && let Some(mut open) = self.draft.open.pop_if(|open| open.samples.len() <= SMALL)
        {
            training.job.check()?;
            let samples = &mut self.samples[open.samples.clone()];
            let (first, rows) = (samples[0], f64::from(samples.len() as u32));
            let verdict = match samples.len() {
                1 => Verdict::Pure(first.weight),
                _ if !stop::has_room(training.settings, rows, open.state.depth) => Verdict::Uncut,
                _ => self.small.divide(simd, training, samples, &mut open.state),
            };
            match verdict {
                Verdict::Pure(weight) => {
                    let leaf = training.targets.summary_of(&first);
                    let leaf = Summary { weight, rows, ..leaf };
                    self.draft.nodes[open.node] =
                        unscale(training, &leaf, NodeState::UNBOUNDED).into();
                }
                Verdict::Uncut => {
                    self.draft.headroom.spend(1)?;
                    let summary = self.finder.summarise(training, samples)?;
                    self.draft.make_leaf(training, &open, summary);
                }
                Verdict::Declined => {
                    self.draft.open.push(open);
                    break;
                }
                Verdict::Divided(division) => self.draft.split_small(training, &open, division)?,
            }
        }
        Ok(())
    }
}

impl Draft {
    /// Splits a node whose samples are arranged already, and opens its children.
    #[inline(always)]
    fn split_small(
        &mut self,
        training: &Training<'_>,
        open: &Open,
        division: Division,
    ) -> Result<()> {
        let Division { feature, n_left, missing_branch, sides } = division;
        let (first, middle) = (self.nodes.len(), open.samples.start + n_left);
        self.nodes.try_reserve(2)?;
        self.nodes.extend([Node::default(), Node::default()]);
        let split = |test| Split {
            feature,
            test,
            unknown: Unknown::Branch(missing_branch),
            children: first as u32..first as u32 + 2,
            summary: None,
        };
        match sides {
            Sides::Around(neighbours) => {
                self.nodes[open.node] = split(Test::AtMost(f64::NAN)).into();
                self.partitioner.unplaced.push((open.node, feature, neighbours));
                self.place_thresholds(training, THRESHOLD_BATCH);
            }
            Sides::Subset(levels) => {
                self.headroom.spend(2)?;
                self.nodes[open.node] = split(Test::Subset(levels)).into();
            }
        }
        let mut seeds = Random::new(open.state.seed, Purpose::Children);
        for (node, samples) in
            [(first + 1, middle..open.samples.end), (first, open.samples.start..middle)]
        {
            let state = NodeState { depth: open.state.depth + 1, seed: seeds.bits(), ..open.state };
            self.open.push(Open { node, samples, state, ..*open });
        }
        Ok(())
    }
}
