//! The arithmetic that judges cuts, for the criteria that `settings/criterion.rs` defines.
//!
//! `stats` turns a node's targets into numbers that add up. `score` gives a cut's gain from their
//! sum on its left, and `bound` limits the gain of the cuts that have not been scored.

mod bound;
pub(super) mod score;
pub(super) mod stats;
