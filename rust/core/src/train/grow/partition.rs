//! Turns the winning candidate into a split, and arranges the node's samples branch by branch.
//!
//! Where missing values learn a side, each sample goes to exactly one of two branches, so they are
//! rearranged in place. Multiway splits and the other policies are left to `missing`.

use std::ops::Range;

use super::missing::divide;
use super::node::{Open, unscale};
use crate::error::Result;
use crate::kernels::{Simd, partition};
use crate::memory::{ensure_len, ensure_room};
use crate::train::context::Training;
use crate::train::data::{Column, Sample, Scale};
use crate::train::split::{Candidate, Cut, CutNeighbours, SearchedNode};
use crate::tree::{Split, Test, Unknown};

#[derive(Default)]
pub(super) struct Partitioner {
    /// Each branch's samples, after [`Partitioner::run`].
    pub ranges: Vec<Range<usize>>,
    /// The splits whose thresholds are still NaN: each one's node, column and neighbouring rows. A
    /// threshold needs two raw values from the table, which are seldom in the cache, so several are
    /// fetched at once.
    pub unplaced: Vec<(usize, u32, CutNeighbours)>,
    /// Holds the right side while the left is packed together.
    spare: Vec<Sample>,
    /// The side of each level. Only the entries of the levels at the node are current.
    goes_right: Vec<bool>,
}

impl Partitioner {
    /// Frees a large buffer between trees, so that packing the tree can use its memory.
    pub fn rest(&mut self) {
        if size_of_val(&self.spare[..]) > 1 << 20 {
            self.spare = Vec::new();
        }
    }

