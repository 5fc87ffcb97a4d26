//! Scores a grown forest out of bag as though it had been cut at each node size, and shrunk by each
//! λ. One walk of a row serves them all.

use std::array::from_fn;
use std::ops::Range;

use super::Judges;
use crate::bootstrap::Bags;
use crate::error::Result;
use crate::memory::{collect, ensure_len, filled};
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::RowBlock;
use crate::tree::{NodeMeans, Tree, kept_share};

/// The values of λ that are tried.
pub(super) const SHRINKAGES: Lanes = [0.0, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
/// Rows are scored in runs of this many. Sums go run by run, so it must not depend on the threads.
const RUN_ROWS: usize = 256;
/// Of a longer table, only about so many rows are scored.
const MOST_ROWS: usize = 100_000;

/// One number for each λ. Targets are scaled to about 1, and a choice needs few digits.
type Lanes = [f32; 8];

/// Weighted sums over rows, from which a forest's squared error follows for any number of trees.
/// Targets and predictions are measured from the targets' mean.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    weight: f64,
    target_squares: f64,
    products: f64,
    /// Those of the predictions that endlessly many trees would make.
    squares: f64,
    /// The variance between one row's trees.
    variance: f64,
}

impl Moments {
    pub fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            target_squares: self.target_squares + other.target_squares,
            products: self.products + other.products,
            squares: self.squares + other.squares,
            variance: self.variance + other.variance,
        }
    }

    /// How many trees bring the loss within this share of that of endlessly many.
    pub fn trees_for(&self, share: f64, stretch: f64) -> f64 {
        self.variance / self.weight / (share * self.loss(usize::MAX, stretch))
    }

    /// The mean squared error of so many trees, once calibration has stretched or squeezed their
    /// predictions by up to the factor `stretch`.
    pub fn loss(&self, n_trees: usize, stretch: f64) -> f64 {
        let squares = self.squares.max(0.0) + self.variance / n_trees as f64;
        let slope =
            (self.products / squares.max(f64::MIN_POSITIVE)).clamp(stretch.recip(), stretch);
        let loss = self.target_squares - slope * (2.0 * self.products - slope * squares);
        // With few rows, the estimate of `squares` can be too small to be possible.
        loss.max(self.variance / n_trees as f64 * slope * slope) / self.weight
    }
}

/// What a forest would be like at one node size.
pub(super) struct AtSize {
    pub nodes_per_tree: f64,
    /// By λ, and then by fold.
    pub moments: Vec<Vec<Moments>>,
}

/// `sizes` are values of `min_samples_split`, in falling order. `row_weight` is what a row weighs in
/// the trees, and so the unit of λ. It also returns the unit of the targets in the moments.
pub(super) fn score(
    model: &Model,
    bags: &Bags,
    judges: &Judges<'_>,
    (sizes, row_weight): (&[usize], f64),
    job: &Job,
) -> Result<(Vec<AtSize>, f64)> {
    let (origin, n_folds) = (Origin::of(model, judges), judges.n_folds());
    let trees = job.map(&model.trees, |(): &mut (), tree| Steps::of(tree, &origin, row_weight))?;
    let scorer = Scorer { model, bags, judges, sizes, trees: &trees, origin: &origin };
    let n_rows = judges.rows.table.n_rows();
    let runs = (0..n_rows).step_by(RUN_ROWS * n_rows.div_ceil(MOST_ROWS));
    let runs = job.map(runs, |scratch: &mut Scratch, first| {
        scorer.score_run(scratch, first..n_rows.min(first + RUN_ROWS), job)
    })?;
    let total = |at: usize| runs.iter().fold(Moments::default(), |sum, run| sum.plus(run[at]));
    let at_size = |(at, &size): (usize, &usize)| {
        let n_nodes = |tree: &Steps| tree.links.iter().filter(|link| link.is_kept(size)).count();
        let folds = |lane| (0..n_folds).map(move |fold| place(at, lane, fold, n_folds));
        AtSize {
            nodes_per_tree: trees.iter().map(n_nodes).sum::<usize>() as f64 / trees.len() as f64,
            moments: (0..SHRINKAGES.len()).map(|lane| folds(lane).map(total).collect()).collect(),
        }
    };
    Ok((sizes.iter().enumerate().map(at_size).collect(), origin.unit))
}

