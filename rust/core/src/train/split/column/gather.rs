//! Reads one column's codes at one node. An *item* is such a code, with the position of its sample.

use super::sparse::NodeRows;
use crate::error::Result;
use crate::memory::ensure_len;
use crate::table::Table;
use crate::train::data::{Column, Sample};
use crate::train::split::criterion::score::Scorer;

/// Codes, each with the position of its sample in the node.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub codes: &'a [u32],
    /// `None` if item `i` is sample `i`.
    pub positions: Option<&'a [u32]>,
}

impl Items<'_> {
    #[inline(always)]
    pub fn position(&self, index: usize) -> usize {
        self.positions.map_or(index, |positions| positions[index] as usize)
    }

    /// The lowest and the highest code.
    #[inline(always)]
    pub fn range(&self) -> (u32, u32) {
        self.codes.iter().fold((u32::MAX, 0), |(low, high), &code| (low.min(code), high.max(code)))
    }
}

/// Reads columns at the rows of the current node.
#[derive(Default)]
pub(crate) struct Gatherer {
    /// Only a sparse table needs them.
    pub(crate) node_rows: NodeRows,
    codes: Vec<u32>,
    positions: Vec<u32>,
    len: usize,
    has_positions: bool,
    missing: Vec<u32>,
}

impl Gatherer {
    /// Moves to a node, which only a sparse table minds. A `scorer` enables [`NodeRows::bound`].
    #[inline(always)]
    pub fn enter(
        &mut self,
        table: Table<'_>,
        samples: &[Sample],
        scorer: Option<&Scorer<'_>>,
    ) -> Result<()> {
        match table.is_sparse() {
            true => self.node_rows.enter(samples, table.n_rows(), scorer),
            false => Ok(()),
        }
    }

    /// Reads the code of every sample.
    #[inline(always)]
    pub fn gather(&mut self, column: &Column, samples: &[Sample]) -> Result<&mut [u32]> {
        (self.len, self.has_positions) = (samples.len(), false);
        self.missing.clear();
        let (out, codes) = (ensure_len(&mut self.codes, self.len)?, column.codes.reader());
        match &column.stored_rows {
            None => out
                .iter_mut()
                .zip(samples)
                .for_each(|(code, sample)| *code = codes.get(sample.row as usize)),
            Some(stored) if !self.node_rows.prefers_scan(stored) => {
                out.iter_mut()
                    .zip(samples)
                    .for_each(|(code, sample)| *code = column.code(sample.row));
            }
            Some(stored) => {
                out.fill(codes.get(stored.len()));
                for (at, &row) in stored.iter().enumerate() {
                    if let Some(position) = self.node_rows.position(row) {
                        out[position as usize] = codes.get(at);
                    }
                }
            }
        }
        Ok(out)
    }

    /// Reads only the stored cells of a sparse column, if that is quicker than [`Self::gather`].
    /// Returns whether it did.
    #[inline(always)]
    pub(crate) fn gather_stored(&mut self, column: &Column, stored: &[u32]) -> Result<bool> {
        if column.stored_rows.is_none() || !self.node_rows.prefers_scan(stored) {
            return Ok(false);
        }
        let (codes, positions) = (
            ensure_len(&mut self.codes, stored.len() + 1)?,
            ensure_len(&mut self.positions, stored.len() + 1)?,
        );
        let (reader, mut len) = (column.codes.reader(), 0);
        for (at, &row) in stored.iter().enumerate() {
            let position = self.node_rows.position(row);
            (codes[len], positions[len]) = (reader.get(at), position.unwrap_or(0));
            len += usize::from(position.is_some());
        }
        (self.len, self.has_positions) = (len, true);
        self.missing.clear();
        Ok(true)
    }

    /// Follows [`Self::gather_stored`]: adds the zeros, if there are any, as one item.
    pub(crate) fn push_zeros(&mut self, column: &Column, n_samples: usize) {
        if let Some(stored) = column.stored_rows.as_ref().filter(|_| self.len < n_samples) {
            self.codes[self.len] = column.codes.get(stored.len());
            self.positions[self.len] = n_samples as u32;
            self.len += 1;
        }
    }

    /// Moves the items that have `missing_code` to [`Self::missing`].
    #[inline(always)]
    pub(crate) fn set_missing_aside(&mut self, missing_code: u32) -> Result<()> {
        let positions = ensure_len(&mut self.positions, self.len)?;
        let missing = ensure_len(&mut self.missing, self.len)?;
        let (codes, mut n_known) = (&mut self.codes[..self.len], 0);
        for index in 0..codes.len() {
            let code = codes[index];
            let position = if self.has_positions { positions[index] } else { index as u32 };
            codes[n_known] = code;
            (positions[n_known], missing[index - n_known]) = (position, position);
            n_known += usize::from(code != missing_code);
        }
        self.missing.truncate(self.len - n_known);
        (self.len, self.has_positions) = (n_known, true);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn items(&self) -> Items<'_> {
        let positions = if self.has_positions { Some(&self.positions[..self.len]) } else { None };
        Items { codes: &self.codes[..self.len], positions }
    }

    #[inline(always)]
    pub(crate) fn codes_mut(&mut self) -> &mut [u32] {
        &mut self.codes[..self.len]
    }

    /// The items that were set aside. Their codes mean nothing.
    #[inline(always)]
    pub(crate) fn missing(&self) -> Items<'_> {
        Items { codes: &self.missing, positions: Some(&self.missing) }
    }
}
