//! Walks the rows of a ring through one tree, with their own cells and as strays.

use std::cell::RefCell;

use super::Study;
use super::tally::Tally;
use super::traverse::{FlatTree, Guess, NO_GROUP, RingCells, RingWalk, RingWalks};
use crate::error::Result;
use crate::memory::ensure_len;
use crate::parallel::Job;
use crate::table::Order;
use crate::tree::{Tree, Unknown};

const BLOCK_ROWS: usize = 256;
/// A block has fewer rows if it would have more cells than this.
const BLOCK_CELLS: usize = 1 << 20;
/// A row's walks read about this many cells. A row of no more is worth copying out of the table.
const CELLS_READ: usize = 128;

#[derive(Default)]
pub(super) struct RingScratch {
    flat: FlatTree,
    /// The cells of the current block, place by place.
    cells: Vec<f64>,
    buffers: WalkBuffers,
}

#[derive(Default)]
struct WalkBuffers {
    walks: RingWalks,
    /// Place by place, whether each group has a stray. All false between blocks.
    has_stray: Vec<bool>,
    guess: GuessBuffers,
}

/// One prediction, with all of its slots and as a [`Guess`].
#[derive(Default)]
struct GuessBuffers {
    dense: Vec<f64>,
    slots: Vec<(u32, f64)>,
}

impl RingScratch {
    /// Adds the prediction of each walk to `tally`. The last of `ring` is only a donor.
    pub fn walk(
        &mut self,
        study: &Study,
        tree: &Tree,
        ring: &[u32],
        tally: &mut Tally,
        job: &Job,
    ) -> Result<()> {
        let table = study.rows.table;
        let (n_rows, n_columns) = (ring.len() - 1, table.n_columns());
        self.flat.fill(tree, &study.model.schema.target, study.hardens)?;
        let block_rows = (BLOCK_CELLS / n_columns).clamp(1, BLOCK_ROWS);
        for first in (0..n_rows).step_by(block_rows) {
            job.check()?;
            let ring = &ring[first..=n_rows.min(first + block_rows)];
            let block = RingBlock { study, tree, flat: &self.flat, first, n_rows: ring.len() - 1 };
            let group = |column: u32| study.groups.map_or(column, |groups| groups[column as usize]);
            if table.is_sparse() || n_columns > CELLS_READ {
                let cell = |place: usize, column| table.get(ring[place] as usize, column);
                block.walk(&mut self.buffers, (cell, group), tally, job)?;
                continue;
            }
            let cells = ensure_len(&mut self.cells, ring.len() * n_columns)?;
            for (cells, &row) in cells.chunks_exact_mut(n_columns).zip(ring) {
                let row = row as usize..row as usize + 1;
                table.copy_block(row, 0..n_columns, Order::Rows, n_columns, cells);
            }
            let cells = &*cells;
            let cell = move |place: usize, column: usize| cells[place * n_columns + column];
            match study.groups {
                Some(_) => block.walk(&mut self.buffers, (cell, group), tally, job)?,
                None => block.walk(&mut self.buffers, (cell, |column| column), tally, job)?,
            }
        }
        Ok(())
    }
}

/// A stretch of one tree's ring. Its walks count their places from `first`.
struct RingBlock<'a> {
    study: &'a Study<'a>,
    tree: &'a Tree,
    flat: &'a FlatTree,
    first: usize,
    n_rows: usize,
}

