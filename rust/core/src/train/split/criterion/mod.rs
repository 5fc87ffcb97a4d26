//! Judges cuts.

mod bound;
pub(super) mod score;
pub(super) mod stats;
