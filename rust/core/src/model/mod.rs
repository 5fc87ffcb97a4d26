//! The fitted model: a schema, trees, and the way that they vote.

pub(crate) mod keys;
pub(crate) mod leaf_targets;
mod members;
mod merge;
pub(crate) mod packed;

pub(crate) use members::Members;

use std::borrow::Cow;
use std::sync::Arc;

use leaf_targets::LeafTargets;
use once_cell::race::OnceBox;
use packed::Packed;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::schema::Schema;
use crate::tree::{Helpers, Slots, Tree};

/// How a forest combines its trees' classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Voting {
    /// The mean of their probabilities.
    #[default]
    Soft,
    /// One vote each. Probabilities are shares of the vote.
    Hard,
}

/// A fitted tree or forest. It is immutable, and threads may share it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// The positions of the categorical columns.
    pub(crate) categorical: Vec<usize>,
    pub(crate) trees: Vec<Arc<Tree>>,
    pub(crate) helpers: Helpers,
    pub(crate) gaps_allowed: bool,
    pub(crate) voting: Voting,
    pub(crate) tree_weights: Option<Vec<f64>>,
    /// Only for quantiles.
    pub(crate) leaf_targets: Option<LeafTargets>,
    /// Built by the first prediction. `None` inside if some tree needs the general walker.
    pub(crate) packed: OnceBox<Option<Arc<Packed>>>,
}

impl Model {
    pub(crate) fn new(
        schema: Arc<Schema>,
        trees: Vec<Arc<Tree>>,
        helpers: Helpers,
        gaps_allowed: bool,
    ) -> Self {
        let (voting, packed) = (Voting::Soft, OnceBox::new());
        let categorical = (0..schema.features.len())
            .filter(|&at| schema.features[at].levels().is_some())
            .collect();
        Self {
            schema,
            categorical,
            trees,
            helpers,
            gaps_allowed,
            voting,
            tree_weights: None,
            leaf_targets: None,
            packed,
        }
    }

    /// The columns and the target.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The trees. There is at least one.
    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    /// What [`Tree::walk`] needs to infer gaps.
    pub fn helpers(&self) -> &Helpers {
        &self.helpers
    }

    /// Whether rows may have gaps.
    pub fn allows_gaps(&self) -> bool {
        self.gaps_allowed
    }

    /// How the trees' classes are combined.
    pub fn voting(&self) -> Voting {
        self.voting
    }

    /// Each tree's share of a prediction.
    pub fn tree_shares(&self) -> Vec<f64> {
        let total = self.total_weight();
        (0..self.trees.len()).map(|tree| self.tree_weight(tree) / total).collect()
    }

    /// What a tree contributes to the forest when it predicts `value`.
    #[inline]
    pub(crate) fn vote<'a>(&self, value: &'a Slots) -> Cow<'a, Slots> {
        if self.voting == Voting::Soft {
            return Cow::Borrowed(value);
        }
        let mut dense = vec![0.0; self.schema.target.width()];
        value.iter().for_each(|&(slot, share)| dense[slot as usize] = share);
        self.schema.target.harden(&mut dense);
        Cow::Owned((0..).zip(dense).filter(|&(_, vote)| vote > 0.0).collect())
    }

    /// A tree's weight beside the heaviest, exactly as predictions use it.
    #[inline]
    pub fn tree_weight(&self, tree: usize) -> f64 {
        self.tree_weights.as_ref().map_or(1.0, |weights| weights[tree])
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.tree_weights.as_ref().map_or(self.trees.len() as f64, |weights| weights.iter().sum())
    }

    /// The same trees, voting in another way. Only the ratios of `tree_weights` matter.
    pub fn with_voting(&self, voting: Voting, tree_weights: Option<&[f64]>) -> Result<Self> {
        require(
            voting == Voting::Soft || self.schema.target.classifies(),
            "voting",
            "needs classes",
        )?;
        let tree_weights = tree_weights.map(|weights| self.relative(weights)).transpose()?;
        let packed = if voting == self.voting { self.packed.clone() } else { OnceBox::new() };
        Ok(Self { voting, tree_weights, packed, ..self.clone() })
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

    /// One tree as a model of its own.
    pub fn tree(&self, index: usize) -> Option<Self> {
        let trees = vec![Arc::clone(self.trees.get(index)?)];
        let model =
            Self::new(Arc::clone(&self.schema), trees, self.helpers.clone(), self.gaps_allowed);
        Some(Self {
            leaf_targets: self.leaf_targets.as_ref().map(|all| all.of_tree(index)),
            ..model
        })
    }

    /// The number of nodes in all the trees.
    pub fn n_nodes(&self) -> usize {
        self.trees.iter().map(|tree| tree.n_nodes()).sum()
    }
}
