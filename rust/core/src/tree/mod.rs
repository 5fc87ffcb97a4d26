//! The fitted tree: immutable, flat, and never walked by recursion.

mod node;
mod summary;
mod walk;

pub(crate) use node::Node;
pub use node::{Split, Surrogate, Test, Unknown};
pub use summary::{Measure, Slots, Summary, entropy};
pub use walk::{Helpers, Route, Visit};

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;
use crate::memory::{Headroom, collect, filled};

/// A fitted tree. Node 0 is the root. Siblings are adjacent, and groups of siblings are numbered
/// depth first, so every child has a higher number than its parent.
///
/// A method that takes a node's number panics if there is no such node.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(crate) nodes: Box<[Node]>,
    /// How the summaries measure impurity.
    pub measure: Measure,
    /// The numbers that another library gave the nodes, unless those are their preorder.
    pub(crate) foreign_ids: Option<Box<[u32]>>,
}

impl Tree {
    /// Takes the nodes that can be reached from `draft[0]`, and numbers them.
    pub(crate) fn from_draft(draft: &mut [Node], measure: Measure) -> Result<Self> {
        let mut nodes = Vec::new();
        nodes.try_reserve_exact(draft.len())?;
        nodes.push(std::mem::take(&mut draft[0]));
        let mut pending = vec![0];
        while let Some(parent) = pending.pop() {
            let (children, first) = (nodes[parent].children(), nodes.len());
            nodes[parent].move_children(first as u32);
            nodes.extend(children.map(|child| std::mem::take(&mut draft[child as usize])));
            pending.extend((first..nodes.len()).rev());
        }
        Ok(Self::from_numbered(nodes, measure))
    }

    pub(crate) fn from_numbered(nodes: Vec<Node>, measure: Measure) -> Self {
        Self { nodes: nodes.into(), measure, foreign_ids: None }
    }

    /// The number of nodes.
    pub fn n_nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The number of leaves, empty ones included.
    pub fn n_leaves(&self) -> usize {
        self.nodes.iter().filter(|node| node.children().is_empty()).count()
    }

    /// The split at a node; `None` at a leaf.
    #[inline]
    pub fn split(&self, node: u32) -> Option<Cow<'_, Split>> {
        self.nodes[node as usize].split()
    }

    /// The children of a node; empty at a leaf.
    #[inline]
    pub fn children(&self, node: u32) -> Range<u32> {
        self.nodes[node as usize].children()
    }

    /// The summary of a node at which a row can stop. [`Tree::summaries`] gives them all.
    #[inline]
    pub fn summary(&self, node: u32) -> Option<Cow<'_, Summary>> {
        self.nodes[node as usize].summary()
    }

    /// Every node's summary, derived from the leaves where it is not stored.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let mut summaries = filled(Summary::default(), self.nodes.len())?;
        let mut headroom = Headroom::default();
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let Range { start, end } = node.children();
            summaries[at] = match node.summary() {
                Some(stored) => stored.into_owned(),
                None => self.measure.merge(&summaries[start as usize..end as usize]),
            };
            headroom.spend(summaries[at].value.spilled().into())?;
        }
        Ok(summaries)
    }

    /// The nodes, each before its descendants and after its earlier siblings' descendants.
    pub fn preorder(&self) -> impl Iterator<Item = u32> {
        let mut pending = vec![0];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(self.children(node).rev());
            Some(node)
        })
    }

    /// The number by which users know each node: as in scikit-learn, its place in preorder. An
    /// imported tree keeps the numbers that it came with.
    pub fn public_ids(&self) -> Result<Vec<u32>> {
        if let Some(ids) = &self.foreign_ids {
            return collect(ids.iter().copied());
        }
        let mut ids = filled(0, self.nodes.len())?;
        self.preorder().zip(0..).for_each(|(node, id)| ids[node as usize] = id);
        Ok(ids)
    }

    /// The depth of the deepest leaf. The root has depth 0.
    pub fn depth(&self) -> usize {
        let (mut pending, mut deepest) = (vec![(0, 0)], 0);
        while let Some((node, depth)) = pending.pop() {
            pending.extend(self.children(node).map(|child| (child, depth + 1)));
            deepest = deepest.max(depth);
        }
        deepest
    }

    /// The tree with a leaf in place of every node for which `is_cut` holds.
    pub(crate) fn cut_back(mut self, is_cut: impl Fn(usize) -> bool) -> Result<Self> {
        let mut headroom = Headroom::default();
        for (node, summary) in self.summaries()?.into_iter().enumerate() {
            if is_cut(node) {
                headroom.spend(1)?;
                self.nodes[node] = summary.into();
            }
        }
        Self::from_draft(&mut self.nodes, self.measure)
    }
}
