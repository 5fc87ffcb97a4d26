//! Takes up to four of a node's columns through one [`Batch`], and enters their best cuts.

use smallvec::SmallVec;

use super::NodeSearch;
use crate::error::Result;
use crate::kernels::{Lanes, Simd};
use crate::train::data::Scale;
use crate::train::split::batch::Batch;
use crate::train::split::choose::{BestCut, Cut, Found};

type Four<T> = SmallVec<T, 4>;

/// What is known of a lane before the columns compete.
#[derive(Clone, Copy)]
enum LaneState {
    Constant,
    /// Its best cut if that can win, and the side of its missing values if it has any.
    Numbers(Option<Found>, Option<u32>),
    /// Its sums are in `SearchScratch::summed`.
    Levels,
    /// It must be searched alone: it has too many levels, or missing values under another policy.
    Alone,
}

impl<S: Simd> NodeSearch<'_, S> {
    /// Tries up to four columns. The best edge of any of them is the bar that all their buckets
    /// must reach.
    #[inline(always)]
    pub(super) fn try_batch(&mut self, features: &[u32]) -> Result<()> {
        let (simd, training) = (self.simd, self.training);
        if training.inputs.has_levels_or_missing {
            return simd.enable(
                #[inline(always)]
                || self.try_irregular(features),
            );
        }
        self.scratch.batch.load(simd, &self.scorer, training, features)?;
        let (edges, upper_bounds) = self.scratch.batch.score_edges(simd, &self.scorer);
        let best_edge = simd.load(&edges).largest();
        for (lane, &feature) in features.iter().enumerate().take(4) {
            self.note(feature, self.scratch.batch.varies(lane));
            if let Some(found) =
                self.best_in_lane(lane, upper_bounds.0[lane], self.chooser.to_beat, best_edge)?
            {
                self.offer(feature, Cut::Code(found.code), found, None);
            }
        }
        Ok(())
    }

    /// The same, where columns may have levels or missing values. They are searched out of order,
    /// but compete in order, so that the first still wins a tie.
    #[inline(always)]
    fn try_irregular(&mut self, features: &[u32]) -> Result<()> {
        let (columns, scorer) = (self.training.inputs.columns, &self.scorer);
        let fits = |&feature: &u32| Batch::has_room_for(scorer, &columns[feature as usize]);
        let batched: Four<u32> = features.iter().copied().filter(fits).collect();
        let lanes =
            if batched.is_empty() { [LaneState::Alone; 4] } else { self.search_lanes(&batched)? };
        for &feature in features {
            let lane = batched.iter().position(|&own| own == feature);
            match lane.map_or((0, LaneState::Alone), |lane| (lane, lanes[lane])) {
                (_, LaneState::Alone) => self.try_column(feature)?,
                (_, LaneState::Constant) => self.note(feature, false),
                (lane, LaneState::Levels) => self.try_summed(feature, lane)?,
                (_, LaneState::Numbers(found, missing_branch)) => {
                    self.note(feature, true);
                    if let Some(found) = found {
                        self.offer(feature, Cut::Code(found.code), found, missing_branch);
                    }
                }
            }
        }
        Ok(())
    }

    /// Searches the numeric columns, and sums the levels of the others. Missing values have the
    /// highest code, so they go right; a second batch tries them on the left.
    #[inline(always)]
    fn search_lanes(&mut self, features: &[u32]) -> Result<[LaneState; 4]> {
        let (simd, training, batch) = (self.simd, self.training, &mut self.scratch.batch);
        batch.load(simd, &self.scorer, training, features)?;
        let (mut lanes, mut with_missing) = ([LaneState::Constant; 4], Four::new());
        for (lane, &feature) in features.iter().enumerate().take(4) {
            let column = training.inputs.column(feature);
            let has_missing = batch.highest[lane] == column.missing_code;
            lanes[lane] = match column.scale {
                _ if !batch.varies(lane) => continue,
                _ if has_missing && !training.settings.missing.learns() => LaneState::Alone,
                Scale::Levels => {
                    batch.copy_levels(&self.scorer, lane, &mut self.scratch.summed[lane])?;
                    LaneState::Levels
                }
                _ => {
                    with_missing.extend(has_missing.then_some(lane));
                    LaneState::Numbers(None, has_missing.then_some(1))
                }
            };
        }

        let (edges, upper_bounds) = batch.score_edges(simd, &self.scorer);
        let numbers =
            lanes.iter().zip(edges.0).filter(|(lane, _)| matches!(lane, LaneState::Numbers(..)));
        let mut best = numbers.fold(f64::NEG_INFINITY, |best, (_, edge)| edge.max(best));
        for (at, lane) in lanes.iter_mut().enumerate() {
            if let LaneState::Numbers(found, _) = lane {
                *found = self.best_in_lane(at, upper_bounds.0[at], self.chooser.to_beat, best)?;
                best = found.map_or(best, |found| found.gain.max(best));
            }
        }
        if with_missing.is_empty() {
            return Ok(lanes);
        }

        self.scratch.batch.lower_missing(simd, &self.scorer, &with_missing)?;
        let (edges, upper_bounds) = self.scratch.batch.score_edges(simd, &self.scorer);
        best = best.max(simd.load(&edges).largest());
        for (lowered, &lane) in with_missing.iter().enumerate() {
            let to_beat = match lanes[lane] {
                LaneState::Numbers(Some(right), _) => right.gain + self.chooser.tolerance,
                _ => self.chooser.to_beat,
            };
            if let Some(left) =
                self.best_in_lane(lowered, upper_bounds.0[lowered], to_beat, best)?
            {
                lanes[lane] = LaneState::Numbers(Some(left), Some(0));
            }
        }
        Ok(lanes)
    }

    /// The best cut of a lane of numbers, if it beats `to_beat` and is no worse than `rival`, the
    /// gain of a cut that has yet to be offered.
    #[inline(always)]
    fn best_in_lane(
        &mut self,
        lane: usize,
        upper_bound: f64,
        to_beat: f64,
        rival: f64,
    ) -> Result<Option<Found>> {
        let mut best_cut = BestCut::new(to_beat, self.chooser.tolerance);
        best_cut.anticipate(rival);
        if upper_bound > best_cut.to_beat {
            let buckets = &mut self.scratch.buckets;
            self.scratch.batch.finish(self.simd, &self.scorer, lane, buckets, &mut best_cut)?;
        }
        Ok(best_cut.found)
    }

    /// Tries a categorical column whose levels the batch has summed in `lane`.
    #[inline(never)]
    fn try_summed(&mut self, feature: u32, lane: usize) -> Result<()> {
        self.note(feature, true);
        let found = self.simd.enable(
            #[inline(always)]
            || match self.scorer.stats.n_quads {
                1 => self.summed_levels::<1>(feature, lane),
                2 => self.summed_levels::<2>(feature, lane),
                _ => self.summed_levels::<0>(feature, lane),
            },
        )?;
        found.into_iter().for_each(|candidate| self.chooser.offer(candidate));
        Ok(())
    }
}
