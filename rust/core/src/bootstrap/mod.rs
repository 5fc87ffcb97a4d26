//! Each tree's draws. They follow from its seed, so they are drawn again and never stored.

mod even;
mod ordinary;

use serde::Deserialize;

use crate::dataset::{Weights, count_groups};
use crate::error::{Error, Result, require};
use crate::memory::{collect, filled, reserved};
use crate::parallel::{Job, Runner};
use even::Even;
use ordinary::Ordinary;

/// How each tree's rows are drawn. The default is the ordinary bootstrap.
///
/// Where the rows have [groups](crate::Dataset::groups), a draw is of a whole group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Bootstrap {
    /// The number of draws; `None` for [`Sampler::full_size`].
    pub n_draws: Option<u32>,
    /// Whether the drawn rows are reweighted so that each class weighs the same.
    pub balances_classes: bool,
    /// Whether a row that is heavy enough to be drawn by most trees is kept out of a third of them,
    /// and drawn more often by the rest. Without this it has no honest out-of-bag prediction.
    /// Draws that were stored without this field were made without it.
    #[serde(default)]
    pub rests_heavy_rows: bool,
    /// Whether a tree draws nothing twice.
    #[serde(default)]
    pub without_replacement: bool,
    /// How the draws are divided among the classes; `None` leaves that to chance.
    #[serde(default)]
    pub strata: Option<Strata>,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self {
            n_draws: None,
            balances_classes: false,
            rests_heavy_rows: true,
            without_replacement: false,
            strata: None,
        }
    }
}

/// How many of a tree's draws each class gets. It always gets one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strata {
    /// Its share of the rows or groups, rounded by largest remainder.
    Proportional,
    /// As many as every other, rounded down.
    Balanced,
}

/// The rows that a [`Sampler`] draws from. Each list has one value per row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Population<'a> {
    /// The number of rows.
    pub n_rows: usize,
    /// As [`Dataset::weights`](crate::Dataset::weights).
    pub weights: Option<&'a [f64]>,
    /// As [`Dataset::groups`](crate::Dataset::groups).
    pub groups: Option<&'a [u32]>,
    /// Class positions. Only [`Bootstrap::strata`] needs them.
    pub classes: Option<&'a [u32]>,
}

#[derive(Clone, Debug)]
enum Scheme {
    Ordinary(Ordinary),
    Even(Even),
}

/// Draws rows.
#[derive(Clone, Debug)]
pub struct Sampler {
    scheme: Scheme,
    n_rows: usize,
    full_size: usize,
    balances_classes: bool,
    groups: Option<Vec<u32>>,
}

impl Sampler {
    /// With the settings and the rows of a fit, a sampler draws the same rows as the fit did.
    ///
    /// # Errors
    /// [`Error::Setting`] if it would draw no row or more than there are, if the weights or groups
    /// are unusable, or if strata lack classes or divide a group.
    pub fn new(bootstrap: Bootstrap, rows: Population<'_>) -> Result<Self> {
        let Population { n_rows, groups, .. } = rows;
        require(
            bootstrap.n_draws != Some(0) && n_rows > 0,
            "n_draws",
            "must draw at least one row",
        )?;
        let weights = Weights::new(rows.weights, n_rows)?;
        let is_ordinary =
            groups.is_none() && !bootstrap.without_replacement && bootstrap.strata.is_none();
        let (full_size, scheme) = if is_ordinary {
            (n_rows, Scheme::Ordinary(Ordinary::new(bootstrap, n_rows, weights.values)))
        } else {
            let n_units = groups.map_or(Ok(n_rows), |groups| count_groups(groups, n_rows))?;
            let even = Even::new(bootstrap, rows, n_units, &weights)?;
            (even.full_size, Scheme::Even(even))
        };
        let groups = groups.map(|groups| collect(groups.iter().copied())).transpose()?;
        Ok(Self { scheme, n_rows, full_size, balances_classes: bootstrap.balances_classes, groups })
    }

    /// The default number of draws: one for each row or group, or under [`Strata::Balanced`] as
    /// many for each class as the rarest has. Only the ordinary bootstrap counts the weightless.
    pub fn full_size(&self) -> usize {
        self.full_size
    }

