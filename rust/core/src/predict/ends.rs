//! Finds the nodes at which a block's rows end. Few rows walk through many trees at once. Many rows
//! take one tree at a time, and are sifted through its top before they walk.

use std::ops::Range;

use super::keyed::KeyedRows;
use super::sieve::{SHORT, Sieve};
use super::traverse::{ACTIVE, Starts, Walk, Walker};
use crate::error::Result;
use crate::kernels::with_simd;
use crate::memory::ensure_len;
use crate::model::Model;

/// The buffers for that, which serve block after block.
#[derive(Default)]
pub(super) struct EndFinder {
    active: Vec<Walk>,
    sieve: Sieve,
    /// Whether the sieve holds the present block.
    is_in_sieve: bool,
    ends: Vec<u32>,
}

/// How many trees a block of so many rows should go through together.
pub(super) fn group_size(model: &Model, n_rows: usize) -> Result<usize> {
    let is_grouped = n_rows < ACTIVE && model.grove()?.roots.is_some();
    Ok(if is_grouped { (2 * ACTIVE).div_ceil(n_rows) } else { 1 })
}

impl EndFinder {
    pub fn start_block(&mut self) {
        self.is_in_sieve = false;
    }

    /// For each tree of a [group](group_size), the end of each `chosen` row, and a number that has
    /// been added to all of those. The rows must be in order.
    #[inline(always)]
    pub fn find<'a>(
        &'a mut self,
        model: &'a Model,
        trees: Range<usize>,
        rows: KeyedRows<'_>,
        chosen: &[u32],
    ) -> Result<impl Iterator<Item = (&'a [u32], u32)> + use<'a>> {
        let (bytes, roots): (&[u8], &[u32]) = match trees.len() {
            1 => (&model.trees[trees.start].bytes, &[0]),
            _ => {
                let grove = model.grove()?;
                (&grove.bytes, &grove.roots.as_deref().unwrap_or_default()[trees.clone()])
            }
        };
        let (trees, n_rows, n_chosen) = (&model.trees[trees], rows.n_rows, chosen.len());
        let ends = ensure_len(&mut self.ends, trees.len() * n_rows)?;
        // A set is read as soon as its node is, so a walk cannot fetch it ahead. But if many rows
        // will touch most of the tree, reading it through is far quicker than those cache misses.
        if trees.len() == 1 && trees[0].needs.n_sets > 0 && n_chosen > trees[0].n_nodes() / 32 {
            trees[0].read_through();
        }
        let (mut starts, mut n_nodes) = (Starts::Roots(chosen), model.n_nodes / model.trees.len());
        // The sieve copies every column, which the trees must repay.
        if trees.len() == 1 && n_chosen >= ACTIVE && rows.pitch <= 2 * model.trees.len() + 8 {
            if !std::mem::replace(&mut self.is_in_sieve, true) {
                self.sieve.load(rows, &model.schema.features)?;
            }
            let sieve = &mut self.sieve;
            let (rows, nodes) = with_simd!(simd => sieve.sift(simd, &trees[0], rows, chosen, ends));
            (starts, n_nodes) = (Starts::Nodes { rows, nodes }, n_nodes * SHORT / n_chosen);
        }
        // A round is about half the depth of what lies below a walk's start.
        let steps = n_nodes.max(16).ilog2() as usize / 2;
        let walker = Walker { model, trees, bytes, roots, rows, starts, steps };
        walker.run(ensure_len(&mut self.active, ACTIVE)?, ends);
        for own in ends.chunks_exact_mut(n_rows).take_while(|_| n_chosen < n_rows) {
            (0..).zip(chosen).for_each(|(at, &row)| own[at] = own[row as usize]);
        }
        // Half of a number lies in its leaf's tail. For a lone tree, the walker has fetched that.
        if trees.len() > 1 && !model.schema.target.classifies() {
            for ((tree, own), root) in trees.iter().zip(ends.chunks_exact(n_rows)).zip(roots) {
                own[..n_chosen].iter().for_each(|end| tree.prefetch_tail(end - root));
            }
        }
        Ok(ends.chunks_exact(n_rows).map(move |own| &own[..n_chosen]).zip(roots.iter().copied()))
    }
}
