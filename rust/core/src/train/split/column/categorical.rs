//! The levels of a categorical column at one node, and the ways to group them.
//!
//! There are exponentially many ways to put levels in two sets. For one output or two classes, the
//! best is a prefix of the levels in the order of their means (Breiman et al., 1984). Otherwise all
//! ways are tried for a few levels, and for more the prefixes along their first principal
//! component.

use super::gather::Items;
use super::histogram::{add, cumulate};
use crate::error::Result;
use crate::kernels::{Quad, Simd};
use crate::memory::ensure_len;
use crate::ties::exceeds;
use crate::train::data::{Sample, Targets};
use crate::train::split::choose::BestCut;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{COUNT, FIRST_VALUE, WEIGHT, lane};

const ABSENT: u32 = u32::MAX;
const POWER_ITERATIONS: usize = 16;

/// A histogram by level. A *group* is one level that is present at the node, and its *place* is
/// where it stands in the present order. Missing values, where they count, are a level too.
#[derive(Default)]
pub(crate) struct Groups {
    /// By level; all `ABSENT` between calls.
    group_of_level: Vec<u32>,
    pub group_of_item: Vec<u32>,
    levels: Vec<u32>,
    len: usize,
    sums: Vec<Quad>,
    /// Sort keys, each with its group in the low 32 bits.
    order: Vec<u128>,
    lefts: Vec<Quad>,
    gains: Vec<Quad>,
    centred: Vec<f64>,
}

