//! Gives a deep subtree codes that stay in the cache.
//!
//! Deep in a tree, a node's rows lie so far apart in each column that every code costs a cache
//! miss. With a row's codes side by side, one cache line serves many columns, and then the whole
//! subtree. There are two ways to get that:
//!
//! - In a narrow table, the subtree copies its own rows into a *block*, and renumbers them from 0.
//! - In a wide one, it would read few of the codes that it copied. So it turns to one copy of the
//!   whole table by rows, which all the trees share.

use super::Grower;
use super::node::Open;
use crate::error::Result;
use crate::memory::collect;
use crate::train::context::Training;
use crate::train::data::{Column, Inputs};

/// A block is made when a node has at most one row in this many.
const SPARSENESS: usize = 8;
/// Columns with fewer cells than this are in the cache already.
const CACHED_CELLS: usize = 1 << 17;
/// A subtree reads the shared copy once its rows take no more than this.
const CACHED_BYTES: usize = 1 << 20;
const CACHE_LINE: usize = 64;

/// The shared copy, or nothing if `n_trees` trees would not repay it.
pub(crate) fn copy_by_row(training: &Training<'_>, n_trees: usize) -> Result<Vec<Column>> {
    let (settings, columns) = (training.settings, training.inputs.columns);
    let (row_bytes, n_drawn) =
        (Column::row_bytes(columns), settings.max_features.unwrap_or(usize::MAX));
    let n_small = CACHED_BYTES / row_bytes;
    let depth_of_small =
        (training.inputs.table.n_rows() / n_small.max(1)).checked_ilog2().unwrap_or(0);
    let pays = training.choose_paths().shared_row_copy
        && (3..=n_drawn).contains(&row_bytes.div_ceil(CACHE_LINE))
        && n_drawn <= columns.len() / 8
        && depth_of_small >= 3
        && n_trees * n_generations(training, n_small, depth_of_small as usize) >= 16;
    if pays { Column::by_row(columns, training.job) } else { Ok(Vec::new()) }
}

/// The most rows that a node may have for [`Grower::grow_in_cache`] to be worth considering.
pub(super) fn limit(training: &Training<'_>) -> usize {
    let n_rows = training.inputs.columns[0].codes.len();
    if !training.inputs.by_row.is_empty() {
        CACHED_BYTES / Column::row_bytes(training.inputs.by_row)
    } else if training.paths.row_blocks && n_rows * training.inputs.columns.len() > CACHED_CELLS {
        n_rows / SPARSENESS
    } else {
        0
    }
}

/// Whether it is worth doing, for a node within that limit. A block repays its copy only if the
/// subtree reads each column about once or more.
#[inline(always)]
pub(super) fn pays(training: &Training<'_>, open: &Open) -> bool {
    let (n_columns, n_generations) = (
        training.inputs.columns.len(),
        n_generations(training, open.samples.len(), open.state.depth),
    );
    let n_read = n_generations.saturating_mul(training.settings.max_features.unwrap_or(n_columns));
    !training.inputs.by_row.is_empty() || (n_generations > 1 && n_columns <= n_read)
}

/// About how many generations a subtree has before its nodes are too small to matter.
#[inline(always)]
fn n_generations(training: &Training<'_>, n_samples: usize, depth: usize) -> usize {
    let settings = training.settings;
    let by_size = (n_samples / settings.min_samples_leaf / 8).checked_ilog2().unwrap_or(0) as usize;
    by_size.min(settings.max_depth.map_or(by_size, |most| most.saturating_sub(depth)))
}

impl Grower {
    /// Grows the whole subtree of `open`, from the shared copy or from a block. This recurses, but
    /// not far: a block has a small share of the rows around it.
    #[inline(never)]
    pub(super) fn grow_in_cache(&mut self, training: &Training<'_>, open: Open) -> Result<()> {
        let samples = &mut self.samples[open.samples.clone()];
        self.draft.open.push(open);
        if !training.inputs.by_row.is_empty() {
            let inputs = Inputs { columns: training.inputs.by_row, by_row: &[], ..training.inputs };
            return self.grow_depth_first(&Training { inputs, ..*training }, false);
        }
        self.draft.place_thresholds(training, 0);
        let rows = collect(samples.iter().map(|sample| sample.row))?;
        (0..).zip(samples).for_each(|(row, sample)| sample.row = row);
        let inputs = Inputs {
            columns: &Column::select(training.inputs.columns, &rows, training.job)?,
            table_rows: Some(&collect(rows.iter().map(|&row| training.inputs.table_row(row)))?),
            ..training.inputs
        };
        let inside = &Training { inputs, targets: &training.targets.select(&rows)?, ..*training };
        self.grow_depth_first(inside, false)?;
        self.draft.place_thresholds(inside, 0);
        Ok(())
    }
}
