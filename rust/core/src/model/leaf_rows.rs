//! Which rows of a table end at each node of a tree, for quantiles and proximities.

use crate::error::Result;
use crate::memory::filled;
use crate::tree::Tree;

/// Rows grouped by their *home*, the node at which they end. That is a leaf, unless a missing value
/// halts or divides the row. Nodes come in preorder, so the rows of any subtree are adjacent.
#[derive(Debug)]
pub(crate) struct LeafRows {
    rows: Vec<u32>,
    spans: Vec<RowSpan>,
}

/// Where a node's rows lie.
#[derive(Clone, Copy, Debug, Default)]
struct RowSpan {
    start: u32,
    n_own: u32,
    /// Its own rows, and then its descendants'.
    n_all: u32,
}

impl LeafRows {
    /// Groups `(row, node)` pairs by node.
    pub fn new(tree: &Tree, homes: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self> {
        let mut spans = filled(RowSpan::default(), tree.n_nodes())?;
        homes.clone().for_each(|(_, node)| spans[node as usize].n_own += 1);
        // A counting sort: sum the counts upwards, hand out the places downwards, and fill them.
        for node in (0..spans.len()).rev() {
            let below = tree.children(node as u32).map(|child| spans[child as usize].n_all);
            spans[node].n_all = spans[node].n_own + below.sum::<u32>();
        }
        for node in 0..spans.len() {
            let parent = spans[node];
            let mut next = parent.start + std::mem::take(&mut spans[node].n_own);
            for child in tree.children(node as u32) {
                let span = &mut spans[child as usize];
                span.start = next;
                next += span.n_all;
            }
        }
        let mut rows = filled(0, spans[0].n_all as usize)?;
        for (row, node) in homes {
            let span = &mut spans[node as usize];
            rows[(span.start + span.n_own) as usize] = row;
            span.n_own += 1;
        }
        // A subtree with no rows borrows its parent's, for `around`.
        for node in 0..spans.len() {
            for child in tree.children(node as u32) {
                if spans[child as usize].n_all == 0 {
                    spans[child as usize] = RowSpan { n_own: 0, ..spans[node] };
                }
            }
        }
        Ok(Self { rows, spans })
    }

    /// The rows that end at a node.
    pub fn at(&self, node: u32) -> &[u32] {
        let RowSpan { start, n_own, .. } = self.spans[node as usize];
        &self.rows[start as usize..][..n_own as usize]
    }

    /// The rows at or below a node, or else those of the nearest ancestor that has any.
    pub fn around(&self, node: u32) -> &[u32] {
        let RowSpan { start, n_all, .. } = self.spans[node as usize];
        &self.rows[start as usize..][..n_all as usize]
    }

    /// Each row's node, provided that the rows are numbered from 0 and none is left out.
    pub fn homes(&self) -> Result<Vec<u32>> {
        let mut homes = filled(0, self.rows.len())?;
        for node in 0..self.spans.len() as u32 {
            self.at(node).iter().for_each(|&row| homes[row as usize] = node);
        }
        Ok(homes)
    }
}