impl Groups {
    /// Sums the items level by level, in time that does not depend on the number of levels.
    #[inline(always)]
    pub fn load<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        items: Items<'_>,
        missing_code: u32,
    ) -> Result<()> {
        if self.group_of_level.len() <= missing_code as usize {
            self.group_of_level.try_reserve(missing_code as usize + 1)?;
            self.group_of_level.resize(missing_code as usize + 1, ABSENT);
        }
        let levels =
            ensure_len(&mut self.levels, items.codes.len().min(missing_code as usize + 1) + 1)?;
        let group_of_item = ensure_len(&mut self.group_of_item, items.codes.len())?;
        let mut len = 0;
        for (group, &level) in group_of_item.iter_mut().zip(items.codes) {
            let known = &mut self.group_of_level[level as usize];
            if *known == ABSENT {
                (*known, levels[len]) = (len as u32, level);
                len += 1;
            }
            *group = *known;
        }
        levels[..len].iter().for_each(|&level| self.group_of_level[level as usize] = ABSENT);
        self.len = len;
        let sums = ensure_len(&mut self.sums, len * scorer.stats.n_quads)?;
        sums.fill(Quad::default());
        let grouped = Items { codes: group_of_item, ..items };
        scorer.accumulate::<S, Q>(simd, grouped, sums, |_, group| group as usize);
        Ok(())
    }

    /// Takes levels that a batch has summed already. `copy` writes one level's sum, which has no
    /// weight if the level is absent.
    #[inline(always)]
    pub fn adopt<T>(
        &mut self,
        scorer: &Scorer<'_>,
        summed: impl ExactSizeIterator<Item = (u32, T)>,
        copy: impl Fn(T, &mut [Quad]),
    ) -> Result<()> {
        let (n_quads, levels) = (scorer.stats.n_quads, ensure_len(&mut self.levels, summed.len())?);
        let (sums, mut len) = (ensure_len(&mut self.sums, summed.len() * n_quads)?, 0);
        sums.fill(Quad::default());
        for (level, source) in summed {
            let sum = &mut sums[len * n_quads..][..n_quads];
            copy(source, sum);
            (levels[len], len) = (level, len + usize::from(sum[0].0[WEIGHT] > 0.0));
        }
        self.len = len;
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn sums(&self, scorer: &Scorer<'_>) -> &[Quad] {
        &self.sums[..self.len * scorer.stats.n_quads]
    }

    /// The groups in their present order.
    fn ordered(&self) -> impl Iterator<Item = usize> {
        self.order.iter().map(|&key| key as u32 as usize)
    }

    /// The [`reliability`] of these levels.
    #[inline(always)]
    pub fn reliability(&self, scorer: &Scorer<'_>, variance: f64) -> f64 {
        let scores =
            self.sums(scorer).chunks_exact(scorer.stats.n_quads).map(|sum| scorer.squares_of(sum));
        let between = scores.sum::<f64>() - scorer.squares_of(scorer.total);
        reliability(self.len, between, scorer.stats.squares, variance)
    }

    /// Orders the groups by `key(group, level)`, and equal keys by level.
    #[inline(always)]
    pub fn order_by(&mut self, key: impl Fn(&Self, usize, u32) -> u64) {
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(self.levels[..self.len].iter().enumerate().map(|(group, &level)| {
            u128::from(key(self, group, level)) << 64 | u128::from(level) << 32 | group as u128
        }));
        order.sort_unstable();
        self.order = order;
    }

    /// Orders the groups by their mean, or along the first principal component of their means. For
    /// one target or two classes, the best grouping is a prefix of that order.
    #[inline(always)]
    pub fn order_by_target(
        &mut self,
        scorer: &Scorer<'_>,
        targets: &Targets,
        has_one_axis: bool,
    ) -> Result<()> {
        let (n_quads, n_values) = (scorer.stats.n_quads, scorer.stats.n_values);
        let axis = if has_one_axis { Vec::new() } else { self.principal_axis(scorer)? };
        let line = Axis::new(targets, scorer.stats.squares / scorer.weight());
        let last = FIRST_VALUE + n_values - 1;
        let centre = lane(scorer.total, last) / scorer.weight();
        self.order_by(|groups, group, _| {
            let sum = &groups.sums[group * n_quads..];
            let place = match has_one_axis {
                true => lane(sum, last) / lane(sum, WEIGHT) - centre,
                false => dot(&groups.centred[group * n_values..][..n_values], &axis),
            };
            line.key(place) as u64 ^ 1 << 63
        });
        Ok(())
    }

    /// The first principal component of the groups' means, by power iteration.
    fn principal_axis(&mut self, scorer: &Scorer<'_>) -> Result<Vec<f64>> {
        let (n_quads, n_values) = (scorer.stats.n_quads, scorer.stats.n_values);
        let centred = ensure_len(&mut self.centred, self.len * n_values)?;
        for (row, sum) in centred.chunks_exact_mut(n_values).zip(self.sums.chunks_exact(n_quads)) {
            for (at, value) in (FIRST_VALUE..).zip(row) {
                *value =
                    lane(sum, at) / lane(sum, WEIGHT) - lane(scorer.total, at) / scorer.weight();
            }
        }
        let weights = self.sums.chunks_exact(n_quads).map(|sum| lane(sum, WEIGHT));
        let rows = || centred.chunks_exact(n_values).zip(weights.clone());
        let squares = |(row, weight): (&[f64], f64)| weight * dot(row, row);
        // Groups are in no fixed order, so the lowest level breaks a tie.
        let most = rows().map(squares).fold(0.0, f64::max);
        let strong = rows().zip(&self.levels).filter(|&(row, _)| !exceeds(most, squares(row)));
        let strongest = strong.min_by_key(|&(_, &level)| level);
        let mut axis = strongest.map_or(Vec::new(), |((row, _), _)| row.to_vec());
        let mut next = vec![0.0; n_values];
        for _ in 0..POWER_ITERATIONS {
            next.fill(0.0);
            for (row, weight) in rows() {
                let along = weight * dot(row, &axis);
                next.iter_mut().zip(row).for_each(|(next, value)| *next += along * value);
            }
            let length = dot(&next, &next).sqrt().max(f64::MIN_POSITIVE);
            axis.iter_mut().zip(&next).for_each(|(axis, next)| *axis = next / length);
        }
        Ok(axis)
    }

    /// Each group's place in the present order.
    pub fn places(&self) -> Vec<u32> {
        let mut places = vec![0; self.len];
        (0..).zip(self.ordered()).for_each(|(place, group)| places[group] = place);
        places
    }

    /// Offers each prefix of the order. A cut's code is the place of its last group.
    #[inline(always)]
    pub fn try_prefixes<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let n_quads = scorer.stats.n_quads;
        let lefts = ensure_len(&mut self.lefts, (self.len - 1).next_multiple_of(4) * n_quads)?;
        lefts.fill(Quad::default());
        for (left, &key) in lefts.chunks_exact_mut(n_quads).zip(&self.order) {
            add(simd, left, &self.sums[key as u32 as usize * n_quads..][..n_quads]);
        }
        cumulate(simd, lefts, n_quads);
        self.offer_lefts::<S, Q>(simd, scorer, self.len - 1, |at| at, best_cut)
    }

    /// Offers every way to make two sets, in Gray-code order. A cut's code has a bit for each place
    /// on its left.
    #[inline(always)]
    pub fn try_subsets<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let (n_quads, n_cuts) = (scorer.stats.n_quads, (1usize << (self.len - 1)) - 1);
        let gray = |at: u32| (at + 1) ^ ((at + 1) >> 1);
        let lefts = ensure_len(&mut self.lefts, n_cuts.next_multiple_of(4) * n_quads)?;
        lefts.fill(Quad::default());
        for at in 0..n_cuts {
            // A Gray code is its mirror image in the previous block, plus one new place.
            let place = (at + 1).ilog2() as usize;
            let (earlier, left) = lefts[..(at + 1) * n_quads].split_at_mut(at * n_quads);
            add(simd, left, &self.sums[self.order[place] as u32 as usize * n_quads..][..n_quads]);
            if let Some(mirror) = ((2 << place) - 2 - at).checked_sub(1) {
                add(simd, left, &earlier[mirror * n_quads..]);
            }
        }
        self.offer_lefts::<S, Q>(simd, scorer, n_cuts, gray, best_cut)
    }

    #[inline(always)]
    fn offer_lefts<S: Simd, const Q: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        n_cuts: usize,
        code: impl Fn(u32) -> u32,
        best_cut: &mut BestCut,
    ) -> Result<()> {
        let gains = ensure_len(&mut self.gains, n_cuts.div_ceil(4))?;
        if scorer.gains::<S, Q>(simd, &self.lefts, gains) > best_cut.to_beat {
            for (at, left) in self.lefts.chunks_exact(scorer.stats.n_quads).take(n_cuts).enumerate()
            {
                best_cut.offer(code(at as u32), lane(gains, at), lane(left, WEIGHT));
            }
        }
        Ok(())
    }

    /// Each level, with whether its place is on the right. They are in no useful order.
    pub fn sides(&self, is_right: impl Fn(u32) -> bool) -> Vec<(u32, bool)> {
        (0..)
            .zip(self.ordered())
            .map(|(place, group)| (self.levels[group], is_right(place)))
            .collect()
    }

    /// Each level with its sum, in the present order.
    pub fn each<'a>(&'a self, scorer: &Scorer<'_>) -> impl Iterator<Item = (u32, &'a [Quad])> {
        let n_quads = scorer.stats.n_quads;
        self.ordered()
            .map(move |group| (self.levels[group], &self.sums[group * n_quads..][..n_quads]))
    }

    /// Adds `missing` to the group where they gain most, and returns its level.
    #[inline(always)]
    pub fn absorb<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer<'_>,
        missing: &[Quad],
        tolerance: f64,
    ) -> u32 {
        let score = |sum: &[Quad]| scorer.sum_of_scores(simd, scorer.loss, sum) * scorer.factor;
        let (mut best, mut joined) = ((f64::NEG_INFINITY, 0), missing.to_vec());
        for (group, (_, sum)) in self.ordered().zip(self.each(scorer)) {
            joined.copy_from_slice(missing);
            add(simd, &mut joined, sum);
            let gain = score(&joined) - score(sum);
            if gain > best.0 + tolerance {
                best = (gain, group);
            }
        }
        add(simd, &mut self.sums[best.1 * missing.len()..], missing);
        self.levels[best.1]
    }

    /// The gain of one branch per group, and how many of those branches are large enough.
    pub fn multiway_gain<S: Simd>(&self, simd: S, scorer: &Scorer<'_>) -> (f64, usize) {
        let score = |sums| scorer.sum_of_scores(simd, scorer.loss, sums);
        let gain = score(self.sums(scorer)) - score(scorer.total);
        let fits = |(_, sum): &(u32, &[Quad])| scorer.fits(lane(sum, COUNT), lane(sum, WEIGHT));
        (gain * scorer.factor, self.each(scorer).filter(fits).count())
    }
}

