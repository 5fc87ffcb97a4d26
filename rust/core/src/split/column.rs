//! Scores one column at one node, under the missing-value policy.

use std::hint::select_unpredictable;

use super::choose::{C45_EPSILON, Chooser};
use super::ordered::{Found, Leader, Span};
use super::score::{Loss, Monotone, Scorer};
use super::tally::{Tally, WEIGHT, lane};
use super::tiny::{Bests, TINY};
use super::{Candidate, Cut, Place, Scratch, limited_scorer, place_threshold};
use crate::data::{Column, Sample, Scale, Training};
use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};
use crate::random::{Purpose, Random};
use crate::settings::{Algorithm, Branching, Criterion, Evaluate, Splitter};
use crate::summary::entropy;

/// With several classes, every grouping of up to this many levels is tried.
const CART_SUBSET_LEVELS: usize = 12;
const SUBSET_LEVELS: usize = 7;

enum Outcome {
    /// The column has one value here, so it does not count as tried.
    Constant,
    /// It has no cut that could win.
    Beaten,
    Found(Candidate),
}

/// The search of one node.
pub(super) struct Search<'a, S> {
    simd: S,
    training: &'a Training<'a>,
    samples: &'a [Sample],
    place: Place,
    tally: &'a mut Tally,
    scratch: &'a mut Scratch,
    /// `Σ w² / Σ w`, once a column has needed it.
    typical_weight: Option<f64>,
    /// The score of all the node's rows.
    parent: f64,
    chooser: Chooser,
}

/// The search of one column.
struct Trial<'a, S> {
    simd: S,
    training: &'a Training<'a>,
    samples: &'a [Sample],
    feature: u32,
    column: &'a Column,
    scorer: Scorer<'a>,
    leader: Leader,
    seed: u64,
    /// The sum of the rows that lack the column, if they are set aside and must learn a branch.
    learners: Option<&'a [Quad]>,
    /// The weight that split information counts as one more part.
    discounted: f64,
    wants_ratio: bool,
}

