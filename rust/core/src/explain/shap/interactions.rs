//! SHAP interactions: each row's matrix, chosen entries of it, or its mean size over the rows.

use std::array::from_fn;

use super::pairs::{Pass, Rows};
use super::plan::Plans;
use crate::error::{Result, require};
use crate::explain::fill_first_classes;
use crate::memory::{collect, ensure_len, filled};
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::RowBlock;

/// How many rows go through a tree together, unless there are fewer or their matrices are large.
const TOGETHER: usize = 4;
/// Larger matrices than this do not stay in the cache beside each other.
const CACHED_LEN: usize = 1 << 16;

/// What a thread reuses from block to block.
#[derive(Default)]
pub(in crate::explain) struct InteractionScratch {
    narrow: Pass<1>,
    wide: Pass<TOGETHER>,
    /// The matrices from which pairs are picked.
    matrices: Vec<f64>,
}

/// Works out square matrices of interactions, with the prediction's slots in each entry.
pub(in crate::explain) struct Matrices<'a> {
    model: &'a Model,
    plans: &'a Plans,
    /// Each column's place along either side.
    places: Vec<u32>,
    side: usize,
}

impl<'a> Matrices<'a> {
    pub fn of_all_columns(model: &'a Model, plans: &'a Plans) -> Result<Self> {
        let side = model.schema.features.len();
        Ok(Self { model, plans, places: collect(0..side as u32)?, side })
    }

    /// Gives a place to each column of these pairs. All other columns share place 0, since only
    /// their sum is needed, for the diagonal.
    pub fn of_pairs(model: &'a Model, plans: &'a Plans, pairs: &[[usize; 2]]) -> Result<Self> {
        require(!pairs.is_empty(), "pairs", "must hold at least one pair")?;
        let (mut places, mut side) = (filled(0, model.schema.features.len())?, 1);
        for &column in pairs.as_flattened() {
            require(column < places.len(), "pairs", "must hold positions of the model's columns")?;
            if places[column] == 0 {
                (places[column], side) = (side as u32, side + 1);
            }
        }
        Ok(Self { model, plans, places, side })
    }

    /// How many numbers one matrix has.
    pub fn len(&self) -> usize {
        self.side.saturating_mul(self.side).saturating_mul(self.model.schema.target.width())
    }

    /// The most rows that are worth handling together.
    pub fn block_rows(&self) -> usize {
        if self.len() <= CACHED_LEN { TOGETHER } else { 1 }
    }

    /// Fills `out`, which must be zeros, with the matrix of each of the block's rows.
    pub fn fill(
        &self,
        scratch: &mut InteractionScratch,
        block: &RowBlock,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        if block.n_rows() == TOGETHER {
            scratch.wide.run(&self.rows(block, 0), self.plans, out, job)?;
        } else {
            for (row, out) in out.chunks_exact_mut(self.len()).enumerate() {
                scratch.narrow.run(&self.rows(block, row), self.plans, out, job)?;
            }
        }
        out.chunks_exact_mut(self.len()).try_for_each(|matrix| self.finish(matrix, job))
    }

    /// Fills `out` with these entries of each row's matrix.
    pub fn pick(
        &self,
        pairs: &[[usize; 2]],
        scratch: &mut InteractionScratch,
        block: &RowBlock,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (mut buffer, width) =
            (std::mem::take(&mut scratch.matrices), self.model.schema.target.width());
        let matrices = ensure_len(&mut buffer, block.n_rows().saturating_mul(self.len()))?;
        matrices.fill(0.0);
        self.fill(scratch, block, matrices, job)?;
        let rows = out.chunks_exact_mut(pairs.len() * width);
        for (out, matrix) in rows.zip(matrices.chunks_exact(self.len())) {
            for (out, pair) in out.chunks_exact_mut(width).zip(pairs) {
                let [i, j] = pair.map(|column| self.places[column] as usize);
                out.copy_from_slice(&matrix[(i * self.side + j) * width..][..width]);
            }
        }
        scratch.matrices = buffer;
        Ok(())
    }

    fn rows<const N: usize>(&self, block: &'a RowBlock, first: usize) -> Rows<'_, N> {
        let cells = from_fn(|row| block.row(first + row));
        Rows { model: self.model, cells, places: &self.places, side: self.side }
    }

    /// Shares each pair's credit between its two entries, and takes both from the diagonal.
    fn finish(&self, matrix: &mut [f64], job: &Job) -> Result<()> {
        let target = &self.model.schema.target;
        let (side, width) = (self.side, target.width());
        let entry = |i: usize, j: usize| (i * side + j) * width..(i * side + j + 1) * width;
        for i in 0..side {
            job.check()?;
            for j in 0..i {
                let entries = [entry(i, j), entry(j, i), entry(i, i), entry(j, j)];
                let [lower, upper, own, other] =
                    matrix.get_disjoint_mut(entries).expect("the entries differ");
                // In a wide table, most pairs share no path.
                if lower.iter().chain(&*upper).fold(0, |bits, it| bits | it.to_bits()) == 0 {
                    continue;
                }
                for slot in 0..width {
                    lower[slot] = (lower[slot] + upper[slot]) / 2.0;
                    own[slot] -= lower[slot];
                    other[slot] -= lower[slot];
                }
                fill_first_classes(target, lower);
                upper.copy_from_slice(lower);
            }
        }
        (0..side).for_each(|i| fill_first_classes(target, &mut matrix[entry(i, i)]));
        Ok(())
    }
}
