//! Gini and squared error, four columns at a time.
//!
//! This is the first histogram of the search in `column/numeric`, with a column in each lane, so
//! that one pass over the samples serves four columns:
//!
//! 1. `histogram` reads their codes, and sums the samples into buckets.
//! 2. `scan` scores the cuts between the buckets, and bounds those inside them.
//! 3. `refine` hands the buckets that can still win to `column/numeric`. They are few, since each
//!    must beat the best edge of all four columns.

mod histogram;
mod refine;
mod scan;

pub(super) use histogram::{Batch, MAX_CLASSES};
