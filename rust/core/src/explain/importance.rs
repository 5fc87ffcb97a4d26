//! Each column's importance, by the decrease in impurity at its splits.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::model::Model;
use crate::parallel::Runner;
use crate::tree::{Summary, Tree};

impl Model {
    /// Each column's share of the decrease in impurity, averaged over the trees. They sum to 1, or
    /// are all 0 if no split gains anything.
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
}

/// The total decrease in weighted impurity of each column that the tree tests.
///
/// It forgets a node's class shares once its parent has them: [`Tree::summaries`] would take
/// memory for nodes times classes.
fn impurity_decreases(tree: &Tree) -> Result<Vec<(u32, f64)>> {
    let mut decreases = Vec::new();
    let summaries = tree.unshrunk().summarise(|node, parent, children| {
        // Some policies drop or copy rows, so the children need not weigh what their parent does.
        let weight: f64 = children.iter().map(|child| child.weight).sum();
        let after: f64 = children.iter().map(|child| child.weight / weight * child.impurity).sum();
        decreases.try_reserve(1)?;
        decreases.extend(tree.feature(node).map(|at| (at, parent.weight, parent.impurity - after)));
        children.fill(Summary::default());
        Ok(())
    })?;
    let mut totals = BTreeMap::new();
    for (feature, weight, decrease) in decreases.into_iter().rev() {
        *totals.entry(feature).or_insert(0.0) += (weight / summaries[0].weight * decrease).max(0.0);
    }
    Ok(totals.into_iter().collect())
}
