//! The fitted model: a schema, trees, and the way that they vote.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::explain::LeafTargets;
use crate::kernels::memory::filled;
use crate::parallel::Runner;
use crate::predict::Packed;
use crate::schema::Schema;
use crate::summary::{Slots, Summary};
use crate::tree::Tree;
use crate::walk::Helpers;

/// How a forest combines its trees' classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
        require(n_weights == n_trees, "tree_weights", &problem)?;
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

    /// Each column's share of the decrease in impurity, averaged over the trees. All 0 if no split
    /// gains anything.
    pub fn feature_importances(&self, runner: &mut Runner<'_>) -> Result<Vec<f64>> {
        let decreases = runner.run(self.n_nodes() as f64 * 50.0, |job| {
            job.map(&self.trees, |(): &mut (), tree| impurity_decreases(tree))
        })?;
        let mut importances = vec![0.0; self.schema.features.len()];
        for (tree, decreases) in decreases.iter().enumerate() {
            let total: f64 = decreases.iter().map(|decrease| decrease.1).sum();
            for &(feature, decrease) in decreases.iter().filter(|_| total > 0.0) {
                importances[feature as usize] += self.tree_weight(tree) * (decrease / total);
            }
        }
        let total: f64 = importances.iter().sum();
        importances.iter_mut().filter(|_| total > 0.0).for_each(|importance| *importance /= total);
        Ok(importances)
    }

    /// The number of nodes in all the trees.
    pub fn n_nodes(&self) -> usize {
        self.trees.iter().map(|tree| tree.n_nodes()).sum()
    }
}

/// The total decrease in weighted impurity of each column that the tree tests.
///
/// It forgets a node's class shares once its parent has them: [`Tree::summaries`] would take
/// memory for nodes times classes.
fn impurity_decreases(tree: &Tree) -> Result<Vec<(u32, f64)>> {
    let (mut summaries, mut decreases) = (filled(Summary::default(), tree.n_nodes())?, Vec::new());
    for node in (0..tree.n_nodes() as u32).rev() {
        let Range { start, end } = tree.children(node);
        let children = &mut summaries[start as usize..end as usize];
        let parent =
            tree.summary(node).map_or_else(|| tree.measure.merge(children), Cow::into_owned);
        if let Some(split) = tree.split(node) {
            // Some policies drop or copy rows, so the children need not weigh what their parent does.
            let weight: f64 = children.iter().map(|child| child.weight).sum();
            let after: f64 =
                children.iter().map(|child| child.weight / weight * child.impurity).sum();
            decreases.try_reserve(1)?;
            decreases.push((split.feature, parent.weight, parent.impurity - after));
        }
        children.fill(Summary::default());
        summaries[node as usize] = parent;
    }
    let mut totals = BTreeMap::new();
    for (feature, weight, decrease) in decreases.into_iter().rev() {
        *totals.entry(feature).or_insert(0.0) += (weight / summaries[0].weight * decrease).max(0.0);
    }
    Ok(totals.into_iter().collect())
}
