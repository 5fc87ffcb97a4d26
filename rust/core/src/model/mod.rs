//! The fitted model: a schema, trees, and the way that they vote.

mod calibration;
pub(crate) mod grove;
pub(crate) mod intervals;
pub(crate) mod leaf_rows;
pub(crate) mod leaf_targets;
mod merge;
mod threshold;
mod voting;

pub use calibration::Calibration;
pub use threshold::Threshold;
pub use voting::Voting;

use std::sync::Arc;

use bytes::Bytes;
use grove::Grove;
use intervals::Intervals;
use leaf_targets::LeafTargets;
use once_cell::race::OnceBox;

use crate::error::{Result, require};
use crate::schema::Schema;
use crate::tree::{Helpers, Needs, Tree};

/// A fitted tree or forest.
///
/// It comes from [`fit`](crate::fit), [`Model::load`] or [`Model::from_binary_trees`]. It is
/// immutable, so threads may share it, and a clone shares the trees.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// The positions of the categorical columns.
    pub(crate) categorical: Vec<usize>,
    pub(crate) trees: Vec<Arc<Tree>>,
    /// The trees in one buffer. Unless they were made there, it is copied when first needed.
    pub(crate) grove: Arc<OnceBox<Grove>>,
    pub(crate) helpers: Helpers,
    /// False if the policy is to refuse missing values.
    pub(crate) allows_missing: bool,
    /// See [`Model::seen_missing`].
    pub(crate) seen_missing: Option<Arc<[u32]>>,
    pub(crate) voting: Voting,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) threshold: Option<Threshold>,
    /// Each tree's weight as a share of the largest. `None` if they are equal.
    pub(crate) tree_weights: Option<Vec<f64>>,
    /// The training targets, kept only for quantiles.
    pub(crate) leaf_targets: Option<LeafTargets>,
    /// The out-of-bag scores. Whatever changes a prediction must drop them.
    pub(crate) intervals: Option<Arc<Intervals>>,
    /// The number of nodes in all the trees, and what walking any of them may need.
    pub(crate) n_nodes: usize,
    pub(crate) needs: Needs,
}

impl Model {
    pub(crate) fn new(
        schema: Arc<Schema>,
        trees: Vec<Arc<Tree>>,
        helpers: Helpers,
        allows_missing: bool,
    ) -> Self {
        let categorical = (0..schema.features.len())
            .filter(|&at| schema.features[at].levels().is_some())
            .collect();
        Self {
            schema,
            categorical,
            n_nodes: trees.iter().map(|tree| tree.n_nodes()).sum(),
            needs: trees.iter().fold(Needs::default(), |all, tree| all.with(tree.needs)),
            trees,
            grove: Arc::default(),
            helpers,
            allows_missing,
            seen_missing: None,
            voting: Voting::Soft,
            calibration: None,
            threshold: None,
            tree_weights: None,
            leaf_targets: None,
            intervals: None,
        }
    }

    /// The same model, whose trees are known to lie in `bytes`.
    pub(crate) fn lying_in(self, bytes: Bytes) -> Self {
        let grove = OnceBox::with_value(Box::new(Grove::around(bytes, &self.trees)));
        Self { grove: Arc::new(grove), ..self }
    }

    pub(crate) fn grove(&self) -> Result<&Grove> {
        self.grove.get_or_try_init(|| Grove::copy_of(&self.trees).map(Box::new))
    }

    /// The columns and the target.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The trees. There is at least one.
    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    /// The trees that impute missing values, which [`Tree::walk`] needs. Most models have none.
    pub fn helpers(&self) -> &Helpers {
        &self.helpers
    }

    /// Whether rows may have missing values. They may not under [`Missing::Error`](crate::Missing).
    pub fn allows_gaps(&self) -> bool {
        self.allows_missing
    }

    /// The columns in which training saw a missing value, ascending. `None` if the model does not
    /// know, as when its trees were imported or come from a file that does not say.
    pub fn seen_missing(&self) -> Option<&[u32]> {
        self.seen_missing.as_deref()
    }

    /// How the trees' classes are combined.
    pub fn voting(&self) -> Voting {
        self.voting
    }

    /// Each tree's share of a prediction. They sum to 1.
    pub fn tree_shares(&self) -> Vec<f64> {
        let total = self.total_weight();
        (0..self.trees.len()).map(|tree| self.tree_weight(tree) / total).collect()
    }

    /// A tree's weight beside the heaviest, exactly as predictions use it.
    ///
    /// # Panics
    /// If the trees are weighted, and there is none of that number.
    #[inline]
    pub fn tree_weight(&self, tree: usize) -> f64 {
        self.tree_weights.as_ref().map_or(1.0, |weights| weights[tree])
    }

    pub(crate) fn predicts_one_number(&self) -> bool {
        !self.schema.target.classifies() && self.schema.target.n_outputs() == 1
    }

    /// What to divide predictions and targets by, so that their squares stay finite.
    pub(crate) fn target_scale(&self) -> f64 {
        self.trees[0].measure.target_scale
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.tree_weights.as_ref().map_or(self.trees.len() as f64, |weights| weights.iter().sum())
    }

    /// The same trees, voting in another way. Only the ratios of `tree_weights` matter, and `None`
    /// makes them equal. It no longer [predicts intervals](Model::with_intervals).
    ///
    /// # Errors
    /// [`Error::Setting`](crate::Error::Setting) for hard voting on numbers, or unless there is one
    /// finite weight for each tree, with none negative and some positive.
    pub fn with_voting(&self, voting: Voting, tree_weights: Option<&[f64]>) -> Result<Self> {
        require(
            voting == Voting::Soft || self.schema.target.classifies(),
            "voting",
            "needs classes",
        )?;
        let tree_weights = tree_weights.map(|weights| self.relative(weights)).transpose()?;
        Ok(Self { voting, tree_weights, intervals: None, ..self.clone() })
    }

    /// Weights as shares of the largest, so that their sums cannot overflow.
    fn relative(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let (n_weights, n_trees) = (weights.len(), self.trees.len());
        let problem = format!("has {n_weights} values, but the forest has {n_trees} trees");
        require(n_weights == n_trees, "tree_weights", problem.as_str())?;
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let usable = largest > 0.0 && weights.iter().all(|w| (0.0..f64::INFINITY).contains(w));
        require(usable, "tree_weights", "must be finite, not negative, and not all zero")?;
        Ok(weights.iter().map(|weight| weight / largest).collect())
    }

    /// One tree as a model of its own, with no calibration or threshold. `None` if there is no tree
    /// of that number.
    pub fn tree(&self, index: usize) -> Option<Self> {
        let trees = vec![Arc::clone(self.trees.get(index)?)];
        let model =
            Self::new(Arc::clone(&self.schema), trees, self.helpers.clone(), self.allows_missing);
        Some(Self {
            leaf_targets: self.leaf_targets.as_ref().map(|all| all.of_tree(index)),
            seen_missing: self.seen_missing.clone(),
            ..model
        })
    }

    /// The number of nodes in all the trees.
    pub fn n_nodes(&self) -> usize {
        self.n_nodes
    }
}
