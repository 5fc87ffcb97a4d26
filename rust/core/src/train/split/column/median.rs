//! Absolute error. Medians do not add up, so its cuts are scored from a Fenwick tree over the
//! targets' ranks, in O(log n) each.

use super::gather::Items;
use crate::error::Result;
use crate::memory::ensure_len;
use crate::train::data::{Sample, Targets};
use crate::train::split::choose::BestCut;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{COUNT, lane};
use crate::tree::Summary;

/// A weight, and a weighted sum of targets.
type Mass = [f64; 2];

#[derive(Default)]
pub(crate) struct Medians {
    /// Output by output: each sample's rank, and the targets in rank order, less their median.
    ranks: Vec<u32>,
    sorted: Vec<f64>,
    centres: Vec<f64>,
    keyed: Vec<(f64, u32)>,
    /// Code and position of each item, in the order in which they join the left side.
    order: Vec<u64>,
    cuts: Vec<MedianCut>,
    /// Fenwick trees of the left side, and of both sides.
    left: Vec<Mass>,
    all: Vec<Mass>,
}

struct MedianCut {
    n_left: usize,
    code: u32,
    left_weight: f64,
    gain: f64,
}

impl Medians {
    /// Ranks a node's targets, and puts their medians and absolute error in `summary`.
    pub fn load(
        &mut self,
        targets: &Targets,
        samples: &[Sample],
        summary: &mut Summary,
    ) -> Result<()> {
        let (len, n_outputs) = (samples.len(), summary.value.len());
        let ranks = ensure_len(&mut self.ranks, len * n_outputs)?.chunks_exact_mut(len);
        let sorted = ensure_len(&mut self.sorted, len * n_outputs)?.chunks_exact_mut(len);
        let mut loss = 0.0;
        self.centres.clear();
        for (output, (ranks, sorted)) in ranks.zip(sorted).enumerate() {
            let keyed = ensure_len(&mut self.keyed, len)?;
            for ((position, sample), key) in (0..).zip(samples).zip(keyed.iter_mut()) {
                *key = (targets.of_row(sample.row)[output], position);
            }
            keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            let median = weighted_median(
                keyed.iter().map(|&(y, at)| (y, samples[at as usize].weight)),
                summary.weight,
            );
            for (rank, &(y, position)) in keyed.iter().enumerate() {
                (ranks[position as usize], sorted[rank]) = (rank as u32, y - median);
                loss += samples[position as usize].weight * (y - median).abs();
            }
            summary.value[output].1 = median;
            self.centres.push(median);
        }
        summary.impurity = loss / summary.weight / n_outputs as f64;
        Ok(())
    }

    /// Offers `best_cut` each cut of `known`. `leading` and `trailing` are the positions of the
    /// samples that lack the column, and stay on the left or on the right.
    pub(crate) fn search(
        &mut self,
        scorer: &Scorer<'_>,
        known: Items<'_>,
        [leading, trailing]: [&[u32]; 2],
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let samples = scorer.samples;
        self.order.clear();
        self.order.try_reserve(samples.len())?;
        self.order.extend(leading.iter().map(|&position| u64::from(position)));
        let keys = known.codes.iter().enumerate();
        self.order
            .extend(keys.map(|(at, &code)| u64::from(code) << 32 | known.position(at) as u64));
        self.order[leading.len()..].sort_unstable();
        self.list_cuts(scorer, samples, leading.len())?;
        self.order.extend(trailing.iter().map(|&position| u64::from(position)));
        if !self.cuts.is_empty() {
            (0..self.centres.len())
                .try_for_each(|output| self.add_gains(scorer, samples, output))?;
        }
        self.cuts
            .iter()
            .for_each(|cut| best_cut.offer(cut.code, cut.gain * scorer.factor, cut.left_weight));
        Ok(())
    }

