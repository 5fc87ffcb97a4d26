//! The best split of one node.
//!
//! Gains are weighted impurities: a node's impurity times its weight. From the top:
//!
//! - [`Finder`] summarises a node (`tally`) and draws its columns (`draw`).
//! - `search` tries them, and `choose` picks the winner.
//! - Plain columns go four at a time, through `lanes` and `batch`, or `random`.
//! - Any other column goes alone: `column` applies the missing-value policy, and `trial` finds the
//!   cut with `ordered`, `levels` or `median`. `items` and `sparse` read its codes.
//! - All of them add rows up with `sums`, and judge cuts with `score` and `bound`.
//!
//! [`SmallFinder`] does all of this in one, for the small nodes of ordinary trees.

mod batch;
mod bound;
mod choose;
mod column;
mod draw;
mod items;
mod lanes;
mod levels;
mod median;
mod ordered;
mod random;
mod score;
mod search;
mod small;
mod sparse;
mod sums;
mod surrogate;
mod tally;
mod trial;

pub(crate) use choose::C45_EPSILON;
pub(crate) use small::{Division, SMALL, Sides, SmallFinder, Verdict};
pub(crate) use surrogate::find_surrogates;

use crate::error::Result;
use crate::kernels::{Quad, Simd, with_simd};
use crate::random::{Purpose, Random};
use crate::settings::{Algorithm, Branching, Criterion};
use crate::ties::TIE;
use crate::train::data::{Column, Ranker, Sample, Scale, Training, midpoint};
use crate::tree::Summary;
use items::Gatherer;
use search::Search;
use tally::Tally;

/// How a column divides a node's known rows.
pub(crate) enum Cut {
    /// Codes up to this go left. The threshold lies between the neighbouring values.
    Code(u32),
    /// Values up to this go left. It was drawn, or fell beside a substituted value.
    Value(f64),
    /// `(level, goes right)` for each level present.
    Subset(Vec<(u32, bool)>),
    /// One branch per level or bin.
    Apart,
}

/// The best split of one column.
pub(crate) struct Candidate {
    pub feature: u32,
    pub cut: Cut,
    /// The branch that gaps learnt, or else the heaviest.
    pub unknown: u32,
    pub gain: f64,
    /// The gain, less the level penalty.
    pub merit: f64,
    /// Only computed for the gain ratio.
    pub split_information: f64,
}

/// What distinguishes a node from others with the same samples.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub depth: usize,
    /// Derived from the parent's, so that no draw depends on the order in which nodes grow.
    pub seed: u64,
    /// The range of predictions that monotonic constraints leave.
    pub bounds: (f64, f64),
    /// A bit for each of the first 64 columns that is known to have one value here.
    pub constants: u64,
}

impl Place {
    pub const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

    pub fn root(tree_seed: u64) -> Self {
        let seed = Random::new(tree_seed, Purpose::Root).bits();
        Self { depth: 0, seed, bounds: Self::UNBOUNDED, constants: 0 }
    }

    #[inline(always)]
    fn note(&mut self, feature: u32, varies: bool) {
        self.constants |= u64::from(!varies).checked_shl(feature).unwrap_or(0);
    }

    #[inline(always)]
    fn is_constant(&self, feature: u32) -> bool {
        self.constants.checked_shr(feature).unwrap_or(0) & 1 == 1
    }

    #[inline(always)]
    fn seed_of(&self, feature: u32) -> u64 {
        self.seed ^ u64::from(feature).wrapping_mul(0xA24B_AED4_963E_E407)
    }
}

/// Finds splits, reusing its buffers from node to node.
#[derive(Default)]
pub(crate) struct Finder {
    tally: Tally,
    scratch: Scratch,
    shuffle: draw::Shuffle,
}

#[derive(Default)]
struct Scratch {
    gatherer: Gatherer,
    buckets: ordered::Buckets,
    groups: levels::Groups,
    /// The levels of each of the batch's lanes.
    summed: [levels::Groups; 4],
    medians: median::Medians,
    batch: batch::Batch,
    ranker: Ranker,
    gap_sum: Vec<Quad>,
    lump: Vec<Quad>,
    cells: Vec<Quad>,
}

