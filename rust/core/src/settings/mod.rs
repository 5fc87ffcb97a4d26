//! How a tree is grown. ID3, C4.5, CART, random forests and extra trees are all values of
//! [`TreeSettings`].

mod check;
pub(crate) mod criterion;
pub(crate) mod rules;

pub(crate) use check::check_shrinkage;

use serde::{Deserialize, Serialize};

/// Whose rules settle ties, place thresholds and decide that a gain is too small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Algorithm {
    /// scikit-learn's: columns in random order, and a split may gain nothing.
    #[default]
    Standard,
    /// Quinlan's ID3.
    Id3,
    /// C4.5 release 8, as Weka's J48 has it.
    C45,
    /// CART, as rpart has it.
    Cart,
}

/// The impurity that splits reduce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Criterion {
    /// `1 - Σ p²`.
    #[default]
    Gini,
    /// `-Σ p log2 p`.
    Entropy,
    /// Information gain over split information, among columns of at least average gain.
    GainRatio,
    /// `1 - max p`.
    Misclassification,
    /// The variance.
    SquaredError,
    /// The mean distance from the median.
    AbsoluteError,
    /// Half the Poisson deviance.
    Poisson,
}

/// Which cuts of a column are tried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Splitter {
    /// All of them.
    #[default]
    Best,
    /// One, at random.
    Random,
}

/// How a categorical or binned column divides a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Branching {
    /// Into two groups of levels.
    #[default]
    Binary,
    /// Into one branch per level.
    Multiway,
}

/// How numbers are discretised, into at most the given number of bins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Binning {
    /// Bins of equal weight.
    Quantile(usize),
    /// Bins of equal width.
    Uniform(usize),
    /// Fayyad and Irani's entropy cuts.
    Mdl(Option<usize>),
}

/// How rows that lack a column count while its splits are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evaluate {
    /// The known rows are scored as though they were the whole node.
    Ignore,
    /// They take the node's mean or mode.
    Fill,
    /// The gain shrinks by their share of the node.
    Discount,
    /// They take the value that a helper tree predicts.
    Infer,
}

/// Where a training row goes when it lacks the tested column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Partition {
    /// Nowhere.
    Ignore,
    /// With the node's mean or mode.
    Fill,
    /// Into one branch, drawn by the branches' shares.
    Random,
    /// Into every branch, by the branches' shares.
    Fractional,
    /// Into every branch, at full weight.
    All,
    /// Into a branch of its own.
    Branch,
    /// With the value that a helper tree predicts.
    Infer,
}

/// What is predicted for a row that lacks the tested column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Predict {
    /// It takes the branch made by [`Partition::Branch`].
    Branch,
    /// It follows the node's mean or mode.
    Fill,
    /// It follows the value that a helper tree predicts.
    Infer,
    /// The mean of the branches, by their shares.
    Combine,
    /// The node's own prediction.
    Halt,
}

/// The missing-value policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Missing {
    /// Each split sends them to the branch that gains most.
    #[default]
    Learn,
    /// They are refused, in training and in prediction.
    Error,
    /// CART's surrogate splits, at most this many per node.
    Surrogate(usize),
    /// One of Quinlan's options at each stage.
    Staged(Evaluate, Partition, Predict),
}

impl Missing {
    /// C4.5's policy.
    pub const FRACTIONAL: Self =
        Self::Staged(Evaluate::Discount, Partition::Fractional, Predict::Combine);
    /// The node's mean or mode, at every stage.
    pub const FILL: Self = Self::Staged(Evaluate::Fill, Partition::Fill, Predict::Fill);

    /// How missing values are scored; `None` if they learn a side.
    pub(crate) fn evaluate(self) -> Option<Evaluate> {
        match self {
            Self::Learn | Self::Error => None,
            Self::Surrogate(_) => Some(Evaluate::Discount),
            Self::Staged(evaluate, ..) => Some(evaluate),
        }
    }

    /// Whether each split learns a side for the rows that lack its column, if there are any.
    #[inline(always)]
    pub(crate) fn learns(self) -> bool {
        self.evaluate().is_none()
    }

    /// Whether a split may divide a training row among its branches.
    #[inline(always)]
    pub(crate) fn makes_fractions(self) -> bool {
        matches!(self, Self::Staged(_, Partition::Fractional, _))
    }

