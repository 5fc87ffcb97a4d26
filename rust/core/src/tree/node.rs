//! The nodes of a tree: what a split tests, and where it sends missing values.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use super::summary::Summary;

/// Which branch a known value takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    /// Values up to this take branch 0, and the others branch 1.
    AtMost(f64),
    /// `(level, takes branch 1)` in level order. A level that is not listed counts as missing.
    Subset(Box<[(u32, bool)]>),
    /// Level `i`, of this many, takes branch `i`.
    EachLevel(u32),
    /// Branch `i` takes the values above cut `i - 1` and up to cut `i`.
    Intervals(Box<[f64]>),
}

impl Test {
    /// The branch of a table cell; `None` if it counts as missing.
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

/// What a split does with a row whose value is missing, or is a level that its test does not list.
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
    /// Where missing values go.
    pub unknown: Unknown,
    /// The node of each branch. If there is one more than the test has, it is for missing values.
    pub children: Range<u32>,
    /// Stored only where it is needed to predict, or does not follow from the children.
    pub summary: Option<Summary>,
}

/// A node, in 24 bytes. Nearly all nodes of a forest fit the first two forms and need no box.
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
    pub fn split(&self) -> Option<Cow<'_, Split>> {
        match *self {
            Self::Threshold { threshold, feature, missing_right, .. } => Some(Cow::Owned(Split {
                feature,
                test: Test::AtMost(threshold),
                unknown: Unknown::Branch(missing_right.into()),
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
