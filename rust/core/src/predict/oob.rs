//! Predicts each training row from the trees that did not draw it.

use std::ops::Range;

use super::block::RowBlock;
use super::spread::Spread;
use crate::bootstrap::Bags;
use crate::dataset::{Labelled, count_groups};
use crate::error::Result;
use crate::memory::{ensure_len, filled, reserved};
use crate::model::Model;
use crate::parallel::{Job, Runner};

/// What the out-of-bag rows say about a forest. Errors are error rates or mean squared errors.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct OutOfBag {
    /// Row by row, the prediction's slots, before [`Model::calibrate`]. NaN for a row that every
    /// tree drew.
    pub predictions: Vec<f64>,
    /// For a model of one number, the standard deviation of the trees behind each prediction.
    /// Otherwise it is empty.
    pub spreads: Vec<f64>,
    /// The error of the first 1, 2, ... trees, over the rows that they left out.
    pub error_curve: Vec<f64>,
    /// If asked for, each tree's weight: `1 / (its error + the mean error)`, up to a factor.
    pub tree_weights: Option<Vec<f64>>,
}

impl Model {
    /// Predicts and scores each training row with the trees that did not draw it.
    ///
    /// `bags` come from [`Sampler::bags`](crate::Sampler::bags), with the forest's seeds. With
    /// `weighs_trees`, trees are weighted by their errors, and the weights that score a row are
    /// found without that row, and without its group.
    ///
    /// # Errors
    /// [`Error::Input`](crate::Error::Input) if the targets or the bags do not fit the table and
    /// the model, and those of [`Model::predict`].
    pub fn out_of_bag(
        &self,
        rows: Labelled<'_>,
        bags: &Bags,
        weighs_trees: bool,
        runner: &mut Runner<'_>,
    ) -> Result<OutOfBag> {
        rows.check(&self.schema)?;
        bags.check(self.trees.len(), rows.table.n_rows())?;
        let scorer = OobScorer { model: self, rows, bags, scale: self.target_scale() };
        runner.run(self.cost(rows.table), |job| scorer.run(weighs_trees, job))
    }
}

/// A sum of losses, and the number of rows in it.
type Losses = [f64; 2];

/// What weighing the trees needs.
struct TreeErrors {
    /// Each tree's losses, over all the rows that it left out.
    by_tree: Vec<Losses>,
    by_group: Option<GroupLosses>,
}

struct GroupLosses {
    /// Each group's number of rows.
    sizes: Vec<f64>,
    /// Tree by tree, its sum of losses in each group that it left out.
    sums: Vec<f64>,
}

/// What stays fixed during one [`Model::out_of_bag`].
struct OobScorer<'a> {
    model: &'a Model,
    rows: Labelled<'a>,
    bags: &'a Bags,
    /// Divides predictions and targets, so that their squares stay finite.
    scale: f64,
}

#[derive(Default)]
struct OobScratch {
    block: RowBlock,
    /// The block's rows that the current tree did not draw.
    left_out: Vec<u32>,
    /// That tree's predictions for them.
    own: Vec<f64>,
}

