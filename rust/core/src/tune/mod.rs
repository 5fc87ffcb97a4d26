//! Chooses a forest's settings by the rows that its trees left out.
//!
//! Each column share and splitter needs a small trial forest. The node size and λ need none: a
//! node's seed follows from its parent's, so cutting a grown tree equals growing it smaller, and
//! `moments` scores every such pair in one pass.

mod moments;

use serde::{Deserialize, Serialize};

use crate::bootstrap::{Bags, Bootstrap, Population, Sampler};
use crate::dataset::{Dataset, Labelled, Weights};
use crate::error::{Result, require};
use crate::format::tree_bytes;
use crate::memory::collect;
use crate::model::Model;
use crate::parallel::{Job, Runner};
use crate::random::tree_seeds;
use crate::settings::{Splitter, TreeSettings};
use crate::train::{ForestSettings, Ranked, fit_trees};
use moments::{AtSize, Moments, SHRINKAGES, score};

/// A trial forest has enough trees to draw about so many rows in all, within these bounds.
const TRIAL_DRAWS: usize = 240_000;
const TRIAL_TREES: (usize, usize) = (16, 80);
/// The final forest has enough trees to come within this share of the loss of endlessly many.
const TREE_TOLERANCE: f64 = 0.005;
/// Fewer trees would leave too few for each out-of-bag prediction.
const LEAST_TREES: usize = 100;
/// Each step of the search multiplies or divides the number of columns by this.
const COLUMN_STEP: f64 = 2.0;
/// A loss is weighed by the number of nodes to this power. So a forest of twice the nodes must
/// have 0.07% less loss.
const SIZE_PENALTY: f64 = 0.001;
/// A step that makes the trees dearer must take this share off the loss, for another to follow.
const LEAST_GAIN: f64 = 0.003;
/// How far calibration is counted on to stretch probabilities, and numbers. A line that stretched
/// numbers much further would be set by the few largest.
const STRETCHES: (f64, f64) = (2.0, 1.25);
/// A node size or λ is at most this share of the rows. The few rows of a short table can make a
/// model that predicts nothing look best.
const MOST_SMOOTHING: f64 = 0.1;
/// A trial tree has room for about so many values. The nodes of a longer table are larger.
const MOST_VALUES: usize = 1 << 20;
/// Shrinkage gives every leaf a share of every class. It may not make more of them than this.
const MOST_SHARES: f64 = 1e8;

/// How to search. See [`tune`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Search {
    /// Seeds the trial forests.
    pub seed: u64,
    /// The most trees that the final forest may have.
    pub n_trees: usize,
    /// The most bytes that its trees may take in a model file.
    pub max_bytes: Option<f64>,
    /// How the final forest draws its rows.
    pub bootstrap: Bootstrap,
    /// Fewer draws, for a long table. The columns and the splitter are then chosen on these.
    pub sample: Option<Bootstrap>,
    /// Each row's fold, for [`Tuned::best_without_fold`]. May be empty.
    pub folds: Vec<u8>,
}

impl Search {
    /// A search for a forest of so many trees on ordinary bootstrap samples, of any size.
    pub fn new(n_trees: usize, seed: u64) -> Self {
        let bootstrap = Bootstrap::default();
        Self { seed, n_trees, max_bytes: None, bootstrap, sample: None, folds: Vec::new() }
    }
}

/// A forest that was scored. Its first four fields are those of [`TreeSettings`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// How many columns each node draws.
    pub max_features: usize,
    /// Which cuts are tried.
    pub splitter: Splitter,
    /// A node with fewer rows is a leaf.
    pub min_samples_split: usize,
    /// The λ of hierarchical shrinkage.
    pub shrinkage: f64,
    /// As many trees as still help and the search allows, and at least one.
    pub n_estimators: usize,
    /// The mean number of nodes in a tree.
    pub nodes_per_tree: f64,
    /// The estimated Brier score or mean squared error of that many trees, once calibrated. NaN
    /// if no row could be scored.
    pub loss: f64,
    /// Whether it was grown on [`Search::sample`]. Such a one is never the best.
    pub on_sample: bool,
}

/// The result of [`tune`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tuned {
    /// All that were scored.
    pub candidates: Vec<Candidate>,
    /// The position of the one to grow.
    pub best: usize,
    /// For each fold, the one that the other folds' rows would choose.
    pub best_without_fold: Vec<usize>,
}

