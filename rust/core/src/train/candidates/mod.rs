//! Every column's split of one node, winner or not, for people to read.
//!
//! Nothing here searches. `grow/replay` finds the node's samples again, `contest` has the engine
//! search them column by column, and the results are put in the user's units.

mod contest;

use serde::Serialize;

use super::grow::replay;
use super::prune::{hold_out, own_columns};
use super::shared::prepare;
use super::split::{NodeState, SplitFinder};
use crate::bootstrap::Bootstrap;
use crate::dataset::Dataset;
use crate::error::{Result, require};
use crate::model::Model;
use crate::parallel::Runner;
use crate::settings::{Pruning, TreeSettings};
use crate::tree::Test;
use contest::Contest;

/// The result of [`candidate_splits`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NodeSplits {
    /// What became of the node.
    pub outcome: Outcome,
    /// One for each column, in order. Empty if the node is [`Outcome::Pure`].
    pub columns: Vec<ColumnSplit>,
    /// Under the gain ratio, the net gain that a column must reach.
    pub average_gain: Option<f64>,
}

/// What became of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It has the split that its search prefers, or an equal one.
    Split,
    /// It has a split that pruning raised from below it.
    Raised,
    /// It is a leaf, since its rows have one target or it has none.
    Pure,
    /// It is a leaf, since a rule on its size, depth or impurity stopped it.
    Stopped,
    /// It is a leaf, since no column offers a split.
    NoSplit,
    /// It is a leaf, since the best split gains less than `min_impurity_decrease`.
    SmallGain,
    /// It is a leaf, since pruning removed its split or `max_leaf_nodes` left no room for it.
    Cut,
}

/// One column at a node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnSplit {
    /// How it fared.
    pub standing: Standing,
    /// Its split, if it has one.
    pub split: Option<ScoredSplit>,
}

/// How a column fared in a node's search.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// The tree has this split.
    Chosen,
    /// The search prefers it, but the tree does not have it.
    Preferred,
    /// It is as good as the winner.
    Tied,
    /// Its net gain, or under the gain ratio its ratio, is lower than the winner's.
    Beaten,
    /// Its net gain is below the average, which the gain ratio asks for.
    BelowAverage,
    /// It is not among the `max_features` columns that the node drew.
    NotDrawn,
    /// It gains no more than C4.5 charges for the cut.
    Unpaid,
    /// It gains nothing, and the algorithm makes no such split.
    NoGain,
    /// No cut keeps to the limits on a branch's size, or to a monotonic constraint.
    NoCut,
    /// It has one value at the node, or none.
    Constant,
}

/// A split and its scores. Gains are falls in impurity, per unit of the node's weight.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScoredSplit {
    /// Where known values go.
    pub test: Test,
    /// The branch of missing values, if the policy is to learn one.
    pub missing_branch: Option<u32>,
    /// The gain, before any charge.
    pub gain: f64,
    /// The gain less the level penalty and C4.5's charge for a cut. Columns compete by it.
    pub net_gain: f64,
    /// If the cut was drawn at random, the gain of the column's best one.
    pub best_gain: Option<f64>,
    /// The entropy of the branches' weights, in bits.
    pub split_information: f64,
    /// The rows of each branch, and then those that lack the column and learn no branch.
    pub rows: Vec<f64>,
    /// The weights of the same.
    pub weights: Vec<f64>,
}

/// Searches one node again, and lists each column's split of it.
///
/// `data`, `settings`, `seed` and `bootstrap` are what [`fit`](crate::fit) grew the tree from.
/// `node` is a model of that one tree and a node of it, or `None` for the root of a tree that is
/// yet to grow. The result is `None` if the node did not come from those arguments.
///
/// # Errors
/// Those of [`fit`](crate::fit), and [`Error::Setting`](crate::Error::Setting) if the model has
/// another schema, several trees, or no such node.
pub fn candidate_splits(
    data: &Dataset<'_>,
    settings: &TreeSettings,
    (seed, bootstrap): (u32, Option<Bootstrap>),
    node: Option<(&Model, u32)>,
    runner: &mut Runner<'_>,
) -> Result<Option<NodeSplits>> {
    data.check()?;
    settings.check(&data.schema)?;
    let fits = |(model, node): (&Model, u32)| {
        model.trees.len() == 1 && (node as usize) < model.n_nodes && model.schema == data.schema
    };
    require(node.is_none_or(fits), "node", "must be in a model of one tree, with this schema")?;
    let node = node.map(|(model, node)| (model.trees[0].unshrunk(), node));
    let cells = data.rows.table.n_rows() as f64 * data.rows.table.n_columns() as f64;
    runner.run(200.0 * cells, |job| {
        prepare(data, settings, (1, bootstrap), None, job, |shared| {
            let mut samples = Vec::new();
            shared.fill_root(&mut samples, seed)?;
            // A tree that was pruned on a validation set grew on all the rows.
            if let Some(Pruning::ReducedError { fraction }) = settings.pruning
                && let Some((tree, _)) = node
                && tree.summaries()?[0].rows < samples.len() as f64 - 0.5
            {
                hold_out(&mut samples, data.groups, fraction, seed.into())?;
            }
            let (columns, mut whole_weights) = (own_columns(&shared.training, &samples)?, vec![]);
            let training = shared.training.with_columns(&columns);
            let training = &training.rooted(&samples, &mut whole_weights)?;
            let (finder, root) = (&mut SplitFinder::default(), NodeState::root(seed.into()));
            let reached = match node {
                Some(node) => replay(training, finder, node, samples, root)?,
                None => Some((samples, root)),
            };
            let Some((samples, state)) = reached else { return Ok(None) };
            let made = node.and_then(|(tree, node)| tree.split(node));
            Contest { training, samples: &samples, state }.hold(finder, made.as_deref())
        })
    })
}
