//! A tree that can still change, as a list of nodes. Growth and pruning work on such a *draft*, and
//! then pack it.

use std::ops::Range;

use super::Tree;
use super::packer::Packer;
use super::split::{Split, Test, Unknown};
use super::summary::{Measure, Summary};
use crate::error::Result;
use crate::memory::{Headroom, filled};
use crate::schema::Feature;

/// A node of a draft, in 24 bytes. Nearly all fit the first two forms and need no box.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    /// A leaf with no impurity, and a value in one slot.
    Pure { weight: f64, value: f64, rows: u32, slot: u16 },
    /// A two-way split on a number, with a side for missing values and no stored summary.
    Threshold { threshold: f64, feature: u32, first_child: u32, missing_right: bool },
    /// Any other leaf.
    Leaf(Box<Summary>),
    /// Any other split.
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
                let (first_child, missing_right) = (children.start, branch == 1);
                Self::Threshold { threshold, feature, first_child, missing_right }
            }
            _ => Self::Split(Box::new(split)),
        }
    }
}

impl Node {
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

impl Tree {
    /// Packs and numbers the nodes of a draft, whose root is the first.
    pub(crate) fn from_draft(
        draft: &[Node],
        measure: Measure,
        features: &[Feature],
    ) -> Result<Self> {
        Self::pack(draft, Packer::new(features, measure, draft.len() as u32)?)
    }

    /// [`Tree::from_draft`], where some nodes may have been cut off from the root.
    pub(crate) fn from_pruned(
        draft: &[Node],
        measure: Measure,
        features: &[Feature],
    ) -> Result<Self> {
        let (mut pending, mut n_reached) = (vec![0], 0);
        while let Some(at) = pending.pop() {
            pending.extend(draft[at as usize].children());
            n_reached += 1;
        }
        Self::pack(draft, Packer::new(features, measure, n_reached)?)
    }

    fn pack(draft: &[Node], mut packer: Packer<'_>) -> Result<Self> {
        let mut pending = vec![0];
        while let Some(at) = pending.pop() {
            match draft[at as usize] {
                Node::Pure { weight, value, rows, slot } => {
                    let value = [(slot.into(), value)].into();
                    packer.leaf(&Summary { weight, rows: rows.into(), impurity: 0.0, value })?;
                }
                Node::Threshold { threshold, feature, first_child, missing_right } => {
                    packer.threshold(feature, threshold, missing_right)?;
                    pending.extend([first_child + 1, first_child]);
                }
                Node::Leaf(ref summary) => packer.leaf(summary)?,
                Node::Split(ref split) => {
                    packer.split(split)?;
                    pending.extend(split.children.clone().rev());
                }
            }
        }
        packer.finish()
    }

    /// The nodes, by their numbers.
    pub(crate) fn to_draft(&self) -> Result<Vec<Node>> {
        let mut draft = filled(Node::default(), self.n_nodes())?;
        let mut headroom = Headroom::default();
        for (at, leaf) in self.leaves() {
            headroom.spend(2)?;
            draft[at as usize] = leaf.into();
        }
        for (at, node) in (0..).zip(&mut draft) {
            if let Some(split) = self.split(at) {
                headroom.spend(2)?;
                *node = split.into_owned().into();
            }
        }
        Ok(draft)
    }

    /// The tree with a leaf in place of every node for which `is_cut` holds.
    pub(crate) fn cut_back(
        &self,
        features: &[Feature],
        is_cut: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let (mut draft, mut headroom) = (self.to_draft()?, Headroom::default());
        for (node, summary) in self.summaries()?.into_iter().enumerate() {
            if is_cut(node) {
                headroom.spend(1)?;
                draft[node] = summary.into();
            }
        }
        Self::from_pruned(&draft, self.measure, features)
    }
}
