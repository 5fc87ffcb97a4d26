//! Refuses settings that are out of range, or have no meaning together.

use super::{
    Binning, Branching, Criterion, Folds, Missing, Partition, Predict, Pruning, TreeSettings,
};
use crate::error::{Result, SettingProblem, require};
use crate::schema::{Schema, Target};

const MAX_BINS: usize = 1 << 16;

pub(crate) fn check_shrinkage(shrinkage: f64, criterion: Criterion) -> Result<()> {
    require(
        (0.0..f64::INFINITY).contains(&shrinkage),
        "shrinkage",
        "must be finite, and at least 0",
    )?;
    let blends = shrinkage == 0.0 || criterion.is_additive();
    require(blends, "shrinkage", "must be 0 under absolute error, since medians cannot be blended")
}

impl TreeSettings {
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        self.check_ranges()?;
        self.check_target(&schema.target)?;
        self.check_monotonic(schema)?;
        check_shrinkage(self.shrinkage, self.criterion)?;
        let is_free = self.shrinkage == 0.0 || !self.is_monotonic();
        require(is_free, "shrinkage", "must be 0 under monotonic_cst, which it could break")?;
        let multiway = self.branching == Branching::Multiway;
        require(
            !(multiway && matches!(self.missing, Missing::Surrogate(_))),
            "missing",
            SettingProblem::SurrogatesWithMultiway,
        )?;
        require(
            !multiway || self.criterion.is_additive(),
            "branching",
            SettingProblem::AbsoluteErrorWithMultiway,
        )?;
        require(
            !matches!(self.missing, Missing::Staged(_, partition, Predict::Branch) if partition != Partition::Branch),
            "missing",
            SettingProblem::NoBranchForMissing,
        )
    }

    fn check_ranges(&self) -> Result<()> {
        let at_least = |value: Option<usize>, least: usize, name| {
            let problem = SettingProblem::Other(format!("must be at least {least}"));
            require(value.is_none_or(|n| n >= least), name, problem)
        };
        at_least(self.max_features, 1, "max_features")?;
        at_least(self.max_depth, 1, "max_depth")?;
        at_least(self.max_leaf_nodes, 2, "max_leaf_nodes")?;
        at_least(Some(self.min_samples_split), 2, "min_samples_split")?;
        at_least(Some(self.min_samples_leaf), 1, "min_samples_leaf")?;
        let max_bins = self.binning.and_then(|binning| match binning {
            Binning::Quantile(bins) | Binning::Uniform(bins) => Some(bins),
            Binning::Mdl(bins) => bins,
        });
        let bins_in_range = max_bins.is_none_or(|bins| (2..=MAX_BINS).contains(&bins));
        require(bins_in_range, "binning", SettingProblem::BinCount { most: MAX_BINS })?;
        require(self.min_impurity >= 0.0, "min_impurity", "must be at least 0")?;
        require(self.min_impurity_decrease >= 0.0, "min_impurity_decrease", "must be at least 0")?;
        require(self.ccp_alpha >= 0.0, "ccp_alpha", "must be at least 0")?;
        let fraction_in_range = (0.0..=0.5).contains(&self.min_weight_fraction_leaf);
        require(fraction_in_range, "min_weight_fraction_leaf", "must be between 0 and 0.5")?;
        match self.pruning {
            Some(Pruning::ErrorBased { confidence, .. }) => {
                require(confidence > 0.0 && confidence <= 0.5, "confidence", "must be in (0, 0.5]")
            }
            Some(Pruning::ReducedError { fraction }) => {
                require(fraction > 0.0 && fraction < 1.0, "fraction", "must be between 0 and 1")
            }
            Some(Pruning::CostComplexity { cp, ref folds, .. }) => {
                require(cp.is_finite(), "cp", "must be a finite number")?;
                require(!matches!(folds, Some(Folds::Count(0 | 1))), "folds", "must be at least 2")
            }
            None => Ok(()),
        }
    }

    fn check_target(&self, target: &Target) -> Result<()> {
        let (classifies, single) = (target.classifies(), target.n_outputs() == 1);
        require(
            self.criterion.classifies() == classifies,
            "criterion",
            if classifies { "must measure classes" } else { "must measure numbers" },
        )?;
        require(
            single || self.criterion != Criterion::Misclassification,
            "criterion",
            SettingProblem::MisclassificationWithSeveralOutputs,
        )?;
        require(
            (single && classifies) || !matches!(self.binning, Some(Binning::Mdl(_))),
            "binning",
            SettingProblem::MdlWithoutClasses,
        )?;
        require(
            (single && classifies) || !matches!(self.pruning, Some(Pruning::ErrorBased { .. })),
            "pruning",
            SettingProblem::ErrorBasedWithoutClasses,
        )
    }

    fn check_monotonic(&self, schema: &Schema) -> Result<()> {
        let (directions, n_features) = (&self.monotonic_cst, schema.features.len());
        let check = |valid, problem: SettingProblem| require(valid, "monotonic_cst", problem);
        check(
            directions.is_empty() || directions.len() == n_features,
            SettingProblem::Other(format!(
                "has {} entries, but the table has {n_features} columns",
                directions.len()
            )),
        )?;
        check(directions.iter().all(|d| (-1..=1).contains(d)), "must hold only -1, 0 or 1".into())?;
        if !self.is_monotonic() {
            return Ok(());
        }
        let target = &schema.target;
        check(target.n_outputs() == 1, "is not supported with several outputs".into())?;
        check(target.width() <= 2, "is not supported with more than two classes".into())?;
        for (feature, &direction) in schema.features.iter().zip(directions) {
            if direction != 0 && feature.unordered_levels().is_some_and(|own| !own.is_empty()) {
                let column = feature.name.clone();
                return check(false, SettingProblem::MonotonicWithoutOrder { column });
            }
        }
        check(self.missing.evaluate().is_none(), SettingProblem::MonotonicWithMissing)?;
        check(self.branching == Branching::Binary, SettingProblem::MonotonicWithMultiway)?;
        check(
            !matches!(self.pruning, Some(Pruning::ErrorBased { .. })),
            SettingProblem::MonotonicWithErrorBased,
        )
    }
}
