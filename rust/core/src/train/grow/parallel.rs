//! Grows one tree on several threads. A node's draws depend only on its own seed, so the tree is
//! the same as on one.

use super::Grower;
use super::node::Open;
use crate::error::Result;
use crate::memory::collect;
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::split::{NodeState, SMALL};
use crate::tree::Node;

/// A tree that threads share is cut into subtrees of about this share of the rows per thread.
const SUBTREES_PER_THREAD: usize = 8;

impl Grower {
    /// Splits the large nodes, a generation at a time, and then grows all the subtrees.
    pub(super) fn grow_in_parallel(
        &mut self,
        training: &Training<'_>,
        state: NodeState,
    ) -> Result<()> {
        // Small nodes must get the same search as on one thread.
        let large =
            (training.root.n_rows / (SUBTREES_PER_THREAD * training.job.threads)).max(SMALL);
        let mut nodes = vec![Node::default()];
        let mut waiting = vec![(0, std::mem::take(&mut self.samples), state)];
        while !waiting.is_empty() {
            let is_large =
                |samples: &[Sample], state: &NodeState| samples.len() > large && state.depth < 32;
            let (mut batch, mut small): (Vec<_>, Vec<_>) =
                waiting.into_iter().partition(|(_, samples, state)| is_large(samples, state));
            let root_only = !batch.is_empty();
            if !root_only {
                batch = std::mem::take(&mut small);
            }
            let grown = training.job.map(batch, |grower: &mut Self, (root, samples, state)| {
                grower.samples = samples;
                grower.grow_from(training, state, root_only)?;
                let hand_over = |open: &Open| {
                    let samples = collect(grower.samples[open.samples.clone()].iter().copied())?;
                    Ok((open.node, samples, open.state))
                };
                let children: Result<Vec<_>> = grower.draft.open.iter().map(hand_over).collect();
                Ok((root, std::mem::take(&mut grower.draft.nodes), children?))
            })?;
            waiting = small;
            for (root, mut subtree, children) in grown {
                let offset = nodes.len() - 1;
                subtree
                    .iter_mut()
                    .for_each(|node| node.move_children(node.children().start + offset as u32));
                nodes[root] = std::mem::take(&mut subtree[0]);
                nodes.try_reserve(subtree.len())?;
                nodes.extend(subtree.drain(1..));
                waiting.extend(
                    children
                        .into_iter()
                        .map(|(node, samples, state)| (node + offset, samples, state)),
                );
            }
        }
        self.draft.nodes = nodes;
        Ok(())
    }
}
