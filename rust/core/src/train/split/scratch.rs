//! The buffers of the general search, which one node leaves to the next.

use super::batch::Batch;
use super::column::categorical::Groups;
use super::column::gather::Gatherer;
use super::column::median::Medians;
use super::column::numeric::Buckets;
use crate::kernels::Quad;
use crate::train::data::Ranker;

#[derive(Default)]
pub(super) struct SearchScratch {
    pub gatherer: Gatherer,
    pub buckets: Buckets,
    pub groups: Groups,
    /// The levels of each of the batch's lanes.
    pub summed: [Groups; 4],
    pub medians: Medians,
    pub batch: Batch,
    pub ranker: Ranker,
    /// The sum of the samples that lack the column, or of those that have it.
    pub missing_sum: Vec<Quad>,
    /// The sum of the samples at which a sparse column is 0. Random cuts borrow it for theirs.
    pub zeros_sum: Vec<Quad>,
    /// Each sample's raw values in four columns, for random cuts.
    pub cells: Vec<Quad>,
}