    fn list_cuts(
        &mut self,
        scorer: &Scorer<'_>,
        samples: &[Sample],
        n_leading: usize,
    ) -> Result<()> {
        self.cuts.clear();
        self.cuts.try_reserve(self.order.len())?;
        let (mut rows, mut weight) = (0.0, 0.0);
        for (at, &key) in self.order.iter().enumerate() {
            let sample = &samples[key as u32 as usize];
            (rows, weight) =
                (rows + scorer.stats.share(key as u32 as usize), weight + sample.weight);
            let ends_code = self.order.get(at + 1).is_none_or(|next| next >> 32 != key >> 32);
            let (rest_rows, rest) = (lane(scorer.total, COUNT) - rows, scorer.weight() - weight);
            if at >= n_leading
                && ends_code
                && scorer.fits(rows, weight)
                && scorer.fits(rest_rows, rest.max(0.0))
            {
                self.cuts.push(MedianCut {
                    n_left: at + 1,
                    code: (key >> 32) as u32,
                    left_weight: weight,
                    gain: 0.0,
                });
            }
        }
        Ok(())
    }

    fn add_gains(&mut self, scorer: &Scorer<'_>, samples: &[Sample], output: usize) -> Result<()> {
        let len = samples.len();
        let (ranks, sorted) =
            (&self.ranks[output * len..][..len], &self.sorted[output * len..][..len]);
        let entry = |key: u64| {
            let (rank, weight) =
                (ranks[key as u32 as usize] as usize, samples[key as u32 as usize].weight);
            (rank + 1, [weight, weight * sorted[rank]])
        };
        let size = len.next_power_of_two();
        let (left, all) =
            (ensure_len(&mut self.left, size + 1)?, ensure_len(&mut self.all, size + 1)?);
        left.fill([0.0; 2]);
        all.fill([0.0; 2]);
        self.order.iter().map(|&key| entry(key)).for_each(|(at, mass)| all[at] = mass);
        for at in 1..size {
            let above = at + at.isolate_lowest_one();
            all[above] = plus(all[above], all[at]);
        }
        let (parent, _) = deviation(sorted, size, |at| all[at]);
        let mut joined = 0;
        for cut in &mut self.cuts {
            for &key in &self.order[joined..cut.n_left] {
                let (mut at, mass) = entry(key);
                while at <= size {
                    left[at] = plus(left[at], mass);
                    at += at.isolate_lowest_one();
                }
            }
            joined = cut.n_left;
            let (left_loss, left_median) = deviation(sorted, size, |at| left[at]);
            let (right_loss, right_median) =
                deviation(sorted, size, |at| [all[at][0] - left[at][0], all[at][1] - left[at][1]]);
            let centre = self.centres[output];
            let allowed = scorer
                .monotone
                .is_none_or(|m| m.allows(centre + left_median, centre + right_median));
            cut.gain += if allowed { parent - left_loss - right_loss } else { f64::NEG_INFINITY };
        }
        Ok(())
    }
}

#[inline(always)]
fn plus(a: Mass, b: Mass) -> Mass {
    [a[0] + b[0], a[1] + b[1]]
}

/// The absolute error and lower median of a Fenwick tree's rows. The error is the sum of the upper
/// half of their weight, less that of the lower half.
#[inline(always)]
fn deviation(sorted: &[f64], size: usize, tree: impl Fn(usize) -> Mass) -> (f64, f64) {
    let [weight, sum] = tree(size);
    let (mut rank, mut below, mut step) = (0, [0.0; 2], size / 2);
    while step > 0 {
        let next = plus(below, tree(rank + step));
        let fits = u64::from(next[0] < weight / 2.0).wrapping_neg();
        let pick =
            |at: usize| f64::from_bits(next[at].to_bits() & fits | below[at].to_bits() & !fits);
        (rank, below, step) = (rank + (step & fits as usize), [pick(0), pick(1)], step / 2);
    }
    let median = sorted[rank.min(sorted.len() - 1)];
    (sum - 2.0 * (below[1] + (weight / 2.0 - below[0]) * median), median)
}

/// Midway between two values if the weight divides evenly there.
fn weighted_median(mut sorted: impl Iterator<Item = (f64, f64)>, total: f64) -> f64 {
    let (mut below, mut median) = (0.0, f64::NAN);
    while below < total * (0.5 - 1e-12) {
        let Some((y, weight)) = sorted.next() else { break };
        (below, median) = (below + weight, y);
    }
    match sorted.next() {
        Some((next, _)) if below <= total * (0.5 + 1e-12) => median / 2.0 + next / 2.0,
        _ => median,
    }
}
