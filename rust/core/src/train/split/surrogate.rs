//! CART's surrogate splits, by rpart's rules.
//!
//! A surrogate is the split that best predicts a row's side, so it comes from the ordinary search,
//! with the side as the class and misclassification as the criterion.

use std::cmp::Reverse;

use super::choose::BestCut;
use super::column::numeric::CodeSpan;
use super::criterion::score::Scorer;
use super::criterion::stats::{FIRST_VALUE, NodeStats, lane};
use super::scratch::SearchScratch;
use super::threshold::CutNeighbours;
use crate::error::Result;
use crate::kernels::{Simd, with_simd};
use crate::schema::{Classes, Label, Target};
use crate::settings::Criterion;
use crate::ties::exceeds;
use crate::train::context::Training;
use crate::train::data::{Sample, Scale, Targets};
use crate::tree::{Surrogate, Test};

/// The split that surrogates mimic.
pub(crate) struct Primary<'a> {
    pub feature: u32,
    /// All the node's samples.
    pub samples: &'a [Sample],
    /// Those that have a value of `feature`, each with its branch as its class.
    pub directed: &'a [Sample],
    /// The branch that rpart would draw on the left, which settles one tie.
    pub left: usize,
}

/// Up to `most` surrogates that beat going with the majority, best first.
pub(super) fn find_surrogates(
    training: &Training<'_>,
    &Primary { feature, samples, directed, left }: &Primary<'_>,
    most: usize,
    stats: &mut NodeStats,
    scratch: &mut SearchScratch,
) -> Result<Vec<Surrogate>> {
    let sides = Target::Classes(vec![Classes::new([false, true].map(Label::Boolean))]);
    let sides = Targets::new(sides, &[], Criterion::Misclassification)?;
    let by_side = &Training { targets: &sides, ..*training };
    if most == 0 || with_simd!(simd => stats.load(simd, by_side, directed))? {
        return Ok(Vec::new());
    }
    scratch.gatherer.enter(training.inputs.table, directed, None)?;
    let weight = stats.summary.weight;
    let majority = stats.summary.largest_share() * weight;
    let mut rules = Vec::new();
    for other in (0..training.inputs.columns.len() as u32).filter(|&other| other != feature) {
        training.job.check()?;
        let mimic =
            Mimic { training: by_side, feature: other, left, to_beat: majority * (1.0 + 1e-12) };
        rules.extend(with_simd!(simd => mimic.search(simd, stats, scratch, directed))?);
    }
    rules
        .sort_by_key(|rule| Reverse((rule.agreeing / weight * (1u64 << 36) as f64).round() as u64));
    rules.truncate(most);

    // Thresholds lie between neighbours among all the node's rows, directed or not.
    scratch.gatherer.enter(training.inputs.table, samples, None)?;
    let finish = |Rule { feature, agreeing, form }| {
        let (test, reversed) = match form {
            Form::Levels(levels) => (Test::Subset(levels.into()), false),
            Form::Cut { code, reversed } => {
                let codes = scratch.gatherer.gather(training.inputs.column(feature), samples)?;
                let neighbours = CutNeighbours::among(code, codes, samples);
                (Test::AtMost(neighbours.threshold(training, feature)), reversed)
            }
        };
        Ok(Surrogate { feature, test, reversed, agreement: agreeing / weight })
    };
    rules.into_iter().map(finish).collect()
}

/// A column's best imitation of the primary split, with the weight that it sends the same way.
struct Rule {
    feature: u32,
    agreeing: f64,
    form: Form,
}

enum Form {
    Cut { code: u32, reversed: bool },
    Levels(Vec<(u32, bool)>),
}

/// The search of one column for a [`Rule`]. Its targets are the primary split's sides.
struct Mimic<'a> {
    training: &'a Training<'a>,
    feature: u32,
    left: usize,
    to_beat: f64,
}

impl Mimic<'_> {
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        stats: &NodeStats,
        scratch: &mut SearchScratch,
        directed: &[Sample],
    ) -> Result<Option<Rule>> {
        let SearchScratch { gatherer, buckets, groups, missing_sum: known_sum, .. } = scratch;
        let column = self.training.inputs.column(self.feature);
        gatherer.gather(column, directed)?;
        let mut scorer = Scorer::new(simd, stats, directed, self.training.targets.measure);
        if column.has_missing {
            gatherer.set_missing_aside(column.missing_code)?;
            scorer.sum(simd, gatherer.missing(), known_sum);
            scorer.complement(simd, known_sum);
            scorer = scorer.over(simd, known_sum);
        }
        let items = gatherer.items();
        let range = items.range();
        if range.0 >= range.1 {
            return Ok(None);
        }
        let weights = |sum| [0, 1].map(|side| lane(sum, FIRST_VALUE + side));
        let known = weights(scorer.total);

        if let Scale::Levels = column.scale {
            groups.load::<S, 1>(simd, &scorer, items, column.missing_code)?;
            groups.order_by(|_, _, _| 0);
            let if_even = if exceeds(known[self.left], known[1 - self.left]) {
                self.left
            } else {
                1 - self.left
            };
            let (mut levels, mut agreeing) = (Vec::new(), 0.0);
            for (level, sum) in groups.each(&scorer) {
                let own = weights(sum);
                let side =
                    if exceeds(own[1 - if_even], own[if_even]) { 1 - if_even } else { if_even };
                levels.push((level, side == 1));
                agreeing += own[side];
            }
            if agreeing <= self.to_beat {
                return Ok(None);
            }
            // rpart discards a rule that fewer than two rows disagree with, even a perfect one.
            let places = groups.places();
            let agrees = |&(index, &group): &(usize, &u32)| {
                levels[places[group as usize] as usize].1
                    == (directed[items.position(index)].class == 1)
            };
            let n_agreeing =
                groups.group_of_item[..items.codes.len()].iter().enumerate().filter(agrees).count();
            let is_kept = n_agreeing.min(items.codes.len() - n_agreeing) >= 2;
            let rule = Rule { feature: self.feature, agreeing, form: Form::Levels(levels) };
            return Ok(is_kept.then_some(rule));
        }

        scorer.min_rows = 1.5;
        let (to_beat, tolerance) = (self.to_beat - scorer.parent, 1e-12 * scorer.weight());
        let mut best_cut = BestCut::new(to_beat, tolerance);
        buckets.search::<S, 1>(
            simd,
            &scorer,
            CodeSpan { items, range, base: None },
            &mut best_cut,
        )?;
        let Some(found) = best_cut.found else { return Ok(None) };
        // A bucket's edge may lie past the last directed row, but the lowest cut must win.
        let (mut code, mut low_on_right) = (0, 0.0);
        for (index, &own) in items.codes.iter().enumerate() {
            let (sample, is_low) = (&directed[items.position(index)], own <= found.code);
            code = code.max(own * u32::from(is_low));
            low_on_right += sample.weight * f64::from(sample.class & u32::from(is_low));
        }
        let form = Form::Cut { code, reversed: 2.0 * low_on_right > found.left_weight };
        Ok(Some(Rule { feature: self.feature, agreeing: found.gain + scorer.parent, form }))
    }
}