impl Finder {
    /// Summarises a node, and returns whether it is pure.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &[Sample],
    ) -> Result<bool> {
        self.scratch.batch.features = [None; 4];
        let is_pure = self.tally.load(simd, training, samples)?;
        if !is_pure && training.targets.measure.criterion == Criterion::AbsoluteError {
            self.scratch.medians.load(training.targets, samples, &mut self.tally.summary)?;
        }
        Ok(is_pure)
    }

    /// [`Finder::load`], for callers outside the hot loop.
    pub fn summarise(&mut self, training: &Training<'_>, samples: &[Sample]) -> Result<&Summary> {
        with_simd!(simd => self.load(simd, training, samples))?;
        Ok(self.summary())
    }

    /// Returns to a node that was searched earlier, in order to split it.
    pub fn resume(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        summary: Summary,
    ) -> Result<()> {
        self.tally.summary = summary;
        self.scratch.batch.features = [None; 4];
        self.enter(training, samples)
    }

    /// Misclassification and absolute error often tie all cuts at no gain. The first would peel off
    /// one row, again and again, so Gini or squared error chooses among them.
    pub fn break_stalemate(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        mut place: Place,
        best: Option<Candidate>,
    ) -> Result<Option<Candidate>> {
        let summary = self.summary().clone();
        if best
            .as_ref()
            .is_none_or(|best| best.gain > choose::TOLERANCE * summary.weight * summary.impurity)
        {
            return Ok(best);
        }
        let classifies = training.targets.target.classifies();
        let smooth = if classifies { Criterion::Gini } else { Criterion::SquaredError };
        if !classifies {
            // The bounds are on medians, and say nothing of means.
            place.bounds = Place::UNBOUNDED;
        }
        let targets = training.targets.measured_by(smooth);
        let smooth = &Training { targets: &targets, ..*training };
        self.summarise(smooth, samples)?;
        let best = with_simd!(simd => self.best(simd, smooth, samples, &mut place))?;
        self.tally.summary = summary;
        Ok(best.map(|best| Candidate { gain: 0.0, ..best }))
    }

    /// The summary of the loaded node, in the engine's scale of weights and targets.
    #[inline(always)]
    pub fn summary(&self) -> &Summary {
        &self.tally.summary
    }

    /// Makes `samples` the rows at which sparse columns are read. [`Finder::best`] does so too.
    #[inline(always)]
    pub fn enter(&mut self, training: &Training<'_>, samples: &[Sample]) -> Result<()> {
        match training.table.is_sparse() {
            true => self.scratch.gatherer.members.enter(samples, training.table.n_rows(), None),
            false => Ok(()),
        }
    }

    /// One column's code for each of the samples that were entered.
    #[inline(always)]
    pub fn codes(&mut self, column: &Column, samples: &[Sample]) -> Result<&[u32]> {
        Ok(self.scratch.gatherer.gather(column, samples)?)
    }

    /// The same without reading the column, if the search still holds its codes: they are at every
    /// fourth place.
    #[inline(always)]
    pub fn held_codes(&self, feature: u32) -> Option<&[u32]> {
        self.scratch.batch.codes_of(feature)
    }

    /// The best split of the loaded node on one column.
    pub fn best_of(
        &mut self,
        training: &Training<'_>,
        samples: &[Sample],
        feature: u32,
    ) -> Result<Option<Candidate>> {
        self.enter(training, samples)?;
        with_simd!(simd => {
            let mut search = Search::new(simd, training, samples, Place::root(0), &self.tally, &mut self.scratch);
            search.try_column(feature).map(|()| search.chooser.winner(training))
        })
    }

    /// The best split of the loaded node, which must not be pure. Notes constant columns in `place`.
    #[inline(always)]
    pub fn best<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &[Sample],
        place: &mut Place,
    ) -> Result<Option<Candidate>> {
        let settings = training.settings;
        let mut search =
            Search::new(simd, training, samples, *place, &self.tally, &mut self.scratch);
        if training.table.is_sparse() {
            let is_bounded = settings.missing.evaluate().is_none()
                && settings.branching == Branching::Binary
                && training.targets.measure.criterion != Criterion::AbsoluteError;
            let members = &mut search.scratch.gatherer.members;
            members.enter(
                samples,
                training.table.n_rows(),
                is_bounded.then_some(&search.scorer),
            )?;
        }
        let mut draw = self.shuffle.start(training, place);
        while let Some(features) = draw.more(usize::MAX, place, search.any_varies) {
            search.try_columns(features)?;
        }
        place.constants = search.place.constants;
        Ok(search.chooser.winner(training))
    }
}

