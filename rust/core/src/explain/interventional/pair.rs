//! Takes a row and one background row down a tree, under any missing-value policy.
//!
//! A split that reads surrogates or a helper tree is unfolded into steps that read one column each.
//! Let `o` and `z` be the shares of the two rows that pass a column's steps so far. An end of value
//! `v` credits column `i` with `v (o_i - z_i) ∫ Π (t o + (1 - t) z) dt`, where the product is over
//! the other columns, and `t` goes from 0 to 1.

use std::cell::Cell;

use super::{Exit, Game};
use crate::error::{Result, SettingProblem, require};
use crate::explain::quadrature::{Point, gauss_legendre};
use crate::memory::ensure_len;
use crate::model::Voting;
use crate::tree::{Helpers, Split, Unknown};

/// Unfolded steps can reach a node in exponentially many ways. A walk is refused if it takes this
/// many steps beyond those that the tree itself may need.
const MOST_EXTRA_STEPS: usize = 1 << 20;
/// Cancellation is checked after this many steps.
const STEPS_PER_CHECK: usize = 1024;
/// `o` and `z` of a column that has stopped no part of either row.
const WHOLE: [f64; 2] = [1.0; 2];

#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Enters a node.
    Node(u32),
    /// Ends at a split.
    Halt(u32),
    /// Asks one of a split's surrogates.
    Surrogate { node: u32, rule: usize },
    /// Enters a node of the helper tree of a split's column.
    Helper { node: u32, at: u32 },
}

/// A step to take, once `trail` is cut back to `depth` and the column has these shares.
struct Task {
    step: Step,
    depth: usize,
    column: u32,
    shares: [f64; 2],
}

#[derive(Default)]
pub(super) struct Pair {
    /// Each column's `o` and `z`.
    shares: Vec<[f64; 2]>,
    /// The changes to those, as the column and what it had before.
    trail: Vec<(u32, [f64; 2])>,
    tasks: Vec<Task>,
    /// At an end, the columns whose `o` and `z` differ, each with its integral.
    parting: Vec<(u32, f64)>,
    /// The quadrature rules that have been needed, by number of points.
    rules: Vec<Vec<Point>>,
}

impl Pair {
    /// Adds to `out` the credits of the ends below `node`, for the hybrids that have the columns
    /// `from_row` of the row, and `from_other` of the background row `other`.
    pub fn credit(
        &mut self,
        game: &Game,
        node: u32,
        other: &[f64],
        from_row: impl Iterator<Item = u32>,
        from_other: &[u32],
        out: &mut [f64],
    ) -> Result<()> {
        self.shares.try_reserve(other.len() - self.shares.len())?;
        self.shares.resize(other.len(), WHOLE);
        self.tasks.clear();
        self.unwind(0);
        from_row.for_each(|column| self.set(column, [1.0, 0.0]));
        from_other.iter().for_each(|&column| self.set(column, [0.0, 1.0]));
        self.take(game, Step::Node(node), other, out)?;
        let mut n_steps = 0;
        while let Some(Task { step, depth, column, shares }) = self.tasks.pop() {
            n_steps += 1;
            if n_steps % STEPS_PER_CHECK == 0 {
                game.job.check()?;
                let is_bounded = n_steps < 2 * game.tree.n_nodes() + MOST_EXTRA_STEPS;
                require(is_bounded, "missing", SettingProblem::TooManyStandIns)?;
            }
            self.unwind(depth);
            self.set(column, shares);
            self.take(game, step, other, out)?;
        }
        Ok(())
    }

    fn set(&mut self, column: u32, shares: [f64; 2]) {
        let old = std::mem::replace(&mut self.shares[column as usize], shares);
        if old != shares {
            self.trail.push((column, old));
        }
    }

    fn unwind(&mut self, depth: usize) {
        for (column, old) in self.trail.drain(depth..).rev() {
            self.shares[column as usize] = old;
        }
    }

    /// Credits an end, or else leaves a task for each step that either row takes next.
    fn take(&mut self, game: &Game, step: Step, other: &[f64], out: &mut [f64]) -> Result<()> {
        let column = match step {
            Step::Node(node) => match game.tree.feature(node) {
                Some(column) => column,
                None => return self.end(game, node, out),
            },
            Step::Halt(node) => return self.end(game, node, out),
            Step::Surrogate { node, rule } => match &boxed(game, node).unknown {
                Unknown::Surrogates(rules, _) if rule < rules.len() => rules[rule].feature,
                // This step reads no column, so both rows take the same next one.
                _ => boxed(game, node).feature,
            },
            Step::Helper { node, at } => {
                let own = boxed(game, node).feature;
                game.model.helpers.0.get(&own).and_then(|helper| helper.feature(at)).unwrap_or(own)
            }
        };
        let (first, depth) = (self.tasks.len(), self.trail.len());
        for (side, cells) in [game.row, other].into_iter().enumerate() {
            let (passing, n_before) = (self.shares[column as usize][side], self.tasks.len());
            if passing == 0.0 {
                continue;
            }
            next_steps(game, step, column, cells[column as usize], |step, share| {
                match self.tasks[first..n_before].iter_mut().find(|task| task.step == step) {
                    Some(task) => task.shares[side] = passing * share,
                    None => {
                        let mut shares = [0.0; 2];
                        shares[side] = passing * share;
                        self.tasks.push(Task { step, depth, column, shares });
                    }
                }
            })?;
        }
        Ok(())
    }

