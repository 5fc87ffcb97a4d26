//! Narrow integers of any width, read without a branch on the width.

use std::sync::Arc;

use super::memory::{filled, untouched};
use super::{Simd, prefetch};
use crate::error::Result;
use crate::parallel::Job;

/// The longest row of interleaved codes that one load reads whole.
pub(crate) const SHORT_ROW: usize = 32;

const RUN: usize = 256;

/// Integers of 1 to 4 bytes each, alone or interleaved with other columns'.
#[derive(Clone)]
pub(crate) struct Codes {
    /// Code `i` starts at `offset + i * stride`, and at least [`SHORT_ROW`] bytes follow from there.
    bytes: Arc<Vec<u8>>,
    offset: usize,
    stride: usize,
    len: u32,
    mask: u32,
}

impl Codes {
    /// Stores `codes` in the narrowest width that holds `largest`.
    #[inline(always)]
    pub fn new(codes: impl ExactSizeIterator<Item = u32>, largest: u32) -> Result<Self> {
        let (len, width) = (codes.len() as u32, (largest | 1).ilog2() as usize / 8 + 1);
        let mut bytes = filled(0, len as usize * width + SHORT_ROW)?;
        write(&mut bytes, width, width, codes);
        let mask = u32::MAX >> (32 - 8 * width);
        Ok(Self { bytes: Arc::new(bytes), offset: 0, stride: width, len, mask })
    }

    /// The bytes of each code.
    pub fn width(&self) -> usize {
        self.mask.trailing_ones() as usize / 8
    }

    pub fn is_interleaved(&self) -> bool {
        self.stride > self.width()
    }

    /// The columns' codes of `rows`, stored row by row.
    pub fn interleave(columns: &[&Self], rows: &[u32], job: &Job) -> Result<Vec<Self>> {
        let stride: usize = columns.iter().map(|column| column.width()).sum();
        let mut bytes = untouched(rows.len() * stride + SHORT_ROW)?;
        let offsets = || {
            columns.iter().scan(0, |next, column| {
                Some((std::mem::replace(next, *next + column.width()), column))
            })
        };
        let is_in_place = |(offset, column): (usize, &&Self)| {
            column.shares_rows(columns[0]) && (column.offset, column.stride) == (offset, stride)
        };
        if offsets().all(is_in_place) {
            // Each piece may run into the next row, which is written later.
            for (&row, to) in rows.iter().zip((0..).step_by(stride)) {
                let from = &columns[0].bytes[row as usize * stride..];
                for at in (0..stride).step_by(SHORT_ROW) {
                    bytes[to + at..][..SHORT_ROW].copy_from_slice(&from[at..][..SHORT_ROW]);
                }
            }
        } else {
            let copy = |(rows, bytes): (&[u32], &mut [u8])| {
                for (offset, column) in offsets() {
                    let reader = column.reader();
                    let codes = rows.iter().map(|&row| reader.get(row as usize));
                    write(&mut bytes[offset..], column.width(), stride, codes);
                }
            };
            // A run of rows stays in the cache while each column passes over it.
            let runs = rows.chunks(RUN).zip(bytes.chunks_mut(RUN * stride));
            // Only a whole table is copied while other threads have nothing to do.
            match rows.len() == columns[0].len() && rows.len() * stride > 1 << 20 {
                true => {
                    job.map(runs, |(): &mut (), run| {
                        copy(run);
                        Ok(())
                    })?;
                }
                false => runs.for_each(copy),
            }
        }
        let (bytes, len) = (Arc::new(bytes), rows.len() as u32);
        Ok(offsets()
            .map(|(offset, &&Self { mask, .. })| Self {
                bytes: Arc::clone(&bytes),
                offset,
                stride,
                len,
                mask,
            })
            .collect())
    }

