//! Copies a subtree's rows into columns of their own.
//!
//! Deep in a tree, a node's rows lie so far apart that each code costs a cache line. After one such
//! read per column, the whole subtree finds its codes side by side.

use crate::data::{Column, Sample, Targets, Training};
use crate::error::Result;
use crate::memory::collect;
use crate::settings::Splitter;

/// A block is made when a node has at most one row in this many.
const SPARSENESS: usize = 8;
/// Columns with fewer cells than this are in the cache already.
const CACHED_CELLS: usize = 1 << 17;

pub(super) struct Block {
    pub columns: Vec<Column>,
    pub targets: Targets,
    /// The table's row for each of the block's.
    pub table_rows: Vec<u32>,
}

impl Block {
    /// The most rows of a node that is worth a block.
    pub fn limit(training: &Training<'_>) -> usize {
        let (settings, n_rows) = (training.settings, training.columns[0].codes.len());
        // Other policies, and random cuts, read more by row than a block renumbers.
        let is_self_contained = settings.missing.evaluate().is_none()
            && !training.table.is_sparse()
            && settings.splitter == Splitter::Best;
        if is_self_contained && n_rows * training.columns.len() > CACHED_CELLS {
            n_rows / SPARSENESS
        } else {
            0
        }
    }

    /// Whether the subtree will read each column about once or more.
    #[inline(always)]
    pub fn pays(training: &Training<'_>, n_samples: usize, depth: usize) -> bool {
        let (settings, n_columns) = (training.settings, training.columns.len());
        let by_size =
            (n_samples / settings.min_samples_leaf / 8).checked_ilog2().unwrap_or(0) as usize;
        let n_levels =
            by_size.min(settings.max_depth.map_or(by_size, |most| most.saturating_sub(depth)));
        n_levels > 1 && n_columns <= n_levels * settings.max_features.unwrap_or(n_columns)
    }

    /// Copies the samples' codes, and renumbers their rows from 0.
    pub fn new(training: &Training<'_>, samples: &mut [Sample]) -> Result<Self> {
        let rows = collect(samples.iter().map(|sample| sample.row))?;
        (0..).zip(samples).for_each(|(row, sample)| sample.row = row);
        Ok(Self {
            columns: Column::select(training.columns, &rows)?,
            targets: training.targets.select(&rows)?,
            table_rows: collect(rows.iter().map(|&row| training.table_row(row)))?,
        })
    }
}
