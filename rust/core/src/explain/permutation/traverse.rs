//! Takes many walks through a tree's thresholds together, with no branch that depends on a row.
//!
//! Unlike those of the packed predictor, these walks start at any node and read two rows.

use std::hint::select_unpredictable;

use crate::error::Result;
use crate::memory::ensure_len;
use crate::schema::Target;
use crate::tree::Tree;

/// How many walks advance side by side.
const GROUP: usize = 8;
/// How many steps they take before those that have stopped are set aside.
const STEPS: usize = 4;

pub(super) const NO_COLUMN: u32 = u32::MAX;

/// One row on its way through the tree, with at most one cell from its donor.
#[derive(Clone, Copy, Default)]
pub(super) struct RingWalk {
    pub node: u32,
    /// The row's place in the ring. Its donor is at the next.
    pub place: u32,
    /// The column that it borrows, or [`NO_COLUMN`].
    pub borrowed: u32,
}

impl RingWalk {
    /// The row's cell, or its donor's if that column is borrowed.
    #[inline(always)]
    pub fn read(self, feature: u32, cell: impl Fn(usize, usize) -> f64) -> f64 {
        cell(self.place as usize + usize::from(feature == self.borrowed), feature as usize)
    }
}

/// The walks of one block, by their state.
#[derive(Default)]
pub(super) struct RingWalks {
    pub moving: Vec<RingWalk>,
    pub stopped: Vec<RingWalk>,
    /// Walks that borrow a column, each from a node at which that might matter.
    pub strays: Vec<RingWalk>,
}

/// A tree, in the form that [`FlatTree::advance`] reads.
#[derive(Default)]
pub(super) struct FlatTree {
    nodes: Vec<FlatNode>,
    /// The number or class of each leaf, if there is one output. Otherwise NaN.
    leaf_values: Vec<f64>,
}

/// A threshold split. Any other node is its own first child and sends nothing right, so a walk
/// stays there.
#[derive(Clone, Copy, Default)]
struct FlatNode {
    threshold: f64,
    /// Twice the column, plus 1 if missing values go right.
    test: u32,
    first_child: u32,
}

impl FlatNode {
    #[inline(always)]
    fn child(self, cell: f64) -> u32 {
        let is_right = u32::from(cell > self.threshold);
        self.first_child + select_unpredictable(cell.is_nan(), self.test & 1, is_right)
    }
}

impl FlatTree {
    /// Replaces the contents with `tree`.
    pub fn fill(&mut self, tree: &Tree, target: &Target) -> Result<()> {
        let nodes = ensure_len(&mut self.nodes, tree.n_nodes())?;
        let leaf_values = ensure_len(&mut self.leaf_values, tree.n_nodes())?;
        leaf_values.fill(f64::NAN);
        let mut prediction = vec![0.0; target.width()];
        for ((flat, leaf_value), at) in nodes.iter_mut().zip(leaf_values).zip(0..) {
            if let Some(((threshold, missing_right), feature)) =
                tree.threshold(at).zip(tree.feature(at))
            {
                let test = feature << 1 | u32::from(missing_right);
                *flat = FlatNode { threshold, test, first_child: tree.children(at).start };
                continue;
            }
            *flat = FlatNode { threshold: f64::INFINITY, test: 0, first_child: at };
            if target.n_outputs() == 1
                && tree.visit_leaf(at, |slot, value| prediction[slot as usize] += value)
            {
                let winner = target.classes().next().map(|(_, all)| all.winner(&prediction));
                *leaf_value = winner.map_or(prediction[0], |class| class as f64);
                tree.visit_leaf(at, |slot, _| prediction[slot as usize] = 0.0);
            }
        }
        Ok(())
    }

    /// What a node predicts, if it is a leaf and that is one number or class.
    #[inline(always)]
    pub fn leaf_value(&self, node: u32) -> Option<f64> {
        Some(self.leaf_values[node as usize]).filter(|leaf_value| !leaf_value.is_nan())
    }

    /// Moves all of `walks.moving` until they reach a node that is no threshold. They end at the
    /// start of `walks.stopped`, and their number is returned. With `SEEKS_STRAYS`, it adds a stray
    /// wherever the donor's cell takes the other branch.
    #[inline(never)]
    pub fn advance<const SEEKS_STRAYS: bool>(
        &self,
        walks: &mut RingWalks,
        cell: impl Fn(usize, usize) -> f64 + Copy,
    ) -> Result<usize> {
        let (nodes, mut moving, mut n_stopped) = (&self.nodes[..], &mut walks.moving[..], 0);
        let stopped = ensure_len(&mut walks.stopped, moving.len())?;
        let mut strays = [[RingWalk::default(); GROUP]; STEPS];
        while !moving.is_empty() {
            let mut n_moving = 0;
            for first in (0..moving.len()).step_by(GROUP) {
                // Copies of the last walk fill up a short group.
                let len = GROUP.min(moving.len() - first);
                let mut group = [moving[first + len - 1]; GROUP];
                match moving[first..].first_chunk() {
                    Some(full) => group = *full,
                    None => group[..len].copy_from_slice(&moving[first..]),
                }
                for strays in &mut strays {
                    for at in 0..GROUP {
                        let (walk, split) = (group[at], nodes[group[at].node as usize]);
                        let feature = split.test >> 1;
                        group[at].node = split.child(walk.read(feature, cell));
                        if SEEKS_STRAYS {
                            let node = split.child(cell(walk.place as usize + 1, feature as usize));
                            let agrees = node == group[at].node;
                            let borrowed = select_unpredictable(agrees, NO_COLUMN, feature);
                            strays[at] = RingWalk { node, borrowed, ..walk };
                        }
                    }
                }
                // Each walk is written to both lists, and only the right one grows.
                for &walk in &group[..len] {
                    let moves = nodes[walk.node as usize].first_child != walk.node;
                    (moving[n_moving], stopped[n_stopped]) = (walk, walk);
                    n_moving += usize::from(moves);
                    n_stopped += usize::from(!moves);
                }
                if SEEKS_STRAYS {
                    let mut found = [RingWalk::default(); GROUP * STEPS];
                    let mut n_found = 0;
                    for &stray in strays.as_flattened() {
                        found[n_found] = stray;
                        n_found += usize::from(stray.borrowed != NO_COLUMN);
                    }
                    walks.strays.try_reserve(n_found)?;
                    walks.strays.extend_from_slice(&found[..n_found]);
                }
            }
            moving = &mut moving[..n_moving];
        }
        walks.moving.clear();
        Ok(n_stopped)
    }
}