/// What targets and predictions are measured from, and in.
struct Origin {
    centre: Vec<f64>,
    unit: f64,
}

impl Origin {
    fn of(model: &Model, judges: &Judges<'_>) -> Self {
        let (target, targets) = (&model.schema.target, judges.rows.targets);
        let total: f64 = (0..targets.len()).map(|row| judges.weight(row)).sum();
        let mut centre = vec![0.0; target.width()];
        for (row, &y) in targets.iter().enumerate() {
            let (slot, value) = if target.classifies() { (y as usize, 1.0) } else { (0, y) };
            centre[slot] += judges.weight(row) / total * value;
        }
        let half_reach = |most: f64, y: &f64| most.max((y / 2.0 - centre[0] / 2.0).abs());
        let unit = if target.classifies() { 1.0 } else { targets.iter().fold(0.0, half_reach) };
        Self { centre, unit: unit.max(f64::MIN_POSITIVE) }
    }

    /// How far `to` is beyond `from`.
    fn step(&self, from: f64, to: f64) -> f32 {
        (to / self.unit - from / self.unit) as f32
    }
}

/// A tree, as what each node adds to its parent's mean.
struct Steps {
    links: Vec<Link>,
    /// Node by node, each slot's. The root's are from the centre.
    steps: Vec<f32>,
}

/// A node's parent. The root's is itself, with so many rows that it is never cut off or shrunk.
#[derive(Clone, Copy)]
struct Link {
    node: u32,
    rows: u32,
    weight: f32,
}

impl Link {
    /// Whether the parent still splits, at this `min_samples_split`.
    fn is_kept(self, size: usize) -> bool {
        self.rows as usize >= size
    }
}

impl Steps {
    fn of(tree: &Tree, origin: &Origin, row_weight: f64) -> Result<Self> {
        let nodes = NodeMeans::of(tree, origin.centre.len())?;
        let mut links = collect(nodes.parents.iter().map(|&node| {
            let (rows, weight) = (nodes.rows[node as usize], nodes.weights[node as usize]);
            Link { node, rows: rows as u32, weight: (weight / row_weight) as f32 }
        }))?;
        links[0] = Link { node: 0, rows: u32::MAX, weight: f32::MAX };
        let mut steps = filled(0.0, nodes.means.len())?;
        for ((node, steps), link) in (0..).zip(steps.chunks_mut(nodes.width)).zip(&links) {
            let above = if node == 0 { &origin.centre } else { nodes.mean(link.node) };
            for ((step, &from), &to) in steps.iter_mut().zip(above).zip(nodes.mean(node)) {
                *step = origin.step(from, to);
            }
        }
        Ok(Self { links, steps })
    }
}

fn place(size: usize, lane: usize, fold: usize, n_folds: usize) -> usize {
    (size * SHRINKAGES.len() + lane) * n_folds + fold
}

struct Scorer<'a> {
    model: &'a Model,
    bags: &'a Bags,
    judges: &'a Judges<'a>,
    sizes: &'a [usize],
    trees: &'a [Steps],
    origin: &'a Origin,
}

#[derive(Default)]
struct Scratch {
    block: RowBlock,
    /// Row by row, its leaf in each tree.
    leaves: Vec<u32>,
    /// From a leaf up to the root.
    path: Vec<u32>,
    /// One tree's prediction, by slot.
    value: Vec<Lanes>,
    /// For one row, by size: the trees' sum in each slot, and then the sum of their squared lengths.
    sums: Vec<Lanes>,
}