/// Searches the number of columns, the splitter, the node size and the shrinkage of a forest with
/// one output. Its other `settings` stay as they are. The same arguments give the same bits.
///
/// `rows` are those of `data`. They differ only if its table is sparse, and so stored by columns.
///
/// ```
/// use forestrs_core::*;
///
/// let x: Vec<f64> = (0..500).map(f64::from).collect();
/// let noisy: Vec<f64> = x.iter().map(|x| x / 250.0 + (x * x).sin()).collect();
/// let table = Table::dense(Cells::F64(&x), 1, Order::Rows)?;
/// let data = Dataset::new(Schema::unnamed([Kind::Number], Target::Numbers(1)), table, &noisy);
/// let mut tree = TreeSettings::default();
/// tree.criterion = Criterion::SquaredError;
///
/// let tuned = tune(&data, data.rows, &tree, &Search::new(100, 0), &mut Runner::default())?;
/// let best = &tuned.candidates[tuned.best];
/// assert!(best.min_samples_split > 2 || best.shrinkage > 0.0);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// Those of [`fit`](crate::fit), and [`Error::Setting`](crate::Error::Setting) for several outputs,
/// or for settings that cannot be shrunk or cut.
pub fn tune(
    data: &Dataset<'_>,
    rows: Labelled<'_>,
    settings: &TreeSettings,
    search: &Search,
    runner: &mut Runner<'_>,
) -> Result<Tuned> {
    data.check()?;
    rows.check(&data.schema)?;
    let n_rows = data.rows.table.n_rows();
    TreeSettings { shrinkage: 1.0, ..settings.clone() }.check(&data.schema)?;
    require(data.schema.target.n_outputs() == 1, "targets", "must be one column")?;
    require(rows.table.n_rows() == n_rows, "rows", "must be those of the dataset")?;
    require([0, n_rows].contains(&search.folds.len()), "folds", "must have one for each row")?;
    require(search.n_trees > 0, "n_trees", "must be at least 1")?;
    let can_be_cut = settings.pruning.is_none() && settings.ccp_alpha == 0.0;
    require(can_be_cut && settings.max_leaf_nodes.is_none(), "settings", "must grow whole trees")?;
    require(settings.missing.learns(), "missing", "must send each row to one leaf")?;
    let judges = Judges::new(rows, Weights::new(data.weights, n_rows)?, &search.folds);
    let cells = n_rows as f64 * rows.table.n_columns() as f64;
    runner.run(50.0 * cells * TRIAL_TREES.1 as f64, |job| {
        let random = TreeSettings { splitter: Splitter::Random, ..settings.clone() };
        let ranked = Ranked::of(data, &random, job)?;
        Tuner { data, settings, search, judges, ranked, job, scored: Vec::new() }.run()
    })
}

/// The rows that judge the candidates.
struct Judges<'a> {
    rows: Labelled<'a>,
    weights: Weights,
    folds: &'a [u8],
    last_fold: u8,
}

impl<'a> Judges<'a> {
    fn new(rows: Labelled<'a>, weights: Weights, folds: &'a [u8]) -> Self {
        Self { rows, weights, folds, last_fold: folds.iter().copied().max().unwrap_or(0) }
    }

    fn weight(&self, row: usize) -> f64 {
        self.weights.get(row)
    }

    /// That of the rows that have any, in the user's units.
    fn mean_weight(&self) -> f64 {
        let weights = (0..self.rows.targets.len()).map(|row| self.weight(row));
        let n_weighed = weights.clone().filter(|&weight| weight > 0.0).count();
        weights.sum::<f64>() / n_weighed as f64 * self.weights.unit
    }

    fn fold(&self, row: usize) -> usize {
        self.folds.get(row).map_or(0, |&fold| fold.into())
    }

    fn n_folds(&self) -> usize {
        usize::from(self.last_fold) + 1
    }
}

struct Scored {
    candidate: Candidate,
    by_fold: Vec<Moments>,
    /// How many times over the budget one tree is, or else 1.
    excess: f64,
    stretch: f64,
}

impl Scored {
    /// Lower is better. What fits the budget comes before what does not.
    fn rank(&self, without_fold: Option<usize>) -> [f64; 2] {
        let loss = sum(&self.by_fold, without_fold).loss(self.candidate.n_estimators, self.stretch);
        let loss = loss * libm::pow(self.candidate.nodes_per_tree, SIZE_PENALTY);
        [self.excess, if loss.is_nan() { f64::INFINITY } else { loss }]
    }
}