    /// The rows that the tree of this seed draws, with repeats. The ordinary bootstrap gives them
    /// in the order of its draws, and any other in ascending order.
    pub fn draws(&self, seed: u32) -> Result<Vec<u32>> {
        if let Scheme::Ordinary(ordinary) = &self.scheme {
            return collect(ordinary.draws(seed)?.map(|row| row as u32));
        }
        let counts = self.count_draws(seed)?;
        let mut rows = reserved(counts.iter().map(|&count| count as usize).sum())?;
        for (row, &count) in (0..).zip(&counts) {
            rows.extend(std::iter::repeat_n(row, count as usize));
        }
        Ok(rows)
    }

    /// Whether the drawn rows are to be reweighted so that each class weighs the same.
    pub(crate) fn balances_classes(&self) -> bool {
        self.balances_classes
    }

    /// Whether weights are the chances of the draw. If not, a drawn row must keep its weight.
    pub(crate) fn draws_by_weight(&self) -> bool {
        matches!(self.scheme, Scheme::Ordinary(_))
    }

    /// How often a tree draws each row.
    pub(crate) fn count_draws(&self, seed: u32) -> Result<Vec<u32>> {
        match (&self.scheme, &self.groups) {
            (Scheme::Ordinary(ordinary), _) => {
                let mut counts = filled(0, self.n_rows)?;
                ordinary.draws(seed)?.for_each(|row| counts[row] += 1);
                Ok(counts)
            }
            (Scheme::Even(even), None) => even.count_draws(seed),
            (Scheme::Even(even), Some(groups)) => {
                let counts = even.count_draws(seed)?;
                collect(groups.iter().map(|&group| counts[group as usize]))
            }
        }
    }

    /// Which rows the trees of these seeds drew. The seeds are
    /// [`ForestSettings::seeds`](crate::ForestSettings::seeds).
    pub fn bags(&self, seeds: &[u32], runner: &mut Runner<'_>) -> Result<Bags> {
        runner.run(3.0 * self.n_rows as f64 * seeds.len() as f64, |job| self.bags_in(seeds, job))
    }

    pub(crate) fn bags_in(&self, seeds: &[u32], job: &Job) -> Result<Bags> {
        let drawn = job.map(seeds, |(): &mut (), &seed| {
            let mut bits = filled(0u64, self.n_rows.div_ceil(64))?;
            if let Scheme::Ordinary(ordinary) = &self.scheme {
                ordinary.draws(seed)?.for_each(|row| bits[row / 64] |= 1 << (row % 64));
            } else {
                for (row, count) in self.count_draws(seed)?.into_iter().enumerate() {
                    bits[row / 64] |= u64::from(count > 0) << (row % 64);
                }
            }
            Ok(bits)
        })?;
        let groups = self.groups.as_ref().map(|groups| collect(groups.iter().copied()));
        Ok(Bags { n_rows: self.n_rows, drawn, groups: groups.transpose()? })
    }
}

/// Which rows each tree drew, one bit for each.
#[derive(Clone, Debug)]
pub struct Bags {
    n_rows: usize,
    drawn: Vec<Vec<u64>>,
    groups: Option<Vec<u32>>,
}

impl Bags {
    /// The number of trees and of rows.
    pub fn shape(&self) -> (usize, usize) {
        (self.drawn.len(), self.n_rows)
    }

    /// Whether a tree never drew a row.
    #[inline]
    pub fn is_out(&self, tree: usize, row: usize) -> bool {
        self.drawn[tree][row / 64] >> (row % 64) & 1 == 0
    }

    /// Each row's group, if the trees drew groups. A group is out of a bag as a whole.
    pub fn groups(&self) -> Option<&[u32]> {
        self.groups.as_deref()
    }

    /// Refuses bags that were not drawn for this many trees and rows.
    pub(crate) fn check(&self, n_trees: usize, n_rows: usize) -> Result<()> {
        match self.shape() == (n_trees, n_rows) {
            true => Ok(()),
            false => Err(Error::input("The bags belong to another forest or table")),
        }
    }
}
