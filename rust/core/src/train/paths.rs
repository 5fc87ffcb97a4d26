//! Which fast paths a tree takes. This is the only place where its settings decide that.
//!
//! The general path honours every setting: `split/column` searches one column at a time, and
//! `grow/missing` moves the rows. Each fast path does the same job for fewer settings, and never
//! looks at the others. So a setting that is not accounted for here would be silently ignored.

use super::data::{Inputs, Targets};
use super::role::Role;
use crate::settings::{Branching, Splitter, TreeSettings};

/// The fast paths that one tree may take. A path may still pass over a node or a column that it
/// does not suit, such as one with very many classes or levels. The default takes none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Paths {
    /// Columns are searched four at a time, by `split/batch` or `split/random`.
    pub batches: bool,
    /// Small nodes are searched and split in one step, by `split/small` and `grow/small`.
    pub small_nodes: bool,
    /// A small node of two rows is split by the first column that tells them apart.
    pub pairs: bool,
    /// A branch of one row becomes a leaf without being opened.
    pub one_row_leaves: bool,
    /// A sparse column is skipped if a bound on its gain shows that it cannot win.
    pub sparse_bounds: bool,
    /// A node that pruning is sure to cut back is not split at all.
    pub stops_if_prunable: bool,
    /// A two-way split moves its rows within the node's range, by their codes.
    pub partitions_in_place: bool,
    /// A split keeps no summary, since its children's merge into it.
    pub omits_summaries: bool,
    /// A deep subtree copies its rows' codes into a block, which stays in the cache.
    pub row_blocks: bool,
    /// Deep subtrees read a copy of the codes by rows, which all the trees share.
    pub shared_row_copy: bool,
    /// Subtrees grow on several threads.
    pub parallel_subtrees: bool,
}

impl Paths {
    pub fn choose(
        settings: &TreeSettings,
        inputs: &Inputs<'_>,
        targets: &Targets,
        role: Role,
    ) -> Self {
        // There is no `..` here, so that a new field does not compile until it is listed. Either
        // turn off the paths that ignore it, or teach it to them all and list it as `_`.
        let &TreeSettings {
            algorithm,
            criterion,
            splitter,
            branching,
            binning,
            missing,
            max_leaf_nodes,
            min_weight_fraction_leaf,
            min_impurity,
            min_impurity_decrease,
            ref monotonic_cst,
            // Every search applies these.
            level_penalty: _,
            max_features: _,
            min_samples_leaf: _,
            // `stop::has_room` applies these before any search.
            max_depth: _,
            min_samples_split: _,
            // These act on the grown tree.
            pruning: _,
            ccp_alpha: _,
            shrinkage: _,
        } = settings;
        // Only the general path minds whether the tree is a fold's, or charges for a cut.
        let Role {
            hidden_feature,
            prunable_risk,
            has_spare_threads,
            is_fold: _,
            waives_cut_charge: _,
        } = role;

        let is_binary = branching == Branching::Binary;
        let is_dense = !inputs.table.is_sparse();
        let is_depth_first = max_leaf_nodes.is_none();
        let tries_every_cut = splitter == Splitter::Best;

        // A batch scores whole rows by one variance, and limits only a branch's rows and weight.
        let batches = criterion.is_variance()
            && targets.measure.n_outputs == 1
            && is_binary
            && is_dense
            && !algorithm.counts_weight_as_rows()
            && !algorithm.restrains_numeric_cuts()
            && !missing.makes_fractions()
            && !settings.is_monotonic()
            && hidden_feature.is_none()
            // Random cuts are drawn among raw values, and not among bins.
            && (tries_every_cut || binning.is_none());
        // Best-first growth must spend its leaves as if nothing were pruned.
        let stops_if_prunable = prunable_risk != 0.0 && is_depth_first;
        // The small search makes no summary of a node, so no rule for stopping may need one.
        let small_nodes = batches
            && algorithm.is_standard()
            && tries_every_cut
            && missing.learns()
            && is_depth_first
            && min_impurity == 0.0
            && !stops_if_prunable;
        // Random cuts, and the other policies, read more by row than a block renumbers.
        let row_blocks = is_depth_first && is_dense && tries_every_cut && missing.learns();

        Self {
            batches,
            small_nodes,
            pairs: small_nodes
                && !inputs.has_levels_or_missing
                && min_weight_fraction_leaf == 0.0
                && min_impurity_decrease == 0.0,
            // Such a leaf is one whole row of one output, with no constraint on its value.
            one_row_leaves: batches,
            sparse_bounds: !is_dense && is_binary && missing.learns() && criterion.is_additive(),
            stops_if_prunable,
            partitions_in_place: missing.learns(),
            // Children do not add up to their parent if rows are dropped or copied, or values
            // clamped.
            omits_summaries: missing.learns()
                && criterion.is_additive()
                && monotonic_cst.is_empty(),
            row_blocks,
            // The copy is made once, while bins may differ from tree to tree.
            shared_row_copy: row_blocks && binning.is_none(),
            // A tree that can outgrow its rows must count its nodes in one place.
            parallel_subtrees: has_spare_threads
                && is_depth_first
                && is_binary
                && !missing.copies_rows(),
        }
    }
}
