//! The fall in one tree's area under the ROC curve.
//!
//! A tree gives few distinct probabilities. So the rows are counted by the rank of theirs, and a
//! group's strays move their rows between those counts.

use std::ops::Range;

use super::traverse::{Guess, NO_GROUP};
use crate::error::Result;
use crate::memory::ensure_len;
use crate::parallel::Job;
use crate::ties::exceeds;

/// The predictions of one tree's walks.
#[derive(Default)]
pub(super) struct Rankings {
    ends: Vec<End>,
    slots: Vec<(u32, f64)>,
    /// For one class: each end's probability, the distinct ones in order, and each row's own rank.
    shares: Vec<f64>,
    distinct: Vec<f64>,
    own_ranks: Vec<usize>,
    /// Rank by rank, the rows of the other classes and of this one: with their own cells, and with
    /// one group borrowed.
    own_counts: Vec<[u32; 2]>,
    counts: Vec<[u32; 2]>,
}

/// A finished walk.
struct End {
    place: u32,
    group: u32,
    /// Its prediction, in [`Rankings::slots`].
    slots: Range<usize>,
}

impl Rankings {
    pub fn clear(&mut self) {
        self.ends.clear();
        self.slots.clear();
    }

    pub fn add(&mut self, place: usize, group: u32, guess: Guess) -> Result<()> {
        let slots = match guess {
            Guess::Sure(class) => &[(class as u32, 1.0)],
            Guess::Slots(slots) => slots,
        };
        let start = self.slots.len();
        self.slots.try_reserve(slots.len())?;
        self.slots.extend_from_slice(slots);
        self.ends.try_reserve(1)?;
        self.ends.push(End { place: place as u32, group, slots: start..self.slots.len() });
        Ok(())
    }

    /// Calls `set` with each group that has strays, and the fall in the AUC of the class at `slot`.
    /// `has_class` takes a place, and must hold for some of the `n_rows` but not for all.
    pub fn falls(
        &mut self,
        slot: u32,
        n_rows: usize,
        has_class: impl Fn(usize) -> bool,
        mut set: impl FnMut(usize, f64),
        job: &Job,
    ) -> Result<()> {
        // The rows' own walks go last, since `NO_GROUP` is the highest.
        self.ends.sort_unstable_by_key(|end| end.group);
        let (strays, own) = self.ends.split_at(self.ends.len() - n_rows);
        debug_assert!(own.iter().all(|end| end.group == NO_GROUP));
        let shares = ensure_len(&mut self.shares, self.ends.len())?;
        for (share, end) in shares.iter_mut().zip(&self.ends) {
            let found = self.slots[end.slots.clone()].iter().find(|&&(own, _)| own == slot);
            *share = found.map_or(0.0, |&(_, share)| share);
        }
        let distinct = &mut self.distinct;
        distinct.clear();
        distinct.try_reserve(shares.len() + 2)?;
        distinct.extend([0.0, 1.0]);
        distinct.extend(shares.iter().filter(|&&share| share != 0.0 && share != 1.0));
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup_by(|next, kept| !exceeds(*next, *kept));
        let rank = |share: f64| distinct[1..].partition_point(|&least| least <= share);

        let own_ranks = ensure_len(&mut self.own_ranks, n_rows)?;
        let own_counts = ensure_len(&mut self.own_counts, distinct.len())?;
        let counts = ensure_len(&mut self.counts, distinct.len())?;
        own_counts.fill([0; 2]);
        for (end, &share) in own.iter().zip(&shares[strays.len()..]) {
            let place = end.place as usize;
            own_ranks[place] = rank(share);
            own_counts[own_ranks[place]][usize::from(has_class(place))] += 1;
        }
        let (before, mut shares) = (area(own_counts), shares.iter());
        for group in strays.chunk_by(|one, next| one.group == next.group) {
            job.check()?;
            counts.copy_from_slice(own_counts);
            for (end, &share) in group.iter().zip(&mut shares) {
                let side = usize::from(has_class(end.place as usize));
                counts[own_ranks[end.place as usize]][side] -= 1;
                counts[rank(share)][side] += 1;
            }
            set(group[0].group as usize, before - area(counts));
        }
        Ok(())
    }
}

/// The share of the pairs in which the class's row outranks the other. A tie counts half.
fn area(counts: &[[u32; 2]]) -> f64 {
    let (mut wins, mut n_others, mut n_own) = (0.0, 0.0, 0.0);
    for [others, own] in counts.iter().map(|pair| pair.map(f64::from)) {
        wins += own * (n_others + others / 2.0);
        n_others += others;
        n_own += own;
    }
    wins / (n_own * n_others)
}
