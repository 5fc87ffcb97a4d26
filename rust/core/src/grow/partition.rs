//! Turns a candidate into a split, and arranges the node's samples branch by branch.

use std::ops::Range;

use super::divide::divide;
use super::{Open, publish};
use crate::data::{Column, Sample, Scale, Training};
use crate::error::Result;
use crate::kernels::memory::room;
use crate::kernels::{Simd, partition};
use crate::settings::Criterion;
use crate::split::{Candidate, Cut, Finder, Neighbours};
use crate::tree::{Node, Split, Test, Unknown};

const CHUNK: usize = 4096;

#[derive(Default)]
pub(super) struct Partitioner {
    /// Each branch's samples, after [`Partitioner::run`].
    pub ranges: Vec<Range<usize>>,
    /// Thresholds that are still to be read from the table, each with its node and column. Read one by
    /// one, each would stall on two cache misses.
    pub unplaced: Vec<(usize, u32, Neighbours)>,
    spare: Vec<Sample>,
    /// By level. Only the entries of the levels at the node are current.
    goes_right: Vec<bool>,
}

impl Partitioner {
    /// Partitions the node that `finder` has entered. Branches that do not fit
    /// there go at the end of `samples`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        finder: &mut Finder,
        samples: &mut Vec<Sample>,
        open: &Open,
        Candidate { feature, cut, unknown, .. }: Candidate,
    ) -> Result<Split> {
        let (range, place) = (open.samples.clone(), open.place);
        let (settings, column) = (training.settings, &training.columns[feature as usize]);
        let learns = settings.missing.evaluate().is_none();
        let is_derivable =
            settings.criterion != Criterion::AbsoluteError && settings.monotonic_cst.is_empty();
        let summary =
            (!learns || !is_derivable).then(|| publish(training, finder.summary(), place.bounds));
        let (node, mut n_left) = (&mut samples[range.clone()], None);
        let test = match cut {
            Cut::Code(last_left) => {
                let mut neighbours = Neighbours::of_cut(last_left);
                if learns {
                    // Gaps have the highest code, so they go right unless they are left out.
                    let n_right_codes = column.gap - u32::from(unknown == 0) - last_left;
                    let goes_right = move |neighbours: &mut Neighbours, code, row| {
                        neighbours.see(code, row) < n_right_codes
                    };
                    let moved = two_way(
                        simd,
                        (node, &mut self.spare),
                        (feature, column, finder),
                        neighbours,
                        goes_right,
                    )?;
                    (n_left, neighbours) = (Some(moved.0), moved.1);
                } else {
                    for (&code, sample) in finder.codes(column, node)?.iter().zip(&*node) {
                        neighbours.see(code, sample.row);
                    }
                }
                if learns {
                    self.unplaced.push((open.node, feature, neighbours));
                }
                Test::AtMost(if learns {
                    f64::NAN
                } else {
                    neighbours.threshold(training, feature)
                })
            }
            Cut::Subset(mut levels) => {
                if learns {
                    let goes_right = room(&mut self.goes_right, column.gap as usize + 1)?;
                    levels.iter().for_each(|&(level, right)| goes_right[level as usize] = right);
                    goes_right[column.gap as usize] = unknown == 1;
                    let goes_right = |(): &mut (), code: u32, _| goes_right[code as usize];
                    n_left = Some(
                        two_way(
                            simd,
                            (node, &mut self.spare),
                            (feature, column, finder),
                            (),
                            goes_right,
                        )?
                        .0,
                    );
                }
                levels.sort_unstable();
                Test::Subset(levels.into())
            }
            Cut::Value(threshold) => {
                let (gap_right, moving) = (unknown == 1, (node, &mut self.spare));
                let is_right = move |cell: f64| (cell > threshold) | (gap_right & cell.is_nan());
                if learns && column.stored_rows.is_none() {
                    let cell = training.table.column(feature as usize);
                    n_left = Some(
                        two_way(simd, moving, (feature, column, finder), (), move |(), _, row| {
                            is_right(cell(row))
                        })?
                        .0,
                    );
                } else if learns {
                    let cell =
                        |code: u32| column.values().get(code as usize).copied().unwrap_or(f64::NAN);
                    n_left = Some(
                        two_way(simd, moving, (feature, column, finder), (), |(), code, _| {
                            is_right(cell(code))
                        })?
                        .0,
                    );
                }
                Test::AtMost(threshold)
            }
            Cut::Apart => match &column.scale {
                Scale::Bins(cuts) => Test::Intervals(cuts[..].into()),
                _ => Test::EachLevel(column.gap),
            },
        };
        let mut split =
            Split { feature, test, unknown: Unknown::Branch(unknown), children: 0..0, summary };
        self.ranges.clear();
        match n_left {
            Some(n_left) => self
                .ranges
                .extend([range.start..range.start + n_left, range.start + n_left..range.end]),
            None => self.by_policy(training, finder, samples, range, &mut split, place.seed)?,
        }
        Ok(split)
    }

    /// Sets the thresholds that [`Partitioner::run`] left as NaN, once at least `batch` are waiting.
    #[inline(always)]
    pub fn place_thresholds(&mut self, training: &Training<'_>, nodes: &mut [Node], batch: usize) {
        if self.unplaced.len() < batch {
            return;
        }
        for (_, feature, neighbours) in &self.unplaced {
            neighbours.prefetch(training, *feature);
        }
        for (node, feature, neighbours) in self.unplaced.drain(..) {
            nodes[node].set_threshold(neighbours.threshold(training, feature));
        }
    }

    fn by_policy(
        &mut self,
        training: &Training<'_>,
        finder: &mut Finder,
        samples: &mut Vec<Sample>,
        range: Range<usize>,
        split: &mut Split,
        seed: u64,
    ) -> Result<()> {
        // The search for surrogates borrows the finder, and the grower still needs its summary.
        let summary = finder.summary().clone();
        let divided = divide(training, Some(finder), &samples[range.clone()], split, seed)?;
        finder.resume(training, &[], summary)?;
        let start = if divided.samples.len() <= range.len() {
            samples[range.start..][..divided.samples.len()].copy_from_slice(&divided.samples);
            range.start
        } else {
            samples.try_reserve(divided.samples.len())?;
            samples.extend_from_slice(&divided.samples);
            samples.len() - divided.samples.len()
        };
        self.ranges.extend(divided.ranges().map(|range| start + range.start..start + range.end));
        Ok(())
    }
}

