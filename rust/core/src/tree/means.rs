//! Every node's weight and mean as plain arrays, which is what shrinkage works on.

use super::Tree;
use crate::error::Result;
use crate::memory::filled;

/// The training rows at each node of a tree, before any shrinkage.
pub(crate) struct NodeMeans {
    /// The number of slots in a mean.
    pub width: usize,
    /// The root is its own parent.
    pub parents: Vec<u32>,
    pub weights: Vec<f64>,
    pub rows: Vec<f64>,
    /// Node by node, the class shares or the mean of each output.
    pub means: Vec<f64>,
}

impl NodeMeans {
    pub fn of(tree: &Tree, width: usize) -> Result<Self> {
        let (tree, n_nodes) = (tree.unshrunk(), tree.n_nodes());
        let mut all = Self {
            width,
            parents: filled(0, n_nodes)?,
            weights: filled(0.0, n_nodes)?,
            rows: filled(0.0, n_nodes)?,
            means: filled(0.0, n_nodes.saturating_mul(width))?,
        };
        let Self { parents, weights, rows, means, .. } = &mut all;
        for (node, leaf) in tree.leaves() {
            let node = node as usize;
            (weights[node], rows[node]) = (leaf.weight, leaf.rows);
            leaf.add_to(&mut means[node * width..], 1.0);
        }
        for node in (0..n_nodes).rev().filter(|&node| !tree.is_leaf(node as u32)) {
            let children = tree.children(node as u32);
            let children = children.start as usize..children.end as usize;
            parents[children.clone()].fill(node as u32);
            let (before, below) = means.split_at_mut(children.start * width);
            let own = &mut before[node * width..][..width];
            if let Some(stored) = tree.split_summary(node as u32) {
                (weights[node], rows[node]) = (stored.weight, stored.rows);
                stored.add_to(own, 1.0);
                continue;
            }
            weights[node] = weights[children.clone()].iter().sum();
            rows[node] = rows[children.clone()].iter().sum();
            for (child, mean) in children.zip(below.chunks(width)) {
                let share = weights[child] / weights[node].max(f64::MIN_POSITIVE);
                own.iter_mut().zip(mean).for_each(|(own, mean)| *own += share * mean);
            }
        }
        Ok(all)
    }

    #[inline]
    pub fn mean(&self, node: u32) -> &[f64] {
        &self.means[node as usize * self.width..][..self.width]
    }
}
