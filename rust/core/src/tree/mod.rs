//! The fitted tree: immutable, packed, and never walked by recursion.
//!
//! A tree is one run of bytes with no pointer in it, so it can lie anywhere, even in memory that
//! processes share:
//!
//! | Part | Holds | Read by |
//! |---|---|---|
//! | nodes | 8 bytes each: see [`packed`] | every step of a walk |
//! | tails | 4 bytes each: the rest of a threshold or a value | its last step, and a few others |
//! | pool | [`level_set`]s, [`level_list`]s, and the values of leaves with many slots | the nodes that point there |
//! | [`leaf_stats`] | each leaf's rows, weight and impurity | pictures and explanations |
//!
//! That holds the binary splits with a side for missing values, which nearly all forests are made
//! of. Any other split is *boxed*: it is kept whole, beside the bytes.

mod draft;
pub(crate) mod keys;
mod leaf;
mod leaf_stats;
pub(crate) mod level_list;
pub(crate) mod level_set;
mod means;
pub(crate) mod packed;
mod packer;
mod shrink;
mod split;
mod summary;
mod walk;

pub(crate) use draft::Node;
pub(crate) use means::NodeMeans;
pub(crate) use packer::Packer;
pub(crate) use shrink::kept_share;
pub use split::{Split, Surrogate, Test, Unknown};
pub use summary::{Measure, Slots, Summary, entropy};
pub use walk::{Helpers, Route, Visit};

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use packed::{Layout, PackedNode, SplitForm};

use crate::error::Result;
use crate::kernels::prefetch;
use crate::memory::{collect, filled};

pub(crate) const NODE_BYTES: usize = 8;
const TAIL_BYTES: usize = 4;

/// A fitted tree. Node 0 is the root. Siblings are adjacent, and groups of siblings are numbered
/// depth first, so every child has a higher number than its parent.
///
/// A method that takes a node's number panics if there is no such node.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// A whole number of nodes long. Equal bytes from elsewhere may take their place.
    pub(crate) bytes: Bytes,
    n_nodes: u32,
    layout: Layout,
    /// Where the leaves' statistics start in `bytes`.
    leaf_stats: usize,
    boxed: Box<[Split]>,
    /// In node order, the stored summaries of the splits that are not boxed.
    split_summaries: Box<[(u32, Summary)]>,
    pub(crate) needs: Needs,
    /// How the summaries measure impurity.
    pub measure: Measure,
    /// The numbers that another library gave the nodes, unless those are their preorder.
    pub(crate) foreign_ids: Option<Box<[u32]>>,
    /// Only a shrunk tree has one. Its own bytes then end where the statistics would start.
    origin: Option<Arc<shrink::Origin>>,
}

/// What a walk may have to read beside the nodes. Each need that a tree lacks makes it quicker.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Needs {
    /// The sets of so many splits on many levels.
    pub n_sets: usize,
    /// Boxed splits, for any row.
    pub boxes: bool,
    /// Boxed splits, for a row that lacks the tested value.
    pub boxes_if_missing: bool,
}

impl Needs {
    pub fn with(self, other: Self) -> Self {
        Self {
            n_sets: self.n_sets + other.n_sets,
            boxes: self.boxes || other.boxes,
            boxes_if_missing: self.boxes_if_missing || other.boxes_if_missing,
        }
    }
}

impl Tree {
    /// The number of nodes.
    #[inline]
    pub fn n_nodes(&self) -> usize {
        self.n_nodes as usize
    }

    /// The number of leaves, empty ones included.
    pub fn n_leaves(&self) -> usize {
        (0..self.n_nodes).filter(|&node| self.is_leaf(node)).count()
    }

    #[inline(always)]
    fn node(&self, at: u32) -> PackedNode {
        PackedNode::from_bytes(self.bytes.as_chunks().0[..self.n_nodes()][at as usize])
    }

    #[inline(always)]
    fn tail(&self, at: u32) -> u32 {
        let first = self.n_nodes() * (NODE_BYTES / TAIL_BYTES);
        u32::from_le_bytes(self.bytes.as_chunks().0[first + at as usize])
    }