/// Turns levels' means into the keys that order them.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    grain: f64,
}

impl Axis {
    #[inline(always)]
    pub fn new(targets: &Targets, variance: f64) -> Self {
        // Two classes go by the rising share of the class that is declared first.
        let falls = targets.width == 2
            && targets.first_slots.len() == 1
            && targets.declared_place(0) < targets.declared_place(1);
        // Means that differ only by rounding must keep the levels' order, so keys are coarse.
        let steps = (1u64 << 36) as f64;
        Self { grain: if falls { -steps } else { steps } / variance.sqrt() }
    }

    /// The key of a level whose mean lies `offset` from the node's.
    #[inline(always)]
    pub fn key(self, offset: f64) -> i64 {
        (offset * self.grain + 0.5f64.copysign(offset * self.grain)) as i64
    }
}

/// What a level that means nothing adds to the squares between levels, on average.
#[inline(always)]
pub(crate) fn chance_variance(samples: &[Sample], weight: f64, squares: f64) -> f64 {
    // Two sums, so that no addition waits for the one before it.
    let (square, (pairs, rest)) =
        (|sample: &Sample| sample.weight * sample.weight, samples.as_chunks());
    let start = (rest.first().map_or(0.0, square), 0.0);
    let (even, odd) =
        pairs.iter().fold(start, |sums, [a, b]| (sums.0 + square(a), sums.1 + square(b)));
    squares / weight * ((even + odd) / weight)
}

/// The share of the levels' apparent effect that is more than chance, which may be negative.
///
/// Levels that mean nothing still differ, by about one `variance` each. A split's gain shrinks in
/// the same proportion on new data, whatever the criterion, so it is ranked by that product.
/// Two levels are free: every column gets one cut.
#[inline(always)]
pub(crate) fn reliability(n_levels: usize, between: f64, squares: f64, variance: f64) -> f64 {
    if between > 1e-9 * squares { 1.0 - (n_levels - 2) as f64 * variance / between } else { 1.0 }
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
