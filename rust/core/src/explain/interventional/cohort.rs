//! Takes a row down a tree with many background rows, its *members*, at once.
//!
//! Where members part from the row, they first go their own way, with the column *lost* to the row.
//! Then they follow the row: their cell is overwritten with the row's, so that they do not part on
//! that column again. Leaves add to running sums, and a column is credited with what those gather
//! while it is lost or overwritten. Nothing is subtracted, so depth costs no accuracy.

use std::ops::{Not, Range};

use super::pair::Pair;
use super::{Exit, Game};
use crate::error::Result;
use crate::kernels::prefetch;
use crate::memory::ensure_len;
use crate::predict::RowBlock;
use crate::tree::NODE_BYTES;

/// Cancellation is checked after this many tasks.
const TASKS_PER_CHECK: usize = 4096;
/// Marks a node at which rows halt, in place of one that they enter.
const HALTED: u64 = 1 << 32;
/// Where a member goes if its cell does not settle that.
const UNSETTLED: u64 = u64::MAX;

/// What the walk has yet to do. A stack of these stands in for recursion. Ranges are of `members`.
enum Task {
    /// Takes members to a node, and on from there unless it is [`HALTED`].
    Enter { to: u64, members: Range<u32> },
    /// Gives the last lost column back.
    Regain,
    /// Does that, and takes all the members the row's way. Those from `parted` on had gone another.
    Follow { to: u64, members: Range<u32>, parted: u32 },
    /// Gives the last `count` overwritten cells back.
    Restore { column: u32, count: u32 },
}

#[derive(Clone, Copy)]
struct Gains<const N: usize>([f64; N]);

impl<const N: usize> Default for Gains<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

impl<const N: usize> Gains<N> {
    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane] + other.0[lane]);
    }
}

/// What members that reach a leaf did at the split just above it, unless that is already noted.
#[derive(Clone, Copy)]
enum Last {
    Noted,
    Lost(u32),
    Followed(u32),
}

/// The gains of `N` slots lie side by side, and are set aside together.
#[derive(Default)]
pub(super) struct Cohort<const N: usize> {
    n_rows: usize,
    /// The background, column by column.
    cells: Vec<f64>,
    /// The background rows, in an order that keeps each node's together.
    members: Vec<u32>,
    /// `a`: how many of each background row's cells are overwritten.
    n_overwritten: Vec<u32>,
    /// Those cells' rows and old values, oldest first.
    overwritten: Vec<(u32, f64)>,
    /// Whether each column is lost to the row.
    is_lost: Vec<bool>,
    /// The lost columns, of which there are `c`.
    lost: Vec<u32>,
    /// The columns in which cells are overwritten, once for each split that did so.
    followed: Vec<u32>,
    /// By group of slots and background row, the gain of its last overwritten column so far.
    gains: Vec<Gains<N>>,
    /// By slot, the loss of the last lost column so far.
    losses: Vec<f64>,
    /// The gains and losses of earlier columns, set aside.
    earlier_gains: Vec<Gains<N>>,
    earlier_losses: Vec<f64>,
    /// By `c` and `a`, the factors of a leaf's value in a gain and in a loss.
    factors: Vec<Vec<[f64; 2]>>,
    tasks: Vec<Task>,
    /// The members at a boxed split, after where each goes.
    sorted: Vec<(u64, u32)>,
    pair: Pair,
}

impl<const N: usize> Cohort<N> {
    pub fn load(&mut self, background: &RowBlock, n_slots: usize) -> Result<()> {
        let (n_rows, n_columns) = (background.n_rows(), background.row(0).len());
        let cells = ensure_len(&mut self.cells, n_rows * n_columns)?;
        for (column, cells) in cells.chunks_exact_mut(n_rows).enumerate() {
            cells.iter_mut().enumerate().for_each(|(row, to)| *to = background.row(row)[column]);
        }
        self.n_rows = n_rows;
        ensure_len(&mut self.n_overwritten, n_rows)?.fill(0);
        ensure_len(&mut self.is_lost, n_columns)?.fill(false);
        ensure_len(&mut self.gains, n_rows * n_slots.div_ceil(N))?;
        ensure_len(&mut self.losses, n_slots)?;
        // A walk that failed has left these as they were.
        self.overwritten.clear();
        self.lost.clear();
        self.followed.clear();
        self.earlier_gains.clear();
        self.earlier_losses.clear();
        self.tasks.clear();
        Ok(())
    }

