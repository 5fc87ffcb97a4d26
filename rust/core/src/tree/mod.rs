//! The fitted tree: immutable, flat, and never walked by recursion.

mod summary;
mod walk;

pub use summary::{Measure, Slots, Summary, entropy};
pub use walk::{Helpers, Route, Visit};

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use crate::error::Result;
use crate::memory::{Headroom, collect, filled};

/// Which branch a known value takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    /// Values up to this take branch 0, and the others branch 1.
    AtMost(f64),
    /// `(level, takes branch 1)` in level order. A level that is not listed counts as unknown.
    Subset(Box<[(u32, bool)]>),
    /// Level `i`, of this many, takes branch `i`.
    EachLevel(u32),
    /// Branch `i` takes the values above cut `i - 1` and up to cut `i`.
    Intervals(Box<[f64]>),
}

impl Test {
    /// The branch of a table cell; `None` if it counts as unknown.
    #[inline]
    pub fn branch(&self, cell: f64) -> Option<u32> {
        if cell.is_nan() {
            return None;
        }
        match self {
            Self::AtMost(threshold) => Some(u32::from(cell > *threshold)),
            Self::Subset(levels) => {
                let found = levels.binary_search_by_key(&(cell as u32), |&(level, _)| level);
                found.ok().map(|at| u32::from(levels[at].1))
            }
            Self::EachLevel(n_levels) => Some(cell as u32).filter(|level| level < n_levels),
            Self::Intervals(cuts) => Some(cuts.partition_point(|&cut| cut < cell) as u32),
        }
    }

    /// How many branches known values can take.
    pub fn n_branches(&self) -> u32 {
        match self {
            Self::AtMost(_) | Self::Subset(_) => 2,
            Self::EachLevel(n_levels) => *n_levels,
            Self::Intervals(cuts) => cuts.len() as u32 + 1,
        }
    }
}

/// A two-way test on another column that mimics a split.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surrogate {
    /// The column that it tests.
    pub feature: u32,
    /// The test.
    pub test: Test,
    /// Whether the test's branch 0 stands for the split's branch 1.
    pub reversed: bool,
    /// The share of the split's directed training weight that it sends the same way.
    pub agreement: f64,
}

impl Surrogate {
    pub(crate) fn branch(&self, cell: impl Fn(u32) -> f64) -> Option<u32> {
        Some(self.test.branch(cell(self.feature))? ^ u32::from(self.reversed))
    }
}

/// What a split does with a row whose value is unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unknown {
    /// The row takes this branch.
    Branch(u32),
    /// The row stops here.
    Halt,
    /// The row takes every branch, by these shares.
    Combine(Box<[f64]>),
    /// The row follows the value that the column's helper tree predicts, or else this branch.
    Infer(u32),
    /// The row follows the first surrogate that directs it, or else this branch, or else stops.
    Surrogates(Box<[Surrogate]>, Option<u32>),
}

/// An inner node.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// The column that it tests.
    pub feature: u32,
    /// Where known values go.
    pub test: Test,
    /// Where unknown values go.
    pub unknown: Unknown,
    /// The node of each branch. One beyond the test's branches belongs to unknown values.
    pub children: Range<u32>,
    /// Stored only where it is needed to predict, or does not follow from the children.
    pub summary: Option<Summary>,
}

/// A node, in 24 bytes. Nearly all nodes of a forest fit the first two forms and need no box.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Pure { weight: f64, value: f64, rows: u32, slot: u16 },
    Threshold { threshold: f64, feature: u32, first_child: u32, unknown_right: bool },
    Leaf(Box<Summary>),
    Split(Box<Split>),
}

impl Default for Node {
    #[inline]
    fn default() -> Self {
        Self::Pure { weight: 0.0, value: 0.0, rows: 0, slot: 0 }
    }
}

impl From<Summary> for Node {
    #[inline(always)]
    fn from(summary: Summary) -> Self {
        let Summary { weight, rows, impurity, .. } = summary;
        match summary.value[..] {
            [(slot @ ..=0xFFFF, value)] if impurity == 0.0 && f64::from(rows as u32) == rows => {
                Self::Pure { weight, value, rows: rows as u32, slot: slot as u16 }
            }
            _ => Self::Leaf(Box::new(summary)),
        }
    }
}

impl From<Split> for Node {
    #[inline]
    fn from(split: Split) -> Self {
        match split {
            Split {
                feature,
                test: Test::AtMost(threshold),
                unknown: Unknown::Branch(branch),
                ref children,
                summary: None,
            } if children.len() == 2 => {
                let (first_child, unknown_right) = (children.start, branch == 1);
                Self::Threshold { threshold, feature, first_child, unknown_right }
            }
            _ => Self::Split(Box::new(split)),
        }
    }
}

impl Node {
    #[inline]
    pub fn split(&self) -> Option<Cow<'_, Split>> {
        match *self {
            Self::Threshold { threshold, feature, unknown_right, .. } => Some(Cow::Owned(Split {
                feature,
                test: Test::AtMost(threshold),
                unknown: Unknown::Branch(unknown_right.into()),
                children: self.children(),
                summary: None,
            })),
            Self::Split(ref split) => Some(Cow::Borrowed(split)),
            Self::Pure { .. } | Self::Leaf(_) => None,
        }
    }

    #[inline]
    pub fn summary(&self) -> Option<Cow<'_, Summary>> {
        match *self {
            Self::Pure { weight, value, rows, slot } => {
                let value = smallvec![(slot.into(), value)];
                Some(Cow::Owned(Summary { weight, rows: rows.into(), impurity: 0.0, value }))
            }
            Self::Leaf(ref summary) => Some(Cow::Borrowed(summary)),
            Self::Split(ref split) => split.summary.as_ref().map(Cow::Borrowed),
            Self::Threshold { .. } => None,
        }
    }

    #[inline]
    pub fn children(&self) -> Range<u32> {
        match self {
            Self::Threshold { first_child, .. } => *first_child..first_child + 2,
            Self::Split(split) => split.children.clone(),
            Self::Pure { .. } | Self::Leaf(_) => 0..0,
        }
    }

    #[inline]
    pub fn set_threshold(&mut self, value: f64) {
        match self {
            Self::Threshold { threshold, .. } => *threshold = value,
            Self::Split(split) => split.test = Test::AtMost(value),
            Self::Pure { .. } | Self::Leaf(_) => {}
        }
    }

    #[inline]
    pub fn move_children(&mut self, first: u32) {
        match self {
            Self::Threshold { first_child, .. } => *first_child = first,
            Self::Split(split) => split.children = first..first + split.children.len() as u32,
            Self::Pure { .. } | Self::Leaf(_) => {}
        }
    }
}

/// A fitted tree. Node 0 is the root. Siblings are adjacent, and groups of siblings are numbered
/// depth first, so every child has a higher number than its parent.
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

    /// The number by which users know each node: as in scikit-learn, its place in preorder.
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