impl RingBlock<'_> {
    /// [`FlatTree::advance`] takes the walks through thresholds. It stops at any other node, where
    /// [`RingBlock::step`] takes over for one split.
    fn walk(
        &self,
        WalkBuffers { walks, has_stray, guess }: &mut WalkBuffers,
        cells: impl RingCells,
        tally: &mut Tally,
        job: &Job,
    ) -> Result<()> {
        let (study, n_groups) = (self.study, self.study.n_groups);
        let has_stray = ensure_len(has_stray, self.n_rows * n_groups)?;

        // Walk each row with its own cells, to find its prediction and its strays.
        let start = |place| RingWalk { node: 0, place, borrowed: NO_GROUP };
        walks.moving.extend((0..self.n_rows as u32).map(start));
        while !walks.moving.is_empty() {
            let n_stopped = self.flat.advance::<true>(walks, cells)?;
            for &walk in &walks.stopped[..n_stopped] {
                let Some((feature, node)) = self.step(walk, cells) else {
                    let guess = self.guess(walk, cells, guess)?;
                    tally.add(study, self.first + walk.place as usize, NO_GROUP, guess)?;
                    let groups = self.groups_read_beyond(walk, cells).into_iter();
                    walks.strays.extend(groups.map(|borrowed| RingWalk { borrowed, ..walk }));
                    continue;
                };
                walks.moving.push(RingWalk { node, ..walk });
                let stray = RingWalk { borrowed: cells.group(feature), ..walk };
                if self.step(stray, cells) != Some((feature, node)) {
                    walks.strays.push(stray);
                }
            }
        }

        // Keep only a row's first stray for each group. With that group borrowed, the row leaves
        // its own path there, and never reaches the later ones.
        let key = |stray: RingWalk| stray.place as usize * n_groups + stray.borrowed as usize;
        let (firsts, mut n_firsts) = (ensure_len(&mut walks.moving, walks.strays.len())?, 0);
        for stray in walks.strays.drain(..) {
            firsts[n_firsts] = stray;
            n_firsts += usize::from(!std::mem::replace(&mut has_stray[key(stray)], true));
        }
        walks.moving.truncate(n_firsts);
        walks.moving.iter().for_each(|&stray| has_stray[key(stray)] = false);

        // Walk the strays.
        while !walks.moving.is_empty() {
            let n_stopped = self.flat.advance::<false>(walks, cells)?;
            for &walk in &walks.stopped[..n_stopped] {
                if let Some((_, node)) = self.step(walk, cells) {
                    walks.moving.push(RingWalk { node, ..walk });
                } else {
                    job.check()?;
                    let guess = self.guess(walk, cells, guess)?;
                    tally.add(study, self.first + walk.place as usize, walk.borrowed, guess)?;
                }
            }
        }
        Ok(())
    }

    /// Takes one step of any kind, and returns the split's column and the chosen child. `None` at a
    /// leaf, and where a missing value halts the row, divides it, or makes the split read other
    /// columns.
    #[inline(always)]
    fn step(&self, walk: RingWalk, cells: impl RingCells) -> Option<(u32, u32)> {
        if self.flat.leaf_value(walk.node).is_some() {
            return None;
        }
        let feature = self.tree.feature(walk.node)?;
        let own = walk.read(feature, cells);
        if let Some(split) = self.tree.boxed(walk.node)
            && !matches!(split.unknown, Unknown::Branch(_))
        {
            return Some((feature, split.children.start + split.test.branch(own)?));
        }
        Some((feature, self.tree.step(walk.node, &|_| own, &self.study.model.helpers)?))
    }

    /// For a walk that is stuck at a split, the group of every column that the general walker reads
    /// for its row. Borrowing any of them might change the prediction. Empty at a leaf.
    fn groups_read_beyond(&self, walk: RingWalk, cells: impl RingCells) -> Vec<u32> {
        let read = RefCell::new(Vec::new());
        if self.flat.leaf_value(walk.node).is_none() && !self.tree.is_leaf(walk.node) {
            let record = |feature| {
                read.borrow_mut().push(cells.group(feature));
                walk.read(feature, cells)
            };
            self.tree.walk(&record, &self.study.model.helpers, |_| false, drop);
        }
        read.into_inner()
    }

    /// The prediction of a walk that can take no more steps.
    #[inline(always)]
    fn guess<'b>(
        &self,
        walk: RingWalk,
        cells: impl RingCells,
        buffers: &'b mut GuessBuffers,
    ) -> Result<Guess<'b>> {
        match self.flat.leaf_value(walk.node) {
            Some(value) => Ok(Guess::Sure(value)),
            None => self.slots(walk.node, &|at| walk.read(at, cells), buffers).map(Guess::Slots),
        }
    }

    /// The prediction at a leaf of several classes or outputs, or of a row that needs the general
    /// walker.
    fn slots<'b>(
        &self,
        node: u32,
        cell: &impl Fn(u32) -> f64,
        GuessBuffers { dense, slots }: &'b mut GuessBuffers,
    ) -> Result<&'b [(u32, f64)]> {
        let model = self.study.model;
        let target = &model.schema.target;
        slots.clear();
        if target.n_outputs() == 1 && self.tree.visit_leaf(node, |at, own| slots.push((at, own))) {
            return Ok(slots);
        }
        let dense = ensure_len(dense, target.width())?;
        dense.fill(0.0);
        self.tree.predict_from(node, cell, &model.helpers, 1.0, dense);
        if self.study.hardens {
            target.harden(dense);
        }
        let is_kept = |&(_, value): &(u32, f64)| value != 0.0 || !target.classifies();
        slots.extend((0..).zip(dense.iter().copied()).filter(is_kept));
        Ok(slots)
    }
}
