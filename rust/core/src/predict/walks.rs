//! Walks packed trees.
//!
//! One walk is a chain of dependent loads and unpredictable branches. So many walks advance
//! together, without branches, and those that have finished are dropped every few steps.

use std::ops::Range;

use super::packed::{BY_SET, FLAG_BITS, Packed};
use crate::error::Result;
use crate::kernels::{prefetch, with_simd};
use crate::memory::room;
use crate::model::Model;
use crate::walk::Route;

/// Walks that advance side by side.
const LANES: usize = 8;
/// Walks in flight. Their rows should stay in the first-level cache.
const ACTIVE: usize = 512;

/// A block's rows.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub cells: &'a [f64],
    pub keys: &'a [u32],
    /// `None` if all are 0.
    pub shifts: Option<&'a [u8]>,
    pub pitch: usize,
    /// Whether some cell is no float32, so that its key can leave a test in doubt.
    pub has_doubles: bool,
}

#[derive(Clone, Copy, Default)]
struct Walk {
    /// Where its row starts among the keys.
    row: u32,
    /// Its place among the leaves, which holds its node so far.
    index: u32,
}

#[derive(Default)]
pub(super) struct Walks {
    active: Vec<Walk>,
    /// Tree by tree, the leaf of each row.
    pub leaves: Vec<u32>,
}

impl Walks {
    /// Takes each of `chosen` through each of `trees`.
    pub fn run(
        &mut self,
        model: &Model,
        packed: &Packed,
        trees: Range<usize>,
        rows: Rows<'_>,
        chosen: &[u32],
    ) -> Result<()> {
        let active = room(&mut self.active, ACTIVE + LANES)?;
        let leaves = room(&mut self.leaves, trees.len() * chosen.len())?;
        let nodes = &packed.nodes[packed.roots[trees.start] as usize..];
        let n_nodes = model.trees[trees.start].n_nodes();
        // With many rows, reading a tree in order is far quicker than missing its lines one by one.
        if chosen.len() > n_nodes / 32 {
            (0..n_nodes).step_by(8).for_each(|node| prefetch(nodes, node));
        }
        let is_cold = chosen.len() < LANES && !packed.fits_in_cache();
        let steps = if is_cold { 1 } else { (n_nodes.ilog2() as usize).div_ceil(2).max(2) };
        let walker = Walker { model, packed, rows, trees, chosen, steps };
        match (packed.is_general, rows.shifts.is_some(), rows.has_doubles) {
            (true, ..) => with_simd!(_simd => walker.run::<true, true, true>(active, leaves)),
            (_, true, true) => with_simd!(_simd => walker.run::<false, true, true>(active, leaves)),
            (_, true, _) => with_simd!(_simd => walker.run::<false, true, false>(active, leaves)),
            (_, _, true) => with_simd!(_simd => walker.run::<false, false, true>(active, leaves)),
            _ => with_simd!(_simd => walker.run::<false, false, false>(active, leaves)),
        }
        Ok(())
    }
}

struct Walker<'a> {
    model: &'a Model,
    packed: &'a Packed,
    rows: Rows<'a>,
    trees: Range<usize>,
    chosen: &'a [u32],
    /// The steps that walks take before the finished ones are dropped. Where most steps miss the
    /// cache it is 1, and each walk's next node is fetched while all the others step.
    steps: usize,
}

impl Walker<'_> {
    /// Each constant adds a case to every step. `GENERAL` adds sets, and columns kept apart.
    #[inline(always)]
    fn run<const GENERAL: bool, const SHIFTS: bool, const DOUBLES: bool>(
        &self,
        active: &mut [Walk],
        leaves: &mut [u32],
    ) {
        let (nodes, keys, bits) =
            (&self.packed.nodes[..], self.rows.keys, self.packed.feature_bits);
        let shifts = if SHIFTS { &self.rows.shifts.unwrap_or_default()[..keys.len()] } else { &[] };
        let (mask, roots) = ((1 << bits) - 1, &self.packed.roots[self.trees.clone()]);
        let (mut tree, mut row, mut index, mut n_active) = (0, 0, 0, 0);
        loop {
            while n_active < ACTIVE && tree < roots.len() {
                let starting = &self.chosen[row..self.chosen.len().min(row + ACTIVE - n_active)];
                for ((walk, leaf), &row) in
                    active[n_active..].iter_mut().zip(&mut leaves[index as usize..]).zip(starting)
                {
                    (*walk, *leaf, index) =
                        (Walk { row: row * self.rows.pitch as u32, index }, roots[tree], index + 1);
                }
                (n_active, row) = (n_active + starting.len(), row + starting.len());
                if row == self.chosen.len() {
                    (tree, row) = (tree + 1, 0);
                }
            }
            // Copies of the last walk fill the spare lanes.
            let Some(&last) = active[..n_active].last() else { return };
            active[n_active..n_active + LANES].fill(last);
            let mut n_kept = 0;
            for first in (0..n_active).step_by(LANES) {
                let walks: [Walk; LANES] =
                    active[first..].first_chunk().copied().unwrap_or_default();
                let mut at = walks.map(|walk| leaves[walk.index as usize] as usize);
                for _ in 0..self.steps {
                    for lane in 0..LANES {
                        let node = nodes[at[lane]];
                        let feature = if GENERAL && bits == 0 {
                            self.packed.features[at[lane]]
                        } else {
                            node.word & mask
                        };
                        let (cell, flags) =
                            ((walks[lane].row + feature) as usize, node.word >> bits);
                        let (key, limit) =
                            (keys[cell], node.limit(if SHIFTS { shifts[cell] } else { 0 }));
                        let mut right = key > limit;
                        if GENERAL && flags & BY_SET != 0 {
                            let tree = self.tree_of(walks[lane]);
                            right = self.packed.set_goes_right(tree, node.payload, key);
                        } else if DOUBLES && key.wrapping_sub(limit) == 1 {
                            right = self.settle(walks[lane], at[lane]);
                        }
                        at[lane] += (flags >> FLAG_BITS) as usize + usize::from(right);
                    }
                }
                for lane in 0..LANES {
                    let (walk, node) = (walks[lane], at[lane] as u32);
                    let before = std::mem::replace(&mut leaves[walk.index as usize], node);
                    active[n_kept] = walk;
                    prefetch(nodes, at[lane]);
                    let is_split = if self.steps == 1 {
                        node != before
                    } else {
                        nodes[at[lane]].word >> bits >> FLAG_BITS != 0
                    };
                    n_kept += usize::from(is_split & (first + lane < n_active));
                }
            }
            n_active = n_kept;
        }
    }

    #[inline(always)]
    fn tree_of(&self, walk: Walk) -> usize {
        self.trees.start + (walk.index / self.chosen.len() as u32) as usize
    }

    /// Whether a walk goes right, by the true values.
    #[cold]
    fn settle(&self, walk: Walk, node: usize) -> bool {
        let tree = self.tree_of(walk);
        let cell = |feature: u32| self.rows.cells[(walk.row + feature) as usize];
        let split = self.model.trees[tree].split(self.packed.node_of(tree, node as u32));
        split.is_some_and(|split| split.route(&cell, &self.model.helpers) == Route::Branch(1))
    }
}
