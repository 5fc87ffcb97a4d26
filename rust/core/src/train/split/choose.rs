//! What the searches find, and how the best is kept: a column's among its cuts, and a node's among
//! its columns.
//!
//! In both, a later entry must win by a tolerance. So ties go to the first, and not to rounding.

use crate::settings::Evaluate;
use crate::settings::rules::RatioRules;
use crate::ties::TIE;
use crate::train::context::Training;
use crate::train::data::{Column, Scale};
use crate::tree::Summary;

/// How a column divides a node's known rows.
pub(crate) enum Cut {
    /// Codes up to this go left. The threshold lies between the neighbouring values.
    Code(u32),
    /// Values up to this go left. It was drawn, or fell beside a substituted value.
    Value(f64),
    /// `(level, goes right)` for each level present.
    Subset(Vec<(u32, bool)>),
    /// One branch per level or bin.
    Multiway,
}

/// The best split of one column.
pub(crate) struct Candidate {
    pub feature: u32,
    pub cut: Cut,
    /// The branch that missing values learnt, or else the heaviest.
    pub missing_branch: u32,
    pub gain: f64,
    /// The gain, less the level penalty.
    pub merit: f64,
    /// Only computed for the gain ratio.
    pub split_information: f64,
}

/// A cut that has been scored.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    /// Codes up to this go left.
    pub code: u32,
    pub gain: f64,
    pub left_weight: f64,
}

impl Found {
    #[inline(always)]
    pub fn heavier_side(&self, weight: f64) -> u32 {
        heavier_side(self.left_weight, weight)
    }
}

/// Keeps the best of one column's cuts.
pub(crate) struct BestCut {
    /// A cut must gain more than this. It starts from what other columns have reached.
    pub to_beat: f64,
    pub tolerance: f64,
    pub found: Option<Found>,
    /// If set, no cut is skipped, and those within the limits are counted here, for C4.5.
    pub n_cuts: Option<u32>,
}

impl BestCut {
    #[inline(always)]
    pub fn new(to_beat: f64, tolerance: f64) -> Self {
        Self { to_beat, tolerance, found: None, n_cuts: None }
    }

    #[inline(always)]
    pub fn offer(&mut self, code: u32, gain: f64, left_weight: f64) {
        if gain > self.to_beat {
            self.to_beat = gain + self.tolerance;
            self.found = Some(Found { code, gain, left_weight });
        }
    }

    /// Raises the bar to just below `gain`, which a cut is known to reach. Worse cuts can then be
    /// skipped, while an equal one that comes first still wins.
    #[inline(always)]
    pub fn anticipate(&mut self, gain: f64) {
        let just_below = (gain - self.tolerance).min(gain.next_down());
        self.to_beat = if just_below > self.to_beat { just_below } else { self.to_beat };
    }
}

/// The branch with more of `weight`; the second if they are even, as in scikit-learn.
#[inline(always)]
pub(super) fn heavier_side(left_weight: f64, weight: f64) -> u32 {
    u32::from(left_weight < weight * (0.5 + TIE))
}

/// Keeps the best of one node's candidates.
pub(super) struct Chooser {
    /// A later cut must gain this much more to replace an earlier one.
    pub tolerance: f64,
    /// A cut must gain more than this to be worth offering.
    pub to_beat: f64,
    /// No column can gain more than this.
    ceiling: f64,
    weight: f64,
    best: Option<Candidate>,
    /// Every candidate, under the gain ratio, where the choice depends on their average.
    all: Option<Vec<Candidate>>,
}

impl Chooser {
    #[inline(always)]
    pub fn new(training: &Training<'_>, node: &Summary) -> Self {
        let (settings, impurity) = (training.settings, node.impurity * node.weight);
        let tolerance = settings.algorithm.tolerance(node.weight, impurity);
        let to_beat = settings.algorithm.least_gain(node.weight, impurity);
        let is_rescaled = settings.missing.evaluate() == Some(Evaluate::Ignore);
        let ceiling = if is_rescaled { f64::INFINITY } else { impurity };
        let all = training.targets.measure.criterion.ranks_by_ratio().then(Vec::new);
        Self { tolerance, to_beat, ceiling, weight: node.weight, best: None, all }
    }

    /// Keeps every candidate from now on, with its split information.
    pub fn keep_all(&mut self) {
        self.all = Some(Vec::new());
    }

    /// The last candidate that was kept so.
    pub fn last(self) -> Option<Candidate> {
        self.all?.pop()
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
    let rules = training.settings.algorithm.ratio_rules(training.root.n_rows, weight, tolerance);
    let average = average_merit(all.iter(), training, &rules);
    let (mut best, mut to_beat) = (None, rules.least_ratio);
    for candidate in all.into_iter().filter(|c| c.merit >= average - rules.slack) {
        let information = candidate.split_information * weight;
        let is_negligible = information < rules.least_information;
        let ratio = if is_negligible { 0.0 } else { candidate.merit / information };
        if ratio > to_beat {
            (best, to_beat) = (Some(candidate), ratio + rules.margin);
        }
    }
    best
}

/// The average that a candidate must reach under the gain ratio. It is NaN if none counts.
pub(crate) fn average_merit<'a>(
    all: impl Iterator<Item = &'a Candidate>,
    training: &Training<'_>,
    rules: &RatioRules,
) -> f64 {
    let is_wide = |column: &Column| {
        !matches!(column.scale, Scale::Ranks) && f64::from(column.missing_code) >= rules.many_levels
    };
    let all_wide = training.inputs.columns.iter().all(is_wide);
    let averaged = all.filter(|c| all_wide || !is_wide(training.inputs.column(c.feature)));
    let (sum, count) = averaged.fold((0.0, 0.0), |(sum, count), c| (sum + c.merit, count + 1.0));
    sum / count
}
