//! Turns a candidate into a split, and arranges the node's samples branch by branch.

use std::ops::Range;

use super::divide::divide;
use super::publish;
use crate::data::{Sample, Scale, Training};
use crate::error::{Result, room};
use crate::settings::Criterion;
use crate::split::{Candidate, Cut, Finder, Neighbours, Place};
use crate::tree::{Split, Test, Unknown};

#[derive(Default)]
pub(super) struct Partitioner {
    /// Each branch's samples, after [`Partitioner::run`].
    pub ranges: Vec<Range<usize>>,
    spare: Vec<Sample>,
    /// By level. Only the entries of the levels at the node are current.
    goes_right: Vec<bool>,
}

impl Partitioner {
    /// Partitions `samples[range]`, the node that `finder` has entered. Branches that do not fit
    /// there go at the end of `samples`.
    #[inline(always)]
    pub fn run(
        &mut self,
        training: &Training<'_>,
        finder: &mut Finder,
        samples: &mut Vec<Sample>,
        range: Range<usize>,
        Candidate { feature, cut, unknown, .. }: Candidate,
        place: Place,
    ) -> Result<Split> {
        let (settings, column) = (training.settings, &training.columns[feature as usize]);
        let learns = settings.missing.evaluate().is_none();
        let is_derivable =
            settings.criterion != Criterion::AbsoluteError && settings.monotonic_cst.is_empty();
        let summary =
            (!learns || !is_derivable).then(|| publish(training, finder.summary(), place.bounds));
        let (node, mut n_left) = (&mut samples[range.clone()], None);
        let test = match cut {
            Cut::Code(last_left, threshold) => {
                let (codes, mut neighbours) =
                    (finder.codes(training, feature), Neighbours::of_cut(last_left));
                if learns {
                    // Gaps have the highest code, so they go right unless they are left out.
                    let last_right = column.gap - u32::from(unknown == 0);
                    n_left = Some(two_way(
                        node,
                        codes,
                        &mut self.spare,
                        #[inline(always)]
                        |code, row| {
                            neighbours.see(code, row);
                            code.wrapping_sub(last_left + 1) < last_right.wrapping_sub(last_left)
                        },
                    )?);
                } else {
                    codes
                        .iter()
                        .zip(&*node)
                        .for_each(|(&code, sample)| neighbours.see(code, sample.row));
                }
                Test::AtMost(threshold.unwrap_or_else(|| neighbours.threshold(training, feature)))
            }
            Cut::Subset(mut levels) => {
                if learns {
                    let goes_right = room(&mut self.goes_right, column.gap as usize + 1)?;
                    levels.iter().for_each(|&(level, right)| goes_right[level as usize] = right);
                    goes_right[column.gap as usize] = unknown == 1;
                    let codes = finder.codes(training, feature);
                    n_left = Some(two_way(node, codes, &mut self.spare, |code, _| {
                        goes_right[code as usize]
                    })?);
                }
                levels.sort_unstable();
                Test::Subset(levels.into())
            }
            Cut::Value(threshold) => Test::AtMost(threshold),
            Cut::Apart => match &column.scale {
                Scale::Bins(cuts) => Test::Intervals(cuts.clone()),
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
#[inline(always)]
fn two_way(
    samples: &mut [Sample],
    codes: &[u32],
    spare: &mut Vec<Sample>,
    mut goes_right: impl FnMut(u32, u32) -> bool,
) -> Result<usize> {
    let (spare, mut n_right) = (room(spare, samples.len())?, 0);
    for (at, &code) in codes[..samples.len()].iter().enumerate() {
        let sample = samples[at];
        (samples[at - n_right], spare[n_right]) = (sample, sample);
        n_right += usize::from(goes_right(code, sample.row));
    }
    let n_left = samples.len() - n_right;
    samples[n_left..].copy_from_slice(&spare[..n_right]);
    Ok(n_left)
}
