//! Breiman's out-of-bag permutation importance.
//!
//! A tree's out-of-bag rows stand in a shuffled ring, and each borrows one column at a time from
//! the next, its *donor*. Most borrowed cells change nothing. So a row is walked once, and a *stray*
//! sets out only from the first node at which the donor's cell would send the row another way.

mod traverse;

use std::cell::RefCell;

use smallvec::{SmallVec, smallvec};
use traverse::{Hops, NO_COLUMN, Walk, Walks};

use crate::bootstrap::Bags;
use crate::dataset::Labelled;
use crate::error::Result;
use crate::memory::{ensure_len, filled};
use crate::model::Model;
use crate::parallel::{Job, Runner};
use crate::random::{Purpose, Random, tree_seeds};
use crate::table::Order;
use crate::tree::{Tree, Unknown};

const BLOCK_ROWS: usize = 256;
/// A block has fewer rows if it would have more cells than this.
const BLOCK_CELLS: usize = 1 << 20;
/// The walks of a row read about this many cells, so copying a shorter row out of the table pays.
const CELLS_READ: usize = 128;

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
        bags.check(self.trees.len(), rows.table.n_rows())?;
        let (n_rows, n_columns) = (rows.table.n_rows(), rows.table.n_columns());
        let mut rises = filled(0.0, self.trees.len() * n_columns)?;
        let trees = rises.chunks_mut(n_columns).zip(tree_seeds(seed, self.trees.len())).enumerate();
        runner.run(100.0 * n_rows as f64 * self.trees.len() as f64, |job| {
            job.map(trees, |scratch: &mut Scratch, (tree, (rises, seed))| {
                let ring = &mut scratch.ring;
                ring.clear();
                ring.try_reserve(n_rows + 1)?;
                ring.extend((0..n_rows as u32).filter(|&row| bags.is_out(tree, row as usize)));
                Random::new(seed.into(), Purpose::Holdout).shuffle(ring);
                scratch.measure(self, &self.trees[tree], rows, rises, job)
            })
        })?;
        Ok(rises)
    }
}

#[derive(Default)]
struct Scratch {
    ring: Vec<u32>,
    hops: Hops,
    cells: Vec<f64>,
    targets: Vec<f64>,
    walkers: Walkers,
}

#[derive(Default)]
struct Walkers {
    walks: Walks,
    /// Place by place, whether each column has a stray. All false between blocks.
    has_stray: Vec<bool>,
    /// Each row's loss with its own cells.
    losses: Vec<f64>,
}

impl Scratch {
    fn measure(
        &mut self,
        model: &Model,
        tree: &Tree,
        rows: Labelled<'_>,
        rises: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (n_rows, n_columns) = (self.ring.len(), rises.len());
        let (table, n_outputs) = (rows.table, model.schema.target.n_outputs());
        if n_rows < 2 {
            rises.fill(f64::NAN);
            return Ok(());
        }
        self.ring.push(self.ring[0]);
        self.hops.fill(tree, &model.schema.target)?;
        let block_rows = (BLOCK_CELLS / n_columns).clamp(1, BLOCK_ROWS);
        for first in (0..n_rows).step_by(block_rows) {
            job.check()?;
            let ring = &self.ring[first..=n_rows.min(first + block_rows)];
            self.targets.clear();
            for &row in ring {
                self.targets.extend(&rows.targets[row as usize * n_outputs..][..n_outputs]);
            }
            let block = Block { model, tree, hops: &self.hops, targets: &self.targets };
            if table.is_sparse() || n_columns > CELLS_READ {
                let cell = |place: usize, column| table.get(ring[place] as usize, column);
                block.add_rises(&mut self.walkers, cell, rises, job)?;
                continue;
            }
            let cells = ensure_len(&mut self.cells, ring.len() * n_columns)?;
            for (cells, &row) in cells.chunks_exact_mut(n_columns).zip(ring) {
                let row = row as usize..row as usize + 1;
                table.copy_block(row, 0..n_columns, Order::Rows, n_columns, cells);
            }
            let cells = &*cells;
            let cell = move |place: usize, column: usize| cells[place * n_columns + column];
            block.add_rises(&mut self.walkers, cell, rises, job)?;
        }
        rises.iter_mut().for_each(|rise| *rise /= n_rows as f64);
        Ok(())
    }
}

/// A stretch of one tree's ring.
struct Block<'a> {
    model: &'a Model,
    tree: &'a Tree,
    hops: &'a Hops,
    /// Place by place, each output. The last place is only a donor.
    targets: &'a [f64],
}