fn sum(by_fold: &[Moments], without_fold: Option<usize>) -> Moments {
    let folds = by_fold.iter().enumerate().filter(|&(at, _)| Some(at) != without_fold);
    folds.fold(Moments::default(), |sum, (_, &own)| sum.plus(own))
}

/// A trial forest's own settings.
#[derive(Clone, Copy)]
struct Trial {
    max_features: usize,
    splitter: Splitter,
    min_samples_split: usize,
    on_sample: bool,
}

/// A trial forest.
struct Grown {
    model: Model,
    bags: Bags,
    /// Its `min_samples_split`.
    least_size: usize,
    /// About how many rows a tree drew.
    n_drawn: usize,
    /// What a row weighs in the trees, and so the unit of λ.
    row_weight: f64,
}

struct Tuner<'a> {
    data: &'a Dataset<'a>,
    settings: &'a TreeSettings,
    search: &'a Search,
    judges: Judges<'a>,
    ranked: Ranked,
    job: &'a Job<'a>,
    scored: Vec<Scored>,
}

impl Tuner<'_> {
    fn run(mut self) -> Result<Tuned> {
        let (n_columns, on_sample) =
            (self.data.schema.features.len(), self.search.sample.is_some());
        let start = match self.data.schema.target.classifies() {
            true => n_columns.isqrt(),
            false => n_columns.div_ceil(3),
        };
        let best_of = |max_features| Trial {
            max_features,
            splitter: Splitter::Best,
            min_samples_split: 2,
            on_sample,
        };
        let first = self.try_out(best_of(start))?;
        // More columns are tried while they help. If the first step does not, fewer are.
        for step in [COLUMN_STEP, COLUMN_STEP.recip()] {
            let (mut columns, mut loss) = (start, first);
            while let next = ((columns as f64 * step).round() as usize).clamp(1, n_columns)
                && next != columns
                && let own = self.try_out(best_of(next))?
                && own < loss * (1.0 - LEAST_GAIN)
            {
                (columns, loss) = (next, own);
            }
            if loss < first {
                break;
            }
        }
        // Random cuts are weaker, so they get more columns to choose from.
        let columns = (2 * self.best(on_sample, None).1.max_features).min(n_columns);
        self.try_out(Trial { splitter: Splitter::Random, ..best_of(columns) })?;
        if on_sample {
            let &Candidate { max_features, splitter, min_samples_split, .. } =
                self.best(true, None).1;
            let min_samples_split = min_samples_split / 4;
            self.try_out(Trial { max_features, splitter, min_samples_split, on_sample: false })?;
        }
        let n_folds = if self.search.folds.is_empty() { 0 } else { self.judges.n_folds() };
        Ok(Tuned {
            best: self.best(false, None).0,
            best_without_fold: (0..n_folds).map(|fold| self.best(false, Some(fold)).0).collect(),
            candidates: self.scored.into_iter().map(|scored| scored.candidate).collect(),
        })
    }

    /// The best candidate so far and its position. The first wins a tie.
    fn best(&self, on_sample: bool, without_fold: Option<usize>) -> (usize, &Candidate) {
        let rivals = self.scored.iter().enumerate();
        let rivals = rivals.filter(|(_, scored)| scored.candidate.on_sample == on_sample);
        let ranks = rivals.map(|(at, scored)| (at, scored.rank(without_fold)));
        let best = ranks.reduce(|best, next| if next.1 < best.1 { next } else { best });
        let at = best.map_or(0, |best| best.0);
        (at, &self.scored[at].candidate)
    }

    /// Grows a trial forest and scores its candidates. Returns the least of their losses.
    fn try_out(&mut self, trial: Trial) -> Result<f64> {
        let scored = self.candidates(trial, &self.grow(trial)?)?;
        let ranks = scored.iter().map(|scored| scored.rank(None)).filter(|rank| rank[0] == 1.0);
        let least = ranks.fold(f64::INFINITY, |least, rank| least.min(rank[1]));
        self.scored.extend(scored);
        Ok(least)
    }

    fn grow(&self, trial: Trial) -> Result<Grown> {
        let (data, search, job) = (self.data, self.search, self.job);
        let bootstrap = search.sample.filter(|_| trial.on_sample).unwrap_or(search.bootstrap);
        let n_rows = data.rows.table.n_rows();
        let rows = Population { n_rows, weights: data.weights, groups: data.groups, classes: None };
        let sampler = Sampler::new(bootstrap, rows)?;
        // A draw may be of a whole group.
        let share = bootstrap.n_draws.map_or(1.0, |n| f64::from(n) / sampler.full_size() as f64);
        let n_drawn = ((share * n_rows as f64) as usize).clamp(1, n_rows);
        let row_weight = if sampler.draws_by_weight() { 1.0 } else { self.judges.mean_weight() };
        let width = data.schema.target.width();
        let least = (n_drawn * width.max(4)).div_ceil(MOST_VALUES).max(2);
        let settings = TreeSettings {
            max_features: Some(trial.max_features),
            splitter: trial.splitter,
            min_samples_split: trial.min_samples_split.max(least),
            shrinkage: 0.0,
            ..self.settings.clone()
        };
        let n_trees = (TRIAL_DRAWS / n_drawn).clamp(TRIAL_TREES.0, TRIAL_TREES.1);
        let seeds = tree_seeds(search.seed, n_trees.next_multiple_of(4));
        let bags = sampler.bags_in(&seeds, job)?;
        let forest = ForestSettings { seeds, bootstrap: Some(bootstrap) };
        let model = fit_trees(data, &settings, &forest, Some(&self.ranked), job)?.model;
        Ok(Grown { model, bags, least_size: settings.min_samples_split, n_drawn, row_weight })
    }

    fn candidates(&self, trial: Trial, grown: &Grown) -> Result<Vec<Scored>> {
        let Trial { max_features, splitter, on_sample, .. } = trial;
        let &Grown { ref model, ref bags, least_size, n_drawn, row_weight } = grown;
        let (target, most_smoothing) = (&model.schema.target, MOST_SMOOTHING * n_drawn as f64);
        let stretch = if target.classifies() { STRETCHES.0 } else { STRETCHES.1 };
        let usual_size = (least_size << 8).min(most_smoothing as usize).max(least_size);
        // A budget may need nodes so large that they leave only the root.
        let largest = if self.search.max_bytes.is_some() { 2 * n_drawn } else { usual_size };
        let doubled = |&size: &usize| Some(2 * size).filter(|&next| next <= largest);
        let mut sizes: Vec<_> = std::iter::successors(Some(least_size), doubled).collect();
        sizes.reverse();
        let (by_size, unit) = score(model, bags, &self.judges, (&sizes, row_weight), self.job)?;

        let (mut all, mut is_cramped) = (Vec::new(), true);
        for (&size, AtSize { nodes_per_tree, moments }) in sizes.iter().zip(by_size).rev() {
            if size > usual_size && !is_cramped {
                break;
            }
            let room = self.room(grown, size, nodes_per_tree)?;
            is_cramped = room < LEAST_TREES.min(self.search.n_trees) as f64;
            for (shrinkage, by_fold) in SHRINKAGES.map(f64::from).into_iter().zip(moments) {
                let needed = sum(&by_fold, None).trees_for(TREE_TOLERANCE, stretch) as usize;
                let n_estimators =
                    needed.max(LEAST_TREES).min(self.search.n_trees).min(room as usize).max(1);
                let n_shares = nodes_per_tree / 2.0 * (target.width() * n_estimators) as f64;
                let is_too_large = shrinkage > 0.0 && target.width() > 2 && n_shares > MOST_SHARES;
                if is_too_large || shrinkage > most_smoothing {
                    break;
                }
                let candidate = Candidate {
                    max_features,
                    splitter,
                    min_samples_split: size,
                    shrinkage: shrinkage * row_weight,
                    n_estimators,
                    nodes_per_tree,
                    loss: sum(&by_fold, None).loss(n_estimators, stretch) * unit * unit,
                    on_sample,
                };
                all.push(Scored { candidate, by_fold, excess: room.recip().max(1.0), stretch });
            }
        }
        Ok(all)
    }

    /// How many trees of this node size the budget holds, once they draw from all the rows.
    fn room(&self, grown: &Grown, size: usize, nodes_per_tree: f64) -> Result<f64> {
        let Some(max_bytes) = self.search.max_bytes else { return Ok(f64::INFINITY) };
        let (model, first) = (&grown.model, &grown.model.trees[0]);
        let share = grown.n_drawn as f64 / self.data.rows.table.n_rows() as f64;
        let rows = collect(first.summaries()?.iter().map(|summary| summary.rows))?;
        let cut =
            (**first).clone().cut_back(&model.schema.features, |at| rows[at] < size as f64)?;
        let bytes = tree_bytes(&cut)? as f64 * nodes_per_tree / cut.n_nodes() as f64;
        Ok(max_bytes * share / bytes)
    }
}
