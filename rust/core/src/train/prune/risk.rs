//! What pruning counts against each node of a tree.

use crate::error::Result;
use crate::memory::{collect, filled};
use crate::tree::{Summary, Tree};

/// Each node's `risk`. A split that copies rows into all its branches would count their errors
/// many times, so the risks below it shrink to its own weight.
pub(super) fn risks(
    tree: &Tree,
    summaries: &[Summary],
    risk: impl Fn(&Summary) -> f64,
) -> Result<Vec<f64>> {
    let mut factors = filled(1.0, tree.n_nodes())?;
    for (node, summary) in summaries.iter().enumerate() {
        let children = tree.children(node as u32).map(|child| child as usize);
        let factor = factors[node]
            * uncopied(summary.weight, children.clone().map(|child| summaries[child].weight).sum());
        children.for_each(|child| factors[child] = factor);
    }
    collect(summaries.iter().zip(factors).map(|(summary, factor)| factor * risk(summary)))
}

/// The share of its children's weight that a node's own accounts for.
pub(super) fn uncopied(weight: f64, children: f64) -> f64 {
    if children > weight * (1.0 + 1e-9) { weight / children } else { 1.0 }
}