impl OobScorer<'_> {
    fn run(&self, weighs_trees: bool, job: &Job) -> Result<OutOfBag> {
        let (model, n_rows) = (self.model, self.rows.table.n_rows());
        let width = model.schema.target.width();
        // Sums run block by block, so the blocks must not depend on the number of threads.
        let block_rows = model.block_rows(n_rows, 8);
        let errors = weighs_trees.then(|| self.tree_errors(block_rows, job)).transpose()?;
        let mut predictions = filled(0.0, n_rows * width)?;
        let blocks = predictions.chunks_mut(block_rows * width).zip((0..).step_by(block_rows));
        let mut spreads = filled(0.0, if model.predicts_one_number() { n_rows } else { 0 })?;
        let mut parts = spreads.chunks_mut(block_rows);
        let blocks = blocks.map(|block| (block, parts.next().unwrap_or_default()));
        let changes = job.map(blocks, |scratch: &mut OobScratch, ((out, first), spreads)| {
            scratch.block.load(model, self.rows.table, first..first + out.len() / width)?;
            self.score_block(scratch, first, out, spreads, errors.as_ref(), job)
        })?;
        let running = |sum: &mut Losses, change| {
            add(sum, change);
            Some((sum[0] / sum[1]).abs() * self.scale * self.scale)
        };
        Ok(OutOfBag {
            predictions,
            spreads,
            error_curve: sum_blocks(changes).into_iter().scan([0.0; 2], running).collect(),
            tree_weights: errors.map(|TreeErrors { by_tree: errors, .. }| {
                let mean = mean_error(&errors);
                errors.iter().map(|&losses| weight(losses, mean)).collect()
            }),
        })
    }

    fn tree_errors(&self, block_rows: usize, job: &Job) -> Result<TreeErrors> {
        let ((n_trees, n_rows), groups) = (self.bags.shape(), self.bags.groups());
        let blocks = (0..n_rows).step_by(block_rows).map(|at| at..n_rows.min(at + block_rows));
        let scored = job.map(blocks.clone(), |scratch: &mut OobScratch, rows| {
            // A group may span blocks, so its rows' losses are kept, in the order of the visits.
            let n_kept = groups.map_or(0, |_| self.visits(rows.clone()).count());
            let (mut losses, mut kept) = (vec![[0.0; 2]; n_trees], reserved(n_kept)?);
            scratch.block.load(self.model, self.rows.table, rows.clone())?;
            self.for_each(scratch, rows.start, job, |tree, row, own| {
                let loss = self.loss(rows.start + row, own, 1.0);
                add(&mut losses[tree], [loss, 1.0]);
                kept.extend(groups.and(Some(loss)));
            })?;
            Ok((losses, kept))
        })?;
        let (losses, kept): (_, Vec<Vec<f64>>) = scored.into_iter().unzip();
        let by_tree = sum_blocks(losses);
        let Some(groups) = groups else { return Ok(TreeErrors { by_tree, by_group: None }) };
        let n_groups = count_groups(groups, n_rows)?;
        let (mut sizes, mut sums) = (filled(0.0, n_groups)?, filled(0.0, n_trees * n_groups)?);
        groups.iter().for_each(|&group| sizes[group as usize] += 1.0);
        for (rows, kept) in blocks.zip(kept) {
            job.check()?;
            for ((tree, row), loss) in self.visits(rows).zip(kept) {
                sums[tree * n_groups + groups[row] as usize] += loss;
            }
        }
        Ok(TreeErrors { by_tree, by_group: Some(GroupLosses { sizes, sums }) })
    }

    /// Each tree with each of these rows that it left out, in the order of [`Self::for_each`].
    fn visits(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let pairs = move |tree| rows.clone().map(move |row| (tree, row));
        (0..self.model.trees.len())
            .flat_map(pairs)
            .filter(|&(tree, row)| self.bags.is_out(tree, row))
    }

    /// Fills `out` with the predictions of the block that starts at row `first`, and `spreads`
    /// unless it is empty. Returns how adding each tree changes the block's losses, which the error
    /// curve sums. `errors` are given if trees are to be weighted by them.
    fn score_block(
        &self,
        scratch: &mut OobScratch,
        first: usize,
        out: &mut [f64],
        spreads: &mut [f64],
        errors: Option<&TreeErrors>,
        job: &Job,
    ) -> Result<Vec<Losses>> {
        let width = self.model.schema.target.width();
        let n_rows = out.len() / width;
        // A tree's losses without a row's or its group's, which so have no say in its weights.
        let without = |tree: usize, row: usize, own: &[f64]| {
            errors.map(|TreeErrors { by_tree, by_group }| {
                let own = match by_group.as_ref().zip(self.bags.groups()) {
                    Some((GroupLosses { sizes, sums }, groups)) => {
                        let group = groups[first + row] as usize;
                        [sums[tree * sizes.len() + group], sizes[group]]
                    }
                    None => [self.loss(first + row, own, 1.0), 1.0],
                };
                [by_tree[tree][0] - own[0], by_tree[tree][1] - own[1]]
            })
        };
        // For each row, the sum and count of the trees' errors when it is left out of them.
        let mut means = Vec::new();
        if let Some(TreeErrors { by_tree: errors, .. }) = errors {
            means = filled(error_sum(errors), n_rows)?;
            self.for_each(scratch, first, job, |tree, row, own| {
                add(&mut means[row], error_sum(without(tree, row, own).as_slice()));
                add(&mut means[row], error_sum(&errors[tree..=tree]).map(|x| -x));
            })?;
        }
        let (mut weights, mut losses) = (filled(0.0, n_rows)?, filled([0.0; 2], n_rows)?);
        let mut changes = vec![[0.0; 2]; self.model.trees.len()];
        let (mut sums, per_scale) = (filled(Spread::default(), spreads.len())?, self.scale.recip());
        self.for_each(scratch, first, job, |tree, row, own| {
            let weight = match without(tree, row, own) {
                Some(losses) => weight(losses, means[row][0] / means[row][1]),
                None => self.model.tree_weight(tree),
            };
            let sum = &mut out[row * width..][..width];
            sum.iter_mut().zip(own).for_each(|(sum, own)| *sum += weight * own);
            weights[row] += weight;
            if let Some(spread) = sums.get_mut(row) {
                spread.add(own[0] * per_scale, weight);
            }
            if weights[row] > 0.0 {
                let now = [self.loss(first + row, sum, weights[row]), 1.0];
                let before = std::mem::replace(&mut losses[row], now);
                add(&mut changes[tree], [now[0] - before[0], now[1] - before[1]]);
            }
        })?;
        for (sum, weight) in out.chunks_mut(width).zip(weights) {
            sum.iter_mut().for_each(|sum| *sum /= weight);
        }
        spreads.iter_mut().zip(sums).for_each(|(out, sums)| *out = sums.deviation() * self.scale);
        Ok(changes)
    }

    /// Visits, tree by tree, each of the block's rows that the tree left out, with its prediction.
    fn for_each(
        &self,
        OobScratch { block, left_out, own }: &mut OobScratch,
        first: usize,
        job: &Job,
        mut visit: impl FnMut(usize, usize, &[f64]),
    ) -> Result<()> {
        let width = self.model.schema.target.width();
        for tree in 0..self.model.trees.len() {
            job.check()?;
            let (rows, mut n_left_out) = (ensure_len(left_out, block.n_rows() + 1)?, 0);
            for row in 0..block.n_rows() {
                rows[n_left_out] = row as u32;
                n_left_out += usize::from(self.bags.is_out(tree, first + row));
            }
            let (rows, own) = (&rows[..n_left_out], ensure_len(own, n_left_out * width)?);
            own.fill(0.0);
            block.add_trees(self.model, tree..tree + 1, rows, |_| 1.0, own, job)?;
            rows.iter()
                .zip(own.chunks(width))
                .for_each(|(&row, own)| visit(tree, row as usize, own));
        }
        Ok(())
    }

    /// The loss of the prediction `sum / weight`.
    #[inline]
    fn loss(&self, row: usize, sum: &[f64], weight: f64) -> f64 {
        let (target, n_outputs) = (&self.model.schema.target, self.model.schema.target.n_outputs());
        let truth = &self.rows.targets[row * n_outputs..][..n_outputs];
        if target.classifies() {
            return target.loss(sum, truth);
        }
        let errors = sum.iter().zip(truth).map(|(sum, y)| (sum / weight - y) / self.scale);
        errors.map(|error| error * error).sum::<f64>() / n_outputs as f64
    }
}

