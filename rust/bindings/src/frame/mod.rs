//! Encodes the usual columns of a frame from their own memory, in parallel and without the GIL.
//!
//! It words no error and no warning. A column that is unusual, or deserves either, is left to
//! Python's general reader.

mod arrow;
mod chunk;
mod column;
mod fixed;
mod objects;

use forestrs_core::{ColumnEncoder, Feature, Runner, Unseen};
use pyo3::prelude::*;

use self::chunk::Chunk;
use self::column::Column;
use crate::error::to_exception;
use crate::run::run;

/// The most rows that a thread takes at once.
const BLOCK_ROWS: usize = 16_384;
/// About how many nanoseconds a cell takes.
const NUMBER_COST: f64 = 1.0;
const TEXT_COST: f64 = 5.0;
/// Work of fewer nanoseconds keeps the GIL, since it is shorter than the wait to get that back.
const RELEASE_COST: f64 = 5e4;

/// Some rows of one chunk, and the place for their cells.
struct Block<'a> {
    position: usize,
    chunk: &'a Chunk<'a>,
    first: usize,
    cells: &'a mut [f64],
}

/// Writes the cells of the `given` columns, one column after another, and returns the positions of
/// those that it leaves to the general reader.
///
/// Each is an Arrow capsule, a `NumpyColumn`, a list or an array of objects, or `None`. Among
/// objects, `blank` stands for a missing value.
pub fn encode<'py>(
    features: &[Feature],
    given: &[Bound<'py, PyAny>],
    blank: &Bound<'py, PyAny>,
    cells: &mut [f64],
    threads: Option<usize>,
) -> PyResult<Vec<usize>> {
    if cells.is_empty() {
        return Ok((0..given.len())
            .filter(|&position| !features[position].is_left_out())
            .collect());
    }
    let n_rows = cells.len() / given.len();
    let is_buffer = |given: &&Bound<PyAny>| !given.is_none() && !objects::are_in(given);
    let columns: Vec<_> =
        given.iter().map(|given| Some(given).filter(is_buffer).and_then(Column::open)).collect();
    let is_whole = |chunks: &Vec<Chunk>| chunks.iter().map(|c| c.n_rows).sum::<usize>() == n_rows;
    let chunks: Vec<_> = columns.iter().map(|c| c.as_ref()?.chunks().filter(is_whole)).collect();

    // By column: its unseen levels, or `None` once any of its rows proves unusual.
    let (mut outcomes, mut blocks) = (Vec::new(), Vec::new());
    for (position, cells) in cells.chunks_mut(n_rows).enumerate() {
        let feature = &features[position];
        outcomes.push(if feature.is_left_out() {
            cells.fill(f64::NAN);
            Some(Unseen::default())
        } else if let Some(chunks) = &chunks[position] {
            add_blocks(position, chunks, cells, &mut blocks).map_err(to_exception)?;
            Some(Unseen::default())
        } else {
            let given = Some(&given[position]).filter(|given| objects::are_in(given));
            given.and_then(|given| objects::fill(feature, given, blank, cells))
        });
    }
    for (position, unseen) in fill_blocks(blank.py(), features, blocks, threads)? {
        outcomes[position] = outcomes[position].take().zip(unseen).map(|(a, b)| a.joined(b));
    }
    let is_left = |&position: &usize| {
        let cells = &cells[position * n_rows..][..n_rows];
        let count_seen = || cells.iter().filter(|cell| !cell.is_nan()).count();
        let warns = |unseen: &Unseen| unseen.warning(&features[position], count_seen).is_some();
        outcomes[position].as_ref().is_none_or(warns)
    };
    Ok((0..given.len()).filter(is_left).collect())
}

fn add_blocks<'a>(
    position: usize,
    chunks: &'a [Chunk<'a>],
    mut cells: &'a mut [f64],
    blocks: &mut Vec<Block<'a>>,
) -> forestrs_core::Result<()> {
    blocks.try_reserve(chunks.len() + cells.len() / BLOCK_ROWS)?;
    for chunk in chunks {
        let own;
        (own, cells) = cells.split_at_mut(chunk.n_rows);
        let parts = (0..).step_by(BLOCK_ROWS).zip(own.chunks_mut(BLOCK_ROWS));
        blocks.extend(parts.map(|(first, cells)| Block { position, chunk, first, cells }));
    }
    Ok(())
}

/// Each block's column and unseen levels, in order.
fn fill_blocks(
    py: Python<'_>,
    features: &[Feature],
    blocks: Vec<Block>,
    threads: Option<usize>,
) -> PyResult<Vec<(usize, Option<Unseen>)>> {
    let cost = |block: &Block| {
        let each = if block.chunk.values.are_text() { TEXT_COST } else { NUMBER_COST };
        each * block.cells.len() as f64
    };
    let nanoseconds = blocks.iter().map(cost).sum();
    let fill = |Block { position, chunk, first, cells }| {
        let unseen = ColumnEncoder::new(&features[position]).and_then(|mut encoder| {
            chunk.fill(first, cells, &mut encoder).map(|()| encoder.finish())
        });
        (position, unseen)
    };
    let work = |runner: &mut Runner| runner.map(nanoseconds, blocks, fill);
    match nanoseconds < RELEASE_COST {
        true => work(&mut Runner::with_threads(1)).map_err(to_exception),
        false => run(py, threads, work),
    }
}