    /// Adds the game's credits to `out`, which holds columns by slots.
    pub fn credit(&mut self, game: &Game, out: &mut [f64]) -> Result<()> {
        // The usual case of one slot gets a copy with no loops over slots.
        let n_slots = if N == 1 { 1 } else { game.slots.len() };
        // The order of the members is that of the sums, so it must not depend on earlier rows.
        self.members.clear();
        self.members.extend(0..self.n_rows as u32);
        self.tasks.push(Task::Enter { to: 0, members: 0..self.n_rows as u32 });
        let mut n_tasks = 0usize;
        while let Some(task) = self.tasks.pop() {
            if n_tasks.is_multiple_of(TASKS_PER_CHECK) {
                game.job.check()?;
            }
            n_tasks += 1;
            let (to, members) = match task {
                Task::Enter { to, members } => (to, members),
                Task::Regain => {
                    self.regain(game, n_slots, out);
                    continue;
                }
                Task::Follow { to, members, parted } => {
                    let column = self.regain(game, n_slots, out);
                    self.overwrite(game, n_slots, column, parted..members.end)?;
                    (to, members)
                }
                Task::Restore { column, count } => {
                    self.restore(game, n_slots, column, count as usize, out);
                    continue;
                }
            };
            self.descend(game, n_slots, to, members, out)?;
        }
        Ok(())
    }

    /// Takes members from `to` to one end, and leaves tasks for the ways that it passes by.
    #[inline(always)]
    fn descend(
        &mut self,
        game: &Game,
        n_slots: usize,
        mut to: u64,
        mut members: Range<u32>,
        out: &mut [f64],
    ) -> Result<()> {
        let tree = game.tree;
        while to < HALTED
            && let Some(column) = tree.feature(to as u32)
        {
            let node = to as u32;
            if tree.boxed(node).is_some() {
                return self.split_boxed(game, n_slots, node, column, members, out);
            }
            let cells = &self.cells[column as usize * self.n_rows..][..self.n_rows];
            let (own, left) = (game.row[column as usize], tree.children(node).start);
            let these = &mut self.members[widened(&members)];
            // The children arrive while the members are grouped.
            prefetch(&tree.bytes, left as usize * NODE_BYTES);
            tree.prefetch_tail(left);
            let (own_side, n_with_row) = match tree.threshold(node) {
                Some((at_most, false)) => group(these, cells, own, |cell| cell > at_most),
                // A missing cell fails either comparison.
                Some((at_most, true)) => group(these, cells, own, |cell| (cell <= at_most).not()),
                None => group(
                    these,
                    cells,
                    own,
                    |cell| !matches!(game.exit(node, cell), Exit::Child(child) if child == left),
                ),
            };
            let parted = members.start + n_with_row;
            let (own_child, other) = (left + u32::from(own_side), left + u32::from(!own_side));
            let (with_row, apart) = (members.start..parted, parted..members.end);
            to = own_child.into();
            if apart.is_empty() {
                continue;
            }
            if self.is_lost[column as usize] {
                if n_with_row > 0 {
                    self.tasks.push(Task::Enter { to, members: with_row });
                }
            } else if tree.is_leaf(own_child) {
                // Half of all children are leaves, for which nothing need be set aside.
                self.end(game, own_child, with_row, Last::Noted, out)?;
                self.end(game, own_child, apart.clone(), Last::Followed(column), out)?;
                if tree.is_leaf(other) {
                    return self.end(game, other, apart, Last::Lost(column), out);
                }
                self.tasks.push(Task::Regain);
                self.lose(n_slots, column);
            } else if tree.is_leaf(other) {
                self.end(game, other, apart.clone(), Last::Lost(column), out)?;
                self.overwrite(game, n_slots, column, apart)?;
                continue;
            } else {
                self.tasks.push(Task::Follow { to, members, parted });
                self.lose(n_slots, column);
            }
            (to, members) = (other.into(), apart);
        }
        self.end(game, to as u32, members, Last::Noted, out)
    }

