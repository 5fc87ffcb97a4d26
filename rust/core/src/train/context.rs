//! What stays fixed while one tree grows.

use super::data::{Column, Inputs, Sample, Targets, total_weight};
use super::paths::Paths;
use super::role::Role;
use crate::error::Result;
use crate::memory::filled;
use crate::parallel::Job;
use crate::schema::Feature;
use crate::settings::TreeSettings;
use crate::ties::TIE;

/// Every step of training gets one of these. It only borrows, so a step that needs other targets or
/// columns makes a changed copy.
#[derive(Clone, Copy)]
pub(crate) struct Training<'a> {
    pub settings: &'a TreeSettings,
    pub features: &'a [Feature],
    pub inputs: Inputs<'a>,
    pub targets: &'a Targets<'a>,
    /// Each row's group, which pruning holds out as a whole.
    pub groups: Option<&'a [u32]>,
    /// What a sample's weight of 1 stands for.
    pub weight_unit: f64,
    pub role: Role,
    /// Empty until [`Training::rooted`] sets it.
    pub root: Root<'a>,
    /// No fast path is taken until [`Training::rooted`] chooses them.
    pub paths: Paths,
    pub job: &'a Job<'a>,
}

/// The samples that a tree starts from.
#[derive(Clone, Copy, Default)]
pub(crate) struct Root<'a> {
    pub n_rows: usize,
    pub weight: f64,
    /// By row, its weight before any split divided it. Empty if none ever does.
    whole_weights: &'a [f64],
}

impl Root<'_> {
    /// Whether a sample may be a fraction of a row.
    #[inline(always)]
    pub fn has_fractions(&self) -> bool {
        !self.whole_weights.is_empty()
    }

    /// How much of its row a sample is.
    #[inline]
    pub fn share(&self, sample: &Sample) -> f64 {
        self.whole_weights.get(sample.row as usize).map_or(1.0, |whole| sample.weight / whole)
    }
}

impl<'a> Training<'a> {
    /// The context of the tree whose root has these samples. `whole_weights` is an empty list to
    /// hold what [`Root::share`] needs.
    pub fn rooted(self, samples: &[Sample], whole_weights: &'a mut Vec<f64>) -> Result<Self> {
        if self.settings.missing.makes_fractions() {
            *whole_weights = filled(0.0, self.inputs.table.n_rows())?;
            samples.iter().for_each(|sample| whole_weights[sample.row as usize] = sample.weight);
        }
        let root = Root { n_rows: samples.len(), weight: total_weight(samples), whole_weights };
        Ok(Self { root, paths: self.choose_paths(), ..self })
    }

    /// The fast paths that a tree with this context may take.
    pub fn choose_paths(&self) -> Paths {
        Paths::choose(self.settings, &self.inputs, self.targets, self.role)
    }

    /// The same context, with other codes for the same rows.
    pub fn with_columns(self, columns: &'a [Column]) -> Self {
        Self { inputs: Inputs { columns, ..self.inputs }, ..self }
    }

    /// The least weight that a branch may get.
    #[inline]
    pub fn min_leaf_weight(&self) -> f64 {
        self.settings.min_weight_fraction_leaf * self.root.weight
    }

    /// Whether a split's gain meets `min_impurity_decrease`.
    #[inline]
    pub fn suffices(&self, gain: f64) -> bool {
        let least = self.settings.min_impurity_decrease;
        least == 0.0 || gain >= self.targets.measure.scaled(least) * self.root.weight * (1.0 - TIE)
    }
}
