//! The rules that make a node a leaf before it is searched.

use crate::settings::TreeSettings;
use crate::settings::rules::C45_EPSILON;
use crate::train::context::Training;
use crate::tree::Summary;

/// Whether a node passes every rule. Small nodes are held only to [`has_room`].
#[inline(always)]
pub(crate) fn may_split(training: &Training<'_>, node: &Summary, depth: usize) -> bool {
    let (settings, measure) = (training.settings, training.targets.measure);
    let size = if settings.algorithm.counts_weight_as_rows() { node.weight } else { node.rows };
    has_room(settings, size, depth)
        && settings.algorithm.least_risk().is_none_or(|least| measure.risk(node) >= least)
        && (settings.min_impurity == 0.0 || node.impurity > measure.scaled(settings.min_impurity))
        && (!training.paths.stops_if_prunable || measure.risk(node) > training.role.prunable_risk)
}

/// Whether a node is large enough to split, and not too deep.
#[inline(always)]
pub(super) fn has_room(settings: &TreeSettings, size: f64, depth: usize) -> bool {
    let least = settings.min_samples_split.max(settings.min_samples_leaf.saturating_mul(2));
    size >= least as f64 - C45_EPSILON && settings.max_depth.is_none_or(|most| depth < most)
}
