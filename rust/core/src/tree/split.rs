//! An inner node: what it tests, and where it sends missing values.

use std::ops::Range;

use serde::{Deserialize, Serialize};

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
