//! Walks packed trees.
//!
//! A *walk* takes one row from one root to a leaf. Alone, it is a chain of dependent loads and
//! unpredictable branches. So many walks advance together, a step at a time and without branches,
//! which lets their cache misses overlap. Every few steps, new walks replace the finished ones.

use std::ops::Range;

use crate::error::Result;
use crate::kernels::{prefetch, with_simd};
use crate::memory::ensure_len;
use crate::model::Model;
use crate::model::packed::{BY_SET, FLAG_BITS, Packed, PackedNode};
use crate::tree::Route;

/// How many walks load their nodes before any of them takes its step.
const GROUP: usize = 4;
/// Walks in flight. Their rows should stay in the first-level cache.
const ACTIVE: usize = 256;

/// A block's cells, with their [keys and shifts](crate::model::keys). Rows are `pitch` apart.
#[derive(Clone, Copy)]
pub(super) struct KeyedRows<'a> {
    pub cells: &'a [f64],
    pub keys: &'a [u32],
    /// `None` if all are 0.
    pub shifts: Option<&'a [u8]>,
    pub pitch: usize,
    /// Whether some cell is no float32, so that its key can leave a test in doubt.
    pub has_doubles: bool,
}

/// One row on its way through one tree.
#[derive(Clone, Copy, Default)]
struct Walk {
    node: u32,
    /// Where its row starts among the keys.
    row: u32,
    /// Where its result goes in [`Walks::leaves`].
    index: u32,
}

/// The buffers of the walks, and their results.
#[derive(Default)]
pub(super) struct Walks {
    active: Vec<Walk>,
    /// Tree by tree, the leaf of each row.
    pub leaves: Vec<u32>,
}

impl Walks {
    /// Takes each of the `chosen` rows through each of `trees`, and fills [`Walks::leaves`].
    pub fn run(
        &mut self,
        model: &Model,
        packed: &Packed,
        trees: Range<usize>,
        rows: KeyedRows<'_>,
        chosen: &[u32],
    ) -> Result<()> {
        let active = ensure_len(&mut self.active, ACTIVE)?;
        let leaves = ensure_len(&mut self.leaves, trees.len() * chosen.len())?;
        let nodes = &packed.nodes[packed.roots[trees.start] as usize..];
        let n_nodes = model.trees[trees.start].n_nodes();
        // Many rows will touch most of the tree. Fetching it in order is then far quicker than
        // taking its cache misses one by one.
        if chosen.len() > n_nodes / 32 {
            (0..n_nodes).step_by(8).for_each(|node| prefetch(nodes, node));
        }
        // Finished walks are dropped after about half the depth of a typical tree.
        let end = packed.roots.get(trees.end).map_or(packed.nodes.len(), |&root| root as usize);
        let mean_nodes = (end - packed.roots[trees.start] as usize) / trees.len();
        let steps = (mean_nodes.ilog2() as usize).div_ceil(2).max(1);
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

/// What stays fixed during one [`Walks::run`].
struct Walker<'a> {
    model: &'a Model,
    packed: &'a Packed,
    rows: KeyedRows<'a>,
    trees: Range<usize>,
    chosen: &'a [u32],
    /// The steps that walks take before the finished ones are dropped.
    steps: usize,
}

impl Walker<'_> {
    /// Runs every walk to its leaf. Each constant compiles one more case into the step:
    ///
    /// - `GENERAL`: sets of levels, and columns that are stored outside the nodes.
    /// - `SHIFTS`: missing values, and columns of few levels.
    /// - `DOUBLES`: tests that the keys leave in doubt.
    #[inline(always)]
    fn run<const GENERAL: bool, const SHIFTS: bool, const DOUBLES: bool>(
        &self,
        active: &mut [Walk],
        leaves: &mut [u32],
    ) {
        let (nodes, keys, bits) =
            (&self.packed.nodes[..], self.rows.keys, self.packed.feature_bits);
        let shifts = if SHIFTS { &self.rows.shifts.unwrap_or_default()[..keys.len()] } else { &[] };
        let (mask, distance_bits) = ((1 << bits) - 1, bits + FLAG_BITS);
        let next = {
            #[inline(always)]
            |walk: &Walk, node: PackedNode| {
                let feature = match GENERAL && bits == 0 {
                    true => self.packed.features[walk.node as usize],
                    false => node.word() & mask,
                };
                let cell = (walk.row + feature) as usize;
                let (key, limit) = (keys[cell], node.limit(if SHIFTS { shifts[cell] } else { 0 }));
                let left = walk.node + (node.word() >> distance_bits);
                if GENERAL && node.word() >> bits & BY_SET != 0 {
                    left + u32::from(self.packed.set_goes_right(
                        self.tree_of(walk),
                        node.payload(),
                        key,
                    ))
                } else if DOUBLES && key == limit.wrapping_add(1) {
                    left + u32::from(self.goes_right_exactly(walk))
                } else {
                    left + u32::from(key > limit)
                }
            }
        };
        let (mut n_started, mut n_active) = (0, 0);
        while n_active > 0 || n_started < leaves.len() {
            let n_new = (active.len() - n_active).min(leaves.len() - n_started);
            self.start(&mut active[n_active..][..n_new], n_started);
            let active = &mut active[..n_active + n_new];
            for _ in 0..self.steps {
                let (groups, rest) = active.as_chunks_mut::<GROUP>();
                for walks in groups {
                    let mut loaded = [PackedNode::default(); GROUP];
                    for at in 0..GROUP {
                        loaded[at] = nodes[walks[at].node as usize];
                    }
                    for at in 0..GROUP {
                        walks[at].node = next(&walks[at], loaded[at]);
                        prefetch(nodes, walks[at].node as usize);
                    }
                }
                for walk in rest {
                    walk.node = next(walk, nodes[walk.node as usize]);
                }
            }
            // Every walk records its node, and those not yet at a leaf move to the front.
            (n_started, n_active) = (n_started + n_new, 0);
            for at in 0..active.len() {
                let walk = active[at];
                (active[n_active], leaves[walk.index as usize]) = (walk, walk.node);
                n_active += usize::from(nodes[walk.node as usize].word() >> distance_bits != 0);
            }
        }
    }

    /// Fills `walks` with new ones at their roots, from the one whose index is `first` on.
    #[inline(always)]
    fn start(&self, mut walks: &mut [Walk], first: usize) {
        let (mut index, mut rows) = (first as u32, &self.chosen[first % self.chosen.len()..]);
        for &node in &self.packed.roots[self.trees.start + first / self.chosen.len()..] {
            let own = walks.split_off_mut(..rows.len().min(walks.len())).unwrap_or_default();
            for (walk, &row) in own.iter_mut().zip(rows) {
                (*walk, index) =
                    (Walk { node, row: row * self.rows.pitch as u32, index }, index + 1);
            }
            if walks.is_empty() {
                return;
            }
            rows = self.chosen;
        }
    }

    #[inline(always)]
    fn tree_of(&self, walk: &Walk) -> usize {
        self.trees.start + (walk.index / self.chosen.len() as u32) as usize
    }

    /// Decides a test that the keys leave in doubt, by the true cell and threshold.
    #[cold]
    fn goes_right_exactly(&self, walk: &Walk) -> bool {
        let tree = self.tree_of(walk);
        let cell = |feature: u32| self.rows.cells[(walk.row + feature) as usize];
        let split = self.model.trees[tree].split(self.packed.node_of(tree, walk.node));
        split.is_some_and(|split| split.route(&cell, &self.model.helpers) == Route::Branch(1))
    }
}
