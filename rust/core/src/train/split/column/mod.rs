//! The general search: the best cut of one column, under any settings.
//!
//! `gather` reads the column's codes at the node, with help from `sparse`, and `histogram` adds up
//! their samples. `numeric` then cuts ordered codes, or `median` does under absolute error.
//! `categorical` puts levels in two groups, or gives each a branch.

pub(super) mod categorical;
pub(super) mod gather;
mod histogram;
pub(super) mod median;
pub(super) mod numeric;
mod sparse;

use super::choose::{BestCut, Candidate, Cut, Found};
use super::criterion::score::Scorer;
use super::criterion::stats::{WEIGHT, lane};
use super::random::draw_cut;
use super::threshold::place_threshold;
use crate::error::Result;
use crate::kernels::{Quad, Simd};
use crate::random::{Purpose, Random};
use crate::settings::Splitter;
use crate::settings::criterion::Loss;
use crate::settings::rules::C45_EPSILON;
use crate::ties::heaviest;
use crate::train::context::Training;
use crate::train::data::{Column, Sample, Scale};
use crate::tree::entropy;
use categorical::Groups;
use gather::Gatherer;
use median::Medians;
use numeric::{Buckets, CodeSpan};

/// The search of one column.
pub(super) struct ColumnSearch<'a, S> {
    pub simd: S,
    pub training: &'a Training<'a>,
    pub feature: u32,
    pub column: &'a Column,
    pub scorer: Scorer<'a>,
    pub best_cut: BestCut,
    pub seed: u64,
    /// The sum of the samples that lack the column, if they are set aside and must learn a branch.
    pub missing_sum: Option<&'a [Quad]>,
    /// The weight of such samples if they take no part. Split information counts it as one more
    /// branch.
    pub discounted: f64,
    pub wants_ratio: bool,
}

/// The buffers that a [`ColumnSearch`] borrows.
pub(super) struct ColumnScratch<'a> {
    pub gatherer: &'a mut Gatherer,
    pub buckets: &'a mut Buckets,
    pub medians: &'a mut Medians,
}

