//! Narrow integers of any width, read without a branch on the width.

use super::{prefetch, prepare_pages};
use crate::error::Result;

/// Integers of 1, 2 or 4 bytes each.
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
        let widths = [(0, 0xFF), (1, 0xFFFF)];
        let (shift, mask) =
            widths.into_iter().find(|width| largest <= width.1).unwrap_or((2, u32::MAX));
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

    /// The codes of `rows`.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let reader = self.reader();
        Self::new(rows.iter().map(move |&row| reader.get(row as usize)), self.mask)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> u32 {
        self.reader().get(at)
    }

    #[inline(always)]
    pub fn reader(&self) -> Reader<'_> {
        Reader { bytes: &self.bytes, len: self.len, shift: self.shift, mask: self.mask }
    }

    /// Reads the first `N` columns' codes of each of `rows`. The other lanes get 0.
    #[inline(always)]
    pub fn gather_lanes<const N: usize>(
        columns: [&Self; 4],
        rows: impl Iterator<Item = u32>,
        out: &mut [[u32; 4]],
    ) {
        let readers =
            [columns[0].reader(), columns[1].reader(), columns[2].reader(), columns[3].reader()];
        let len = readers[..N].iter().fold(usize::MAX, |len, reader| len.min(reader.len));
        for (codes, row) in out.iter_mut().zip(rows) {
            assert!((row as usize) < len);
            // SAFETY: the row was just checked against all `N` lengths.
            let read = |lane: usize| {
                if lane < N { unsafe { readers[lane].read(row as usize) } } else { 0 }
            };
            *codes = [read(0), read(1), read(2), read(3)];
        }
    }
}

/// A copy of what reading needs, which a loop can keep in registers.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    len: usize,
    shift: u32,
    mask: u32,
}

impl Reader<'_> {
    #[inline(always)]
    pub fn get(self, at: usize) -> u32 {
        assert!(at < self.len);
        // SAFETY: just checked.
        unsafe { self.read(at) }
    }

    /// Starts to bring a code into the cache.
    #[inline(always)]
    pub fn prefetch(self, at: usize) {
        prefetch(self.bytes, at << self.shift);
    }

    /// Takes 4 bytes and masks the excess.
    ///
    /// # Safety
    /// `at` must be below `self.len`.
    #[inline(always)]
    unsafe fn read(self, at: usize) -> u32 {
        // SAFETY: the code's own bytes, and the 3 after them, exist.
        let bytes = unsafe { self.bytes.as_ptr().add(at << self.shift).cast::<[u8; 4]>().read() };
        u32::from_le_bytes(bytes) & self.mask
    }
}