    /// Leaves a task for each way that members take from a boxed split.
    fn split_boxed(
        &mut self,
        game: &Game,
        n_slots: usize,
        node: u32,
        column: u32,
        members: Range<u32>,
        out: &mut [f64],
    ) -> Result<()> {
        let way = |cell: f64| match game.exit(node, cell) {
            Exit::Child(child) => u64::from(child),
            Exit::Halt => HALTED | u64::from(node),
            Exit::Unsettled(_) => UNSETTLED,
        };
        let own = (!self.is_lost[column as usize]).then(|| way(game.row[column as usize]));
        let cells = &self.cells[column as usize * self.n_rows..][..self.n_rows];
        let mut sorted = std::mem::take(&mut self.sorted);
        sorted.clear();
        sorted.extend(self.members[widened(&members)].iter().map(|&member| match own {
            Some(UNSETTLED) => (UNSETTLED, member),
            _ => (way(cells[member as usize]), member),
        }));
        sorted.sort_unstable_by_key(|&(to, member)| (Some(to) != own, to, member));
        self.members[widened(&members)].iter_mut().zip(&sorted).for_each(|(to, it)| *to = it.1);
        while let Some((_, member)) = sorted.pop_if(|(to, _)| *to == UNSETTLED) {
            self.hand_over(game, node, member as usize, out)?;
        }

        let n_with_row = sorted.partition_point(|&(to, _)| Some(to) == own);
        let (start, end) = (members.start, members.start + sorted.len() as u32);
        let mut parted = start + n_with_row as u32;
        match own {
            Some(to) if parted < end => {
                self.tasks.push(Task::Follow { to, members: start..end, parted });
                self.lose(n_slots, column);
            }
            Some(to) if start < end => self.tasks.push(Task::Enter { to, members: start..end }),
            _ => {}
        }
        for alike in sorted[n_with_row..].chunk_by(|a, b| a.0 == b.0) {
            let members = parted..parted + alike.len() as u32;
            parted = members.end;
            self.tasks.push(Task::Enter { to: alike[0].0, members });
        }
        self.sorted = sorted;
        Ok(())
    }

    /// Has [`Pair`] credit all that one member's hybrids reach from `node`.
    fn hand_over(&mut self, game: &Game, node: u32, member: usize, out: &mut [f64]) -> Result<()> {
        let other = game.background.row(member);
        let is_overwritten = |&column: &u32| {
            let now = self.cells[column as usize * self.n_rows + member];
            now.to_bits() != other[column as usize].to_bits()
        };
        let from_row = self.followed.iter().copied().filter(is_overwritten);
        self.pair.credit(game, node, other, from_row, &self.lost, out)
    }

    #[inline(always)]
    fn lose(&mut self, n_slots: usize, column: u32) {
        self.is_lost[column as usize] = true;
        self.lost.push(column);
        self.earlier_losses.extend(self.losses[..n_slots].iter_mut().map(std::mem::take));
    }

    /// Undoes [`Cohort::lose`], charges that column with the losses since, and returns it.
    #[inline(always)]
    fn regain(&mut self, game: &Game, n_slots: usize, out: &mut [f64]) -> u32 {
        let column = self.lost.pop().expect("each task regains what was lost for it");
        self.is_lost[column as usize] = false;
        let kept = self.earlier_losses.len() - n_slots;
        for (place, earlier) in self.earlier_losses[kept..][..n_slots].iter().enumerate() {
            *game.credit(out, column, place) -= self.losses[place];
            self.losses[place] += earlier;
        }
        self.earlier_losses.truncate(kept);
        column
    }

    /// Gives these members the row's cell, until the task that this leaves.
    #[inline(always)]
    fn overwrite(
        &mut self,
        game: &Game,
        n_slots: usize,
        column: u32,
        members: Range<u32>,
    ) -> Result<()> {
        let cells = &mut self.cells[column as usize * self.n_rows..][..self.n_rows];
        let (own, these) = (game.row[column as usize], &self.members[widened(&members)]);
        let n_overwritten = &mut self.n_overwritten[..cells.len()];
        self.overwritten.try_reserve(these.len())?;
        self.overwritten.extend(these.iter().map(|&member| {
            n_overwritten[member as usize] += 1;
            (member, std::mem::replace(&mut cells[member as usize], own))
        }));
        self.earlier_gains.try_reserve(these.len() * n_slots.div_ceil(N))?;
        for gains in self.gains.chunks_exact_mut(self.n_rows).take(n_slots.div_ceil(N)) {
            let set_aside = |&member: &u32| std::mem::take(&mut gains[member as usize]);
            self.earlier_gains.extend(these.iter().map(set_aside));
        }
        self.followed.push(column);
        self.tasks.push(Task::Restore { column, count: members.len() as u32 });
        Ok(())
    }

