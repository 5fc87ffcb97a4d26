//! Applies the missing-value policy to one column at one node, and has it searched.
//!
//! The samples that lack the column are imputed, or else set aside. Those set aside either learn a
//! side, or take no part, and the gain is then discounted or rescaled for them.

use super::{NodeSearch, Outcome};
use crate::error::Result;
use crate::kernels::Simd;
use crate::memory::{collect, gather};
use crate::settings::{Branching, Evaluate};
use crate::train::data::{Column, Scale};
use crate::train::split::choose::{BestCut, Candidate};
use crate::train::split::column::categorical::chance_variance;
use crate::train::split::column::{ColumnScratch, ColumnSearch};
use crate::train::split::criterion::score::{Monotone, Scorer};
use crate::train::split::criterion::stats::{WEIGHT, lane};
use crate::train::split::scratch::SearchScratch;

impl<'a, S: Simd> NodeSearch<'a, S> {
    /// The search of a column, as though no value were missing.
    #[inline(always)]
    fn column_search(&self, feature: u32) -> ColumnSearch<'a, S> {
        ColumnSearch {
            simd: self.simd,
            training: self.training,
            feature,
            column: self.training.inputs.column(feature),
            scorer: self.scorer,
            best_cut: BestCut::new(self.chooser.to_beat, self.chooser.tolerance),
            seed: self.state.seed_of(feature),
            missing_sum: None,
            discounted: 0.0,
            wants_ratio: self.chooser.wants_ratios(),
        }
    }

    /// Groups the levels that the batch has summed in `lane`.
    #[inline(always)]
    pub(super) fn summed_levels<const Q: usize>(
        &mut self,
        feature: u32,
        lane: usize,
    ) -> Result<Option<Candidate>> {
        let is_penalised =
            self.training.settings.level_penalty && self.scratch.summed[lane].len() > 2;
        let variance = if is_penalised { self.chance_variance() } else { 0.0 };
        let mut search = self.column_search(feature);
        let SearchScratch { gatherer, buckets, summed, medians, .. } = &mut *self.scratch;
        search.grouped::<Q>(
            &mut summed[lane],
            &mut ColumnScratch { gatherer, buckets, medians },
            variance,
        )
    }

    /// Searches one column. `Q` is the length of a sum, or 0 for any length.
    #[inline(always)]
    pub(super) fn search_single<const Q: usize>(&mut self, feature: u32) -> Result<Outcome> {
        let (simd, training) = (self.simd, self.training);
        let (settings, column) = (training.settings, training.inputs.column(feature));
        let evaluate = settings.missing.evaluate();
        let substitutes =
            column.has_missing && matches!(evaluate, Some(Evaluate::Fill | Evaluate::Infer));
        self.gather(feature, column, substitutes)?;
        let mut range = self.scratch.gatherer.items().range();
        if range.0 == range.1 || training.role.hidden_feature == Some(feature) {
            return Ok(Outcome::Constant);
        }

        let is_multiway =
            settings.branching == Branching::Multiway && !matches!(column.scale, Scale::Ranks);
        let is_grouped = !is_multiway && matches!(column.scale, Scale::Levels);
        // Where levels are grouped and missing values learn their side, they are just one more
        // level.
        let treats_missing = range.1 == column.missing_code && !(is_grouped && evaluate.is_none());
        let mut local_values = None;
        if treats_missing {
            match substitutes {
                true => {
                    local_values = self.substitute(
                        feature,
                        evaluate == Some(Evaluate::Infer),
                        is_multiway || is_grouped,
                    )?
                }
                false => self.scratch.gatherer.set_missing_aside(column.missing_code)?,
            }
            range = self.scratch.gatherer.items().range();
            if range.0 == range.1 && evaluate.is_some() {
                return Ok(Outcome::Constant);
            }
        }

        let is_penalised =
            settings.level_penalty && (is_multiway || is_grouped) && range.1 - range.0 > 1;
        let variance = if is_penalised { self.chance_variance() } else { 0.0 };
        let unadjusted = self.column_search(feature);
        let SearchScratch { gatherer, buckets, groups, medians, zeros_sum, missing_sum, .. } =
            &mut *self.scratch;
        let mut scorer: Scorer<'_> = self.scorer;
        scorer.zeros_sum = zeros_sum;
        if let Some(&direction @ (1 | -1)) = settings.monotonic_cst.get(feature as usize) {
            scorer.monotone = Some(Monotone { rising: direction == 1, bounds: self.state.bounds });
        }
        let (mut learning, mut discounted, mut scale) = (None, 0.0, 1.0);
        if treats_missing && !substitutes {
            scorer.sum(simd, gatherer.missing(), missing_sum);
            if evaluate.is_none() {
                learning = Some(&missing_sum[..]);
            } else {
                let missing_weight = lane(missing_sum, WEIGHT);
                scorer.complement(simd, missing_sum);
                scorer = scorer.over(simd, missing_sum);
                match evaluate {
                    Some(Evaluate::Ignore) => scale = self.scorer.weight() / scorer.weight(),
                    _ => discounted = missing_weight,
                }
            }
        }
        let best_cut = BestCut::new(self.chooser.to_beat / scale, self.chooser.tolerance / scale);
        let mut search =
            ColumnSearch { scorer, best_cut, missing_sum: learning, discounted, ..unadjusted };
        let mut scratch = ColumnScratch { gatherer, buckets, medians };
        let found = if is_multiway {
            simd.enable(
                #[inline(always)]
                || search.multiway(groups, &scratch, variance),
            )?
        } else if is_grouped {
            simd.enable(
                #[inline(always)]
                || {
                    groups.load::<S, Q>(
                        simd,
                        &search.scorer,
                        scratch.gatherer.items(),
                        column.missing_code,
                    )?;
                    search.grouped::<Q>(groups, &mut scratch, variance)
                },
            )?
        } else {
            search.numeric::<Q>(&mut scratch, range, local_values.as_deref())?
        };
        Ok(found.map_or(Outcome::Beaten, |found| {
            Outcome::Found(Candidate {
                gain: found.gain * scale,
                merit: found.merit * scale,
                ..found
            })
        }))
    }

    /// Reads the column's codes. A sparse column's zeros become one item, where sums suffice.
    #[inline(always)]
    fn gather(&mut self, feature: u32, column: &Column, needs_every_sample: bool) -> Result<()> {
        let SearchScratch { gatherer, zeros_sum, .. } = &mut *self.scratch;
        let is_additive = self.training.targets.measure.criterion.is_additive();
        if is_additive
            && !needs_every_sample
            && gatherer
                .gather_stored(column, self.training.inputs.table.indices(feature as usize))?
        {
            if !gatherer.items().codes.is_empty() {
                self.scorer.sum(self.simd, gatherer.items(), zeros_sum);
                self.scorer.complement(self.simd, zeros_sum);
            }
            gatherer.push_zeros(column, self.scorer.samples.len());
        } else {
            gatherer.gather(column, self.scorer.samples)?;
        }
        Ok(())
    }

    /// Imputes the missing values, and gives them their new codes. Unless the column splits by
    /// level, it is ranked afresh, and the value or bin of each rank is returned.
    ///
    /// A split must put known rows in two branches, so an inferred value that lies outside the
    /// known ones is replaced by the nearest, or for levels by the mode.
    fn substitute(
        &mut self,
        feature: u32,
        infers: bool,
        is_by_level: bool,
    ) -> Result<Option<Vec<f64>>> {
        let (training, samples) = (self.training, self.scorer.samples);
        let column = training.inputs.column(feature);
        let mut cells =
            collect(samples.iter().map(|sample| training.inputs.cell(sample.row, feature)))?;
        let mut known = gather(cells.iter().copied().filter(|cell| !cell.is_nan()), cells.len())?;
        known.sort_unstable_by(f64::total_cmp);
        let (Some(&low), Some(&high)) = (known.first(), known.last()) else { return Ok(None) };
        let fill = training.inputs.fill_value(samples, feature)?;
        for (cell, sample) in cells.iter_mut().zip(samples).filter(|(cell, _)| cell.is_nan()) {
            let guess = if infers { training.inputs.infer(sample.row, feature) } else { fill };
            *cell = match column.scale {
                Scale::Levels if known.binary_search_by(|x| x.total_cmp(&guess)).is_err() => fill,
                _ => guess.max(low).min(high),
            };
        }
        if let Scale::Bins(cuts) = &column.scale {
            cells.iter_mut().for_each(|cell| *cell = cuts.partition_point(|cut| cut < cell) as f64);
        }
        let codes = self.scratch.gatherer.codes_mut();
        if is_by_level {
            codes.iter_mut().zip(cells).for_each(|(code, cell)| *code = cell as u32);
            return Ok(None);
        }
        let (ranks, values) = self.scratch.ranker.rank_known(&cells)?;
        codes.copy_from_slice(ranks);
        Ok(Some(values))
    }

    /// The node's [`chance_variance`], which is computed only once.
    #[inline(always)]
    fn chance_variance(&mut self) -> f64 {
        let (Scorer { stats, samples, .. }, weight) = (self.scorer, self.scorer.weight());
        *self.chance_variance.get_or_insert_with(|| chance_variance(samples, weight, stats.squares))
    }
}
