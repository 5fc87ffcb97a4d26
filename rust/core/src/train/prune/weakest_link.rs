//! Weakest-link pruning: the cost per leaf at which each split stops paying, in O(n log² n).

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use super::risk::risks;
use crate::error::Result;
use crate::memory::{filled, probe, reserved};
use crate::schema::Feature;
use crate::tree::Tree;

/// One step of the pruning sequence: a subtree that collapses to a leaf.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// The risk that it adds for each leaf that it removes.
    pub alpha: f64,
    pub added_risk: f64,
    pub removed_leaves: usize,
    pub removed_splits: usize,
}

pub(super) struct Links {
    /// For each node, the least cost per leaf at which it is a leaf. -∞ if it always is.
    pub alphas: Vec<f64>,
    /// Weakest first.
    pub sequence: Vec<Link>,
    /// The risk of the whole tree.
    pub leaf_risk: f64,
}

impl Links {
    /// Works upwards. A node's link absorbs each link below it that would otherwise outlast it.
    pub fn new(tree: &Tree, risks: &[f64]) -> Result<Self> {
        let mut alphas = filled(f64::NEG_INFINITY, tree.n_nodes())?;
        let mut heaps = filled(BinaryHeap::<Link>::new(), tree.n_nodes())?;
        probe(tree.n_nodes() * 2 * size_of::<Link>())?; // for the heaps
        let mut leaf_risk = 0.0;
        for node in (0..tree.n_nodes()).rev() {
            let children = tree.children(node as u32);
            if children.is_empty() {
                leaf_risk += risks[node];
                continue;
            }
            let (mut below, removed_leaves) = (BinaryHeap::new(), children.len() - 1);
            let mut link =
                Link { alpha: 0.0, added_risk: risks[node], removed_leaves, removed_splits: 1 };
            for child in children {
                link.added_risk -= risks[child as usize];
                below.append(&mut std::mem::take(&mut heaps[child as usize]));
            }
            loop {
                link.alpha = link.added_risk / link.removed_leaves as f64;
                let Some(strongest) =
                    below.peek().copied().filter(|other| other.alpha >= link.alpha)
                else {
                    break;
                };
                below.pop();
                link.added_risk += strongest.added_risk;
                link.removed_leaves += strongest.removed_leaves;
                link.removed_splits += strongest.removed_splits;
            }
            alphas[node] = link.alpha;
            below.push(link);
            heaps[node] = below;
        }
        Ok(Self { alphas, sequence: heaps.swap_remove(0).into_sorted_vec(), leaf_risk })
    }

    /// scikit-learn's links: risk is impurity times the share of the weight, and stays in the
    /// tree's unit.
    fn by_impurity(tree: &Tree) -> Result<Self> {
        let summaries = tree.unshrunk().summaries()?;
        let weight = summaries[0].weight;
        Self::new(tree, &risks(tree, &summaries, |node| node.weight / weight * node.impurity)?)
    }
}

pub(super) fn prune_by_impurity(tree: Tree, features: &[Feature], ccp_alpha: f64) -> Result<Tree> {
    let (alphas, limit) = (Links::by_impurity(&tree)?.alphas, tree.measure.scaled(ccp_alpha));
    tree.cut_back(features, |node| alphas[node] <= limit)
}

/// scikit-learn's pruning path: each `ccp_alpha` at which the tree shrinks, starting with 0, and
/// the total impurity of its leaves from then on.
pub fn pruning_path(tree: &Tree) -> Result<Vec<(f64, f64)>> {
    let Links { sequence, leaf_risk: mut risk, .. } = Links::by_impurity(tree)?;
    let mut path = reserved(1 + sequence.len())?;
    path.push((0.0, tree.measure.unscaled(risk)));
    for link in sequence {
        risk += link.added_risk;
        path.push((tree.measure.unscaled(link.alpha.max(0.0)), tree.measure.unscaled(risk)));
    }
    Ok(path)
}

impl Ord for Link {
    fn cmp(&self, other: &Self) -> Ordering {
        self.alpha.total_cmp(&other.alpha)
    }
}

impl PartialOrd for Link {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Link {}
