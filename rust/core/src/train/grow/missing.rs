//! Sends samples down a split under any missing-value policy, and records in the split where
//! prediction is to send a missing value.
//!
//! This is the general way to partition a node. It builds a new list of samples, since a policy may
//! drop a row, or send it into several branches.

use std::ops::Range;

use crate::error::{Error, Result, SettingProblem};
use crate::memory::{collect, filled};
use crate::random::{Purpose, Random};
use crate::settings::{Missing, Partition, Predict};
use crate::ties::{exceeds, heaviest};
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::split::{Primary, SearchedNode};
use crate::tree::{Route, Split, Unknown};

/// The fractions of rows that one generation of a tree may hold: this many, or 16 per row.
const MAX_FRACTIONS: f64 = (1 << 22) as f64;

/// In place of a branch: the sample has none so far.
const UNROUTED: u32 = u32::MAX;
/// In place of a branch: the sample goes into all of [`Routing::parts`].
const EVERYWHERE: u32 = u32::MAX - 1;

/// Samples, grouped by branch.
pub(crate) struct Divided {
    pub samples: Vec<Sample>,
    ends: Vec<usize>,
}

impl Divided {
    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        (0..self.ends.len())
            .map(|at| at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at])
    }
}

/// Divides `samples` and sets `split.unknown`.
///
/// A new split brings its `node`. Without one, rows are being sent again through a split that keeps
/// its branches, its surrogates and the side that it learnt.
pub(crate) fn divide(
    training: &Training<'_>,
    node: Option<&mut SearchedNode<'_>>,
    samples: &[Sample],
    split: &mut Split,
    seed: u64,
) -> Result<Divided> {
    training.job.check()?;
    let branch =
        |sample: &Sample| split.test.branch(training.inputs.cell(sample.row, split.feature));
    let branches = collect(samples.iter().map(|sample| branch(sample).unwrap_or(UNROUTED)))?;
    let n_branches = split.test.n_branches() as usize;
    let known = branch_weights(samples, &branches, n_branches)?;
    let mut routing =
        Routing { training, samples, branches, known, n_children: n_branches, parts: Vec::new() };
    match (training.settings.missing, node) {
        (Missing::Staged(_, partition, predict), node) => {
            routing.apply_options(split, partition, predict, node.is_some(), seed)?;
        }
        (Missing::Surrogate(most), Some(node)) => routing.apply_surrogates(node, split, most)?,
        (Missing::Surrogate(_), None) => routing.follow_surrogates(split, None)?,
        _ => routing.follow(split),
    }
    routing.distribute()
}

/// Each sample's way through one split, while it is being decided.
struct Routing<'a> {
    training: &'a Training<'a>,
    samples: &'a [Sample],
    /// Each sample's branch. One that is still `UNROUTED` at the end enters no child.
    branches: Vec<u32>,
    /// The weight of each branch's known rows.
    known: Vec<f64>,
    n_children: usize,
    /// The branches, and factors, of a sample that goes `EVERYWHERE`.
    parts: Vec<(usize, f64)>,
}

