//! The training data as the engine reads it: columns as codes, scaled targets, and samples.

mod column;
mod inputs;
mod rank;
mod sample;
mod targets;

pub(crate) use column::{Column, Scale, encode_columns};
pub(crate) use inputs::Inputs;
pub(crate) use rank::{Ranker, midpoint};
pub(crate) use sample::{Sample, copy_samples, total_weight};
pub(crate) use targets::Targets;
