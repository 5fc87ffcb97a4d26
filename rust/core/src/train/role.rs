//! What a tree is grown for, beyond what its settings say.

/// The default is a tree of the forest itself, which grows on one thread.
#[derive(Clone, Copy, Default)]
pub(crate) struct Role {
    /// The column that a helper tree imputes, and so must not test.
    pub hidden_feature: Option<u32>,
    /// Whether the tree serves cross-validation, where rpart routes missing values a little
    /// differently.
    pub is_fold: bool,
    /// Pruning will make a leaf of any node that has no more risk than this.
    pub prunable_risk: f64,
    /// Whether C4.5's charge for a numeric cut is waived, to show the gain before it.
    pub waives_cut_charge: bool,
    /// Whether there are more threads than trees to keep them busy.
    pub has_spare_threads: bool,
}