impl Routing<'_> {
    /// Gives a branch to each sample that has none.
    fn route_missing(&mut self, mut branch_of: impl FnMut(&Sample) -> u32) {
        let missing =
            self.branches.iter_mut().zip(self.samples).filter(|(branch, _)| **branch == UNROUTED);
        missing.for_each(|(branch, sample)| *branch = branch_of(sample));
    }

    /// Routes missing values as prediction would.
    fn follow(&mut self, split: &Split) {
        let training = self.training;
        self.route_missing(|sample| {
            match split
                .route(&|other| training.inputs.cell(sample.row, other), training.inputs.helpers)
            {
                Route::Branch(branch) => branch,
                _ => UNROUTED,
            }
        });
    }

    /// Applies Quinlan's options for partitioning and for prediction.
    fn apply_options(
        &mut self,
        split: &mut Split,
        partition: Partition,
        predict: Predict,
        is_new: bool,
        seed: u64,
    ) -> Result<()> {
        let (training, n_branches) = (self.training, self.n_children);
        let total: f64 = self.known.iter().sum();
        let share =
            |&weight: &f64| if total > 0.0 { weight / total } else { 1.0 / n_branches as f64 };
        let shares: Box<[f64]> = self.known.iter().map(share).collect();
        let fills = matches!(partition, Partition::Fill | Partition::Infer)
            || matches!(predict, Predict::Fill | Predict::Infer);
        let fill =
            if fills { training.inputs.fill_value(self.samples, split.feature)? } else { f64::NAN };
        let fill = split.test.branch(fill).or_else(|| heaviest((0..).zip(shares.iter().copied())));
        let fill = fill.unwrap_or(0);
        let has_missing = self.branches.contains(&UNROUTED);
        let has_own_branch = match is_new {
            true => partition == Partition::Branch && has_missing,
            false => split.children.len() > n_branches,
        };
        self.n_children += usize::from(has_own_branch);
        match partition {
            _ if !has_missing => {}
            Partition::Ignore => {}
            Partition::Fill => self.route_missing(|_| fill),
            Partition::Branch => {
                self.route_missing(|_| if has_own_branch { n_branches as u32 } else { UNROUTED })
            }
            Partition::Infer => {
                split.unknown = Unknown::Infer(fill);
                self.follow(split);
            }
            Partition::Random | Partition::Fractional | Partition::All => {
                self.spread(partition, &shares, seed)?
            }
        }
        split.unknown = match predict {
            Predict::Branch if has_own_branch => Unknown::Branch(n_branches as u32),
            Predict::Branch | Predict::Halt => Unknown::Halt,
            Predict::Fill => Unknown::Branch(fill),
            Predict::Infer => Unknown::Infer(fill),
            Predict::Combine => Unknown::Combine(shares),
        };
        Ok(())
    }

    /// Sends the samples that lack the column into all branches, or into one drawn by the shares.
    ///
    /// Fractions multiply at every split. So where a node holds more than its part of the tree's
    /// allowance, its lightest fractions draw one branch too, which gives each branch its share on
    /// average.
    fn spread(&mut self, partition: Partition, shares: &[f64], seed: u64) -> Result<()> {
        let training = self.training;
        let least = training.settings.algorithm.negligible_share();
        self.parts =
            shares.iter().copied().enumerate().filter(|&(_, share)| share > least).collect();
        let n_missing = self.branches.iter().filter(|&&branch| branch == UNROUTED).count();
        let n_parts = self.parts.len() as f64;
        let n_fractions = (self.samples.len() - n_missing) as f64 + n_missing as f64 * n_parts;
        let per_row = (MAX_FRACTIONS / self.training.root.n_rows as f64).max(16.0);
        let rows: f64 = self.samples.iter().map(|sample| training.root.share(sample)).sum();
        let lightest = match partition {
            Partition::Random => f64::INFINITY,
            Partition::Fractional if n_fractions > per_row * rows => n_parts / per_row,
            Partition::All if n_fractions > per_row * self.training.root.n_rows as f64 => {
                let problem = SettingProblem::TooManyCopiedRows;
                return Err(Error::Setting { name: "missing", problem });
            }
            _ => 0.0,
        };
        let cumulative = |sum: &mut f64, &(branch, share): &(usize, f64)| {
            *sum += share;
            Some((branch as u32, *sum))
        };
        let cumulative: Vec<_> = self.parts.iter().scan(0.0, cumulative).collect();
        let mut random = Random::new(seed, Purpose::Partition);
        self.route_missing(|sample| {
            if training.root.share(sample) >= lightest {
                return EVERYWHERE;
            }
            let draw = random.unit();
            let drawn = cumulative.get(cumulative.partition_point(|&(_, sum)| sum <= draw));
            drawn.or(cumulative.last()).map_or(UNROUTED, |&(branch, _)| branch)
        });
        if partition == Partition::All {
            self.parts.iter_mut().for_each(|(_, factor)| *factor = 1.0);
        }
        Ok(())
    }

    /// Finds the split's surrogates, and has them route the samples that lack its column.
    fn apply_surrogates(
        &mut self,
        node: &mut SearchedNode<'_>,
        split: &mut Split,
        most: usize,
    ) -> Result<()> {
        let (training, mut sums) = (self.training, [0.0; 2]);
        let mut directed = Vec::new();
        directed.try_reserve_exact(self.samples.len())?;
        for (sample, &branch) in
            self.samples.iter().zip(&self.branches).filter(|(_, b)| **b != UNROUTED)
        {
            sums[branch as usize] += sample.weight * training.targets.as_number(sample);
            directed.push(Sample { class: branch, ..*sample });
        }
        // rpart draws the side with the smaller mean on the left.
        let left = usize::from(!exceeds(sums[1] / self.known[1], sums[0] / self.known[0]));
        let primary =
            Primary { feature: split.feature, samples: self.samples, directed: &directed, left };
        let rules = node.surrogates(training, &primary, most)?;
        split.unknown = Unknown::Surrogates(rules.into(), None);
        self.follow_surrogates(split, training.role.is_fold.then_some(1 - left as u32))
    }

    /// A row that no surrogate directs joins the side with more known rows. At prediction it joins
    /// the heavier child, but in a fold rpart keeps the first rule, with `if_even` to break a tie.
    fn follow_surrogates(&mut self, split: &mut Split, if_even: Option<u32>) -> Result<()> {
        let larger = |sizes: &[f64]| {
            (0..2).find(|&side| exceeds(sizes[side], sizes[1 - side])).map(|side| side as u32)
        };
        let fall_back = |split: &mut Split, side| {
            if let Unknown::Surrogates(_, otherwise) = &mut split.unknown {
                *otherwise = side;
            }
        };
        fall_back(split, larger(&self.known));
        self.follow(split);
        let sizes = if if_even.is_some() {
            self.known.clone()
        } else {
            branch_weights(self.samples, &self.branches, 2)?
        };
        fall_back(split, larger(&sizes).or(if_even));
        Ok(())
    }

    /// Groups the samples by branch, in their order.
    fn distribute(self) -> Result<Divided> {
        let (mut next, mut n_spread) = (filled(0, self.n_children)?, 0);
        for &branch in &self.branches {
            n_spread += usize::from(branch == EVERYWHERE);
            next.get_mut(branch as usize).into_iter().for_each(|count| *count += 1);
        }
        self.parts.iter().for_each(|&(branch, _)| next[branch] += n_spread);
        let len = next.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
        let mut samples = filled(Sample::default(), len)?;
        let mut put = |branch: usize, sample| {
            samples[next[branch]] = sample;
            next[branch] += 1;
        };
        for (&sample, &branch) in self.samples.iter().zip(&self.branches) {
            match branch {
                UNROUTED => {}
                EVERYWHERE => self.parts.iter().for_each(|&(branch, factor)| {
                    // A fraction must not round to nothing, or it would be a row of no weight.
                    let weight = (sample.weight * factor).max(f64::MIN_POSITIVE);
                    put(branch, Sample { weight, ..sample });
                }),
                _ => put(branch as usize, sample),
            }
        }
        Ok(Divided { samples, ends: next })
    }
}

/// The weight in each of the first `n_branches` branches.
fn branch_weights(samples: &[Sample], branches: &[u32], n_branches: usize) -> Result<Vec<f64>> {
    let mut weights = filled(0.0, n_branches)?;
    for (sample, &branch) in samples.iter().zip(branches) {
        weights.get_mut(branch as usize).into_iter().for_each(|weight| *weight += sample.weight);
    }
    Ok(weights)
}
