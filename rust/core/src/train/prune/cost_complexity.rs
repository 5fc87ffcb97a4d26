//! rpart's pruning: by `cp`, or by cross-validation over the sequence of subtrees.

use super::risk::risks;
use super::unpruned::grow_unpruned;
use super::weakest_link::Links;
use crate::dataset::safe_scale;
use crate::error::{Result, require};
use crate::memory::{collect, ensure_room, filled, gather};
use crate::schema::Feature;
use crate::settings::Folds;
use crate::ties::exceeds;
use crate::train::context::Training;
use crate::train::data::{Sample, copy_samples, total_weight};
use crate::train::grow::Grower;
use crate::train::role::Role;
use crate::tree::{Summary, Tree};

/// Risks closer than this share of the root's are equal.
const TOLERANCE: f64 = 1e-9;

/// One subtree of the pruning sequence. Risks are shares of the root's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CpRow {
    /// The least `cp` that prunes the tree this far.
    pub cp: f64,
    /// The subtree's number of splits.
    pub n_splits: usize,
    /// Its risk on the training rows.
    pub rel_error: f64,
    /// Its cross-validated risk; NaN without cross-validation.
    pub xerror: f64,
    /// The standard error of that.
    pub xstd: f64,
}

/// A finished tree cut back to `cp`, and its table of subtrees.
pub(super) fn cut_to(tree: &Tree, features: &[Feature], cp: f64) -> Result<(Tree, Vec<CpRow>)> {
    let summaries = tree.summaries()?;
    let unit_weight = safe_scale(&[summaries[0].weight]);
    let root_risk = risk_in(tree, &summaries[0], unit_weight).max(f64::MIN_POSITIVE);
    let links = links_of(tree, &summaries, unit_weight, root_risk)?;
    let pruned = tree.cut_back(features, |node| links.alphas[node] <= cp + TOLERANCE)?;
    Ok((pruned, list_subtrees(tree, &links, cp)))
}

pub(super) struct CpPruner<'a> {
    pub training: &'a Training<'a>,
    pub cp: f64,
    pub seed: u64,
}