    /// Arranges a node's range of `samples` by branch. Branches that do not fit there go at the
    /// end.
    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        node: &mut SearchedNode<'_>,
        samples: &mut Vec<Sample>,
        open: &Open,
        Candidate { feature, cut, missing_branch, .. }: Candidate,
    ) -> Result<Split> {
        let (range, state) = (open.samples.clone(), open.state);
        let (column, in_place) =
            (training.inputs.column(feature), training.paths.partitions_in_place);
        let summary = (!training.paths.omits_summaries)
            .then(|| unscale(training, node.summary(), state.bounds));
        let own = &mut samples[range.clone()];
        let (test, n_left) = match cut {
            Cut::Code(last_left) if in_place => {
                // A code goes right if it is among this many after `last_left`. The missing code is
                // the highest, so one fewer sends it left. The same pass finds the rows beside the
                // cut.
                let n_right_codes =
                    column.missing_code - u32::from(missing_branch == 0) - last_left;
                let goes_right = move |neighbours: &mut CutNeighbours, code, row| {
                    neighbours.see(code, row) < n_right_codes
                };
                let mover = Mover::new(node, (feature, column), own, &mut self.spare)?;
                let (n_left, neighbours) =
                    mover.two_way(simd, CutNeighbours::of_cut(last_left), goes_right)?;
                self.unplaced.push((open.node, feature, neighbours));
                (Test::AtMost(f64::NAN), Some(n_left))
            }
            Cut::Subset(levels) if in_place => {
                let sides = ensure_len(&mut self.goes_right, column.missing_code as usize + 1)?;
                levels.iter().for_each(|&(level, right)| sides[level as usize] = right);
                sides[column.missing_code as usize] = missing_branch == 1;
                let mover = Mover::new(node, (feature, column), own, &mut self.spare)?;
                let (n_left, ()) = mover.two_way(simd, (), |(), code, _| sides[code as usize])?;
                (subset(levels), Some(n_left))
            }
            Cut::Value(threshold) if in_place => {
                let is_right =
                    move |cell: f64| (cell > threshold) | ((missing_branch == 1) & cell.is_nan());
                let mover = Mover::new(node, (feature, column), own, &mut self.spare)?;
                let (n_left, ()) = if column.stored_rows.is_none() {
                    let cell = training.inputs.table.column(feature as usize);
                    mover.two_way(simd, (), move |(), _, row| is_right(cell(row)))?
                } else {
                    let cell =
                        |code: u32| column.values().get(code as usize).copied().unwrap_or(f64::NAN);
                    mover.two_way(simd, (), |(), code, _| is_right(cell(code)))?
                };
                (Test::AtMost(column.settle(threshold)), Some(n_left))
            }
            cut => (test_of(training, node, own, feature, cut)?, None),
        };
        let mut split = Split {
            feature,
            test,
            unknown: Unknown::Branch(missing_branch),
            children: 0..0,
            summary,
        };
        self.ranges.clear();
        match n_left {
            Some(n_left) => self
                .ranges
                .extend([range.start..range.start + n_left, range.start + n_left..range.end]),
            None => self.by_policy(training, node, samples, range, &mut split, state.seed)?,
        }
        Ok(split)
    }

    /// Has the missing-value policy divide the node, and stores the result in `samples`.
    fn by_policy(
        &mut self,
        training: &Training<'_>,
        node: &mut SearchedNode<'_>,
        samples: &mut Vec<Sample>,
        range: Range<usize>,
        split: &mut Split,
        seed: u64,
    ) -> Result<()> {
        let divided = divide(training, Some(node), &samples[range.clone()], split, seed)?;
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

/// A cut of a node's `samples`, as a test of raw values.
pub(crate) fn test_of(
    training: &Training<'_>,
    node: &mut SearchedNode<'_>,
    samples: &[Sample],
    feature: u32,
    cut: Cut,
) -> Result<Test> {
    let column = training.inputs.column(feature);
    Ok(match cut {
        Cut::Code(last_left) => {
            let neighbours = CutNeighbours::among(last_left, node.codes(column, samples)?, samples);
            Test::AtMost(neighbours.threshold(training, feature))
        }
        Cut::Subset(levels) => subset(levels),
        Cut::Value(threshold) => Test::AtMost(column.settle(threshold)),
        Cut::Multiway => match &column.scale {
            Scale::Bins(cuts) => Test::Intervals(cuts[..].into()),
            _ => Test::EachLevel(column.missing_code),
        },
    })
}

fn subset(mut levels: Vec<(u32, bool)>) -> Test {
    levels.sort_unstable();
    Test::Subset(levels.into())
}

/// Samples are moved this many at a time, so that the spare buffer need hardly be longer than the
/// right side.
const CHUNK: usize = 4096;

/// Moves a node's samples to the two sides of a cut.
struct Mover<'a> {
    samples: &'a mut [Sample],
    spare: &'a mut Vec<Sample>,
    column: &'a Column,
    /// The samples' codes, if they need not be read from the column, and how far apart they lie.
    gathered: Option<(&'a [u32], usize)>,
}

impl<'a> Mover<'a> {
    /// `samples` are those of `node`.
    #[inline(always)]
    fn new(
        node: &'a mut SearchedNode<'_>,
        (feature, column): (u32, &'a Column),
        samples: &'a mut [Sample],
        spare: &'a mut Vec<Sample>,
    ) -> Result<Self> {
        let gathered = match column.stored_rows {
            Some(_) => Some((node.codes(column, samples)?, 1)),
            None => node.held_codes(feature).map(|codes| (codes, 4)),
        };
        Ok(Self { samples, spare, column, gathered })
    }

    /// Puts the left side first, and returns its size and the final `state`. `goes_right` takes
    /// `state`, a code and its row.
    ///
    /// The loop has no branch, since a row's side cannot be predicted. It keeps the order within
    /// each side, so rows stay ascending, and later reads of a column run forwards through memory.
    #[inline(always)]
    fn two_way<S: Simd, State: Copy>(
        self,
        simd: S,
        mut state: State,
        goes_right: impl Fn(&mut State, u32, u32) -> bool + Copy,
    ) -> Result<(usize, State)> {
        let Self { samples, spare, column, gathered } = self;
        ensure_room(spare, samples.len())?;
        let (reader, mut n_left, mut n_right) = (column.codes.reader(), 0, 0);
        while n_left + n_right < samples.len() {
            let (start, len) = (n_left + n_right, CHUNK.min(samples.len() - n_left - n_right));
            let left = &mut samples[n_left..start + len];
            let right = &mut ensure_len(spare, n_right + len)?[n_right..];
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
