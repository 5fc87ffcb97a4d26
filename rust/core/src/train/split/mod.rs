//! The best split of one node.
//!
//! Gains are weighted impurities: a node's impurity times its weight. From the top:
//!
//! - [`SplitFinder`] summarises a node (`stats`) and draws its columns (`draw`).
//! - `search` tries them, and `choose` picks the winner.
//! - Plain columns go four at a time, through `lanes` and `batch`, or `random`.
//! - Any other column goes alone: `column` applies the missing-value policy, and `column_search` finds the
//!   cut with `ordered`, `levels` or `median`. `items` and `sparse` read its codes.
//! - All of them add rows up with `sums`, and judge cuts with `score` and `bound`.
//!
//! [`SmallSplitFinder`] does all of this in one, for the small nodes of ordinary trees.

mod batch;
mod choose;
mod column;
mod criterion;
mod features;
mod finder;
mod random;
mod search;
mod small;
mod state;
mod surrogate;
mod threshold;

pub(crate) use choose::{Candidate, Cut};
pub(crate) use finder::{Loaded, SearchedNode, SplitFinder};
pub(crate) use small::{Division, SMALL, Sides, SmallSplitFinder, Verdict};
pub(crate) use state::NodeState;
pub(crate) use surrogate::Primary;
pub(crate) use threshold::CutNeighbours;
