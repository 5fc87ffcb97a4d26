//! Partial dependence: what a model predicts when some columns are set to each point of a grid.
//!
//! Every pairing of a row with a grid point must reach a leaf, but they do not walk one by one. A
//! list of rows, and a list of values for each grid column, go down a tree together. A split divides
//! the one list that holds its column, and passes the others whole to each child. So a leaf gets all
//! its pairings at once.

use std::ops::Range;

use crate::dataset::Weights;
use crate::error::{Result, require};
use crate::memory::{collect, ensure_len, filled};
use crate::model::{Model, Voting};
use crate::parallel::{Job, Runner};
use crate::predict::{Pace, RowBlock};
use crate::table::Table;
use crate::tree::{Helpers, Route, Tree, Unknown};

/// The list of rows, and one for each of two grid columns.
const N_LISTS: usize = 3;
const ROWS: usize = 0;
/// A block of rows holds about this many cells, or numbers of its curves.
const BLOCK_CELLS: usize = 1 << 17;
/// The trees, or the rows, are summed in at most this many groups, whatever the number of threads.
const MOST_GROUPS: usize = 32;
/// A smaller group of rows would share too little of its way down a tree.
const FEW_ROWS: usize = 256;

/// One column of a grid.
#[derive(Clone, Copy, Debug)]
pub struct GridColumn<'a> {
    /// The column's position in the schema.
    pub feature: usize,
    /// The encoded cells that it is set to, in any order. NaN is a missing value.
    pub cells: &'a [f64],
}

