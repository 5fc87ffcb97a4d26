//! Breiman's out-of-bag permutation importance.
//!
//! A tree's out-of-bag rows are shuffled into a *ring*. To permute a *group* of columns, which is
//! most often one column, each row borrows those cells from the next row in the ring, its *donor*.
//! The group's importance is the rise in the tree's loss.
//!
//! Walking every row again for every group would mostly repeat the same path. So each row is
//! walked once with its own cells. Wherever the donor's cell would take the other branch, the walk
//! leaves a *stray*: a new walk from that point, which borrows that column's group. A group with no
//! stray leads to the same leaf, and its rise is 0.
//!
//! `ring` finds where the walks end, and `tally` turns their predictions into rises.

mod auc;
mod ring;
mod tally;
mod traverse;

use ring::RingScratch;
use serde::Deserialize;
use tally::Tally;

use crate::bootstrap::Bags;
use crate::dataset::Labelled;
use crate::error::{Error, Result};
use crate::memory::filled;
use crate::model::{Model, Voting};
use crate::parallel::Runner;
use crate::random::{Purpose, Random, tree_seeds};

/// How a tree's predictions are judged. Several outputs count equally.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scoring {
    /// The share of the rows whose class is not the winner.
    ErrorRate,
    /// The mean of the classes' error rates.
    BalancedErrorRate,
    /// Half the squared distance from the probabilities to the true class, which is 0 to 1.
    Brier,
    /// The mean of the classes' Brier scores.
    BalancedBrier,
    /// One minus the area under the ROC curve: the mean of each class's against the rest.
    Auc,
    /// Mean squared error.
    Mse,
    /// Mean absolute error.
    Mae,
}

impl Scoring {
    fn classifies(self) -> bool {
        !matches!(self, Self::Mse | Self::Mae)
    }

    /// Whether each class counts once, rather than each row.
    fn is_balanced(self) -> bool {
        matches!(self, Self::BalancedErrorRate | Self::BalancedBrier | Self::Auc)
    }
}

/// What [`Model::permutation_importances`] shuffles, and how it judges the harm.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Shuffles<'a> {
    /// The loss whose rise is measured.
    pub scoring: Scoring,
    /// Sets the shuffles.
    pub seed: u64,
    /// Each column's group, numbered from 0. A group's columns are shuffled together. With `None`,
    /// each column is its own.
    pub groups: Option<&'a [u32]>,
}

impl Shuffles<'_> {
    /// Shuffles of one column at a time.
    pub fn new(scoring: Scoring, seed: u64) -> Self {
        Self { scoring, seed, groups: None }
    }
}

/// How much shuffling each group of columns raises the trees' out-of-bag loss.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Importances {
    /// The number of groups.
    pub n_groups: usize,
    /// Tree by tree, each group's rise. NaN for a tree that left out fewer than two rows, or under
    /// [`Scoring::Auc`] only one class.
    pub by_tree: Vec<f64>,
    /// Group by group, the rise for each slot: on one class's rows, or in one numeric output. It is
    /// the weighted mean over the trees that can judge the slot, and NaN if none can.
    pub by_slot: Vec<f64>,
}

/// What stays fixed during one [`Model::permutation_importances`].
struct Study<'a> {
    model: &'a Model,
    rows: Labelled<'a>,
    scoring: Scoring,
    groups: Option<&'a [u32]>,
    n_groups: usize,
    /// Whether a tree's probabilities are turned into a vote before they are judged.
    hardens: bool,
}

impl Model {
    /// Measures how much shuffling each column, or group of them, raises each tree's loss on the
    /// training rows that it left out.
    ///
    /// # Errors
    /// [`Error::Input`] if the targets, the bags, the groups or the scoring do not fit the table
    /// and the model.
    pub fn permutation_importances(
        &self,
        rows: Labelled<'_>,
        bags: &Bags,
        shuffles: Shuffles<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Importances> {
        rows.check(&self.schema)?;
        bags.check(self.trees.len(), rows.table.n_rows())?;
        let study = Study::new(self, rows, shuffles)?;
        let (n_rows, n_trees, n_groups) = (rows.table.n_rows(), self.trees.len(), study.n_groups);
        let mut by_tree = filled(f64::NAN, n_trees * n_groups)?;
        let trees = by_tree.chunks_mut(n_groups).zip(tree_seeds(shuffles.seed, n_trees));
        let found = runner.run(100.0 * n_rows as f64 * n_trees as f64, |job| {
            job.map(trees.enumerate(), |scratch: &mut TreeScratch, (tree, (rises, seed))| {
                let TreeScratch { ring, walker, tally } = scratch;
                ring.clear();
                ring.try_reserve(n_rows + 1)?;
                ring.extend((0..n_rows as u32).filter(|&row| bags.is_out(tree, row as usize)));
                if ring.len() < 2 {
                    return Ok(SlotRises::default());
                }
                Random::new(seed.into(), Purpose::Holdout).shuffle(ring);
                tally.start(&study, ring)?;
                // The first row is the last one's donor.
                ring.push(ring[0]);
                walker.walk(&study, &self.trees[tree], ring, tally, job)?;
                tally.finish(&study, rises, job)
            })
        })?;
        Ok(Importances { n_groups, by_tree, by_slot: study.mean_by_slot(&found)? })
    }
}

/// What a thread reuses from tree to tree.
#[derive(Default)]
struct TreeScratch {
    /// The shuffled rows. A row's *place* is its index here.
    ring: Vec<u32>,
    walker: RingScratch,
    tally: Tally,
}

/// One tree's part of [`Importances::by_slot`].
#[derive(Default)]
struct SlotRises {
    /// The slots that the tree can judge.
    judged: Vec<usize>,
    /// The rises that are not 0, with their positions.
    rises: Vec<(usize, f64)>,
}

impl<'a> Study<'a> {
    fn new(model: &'a Model, rows: Labelled<'a>, shuffles: Shuffles<'a>) -> Result<Self> {
        let (Shuffles { scoring, groups, .. }, n_columns) = (shuffles, rows.table.n_columns());
        if scoring.classifies() != model.schema.target.classifies() {
            return Err(Error::input(format!("{scoring:?} cannot score this kind of target")));
        }
        let last = groups.and_then(|groups| groups.iter().max());
        let n_groups = last.map_or(n_columns, |&last| (last as usize).saturating_add(1));
        if n_groups > n_columns || groups.is_some_and(|groups| groups.len() != n_columns) {
            return Err(Error::input(format!(
                "Each of the {n_columns} columns needs a group below {n_columns}"
            )));
        }
        let hardens = model.voting == Voting::Hard
            || matches!(scoring, Scoring::ErrorRate | Scoring::BalancedErrorRate);
        Ok(Self { model, rows, scoring, groups, n_groups, hardens })
    }

    fn mean_by_slot(&self, trees: &[SlotRises]) -> Result<Vec<f64>> {
        let width = self.model.schema.target.width();
        let mut sums = filled(0.0, self.n_groups.saturating_mul(width))?;
        let mut weights = filled(0.0, width)?;
        for (tree, share) in trees.iter().zip(self.model.tree_shares()) {
            tree.judged.iter().for_each(|&slot| weights[slot] += share);
            tree.rises.iter().for_each(|&(at, rise)| sums[at] += share * rise);
        }
        sums.iter_mut().zip(weights.iter().cycle()).for_each(|(sum, weight)| *sum /= weight);
        Ok(sums)
    }
}