impl CpPruner<'_> {
    /// Fills `table` with the subtrees, smallest first, and returns the chosen one.
    pub fn grow_and_prune(
        &self,
        grower: &mut Grower,
        folds: Option<&Folds>,
        one_standard_error: bool,
        table: &mut Vec<CpRow>,
    ) -> Result<Tree> {
        let samples = copy_samples(&grower.samples)?;
        let root = grower.finder.summarise(self.training, &samples)?;
        let root_risk = self.training.targets.measure.risk(root).max(f64::MIN_POSITIVE);
        let (tree, links) = self.grow(self.training, grower, root_risk)?;
        *table = list_subtrees(&tree, &links, self.cp);
        let mut chosen = table.len() - 1;
        if let Some(folds) = folds {
            self.cross_validate(folds, &samples, root_risk, table)?;
            let least = table
                .iter()
                .fold(table[0], |a, &b| if exceeds(a.xerror, b.xerror) { b } else { a });
            let limit = least.xerror + if one_standard_error { least.xstd } else { 0.0 };
            chosen = table.iter().position(|row| !exceeds(row.xerror, limit)).unwrap_or(chosen);
        }
        let cp = table[chosen].cp;
        tree.cut_back(self.training.features, |node| links.alphas[node] <= cp + TOLERANCE)
    }

    /// Grows a tree, and finds its links with risks as shares of `unit_risk`.
    fn grow(
        &self,
        training: &Training<'_>,
        grower: &mut Grower,
        unit_risk: f64,
    ) -> Result<(Tree, Links)> {
        let role = Role { prunable_risk: self.cp.max(0.0) * unit_risk, ..training.role };
        let tree = grow_unpruned(&Training { role, ..*training }, grower, self.seed)?;
        let links = links_of(&tree, &tree.summaries()?, training.weight_unit, unit_risk)?;
        Ok((tree, links))
    }

    fn cross_validate(
        &self,
        folds: &Folds,
        samples: &[Sample],
        root_risk: f64,
        table: &mut [CpRow],
    ) -> Result<()> {
        // Each subtree is represented by the geometric middle of its range of cp.
        let middle = |pair: &[CpRow]| (pair[0].cp.max(0.0) * pair[1].cp.max(0.0)).sqrt();
        let mut cps: Vec<f64> =
            [f64::INFINITY].into_iter().chain(table.windows(2).map(middle)).collect();
        cps.iter_mut()
            .zip(&*table)
            .filter(|(_, row)| row.cp < 0.0 && row.n_splits > 0)
            .for_each(|(cp, row)| *cp = row.cp);
        let n_folds = match folds {
            Folds::Count(count) => (*count).min(self.training.inputs.table.n_rows()),
            Folds::Given(folds) => folds.len(),
        };
        let role = Role { is_fold: true, has_spare_threads: false, ..self.training.role };
        let training = &Training { role, ..*self.training };
        let weight = total_weight(samples);
        let scored = training.job.map(0..n_folds, |grower: &mut Grower, fold| {
            let [train, mut test] = select_fold(folds, fold, samples, training)?;
            let mut losses = FoldLosses { changes: filled([0.0; 2], cps.len() + 1)?, weight: 0.0 };
            if !train.is_empty() && !test.is_empty() {
                let unit_risk = root_risk * total_weight(&train) / weight;
                grower.samples = train;
                let (tree, links) = self.grow(training, grower, unit_risk)?;
                test.sort_unstable_by_key(|sample| (unit_of(training, sample.row), sample.row));
                losses.add(training, &tree, &links, &cps, &test)?;
            }
            Ok(losses)
        })?;
        let tested: f64 = scored.iter().map(|losses| losses.weight).sum();
        // A tree may have drawn all its rows from one fold. Then nothing speaks for any split.
        if tested == 0.0 && matches!(folds, Folds::Count(_)) {
            return Ok(());
        }
        require(tested > 0.0, "folds", "leaves no fold with both training and test rows")?;
        // Folds that do not test each row once are scaled as if they did.
        let (scale, mut sums) = (weight / tested / root_risk, [0.0; 2]);
        let mut is_unit = filled(false, training.inputs.table.n_rows())?;
        samples.iter().for_each(|sample| is_unit[unit_of(training, sample.row)] = true);
        let n_units = is_unit.iter().filter(|&&is_unit| is_unit).count();
        for (at, row) in table.iter_mut().enumerate() {
            for [loss, square] in scored.iter().map(|losses| losses.changes[at]) {
                sums = [sums[0] + loss, sums[1] + square];
            }
            row.xerror = sums[0] * scale;
            // A standard error counts rows or groups, whatever their weights sum to.
            let spread = (sums[1] - sums[0] * sums[0] / tested).max(0.0);
            row.xstd = (spread * weight / n_units as f64).sqrt() * scale;
        }
        Ok(())
    }
}

/// A tree's links, with weights over `unit_weight` and risks as shares of `unit_risk`.
fn links_of(tree: &Tree, summaries: &[Summary], unit_weight: f64, unit_risk: f64) -> Result<Links> {
    let risk = |node: &Summary| risk_in(tree, node, unit_weight) / unit_risk;
    Links::new(tree, &risks(tree, summaries, risk)?)
}

fn risk_in(tree: &Tree, node: &Summary, unit_weight: f64) -> f64 {
    tree.measure.risk(&Summary { weight: node.weight / unit_weight, ..node.clone() })
}

/// The subtrees that `cp` and larger values leave, smallest first.
fn list_subtrees(tree: &Tree, links: &Links, cp: f64) -> Vec<CpRow> {
    let n_splits = tree.n_nodes() - tree.n_leaves();
    let (rel_error, xerror, xstd) = (links.leaf_risk, f64::NAN, f64::NAN);
    let mut row = CpRow { cp, n_splits, rel_error, xerror, xstd };
    let mut table = Vec::new();
    for link in &links.sequence {
        if link.alpha > row.cp + TOLERANCE {
            table.push(row);
            row.cp = link.alpha;
        }
        row.n_splits -= link.removed_splits;
        row.rel_error += link.added_risk;
    }
    table.push(row);
    table.reverse();
    table
}

/// A row's group, or else the row. These are what vary independently.
fn unit_of(training: &Training<'_>, row: u32) -> usize {
    training.groups.map_or(row, |groups| groups[row as usize]) as usize
}