impl Model {
    /// The mean prediction over the rows of `table`, with one or two columns set to each point of a
    /// grid. The result has the slots of one point after another. The second column changes fastest.
    ///
    /// ```
    /// use forestrs_core::*;
    ///
    /// let schema = Schema::unnamed([Kind::Number, Kind::Number], Target::Numbers(1));
    /// let table = Table::dense(Cells::F64(&[0., 0., 0., 1., 1., 0., 1., 1.]), 2, Order::Rows)?;
    /// let data = Dataset::new(schema, table, &[0.0, 2.0, 10.0, 16.0]);
    /// let (mut tree, runner) = (TreeSettings::default(), &mut Runner::default());
    /// tree.criterion = Criterion::SquaredError;
    /// let model = fit(&data, &tree, &ForestSettings::single_tree(0), runner)?.model;
    ///
    /// let grid = [GridColumn { feature: 0, cells: &[0.0, 1.0] }];
    /// assert_eq!(model.partial_dependence(table, &grid, None, runner)?, [1.0, 13.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Model::individual_dependence`], and [`Error::Setting`](crate::Error::Setting)
    /// unless there are rows, and `weights` has one for each that is finite and not negative.
    pub fn partial_dependence(
        &self,
        table: Table<'_>,
        grid: &[GridColumn<'_>],
        weights: Option<&[f64]>,
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let (grid, n_rows) = (Grid::new(self, table, grid)?, table.n_rows());
        require(n_rows > 0, "table", "must have a row")?;
        let (weights, mut means) = (&Weights::new(weights, n_rows)?, filled(0.0, grid.len)?);
        let mut total: f64 = (0..n_rows).map(|row| weights.get(row)).sum();
        let cost = grid.row_cost() * n_rows as f64;
        // A calibration is not linear, so it needs each row's own prediction at each point.
        if self.calibration.is_some() {
            runner.run(cost, |job| grid.add_curves(table, weights, &mut means, job))?;
        } else {
            runner.run(cost, |job| grid.add_leaves(table, weights, &mut means, job))?;
            total *= self.total_weight();
        }
        means.iter_mut().for_each(|mean| *mean /= total);
        Ok(means)
    }

    /// Row by row, what [`Model::partial_dependence`] averages: the row's prediction at each point,
    /// with the bits that [`Model::predict`] gives.
    ///
    /// # Errors
    /// Those of [`Model::predict`], for the table's cells and the grid's, and
    /// [`Error::Setting`](crate::Error::Setting) unless the grid has one column or two, which differ
    /// and are not empty.
    pub fn individual_dependence(
        &self,
        table: Table<'_>,
        grid: &[GridColumn<'_>],
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let grid = Grid::new(self, table, grid)?;
        let block_rows = grid.block_rows(grid.len + table.n_columns());
        let pace = Pace { row_cost: grid.row_cost(), block_rows };
        self.map_rows(table, grid.len, pace, runner, |descent: &mut Descent, block, out, job| {
            descent.curves(&grid, block, out, job)
        })
    }
}

/// A checked grid. One of a single column gets a second, of one value, that no split tests.
struct Grid<'a> {
    model: &'a Model,
    columns: [GridColumn<'a>; 2],
    /// The number of slots at all its points.
    len: usize,
}

impl<'a> Grid<'a> {
    fn new(model: &'a Model, table: Table<'_>, given: &[GridColumn<'a>]) -> Result<Self> {
        model.schema.check_columns(table.n_columns())?;
        let features = &model.schema.features;
        let is_usable =
            |own: &GridColumn<'_>| own.feature < features.len() && !own.cells.is_empty();
        let are_distinct = given.len() < 2 || given[0].feature != given[1].feature;
        let fits = matches!(given.len(), 1 | 2) && are_distinct && given.iter().all(is_usable);
        require(fits, "grid", "must have values for one of the model's columns, or for two")?;
        for column in given {
            for (at, &cell) in column.cells.iter().enumerate() {
                features[column.feature].check_cell(at, cell, model.allows_missing)?;
            }
        }
        let unused = GridColumn { feature: usize::MAX, cells: &[0.0] };
        let columns = [given[0], given.get(1).copied().unwrap_or(unused)];
        let n_points = columns[0].cells.len().saturating_mul(columns[1].cells.len());
        require(n_points <= u32::MAX as usize, "grid", "has too many points")?;
        Ok(Self { model, columns, len: n_points.saturating_mul(model.schema.target.width()) })
    }

    /// Adds what every tree gives every row to `totals`, a leaf at a time.
    fn add_leaves(
        &self,
        table: Table<'_>,
        weights: &Weights,
        totals: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (n_trees, mut block) = (self.model.trees.len(), RowBlock::default());
        for rows in spans(0..table.n_rows(), self.block_rows(table.n_columns() / 8)) {
            let first = rows.start;
            block.load(self.model, table, rows)?;
            let groups = spans(0..n_trees, n_trees.div_ceil(MOST_GROUPS));
            let by_group = job.map(groups, |descent: &mut Descent, trees| {
                let mut sums = filled(0.0, self.len)?;
                descent.run(self, trees, &block, job, |rows, points, slot, value| {
                    let weight: f64 =
                        rows.iter().map(|&row| weights.get(first + row as usize)).sum();
                    points.for_each(|at| sums[at + slot] += weight * value);
                })?;
                Ok(sums)
            })?;
            by_group.iter().for_each(|sums| add_to(totals, 1.0, sums));
        }
        Ok(())
    }

    /// Adds every row's predictions to `totals`, and holds only a block of them at a time.
    fn add_curves(
        &self,
        table: Table<'_>,
        weights: &Weights,
        totals: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (n_rows, block_rows) = (table.n_rows(), self.block_rows(self.len + table.n_columns()));
        let group_rows = n_rows.div_ceil(MOST_GROUPS).max(FEW_ROWS.min(block_rows));
        let by_group = job.map(
            spans(0..n_rows, group_rows),
            |(descent, block, curves): &mut (Descent, RowBlock, Vec<f64>), group| {
                let mut sums = filled(0.0, self.len)?;
                for rows in spans(group, block_rows) {
                    block.load(self.model, table, rows.clone())?;
                    let curves = ensure_len(curves, rows.len() * self.len)?;
                    curves.fill(0.0);
                    descent.curves(self, block, curves, job)?;
                    for (row, curve) in rows.zip(curves.chunks_exact(self.len)) {
                        add_to(&mut sums, weights.get(row), curve);
                    }
                }
                Ok(sums)
            },
        )?;
        by_group.iter().for_each(|sums| add_to(totals, 1.0, sums));
        Ok(())
    }

    fn block_rows(&self, row_cells: usize) -> usize {
        (BLOCK_CELLS / row_cells.max(1)).clamp(1, 1 << 15)
    }

    /// About how many nanoseconds a row takes.
    fn row_cost(&self) -> f64 {
        (100.0 + self.len as f64 / 4.0) * self.model.trees.len() as f64
    }

    /// The list that a split on this column divides.
    fn list_of(&self, feature: u32) -> usize {
        self.columns
            .iter()
            .position(|own| own.feature == feature as usize)
            .map_or(ROWS, |at| at + 1)
    }
}

/// The range in consecutive parts of `len`, of which the last may be shorter.
fn spans(all: Range<usize>, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let end = all.end;
    all.step_by(len).map(move |first| first..end.min(first + len))
}

fn add_to(sums: &mut [f64], weight: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}

/// Some values of each grid column, and so the points that pair them.
#[derive(Clone, Copy)]
struct Points<'a> {
    first: &'a [u32],
    second: &'a [u32],
    /// How far apart the slots of neighbouring values lie, for each column.
    strides: [usize; 2],
}

impl Points<'_> {
    /// Visits the place of each point's first slot.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize)) {
        for &second in self.second {
            let start = second as usize * self.strides[1];
            self.first.iter().for_each(|&first| visit(start + first as usize * self.strides[0]));
        }
    }
}