/// The branch with more of `weight`; the second if they are even, as in scikit-learn.
#[inline(always)]
fn heavier_side(left_weight: f64, weight: f64) -> u32 {
    u32::from(left_weight < weight * (0.5 + TIE))
}

/// Starts to fetch the codes of the columns that come next, where they are unlikely to be cached.
#[inline(always)]
fn prefetch_codes(training: &Training<'_>, samples: &[Sample], features: &[u32]) {
    // Beyond this many rows, a gather overlaps its own cache misses.
    let samples = &samples[..samples.len().min(128)];
    if !features.is_empty() && training.is_uncached() {
        for &feature in features {
            let codes = training.columns[feature as usize].codes.reader();
            samples.iter().for_each(|sample| codes.prefetch(sample.row as usize));
        }
    }
}

/// The rows on either side of a cut whose codes are nearest to it.
#[derive(Clone, Copy)]
pub(crate) struct Neighbours {
    first_right: u32,
    /// Keys order rows by how far their code is above the cut, wrapping around. So the least is the
    /// nearest above, and the greatest is the nearest below.
    above: u64,
    below: u64,
}

impl Neighbours {
    #[inline(always)]
    pub fn of_cut(last_left: u32) -> Self {
        Self { first_right: last_left + 1, above: u64::MAX, below: 0 }
    }

    /// Notes a row, and returns how far its code is above the first on the right, wrapping around.
    #[inline(always)]
    pub fn see(&mut self, code: u32, row: u32) -> u32 {
        let distance = code.wrapping_sub(self.first_right);
        let key = u64::from(distance) << 32 | u64::from(row);
        (self.above, self.below) = (self.above.min(key), self.below.max(key));
        distance
    }

    #[inline(always)]
    pub fn prefetch(&self, training: &Training<'_>, feature: u32) {
        for key in [self.below, self.above] {
            training.table.prefetch(training.table_row(key as u32) as usize, feature as usize);
        }
    }

    /// The threshold between them: infinite if only gaps lie above.
    #[inline(always)]
    pub fn threshold(&self, training: &Training<'_>, feature: u32) -> f64 {
        let column = &training.columns[feature as usize];
        let code = |key: u64| ((key >> 32) as u32).wrapping_add(self.first_right);
        let value = |key: u64| training.cell(key as u32, feature);
        match &column.scale {
            _ if code(self.above) >= column.gap || code(self.above) < self.first_right => {
                f64::INFINITY
            }
            Scale::Bins(_) => {
                place_threshold(training, feature, code(self.below).into(), code(self.above).into())
            }
            _ => place_threshold(training, feature, value(self.below), value(self.above)),
        }
    }
}

/// The threshold of an `x <= threshold` test between two neighbouring values, or bins.
#[inline(always)]
fn place_threshold(training: &Training<'_>, feature: u32, below: f64, above: f64) -> f64 {
    let column = &training.columns[feature as usize];
    if let Scale::Bins(cuts) = &column.scale {
        return cuts[(below + above - 1.0) as usize / 2];
    }
    let middle = midpoint(below, above);
    column.settle(match training.settings.algorithm {
        Algorithm::Standard | Algorithm::Id3 => middle,
        // CART tests `x < middle`.
        Algorithm::Cart => middle.next_down().max(below),
        // C4.5 takes the largest training value that the midpoint reaches, give or take rounding.
        Algorithm::C45 => {
            let values = column.values();
            let reached =
                values.partition_point(|&x| x <= middle + middle.abs() * 4e-16 && x < above);
            reached.checked_sub(1).map_or(below, |last| values[last].max(below))
        }
    })
}
