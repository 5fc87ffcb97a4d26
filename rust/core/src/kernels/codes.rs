//! Narrow integers of any width, read without a branch on the width.

use std::sync::Arc;

use super::prefetch;
use crate::error::Result;
use crate::memory::filled;

/// Integers of 1, 2 or 4 bytes each, alone or interleaved with other columns'.
#[derive(Clone)]
pub(crate) struct Codes {
    /// Code `i` starts at `offset + i * stride`, and at least 4 bytes follow from there.
    bytes: Arc<Vec<u8>>,
    offset: usize,
    stride: usize,
    len: usize,
    width: usize,
}

impl Codes {
    /// Stores `codes` in the narrowest width that holds `largest`.
    #[inline(always)]
    pub fn new(codes: impl ExactSizeIterator<Item = u32>, largest: u32) -> Result<Self> {
        let (len, width) =
            (codes.len(), 1 << (u32::from(largest > 0xFF) + u32::from(largest > 0xFFFF)));
        let mut bytes = filled(0, len * width + 3)?;
        match width {
            1 => write::<1>(&mut bytes, 1, codes),
            2 => write::<2>(&mut bytes, 2, codes),
            _ => write::<4>(&mut bytes, 4, codes),
        }
        Ok(Self { bytes: Arc::new(bytes), offset: 0, stride: width, len, width })
    }

    /// The columns' codes of `rows`, stored row by row.
    pub fn interleave(columns: &[&Self], rows: &[u32]) -> Result<Vec<Self>> {
        let stride: usize = columns.iter().map(|column| column.width).sum();
        let mut bytes = filled(0, rows.len() * stride + 3)?;
        let offsets = || {
            columns.iter().scan(0, |next, column| {
                Some((std::mem::replace(next, *next + column.width), column))
            })
        };
        // A run of rows stays in the cache while each column passes over it.
        for (rows, first) in rows.chunks(128).zip((0..).step_by(128 * stride)) {
            for (offset, column) in offsets() {
                let (reader, bytes) = (column.reader(), &mut bytes[first + offset..]);
                let codes = rows.iter().map(|&row| reader.get(row as usize));
                match column.width {
                    1 => write::<1>(bytes, stride, codes),
                    2 => write::<2>(bytes, stride, codes),
                    _ => write::<4>(bytes, stride, codes),
                }
            }
        }
        let (bytes, len) = (Arc::new(bytes), rows.len());
        Ok(offsets()
            .map(|(offset, column)| Self {
                bytes: Arc::clone(&bytes),
                offset,
                stride,
                len,
                width: column.width,
            })
            .collect())
    }

    /// Moves many short columns into one buffer. That can have huge pages, where theirs would each
    /// cost a walk of the page tables.
    pub fn join<T>(columns: &mut [T], codes_of: impl Fn(&mut T) -> &mut Self) -> Result<()> {
        let mut bytes =
            filled(0, columns.iter_mut().map(|column| codes_of(column).bytes.len()).sum())?;
        let mut rest = &mut bytes[..];
        for column in columns.iter_mut() {
            let own = &codes_of(column).bytes;
            rest.split_off_mut(..own.len()).unwrap_or_default().copy_from_slice(own);
        }
        let (bytes, mut start) = (Arc::new(bytes), 0);
        for codes in columns.iter_mut().map(codes_of) {
            codes.offset += start;
            start += std::mem::replace(&mut codes.bytes, Arc::clone(&bytes)).len();
        }
        Ok(())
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
        Reader {
            bytes: &self.bytes[self.offset.min(self.bytes.len())..],
            len: self.len,
            stride: self.stride,
            mask: u32::MAX >> (32 - 8 * self.width),
        }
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
            let read = |lane: usize| match lane < N {
                // SAFETY: the row was just checked against all `N` lengths.
                true => unsafe { readers[lane].read(row as usize) },
                false => 0,
            };
            *codes = [read(0), read(1), read(2), read(3)];
        }
    }
}

#[inline(always)]
fn write<const WIDTH: usize>(bytes: &mut [u8], stride: usize, codes: impl Iterator<Item = u32>) {
    let store =
        |to: &mut [u8], code: u32| to[..WIDTH].copy_from_slice(&code.to_le_bytes()[..WIDTH]);
    match stride == WIDTH {
        true => bytes
            .as_chunks_mut::<WIDTH>()
            .0
            .iter_mut()
            .zip(codes)
            .for_each(|(to, code)| store(to, code)),
        false => codes.enumerate().for_each(|(at, code)| store(&mut bytes[at * stride..], code)),
    }
}

/// A copy of what reading needs, which a loop can keep in registers.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    len: usize,
    stride: usize,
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
        prefetch(self.bytes, at * self.stride);
    }

    /// Takes 4 bytes and masks the excess.
    ///
    /// # Safety
    /// `at` must be below `self.len`.
    #[inline(always)]
    unsafe fn read(self, at: usize) -> u32 {
        // SAFETY: 4 bytes follow the start of every code.
        let bytes = unsafe { self.bytes.as_ptr().add(at * self.stride).cast::<[u8; 4]>().read() };
        u32::from_le_bytes(bytes) & self.mask
    }
}