/// The part of each list that reaches a node.
type Reach = [Range<usize>; N_LISTS];

/// The buffers for taking the lists down one tree after another.
#[derive(Default)]
struct Descent {
    /// The positions of the block's rows, and of each column's values. Dividing reorders them.
    lists: [Vec<u32>; N_LISTS],
    /// A stack of the nodes that are yet to be visited.
    pending: Vec<(u32, Reach)>,
    /// One tree's prediction for one pairing.
    own: Vec<f64>,
}

impl Descent {
    /// Turns the zeros in `out` into each row's prediction at each point.
    fn curves(
        &mut self,
        grid: &Grid<'_>,
        block: &RowBlock,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (model, total) = (grid.model, grid.model.total_weight());
        self.run(grid, 0..model.trees.len(), block, job, |rows, points, slot, value| {
            for &row in rows {
                let curve = &mut out[row as usize * grid.len + slot..];
                points.for_each(|at| curve[at] += value);
            }
        })?;
        out.iter_mut().for_each(|sum| *sum /= total);
        model.calibrate(out);
        Ok(())
    }

    /// Calls `add` with rows, points, a slot, and what a tree adds to that slot for each of their
    /// pairings. Each pairing gets its trees in order.
    fn run(
        &mut self,
        grid: &Grid<'_>,
        trees: Range<usize>,
        block: &RowBlock,
        job: &Job,
        mut add: impl FnMut(&[u32], Points<'_>, usize, f64),
    ) -> Result<()> {
        let (model, [first, second]) = (grid.model, grid.columns);
        let (target, lens) =
            (&model.schema.target, [block.n_rows(), first.cells.len(), second.cells.len()]);
        let strides = [second.cells.len() * target.width(), target.width()];
        for index in trees {
            let (tree, weight) = (&*model.trees[index], model.tree_weight(index));
            // Starting from one order makes sums over rows the same on any thread.
            for (list, len) in self.lists.iter_mut().zip(lens) {
                *list = collect(0..len as u32)?;
            }
            self.pending.clear();
            self.pending.push((0, lens.map(|len| 0..len)));
            while let Some((node, mut reach)) = self.pending.pop() {
                job.check()?;
                let Some(feature) = tree.feature(node) else {
                    let [rows, first, second] = self.parts(&reach);
                    for &(slot, value) in model.voting.vote(target, &tree.value(node)).iter() {
                        add(rows, Points { first, second, strides }, slot as usize, weight * value);
                    }
                    continue;
                };
                let list = grid.list_of(feature);
                let n_routed = match list {
                    ROWS => self.divide(tree, node, &reach, list, |row| {
                        block.row(row as usize)[feature as usize]
                    }),
                    _ => self.divide(tree, node, &reach, list, |at| {
                        grid.columns[list - 1].cells[at as usize]
                    }),
                }?;
                reach[list].start += n_routed;
                if reach[list].is_empty() {
                    continue;
                }
                // The policy for these missing values may read any column, or divide the row. So
                // each pairing goes on alone.
                let own = ensure_len(&mut self.own, target.width())?;
                let [rows, firsts, seconds] =
                    [0, 1, 2].map(|at| &self.lists[at][reach[at].clone()]);
                for (row, a) in rows.iter().flat_map(|row| firsts.iter().map(move |a| (row, a))) {
                    for b in seconds {
                        job.check()?;
                        let cell = |feature: u32| match grid.list_of(feature) {
                            ROWS => block.row(*row as usize)[feature as usize],
                            1 => first.cells[*a as usize],
                            _ => second.cells[*b as usize],
                        };
                        own.fill(0.0);
                        tree.predict_from(node, &cell, &model.helpers, 1.0, own);
                        if model.voting == Voting::Hard {
                            target.harden(own);
                        }
                        let point = Points { first: &[*a], second: &[*b], strides };
                        for (slot, value) in own.iter().enumerate() {
                            add(&[*row], point, slot, weight * value);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn parts(&self, reach: &Reach) -> [&[u32]; N_LISTS] {
        [0, 1, 2].map(|at| &self.lists[at][reach[at].clone()])
    }

    /// Arranges the part of one list that reaches a split by child, and makes those pending. Returns
    /// how many it sent on. The rest lack a value, and the split has no fixed branch for them.
    #[inline(always)]
    fn divide(
        &mut self,
        tree: &Tree,
        node: u32,
        reach: &Reach,
        list: usize,
        cell: impl Fn(u32) -> f64,
    ) -> Result<usize> {
        let (members, children) = (&mut self.lists[list][reach[list].clone()], tree.children(node));
        let mut n_sent = 0;
        self.pending.try_reserve(children.len().min(members.len()))?;
        let mut send = |branch: u32, n_members: usize| {
            let mut own = reach.clone();
            own[list] = reach[list].start + n_sent..reach[list].start + n_sent + n_members;
            self.pending.extend((n_members > 0).then_some((children.start + branch, own)));
            n_sent += n_members;
        };
        if let Some(split) = tree.boxed(node) {
            let fixed = if let Unknown::Branch(branch) = split.unknown { branch } else { u32::MAX };
            let branch_of = |&member: &u32| split.test.branch(cell(member)).unwrap_or(fixed);
            members.sort_unstable_by_key(branch_of);
            for alike in members.chunk_by(|a, b| branch_of(a) == branch_of(b)) {
                match branch_of(&alike[0]) {
                    u32::MAX => {}
                    branch => send(branch, alike.len()),
                }
            }
        } else {
            let n_left = match tree.threshold(node) {
                Some((threshold, true)) => to_front(members, |member| cell(member) <= threshold),
                Some((threshold, false)) => {
                    to_front(members, |member| (cell(member) <= threshold) | cell(member).is_nan())
                }
                None => to_front(members, |member| {
                    let route = tree.route(node, &|_| cell(member), &Helpers::default());
                    matches!(route, Some((Route::Branch(0), _)))
                }),
            };
            send(0, n_left);
            send(1, members.len() - n_left);
        }
        Ok(n_sent)
    }
}

/// Moves the members that `is_chosen` to the front, without a branch, and returns how many they are.
#[inline(always)]
fn to_front(members: &mut [u32], is_chosen: impl Fn(u32) -> bool) -> usize {
    let mut n_chosen = 0;
    for at in 0..members.len() {
        let member = members[at];
        members.swap(at, n_chosen);
        n_chosen += usize::from(is_chosen(member));
    }
    n_chosen
}
