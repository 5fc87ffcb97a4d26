//! Picks a node's split from its columns' candidates.

use super::Candidate;
use crate::settings::{Algorithm, Criterion, Evaluate};
use crate::train::data::{Column, Scale, Training};
use crate::tree::Summary;

/// Weka's tolerance on weights and on gains per unit of weight. It also absorbs the rounding of
/// fractional row counts everywhere.
pub(crate) const C45_EPSILON: f64 = 1e-6;

/// The share of a node's impurity by which a later cut must win, in scikit-learn's preset.
pub(super) const TOLERANCE: f64 = 1e-11;

pub(super) struct Chooser {
    /// A later cut must gain this much more to replace an earlier one.
    pub tolerance: f64,
    /// A cut must gain more than this to be worth offering.
    pub to_beat: f64,
    /// No column can gain more than this.
    ceiling: f64,
    weight: f64,
    best: Option<Candidate>,
    /// Every candidate, where the choice depends on them all.
    all: Option<Vec<Candidate>>,
}

impl Chooser {
    #[inline(always)]
    pub fn new(training: &Training<'_>, node: &Summary) -> Self {
        let (settings, impurity) = (training.settings, node.impurity * node.weight);
        let (tolerance, to_beat) = match settings.algorithm {
            Algorithm::Standard => (TOLERANCE * impurity, f64::NEG_INFINITY),
            Algorithm::Id3 => (1e-9 * node.weight, 1e-6 * node.weight),
            Algorithm::C45 => (C45_EPSILON * node.weight, C45_EPSILON * node.weight),
            Algorithm::Cart => (1e-9 * impurity, 1e-9 * impurity),
        };
        let is_rescaled = settings.missing.evaluate() == Some(Evaluate::Ignore);
        let ceiling = if is_rescaled { f64::INFINITY } else { impurity };
        let all = (training.targets.measure.criterion == Criterion::GainRatio).then(Vec::new);
        Self { tolerance, to_beat, ceiling, weight: node.weight, best: None, all }
    }

    pub fn wants_ratios(&self) -> bool {
        self.all.is_some()
    }

    /// Whether the best candidate so far is perfect, so that no column can replace it.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.best.is_some() && self.to_beat >= self.ceiling
    }

    #[inline(always)]
    pub fn offer(&mut self, candidate: Candidate) {
        if let Some(all) = &mut self.all {
            all.push(candidate);
        } else if self
            .best
            .as_ref()
            .is_none_or(|best| candidate.merit > best.merit + self.tolerance)
        {
            self.to_beat = self.to_beat.max(candidate.merit + self.tolerance);
            self.best = Some(candidate);
        }
    }

    #[inline(always)]
    pub fn winner(self, training: &Training<'_>) -> Option<Candidate> {
        match self.all {
            None => self.best,
            Some(all) => best_ratio(all, training, self.weight, self.tolerance),
        }
    }
}

/// The best gain ratio among the candidates of at least average gain.
fn best_ratio(
    all: Vec<Candidate>,
    training: &Training<'_>,
    weight: f64,
    tolerance: f64,
) -> Option<Candidate> {
    let is_c45 = training.settings.algorithm == Algorithm::C45;
    // C4.5 keeps columns with very many levels out of the average, unless there are no others.
    let is_wide = |column: &Column| {
        let threshold = 0.3 * training.root_rows as f64 - C45_EPSILON;
        is_c45 && !matches!(column.scale, Scale::Ranks) && f64::from(column.gap) >= threshold
    };
    let all_wide = training.columns.iter().all(is_wide);
    let averaged =
        all.iter().filter(|c| all_wide || !is_wide(&training.columns[c.feature as usize]));
    let (sum, count) = averaged.fold((0.0, 0.0), |(sum, count), c| (sum + c.merit, count + 1.0));
    let (slack, margin, mut to_beat) = match is_c45 {
        true => (1e-3 * weight, C45_EPSILON, C45_EPSILON),
        false => (tolerance, 1e-11, f64::NEG_INFINITY),
    };
    let mut best = None;
    for candidate in all.into_iter().filter(|c| c.merit >= sum / count - slack) {
        let information = candidate.split_information * weight;
        let is_negligible = information < if is_c45 { C45_EPSILON } else { f64::MIN_POSITIVE };
        let ratio = if is_negligible { 0.0 } else { candidate.merit / information };
        if ratio > to_beat {
            (best, to_beat) = (Some(candidate), ratio + margin);
        }
    }
    best
}
