//! Sends a tree's samples down its finished splits, to find a node as growth left it.

use super::missing::divide;
use super::node::{Constraint, unscale};
use crate::error::Result;
use crate::random::{Purpose, Random};
use crate::train::context::Training;
use crate::train::data::{Sample, copy_samples};
use crate::train::split::{NodeState, SplitFinder};
use crate::tree::{Summary, Tree};

/// Sums of the same rows in another order differ by less than this share.
const ROUNDING: f64 = 1e-6;

/// The samples and the state of `node`, from those of the root. `None` if they do not add up to
/// what the tree remembers of it, of its ancestors and of their children.
pub(crate) fn replay(
    training: &Training<'_>,
    finder: &mut SplitFinder,
    (tree, node): (&Tree, u32),
    mut samples: Vec<Sample>,
    mut state: NodeState,
) -> Result<Option<(Vec<Sample>, NodeState)>> {
    let summaries = tree.summaries()?;
    let is_remembered = |own: &Summary, state: NodeState, at: u32| {
        is_alike(training, &unscale(training, own, state.bounds), &summaries[at as usize])
    };
    if !is_remembered(finder.summarise(training, &samples)?, state, 0) {
        return Ok(None);
    }
    // Parents have lower numbers than their children.
    let mut path = vec![node];
    for parent in (0..node).rev() {
        if tree.children(parent).contains(&path[path.len() - 1]) {
            path.push(parent);
        }
    }
    while let Some(mut split) = path.pop().and_then(|at| Some(tree.split(at)?.into_owned())) {
        let divided = divide(training, None, &samples, &mut split, state.seed)?;
        let branches = || divided.ranges().map(|range| &divided.samples[range]);
        let mut parent = finder.resume(training, &samples, Summary::default())?;
        let constraint = Constraint::of(training, &mut parent, split.feature, branches(), &state)?;
        let (mut seeds, mut next) = (Random::new(state.seed, Purpose::Children), None);
        for (branch, own) in branches().enumerate().rev() {
            let child = split.children.start + branch as u32;
            let state = constraint.child(state, branch, seeds.bits());
            let agrees = match own.is_empty() {
                true => summaries[child as usize].weight == 0.0,
                false => is_remembered(finder.summarise(training, own)?, state, child),
            };
            if !agrees {
                return Ok(None);
            }
            if path.last() == Some(&child) {
                next = Some((copy_samples(own)?, state));
            }
        }
        (samples, state) = next.unwrap_or((samples, state));
    }
    Ok(Some((samples, state)))
}

fn is_alike(training: &Training<'_>, own: &Summary, kept: &Summary) -> bool {
    let is_near = |a: f64, b: f64, size: f64| (a - b).abs() <= ROUNDING * size;
    let mut excess = vec![0.0; training.targets.width];
    own.add_to(&mut excess, 1.0);
    kept.add_to(&mut excess, -1.0);
    // A mean near 0 is rounded as its rows are.
    let spread = own.impurity.sqrt() * training.targets.measure.target_scale;
    let size = own.value.iter().fold(spread, |size, (_, value)| size.max(value.abs()));
    is_near(own.weight, kept.weight, own.weight)
        && is_near(own.rows, kept.rows, own.rows)
        && excess.iter().all(|&excess| is_near(excess, 0.0, size))
}
