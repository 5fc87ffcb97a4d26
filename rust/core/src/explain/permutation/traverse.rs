//! Takes many walks through a tree's thresholds together, with no branch that depends on a row.
//!
//! Unlike those of the packed predictor, these walks start at any node and read two rows.

use std::hint::select_unpredictable;

use crate::error::Result;
use crate::memory::ensure_len;
use crate::schema::Target;
use crate::tree::{Node, Tree};

/// Walks that advance side by side, and the steps that they take before stopped ones are set aside.
const LANES: usize = 8;
const STEPS: usize = 4;

pub(super) const NO_COLUMN: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct Walk {
    pub node: u32,
    /// The row's place in the ring. Its donor is at the next.
    pub place: u32,
    /// The column that it borrows, or [`NO_COLUMN`].
    pub borrowed: u32,
}

impl Walk {
    #[inline(always)]
    pub fn read(self, feature: u32, cell: impl Fn(usize, usize) -> f64) -> f64 {
        cell(self.place as usize + usize::from(feature == self.borrowed), feature as usize)
    }
}

#[derive(Default)]
pub(super) struct Walks {
    pub moving: Vec<Walk>,
    pub stopped: Vec<Walk>,
    /// Walks that borrow a column, each from a node at which that might matter.
    pub strays: Vec<Walk>,
}

/// A tree, in the form that [`Hops::advance`] reads.
#[derive(Default)]
pub(super) struct Hops {
    hops: Vec<Hop>,
    /// The number or class of each leaf, if there is one output. Otherwise NaN.
    guesses: Vec<f64>,
}

/// Any node but a threshold is its own first child and sends nothing right, so a walk stays there.
#[derive(Clone, Copy, Default)]
struct Hop {
    threshold: f64,
    /// Twice the column, plus 1 if gaps go right.
    test: u32,
    first_child: u32,
}

impl Hop {
    #[inline(always)]
    fn child(self, cell: f64) -> u32 {
        let is_right = u32::from(cell > self.threshold);
        self.first_child + select_unpredictable(cell.is_nan(), self.test & 1, is_right)
    }
}

impl Hops {
    pub fn fill(&mut self, tree: &Tree, target: &Target) -> Result<()> {
        let hops = ensure_len(&mut self.hops, tree.n_nodes())?;
        let guesses = ensure_len(&mut self.guesses, tree.n_nodes())?;
        guesses.fill(f64::NAN);
        let mut prediction = vec![0.0; target.width()];
        for (at, node) in tree.nodes.iter().enumerate() {
            if let Node::Threshold { threshold, feature, first_child, unknown_right } = *node {
                let test = feature << 1 | u32::from(unknown_right);
                hops[at] = Hop { threshold, test, first_child };
                continue;
            }
            hops[at] = Hop { threshold: f64::INFINITY, test: 0, first_child: at as u32 };
            if let Some(leaf) = node.summary()
                && node.children().is_empty()
                && target.n_outputs() == 1
            {
                leaf.add_to(&mut prediction, 1.0);
                let winner = target.classes().next().map(|(_, all)| all.winner(&prediction));
                guesses[at] = winner.map_or(prediction[0], |class| class as f64);
                leaf.value.iter().for_each(|&(slot, _)| prediction[slot as usize] = 0.0);
            }
        }
        Ok(())
    }

    /// What a node predicts, if it is a leaf and that is one number or class.
    #[inline(always)]
    pub fn guess(&self, node: u32) -> Option<f64> {
        Some(self.guesses[node as usize]).filter(|guess| !guess.is_nan())
    }

    /// Moves the walks until all have stopped, and returns their number. With `SEEKS_STRAYS`, it
    /// adds a stray wherever the donor's cell takes the other branch.
    #[inline(never)]
    pub fn advance<const SEEKS_STRAYS: bool>(
        &self,
        walks: &mut Walks,
        cell: impl Fn(usize, usize) -> f64 + Copy,
    ) -> Result<usize> {
        let (hops, mut moving, mut n_stopped) = (&self.hops[..], &mut walks.moving[..], 0);
        let stopped = ensure_len(&mut walks.stopped, moving.len())?;
        let mut strays = [[Walk::default(); LANES]; STEPS];
        while !moving.is_empty() {
            let mut n_moving = 0;
            for first in (0..moving.len()).step_by(LANES) {
                // Copies of the last walk fill the spare lanes.
                let n_lanes = LANES.min(moving.len() - first);
                let mut lanes = [moving[first + n_lanes - 1]; LANES];
                match moving[first..].first_chunk() {
                    Some(full) => lanes = *full,
                    None => lanes[..n_lanes].copy_from_slice(&moving[first..]),
                }
                for strays in &mut strays {
                    for lane in 0..LANES {
                        let (walk, hop) = (lanes[lane], hops[lanes[lane].node as usize]);
                        let feature = hop.test >> 1;
                        lanes[lane].node = hop.child(walk.read(feature, cell));
                        if SEEKS_STRAYS {
                            let node = hop.child(cell(walk.place as usize + 1, feature as usize));
                            let agrees = node == lanes[lane].node;
                            let borrowed = select_unpredictable(agrees, NO_COLUMN, feature);
                            strays[lane] = Walk { node, borrowed, ..walk };
                        }
                    }
                }
                for &walk in &lanes[..n_lanes] {
                    let moves = hops[walk.node as usize].first_child != walk.node;
                    (moving[n_moving], stopped[n_stopped]) = (walk, walk);
                    n_moving += usize::from(moves);
                    n_stopped += usize::from(!moves);
                }
                if SEEKS_STRAYS {
                    let mut found = [Walk::default(); LANES * STEPS];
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
