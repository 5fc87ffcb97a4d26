//! The best split of one node.
//!
//! # Glossary
//!
//! | Word | Meaning |
//! |---|---|
//! | feature | The position of a column in the table |
//! | level | One category of a categorical column, and nothing else |
//! | rank | A value's place among the distinct values of its column. Ranks lose no cut. |
//! | bin | An interval of a numeric column, where the settings ask for them. Bins do lose cuts. |
//! | code | What the engine stores for a cell: its rank, level or bin. Missing is the highest. |
//! | sample | A training row at a node, or a fraction of one, with its weight |
//! | slot | One number of a prediction: the share of a class, or the value of an output |
//! | sum | The count, weight and *values* of some samples, which is all that a gain depends on |
//! | value | In a sum: the weight of one class, or the weighted total of one output |
//! | moment | The value of a single output: `Σ weight × (target - the node's mean)` |
//! | squares | `Σ weight × (target - the node's mean)²`, with classes as 0/1 targets |
//! | cut | One way to divide a column's codes. Codes up to the cut go left. |
//! | gain | The fall in weighted impurity (impurity times weight) that a cut brings |
//! | merit | The gain, less the penalty for having many levels. Columns compete by it. |
//! | candidate | The best cut of one column |
//! | split | The winning candidate as the tree stores it, with a test of raw values |
//! | surrogate | A split on another column that stands in where the split's own is missing |
//! | bucket | A run of neighbouring codes, within one search. Its *edge* is the cut after it. |
//! | histogram | The sum of a node's samples in each bucket, or in each level |
//! | lane | One of the four numbers of a SIMD vector. A *quad* is four numbers in memory. |
//!
//! # The three searches
//!
//! All are exact: none overlooks a cut. They differ in their speed and in the settings that they
//! serve, and `paths` says which a tree may use.
//!
//! | Folder | Searches | How |
//! |---|---|---|
//! | `column` | One column, under any settings | Refines a histogram where a cut could still win |
//! | `batch` | Four columns, under the usual settings | Makes their first histograms in one pass |
//! | `small` | A whole node of up to 64 rows | Ranks its rows by counting, and scores every cut |
//!
//! Start reading at `finder`. It loads a node's targets (`criterion`) and draws its columns
//! (`features`). `search` hands those to `batch`, to `column`, or for extra trees to `random`, and
//! `choose` picks the winner. `threshold` then turns its cut into a test.

mod batch;
mod choose;
mod column;
mod criterion;
mod features;
mod finder;
mod random;
mod scratch;
mod search;
mod small;
mod state;
mod surrogate;
mod threshold;

pub(crate) use choose::{Candidate, Cut, average_merit};
pub(crate) use finder::{Loaded, SearchedNode, SplitFinder};
pub(crate) use small::{Division, SMALL, Sides, SmallSplitFinder, Verdict};
pub(crate) use state::NodeState;
pub(crate) use surrogate::Primary;
pub(crate) use threshold::CutNeighbours;
