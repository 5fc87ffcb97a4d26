//! The weighted training rows that share a leaf with one row, and their quantiles.
//!
//! The rows of small leaves are gathered and sorted into one *run*. Each large leaf is a run
//! already, and a quantile is found among all the runs by bisection.

use std::ops::Range;

use crate::error::Result;
use crate::memory::{ensure_len, untouched};
use crate::model::leaf_targets::{LeafTargets, Output, Sorted};

/// A sum of weights that falls short of its goal by this share, or less, has only been rounded.
const ROUNDING: f64 = 1e-12;

/// Targets in ascending order, with their weights.
enum Run<'a> {
    /// Each target, and the weight up to and including it.
    Gathered(&'a [(f64, f64)]),
    /// A large leaf, and its share of the prediction.
    Leaf(Output<'a>, &'a Sorted, f64),
}

impl Run<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Gathered(entries) => entries.len(),
            Self::Leaf(_, sorted, _) => sorted.rows.len(),
        }
    }

    fn target(&self, at: usize) -> f64 {
        match self {
            Self::Gathered(entries) => entries[at].0,
            Self::Leaf(output, sorted, _) => output.of(sorted.rows[at]),
        }
    }

    /// The weight of the first `count` targets.
    fn weight_of(&self, count: usize) -> f64 {
        match self {
            _ if count == 0 => 0.0,
            Self::Gathered(entries) => entries[count - 1].1,
            Self::Leaf(_, sorted, share) => {
                share * (sorted.weight_of(count) / sorted.weight_of(sorted.rows.len()))
            }
        }
    }

    /// The first place in `window` whose target fails `is_before`.
    fn place(&self, window: Range<usize>, is_before: impl Fn(f64) -> bool) -> usize {
        window.start
            + match self {
                Self::Gathered(entries) => {
                    entries[window].partition_point(|entry| is_before(entry.0))
                }
                Self::Leaf(output, sorted, _) => {
                    sorted.rows[window].partition_point(|&row| is_before(output.of(row)))
                }
            }
    }
}

/// The least target at which the weight of all the runs reaches `needed`.
fn select(runs: &[Run<'_>], needed: f64) -> f64 {
    if let [Run::Gathered(entries)] = runs {
        let reaching = entries.partition_point(|entry| entry.1 < needed);
        return entries.get(reaching).map_or(f64::NAN, |entry| entry.0);
    }
    // Each window holds the run's targets that may still be the answer.
    let mut windows: Vec<Range<usize>> = runs.iter().map(|run| 0..run.len()).collect();
    let (mut ends, mut least) = (vec![0; runs.len()], f64::NAN);
    let widest = |windows: &[Range<usize>]| {
        (0..runs.len()).max_by_key(|&at| windows[at].len()).filter(|&at| !windows[at].is_empty())
    };
    while let Some(at) = widest(&windows) {
        let pivot = runs[at].target(windows[at].start.midpoint(windows[at].end));
        let mut weight = 0.0;
        for ((run, window), end) in runs.iter().zip(&windows).zip(&mut ends) {
            *end = run.place(window.clone(), |target| target <= pivot);
            weight += run.weight_of(*end);
        }
        for ((run, window), &end) in runs.iter().zip(&mut windows).zip(&ends) {
            match weight >= needed {
                true => window.end = run.place(window.start..end, |target| target < pivot),
                false => window.start = end,
            }
        }
        least = if weight >= needed { pivot } else { least };
    }
    least
}

/// The weight that one row gives each training row, summed over the trees.
#[derive(Default)]
pub(super) struct LeafWeights {
    /// Set by set, the weight that small leaves give each row.
    weights: Vec<Vec<f64>>,
    /// The set and row of each positive weight.
    found: Vec<(usize, u32)>,
    /// The tree, node and share of each large leaf.
    large: Vec<(usize, u32, f64)>,
    gathered: Vec<(f64, f64)>,
}

impl LeafWeights {
    /// Makes room for all the training rows. Only the pages that are used take memory.
    pub fn prepare(&mut self, leaf_targets: &LeafTargets, n_outputs: usize) -> Result<()> {
        for set in &leaf_targets.sets[self.weights.len()..] {
            self.weights.push(untouched(set.values.len() / n_outputs)?);
        }
        Ok(self.found.try_reserve(self.weights.iter().map(Vec::len).sum())?)
    }

    /// Divides `share` among the training rows at a node.
    pub fn add(&mut self, leaf_targets: &LeafTargets, tree: usize, node: u32, share: f64) {
        let (set, ref leaves) = leaf_targets.trees[tree];
        if leaves.large.contains_key(&node) {
            self.large.extend((share > 0.0).then_some((tree, node, share)));
            return;
        }
        let (targets, rows) = (&leaf_targets.sets[set], leaves.rows.around(node));
        let total: f64 = rows.iter().map(|&row| targets.weight(row)).sum();
        for &row in rows {
            let sum = &mut self.weights[set][row as usize];
            let weight = share * (targets.weight(row) / total);
            if *sum == 0.0 && weight > 0.0 {
                self.found.push((set, row));
            }
            *sum += weight;
        }
    }

    /// Fills `out` with each output's quantile at each of `q`, and clears the weights for the next
    /// row.
    pub fn take_quantiles(
        &mut self,
        leaf_targets: &LeafTargets,
        q: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let n_outputs = out.len() / q.len();
        let gathered = ensure_len(&mut self.gathered, self.found.len())?;
        for (output, out) in out.chunks_exact_mut(q.len()).enumerate() {
            let of_set = |set: usize| leaf_targets.sets[set].output(output, n_outputs);
            for (entry, &(set, row)) in gathered.iter_mut().zip(&self.found) {
                *entry = (of_set(set).of(row), self.weights[set][row as usize]);
            }
            gathered.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            gathered.iter_mut().fold(0.0, |sum, entry| {
                entry.1 += sum;
                entry.1
            });
            let large = self.large.iter().map(|&(tree, node, share)| {
                let (set, ref leaves) = leaf_targets.trees[tree];
                Run::Leaf(of_set(set), &leaves.large[&node][output], share)
            });
            let runs: Vec<Run<'_>> = large.chain([Run::Gathered(gathered)]).collect();
            let total: f64 = runs.iter().map(|run| run.weight_of(run.len())).sum();
            for (quantile, &share) in out.iter_mut().zip(q) {
                *quantile = select(&runs, share * total * (1.0 - ROUNDING));
            }
        }
        self.found.drain(..).for_each(|(set, row)| self.weights[set][row as usize] = 0.0);
        self.large.clear();
        Ok(())
    }
}
