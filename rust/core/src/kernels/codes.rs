//! Columns of codes, each stored in as few bytes as it needs.
//!
//! A read always takes four bytes and masks the excess, so no loop branches on a column's width.

use std::sync::Arc;

use super::prefetch::prefetch;
use super::simd::{LANES, SHORT_ROW, Simd};
use crate::error::Result;
use crate::memory::{filled, untouched};
use crate::parallel::Job;

/// How many rows [`Codes::interleave`] copies at a time. They stay in the cache while each column
/// passes over them.
const RUN: usize = 256;

/// One column's codes, of 1 to 4 bytes each. The buffer may be shared with other columns, which
/// then lie one after another ([`Codes::join`]) or row by row ([`Codes::interleave`]).
#[derive(Clone)]
pub(crate) struct Codes {
    /// Code `i` starts at `offset + i * stride`, and at least [`SHORT_ROW`] bytes lie from there to
    /// the end. Every constructor pads the buffer for that, and the unchecked reads rely on it.
    bytes: Arc<Vec<u8>>,
    offset: usize,
    stride: usize,
    len: u32,
    /// The bits of a four-byte read that belong to the code.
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

    /// Whether other columns' codes lie between this one's.
    pub fn is_interleaved(&self) -> bool {
        self.stride > self.width()
    }

    /// Copies the codes of `rows` into one buffer, row by row, so that a row's codes share a cache
    /// line. Row `i` of the returned columns is `rows[i]` of the given ones.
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
            // The source has this layout already, so rows are copied whole, in pieces of a fixed
            // size. The last piece spills into the next row, which is written later, or the
            // padding.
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
            let runs = rows.chunks(RUN).zip(bytes.chunks_mut(RUN * stride));
            // Threads are idle when a whole table is copied, but busy with trees when a part is.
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

    /// Whether both columns are interleaved in the rows of one buffer.
    #[inline(always)]
    fn shares_rows(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bytes, &other.bytes) & (self.offset.max(other.offset) < self.stride)
    }

    /// Moves many short columns into one buffer, one after another. It is large enough for huge
    /// pages, so reading many columns no longer misses the TLB at each.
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

    /// The code of row `at`. A loop should take a [`Reader`] instead.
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

    /// Fills `out` with the codes of `rows`, a column in each lane. Only the first `N` lanes are
    /// meaningful. Short interleaved rows take one load and a shuffle each.
    #[inline(always)]
    pub fn gather_lanes<S: Simd, const N: usize>(
        simd: S,
        columns @ [first, ..]: [&Self; LANES],
        rows: impl Iterator<Item = u32>,
        out: &mut [[u32; LANES]],
    ) {
        if first.stride <= SHORT_ROW && columns[1..].iter().all(|other| first.shares_rows(other)) {
            // As `Simd::pick` wants: a byte for each of `offset..offset + 4`, or 0x80 past the
            // width.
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

/// Stores the low `width` bytes of each code, `stride` bytes apart.
#[inline(always)]
fn write(bytes: &mut [u8], width: usize, stride: usize, codes: impl Iterator<Item = u32>) {
    match width {
        1 => write_as::<1>(bytes, stride, codes),
        2 => write_as::<2>(bytes, stride, codes),
        3 => write_as::<3>(bytes, stride, codes),
        _ => write_as::<4>(bytes, stride, codes),
    }
}

/// [`write()`] for a constant width, which makes each copy a plain store.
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

/// What reading one column needs, copied out of [`Codes`] so that a loop can keep it in registers.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    len: usize,
    stride: usize,
    mask: u32,
}

impl Reader<'_> {
    /// The code of row `at`, which must be in bounds.
    #[inline(always)]
    pub fn get(self, at: usize) -> u32 {
        assert!(at < self.len);
        // SAFETY: `at` was just checked against the length.
        unsafe { self.read(at) }
    }

    /// Starts to bring a code into the cache.
    #[inline(always)]
    pub fn prefetch(self, at: usize) {
        prefetch(self.bytes, at * self.stride);
    }

    /// [`Reader::get`] without the check.
    ///
    /// # Safety
    /// `at` must be below `self.len`.
    #[inline(always)]
    unsafe fn read(self, at: usize) -> u32 {
        // SAFETY: `at` is in bounds, so its code starts inside `bytes`.
        let start = unsafe { self.bytes.as_ptr().add(at * self.stride) };
        // SAFETY: the buffer is padded, so it has four bytes from the start of any code.
        let bytes = unsafe { start.cast::<[u8; 4]>().read() };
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
                    (vec![[0; LANES]; rows.len()], [&four[0], &four[1], &four[2], &four[3]]);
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
