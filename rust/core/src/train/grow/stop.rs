//! The rules that make a node a leaf before it is searched.

use crate::settings::TreeSettings;
use crate::settings::rules::C45_EPSILON;
use crate::train::data::Training;
use crate::tree::Summary;

#[inline(always)]
pub(super) fn may_split(training: &Training<'_>, node: &Summary, depth: usize) -> bool {
    let (settings, measure) = (training.settings, training.targets.measure);
    let size = if settings.algorithm.counts_weight_as_rows() { node.weight } else { node.rows };
    has_room(settings, size, depth)
        && settings.algorithm.least_risk().is_none_or(|least| measure.risk(node) >= least)
        && (settings.min_impurity == 0.0 || node.impurity > measure.scaled(settings.min_impurity))
        && (training.prunable_risk == 0.0 || measure.risk(node) > training.prunable_risk)
}

/// Whether [`may_split`] asks more than [`has_room`] does.
pub(super) fn needs_summary(training: &Training<'_>) -> bool {
    let settings = training.settings;
    !settings.algorithm.is_standard()
        || settings.min_impurity != 0.0
        || training.prunable_risk != 0.0
}

/// Whether a node is large enough to split, and not too deep.
#[inline(always)]
pub(super) fn has_room(settings: &TreeSettings, size: f64, depth: usize) -> bool {
    let least = settings.min_samples_split.max(settings.min_samples_leaf.saturating_mul(2));
    size >= least as f64 - C45_EPSILON && settings.max_depth.is_none_or(|most| depth < most)
}
