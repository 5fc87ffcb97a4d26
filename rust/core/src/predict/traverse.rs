//! Walks many rows through packed trees.
//!
//! A *walk* takes one row from a node to the one where it ends. Alone, it is a chain of dependent
//! loads and unpredictable branches. So many walks advance together, a step at a time and without
//! branches, which lets their cache misses overlap. Every few steps, new walks replace the finished
//! ones.

use std::sync::Arc;

use super::keyed::KeyedRows;
use crate::kernels::{prefetch, with_simd};
use crate::model::Model;
use crate::tree::packed::{PackedNode, SplitForm};
use crate::tree::{NODE_BYTES, Tree, level_set};

/// How many walks load their nodes before any of them takes its step.
const GROUP: usize = 4;
/// Walks in flight. Their rows should stay in the first-level cache.
pub(super) const ACTIVE: usize = 256;
/// Set in the index of a walk that has ended at a split.
const HALTED: u32 = 1 << 31;

// The cases that a step may have to handle. Each is compiled in only where it can arise.
/// Missing values, and columns of few levels.
const SHIFTS: u8 = 1;
/// Tests that the keys leave in doubt.
const DOUBTS: u8 = 2;
/// Columns of many levels, at few splits. Each takes a branch.
const FEW_SETS: u8 = 4;
/// The same at so many splits that the branch would often be mispredicted. Walks at one are only
/// noted, and their step is then taken again.
const SETS: u8 = 8;
/// Boxed splits.
const BOXES: u8 = 16;

/// One row on its way through one tree.
#[derive(Clone, Copy, Default)]
pub(super) struct Walk {
    /// Its place in [`Walker::bytes`].
    node: u32,
    /// Where its row starts among the keys.
    row: u32,
    /// Where its result goes among the ends.
    index: u32,
}

/// Where walks start.
#[derive(Clone, Copy)]
pub(super) enum Starts<'a> {
    /// Each of these rows, at each root.
    Roots(&'a [u32]),
    /// Each row at its own node of the only tree.
    Nodes { rows: &'a [u16], nodes: &'a [u32] },
}

/// Takes rows of a block through some trees.
pub(super) struct Walker<'a> {
    pub model: &'a Model,
    pub trees: &'a [Arc<Tree>],
    /// A buffer in which the trees lie, and the place of each root in it, counted in nodes. A lone
    /// tree's is 0.
    pub bytes: &'a [u8],
    pub roots: &'a [u32],
    pub rows: KeyedRows<'a>,
    pub starts: Starts<'a>,
    /// The steps that walks take before the finished ones are dropped.
    pub steps: usize,
}