    /// Undoes [`Cohort::overwrite`], and credits the column with its members' gains since.
    #[inline(always)]
    fn restore(&mut self, game: &Game, n_slots: usize, column: u32, count: usize, out: &mut [f64]) {
        let cells = &mut self.cells[column as usize * self.n_rows..][..self.n_rows];
        let (kept, kept_sums) = (
            self.overwritten.len() - count,
            self.earlier_gains.len() - count * n_slots.div_ceil(N),
        );
        let (these, n_overwritten) =
            (&self.overwritten[kept..], &mut self.n_overwritten[..cells.len()]);
        for group in 0..n_slots.div_ceil(N) {
            let gains = &mut self.gains[group * cells.len()..][..cells.len()];
            let (earlier, mut sums) =
                (&self.earlier_gains[kept_sums + group * count..], Gains::default());
            for (&(member, old), &earlier) in these.iter().zip(earlier) {
                if group == 0 {
                    cells[member as usize] = old;
                    n_overwritten[member as usize] -= 1;
                }
                sums.add(gains[member as usize]);
                gains[member as usize].add(earlier);
            }
            for (place, sum) in (group * N..n_slots).zip(sums.0) {
                *game.credit(out, column, place) += sum;
            }
        }
        self.overwritten.truncate(kept);
        self.earlier_gains.truncate(kept_sums);
        self.followed.pop();
    }

    /// Adds the value of `node` to the gains of the members that end there, and to the losses.
    #[inline(always)]
    fn end(
        &mut self,
        game: &Game,
        node: u32,
        members: Range<u32>,
        last: Last,
        out: &mut [f64],
    ) -> Result<()> {
        let most = self.followed.len().min(game.row.len()) + 1;
        let c = self.lost.len() + usize::from(matches!(last, Last::Lost(_)));
        if self.factors.get(c).is_none_or(|factors| factors.len() <= most) {
            self.extend_factors(2 * most, c)?;
        }
        let factors = &self.factors[c][usize::from(matches!(last, Last::Followed(_)))..];
        let (members, n_overwritten) =
            (&self.members[widened(&members)], &self.n_overwritten[..self.n_rows]);
        game.visit_vote(
            node,
            #[inline(always)]
            |place, value| {
                let gains = &mut self.gains[place / N * self.n_rows..][..self.n_rows];
                let mut sums = [0.0; 2];
                for &member in members {
                    let [gain, loss] = factors[n_overwritten[member as usize] as usize];
                    gains[member as usize].0[place % N] += value * gain;
                    sums = [sums[0] + gain, sums[1] + loss];
                }
                self.losses[place] += value * sums[1];
                match last {
                    Last::Noted => {}
                    Last::Lost(column) => *game.credit(out, column, place) -= value * sums[1],
                    Last::Followed(column) => *game.credit(out, column, place) += value * sums[0],
                }
            },
        );
        Ok(())
    }

    #[cold]
    fn extend_factors(&mut self, most: usize, c: usize) -> Result<()> {
        let factors = &mut ensure_len(&mut self.factors, c + 1)?[c];
        // This is `a! c! / (a + c)!`. The factorials themselves would overflow.
        let mut ratio = 1.0;
        for (a, factors) in ensure_len(factors, most + 1)?.iter_mut().enumerate() {
            if a > 0 {
                ratio *= a as f64 / (a + c) as f64;
            }
            *factors = [a, c].map(|count| if count > 0 { ratio / count as f64 } else { 0.0 });
        }
        Ok(())
    }
}

#[inline(always)]
fn widened(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Puts first the members on the same side as the cell `own`. Returns that side, and their number.
#[inline(always)]
fn group(members: &mut [u32], cells: &[f64], own: f64, side: impl Fn(f64) -> bool) -> (bool, u32) {
    let (own_side, mut n_alike) = (side(own), 0);
    for at in 0..members.len() {
        let is_alike = side(cells[members[at] as usize]) == own_side;
        members.swap(at, n_alike);
        n_alike += usize::from(is_alike);
    }
    (own_side, n_alike as u32)
}
