//! Narrow integers of any width, read without a branch on the width or a bounds check.

use super::{prefetch, prepare_pages};
use crate::error::Result;

/// Integers of 1, 2 or 4 bytes each. Every read takes 4 bytes and masks the excess.
#[derive(Clone)]
pub(crate) struct Codes {
    /// `len << shift` bytes, and 3 more.
    bytes: Vec<u8>,
    len: usize,
    shift: u32,
    mask: u32,
}

impl Codes {
    /// Stores `codes` in the narrowest width that holds `largest`.
    #[inline(always)]
    pub fn new(codes: impl ExactSizeIterator<Item = u32>, largest: u32) -> Result<Self> {
        let (shift, mask) = [(0, 0xFF), (1, 0xFFFF)]
            .into_iter()
            .find(|width| largest <= width.1)
            .unwrap_or((2, u32::MAX));
        Self::with_width(codes, shift, mask)
    }

    /// The codes of `rows`.
    pub fn select(&self, rows: &Rows) -> Result<Self> {
        assert!(rows.end <= self.len);
        // SAFETY: every row is below `rows.end`.
        let codes = rows.iter().map(|&row| unsafe { self.read(row as usize) });
        Self::with_width(codes, self.shift, self.mask)
    }

    #[inline(always)]
    fn with_width(
        codes: impl ExactSizeIterator<Item = u32>,
        shift: u32,
        mask: u32,
    ) -> Result<Self> {
        let (len, mut bytes) = (codes.len(), Vec::new());
        bytes.try_reserve_exact((len << shift) + 3)?;
        prepare_pages(&mut bytes, len << shift);
        bytes.resize((len << shift) + 3, 0);
        match shift {
            0 => bytes.iter_mut().zip(codes).for_each(|(to, code)| *to = code as u8),
            1 => bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(codes)
                .for_each(|(to, code)| *to = (code as u16).to_le_bytes()),
            _ => bytes
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(codes)
                .for_each(|(to, code)| *to = code.to_le_bytes()),
        }
        Ok(Self { bytes, len, shift, mask })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> u32 {
        assert!(at < self.len);
        // SAFETY: just checked.
        unsafe { self.read(at) }
    }

    /// Reads the code of each of `rows`.
    #[inline(always)]
    pub fn gather(&self, rows: &Rows, out: &mut [u32]) {
        assert!(rows.end <= self.len);
        // Four at a time, because the loop's own instructions cost as much as a read.
        let ((fours, rest), (out_fours, _)) = (rows.as_chunks::<4>(), out.as_chunks_mut::<4>());
        for (codes, rows) in out_fours.iter_mut().zip(fours) {
            // SAFETY: every row is below `rows.end`.
            *codes = rows.map(|row| unsafe { self.read(row as usize) });
        }
        out[4 * fours.len()..]
            .iter_mut()
            .zip(rest)
            .for_each(|(code, &row)| *code = self.get(row as usize));
    }

    /// Reads the first `N` columns' codes of each of `rows`. The other lanes get 0.
    #[inline(always)]
    pub fn gather_lanes<const N: usize>(columns: [&Self; 4], rows: &Rows, out: &mut [[u32; 4]]) {
        assert!(columns.iter().all(|column| rows.end <= column.len));
        for (codes, &row) in out.iter_mut().zip(&rows.rows) {
            // SAFETY: every row is below `rows.end`.
            let read = |lane: usize| {
                if lane < N { unsafe { columns[lane].read(row as usize) } } else { 0 }
            };
            *codes = [read(0), read(1), read(2), read(3)];
        }
    }

    /// Starts to bring the codes of the first few `rows` into the cache.
    #[inline(always)]
    pub fn prefetch(&self, rows: &Rows) {
        rows.iter().take(64).for_each(|&row| prefetch(&self.bytes, (row as usize) << self.shift));
    }

    /// # Safety
    /// `at` must be below `self.len`.
    #[inline(always)]
    unsafe fn read(&self, at: usize) -> u32 {
        // SAFETY: the code's own bytes, and the 3 after them, exist.
        let bytes = unsafe { self.bytes.as_ptr().add(at << self.shift).cast::<[u8; 4]>().read() };
        u32::from_le_bytes(bytes) & self.mask
    }
}

/// Row numbers that know their own limit, so that one check covers a whole gather.
#[derive(Default)]
pub(crate) struct Rows {
    rows: Vec<u32>,
    /// Above every row.
    end: usize,
}

impl Rows {
    #[inline(always)]
    pub fn set(&mut self, rows: impl ExactSizeIterator<Item = u32>) -> Result<()> {
        self.rows.clear();
        self.rows.try_reserve(rows.len())?;
        // The limit is never too low, even if `rows` panics.
        self.end = usize::MAX;
        self.rows.extend(rows);
        self.end = self.rows.iter().fold(0, |last, &row| last.max(row)) as usize + 1;
        Ok(())
    }
}

impl std::ops::Deref for Rows {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.rows
    }
}