    /// Whether both lie within the same rows of one buffer.
    #[inline(always)]
    fn shares_rows(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bytes, &other.bytes) & (self.offset.max(other.offset) < self.stride)
    }

    /// Moves many short columns into one buffer. That can have huge pages, where theirs would each
    /// cost a walk of the page tables.
    pub fn join(mut columns: Vec<&mut Self>, job: &Job) -> Result<()> {
        let length = |columns: &[&mut Self]| columns.iter().map(|codes| codes.bytes.len()).sum();
        let mut bytes = untouched(length(&columns))?;
        let mut rest = &mut bytes[..];
        let shares = columns.chunks(columns.len().div_ceil(job.threads));
        let shares =
            shares.map(|share| (share, rest.split_off_mut(..length(share)).unwrap_or_default()));
        job.map(shares, |(): &mut (), (share, mut rest)| {
            for Self { bytes: own, .. } in share {
                rest.split_off_mut(..own.len()).unwrap_or_default().copy_from_slice(own);
            }
            Ok(())
        })?;
        let (bytes, mut start) = (Arc::new(bytes), 0);
        for codes in &mut columns {
            codes.offset += start;
            start += std::mem::replace(&mut codes.bytes, Arc::clone(&bytes)).len();
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> u32 {
        self.reader().get(at)
    }

    #[inline(always)]
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            bytes: &self.bytes[self.offset.min(self.bytes.len())..],
            len: self.len(),
            stride: self.stride,
            mask: self.mask,
        }
    }

    /// Reads the first `N` columns' codes of each of `rows`. The other lanes mean nothing.
    #[inline(always)]
    pub fn gather_lanes<S: Simd, const N: usize>(
        simd: S,
        columns @ [first, ..]: [&Self; 4],
        rows: impl Iterator<Item = u32>,
        out: &mut [[u32; 4]],
    ) {
        if first.stride <= SHORT_ROW && columns[1..].iter().all(|other| first.shares_rows(other)) {
            // The places `offset..offset + 4`, one in each byte, with 0x80 beyond the width.
            let picks = |lane: usize| {
                let Self { offset, mask, .. } = *columns[lane];
                ((offset as u32 * 0x0101_0101 + 0x0302_0100) & mask) | (!mask & 0x8080_8080)
            };
            let (picks, bytes) = ([picks(0), picks(1), picks(2), picks(3)], &first.bytes[..]);
            for (codes, row) in out.iter_mut().zip(rows) {
                let row = bytes[row as usize * first.stride..].first_chunk().expect("padded");
                *codes = simd.pick(row, picks);
            }
            return;
        }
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
fn write(bytes: &mut [u8], width: usize, stride: usize, codes: impl Iterator<Item = u32>) {
    match width {
        1 => write_as::<1>(bytes, stride, codes),
        2 => write_as::<2>(bytes, stride, codes),
        3 => write_as::<3>(bytes, stride, codes),
        _ => write_as::<4>(bytes, stride, codes),
    }
}

#[inline(always)]
fn write_as<const WIDTH: usize>(bytes: &mut [u8], stride: usize, codes: impl Iterator<Item = u32>) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::with_simd;
    use crate::parallel::Runner;

    #[test]
    fn codes_of_every_width_survive_each_layout() {
        let code = |column: usize, row: u32| {
            (row.wrapping_mul(0x9E37_79B9) | 1 << 31) >> (8 * (column % 4) + 1)
        };
        let check = |columns: &[Codes], rows: &[u32]| {
            for (first, four) in columns.windows(4).enumerate() {
                let (mut out, lanes) =
                    (vec![[0; 4]; rows.len()], [&four[0], &four[1], &four[2], &four[3]]);
                with_simd!(simd => Codes::gather_lanes::<_, 4>(simd, lanes, 0..rows.len() as u32, &mut out));
                for (codes, &row) in out.iter().zip(rows) {
                    assert_eq!(*codes, [0, 1, 2, 3].map(|lane| code(first + lane, row)));
                }
            }
        };
        let select = |columns: &[Codes], rows: &[u32]| {
            let columns: Vec<_> = columns.iter().collect();
            Runner::with_threads(1).run(0.0, |job| Codes::interleave(&columns, rows, job)).unwrap()
        };
        // Rows of 10, 30 and 34 bytes.
        for n_columns in [4, 12, 13] {
            let column =
                |at| Codes::new((0..600).map(|row| code(at, row)), u32::MAX >> (8 * (at % 4) + 1));
            let columns: Vec<_> = (0..n_columns).map(|at| column(at).unwrap()).collect();
            let (all, some): (Vec<_>, Vec<_>) = ((0..600).collect(), (5..600).step_by(9).collect());
            check(&columns, &all);
            check(&select(&columns, &some), &some);
            check(&select(&select(&columns, &all), &some), &some);
        }
    }
}