/// A fold's training and test samples.
fn select_fold(
    folds: &Folds,
    fold: usize,
    samples: &[Sample],
    training: &Training<'_>,
) -> Result<[Vec<Sample>; 2]> {
    let n_rows = training.inputs.table.n_rows();
    let (mut in_train, mut in_test) = (filled(false, n_rows)?, filled(false, n_rows)?);
    match folds {
        Folds::Count(count) => {
            for row in 0..n_rows {
                in_test[row] = unit_of(training, row as u32) % count == fold;
                in_train[row] = !in_test[row];
            }
        }
        Folds::Given(folds) => {
            for (rows, flags) in
                [(&folds[fold].train, &mut in_train), (&folds[fold].test, &mut in_test)]
            {
                require(
                    rows.iter().all(|&row| (row as usize) < n_rows),
                    "folds",
                    "names a row past the table's end",
                )?;
                rows.iter().for_each(|&row| flags[row as usize] = true);
            }
        }
    }
    let select = |flags: Vec<bool>| {
        gather(samples.iter().copied().filter(|s| flags[s.row as usize]), samples.len())
    };
    Ok([select(in_train)?, select(in_test)?])
}

/// Held-out losses and their squares, as the change from each subtree to the next.
struct FoldLosses {
    changes: Vec<[f64; 2]>,
    weight: f64,
}

impl FoldLosses {
    /// Scores the `test` samples at each of `cps`, which descend. A row's prediction changes only
    /// where a node on its way stops being a leaf, so the work does not grow with the number of
    /// `cps`. A group's samples must lie together.
    fn add(
        &mut self,
        training: &Training<'_>,
        tree: &Tree,
        links: &Links,
        cps: &[f64],
        test: &[Sample],
    ) -> Result<()> {
        let (summaries, targets) = (tree.summaries()?, training.targets);
        let opens_at = |alpha: &f64| cps.partition_point(|cp| *alpha <= cp + TOLERANCE);
        let opens_at = collect(links.alphas.iter().map(opens_at))?;
        let (mut prediction, mut starts) = (vec![0.0; targets.width], Vec::new());
        let (mut steps, mut unit_weight) = (Vec::new(), 0.0);
        for (place, sample) in test.iter().enumerate() {
            training.job.check()?;
            let cell = |feature| training.inputs.cell(sample.row, feature);
            starts.clear();
            starts.extend([0, cps.len()]);
            tree.walk(
                &cell,
                training.inputs.helpers,
                |_| false,
                |visit| starts.push(opens_at[visit.node as usize]),
            );
            starts.sort_unstable();
            starts.dedup();
            for stretch in starts.windows(2) {
                prediction.fill(0.0);
                tree.walk(
                    &cell,
                    training.inputs.helpers,
                    |node| opens_at[node as usize] > stretch[0],
                    |visit| {
                        if visit.is_end {
                            summaries[visit.node as usize].add_to(&mut prediction, visit.share);
                        }
                    },
                );
                let loss = targets.loss(&mut prediction, targets.of_row(sample.row));
                for (at, weight) in [(stretch[0], sample.weight), (stretch[1], -sample.weight)] {
                    self.changes[at][0] += weight * loss;
                    if training.groups.is_some() {
                        let n_steps = steps.len();
                        ensure_room(&mut steps, (n_steps + 1).next_power_of_two())?;
                        steps.push((at, weight * loss));
                    } else {
                        self.changes[at][1] += weight * loss * loss;
                    }
                }
            }
            self.weight += sample.weight;
            unit_weight += sample.weight;
            let unit = |sample: &Sample| unit_of(training, sample.row);
            if test.get(place + 1).is_none_or(|next| unit(next) != unit(sample)) {
                self.add_squares(&mut steps, std::mem::take(&mut unit_weight));
            }
        }
        Ok(())
    }

    /// Counts a group as one row with its mean loss. `steps` are the changes in its summed loss.
    fn add_squares(&mut self, steps: &mut Vec<(usize, f64)>, weight: f64) {
        steps.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut sum = 0.0;
        for (at, step) in steps.drain(..) {
            self.changes[at][1] += step * (2.0 * sum + step) / weight;
            sum += step;
        }
    }
}