    /// Starts to bring a node's tail into the cache.
    #[inline(always)]
    pub(crate) fn prefetch_tail(&self, node: u32) {
        prefetch(&self.bytes, self.n_nodes() * NODE_BYTES + node as usize * TAIL_BYTES);
    }

    /// Brings all that walks may read into the cache. A CPU drops so many prefetches in a row.
    pub(crate) fn read_through(&self) {
        let lines = self.bytes[..self.leaf_stats].as_chunks::<64>().0;
        std::hint::black_box(lines.iter().fold(0, |all, line| all | line[0]));
    }

    /// Whether a node has no children.
    #[inline]
    pub fn is_leaf(&self, node: u32) -> bool {
        self.layout.distance(self.node(node)) == 0
    }

    /// The split at a node, if it is boxed.
    #[inline(always)]
    pub(crate) fn boxed(&self, node: u32) -> Option<&Split> {
        let is_boxed = self.layout.is(self.node(node), SplitForm::Boxed);
        is_boxed.then(|| &self.boxed[self.tail(node) as usize])
    }

    /// The splits that have other than two branches, or no fixed side for missing values, among a
    /// few others.
    pub(crate) fn boxed_splits(&self) -> &[Split] {
        &self.boxed
    }

    /// The children of a node; empty at a leaf.
    #[inline]
    pub fn children(&self, node: u32) -> Range<u32> {
        match (self.boxed(node), self.layout.distance(self.node(node))) {
            (Some(split), _) => split.children.clone(),
            (None, 0) => 0..0,
            (None, distance) => node + distance..node + distance + 2,
        }
    }

    /// The column that a node tests; `None` at a leaf.
    #[inline]
    pub fn feature(&self, node: u32) -> Option<u32> {
        match self.boxed(node) {
            Some(split) => Some(split.feature),
            None => self.layout.column(self.node(node)).checked_sub(1),
        }
    }

    /// A split's threshold, and whether missing values go right, if that is all there is to it.
    #[inline]
    pub(crate) fn threshold(&self, at: u32) -> Option<(f64, bool)> {
        let node = self.node(at);
        (self.layout.split_form(node)? == SplitForm::Threshold).then(|| {
            (
                keys::to_threshold(node.payload(), self.tail(at)),
                self.layout.missing_goes_right(node),
            )
        })
    }

    /// The split at a node; `None` at a leaf. Most are decoded for the call.
    #[inline]
    pub fn split(&self, node: u32) -> Option<Cow<'_, Split>> {
        let (packed, tail) = (self.node(node), self.tail(node));
        let test = match self.layout.split_form(packed)? {
            SplitForm::Boxed => return self.boxed(node).map(Cow::Borrowed),
            SplitForm::Threshold => Test::AtMost(keys::to_threshold(packed.payload(), tail)),
            SplitForm::FewLevels => {
                let has = |bits: u32, level: u32| bits << level >> 31 == 1;
                let listed = (0..32 - tail.trailing_zeros()).filter(|&level| has(tail, level));
                Test::Subset(listed.map(|level| (level, !has(packed.payload(), level))).collect())
            }
            SplitForm::ManyLevels => {
                let mut levels = Vec::new();
                level_list::read(&mut &self.bytes[tail as usize..], &mut levels)
                    .expect("the packer wrote the list");
                Test::Subset(levels.into())
            }
        };
        Some(Cow::Owned(Split {
            feature: self.feature(node)?,
            test,
            unknown: Unknown::Branch(self.layout.missing_goes_right(packed).into()),
            children: self.children(node),
            summary: self.split_summary(node).cloned(),
        }))
    }

    /// The summary of a split that stores one.
    #[inline]
    pub(crate) fn split_summary(&self, node: u32) -> Option<&Summary> {
        if let Some(split) = self.boxed(node) {
            return split.summary.as_ref();
        }
        let found = self.split_summaries.binary_search_by_key(&node, |&(node, _)| node);
        found.ok().map(|at| &self.split_summaries[at].1)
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
        let mut ids = filled(0, self.n_nodes())?;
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
}