impl<'a, S: Simd> Search<'a, S> {
    #[inline(always)]
    pub fn new(
        simd: S,
        training: &'a Training<'a>,
        samples: &'a [Sample],
        place: Place,
        tally: &'a mut Tally,
        scratch: &'a mut Scratch,
    ) -> Self {
        let parent =
            Scorer::new(tally, training.targets.measure, 0.0).over(simd, &tally.total).parent;
        let chooser = Chooser::new(training, &tally.summary);
        Self {
            simd,
            training,
            samples,
            place,
            tally,
            scratch,
            typical_weight: None,
            parent,
            chooser,
        }
    }

    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.chooser.is_settled()
    }

    #[inline(always)]
    pub fn winner(self) -> Option<Candidate> {
        self.chooser.winner(self.training)
    }

    /// Tries up to four columns in order, and returns whether any varies. `next` come afterwards.
    #[inline(always)]
    pub fn try_columns(&mut self, features: &[u32], next: &[u32]) -> Result<bool> {
        let training = self.training;
        training.job.check()?;
        if training.is_plain {
            next.iter().for_each(|feature| self.prefetch(Some(feature)));
            return match self.samples.len() {
                ..=TINY => self.try_tiny(features),
                _ => self.simd.enable(
                    #[inline(always)]
                    || self.try_batch(features),
                ),
            };
        }
        let mut any_varies = false;
        for (at, &feature) in features.iter().enumerate() {
            if training.is_uncached() {
                self.prefetch(features.get(at + 1).or(next.first()));
            }
            any_varies |= !self.is_settled() && self.try_column(feature)?;
        }
        Ok(any_varies)
    }

    /// Searches the numeric columns at once. One with gaps here is searched again alone.
    #[inline(always)]
    fn try_batch(&mut self, features: &[u32]) -> Result<bool> {
        let (simd, training) = (self.simd, self.training);
        let column = |feature: u32| &training.columns[feature as usize];
        let is_numeric = |feature: u32| !matches!(column(feature).scale, Scale::Levels);
        let (mut codes, mut n_lanes) = ([&column(features[0]).codes; 4], 0);
        for &feature in features {
            codes[n_lanes] = &column(feature).codes;
            n_lanes += usize::from(is_numeric(feature));
        }
        let scorer = limited_scorer(self.tally, training, self.parent);
        let (batch, rows) = (&mut self.scratch.batch, &self.scratch.gatherer.rows);
        let (Bests { lowest, highest, gains }, reaches) = match n_lanes {
            0 => Default::default(),
            1 => batch.search::<S, 1>(simd, &scorer, codes, rows)?,
            2 => batch.search::<S, 2>(simd, &scorer, codes, rows)?,
            3 => batch.search::<S, 3>(simd, &scorer, codes, rows)?,
            _ => batch.search::<S, 4>(simd, &scorer, codes, rows)?,
        };
        let (mut lanes, mut n_seen, mut best_edge) = ([None; 4], 0, f64::NEG_INFINITY);
        for (lane, &feature) in
            lanes.iter_mut().zip(features).filter(|(_, feature)| is_numeric(**feature))
        {
            if highest.0[n_seen] != f64::from(column(feature).gap) {
                (*lane, best_edge) = (Some(n_seen), best_edge.max(gains.0[n_seen]));
            }
            n_seen += 1;
        }
        let mut any_varies = false;
        for (&feature, lane) in features.iter().zip(lanes) {
            let Some(lane) = lane else {
                any_varies |= !self.is_settled() && self.try_column(feature)?;
                continue;
            };
            any_varies |= lowest.0[lane] < highest.0[lane];
            let mut leader = Leader::new(self.chooser.to_beat, self.chooser.tolerance);
            leader.expect(best_edge);
            if reaches.0[lane] > leader.to_beat {
                let scorer = limited_scorer(self.tally, training, self.parent);
                self.scratch.batch.finish(
                    simd,
                    &scorer,
                    lane,
                    &mut self.scratch.buckets,
                    &mut leader,
                )?;
                self.offer(feature, leader.found);
            }
        }
        Ok(any_varies)
    }

    #[inline(always)]
    fn offer(&mut self, feature: u32, found: Option<Found>) {
        let Some(found @ Found { gain, .. }) = found else { return };
        let (cut, unknown) =
            (Cut::Code(found.code, None), found.heavier_side(self.tally.summary.weight));
        self.chooser.offer(Candidate {
            feature,
            cut,
            unknown,
            gain,
            merit: gain,
            split_information: 0.0,
        });
    }

    #[inline(always)]
    fn prefetch(&self, feature: Option<&u32>) {
        if let Some(&feature) = feature {
            self.training.columns[feature as usize].codes.prefetch(&self.scratch.gatherer.rows);
        }
    }

    /// Searches four columns at once. One with levels, or with gaps here, is searched again alone.
    #[inline(always)]
    fn try_tiny(&mut self, features: &[u32]) -> Result<bool> {
        let (simd, training, last) = (self.simd, self.training, features.len() - 1);
        let column = |lane: usize| &training.columns[features[lane.min(last)] as usize];
        let columns = [column(0), column(1), column(2), column(3)];
        let codes = [&columns[0].codes, &columns[1].codes, &columns[2].codes, &columns[3].codes];
        let scorer = limited_scorer(self.tally, training, self.parent);
        let (tiny, rows) = (&mut self.scratch.tiny, &self.scratch.gatherer.rows);
        let Bests { lowest, highest, gains } = match scorer.is_limited {
            true => tiny.search::<S, true>(simd, &scorer, codes, rows),
            false => tiny.search::<S, false>(simd, &scorer, codes, rows),
        };
        let (mut any_varies, mut best, mut to_beat) = (false, None, self.chooser.to_beat);
        for lane in 0..4 {
            let (gain, varies) = (gains.0[lane], lowest.0[lane] < highest.0[lane]);
            let is_special = matches!(columns[lane].scale, Scale::Levels)
                | (highest.0[lane] == f64::from(columns[lane].gap));
            any_varies |= varies & !is_special;
            if is_special & varies & (lane <= last) {
                self.offer_tiny(best.take(), features, &gains);
                any_varies |= !self.is_settled() && self.try_column(features[lane])?;
                to_beat = self.chooser.to_beat;
            }
            let wins = !is_special & (gain > to_beat);
            best = select_unpredictable(wins, Some(lane), best);
            to_beat = select_unpredictable(wins, gain + self.chooser.tolerance, to_beat);
        }
        self.offer_tiny(best, features, &gains);
        Ok(any_varies)
    }

    #[inline(always)]
    fn offer_tiny(&mut self, lane: Option<usize>, features: &[u32], gains: &Quad) {
        let Some(lane) = lane else { return };
        let found = self.scratch.tiny.cut(lane, gains.0[lane] - self.chooser.tolerance);
        self.offer(features[lane.min(features.len() - 1)], Some(found));
    }

    /// Tries one column, and returns whether it varies.
    #[inline(never)]
    fn try_column(&mut self, feature: u32) -> Result<bool> {
        let outcome = match self.tally.n_quads {
            1 => self.simd.enable(
                #[inline(always)]
                || self.column::<1>(feature),
            ),
            2 => self.simd.enable(
                #[inline(always)]
                || self.column::<2>(feature),
            ),
            _ => self.simd.enable(
                #[inline(always)]
                || self.column::<0>(feature),
            ),
        };
        match outcome? {
            Outcome::Constant => return Ok(false),
            Outcome::Beaten => {}
            Outcome::Found(candidate) => self.chooser.offer(candidate),
        }
        Ok(true)
    }

    #[inline(always)]
    fn column<const Q: usize>(&mut self, feature: u32) -> Result<Outcome> {
        let (simd, training) = (self.simd, self.training);
        let (settings, column) = (training.settings, &training.columns[feature as usize]);
        let evaluate = settings.missing.evaluate();
        let substitutes =
            column.has_gaps && matches!(evaluate, Some(Evaluate::Fill | Evaluate::Infer));
        self.gather(column, substitutes)?;
        let mut range = self.scratch.gatherer.items().range();
        if range.0 == range.1 || training.hidden == Some(feature) {
            return Ok(Outcome::Constant);
        }

        let is_apart =
            settings.branching == Branching::Multiway && !matches!(column.scale, Scale::Ranks);
        let is_grouped = !is_apart && matches!(column.scale, Scale::Levels);
        let (mut local_values, mut has_gaps_aside) = (None, false);
        if range.1 == column.gap && !(is_grouped && evaluate.is_none()) {
            if substitutes {
                local_values = self.substitute(feature, evaluate == Some(Evaluate::Infer))?;
            } else {
                self.set_gaps_aside(column.gap)?;
                has_gaps_aside = true;
            }
            range = self.scratch.gatherer.items().range();
            if range.0 == range.1 && evaluate.is_some() {
                return Ok(Outcome::Constant);
            }
        }

        let variance = match is_apart || is_grouped {
            true if settings.level_penalty && range.1 - range.0 > 1 => self.chance_variance(),
            _ => 0.0,
        };
        let Scratch { gatherer, buckets, groups, medians, gap_sum, known_sum, .. } =
            &mut *self.scratch;
        let mut scorer = limited_scorer(self.tally, training, self.parent);
        if let Some(&direction @ (1 | -1)) = settings.monotonic_cst.get(feature as usize) {
            scorer.monotone = Some(Monotone { rising: direction == 1, bounds: self.place.bounds });
        }
        let (mut learners, mut discounted, mut scale) = (None, 0.0, 1.0);
        if has_gaps_aside {
            match evaluate {
                None => learners = Some(&gap_sum[..]),
                Some(Evaluate::Ignore) => scale = scorer.weight() / lane(known_sum, WEIGHT),
                Some(_) => discounted = lane(gap_sum, WEIGHT),
            }
            scorer = if evaluate.is_none() { scorer } else { scorer.over(simd, known_sum) };
        }
        let chooser = &self.chooser;
        let (to_beat, tolerance) = (chooser.to_beat / scale, chooser.tolerance / scale);
        let mut trial = Trial {
            simd,
            training,
            samples: self.samples,
            feature,
            column,
            scorer,
            leader: Leader::new(to_beat, tolerance),
            seed: self.place.seed ^ u64::from(feature).wrapping_mul(0xA24B_AED4_963E_E407),
            learners,
            discounted,
            wants_ratio: chooser.wants_ratios(),
        };
        let mut tools = Tools { gatherer, buckets, medians };
        let found = if is_apart {
            trial.apart(groups, &tools, variance)?
        } else if is_grouped {
            simd.enable(
                #[inline(always)]
                || trial.grouped::<Q>(groups, &mut tools, variance),
            )?
        } else {
            trial.numeric::<Q>(&mut tools, range, local_values.as_deref())?
        };
        Ok(found.map_or(Outcome::Beaten, |found| {
            Outcome::Found(Candidate {
                gain: found.gain * scale,
                merit: found.merit * scale,
                ..found
            })
        }))
    }

    #[inline(always)]
    fn gather(&mut self, column: &Column, needs_every_sample: bool) -> Result<()> {
        let Scratch { gatherer, gap_sum, .. } = &mut *self.scratch;
        let is_additive = self.training.settings.criterion != Criterion::AbsoluteError;
        if is_additive && !needs_every_sample && gatherer.gather_stored(column)? {
            if !gatherer.items().codes.is_empty() {
                self.tally.set_lump(self.simd, gatherer.items(), gap_sum);
            }
            gatherer.push_lump(column);
        } else {
            gatherer.gather(column);
        }
        Ok(())
    }

    #[inline(always)]
    fn set_gaps_aside(&mut self, gap: u32) -> Result<()> {
        let (simd, Scratch { gatherer, gap_sum, known_sum, .. }) = (self.simd, &mut *self.scratch);
        gatherer.set_gaps_aside(gap)?;
        self.tally.sum(simd, gatherer.gaps(), gap_sum);
        known_sum.clear();
        for (all, gaps) in self.tally.total.iter().zip(gap_sum) {
            known_sum.push((simd.load(all) - simd.load(gaps)).quad());
        }
        Ok(())
    }

    /// Gives gaps the codes of their filled or inferred values. Numbers that fall between the
    /// column's ranks need new ones, whose values are returned.
    ///
    /// A split must put known rows in two branches, so an inferred value that lies outside the known
    /// ones is replaced by the nearest, or for levels by the mode.
    fn substitute(&mut self, feature: u32, infers: bool) -> Result<Option<Vec<f64>>> {
        let (training, samples) = (self.training, self.samples);
        let column = &training.columns[feature as usize];
        let mut cells: Vec<f64> =
            samples.iter().map(|sample| training.cell(sample.row, feature)).collect();
        let mut known: Vec<f64> = cells.iter().copied().filter(|cell| !cell.is_nan()).collect();
        known.sort_unstable_by(f64::total_cmp);
        let (Some(&low), Some(&high)) = (known.first(), known.last()) else { return Ok(None) };
        let fill = training.fill_value(samples, feature);
        for (cell, sample) in cells.iter_mut().zip(samples).filter(|(cell, _)| cell.is_nan()) {
            let guess = if infers { training.infer(sample.row, feature) } else { fill };
            *cell = match column.scale {
                Scale::Levels if known.binary_search_by(|x| x.total_cmp(&guess)).is_err() => fill,
                _ => guess.max(low).min(high),
            };
        }
        let codes = self.scratch.gatherer.codes_mut();
        let code = |cell: f64| match &column.scale {
            Scale::Bins(cuts) => cuts.partition_point(|&cut| cut < cell) as u32,
            _ => cell as u32,
        };
        if let Scale::Ranks = column.scale {
            let (ranks, values) = self.scratch.ranker.rank_known(&cells)?;
            codes.copy_from_slice(ranks);
            return Ok(Some(values));
        }
        codes.iter_mut().zip(cells).for_each(|(to, cell)| *to = code(cell));
        Ok(None)
    }

    /// What a level that means nothing adds to the squares between levels, on average.
    #[inline(always)]
    fn chance_variance(&mut self) -> f64 {
        let weight = self.tally.summary.weight;
        let typical_weight = *self.typical_weight.get_or_insert_with(|| {
            self.samples.iter().map(|sample| sample.weight * sample.weight).sum::<f64>() / weight
        });
        self.tally.squares / weight * typical_weight
    }
}

