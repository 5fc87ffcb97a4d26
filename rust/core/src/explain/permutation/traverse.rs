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

pub(super) const NO_GROUP: u32 = u32::MAX;

/// What the walks of one block read.
pub(super) trait RingCells: Copy {
    fn cell(self, place: usize, column: usize) -> f64;
    fn group(self, column: u32) -> u32;
}

impl<C: Fn(usize, usize) -> f64 + Copy, G: Fn(u32) -> u32 + Copy> RingCells for (C, G) {
    #[inline(always)]
    fn cell(self, place: usize, column: usize) -> f64 {
        self.0(place, column)
    }

    #[inline(always)]
    fn group(self, column: u32) -> u32 {
        self.1(column)
    }
}

/// One row on its way through the tree, with at most one group of cells from its donor.
#[derive(Clone, Copy, Default)]
pub(super) struct RingWalk {
    pub node: u32,
    /// The row's place in the ring. Its donor is at the next.
    pub place: u32,
    /// The group that it borrows, or [`NO_GROUP`].
    pub borrowed: u32,
}

impl RingWalk {
    /// The row's cell, or its donor's if that column's group is borrowed.
    #[inline(always)]
    pub fn read(self, feature: u32, cells: impl RingCells) -> f64 {
        let is_borrowed = cells.group(feature) == self.borrowed;
        cells.cell(self.place as usize + usize::from(is_borrowed), feature as usize)
    }
}

/// What a walk predicts.
#[derive(Clone, Copy)]
pub(super) enum Guess<'a> {
    /// The only output's number, or the class that has all of its probability.
    Sure(f64),
    /// Slots and their values, output after output. Probabilities of 0 may be left out.
    Slots(&'a [(u32, f64)]),
}

/// The walks of one block, by their state.
#[derive(Default)]
pub(super) struct RingWalks {
    pub moving: Vec<RingWalk>,
    pub stopped: Vec<RingWalk>,
    /// Walks that borrow a group, each from a node at which that might matter.
    pub strays: Vec<RingWalk>,
}

/// A tree, in the form that [`FlatTree::advance`] reads.
#[derive(Default)]
pub(super) struct FlatTree {
    nodes: Vec<FlatNode>,
    /// The number or sure class of each leaf, if there is one output. Otherwise NaN.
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
    /// Replaces the contents with `tree`. With `hardens`, every leaf is sure of its winner.
    pub fn fill(&mut self, tree: &Tree, target: &Target, hardens: bool) -> Result<()> {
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
                *leaf_value = match winner {
                    None => prediction[0],
                    Some(class) if hardens || prediction[class] == 1.0 => class as f64,
                    Some(_) => f64::NAN,
                };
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
        cells: impl RingCells,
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
                        group[at].node = split.child(walk.read(feature, cells));
                        if SEEKS_STRAYS {
                            let donor = cells.cell(walk.place as usize + 1, feature as usize);
                            let node = split.child(donor);
                            let agrees = node == group[at].node;
                            let borrowed =
                                select_unpredictable(agrees, NO_GROUP, cells.group(feature));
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
                        n_found += usize::from(stray.borrowed != NO_GROUP);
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