impl Scorer<'_> {
    fn score_run(
        &self,
        scratch: &mut Scratch,
        rows: Range<usize>,
        job: &Job,
    ) -> Result<Vec<Moments>> {
        let Scratch { block, leaves, path, value, sums } = scratch;
        let (n_trees, width) = (self.trees.len(), self.origin.centre.len());
        block.load(self.model, self.judges.rows.table, rows.clone())?;
        let leaves = ensure_len(leaves, rows.len() * n_trees)?;
        block.apply(self.model, leaves, job)?;
        let value = ensure_len(value, width)?;
        let sums = ensure_len(sums, self.sizes.len() * (width + 1))?;
        let n_moments = self.sizes.len() * SHRINKAGES.len() * self.judges.n_folds();
        let mut moments = filled(Moments::default(), n_moments)?;
        for (row, leaves) in rows.zip(leaves.chunks(n_trees)) {
            job.check()?;
            sums.fill([0.0; _]);
            let mut count = 0.0;
            for at in (0..n_trees).filter(|&at| self.bags.is_out(at, row)) {
                self.add_tree(&self.trees[at], leaves[at], path, value, sums);
                count += 1.0;
            }
            // One tree has no variance.
            if count > 1.0 {
                self.add_row(row, sums, count, &mut moments);
            }
        }
        Ok(moments)
    }

    /// Goes down to `leaf`, and adds the value so far to each size at which the path would end.
    fn add_tree(
        &self,
        tree: &Steps,
        leaf: u32,
        path: &mut Vec<u32>,
        value: &mut [Lanes],
        sums: &mut [Lanes],
    ) {
        path.clear();
        let above = |&node: &u32| (node > 0).then(|| tree.links[node as usize].node);
        path.extend(std::iter::successors(Some(leaf), above));
        value.fill([0.0; _]);
        for (&size, sums) in self.sizes.iter().zip(sums.chunks_exact_mut(value.len() + 1)) {
            while let Some(node) = path.pop_if(|node| tree.links[*node as usize].is_kept(size)) {
                let weight = tree.links[node as usize].weight;
                let kept: Lanes = from_fn(|lane| kept_share(weight, SHRINKAGES[lane]));
                let steps = &tree.steps[node as usize * value.len()..];
                for (value, step) in value.iter_mut().zip(steps) {
                    *value = from_fn(|lane| value[lane] + kept[lane] * step);
                }
            }
            let mut squares = sums[value.len()];
            for (sum, value) in sums.iter_mut().zip(&*value) {
                *sum = from_fn(|lane| sum[lane] + value[lane]);
                squares = from_fn(|lane| squares[lane] + value[lane] * value[lane]);
            }
            sums[value.len()] = squares;
        }
    }

    /// A mean of few trees is noisier than the final forest, and would ask for too much smoothing.
    /// So the variance between the trees is taken out here, and put back in [`Moments::loss`].
    fn add_row(&self, row: usize, sums: &[Lanes], count: f64, moments: &mut [Moments]) {
        let (judges, Origin { centre, unit }) = (self.judges, self.origin);
        let (weight, y, width) = (judges.weight(row), judges.rows.targets[row], centre.len());
        let target = |slot: usize| match self.model.schema.target.classifies() {
            true => f64::from(slot == y as usize) - centre[slot],
            false => y / unit - centre[slot] / unit,
        };
        let (share, per_freedom) = (count.recip(), (count - 1.0).recip());
        let target_squares: f64 = (0..width).map(|slot| target(slot) * target(slot)).sum();
        for (size, sums) in sums.chunks_exact(width + 1).enumerate() {
            let (mut products, mut squares) = ([0.0; SHRINKAGES.len()], [0.0; SHRINKAGES.len()]);
            for (slot, sum) in sums[..width].iter().enumerate() {
                let (mean, target) = (sum.map(|sum| f64::from(sum) * share), target(slot));
                products = from_fn(|lane| products[lane] + mean[lane] * target);
                squares = from_fn(|lane| squares[lane] + mean[lane] * mean[lane]);
            }
            for lane in 0..SHRINKAGES.len() {
                let variance =
                    (f64::from(sums[width][lane]) - count * squares[lane]).max(0.0) * per_freedom;
                let own = &mut moments[place(size, lane, judges.fold(row), judges.n_folds())];
                *own = own.plus(Moments {
                    weight,
                    target_squares: weight * target_squares,
                    products: weight * products[lane],
                    squares: weight * (squares[lane] - variance * share),
                    variance: weight * variance,
                });
            }
        }
    }
}
