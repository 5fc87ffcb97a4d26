//! Breiman's out-of-bag permutation importance.
//!
//! A tree's out-of-bag rows are shuffled into a *ring*. To permute a column, each row borrows that
//! cell from the next row in the ring, its *donor*. The column's importance is the rise in loss.
//!
//! Walking every row again for every column would mostly repeat the same path. So each row is
//! walked once with its own cells. Wherever the donor's cell would take the other branch, the walk
//! leaves a *stray*: a new walk from that point, which borrows that column. A column with no stray
//! leads to the same leaf, and its rise is 0.

mod traverse;

use std::cell::RefCell;

use smallvec::SmallVec;
use traverse::{FlatTree, NO_COLUMN, RingWalk, RingWalks};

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
/// A row's walks read about this many cells. A row of no more is worth copying out of the table.
const CELLS_READ: usize = 128;

impl Model {
    /// Tree by tree, how much shuffling each column raises the error rate, or mean squared error,
    /// on the training rows that the tree left out. It is NaN for a tree that left out fewer than
    /// two. `seed` sets the shuffles.
    ///
    /// # Errors
    /// [`Error::Input`](crate::Error::Input) if the targets or the bags do not fit the table and
    /// the model.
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
            job.map(trees, |scratch: &mut RingScratch, (tree, (rises, seed))| {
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

/// What a thread reuses from tree to tree.
#[derive(Default)]
struct RingScratch {
    /// The shuffled rows. A row's *place* is its index here.
    ring: Vec<u32>,
    flat: FlatTree,
    /// The cells and the targets of the current block, place by place.
    cells: Vec<f64>,
    targets: Vec<f64>,
    buffers: WalkBuffers,
}

#[derive(Default)]
struct WalkBuffers {
    walks: RingWalks,
    /// Place by place, whether each column has a stray. All false between blocks.
    has_stray: Vec<bool>,
    /// Each row's loss with its own cells.
    losses: Vec<f64>,
}

impl RingScratch {
    /// Fills `rises` with each column's mean rise in one tree's loss, over the rows of `self.ring`.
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
        // The first row is the last one's donor.
        self.ring.push(self.ring[0]);
        self.flat.fill(tree, &model.schema.target)?;
        let block_rows = (BLOCK_CELLS / n_columns).clamp(1, BLOCK_ROWS);
        for first in (0..n_rows).step_by(block_rows) {
            job.check()?;
            let ring = &self.ring[first..=n_rows.min(first + block_rows)];
            self.targets.clear();
            for &row in ring {
                self.targets.extend(&rows.targets[row as usize * n_outputs..][..n_outputs]);
            }
            let block = RingBlock { model, tree, flat: &self.flat, targets: &self.targets };
            if table.is_sparse() || n_columns > CELLS_READ {
                let cell = |place: usize, column| table.get(ring[place] as usize, column);
                block.add_rises(&mut self.buffers, cell, rises, job)?;
                continue;
            }
            let cells = ensure_len(&mut self.cells, ring.len() * n_columns)?;
            for (cells, &row) in cells.chunks_exact_mut(n_columns).zip(ring) {
                let row = row as usize..row as usize + 1;
                table.copy_block(row, 0..n_columns, Order::Rows, n_columns, cells);
            }
            let cells = &*cells;
            let cell = move |place: usize, column: usize| cells[place * n_columns + column];
            block.add_rises(&mut self.buffers, cell, rises, job)?;
        }
        rises.iter_mut().for_each(|rise| *rise /= n_rows as f64);
        Ok(())
    }
}

/// A stretch of one tree's ring.
struct RingBlock<'a> {
    model: &'a Model,
    tree: &'a Tree,
    flat: &'a FlatTree,
    /// Place by place, each output. The last place is only a donor.
    targets: &'a [f64],
}

impl RingBlock<'_> {
    /// Adds the block's rises in loss to each column's total. `cell` takes a place and a column.
    ///
    /// [`FlatTree::advance`] takes the walks through thresholds. It stops at any other node, where
    /// [`RingBlock::step`] takes over for one split.
    fn add_rises(
        &self,
        WalkBuffers { walks, has_stray, losses }: &mut WalkBuffers,
        cell: impl Fn(usize, usize) -> f64 + Copy,
        rises: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let n_rows = self.targets.len() / self.model.schema.target.n_outputs() - 1;
        let n_columns = rises.len();
        let (losses, has_stray) =
            (ensure_len(losses, n_rows)?, ensure_len(has_stray, n_rows * n_columns)?);

        // Walk each row with its own cells, to find its loss and its strays.
        let start = |place| RingWalk { node: 0, place, borrowed: NO_COLUMN };
        walks.moving.extend((0..n_rows as u32).map(start));
        while !walks.moving.is_empty() {
            let n_stopped = self.flat.advance::<true>(walks, cell)?;
            for &walk in &walks.stopped[..n_stopped] {
                let Some((feature, node)) = self.step(walk, cell) else {
                    losses[walk.place as usize] = self.loss(walk, cell);
                    let columns = self.columns_read_beyond(walk, cell).into_iter();
                    walks.strays.extend(columns.map(|borrowed| RingWalk { borrowed, ..walk }));
                    continue;
                };
                walks.moving.push(RingWalk { node, ..walk });
                let stray = RingWalk { borrowed: feature, ..walk };
                if self.step(stray, cell) != Some((feature, node)) {
                    walks.strays.push(stray);
                }
            }
        }

        // Keep only a row's first stray for each column. With that column borrowed, the row leaves
        // its own path there, and never reaches the later ones.
        let key = |stray: RingWalk| stray.place as usize * n_columns + stray.borrowed as usize;
        let (firsts, mut n_firsts) = (ensure_len(&mut walks.moving, walks.strays.len())?, 0);
        for stray in walks.strays.drain(..) {
            firsts[n_firsts] = stray;
            n_firsts += usize::from(!std::mem::replace(&mut has_stray[key(stray)], true));
        }
        walks.moving.truncate(n_firsts);
        walks.moving.iter().for_each(|&stray| has_stray[key(stray)] = false);

        // Walk the strays, and charge each one's change in loss to its column.
        while !walks.moving.is_empty() {
            let n_stopped = self.flat.advance::<false>(walks, cell)?;
            for &walk in &walks.stopped[..n_stopped] {
                if let Some((_, node)) = self.step(walk, cell) {
                    walks.moving.push(RingWalk { node, ..walk });
                } else {
                    job.check()?;
                    let rise = self.loss(walk, cell) - losses[walk.place as usize];
                    rises[walk.borrowed as usize] += rise;
                }
            }
        }
        Ok(())
    }