    fn end(&mut self, game: &Game, node: u32, out: &mut [f64]) -> Result<()> {
        // A column on which the rows agree is only a factor of the others' credits.
        let mut common = 1.0;
        self.parting.clear();
        for &(column, _) in self.trail.iter().filter(|(_, old)| *old == WHOLE) {
            match self.shares[column as usize] {
                [o, z] if o == z => common *= o,
                _ => self.parting.push((column, 0.0)),
            }
        }
        let n_points = self.parting.len().div_ceil(2);
        let rule = &mut ensure_len(&mut self.rules, n_points + 1)?[n_points];
        if rule.len() != n_points {
            *rule = gauss_legendre(n_points);
        }
        for point in rule {
            let chance = |column: u32| {
                let [o, z] = self.shares[column as usize];
                (point.t * o + point.u * z).max(f64::MIN_POSITIVE)
            };
            let reach = self.parting.iter().fold(point.weight, |all, it| all * chance(it.0));
            self.parting.iter_mut().for_each(|(column, sum)| *sum += reach / chance(*column));
        }
        game.visit_vote(node, |place, value| {
            for &(column, integral) in &self.parting {
                let [o, z] = self.shares[column as usize];
                *game.credit(out, column, place) += value * (common * (o - z) * integral);
            }
        });
        Ok(())
    }
}

fn boxed<'a>(game: &Game<'a>, node: u32) -> &'a Split {
    game.tree.boxed(node).expect("only boxed splits are unfolded")
}

/// Calls `go` with each step that follows `step` for a row with this cell in the step's column, and
/// with the share of the row that takes it. Together these steps are [`Split::route`].
fn next_steps(
    game: &Game,
    step: Step,
    column: u32,
    cell: f64,
    mut go: impl FnMut(Step, f64),
) -> Result<()> {
    let child = |node: u32, branch: u32| Step::Node(boxed(game, node).children.start + branch);
    let next = match step {
        Step::Halt(_) => return Ok(()),
        Step::Node(node) => match game.exit(node, cell) {
            Exit::Child(child) => Step::Node(child),
            Exit::Halt => Step::Halt(node),
            Exit::Unsettled(Split { unknown: Unknown::Combine(shares), .. }) => {
                for (branch, &share) in (0..).zip(shares).filter(|(_, share)| **share > 0.0) {
                    let is_linear = share == 1.0 || game.model.voting == Voting::Soft;
                    require(is_linear, "voting", SettingProblem::HardVoteOnDividedRow)?;
                    go(child(node, branch), share);
                }
                return Ok(());
            }
            Exit::Unsettled(Split { unknown: Unknown::Infer(_), .. }) => {
                Step::Helper { node, at: 0 }
            }
            Exit::Unsettled(_) => Step::Surrogate { node, rule: 0 },
        },
        Step::Surrogate { node, rule } => {
            let Unknown::Surrogates(rules, otherwise) = &boxed(game, node).unknown else {
                unreachable!("the split has surrogates")
            };
            match rules.get(rule).map(|rule| rule.branch(|_| cell)) {
                Some(Some(branch)) => child(node, branch),
                Some(None) => Step::Surrogate { node, rule: rule + 1 },
                None => otherwise.map_or(Step::Halt(node), |branch| child(node, branch)),
            }
        }
        Step::Helper { node, at } => {
            let Split { feature, test, unknown: Unknown::Infer(otherwise), .. } = boxed(game, node)
            else {
                unreachable!("the split infers")
            };
            let (helper, is_alone) = (game.model.helpers.0.get(feature), Cell::new(true));
            let read = |read: u32| {
                is_alone.update(|is_alone| is_alone && read == column);
                cell
            };
            let below = helper.and_then(|helper| helper.step(at, &read, &Helpers::default()));
            // Training never gives a helper surrogates of its own, but a model file could.
            require(is_alone.get(), "missing", SettingProblem::TooManyStandIns)?;
            match below {
                Some(at) => Step::Helper { node, at },
                None => {
                    let inferred = helper.map_or(f64::NAN, |helper| helper.inferred(at));
                    child(node, test.branch(inferred).unwrap_or(*otherwise))
                }
            }
        }
    };
    go(next, 1.0);
    Ok(())
}