struct Tools<'a> {
    gatherer: &'a mut super::items::Gatherer,
    buckets: &'a mut super::ordered::Buckets,
    medians: &'a mut super::median::Medians,
}

impl<S: Simd> Trial<'_, S> {
    #[inline(always)]
    fn numeric<const Q: usize>(
        &mut self,
        tools: &mut Tools<'_>,
        mut range: (u32, u32),
        local_values: Option<&[f64]>,
    ) -> Result<Option<Candidate>> {
        let settings = self.training.settings;
        if settings.algorithm == Algorithm::C45 && !self.limit_as_c45() {
            return Ok(None);
        }
        let mut drawn = None;
        if settings.splitter == Splitter::Random && range.0 < range.1 {
            let (code, threshold) =
                self.draw_cut(local_values.unwrap_or(self.column.values()), range);
            tools.gatherer.codes_mut().iter_mut().for_each(|own| *own = u32::from(*own > code));
            (drawn, range) = (Some((code, threshold)), (0, 1));
        }
        let Some((found, unknown)) = self.scan::<Q>(tools, range)? else { return Ok(None) };
        let cut = match (drawn, local_values) {
            (Some((_, threshold)), Some(_)) => Cut::Value(threshold),
            (None, Some(values)) => {
                let [below, above] = [0, 1].map(|step| values[found.code as usize + step]);
                Cut::Value(place_threshold(self.training, self.feature, below, above))
            }
            // Known against unknown won.
            (Some(_), None) if found.code == 1 => Cut::Code(self.column.gap - 1, None),
            (Some((code, threshold)), None) => {
                Cut::Code(code, matches!(self.column.scale, Scale::Ranks).then_some(threshold))
            }
            (None, None) => Cut::Code(found.code, None),
        };
        // C4.5 charges the bits that it takes to name the cut.
        let gain = found.gain - self.leader.n_cuts.map_or(0.0, |n| libm::log2(n.into()));
        let is_paid_for = self.leader.n_cuts.is_none() || gain > self.leader.tolerance;
        Ok(is_paid_for.then(|| self.two_way(cut, unknown, Found { gain, ..found }, 1.0)))
    }

    /// Applies C4.5's limits on numeric cuts, and returns whether the column has enough rows.
    fn limit_as_c45(&mut self) -> bool {
        let least = self.training.settings.min_samples_leaf as f64;
        let share = 0.1 * self.scorer.weight() / f64::from(self.training.targets.n_declared());
        let side = if share - least <= C45_EPSILON { least } else { share.min(25f64.max(least)) };
        self.scorer.min_weight = self.scorer.min_weight.max(side - C45_EPSILON);
        if self.scorer.loss == Loss::Entropy {
            (self.leader.n_cuts, self.leader.to_beat) = (Some(0), self.leader.tolerance);
        }
        let is_known = |sample: &&Sample| self.column.code(sample.row) != self.column.gap;
        let n_rows = match self.scorer.total == &self.scorer.tally.total[..] {
            true => self.samples.len(),
            false => self.samples.iter().filter(is_known).count(),
        };
        2.0 * side - n_rows as f64 <= C45_EPSILON
    }

    /// A threshold drawn evenly between the lowest and highest value, and the last code below it.
    #[inline(always)]
    fn draw_cut(&self, values: &[f64], (low, high): (u32, u32)) -> (u32, f64) {
        let share = Random::new(self.seed, Purpose::Features).unit();
        let (lowest, highest) = (values[low as usize], values[high as usize]);
        let threshold =
            (lowest * (1.0 - share) + highest * share).clamp(lowest, highest.next_down());
        let n_below = values[low as usize..high as usize].partition_point(|&x| x <= threshold);
        (low + n_below as u32 - 1, threshold)
    }

    /// The best cut of the gathered codes, and the branch for gaps.
    #[inline(always)]
    fn scan<const Q: usize>(
        &mut self,
        tools: &mut Tools<'_>,
        range: (u32, u32),
    ) -> Result<Option<(Found, u32)>> {
        let items = tools.gatherer.items();
        let mut best = None;
        // Gaps that learn are tried on the right, and then on the left.
        for gaps_go_left in [false, true] {
            if self.training.settings.criterion == Criterion::AbsoluteError {
                let gaps = self.learners.map_or(&[][..], |_| tools.gatherer.gaps().codes);
                let sides = if gaps_go_left { [gaps, &[]] } else { [&[], gaps] };
                tools.medians.search(&self.scorer, self.samples, items, sides, &mut self.leader)?;
            } else {
                let span = Span { items, range, base: self.learners.filter(|_| gaps_go_left) };
                tools.buckets.search::<S, Q>(self.simd, &self.scorer, span, &mut self.leader)?;
            }
            if let Some(found) = self.leader.found.take() {
                let learnt = self.learners.map(|_| u32::from(!gaps_go_left));
                best = Some((
                    found,
                    learnt.unwrap_or_else(|| found.heavier_side(self.scorer.weight())),
                ));
            }
            if self.learners.is_none() {
                break;
            }
        }
        Ok(best)
    }

    #[inline(always)]
    fn two_way(&self, cut: Cut, unknown: u32, found: Found, reliability: f64) -> Candidate {
        let weights = [found.left_weight, self.scorer.weight() - found.left_weight];
        self.candidate(cut, unknown, found.gain, reliability, weights.into_iter())
    }

    #[inline(always)]
    fn candidate(
        &self,
        cut: Cut,
        unknown: u32,
        gain: f64,
        reliability: f64,
        branch_weights: impl Iterator<Item = f64> + Clone,
    ) -> Candidate {
        let parts = branch_weights.chain([self.discounted]);
        let split_information = if self.wants_ratio { entropy(parts) } else { 0.0 };
        Candidate {
            feature: self.feature,
            cut,
            unknown,
            gain,
            merit: gain * reliability,
            split_information,
        }
    }

    /// The best way to make two groups of levels.
    #[inline(always)]
    fn grouped<const Q: usize>(
        &mut self,
        groups: &mut super::levels::Groups,
        tools: &mut Tools<'_>,
        variance: f64,
    ) -> Result<Option<Candidate>> {
        let (simd, settings, targets) = (self.simd, self.training.settings, self.training.targets);
        groups.load::<S, Q>(simd, &self.scorer, tools.gatherer.items(), self.column.gap)?;
        let (is_random, is_cart) =
            (settings.splitter == Splitter::Random, settings.algorithm == Algorithm::Cart);
        let is_penalised = variance > 0.0 && groups.len() > 2 && !is_random;
        let reliability =
            if is_penalised { groups.reliability(&self.scorer, variance) } else { 1.0 };
        let n_classes =
            if is_cart { targets.n_declared() as usize } else { self.scorer.tally.n_values };
        let has_one_axis = targets.measure.n_outputs == 1 && n_classes <= 2;
        let is_additive = settings.criterion != Criterion::AbsoluteError;
        let most_levels = if is_cart { CART_SUBSET_LEVELS } else { SUBSET_LEVELS };
        let tries_subsets =
            !has_one_axis && !is_random && is_additive && groups.len() <= most_levels;

        if tries_subsets {
            groups.order_by(|_, _, _| 0);
            groups.try_subsets::<S, Q>(simd, &self.scorer, &mut self.leader)?;
        } else if is_random {
            let draw =
                |level: u32| Random::new(self.seed.wrapping_add(level.into()), Purpose::Features);
            groups.order_by(|_, _, level| draw(level).bits());
        } else {
            // Two classes go by the rising share of the class that is declared first.
            let falls = targets.width == 2
                && has_one_axis
                && targets.as_declared(0.0) < targets.as_declared(1.0);
            groups.order_by_target(&self.scorer, has_one_axis, if falls { -1.0 } else { 1.0 })?;
        }
        let found = if is_random || !is_additive {
            self.scan_places::<Q>(groups, tools)?
        } else {
            if !tries_subsets {
                groups.try_prefixes::<S, Q>(simd, &self.scorer, &mut self.leader)?;
            }
            self.leader.found
        };
        let Some(found) = found else { return Ok(None) };
        let mut sides = groups.sides(|place| match tries_subsets {
            true => found.code >> place & 1 == 0,
            false => place > found.code,
        });
        let gap = sides.iter().position(|&(level, _)| level == self.column.gap);
        let unknown = gap
            .map_or(found.heavier_side(self.scorer.weight()), |at| sides.swap_remove(at).1.into());
        Ok(Some(self.two_way(Cut::Subset(sides), unknown, found, reliability)))
    }

    /// Treats the order of the groups as a numeric column.
    fn scan_places<const Q: usize>(
        &mut self,
        groups: &super::levels::Groups,
        tools: &mut Tools<'_>,
    ) -> Result<Option<Found>> {
        let (places, last) = (groups.places(), groups.len() as u32 - 1);
        let drawn = (self.training.settings.splitter == Splitter::Random)
            .then(|| Random::new(self.seed, Purpose::Partition).below(last as usize) as u32);
        for (code, &group) in tools.gatherer.codes_mut().iter_mut().zip(&groups.group_of_item) {
            let place = places[group as usize];
            *code = drawn.map_or(place, |drawn| drawn + u32::from(place > drawn));
        }
        let range = drawn.map_or((0, last), |drawn| (drawn, drawn + 1));
        let best = self.simd.enable(
            #[inline(always)]
            || self.scan::<Q>(tools, range),
        )?;
        Ok(best.map(|(found, _)| found))
    }

    /// One branch per level.
    fn apart(
        &mut self,
        groups: &mut super::levels::Groups,
        tools: &Tools<'_>,
        variance: f64,
    ) -> Result<Option<Candidate>> {
        let (simd, scorer, settings) = (self.simd, &self.scorer, self.training.settings);
        let items = tools.gatherer.items();
        simd.enable(
            #[inline(always)]
            || groups.load::<S, 0>(simd, scorer, items, self.column.gap),
        )?;
        groups.order_by(|_, _, _| 0);
        let alone = self.learners.and_then(|gaps| self.known_against_unknown(groups, gaps));
        let learnt =
            self.learners.map(|gaps| groups.absorb(simd, scorer, gaps, self.leader.tolerance));
        let (gain, n_large) = groups.gain_apart(simd, scorer);
        // C4.5 asks for two large branches. A stated limit binds every branch that has rows.
        let is_c45 = settings.algorithm == Algorithm::C45;
        let is_limited = settings.min_samples_leaf > 1 || settings.min_weight_fraction_leaf > 0.0;
        let fits = n_large >= 2 && (is_c45 || !is_limited || n_large == groups.len());
        // Even a gain of 0 counts in C4.5's average.
        let counts = gain > self.leader.to_beat || (is_c45 && self.wants_ratio);
        if !fits
            || !counts
            || alone.as_ref().is_some_and(|alone| alone.gain > gain + self.leader.tolerance)
        {
            return Ok(alone);
        }
        let weights: Vec<_> =
            groups.each(scorer).map(|(level, sum)| (level, lane(sum, WEIGHT))).collect();
        let heaviest = weights.iter().fold((0, 0.0), |a, &b| if b.1 > a.1 { b } else { a }).0;
        let reliability = if variance > 0.0 { groups.reliability(scorer, variance) } else { 1.0 };
        let weights = weights.iter().map(|&(_, weight)| weight);
        Ok(Some(self.candidate(Cut::Apart, learnt.unwrap_or(heaviest), gain, reliability, weights)))
    }

    fn known_against_unknown(
        &self,
        groups: &super::levels::Groups,
        gaps: &[Quad],
    ) -> Option<Candidate> {
        let mut gains = [Quad::default()];
        let gain = self.scorer.gains::<S, 0>(self.simd, &gaps.repeat(4), &mut gains);
        let cut = match self.column.scale {
            Scale::Levels => Cut::Subset(groups.sides(|_| false)),
            _ => Cut::Code(self.column.gap - 1, None),
        };
        let found = Found { code: 0, gain, left_weight: self.scorer.weight() - lane(gaps, WEIGHT) };
        (gain > self.leader.to_beat).then(|| self.two_way(cut, 1, found, 1.0))
    }
}
