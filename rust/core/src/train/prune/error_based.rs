//! C4.5's error-based pruning, with subtree raising.

use std::borrow::Cow;

use super::risk::uncopied;
use crate::error::Result;
use crate::memory::{collect, filled, probe};
use crate::settings::rules::C45_EPSILON;
use crate::train::context::Training;
use crate::train::data::{Sample, copy_samples, total_weight};
use crate::train::grow::{divide, unscale};
use crate::train::split::SplitFinder;
use crate::tree::{Measure, Node, Split, Summary, Tree};

/// A simpler tree wins unless it is expected to make this many more errors.
const SLACK: f64 = 0.1;
/// Room for the copies of a node that pruning makes.
const NODE_BYTES: usize = 512;

pub(super) fn prune(
    tree: Tree,
    training: &Training<'_>,
    finder: &mut SplitFinder,
    samples: Vec<Sample>,
    confidence: f64,
    raising: bool,
) -> Result<Tree> {
    let mut whole_weights = Vec::new();
    let training = &training.rooted(&samples, &mut whole_weights)?;
    probe(tree.n_nodes() * NODE_BYTES)?;
    let mut pruner = ErrorPruner {
        training,
        finder,
        estimator: Estimator::new(confidence, tree.measure),
        splits: collect(
            (0..tree.n_nodes() as u32).map(|node| tree.split(node).map(Cow::into_owned)),
        )?,
        summaries: tree.summaries()?,
        errors: filled(0.0, tree.n_nodes())?,
    };
    pruner.run(if raising { samples } else { Vec::new() }, raising)?;
    let ErrorPruner { splits, summaries, .. } = pruner;
    let node = |(split, summary): (Option<Split>, Summary)| match split {
        Some(split) => Node::from(Split { summary: Some(summary), ..split }),
        None => summary.into(),
    };
    let draft = collect(splits.into_iter().zip(summaries).map(node))?;
    Tree::from_pruned(&draft, tree.measure, training.features)
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Grown,
    /// In a subtree that has new samples, and so needs new summaries and shares.
    Raised,
    ChildrenPruned,
}

struct ErrorPruner<'a> {
    training: &'a Training<'a>,
    finder: &'a mut SplitFinder,
    estimator: Estimator,
    splits: Vec<Option<Split>>,
    summaries: Vec<Summary>,
    /// The estimated errors of each pruned subtree.
    errors: Vec<f64>,
}

impl ErrorPruner<'_> {
    /// Visits each node before and after its children. `samples` serve only for raising.
    fn run(&mut self, samples: Vec<Sample>, raising: bool) -> Result<()> {
        let mut stack = vec![(0, samples, Stage::Grown)];
        while let Some((node, samples, stage)) = stack.pop() {
            let as_leaf = self.estimator.errors(&self.summaries[node]);
            let Some(mut split) = self.splits[node].clone() else {
                self.errors[node] = as_leaf;
                continue;
            };
            let children = split.children.start as usize..split.children.end as usize;
            if stage != Stage::ChildrenPruned {
                let divided = divide(self.training, None, &samples, &mut split, node as u64)?;
                stack.push((node, samples, Stage::ChildrenPruned));
                for (child, range) in children.zip(divided.ranges()) {
                    let samples = copy_samples(&divided.samples[range])?;
                    if stage == Stage::Raised {
                        self.summaries[child] = match samples.is_empty() {
                            true => self.summaries[node].empty_child(),
                            false => self.summarise(&samples)?,
                        };
                    }
                    stack.push((child, samples, stage));
                }
                if stage == Stage::Raised {
                    self.splits[node] = Some(split);
                }
                continue;
            }
            let weight = |child: usize| self.summaries[child].weight;
            let share = uncopied(weight(node), children.clone().map(weight).sum());
            let as_tree = share * self.errors[children.clone()].iter().sum::<f64>();
            let heaviest =
                children.reduce(|a, b| if weight(b) >= weight(a) - C45_EPSILON { b } else { a });
            let heaviest = heaviest.unwrap_or(node);
            let as_branch =
                if raising { self.errors_with(heaviest, &samples)? } else { f64::INFINITY };
            let is_no_worse = |simpler: f64, other: f64| simpler - (other + SLACK) <= C45_EPSILON;
            if is_no_worse(as_leaf, as_tree) && is_no_worse(as_leaf, as_branch) {
                (self.splits[node], self.errors[node]) = (None, as_leaf);
            } else if is_no_worse(as_branch, as_tree) {
                self.splits[node] = self.splits[heaviest].take();
                stack.push((node, samples, Stage::Raised));
            } else {
                self.errors[node] = as_tree;
            }
        }
        Ok(())
    }

    /// The estimated errors of a subtree if it got `samples`. The tree stays as it is.
    fn errors_with(&mut self, root: usize, samples: &[Sample]) -> Result<f64> {
        let (mut errors, mut stack) = (0.0, vec![(root, Cow::Borrowed(samples), 1.0)]);
        while let Some((node, samples, factor)) = stack.pop() {
            let Some(mut split) = self.splits[node].clone() else {
                let summary = self.summarise(&samples)?;
                errors += factor * self.estimator.errors(&summary);
                continue;
            };
            let divided = divide(self.training, None, &samples, &mut split, node as u64)?;
            let factor = factor * uncopied(total_weight(&samples), total_weight(&divided.samples));
            for (child, range) in
                split.children.zip(divided.ranges()).filter(|(_, range)| !range.is_empty())
            {
                stack.push((
                    child as usize,
                    Cow::Owned(copy_samples(&divided.samples[range])?),
                    factor,
                ));
            }
        }
        Ok(errors)
    }

    fn summarise(&mut self, samples: &[Sample]) -> Result<Summary> {
        if samples.is_empty() {
            return Ok(Summary::default());
        }
        let summary = self.finder.summarise(self.training, samples)?;
        Ok(unscale(self.training, summary, (f64::NEG_INFINITY, f64::INFINITY)))
    }
}

/// The upper confidence limit on a leaf's errors.
struct Estimator {
    confidence: f64,
    /// The standard normal quantile of `1 - confidence`.
    z: f64,
    measure: Measure,
}

impl Estimator {
    fn new(confidence: f64, measure: Measure) -> Self {
        let (mut low, mut high) = (0.0, 40.0);
        for _ in 0..64 {
            let z: f64 = (low + high) / 2.0;
            let tail = libm::erfc(z / std::f64::consts::SQRT_2) / 2.0;
            (low, high) = if tail > confidence { (z, high) } else { (low, z) };
        }
        Self { confidence, z: low, measure }
    }

    fn errors(&self, leaf: &Summary) -> f64 {
        let (weight, errors) = (leaf.weight, self.measure.risk(leaf));
        if weight < C45_EPSILON {
            return 0.0;
        }
        if errors >= 1.0 {
            return errors + self.extra(weight, errors);
        }
        // The normal approximation fails below one error, so interpolate from the exact limit at 0.
        let at_zero = weight * (1.0 - libm::pow(self.confidence, 1.0 / weight));
        errors + at_zero + errors * (self.extra(weight, 1.0) - at_zero)
    }

    fn extra(&self, weight: f64, errors: f64) -> f64 {
        if errors + 0.5 >= weight {
            return (weight - errors).max(0.0);
        }
        let (rate, z2) = ((errors + 0.5) / weight, self.z * self.z / weight);
        let spread = self.z * ((rate - rate * rate + z2 / 4.0) / weight).sqrt();
        (rate + z2 / 2.0 + spread) / (1.0 + z2) * weight - errors
    }
}