/// A stable partition with no branch. Stability keeps rows ascending, so gathers run forwards.
///
/// `goes_right` takes `state`, a code and its row.
#[inline(always)]
fn two_way<S: Simd, State: Copy>(
    simd: S,
    (samples, spare): (&mut [Sample], &mut Vec<Sample>),
    (feature, column, finder): (u32, &Column, &mut Finder),
    mut state: State,
    goes_right: impl Fn(&mut State, u32, u32) -> bool + Copy,
) -> Result<(usize, State)> {
    let (gathered, step) = match column.stored_rows {
        Some(_) => (Some(finder.codes(column, samples)?), 1),
        None => (finder.held_codes(feature), 4),
    };
    let (codes, mut n_left, mut n_right) = (column.codes.reader(), 0, 0);
    // Going by chunks keeps the spare buffer to the size of the right side.
    while n_left + n_right < samples.len() {
        let (start, len) = (n_left + n_right, CHUNK.min(samples.len() - n_left - n_right));
        let (left, right) =
            (&mut samples[n_left..start + len], &mut room(spare, n_right + len)?[n_right..]);
        let n_moved;
        // A call of its own, with its own copy of the state, gives the loop all the registers.
        (n_moved, state) = simd.enable(
            #[inline(always)]
            move || {
                let (mut state, mut next) = (state, start * step);
                let n_moved = match gathered {
                    Some(codes) => partition(left, right, |sample| {
                        next += step;
                        goes_right(&mut state, codes[next - step], sample.row)
                    }),
                    None => partition(left, right, |sample| {
                        goes_right(&mut state, codes.get(sample.row as usize), sample.row)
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