impl Walker<'_> {
    /// Runs the walks. For each tree, `ends` has an entry for each row of the block. It gets the
    /// place in the buffer of the node that [`Tree::apply`] gives.
    pub fn run(&self, active: &mut [Walk], ends: &mut [u32]) {
        macro_rules! run {
            ($cases:expr) => {
                with_simd!(_simd => self.run_with::<{ $cases }>(active, ends))
            };
        }
        let (needs, rows) = (self.model.needs, self.rows);
        let has_boxes = needs.boxes || (needs.boxes_if_missing && rows.has_missing);
        let has_few_sets = needs.n_sets < self.model.n_nodes / 12;
        match (has_boxes, needs.n_sets > 0, rows.shifts.is_some(), rows.has_doubles) {
            (true, ..) => run!(SHIFTS | DOUBTS | SETS | BOXES),
            (_, true, ..) if has_few_sets => run!(SHIFTS | DOUBTS | FEW_SETS),
            (_, true, ..) => run!(SHIFTS | DOUBTS | SETS),
            (.., true, true) => run!(SHIFTS | DOUBTS),
            (.., true, _) => run!(SHIFTS),
            (.., true) => run!(DOUBTS),
            _ => run!(0),
        }
    }

    #[inline(always)]
    fn run_with<const CASES: u8>(&self, active: &mut [Walk], ends: &mut [u32]) {
        let (rows, has) = (self.rows, |case: u8| CASES & case != 0);
        let (bytes, layout, keys) = (self.bytes, rows.layout(), rows.keys);
        let nodes = bytes.as_chunks::<NODE_BYTES>().0;
        let shifts = if has(SHIFTS) { &rows.shifts.unwrap_or_default()[..keys.len()] } else { &[] };
        let load = |walk: &Walk| PackedNode::from_bytes(nodes[walk.node as usize]);
        let cell = |walk: &Walk, node: PackedNode| (walk.row + layout.column(node)) as usize;
        let step_by_set = {
            #[inline(always)]
            |walk: &mut Walk, node: PackedNode| {
                let set = level_set::Set::of(bytes, walk.node, node);
                walk.node +=
                    layout.distance(node) + u32::from(set.goes_right(keys[cell(walk, node)]));
            }
        };
        let step = {
            #[inline(always)]
            |walk: &mut Walk, node: PackedNode| {
                if has(FEW_SETS) && layout.is(node, SplitForm::ManyLevels) {
                    return step_by_set(walk, node);
                }
                let cell = cell(walk, node);
                let (key, shift) = (keys[cell], if has(SHIFTS) { shifts[cell] } else { 0 });
                let limit = node.limit(shift);
                let is_unsettled = (has(DOUBTS) && key == limit.wrapping_add(1))
                    || (has(BOXES) && (shift != 0) & layout.is(node, SplitForm::Boxed));
                walk.node = match is_unsettled {
                    true => self.step_exactly(walk),
                    false => walk.node + layout.distance(node) + u32::from(key > limit),
                };
            }
        };
        let n_walks = match self.starts {
            Starts::Roots(rows) => rows.len() * self.roots.len(),
            Starts::Nodes { rows, .. } => rows.len(),
        };
        // Half of a number lies in its leaf's tail, which is fetched as walks end.
        let has_tails = self.trees.len() == 1 && !self.model.schema.target.classifies();
        // Hardly a walk from a root would end within one round.
        let mut steps = self.steps << u8::from(matches!(self.starts, Starts::Roots(_)));
        let (mut n_started, mut n_active, mut at_sets) = (0, 0, [(0, 0); ACTIVE]);
        while n_active > 0 || n_started < n_walks {
            let n_new = (active.len() - n_active).min(n_walks - n_started);
            self.start(&mut active[n_active..][..n_new], n_started);
            let active = &mut active[..n_active + n_new];
            for _ in 0..std::mem::replace(&mut steps, self.steps) {
                let mut n_at_sets = 0;
                let mut note = |at: usize, walk: &Walk, node: PackedNode| {
                    if has(SETS) {
                        at_sets[n_at_sets % ACTIVE] = (at as u32, walk.node);
                        n_at_sets += usize::from(layout.is(node, SplitForm::ManyLevels));
                    }
                };
                let (groups, rest) = active.as_chunks_mut::<GROUP>();
                let n_grouped = GROUP * groups.len();
                for (group, walks) in groups.iter_mut().enumerate() {
                    let mut loaded = [PackedNode::default(); GROUP];
                    for at in 0..GROUP {
                        loaded[at] = load(&walks[at]);
                    }
                    for at in 0..GROUP {
                        note(GROUP * group + at, &walks[at], loaded[at]);
                        step(&mut walks[at], loaded[at]);
                        prefetch(nodes, walks[at].node as usize);
                    }
                }
                for (at, walk) in (n_grouped..).zip(rest) {
                    note(at, walk, load(walk));
                    step(walk, load(walk));
                }
                for &(at, parent) in &at_sets[..n_at_sets] {
                    let walk = &mut active[at as usize];
                    walk.node = parent;
                    step_by_set(walk, load(walk));
                }
            }
            if has_tails {
                active.iter().for_each(|walk| self.trees[0].prefetch_tail(walk.node));
            }
            // Every walk records its node, and those that go on move to the front.
            (n_started, n_active) = (n_started + n_new, 0);
            for at in 0..active.len() {
                let walk = active[at];
                let halted = if has(BOXES) { walk.index & HALTED } else { 0 };
                (active[n_active], ends[(walk.index ^ halted) as usize]) = (walk, walk.node);
                n_active += usize::from((layout.distance(load(&walk)) != 0) & (halted == 0));
            }
        }
    }

    /// Fills `walks` with new ones, from the `first`th on.
    #[inline(always)]
    fn start(&self, mut walks: &mut [Walk], first: usize) {
        let (pitch, n_rows) = (self.rows.pitch as u32, self.rows.n_rows as u32);
        match self.starts {
            Starts::Nodes { rows, nodes } => {
                for ((walk, &row), &node) in
                    walks.iter_mut().zip(&rows[first..]).zip(&nodes[first..])
                {
                    *walk = Walk { node, row: u32::from(row) * pitch, index: row.into() };
                    // Sifted rows come in no order.
                    prefetch(self.rows.keys, walk.row as usize);
                    prefetch(self.rows.keys, (walk.row + pitch.min(17) - 1) as usize);
                }
            }
            Starts::Roots(&[row]) => {
                for ((walk, &node), tree) in
                    walks.iter_mut().zip(&self.roots[first..]).zip(first as u32..)
                {
                    *walk = Walk { node, row: row * pitch, index: tree * n_rows + row };
                }
            }
            Starts::Roots(all) => {
                let (tree, mut rows) = (first / all.len(), &all[first % all.len()..]);
                for (&node, tree) in self.roots[tree..].iter().zip(tree as u32..) {
                    let own =
                        walks.split_off_mut(..rows.len().min(walks.len())).unwrap_or_default();
                    for (walk, &row) in own.iter_mut().zip(rows) {
                        *walk = Walk { node, row: row * pitch, index: tree * n_rows + row };
                    }
                    if walks.is_empty() {
                        return;
                    }
                    rows = all;
                }
            }
        }
    }

    /// The walk's next node where its node and key cannot settle that, by the true cells and the
    /// whole split.
    #[cold]
    fn step_exactly(&self, walk: &mut Walk) -> u32 {
        let at = ((walk.index & !HALTED) / self.rows.n_rows as u32) as usize;
        let (tree, root) = (&self.trees[at], self.roots[at]);
        if walk.index & HALTED != 0 || tree.is_leaf(walk.node - root) {
            return walk.node;
        }
        let cell = |feature: u32| self.rows.cells[(walk.row + 1 + feature) as usize];
        let child = tree.step(walk.node - root, &cell, &self.model.helpers);
        walk.index |= if child.is_none() { HALTED } else { 0 };
        child.map_or(walk.node, |child| root + child)
    }
}