    /// Whether a split may copy a training row into all its branches.
    #[inline(always)]
    pub(crate) fn copies_rows(self) -> bool {
        matches!(self, Self::Staged(_, Partition::All, _))
    }
}

/// The training and held-out rows of one cross-validation fold.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Fold {
    /// Rows that the fold's tree grows on.
    pub train: Vec<u32>,
    /// Rows that score it.
    pub test: Vec<u32>,
}

/// How cross-validation divides the rows.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Folds {
    /// Row `i`, or group `i` if there are groups, is held out in fold `i mod count`.
    Count(usize),
    /// As listed.
    Given(Vec<Fold>),
}

/// How a grown tree is cut back.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pruning {
    /// C4.5's: by a pessimistic estimate of each leaf's errors.
    ErrorBased {
        /// Smaller prunes more. In `(0, 0.5]`.
        confidence: f64,
        /// Whether a node may be replaced by its heaviest subtree.
        raising: bool,
    },
    /// By the loss on held-out rows.
    ReducedError {
        /// The share of rows held out, unless the data brings a validation set.
        fraction: f64,
    },
    /// rpart's weakest-link pruning.
    CostComplexity {
        /// The share of the root's risk that each split must remove.
        cp: f64,
        /// Folds that choose among the subtrees, if any.
        folds: Option<Folds>,
        /// Whether to take the smallest subtree within one standard error of the best.
        one_standard_error: bool,
    },
}

/// Everything that shapes one tree. The default is scikit-learn's classification tree.
///
/// Later releases may add fields, so start from the default and assign those that differ:
///
/// ```
/// use forestrs_core::{Criterion, Missing, TreeSettings};
///
/// let mut regression = TreeSettings::default();
/// regression.criterion = Criterion::SquaredError;
/// regression.max_depth = Some(8);
/// regression.missing = Missing::Surrogate(5);
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TreeSettings {
    /// Whose tie and threshold rules apply.
    pub algorithm: Algorithm,
    /// The impurity that splits reduce.
    pub criterion: Criterion,
    /// Which cuts are tried.
    pub splitter: Splitter,
    /// How levels divide a node.
    pub branching: Branching,
    /// `None` gives exact splits.
    pub binning: Option<Binning>,
    /// Whether columns are ranked net of the gain that their levels reach by chance.
    pub level_penalty: bool,
    /// The missing-value policy.
    pub missing: Missing,
    /// How many columns each node draws; `None` for all.
    pub max_features: Option<usize>,
    /// The root has depth 0.
    pub max_depth: Option<usize>,
    /// If set, the tree grows best first, to at most this many leaves.
    pub max_leaf_nodes: Option<usize>,
    /// A node with fewer rows is a leaf.
    pub min_samples_split: usize,
    /// The fewest rows that a branch may get.
    pub min_samples_leaf: usize,
    /// The least share of the total weight that a branch may get.
    pub min_weight_fraction_leaf: f64,
    /// A node whose impurity is at or below this is a leaf.
    pub min_impurity: f64,
    /// The least gain of a split, times the node's share of the total weight.
    pub min_impurity_decrease: f64,
    /// Per column: 1 if the prediction may only rise with it, -1 if only fall, else 0. May be
    /// empty.
    pub monotonic_cst: Vec<i8>,
    /// How the grown tree is cut back.
    pub pruning: Option<Pruning>,
    /// scikit-learn's cost-complexity pruning, which runs last. 0 turns it off.
    pub ccp_alpha: f64,
    /// The λ of hierarchical shrinkage, which acts on the pruned tree. 0 turns it off.
    pub shrinkage: f64,
}

impl Default for TreeSettings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Standard,
            criterion: Criterion::Gini,
            splitter: Splitter::Best,
            branching: Branching::Binary,
            binning: None,
            level_penalty: true,
            missing: Missing::Learn,
            max_features: None,
            max_depth: None,
            max_leaf_nodes: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            min_impurity: 0.0,
            min_impurity_decrease: 0.0,
            monotonic_cst: Vec::new(),
            pruning: None,
            ccp_alpha: 0.0,
            shrinkage: 0.0,
        }
    }
}

impl TreeSettings {
    pub(crate) fn is_monotonic(&self) -> bool {
        self.monotonic_cst.iter().any(|&direction| direction != 0)
    }
}
