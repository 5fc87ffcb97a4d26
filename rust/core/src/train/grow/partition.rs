//! Turns a candidate into a split, and arranges the node's samples branch by branch.

use std::ops::Range;

use super::divide::divide;
use super::mover::Mover;
use super::{Open, publish};
use crate::error::Result;
use crate::kernels::Simd;
use crate::kernels::memory::room;
use crate::settings::Criterion;
use crate::train::data::{Sample, Scale, Training};
use crate::train::split::{Candidate, Cut, Finder, Neighbours};
use crate::tree::{Node, Split, Test, Unknown};

/// How many thresholds are read from the table together while a tree grows.
pub(super) const THRESHOLD_BATCH: usize = 16;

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
        let node = &mut samples[range.clone()];
        let (test, n_left) = match cut {
            Cut::Code(last_left) if learns => {
                // Gaps have the highest code, so they go right unless they are left out.
                let n_right_codes = column.gap - u32::from(unknown == 0) - last_left;
                let goes_right = move |neighbours: &mut Neighbours, code, row| {
                    neighbours.see(code, row) < n_right_codes
                };
                let mover = Mover::new(finder, (feature, column), node, &mut self.spare)?;
                let (n_left, neighbours) =
                    mover.two_way(simd, Neighbours::of_cut(last_left), goes_right)?;
                self.unplaced.push((open.node, feature, neighbours));
                (Test::AtMost(f64::NAN), Some(n_left))
            }
            Cut::Subset(levels) if learns => {
                let sides = room(&mut self.goes_right, column.gap as usize + 1)?;
                levels.iter().for_each(|&(level, right)| sides[level as usize] = right);
                sides[column.gap as usize] = unknown == 1;
                let mover = Mover::new(finder, (feature, column), node, &mut self.spare)?;
                let (n_left, ()) = mover.two_way(simd, (), |(), code, _| sides[code as usize])?;
                (subset(levels), Some(n_left))
            }
            Cut::Value(threshold) if learns => {
                let is_right =
                    move |cell: f64| (cell > threshold) | ((unknown == 1) & cell.is_nan());
                let mover = Mover::new(finder, (feature, column), node, &mut self.spare)?;
                let (n_left, ()) = if column.stored_rows.is_none() {
                    let cell = training.table.column(feature as usize);
                    mover.two_way(simd, (), move |(), _, row| is_right(cell(row)))?
                } else {
                    let cell =
                        |code: u32| column.values().get(code as usize).copied().unwrap_or(f64::NAN);
                    mover.two_way(simd, (), |(), code, _| is_right(cell(code)))?
                };
                (Test::AtMost(column.settle(threshold)), Some(n_left))
            }
            Cut::Code(last_left) => {
                let mut neighbours = Neighbours::of_cut(last_left);
                for (&code, sample) in finder.codes(column, node)?.iter().zip(&*node) {
                    neighbours.see(code, sample.row);
                }
                (Test::AtMost(neighbours.threshold(training, feature)), None)
            }
            Cut::Subset(levels) => (subset(levels), None),
            Cut::Value(threshold) => (Test::AtMost(column.settle(threshold)), None),
            Cut::Apart => match &column.scale {
                Scale::Bins(cuts) => (Test::Intervals(cuts[..].into()), None),
                _ => (Test::EachLevel(column.gap), None),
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

fn subset(mut levels: Vec<(u32, bool)>) -> Test {
    levels.sort_unstable();
    Test::Subset(levels.into())
}
