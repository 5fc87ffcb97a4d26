//! Has the engine search each column of a node alone, and says how each fared against the winner.

use super::{ColumnSplit, NodeSplits, Outcome, ScoredSplit, Standing};
use crate::error::Result;
use crate::kernels::with_simd;
use crate::memory::{collect, filled, gather};
use crate::settings::{Evaluate, Pruning, Splitter, TreeSettings};
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::grow::{may_split, test_of};
use crate::train::role::Role;
use crate::train::split::{Candidate, Loaded, NodeState, SplitFinder, average_merit};
use crate::tree::{Split, Summary, Test, Unknown, entropy};

/// Scores are equal if they differ by less than this share of the node's impurity.
const ROUNDING: f64 = 1e-9;

/// One node.
pub(super) struct Contest<'a> {
    pub training: &'a Training<'a>,
    pub samples: &'a [Sample],
    pub state: NodeState,
}

/// What the searches of one column found.
struct Entry {
    varies: bool,
    /// What it offers under the tree's rules.
    offered: Option<Candidate>,
    /// The same with no charge and no least gain, where those could matter.
    uncharged: Option<Candidate>,
    /// Its best cut, if the offered one was drawn.
    best: Option<Candidate>,
}

impl Contest<'_> {
    /// `made` is the tree's split of the node. `None` if the search cannot have led to it.
    pub fn hold(
        &self,
        finder: &mut SplitFinder,
        made: Option<&Split>,
    ) -> Result<Option<NodeSplits>> {
        let Self { training, samples, state } = *self;
        let (settings, features) = (training.settings, 0..training.inputs.columns.len() as u32);
        let loaded = (!samples.is_empty()).then(|| finder.load_cold(training, samples));
        let Some(Loaded::Mixed(mut node)) = loaded.transpose()? else {
            let pure = NodeSplits { outcome: Outcome::Pure, columns: vec![], average_gain: None };
            return Ok(made.is_none().then_some(pure));
        };
        let summary = &node.summary().clone();
        let entries = self.enter_all(features.clone().collect())?;
        let is_drawn = node.drawn(&state, &collect(entries.iter().map(|entry| entry.varies))?)?;
        let (_, winner) = with_simd!(simd => node.search(simd, &mut { state }))?;

        let impurity = summary.impurity * summary.weight;
        let tolerance = settings.algorithm.tolerance(summary.weight, impurity);
        let rules = settings.algorithm.ratio_rules(training.root.n_rows, summary.weight, tolerance);
        let drawn = entries.iter().zip(&is_drawn).filter(|(_, is_drawn)| **is_drawn);
        let by_ratio = settings.criterion.ranks_by_ratio();
        let average = by_ratio.then(|| {
            average_merit(drawn.filter_map(|(entry, _)| entry.offered.as_ref()), training, &rules)
        });
        // What columns compete by, and how far below the winner's it still ties.
        let (score, margin): (fn(&Candidate) -> f64, _) = match by_ratio {
            true => (|own| own.merit / own.split_information, rules.margin * summary.weight),
            false => (|own| own.merit, tolerance),
        };
        let winning =
            winner.as_ref().and_then(|own| entries[own.feature as usize].offered.as_ref());
        let to_tie = winning.map(|own| score(own) - margin - ROUNDING * impurity);
        let mut outcome = match &winner {
            _ if made.is_some() => Outcome::Split,
            _ if !may_split(training, summary, state.depth) => Outcome::Stopped,
            None => Outcome::NoSplit,
            Some(winner) if !training.suffices(winner.gain) => Outcome::SmallGain,
            Some(_) => Outcome::Cut,
        };

        let mut columns = Vec::new();
        columns.try_reserve_exact(entries.len())?;
        for (feature, entry) in features.zip(entries) {
            training.job.check()?;
            let standing = match (&entry.offered, &entry.uncharged) {
                _ if !entry.varies => Standing::Constant,
                (None, None) => Standing::NoCut,
                _ if !is_drawn[feature as usize] => Standing::NotDrawn,
                _ if winner.as_ref().is_some_and(|own| own.feature == feature) => {
                    Standing::Preferred
                }
                (None, Some(own)) if own.gain > tolerance => Standing::Unpaid,
                (None, _) => Standing::NoGain,
                (Some(own), _)
                    if average.is_some_and(|all| all.is_nan() || own.merit < all - rules.slack) =>
                {
                    Standing::BelowAverage
                }
                (Some(own), _) if to_tie.is_some_and(|least| score(own) >= least) => Standing::Tied,
                (Some(own), _) if own.gain <= tolerance => Standing::NoGain,
                (Some(_), _) => Standing::Beaten,
            };
            columns.push(ColumnSplit { standing, split: self.score(finder, summary, entry)? });
        }

        if let Some(made) = made {
            let own = &mut columns[made.feature as usize];
            let is_best = matches!(own.standing, Standing::Preferred | Standing::Tied);
            let is_same = self.adopt(finder, summary, made, &mut own.split)?;
            own.standing = Standing::Chosen;
            if is_best && is_same {
                let preferred = columns.iter_mut().filter(|c| c.standing == Standing::Preferred);
                preferred.for_each(|other| other.standing = Standing::Tied);
            } else if matches!(settings.pruning, Some(Pruning::ErrorBased { raising: true, .. })) {
                outcome = Outcome::Raised;
            } else {
                return Ok(None);
            }
        }
        let average_gain =
            average.filter(|all| !all.is_nan()).map(|average| self.per_weight(summary, average));
        Ok(Some(NodeSplits { outcome, columns, average_gain }))
    }

    /// Searches each column. A thread loads the node once for each of its few tasks.
    fn enter_all(&self, features: Vec<u32>) -> Result<Vec<Entry>> {
        let training = self.training;
        let role = Role { waives_cut_charge: true, ..training.role };
        let settings = &TreeSettings { splitter: Splitter::Best, ..training.settings.clone() };
        let (uncharged, undrawn) =
            (&Training { role, ..*training }, &Training { role, settings, ..*training });
        let tasks = features.chunks(features.len().div_ceil(4 * training.job.threads));
        let entries = training.job.map(tasks, |finder: &mut SplitFinder, features| {
            let mut search =
                |training: &Training<'_>, is_needed: bool, any_gain: bool| -> Result<_> {
                    let mut found = collect(features.iter().map(|_| (None, false)))?;
                    if is_needed
                        && let Loaded::Mixed(mut node) = finder.load_cold(training, self.samples)?
                    {
                        for (found, &feature) in found.iter_mut().zip(features) {
                            training.job.check()?;
                            *found = node.candidate(feature, self.state, any_gain)?;
                        }
                    }
                    Ok(found.into_iter())
                };
            let offered = search(training, true, false)?;
            let uncharged = search(uncharged, !settings.algorithm.is_standard(), true)?;
            let best = search(undrawn, training.settings.splitter == Splitter::Random, true)?;
            collect(offered.zip(uncharged).zip(best).map(
                |(((offered, varies), (uncharged, _)), (best, _))| Entry {
                    varies,
                    offered,
                    uncharged,
                    best,
                },
            ))
        })?;
        gather(entries.into_iter().flatten(), features.len())
    }

    fn per_weight(&self, node: &Summary, gain: f64) -> f64 {
        self.training.targets.measure.unscaled(gain.max(0.0) / node.weight)
    }

    /// A column's split, in the user's units.
    fn score(
        &self,
        finder: &mut SplitFinder,
        node: &Summary,
        Entry { offered, uncharged, best, .. }: Entry,
    ) -> Result<Option<ScoredSplit>> {
        let merit = offered.as_ref().map_or(0.0, |own| own.merit);
        let gain = uncharged.as_ref().or(offered.as_ref()).map_or(0.0, |own| own.gain);
        let Some(Candidate { feature, cut, missing_branch, split_information, .. }) =
            offered.or(uncharged)
        else {
            return Ok(None);
        };
        let mut searched = finder.resume(self.training, self.samples, node.clone())?;
        let test = test_of(self.training, &mut searched, self.samples, feature, cut)?;
        Ok(Some(ScoredSplit {
            gain: self.per_weight(node, gain),
            net_gain: self.per_weight(node, merit),
            best_gain: best.map(|best| self.per_weight(node, best.gain)),
            split_information,
            ..self.count(feature, test, missing_branch)?
        }))
    }

    /// A split with its rows and weights, and no scores.
    fn count(&self, feature: u32, test: Test, missing_branch: u32) -> Result<ScoredSplit> {
        let n_parts = test.n_branches() as usize + 1;
        let mut split = ScoredSplit {
            test,
            missing_branch: self.training.settings.missing.learns().then_some(missing_branch),
            gain: 0.0,
            net_gain: 0.0,
            best_gain: None,
            split_information: 0.0,
            rows: filled(0.0, n_parts)?,
            weights: filled(0.0, n_parts)?,
        };
        for sample in self.samples {
            let part = self.part(feature, &split, sample);
            split.rows[part] += self.training.root.share(sample);
            split.weights[part] += sample.weight * self.training.weight_unit;
        }
        Ok(split)
    }

    /// Where a sample counts in [`ScoredSplit::rows`].
    fn part(&self, feature: u32, split: &ScoredSplit, sample: &Sample) -> usize {
        let branch = split.test.branch(self.training.inputs.cell(sample.row, feature));
        branch.or(split.missing_branch).unwrap_or(split.test.n_branches()) as usize
    }

    /// Puts the tree's split in the place of the one that was `found` on its column, and returns
    /// whether it is as good. It is another if pruning raised it, or if a tie went the other way.
    fn adopt(
        &self,
        finder: &mut SplitFinder,
        node: &Summary,
        made: &Split,
        found: &mut Option<ScoredSplit>,
    ) -> Result<bool> {
        let missing_branch = if let Unknown::Branch(branch) = made.unknown { branch } else { 0 };
        let mut own = self.count(made.feature, made.test.clone(), missing_branch)?;
        let is_alike = |other: &ScoredSplit| {
            let part = |split, sample| self.part(made.feature, split, sample);
            self.samples.iter().all(|sample| part(&own, sample) == part(other, sample))
        };
        if let Some(found) = found.as_mut().filter(|found| is_alike(found)) {
            (found.test, found.missing_branch) = (own.test, own.missing_branch);
            (found.rows, found.weights) = (own.rows, own.weights);
            return Ok(true);
        }
        own.gain = self.per_weight(node, self.gain_of(finder, node, made.feature, &own)?);
        own.split_information = entropy(own.weights.iter().copied());
        let rounding = ROUNDING * self.training.targets.measure.unscaled(node.impurity);
        // Under a flat criterion every cut may gain nothing, whatever the policy.
        let is_flat = self.training.settings.criterion.tie_breaker(self.samples.len()).is_some();
        let equal = found.take().filter(|found| {
            (found.gain - own.gain).abs() <= rounding || (is_flat && found.gain <= rounding)
        });
        (own.gain, own.net_gain, own.best_gain) = match &equal {
            Some(equal) => (equal.gain, equal.net_gain, equal.best_gain),
            None => (own.gain, own.gain, None),
        };
        *found = Some(own);
        Ok(equal.is_some())
    }

    /// The fall in weighted impurity that a given split brings to the rows that have a branch.
    fn gain_of(
        &self,
        finder: &mut SplitFinder,
        node: &Summary,
        feature: u32,
        split: &ScoredSplit,
    ) -> Result<f64> {
        let part = |sample: &Sample| self.part(feature, split, sample);
        let routed = self.samples.iter().filter(|sample| part(sample) + 1 < split.rows.len());
        let mut routed = gather(routed.copied(), self.samples.len())?;
        if routed.is_empty() {
            return Ok(0.0);
        }
        let whole = finder.summarise(self.training, &routed)?;
        let (weight, mut gain) = (whole.weight, whole.weight * whole.impurity);
        routed.sort_unstable_by_key(|sample| (part(sample), sample.row));
        for branch in routed.chunk_by(|a, b| part(a) == part(b)) {
            let branch = finder.summarise(self.training, branch)?;
            gain -= branch.weight * branch.impurity;
        }
        let is_rescaled = self.training.settings.missing.evaluate() == Some(Evaluate::Ignore);
        Ok(if is_rescaled { gain * node.weight / weight } else { gain })
    }
}
