//! Breiman's out-of-bag permutation importance.
//!
//! A tree's out-of-bag rows stand in a shuffled ring, and each borrows one column at a time from
//! the next, its *donor*. Most borrowed cells change nothing, so a row is walked once, and again
//! only from the first node at which a donor's cell would send it another way.
//!
//! As in prediction, many walks advance together, so that none waits for another's loads.

use std::cell::RefCell;

use crate::data::Labelled;
use crate::error::{Result, filled, room};
use crate::forest::Bags;
use crate::model::Model;
use crate::parallel::{Job, Runner};
use crate::random::{Purpose, Random, tree_seeds};
use crate::tree::{Node, Tree, Unknown};

const BLOCK_ROWS: usize = 512;
/// A block has fewer rows if it would have more cells than this.
const BLOCK_CELLS: usize = 1 << 20;

impl Model {
    /// Tree by tree, how much shuffling each column raises the error rate, or mean squared error,
    /// on the training rows that the tree left out. NaN for a tree that left out fewer than two.
    pub fn permutation_importances(
        &self,
        rows: Labelled<'_>,
        bags: &Bags,
        seed: u64,
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        rows.check(&self.schema)?;
        self.check_bags(bags, rows.table)?;
        let (n_rows, n_columns) = (rows.table.n_rows(), rows.table.n_columns());
        let mut rises = filled(0.0, self.trees.len() * n_columns)?;
        let trees = rises.chunks_mut(n_columns).zip(tree_seeds(seed, self.trees.len())).enumerate();
        runner.run(100.0 * n_rows as f64 * self.trees.len() as f64, |job| {
            job.map(trees, |(ring, scratch): &mut (Vec<u32>, Scratch), (tree, (rises, seed))| {
                ring.clear();
                ring.try_reserve(n_rows + 1)?;
                ring.extend((0..n_rows as u32).filter(|&row| bags.is_out(tree, row as usize)));
                Random::new(seed.into(), Purpose::Holdout).shuffle(ring);
                let shuffler = Shuffler { model: self, tree: &self.trees[tree], rows };
                shuffler.measure(ring, scratch, rises, job)
            })
        })?;
        Ok(rises)
    }
}

struct Shuffler<'a> {
    model: &'a Model,
    tree: &'a Tree,
    rows: Labelled<'a>,
}

#[derive(Clone, Copy, Default)]
struct Walk {
    node: u32,
    /// The row's place in the block. Its donor is at the next place.
    place: u32,
    /// The column that it borrows, or [`NO_COLUMN`].
    borrowed: u32,
}

const NO_COLUMN: u32 = u32::MAX;

#[derive(Default)]
struct Scratch {
    walks: Vec<Walk>,
    strays: Vec<Walk>,
    /// Place by place, whether each column has a stray.
    has_stray: Vec<bool>,
    /// Each row's loss with its own cells.
    losses: Vec<f64>,
    prediction: Vec<f64>,
}