    /// Takes one step of any kind, and returns the split's column and the chosen child. `None` at a
    /// leaf, and where a missing value halts the row, divides it, or makes the split read other
    /// columns.
    #[inline(always)]
    fn step(&self, walk: RingWalk, cell: impl Fn(usize, usize) -> f64) -> Option<(u32, u32)> {
        if self.flat.leaf_value(walk.node).is_some() {
            return None;
        }
        let feature = self.tree.feature(walk.node)?;
        let own = walk.read(feature, cell);
        if let Some(split) = self.tree.boxed(walk.node)
            && !matches!(split.unknown, Unknown::Branch(_))
        {
            return Some((feature, split.children.start + split.test.branch(own)?));
        }
        Some((feature, self.tree.step(walk.node, &|_| own, &self.model.helpers)?))
    }

    /// For a walk that is stuck at a split, every column that the general walker reads for its row.
    /// Borrowing any of them might change the prediction. Empty at a leaf.
    fn columns_read_beyond(&self, walk: RingWalk, cell: impl Fn(usize, usize) -> f64) -> Vec<u32> {
        let read = RefCell::new(Vec::new());
        if self.flat.leaf_value(walk.node).is_none() && !self.tree.is_leaf(walk.node) {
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
    fn loss(&self, walk: RingWalk, cell: impl Fn(usize, usize) -> f64) -> f64 {
        let (target, place) = (&self.model.schema.target, walk.place as usize);
        match self.flat.leaf_value(walk.node) {
            Some(class) if target.classifies() => f64::from(class != self.targets[place]),
            Some(number) => (number - self.targets[place]) * (number - self.targets[place]),
            None => self.general_loss(walk, &|feature| walk.read(feature, &cell)),
        }
    }

    /// The loss at a leaf of several outputs, or of a row that needs the general walker.
    fn general_loss(&self, walk: RingWalk, cell: &impl Fn(u32) -> f64) -> f64 {
        let target = &self.model.schema.target;
        let mut prediction: SmallVec<f64, 16> = std::iter::repeat_n(0.0, target.width()).collect();
        self.tree.predict_from(walk.node, cell, &self.model.helpers, 1.0, &mut prediction);
        let n_outputs = target.n_outputs();
        target.loss(&prediction, &self.targets[walk.place as usize * n_outputs..][..n_outputs])
    }
}
