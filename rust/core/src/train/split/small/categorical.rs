//! Orders a small node's levels by their mean, after which they are cut as numbers are.

use super::scan::{Level, RankSums, Scan};
use super::stats::{SMALL, SmallStats};
use crate::train::context::Training;
use crate::train::split::column::categorical::{Axis, chance_variance, reliability};

/// Moves the ranks and sums of one lane into that order, and returns the column's [`reliability`].
#[inline(always)]
pub(super) fn order(
    training: &Training<'_>,
    stats: &SmallStats,
    sums: &mut RankSums,
    scan: &mut Scan,
    lane: usize,
) -> f64 {
    let (lane, ranks) = (lane % 4, &mut scan.ranks[..stats.samples().len()]);
    // The rows of a level share one rank, so a bit for each rank in use lists the levels.
    let (mut present, mut row_of, mut new_rank) = (0u64, [0u8; SMALL], [0u8; SMALL]);
    for (row, ranks) in (0..).zip(&*ranks) {
        present |= 1 << (ranks[lane] as usize % SMALL);
        row_of[ranks[lane] as usize % SMALL] = row;
    }
    let axis = Axis::new(training.targets, stats.squares / stats.weight);
    let (examples, levels) = (&mut scan.examples[lane], &mut scan.levels);
    let (mut between, mut n_before) = (0.0, 0);
    examples.clear();
    levels.clear();
    while present != 0 {
        let rank = present.trailing_zeros();
        let pair @ [weight, moment] = std::mem::take(sums.pair(rank, lane));
        // The old rank, in the low bits, breaks ties between equal means.
        let key =
            axis.key(moment / weight).clamp(-1 << 56, 1 << 56) * SMALL as i64 + i64::from(rank);
        between += moment * (moment / weight);
        examples.push(row_of[rank as usize % SMALL]);
        levels.push(Level { key, rank, n_rows: rank + 1 - n_before, pair });
        (present, n_before) = (present & (present - 1), rank + 1);
    }
    // A level's new rank follows from the rows of the levels whose key is no higher.
    for level in &*levels {
        let reached = |other: &Level| u32::from(other.key <= level.key) * other.n_rows;
        let rank = levels.iter().map(reached).sum::<u32>() - 1;
        (new_rank[level.rank as usize % SMALL], *sums.pair(rank, lane)) = (rank as u8, level.pair);
    }
    ranks.iter_mut().for_each(|ranks| ranks[lane] = new_rank[ranks[lane] as usize % SMALL].into());
    if !training.settings.level_penalty || levels.len() == 2 {
        return 1.0;
    }
    let variance = chance_variance(stats.samples(), stats.weight, stats.squares);
    reliability(levels.len(), between, stats.squares, variance)
}
