//! Moves a node's samples to the two sides of a cut.

use crate::error::Result;
use crate::kernels::memory::room;
use crate::kernels::{Simd, partition};
use crate::train::data::{Column, Sample};
use crate::train::split::Finder;

/// Going by chunks of this many samples keeps the spare buffer to the size of the right side.
const CHUNK: usize = 4096;

pub(super) struct Mover<'a> {
    samples: &'a mut [Sample],
    spare: &'a mut Vec<Sample>,
    column: &'a Column,
    /// The samples' codes, if they need not be read from the column, and how far apart they lie.
    gathered: Option<(&'a [u32], usize)>,
}

impl<'a> Mover<'a> {
    /// `samples` are those of the node that `finder` has entered.
    #[inline(always)]
    pub fn new(
        finder: &'a mut Finder,
        (feature, column): (u32, &'a Column),
        samples: &'a mut [Sample],
        spare: &'a mut Vec<Sample>,
    ) -> Result<Self> {
        let gathered = match column.stored_rows {
            Some(_) => Some((finder.codes(column, samples)?, 1)),
            None => finder.held_codes(feature).map(|codes| (codes, 4)),
        };
        Ok(Self { samples, spare, column, gathered })
    }

    /// A stable partition with no branch. Stability keeps rows ascending, so gathers run forwards.
    ///
    /// `goes_right` takes `state`, a code and its row. Returns the size of the left side, and `state`.
    #[inline(always)]
    pub fn two_way<S: Simd, State: Copy>(
        self,
        simd: S,
        mut state: State,
        goes_right: impl Fn(&mut State, u32, u32) -> bool + Copy,
    ) -> Result<(usize, State)> {
        let Self { samples, spare, column, gathered } = self;
        let (reader, mut n_left, mut n_right) = (column.codes.reader(), 0, 0);
        while n_left + n_right < samples.len() {
            let (start, len) = (n_left + n_right, CHUNK.min(samples.len() - n_left - n_right));
            let left = &mut samples[n_left..start + len];
            let right = &mut room(spare, n_right + len)?[n_right..];
            let n_moved;
            // A call of its own, with its own copy of the state, gives the loop all the registers.
            (n_moved, state) = simd.enable(
                #[inline(always)]
                move || {
                    let (mut state, mut next) = (state, start);
                    let n_moved = match gathered {
                        Some((codes, step)) => partition(left, right, |sample| {
                            next += 1;
                            goes_right(&mut state, codes[(next - 1) * step], sample.row)
                        }),
                        None => partition(left, right, |sample| {
                            goes_right(&mut state, reader.get(sample.row as usize), sample.row)
                        }),
                    };
                    (n_moved, state)
                },
            );
            (n_left, n_right) = (n_left + len - n_moved, n_right + n_moved);
        }
        samples[n_left..].copy_from_slice(&spare[..n_right]);
        Ok((n_left, state))
    }
}
