//! Training data, as the engine reads it.

mod column;
mod rank;
mod targets;

pub(crate) use column::{Column, Scale, encode_columns};
pub(crate) use rank::{Ranker, midpoint};
pub(crate) use targets::Targets;

use crate::error::Result;
use crate::memory::{filled, gather, probe};
use crate::parallel::Job;
use crate::settings::{Missing, Partition, TreeSettings};
use crate::table::Table;
use crate::ties::{TIE, heaviest};
use crate::tree::Helpers;

/// A training row, or a fraction of one, at a node. It is moved at every split, so it stays small.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Sample {
    pub weight: f64,
    pub row: u32,
    /// The class of the first output; 0 for numbers.
    pub class: u32,
}

impl Sample {
    /// The weight if the sample is of this class, and else 0, with no branch.
    #[inline(always)]
    pub fn weight_if(&self, class: u32) -> f64 {
        f64::from_bits(self.weight.to_bits() & u64::from(self.class == class).wrapping_neg())
    }
}

pub(crate) fn total_weight(samples: &[Sample]) -> f64 {
    samples.iter().map(|sample| sample.weight).sum()
}

/// Everything that stays fixed while one tree grows.
#[derive(Clone, Copy)]
pub(crate) struct Training<'a> {
    pub table: Table<'a>,
    pub columns: &'a [Column],
    /// The table's row for each row of the columns, if they hold only some.
    pub table_rows: Option<&'a [u32]>,
    /// A second copy of wide columns, with each row's codes side by side. Usually empty.
    pub by_row: &'a [Column],
    pub targets: &'a Targets,
    pub settings: &'a TreeSettings,
    pub helpers: &'a Helpers,
    pub job: &'a Job<'a>,
    /// What a sample's weight of 1 stands for.
    pub weight_unit: f64,
    /// The column that a helper tree predicts, and so must not test.
    pub hidden: Option<u32>,
    /// Whether spare threads should share this tree's subtrees.
    pub parallel: bool,
    /// A node with no more risk than this would be pruned anyway.
    pub prunable_risk: f64,
    /// Whether the tree serves cross-validation, where rpart routes gaps a little differently.
    pub is_fold: bool,
    /// Whether columns compete by Gini or squared error alone, so that several can be tried at once.
    pub is_plain: bool,
    pub has_levels_or_missing: bool,
    /// By row, its weight before any split divided it. Empty if none ever does.
    pub whole_weights: &'a [f64],
    pub root_rows: usize,
    pub root_weight: f64,
}

impl<'a> Training<'a> {
    /// The columns of up to four features, the last repeated if need be.
    #[inline(always)]
    pub fn lanes(&self, features: &[u32]) -> [&'a Column; 4] {
        let column = |lane: usize| &self.columns[features[lane.min(features.len() - 1)] as usize];
        [column(0), column(1), column(2), column(3)]
    }

    #[inline]
    pub fn table_row(&self, row: u32) -> u32 {
        self.table_rows.map_or(row, |rows| rows[row as usize])
    }

    /// Whether the columns lie apart and outgrow the cache, so that prefetching pays.
    #[inline]
    pub fn is_uncached(&self) -> bool {
        let codes = &self.columns[0].codes;
        self.columns.len() * codes.len() > 1 << 20
            && !codes.is_interleaved()
            && !self.table.is_sparse()
    }

    #[inline]
    pub fn min_leaf_weight(&self) -> f64 {
        self.settings.min_weight_fraction_leaf * self.root_weight
    }

    /// Whether a split's gain meets `min_impurity_decrease`.
    #[inline]
    pub fn suffices(&self, gain: f64) -> bool {
        let least = self.settings.min_impurity_decrease;
        least == 0.0 || gain >= self.targets.measure.scaled(least) * self.root_weight * (1.0 - TIE)
    }

    /// Whether a sample may be a fraction of a row.
    #[inline]
    pub fn has_fractions(&self) -> bool {
        matches!(self.settings.missing, Missing::Staged(_, Partition::Fractional, _))
    }

    /// How much of its row a sample is.
    #[inline]
    pub fn share(&self, sample: &Sample) -> f64 {
        self.whole_weights.get(sample.row as usize).map_or(1.0, |whole| sample.weight / whole)
    }

    /// What `whole_weights` must be for a tree whose root has these samples.
    pub fn whole_weights_of(&self, root: &[Sample]) -> Result<Vec<f64>> {
        if !self.has_fractions() {
            return Ok(Vec::new());
        }
        let mut weights = filled(0.0, self.table.n_rows())?;
        root.iter().for_each(|sample| weights[sample.row as usize] = sample.weight);
        Ok(weights)
    }

    #[inline]
    pub fn cell(&self, row: u32, feature: u32) -> f64 {
        self.table.get(self.table_row(row) as usize, feature as usize)
    }

    /// The value that a column's helper tree predicts for a row; NaN if it has no helper.
    pub fn infer(&self, row: u32, feature: u32) -> f64 {
        self.helpers.infer(feature, &|other| self.cell(row, other))
    }

    /// The weighted mean or mode of the samples that know a column; NaN if none does.
    pub fn fill_value(&self, samples: &[Sample], feature: u32) -> Result<f64> {
        let cells = samples.iter().map(|sample| (self.cell(sample.row, feature), sample.weight));
        let known = cells.filter(|(cell, _)| !cell.is_nan());
        if let Scale::Levels = self.columns[feature as usize].scale {
            let mut known = gather(known, samples.len())?;
            probe(size_of_val(&known[..]))?; // for the sort
            known.sort_by(|a, b| a.0.total_cmp(&b.0));
            let levels = known.chunk_by(|a, b| a.0 == b.0);
            let weighed = levels.map(|rows| (rows[0].0, rows.iter().map(|row| row.1).sum::<f64>()));
            return Ok(heaviest(weighed).unwrap_or(f64::NAN));
        }
        let (mut sum, mut weight, mut low, mut high) = (0.0, 0.0, f64::NAN, f64::NAN);
        for (cell, cell_weight) in known {
            (sum, weight) = (sum + cell * cell_weight, weight + cell_weight);
            (low, high) = (low.min(cell), high.max(cell));
        }
        // Rounding or overflow must not carry the mean outside the values.
        Ok((sum / weight).max(low).min(high))
    }
}
