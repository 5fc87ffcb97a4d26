//! Turns the predictions of one tree's walks into rises in its loss.

use super::auc::Rankings;
use super::traverse::{Guess, NO_GROUP};
use super::{Scoring, SlotRises, Study};
use crate::error::Result;
use crate::memory::{ensure_len, filled, gather};
use crate::parallel::Job;

/// The sums of one tree.
#[derive(Default)]
pub(super) struct Tally {
    /// Place by place and output by output: the target, the slot that it is counted in, and the
    /// loss with the row's own cells.
    truths: Vec<Truth>,
    /// How many rows each slot counts.
    counts: Vec<usize>,
    /// Group by group and slot by slot, the sum of those rows' rises.
    sums: Vec<f64>,
    /// AUC is no sum over rows, so its predictions are kept until the end.
    rankings: Rankings,
}

#[derive(Clone, Copy, Default)]
struct Truth {
    target: f64,
    slot: usize,
    loss: f64,
}

impl Tally {
    /// Starts afresh, for the rows of `ring`.
    pub fn start(&mut self, study: &Study, ring: &[u32]) -> Result<()> {
        let target = &study.model.schema.target;
        let (n_outputs, width) = (target.n_outputs(), target.width());
        self.counts.clear();
        self.sums.clear();
        self.truths.clear();
        self.rankings.clear();
        ensure_len(&mut self.counts, width)?;
        ensure_len(&mut self.sums, study.n_groups.saturating_mul(width))?;
        let truths = ensure_len(&mut self.truths, ring.len() * n_outputs)?;
        let mut firsts = target.classes().map(|(first, _)| first);
        for output in 0..n_outputs {
            let first = firsts.next();
            for (truth, &row) in truths[output..].iter_mut().step_by(n_outputs).zip(ring) {
                let target = study.rows.targets[row as usize * n_outputs + output];
                let slot = first.map_or(output, |first| first + target as usize);
                *truth = Truth { target, slot, loss: 0.0 };
                self.counts[slot] += 1;
            }
        }
        Ok(())
    }

    /// Counts what the row at `place` predicts when it borrows `group`. Its prediction with
    /// [`NO_GROUP`] must come first.
    #[inline(always)]
    pub fn add(&mut self, study: &Study, place: usize, group: u32, guess: Guess) -> Result<()> {
        match guess {
            _ if study.scoring == Scoring::Auc => return self.rankings.add(place, group, guess),
            Guess::Sure(guess) => {
                let loss = sure_loss(study.scoring, guess, self.truths[place].target);
                self.charge(place, group, loss);
            }
            Guess::Slots(slots) => self.add_slots(study, place, group, slots),
        }
        Ok(())
    }

    fn add_slots(&mut self, study: &Study, place: usize, group: u32, mut slots: &[(u32, f64)]) {
        let target = &study.model.schema.target;
        let start = place * target.n_outputs();
        if !target.classifies() {
            for (at, &(_, guess)) in (start..).zip(slots) {
                self.charge(at, group, sure_loss(study.scoring, guess, self.truths[at].target));
            }
        }
        // The Brier score of a vote is its error, so this serves both.
        for (at, (first, classes)) in (start..).zip(target.classes()) {
            let end = first + classes.labels.len();
            let own;
            (own, slots) = slots.split_at(slots.partition_point(|&(slot, _)| end > slot as usize));
            let truth = self.truths[at].slot;
            let term = |&(slot, share): &(u32, f64)| {
                share * (share - 2.0 * f64::from(slot as usize == truth))
            };
            self.charge(at, group, (1.0 + own.iter().map(term).sum::<f64>()) / 2.0);
        }
    }

    #[inline(always)]
    fn charge(&mut self, at: usize, group: u32, loss: f64) {
        let truth = &mut self.truths[at];
        if group == NO_GROUP {
            truth.loss = loss;
        } else {
            self.sums[group as usize * self.counts.len() + truth.slot] += loss - truth.loss;
        }
    }

    /// Sets each group's rise, unless the tree can judge no slot, and returns those by slot.
    pub fn finish(&mut self, study: &Study, rises: &mut [f64], job: &Job) -> Result<SlotRises> {
        let (target, width) = (&study.model.schema.target, self.counts.len());
        let (n_outputs, is_auc) = (target.n_outputs(), study.scoring == Scoring::Auc);
        let n_rows = self.truths.len() / n_outputs;
        // A class that has all of the rows has none to be ranked against.
        let can_judge =
            |&slot: &usize| (1..=n_rows - usize::from(is_auc)).contains(&self.counts[slot]);
        let judged = gather((0..width).filter(can_judge), width)?;
        if judged.is_empty() {
            return Ok(SlotRises::default());
        }

        // What each slot's sum is divided by, under a balanced measure.
        let (mut divisors, mut n_judged_outputs) = (filled(1.0, width)?, 0);
        for (output, (first, classes)) in target.classes().enumerate() {
            let position = |slot| judged.partition_point(|&own| own < slot);
            let slots = &judged[position(first)..position(first + classes.labels.len())];
            n_judged_outputs += usize::from(!slots.is_empty());
            for &slot in slots {
                divisors[slot] = (self.counts[slot] * slots.len()) as f64;
                if is_auc {
                    let has_class = |at: usize| self.truths[at * n_outputs + output].slot == slot;
                    let (sums, count) = (&mut self.sums, self.counts[slot] as f64);
                    let set = |group: usize, fall: f64| sums[group * width + slot] = fall * count;
                    self.rankings.falls(slot as u32, n_rows, has_class, set, job)?;
                }
            }
        }

        let mut by_slot = Vec::new();
        for (group, (rise, sums)) in rises.iter_mut().zip(self.sums.chunks(width)).enumerate() {
            let (mut total, mut balanced) = (0.0, 0.0);
            for (slot, &sum) in sums.iter().enumerate().filter(|&(_, &sum)| sum != 0.0) {
                total += sum;
                balanced += sum / divisors[slot];
                by_slot.try_reserve(1)?;
                by_slot.push((group * width + slot, sum / self.counts[slot] as f64));
            }
            *rise = match study.scoring.is_balanced() {
                true => balanced / n_judged_outputs as f64,
                false => total / self.truths.len() as f64,
            };
        }
        Ok(SlotRises { judged, rises: by_slot })
    }
}

#[inline(always)]
fn sure_loss(scoring: Scoring, guess: f64, target: f64) -> f64 {
    match scoring {
        Scoring::Mse => (guess - target) * (guess - target),
        Scoring::Mae => (guess - target).abs(),
        _ => f64::from(guess != target),
    }
}