impl Block<'_> {
    /// `cell` takes a place and a column.
    fn add_rises(
        &self,
        Walkers { walks, has_stray, losses }: &mut Walkers,
        cell: impl Fn(usize, usize) -> f64 + Copy,
        rises: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let n_rows = self.targets.len() / self.model.schema.target.n_outputs() - 1;
        let n_columns = rises.len();
        let (losses, has_stray) =
            (ensure_len(losses, n_rows)?, ensure_len(has_stray, n_rows * n_columns)?);
        let start = |place| Walk { node: 0, place, borrowed: NO_COLUMN };
        walks.moving.extend((0..n_rows as u32).map(start));
        while !walks.moving.is_empty() {
            let n_stopped = self.hops.advance::<true>(walks, cell)?;
            for &walk in &walks.stopped[..n_stopped] {
                let Some((feature, node)) = self.step(walk, cell) else {
                    losses[walk.place as usize] = self.loss(walk, cell);
                    let columns = self.columns_read_beyond(walk, cell).into_iter();
                    walks.strays.extend(columns.map(|borrowed| Walk { borrowed, ..walk }));
                    continue;
                };
                walks.moving.push(Walk { node, ..walk });
                let stray = Walk { borrowed: feature, ..walk };
                if self.step(stray, cell) != Some((feature, node)) {
                    walks.strays.push(stray);
                }
            }
        }

        // A row's first stray for a column is the one that follows the borrowed cell throughout.
        let key = |stray: Walk| stray.place as usize * n_columns + stray.borrowed as usize;
        let (firsts, mut n_firsts) = (ensure_len(&mut walks.moving, walks.strays.len())?, 0);
        for stray in walks.strays.drain(..) {
            firsts[n_firsts] = stray;
            n_firsts += usize::from(!std::mem::replace(&mut has_stray[key(stray)], true));
        }
        walks.moving.truncate(n_firsts);
        walks.moving.iter().for_each(|&stray| has_stray[key(stray)] = false);

        while !walks.moving.is_empty() {
            let n_stopped = self.hops.advance::<false>(walks, cell)?;
            for &walk in &walks.stopped[..n_stopped] {
                if let Some((_, node)) = self.step(walk, cell) {
                    walks.moving.push(Walk { node, ..walk });
                } else {
                    job.check()?;
                    let rise = self.loss(walk, cell) - losses[walk.place as usize];
                    rises[walk.borrowed as usize] += rise;
                }
            }
        }
        Ok(())
    }

    /// A split's column, and the child that this cell alone chooses. `None` at a leaf, and where a
    /// gap halts the row, divides it, or makes the split read other columns.
    #[inline(always)]
    fn step(&self, walk: Walk, cell: impl Fn(usize, usize) -> f64) -> Option<(u32, u32)> {
        if self.hops.guess(walk.node).is_some() {
            return None;
        }
        let split = self.tree.split(walk.node)?;
        match (split.test.branch(walk.read(split.feature, cell)), &split.unknown) {
            (Some(branch), _) | (None, &Unknown::Branch(branch)) => {
                Some((split.feature, split.children.start + branch))
            }
            (None, _) => None,
        }
    }

    /// If a walk can take no step from a split, the columns that the general walker reads for it.
    fn columns_read_beyond(&self, walk: Walk, cell: impl Fn(usize, usize) -> f64) -> Vec<u32> {
        let read = RefCell::new(Vec::new());
        if self.hops.guess(walk.node).is_none() && !self.tree.children(walk.node).is_empty() {
            let record = |feature| {
                read.borrow_mut().push(feature);
                walk.read(feature, &cell)
            };
            self.tree.walk(&record, &self.model.helpers, |_| false, drop);
        }
        read.into_inner()
    }

    /// The loss of a walk that can take no more steps.
    #[inline(always)]
    fn loss(&self, walk: Walk, cell: impl Fn(usize, usize) -> f64) -> f64 {
        let (target, place) = (&self.model.schema.target, walk.place as usize);
        match self.hops.guess(walk.node) {
            Some(class) if target.classifies() => f64::from(class != self.targets[place]),
            Some(number) => (number - self.targets[place]) * (number - self.targets[place]),
            None => self.general_loss(walk, &|feature| walk.read(feature, &cell)),
        }
    }

    fn general_loss(&self, walk: Walk, cell: &impl Fn(u32) -> f64) -> f64 {
        let target = &self.model.schema.target;
        let mut prediction: SmallVec<[f64; 16]> = smallvec![0.0; target.width()];
        match self.tree.summary(walk.node) {
            Some(leaf) if self.tree.children(walk.node).is_empty() => {
                leaf.add_to(&mut prediction, 1.0)
            }
            _ => self.tree.predict_into(cell, &self.model.helpers, 1.0, &mut prediction),
        }
        let n_outputs = target.n_outputs();
        target.loss(&prediction, &self.targets[walk.place as usize * n_outputs..][..n_outputs])
    }
}
