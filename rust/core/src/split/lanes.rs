//! Takes up to four columns through one `batch`: numbers, with or without gaps, and levels.

use super::Cut;
use super::batch::Batch;
use super::ordered::Leader;
use super::search::Search;
use crate::data::Scale;
use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Numbers,
    /// Gaps have the highest code, so they go right. A second batch tries them on the left.
    WithGaps,
    Levels,
    /// Too many levels, or gaps that follow a policy.
    Alone,
}

impl<S: Simd> Search<'_, S> {
    #[inline(always)]
    pub fn try_lanes(&mut self, features: &[u32]) -> Result<()> {
        let (simd, training) = (self.simd, self.training);
        if training.has_levels_or_gaps {
            return simd.enable(
                #[inline(always)]
                || self.try_irregular(features),
            );
        }
        self.scratch.batch.load(simd, &self.scorer, training, features)?;
        self.try_numbers(features, None)
    }

    /// Searches a batch that has only numbers.
    #[inline(always)]
    fn try_numbers(&mut self, features: &[u32], gaps_side: Option<u32>) -> Result<()> {
        let (edges, reaches) = self.scratch.batch.score_edges(self.simd, &self.scorer);
        let best_edge = self.simd.load(&edges).largest();
        for (lane, &feature) in features.iter().enumerate().take(4) {
            if gaps_side.is_none() {
                self.note_lane(feature, lane);
            }
            self.finish_lane(feature, lane, (best_edge, &reaches), gaps_side)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn try_irregular(&mut self, features: &[u32]) -> Result<()> {
        let (simd, training) = (self.simd, self.training);
        let (mut kinds, mut lane_of) = ([Kind::Alone; 4], [0; 4]);
        let (mut batched, mut n_lanes) = ([0; 4], 0);
        for (at, &feature) in features.iter().enumerate().take(4) {
            let column = &training.columns[feature as usize];
            kinds[at] = match column.scale {
                Scale::Levels if Batch::has_room_for(&self.scorer, column) => Kind::Levels,
                Scale::Levels => continue,
                _ => Kind::Numbers,
            };
            (batched[n_lanes], lane_of[at], n_lanes) = (feature, n_lanes, n_lanes + 1);
        }
        if n_lanes == 0 {
            return features.iter().try_for_each(|&feature| self.try_column(feature));
        }
        let (batch, columns) = (&mut self.scratch.batch, training.lanes(&batched[..n_lanes]));
        batch.load(simd, &self.scorer, training, &batched[..n_lanes])?;
        for (kind, lane) in kinds.iter_mut().zip(lane_of).filter(|(kind, _)| **kind != Kind::Alone)
        {
            let has_gaps = batch.highest[lane] == columns[lane].gap;
            match kind {
                _ if has_gaps && training.settings.missing.evaluate().is_some() => {
                    *kind = Kind::Alone
                }
                Kind::Levels => {
                    batch.copy_levels(&self.scorer, lane, &mut self.scratch.summed[lane])?
                }
                _ if has_gaps => *kind = Kind::WithGaps,
                _ => {}
            }
        }

        let (edges, reaches) = batch.score_edges(simd, &self.scorer);
        let scored = kinds.iter().zip(lane_of).filter(|(kind, _)| **kind != Kind::Alone);
        let best_edge = scored.map(|(_, lane)| edges.0[lane]).fold(f64::NEG_INFINITY, f64::max);
        let (mut with_gaps, mut gap_lanes, mut n_with_gaps) = ([0; 4], [0; 4], 0);
        for ((&feature, kind), lane) in features.iter().zip(kinds).zip(lane_of) {
            match kind {
                Kind::Alone => self.try_column(feature)?,
                _ if !self.note_lane(feature, lane) => {}
                Kind::Levels => self.try_summed(feature, lane)?,
                Kind::Numbers | Kind::WithGaps => {
                    let gaps_side = (kind == Kind::WithGaps).then_some(1);
                    self.finish_lane(feature, lane, (best_edge, &reaches), gaps_side)?;
                    (with_gaps[n_with_gaps], gap_lanes[n_with_gaps]) = (feature, lane);
                    n_with_gaps += usize::from(kind == Kind::WithGaps);
                }
            }
        }
        if n_with_gaps == 0 {
            return Ok(());
        }
        self.scratch.batch.lower_gaps(simd, &self.scorer, &gap_lanes[..n_with_gaps])?;
        self.try_numbers(&with_gaps[..n_with_gaps], Some(0))
    }

    /// Returns whether the lane's column varies.
    #[inline(always)]
    fn note_lane(&mut self, feature: u32, lane: usize) -> bool {
        let varies = self.scratch.batch.lowest[lane] < self.scratch.batch.highest[lane];
        self.note(feature, varies);
        varies
    }

    /// Offers the best cut of a lane of numbers, unless an edge of any lane is better.
    #[inline(always)]
    fn finish_lane(
        &mut self,
        feature: u32,
        lane: usize,
        (best_edge, reaches): (f64, &Quad),
        gaps_side: Option<u32>,
    ) -> Result<()> {
        let mut leader = Leader::new(self.chooser.to_beat, self.chooser.tolerance);
        leader.expect(best_edge);
        if reaches.0[lane] > leader.to_beat {
            let buckets = &mut self.scratch.buckets;
            self.scratch.batch.finish(self.simd, &self.scorer, lane, buckets, &mut leader)?;
            if let Some(found) = leader.found {
                self.offer(feature, Cut::Code(found.code), found, gaps_side);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn try_summed(&mut self, feature: u32, lane: usize) -> Result<()> {
        let found = self.simd.enable(
            #[inline(always)]
            || match self.scorer.tally.n_quads {
                1 => self.summed_levels::<1>(feature, lane),
                2 => self.summed_levels::<2>(feature, lane),
                _ => self.summed_levels::<0>(feature, lane),
            },
        )?;
        found.into_iter().for_each(|candidate| self.chooser.offer(candidate));
        Ok(())
    }
}