impl Shuffler<'_> {
    fn measure(
        &self,
        ring: &mut Vec<u32>,
        scratch: &mut Scratch,
        rises: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let n_rows = ring.len();
        if n_rows < 2 {
            rises.fill(f64::NAN);
            return Ok(());
        }
        ring.push(ring[0]);
        let block_rows = (BLOCK_CELLS / rises.len()).clamp(1, BLOCK_ROWS);
        room(&mut scratch.has_stray, block_rows * rises.len())?;
        room(&mut scratch.losses, block_rows)?;
        room(&mut scratch.prediction, self.model.schema.target.width())?;
        for first in (0..n_rows).step_by(block_rows) {
            job.check()?;
            let block = &ring[first..=n_rows.min(first + block_rows)];
            let n_strays = self.find_strays(block, scratch)?;
            self.follow_strays(block, n_strays, scratch, rises);
        }
        rises.iter_mut().for_each(|rise| *rise /= n_rows as f64);
        Ok(())
    }

    /// Walks the rows with their own cells. Returns the number of walks that borrow one instead.
    fn find_strays(&self, block: &[u32], scratch: &mut Scratch) -> Result<usize> {
        let Scratch { walks, strays, has_stray, losses, prediction } = scratch;
        let (table, mut n_strays) = (self.rows.table, 0);
        walks.clear();
        let start = |place| Walk { node: 0, place, borrowed: NO_COLUMN };
        walks.extend((0..block.len() as u32 - 1).map(start));
        let mut n_walks = walks.len();
        while n_walks > 0 {
            room(strays, n_strays + n_walks)?;
            for at in 0..std::mem::take(&mut n_walks) {
                let walk = walks[at];
                let place = walk.place as usize;
                let cell = |place: usize, at: u32| table.get(block[place] as usize, at as usize);
                let mut is_first = |feature: u32, strays: bool| {
                    let flag = &mut has_stray[place * table.n_columns() + feature as usize];
                    strays & !std::mem::replace(flag, *flag | strays)
                };
                if let Some((feature, node)) = self.step(walk.node, |at| cell(place, at)) {
                    let other = self.step(walk.node, |at| cell(place + 1, at));
                    let other = other.map_or(walk.node, |(_, child)| child);
                    strays[n_strays] = Walk { node: other, borrowed: feature, ..walk };
                    n_strays += usize::from(is_first(feature, other != node));
                    walks[n_walks] = Walk { node, ..walk };
                    n_walks += 1;
                    continue;
                }
                losses[place] = self.loss(block, walk, prediction);
                for feature in self.columns_read_beyond(block, walk) {
                    room(strays, n_strays + block.len())?[n_strays] =
                        Walk { borrowed: feature, ..walk };
                    n_strays += usize::from(is_first(feature, true));
                }
            }
        }
        Ok(n_strays)
    }

    fn follow_strays(
        &self,
        block: &[u32],
        n_strays: usize,
        scratch: &mut Scratch,
        rises: &mut [f64],
    ) {
        let Scratch { strays, has_stray, losses, prediction, .. } = scratch;
        let mut n_walks = n_strays;
        while n_walks > 0 {
            for at in 0..std::mem::take(&mut n_walks) {
                let walk = strays[at];
                if let Some((_, node)) = self.step(walk.node, |at| self.cell(block, walk, at)) {
                    strays[n_walks] = Walk { node, ..walk };
                    n_walks += 1;
                    continue;
                }
                let (place, feature) = (walk.place as usize, walk.borrowed as usize);
                rises[feature] += self.loss(block, walk, prediction) - losses[place];
                has_stray[place * rises.len() + feature] = false;
            }
        }
    }

    #[inline(always)]
    fn cell(&self, block: &[u32], walk: Walk, feature: u32) -> f64 {
        let place = walk.place as usize + usize::from(feature == walk.borrowed);
        self.rows.table.get(block[place] as usize, feature as usize)
    }

    /// A split's column and the child that this cell alone chooses. `None` at a leaf, and where a
    /// gap halts the row, divides it, or makes the split read other columns.
    #[inline(always)]
    fn step(&self, node: u32, cell: impl Fn(u32) -> f64) -> Option<(u32, u32)> {
        match self.tree.nodes[node as usize] {
            Node::Threshold { threshold, feature, first_child, unknown_right } => {
                let cell = cell(feature);
                let goes_right = (cell > threshold) | (cell.is_nan() & unknown_right);
                Some((feature, first_child + u32::from(goes_right)))
            }
            Node::Split(ref split) => {
                let branch = match (split.test.branch(cell(split.feature)), &split.unknown) {
                    (Some(branch), _) | (None, &Unknown::Branch(branch)) => branch,
                    (None, _) => return None,
                };
                Some((split.feature, split.children.start + branch))
            }
            Node::Pure { .. } | Node::Leaf(_) => None,
        }
    }

    /// If a walk has stopped short of a leaf, the columns that the general walker reads for it.
    #[inline]
    fn columns_read_beyond(&self, block: &[u32], walk: Walk) -> Vec<u32> {
        let read = RefCell::new(Vec::new());
        if !self.tree.children(walk.node).is_empty() {
            let cell = |feature| {
                read.borrow_mut().push(feature);
                self.cell(block, walk, feature)
            };
            self.tree.walk(&cell, &self.model.helpers, |_| false, drop);
        }
        read.into_inner()
    }

    /// The loss of a walk that can take no more steps.
    #[inline]
    fn loss(&self, block: &[u32], walk: Walk, prediction: &mut [f64]) -> f64 {
        let target = &self.model.schema.target;
        prediction.fill(0.0);
        match self.tree.summary(walk.node) {
            Some(leaf) if self.tree.children(walk.node).is_empty() => leaf.add_to(prediction, 1.0),
            _ => {
                let cell = |feature| self.cell(block, walk, feature);
                self.tree.predict_into(&cell, &self.model.helpers, 1.0, prediction);
            }
        }
        let (row, n_outputs) = (block[walk.place as usize] as usize, target.n_outputs());
        target.loss(prediction, &self.rows.targets[row * n_outputs..][..n_outputs])
    }
}