impl<S: Simd> ColumnSearch<'_, S> {
    /// The best cut of codes that lie in `range`. `local_values` has the value of each, if imputing
    /// has ranked them afresh.
    #[inline(always)]
    pub fn numeric<const Q: usize>(
        &mut self,
        scratch: &mut ColumnScratch<'_>,
        mut range: (u32, u32),
        local_values: Option<&[f64]>,
    ) -> Result<Option<Candidate>> {
        let settings = self.training.settings;
        if settings.algorithm.restrains_numeric_cuts() && !self.restrain_cuts() {
            return Ok(None);
        }
        let mut drawn = None;
        if settings.splitter == Splitter::Random && range.0 < range.1 {
            let (code, threshold) =
                draw_cut(local_values.unwrap_or(self.column.values()), range, self.seed);
            // Two codes leave the search only the drawn cut to score.
            scratch.gatherer.codes_mut().iter_mut().for_each(|own| *own = u32::from(*own > code));
            (drawn, range) = (Some((code, threshold)), (0, 1));
        }
        let Some((found, missing_branch)) = self.scan::<Q>(scratch, range)? else {
            return Ok(None);
        };
        let last_left = drawn.map_or(found.code, |(code, _)| code);
        let cut = match (drawn, local_values) {
            // The cut between the known values and the missing ones beat the drawn cut.
            (Some(_), None) if found.code == 1 => Cut::Code(self.column.missing_code - 1),
            (Some((_, threshold)), _) if matches!(self.column.scale, Scale::Ranks) => {
                Cut::Value(threshold)
            }
            (_, Some(values)) => {
                let [below, above] = [0, 1].map(|step| values[last_left as usize + step]);
                Cut::Value(place_threshold(self.training, self.feature, below, above))
            }
            (_, None) => Cut::Code(last_left),
        };
        // C4.5 charges the bits that it takes to name the cut.
        let gain = found.gain - self.best_cut.n_cuts.map_or(0.0, |n| libm::log2(n.into()));
        let is_paid_for = self.best_cut.n_cuts.is_none() || gain > self.best_cut.tolerance;
        Ok(is_paid_for.then(|| self.two_way(cut, missing_branch, Found { gain, ..found }, 1.0)))
    }

    /// Applies C4.5's limits on numeric cuts, and returns whether the column has enough rows.
    fn restrain_cuts(&mut self) -> bool {
        let least = self.training.settings.min_samples_leaf as f64;
        let share = 0.1 * self.scorer.weight() / f64::from(self.training.targets.n_declared());
        let side = if share - least <= C45_EPSILON { least } else { share.min(25f64.max(least)) };
        self.scorer.min_weight = self.scorer.min_weight.max(side - C45_EPSILON);
        if self.scorer.loss == Loss::Entropy && !self.training.role.waives_cut_charge {
            (self.best_cut.n_cuts, self.best_cut.to_beat) = (Some(0), self.best_cut.tolerance);
        }
        let is_known = |sample: &&Sample| self.column.code(sample.row) != self.column.missing_code;
        let n_rows = match self.scorer.total == &self.scorer.stats.total[..] {
            true => self.scorer.samples.len(),
            false => self.scorer.samples.iter().filter(is_known).count(),
        };
        2.0 * side - n_rows as f64 <= C45_EPSILON
    }

    /// The best cut of the gathered codes, and the branch for missing values.
    #[inline(always)]
    fn scan<const Q: usize>(
        &mut self,
        scratch: &mut ColumnScratch<'_>,
        range: (u32, u32),
    ) -> Result<Option<(Found, u32)>> {
        let items = scratch.gatherer.items();
        let mut best = None;
        // Missing values that learn their side are tried on the right, and then on the left.
        for missing_go_left in [false, true] {
            if !self.training.targets.measure.criterion.is_additive() {
                let missing =
                    self.missing_sum.map_or(&[][..], |_| scratch.gatherer.missing().codes);
                let sides = if missing_go_left { [missing, &[]] } else { [&[], missing] };
                scratch.medians.search(&self.scorer, items, sides, &mut self.best_cut)?;
            } else {
                let span =
                    CodeSpan { items, range, base: self.missing_sum.filter(|_| missing_go_left) };
                scratch.buckets.search::<S, Q>(
                    self.simd,
                    &self.scorer,
                    span,
                    &mut self.best_cut,
                )?;
            }
            if let Some(found) = self.best_cut.found.take() {
                let learnt = self.missing_sum.map(|_| u32::from(!missing_go_left));
                best = Some((
                    found,
                    learnt.unwrap_or_else(|| found.heavier_side(self.scorer.weight())),
                ));
            }
            if self.missing_sum.is_none() {
                break;
            }
        }
        Ok(best)
    }

    #[inline(always)]
    fn two_way(&self, cut: Cut, missing_branch: u32, found: Found, reliability: f64) -> Candidate {
        let weights = [found.left_weight, self.scorer.weight() - found.left_weight];
        self.candidate(cut, missing_branch, found.gain, reliability, weights.into_iter())
    }

    #[inline(always)]
    fn candidate(
        &self,
        cut: Cut,
        missing_branch: u32,
        gain: f64,
        reliability: f64,
        branch_weights: impl Iterator<Item = f64> + Clone,
    ) -> Candidate {
        let parts = branch_weights.chain([self.discounted]);
        let split_information = if self.wants_ratio { entropy(parts) } else { 0.0 };
        Candidate {
            feature: self.feature,
            cut,
            missing_branch,
            gain,
            merit: if reliability == 1.0 { gain } else { gain.max(0.0) * reliability },
            split_information,
        }
    }

    /// The best way to divide `groups` in two. A positive `variance` turns on the level penalty.
    #[inline(always)]
    pub fn grouped<const Q: usize>(
        &mut self,
        groups: &mut Groups,
        scratch: &mut ColumnScratch<'_>,
        variance: f64,
    ) -> Result<Option<Candidate>> {
        let (simd, settings, targets) = (self.simd, self.training.settings, self.training.targets);
        let (is_random, algorithm) = (settings.splitter == Splitter::Random, settings.algorithm);
        let is_penalised = variance > 0.0 && groups.len() > 2 && !is_random;
        let reliability =
            if is_penalised { groups.reliability(&self.scorer, variance) } else { 1.0 };
        let n_classes = match algorithm.counts_declared_classes() {
            true => targets.n_declared() as usize,
            false => self.scorer.stats.n_values,
        };
        let has_one_axis = targets.measure.n_outputs == 1 && n_classes <= 2;
        let is_additive = targets.measure.criterion.is_additive();
        let most_levels = algorithm.most_subset_levels();
        let tries_subsets =
            !has_one_axis && !is_random && is_additive && groups.len() <= most_levels;

        if tries_subsets {
            groups.order_by(|_, _, _| 0);
            groups.try_subsets::<S, Q>(simd, &self.scorer, &mut self.best_cut)?;
        } else if is_random {
            let draw =
                |level: u32| Random::new(self.seed.wrapping_add(level.into()), Purpose::Features);
            groups.order_by(|_, _, level| draw(level).bits());
        } else {
            groups.order_by_target(&self.scorer, targets, has_one_axis)?;
        }
        let found = if is_random || !is_additive {
            self.scan_places::<Q>(groups, scratch)?
        } else {
            if !tries_subsets {
                groups.try_prefixes::<S, Q>(simd, &self.scorer, &mut self.best_cut)?;
            }
            self.best_cut.found
        };
        let Some(found) = found else { return Ok(None) };
        let mut sides = groups.sides(|place| match tries_subsets {
            true => found.code >> place & 1 == 0,
            false => place > found.code,
        });
        let missing = sides.iter().position(|&(level, _)| level == self.column.missing_code);
        let missing_branch = missing
            .map_or(found.heavier_side(self.scorer.weight()), |at| sides.swap_remove(at).1.into());
        Ok(Some(self.two_way(Cut::Subset(sides), missing_branch, found, reliability)))
    }

    /// Treats the order of the groups as a numeric column.
    fn scan_places<const Q: usize>(
        &mut self,
        groups: &Groups,
        scratch: &mut ColumnScratch<'_>,
    ) -> Result<Option<Found>> {
        let (places, last) = (groups.places(), groups.len() as u32 - 1);
        let drawn = (self.training.settings.splitter == Splitter::Random)
            .then(|| Random::new(self.seed, Purpose::Partition).below(last as usize) as u32);
        for (code, &group) in scratch.gatherer.codes_mut().iter_mut().zip(&groups.group_of_item) {
            let place = places[group as usize];
            *code = drawn.map_or(place, |drawn| drawn + u32::from(place > drawn));
        }
        let range = drawn.map_or((0, last), |drawn| (drawn, drawn + 1));
        let best = self.simd.enable(
            #[inline(always)]
            || self.scan::<Q>(scratch, range),
        )?;
        Ok(best.map(|(found, _)| found))
    }

    /// One branch per level.
    #[inline(always)]
    pub fn multiway(
        &mut self,
        groups: &mut Groups,
        scratch: &ColumnScratch<'_>,
        variance: f64,
    ) -> Result<Option<Candidate>> {
        let (simd, scorer, settings) = (self.simd, &self.scorer, self.training.settings);
        groups.load::<S, 0>(simd, scorer, scratch.gatherer.items(), self.column.missing_code)?;
        groups.order_by(|_, _, _| 0);
        let (mut alone, mut learnt) = (None, None);
        if let Some(missing) = self.missing_sum {
            alone = self.known_against_missing(groups, missing);
            learnt = Some(groups.absorb(simd, scorer, missing, self.best_cut.tolerance));
        }
        let (gain, n_large) = groups.multiway_gain(simd, scorer);
        // Only a limit that the user has set binds every branch.
        let is_limited = settings.min_samples_leaf > 1 || settings.min_weight_fraction_leaf > 0.0;
        let fits = n_large >= 2
            && (settings.algorithm.allows_small_branches()
                || !is_limited
                || n_large == groups.len());
        let counts = gain > self.best_cut.to_beat
            || (self.wants_ratio && settings.algorithm.averages_gainless_splits());
        if !fits
            || !counts
            || alone.as_ref().is_some_and(|alone| alone.gain > gain + self.best_cut.tolerance)
        {
            return Ok(alone);
        }
        let weights: Vec<_> =
            groups.each(scorer).map(|(level, sum)| (level, lane(sum, WEIGHT))).collect();
        let heaviest = heaviest(weights.iter().copied()).unwrap_or(0);
        let reliability = if variance > 0.0 { groups.reliability(scorer, variance) } else { 1.0 };
        let weights = weights.iter().map(|&(_, weight)| weight);
        Ok(Some(self.candidate(
            Cut::Multiway,
            learnt.unwrap_or(heaviest),
            gain,
            reliability,
            weights,
        )))
    }

    /// The two-way split of the known values from the missing ones, if it could win.
    #[inline(always)]
    fn known_against_missing(&self, groups: &Groups, missing: &[Quad]) -> Option<Candidate> {
        let mut gains = [Quad::default()];
        let gain = self.scorer.gains::<S, 0>(self.simd, &missing.repeat(4), &mut gains);
        let cut = match self.column.scale {
            Scale::Levels => Cut::Subset(groups.sides(|_| false)),
            _ => Cut::Code(self.column.missing_code - 1),
        };
        let found =
            Found { code: 0, gain, left_weight: self.scorer.weight() - lane(missing, WEIGHT) };
        (gain > self.best_cut.to_beat).then(|| self.two_way(cut, 1, found, 1.0))
    }
}