#[inline]
fn add(sum: &mut Losses, term: Losses) {
    *sum = [sum[0] + term[0], sum[1] + term[1]];
}

fn sum_blocks(blocks: Vec<Vec<Losses>>) -> Vec<Losses> {
    let summed = blocks.into_iter().reduce(|mut sums, block| {
        sums.iter_mut().zip(block).for_each(|(sum, term)| add(sum, term));
        sums
    });
    summed.unwrap_or_default()
}

/// The sum and the count of the errors of the trees that have one.
#[inline]
fn error_sum(trees: &[Losses]) -> Losses {
    let errors =
        trees.iter().filter(|losses| losses[1] > 0.0).map(|losses| losses[0].max(0.0) / losses[1]);
    errors.fold([0.0; 2], |[sum, count], error| [sum + error, count + 1.0])
}

fn mean_error(trees: &[Losses]) -> f64 {
    let [sum, count] = error_sum(trees);
    sum / count
}

/// A tree's weight, in `(0, 1]`. One with no row to judge it counts as average.
#[inline]
fn weight(losses: Losses, mean: f64) -> f64 {
    match mean > 0.0 {
        true if losses[1] > 0.0 => mean / (losses[0].max(0.0) / losses[1] + mean),
        true => 0.5,
        false => 1.0,
    }
}
