//! A node's targets, in a form whose sums score any cut.
//!
//! A *sum* is a few [`Quad`]s whose lanes are the row count, the weight, and then the *values*: the
//! weight of each class present at the node, or the weighted target of each output. One number or
//! two classes fit in a single quad, so that one instruction adds a sample.

use crate::error::Result;
use crate::kernels::{Lanes, Quad, Simd};
use crate::memory::ensure_len;
use crate::settings::criterion::Loss;
use crate::train::context::Training;
use crate::train::data::{Sample, Targets, total_weight};
use crate::tree::{Measure, Slots, Summary};

pub(crate) const COUNT: usize = 0;
pub(crate) const WEIGHT: usize = 1;
pub(crate) const FIRST_VALUE: usize = 2;

/// Up to this many classes, a node looks at them all.
const FEW_CLASSES: usize = 16;

/// One lane of a sum.
#[inline(always)]
pub(crate) fn lane(sum: &[Quad], lane: usize) -> f64 {
    Quad::lanes(sum)[lane]
}

#[inline(always)]
pub(crate) fn lane_mut(sum: &mut [Quad], lane: usize) -> &mut f64 {
    &mut Quad::lanes_mut(sum)[lane]
}

/// The length of a sum: `Q`, which the compiler can unroll, or `n_quads` where `Q` is 0.
#[inline(always)]
pub(crate) fn quads<const Q: usize>(n_quads: usize) -> usize {
    if Q == 0 { n_quads } else { Q }
}

/// What the value lanes hold.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Values {
    /// The moment of one output around `centre`. The spare lane sums its absolute value, for the
    /// bounds. No target is so extreme that less weight than `per_fall` could lower the moment by
    /// 1, or less than `per_rise` raise it.
    Single { centre: f64, per_fall: f64, per_rise: f64 },
    /// The weight of each class present.
    #[default]
    Classes,
    /// The weighted total of each output. These have no bound.
    Outputs,
}

/// What the searches need to know of one node's targets.
#[derive(Default)]
pub(crate) struct NodeStats {
    /// In the engine's scale of weights and targets.
    pub summary: Summary,
    pub(crate) values: Values,
    pub(crate) n_values: usize,
    /// The length of a sum.
    pub(crate) n_quads: usize,
    /// The sum of all the samples.
    pub(crate) total: Vec<Quad>,
    /// The weighted squared deviation of the value lanes.
    pub(crate) squares: f64,
    /// One sum per sample, unless the target is one column of classes: those are read from the
    /// samples.
    rows: Vec<Quad>,
    n_rows: usize,
    /// How much of its row each sample is. Empty if all are whole.
    shares: Vec<f64>,
    /// Whether the target is one column of classes.
    is_one_hot: bool,
    /// By slot. These are all 0 between calls.
    class_weights: Vec<f64>,
    /// By slot, the lane of each class present.
    class_lanes: Vec<u32>,
    present: Vec<u32>,
    /// The weight of each class present.
    weights: Vec<f64>,
}

impl NodeStats {
    /// Summarises a node and returns whether it is pure. If it is not, prepares its rows.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        training: &Training<'_>,
        samples: &[Sample],
    ) -> Result<bool> {
        let targets = training.targets;
        self.summary.rows = samples.len() as u32 as f64;
        self.shares.clear();
        if training.root.has_fractions() {
            self.shares.try_reserve(samples.len())?;
            self.shares.extend(samples.iter().map(|sample| training.root.share(sample)));
            self.summary.rows = self.shares.iter().sum();
        }
        (self.is_one_hot, self.n_rows) = (false, samples.len());
        self.summary.value.clear();
        self.summary.impurity = 0.0;
        let (measure, single) = (targets.measure, targets.measure.n_outputs == 1);
        if !measure.criterion.classifies() {
            return match single && measure.criterion.is_variance() {
                true => self.load_number(simd, targets.values(), samples),
                false => self.load_outputs(targets, samples),
            };
        }
        match targets.width {
            ..=2 if single => return Ok(self.load_two_classes(measure, samples)),
            3..=FEW_CLASSES if single => self.weigh_few_classes(samples),
            _ => self.weigh_classes(targets, samples)?,
        }
        if self.summary.value.len() == measure.n_outputs {
            self.summary.value.iter_mut().for_each(|(_, share)| *share = 1.0);
            return Ok(true);
        }
        self.summary.impurity = measure.of_classes(&self.summary.value);
        self.fill_classes(targets, samples)?;
        Ok(false)
    }

    /// One output under squared error: a pass for the mean and the extremes, and one for the rows.
    #[inline(always)]
    fn load_number<S: Simd>(
        &mut self,
        simd: S,
        targets: &[f64],
        samples: &[Sample],
    ) -> Result<bool> {
        // The lanes are `[y, -y, 1, 0]`. Their weighted sum has the total and the weight, and their
        // maximum has both extremes.
        let (mut sums, mut extremes) = (simd.splat(0.0), simd.splat(f64::NEG_INFINITY));
        for sample in samples {
            let signed = simd.splat(targets[sample.row as usize]) * simd.set([1.0, -1.0, 0.0, 0.0])
                + simd.set([0.0, 0.0, 1.0, 0.0]);
            (sums, extremes) = (sums + signed * simd.splat(sample.weight), extremes.max(signed));
        }
        let ([sum, _, weight, _], [high, negated_low, ..]) = (sums.quad().0, extremes.quad().0);
        let low = 0.0 - negated_low;
        self.summary.weight = weight;
        if low == high {
            self.summary.value.push((0, low));
            return Ok(true);
        }
        let centre = (sum / weight).max(low).min(high);
        let (mut total, mut squares) = (simd.splat(0.0), simd.splat(0.0));
        // These make a row's lanes `[1, weight, moment, |moment|]`. `unsigned` clears the last
        // sign.
        let (values, is_count) = (simd.set([0.0, 0.0, 1.0, 1.0]), simd.set([1.0, 0.0, 0.0, 0.0]));
        let (is_weight, unsigned) =
            (simd.set([0.0, 1.0, 0.0, 0.0]), simd.set([!0, !0, !0, !0 >> 1].map(f64::from_bits)));
        for (row, sample) in ensure_len(&mut self.rows, samples.len())?.iter_mut().zip(samples) {
            let deviation = simd.splat(targets[sample.row as usize]) - simd.splat(centre);
            let weighed = (deviation * values + is_weight) * simd.splat(sample.weight);
            let lanes = weighed.and(unsigned) + is_count;
            (*row, total, squares) = (lanes.quad(), total + lanes, squares + weighed * deviation);
        }
        let mut total = total.quad();
        self.rows.iter_mut().zip(&self.shares).for_each(|(row, &share)| row.0[COUNT] = share);
        total.0[COUNT] = self.summary.rows;
        // The moments would add up to 0, but for the rounding of the mean.
        let (drift, squares) = (total.0[FIRST_VALUE], squares.quad().0[FIRST_VALUE]);
        self.squares = (squares - drift * drift / weight).max(0.0);
        self.summary.value.push((0, centre));
        self.summary.impurity = self.squares / weight;
        let pace = |extreme: f64| 1.0 / extreme.max(f64::MIN_POSITIVE);
        self.values =
            Values::Single { centre, per_fall: pace(centre - low), per_rise: pace(high - centre) };
        (self.n_values, self.n_quads) = (1, 1);
        self.total.clear();
        self.total.push(total);
        Ok(false)
    }

    /// The commonest case, without the general one's lists.
    #[inline(always)]
    fn load_two_classes(&mut self, measure: Measure, samples: &[Sample]) -> bool {
        static ONE_HOT: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];
        // Even and odd samples go into different sums, so that no addition waits for the last.
        let weigh = |[first, second]: [f64; 2], sample: &Sample| {
            let [is_first, is_second] = ONE_HOT[sample.class as usize % 2];
            [first + sample.weight * is_first, second + sample.weight * is_second]
        };
        let (pairs, rest) = samples.as_chunks::<2>();
        let start = (rest.iter().fold([0.0; 2], weigh), [0.0; 2]);
        let (even, odd) =
            pairs.iter().fold(start, |(even, odd), [a, b]| (weigh(even, a), weigh(odd, b)));
        let (first, second) = (even[0] + odd[0], even[1] + odd[1]);
        let (rows, weight) = (self.summary.rows, first + second);
        self.summary.weight = weight;
        if first == 0.0 || second == 0.0 {
            self.summary.value = Slots::from([(u32::from(first == 0.0), 1.0)]);
            return true;
        }
        let shares = [(0, first / weight), (1, second / weight)];
        (self.summary.impurity, self.summary.value) =
            (measure.of_classes(&shares), Slots::from(shares));
        (self.values, self.n_values, self.n_quads, self.is_one_hot) = (Values::Classes, 2, 1, true);
        self.squares = 2.0 * first * shares[1].1;
        self.total.clear();
        self.total.push(Quad([rows, weight, first, second]));
        self.class_lanes.clear();
        self.class_lanes.extend([FIRST_VALUE as u32, FIRST_VALUE as u32 + 1]);
        false
    }

    /// Sets the weight and the share of each class present, of up to [`FEW_CLASSES`].
    #[inline(always)]
    fn weigh_few_classes(&mut self, samples: &[Sample]) {
        // Successive samples use different tables, so that no addition waits for the last.
        let mut tables = [[0.0; FEW_CLASSES]; 4];
        let (mut present, (fours, rest)) = (0u32, samples.as_chunks::<4>());
        let mut weigh = |samples: &[Sample]| {
            for (table, sample) in tables.iter_mut().zip(samples) {
                table[sample.class as usize % FEW_CLASSES] += sample.weight;
                present |= 1u32.wrapping_shl(sample.class);
            }
        };
        fours.iter().for_each(|four| weigh(four));
        weigh(rest);
        let weight_of = |class: u32| {
            tables.iter().map(|table| table[class as usize % FEW_CLASSES]).sum::<f64>()
        };
        let classes = std::iter::successors(Some(present), |bits| {
            Some(bits & (bits - 1)).filter(|&rest| rest != 0)
        });
        let classes = classes.map(u32::trailing_zeros);
        self.weights.clear();
        self.weights.extend(classes.clone().map(weight_of));
        self.summary.weight = self.weights.iter().sum();
        for (class, weight) in classes.zip(&self.weights) {
            self.summary.value.push((class, weight / self.summary.weight));
        }
    }

    /// The same for any classes, in time that follows the samples and not the number of classes.
    fn weigh_classes(&mut self, targets: &Targets, samples: &[Sample]) -> Result<()> {
        let weights = ensure_len(&mut self.class_weights, targets.width)?;
        let present = ensure_len(&mut self.present, targets.width + 1)?;
        let (mut n_present, mut weight) = (0, 0.0);
        for sample in samples {
            weight += sample.weight;
            for_each_slot(targets, sample, |slot| {
                present[n_present] = slot as u32;
                n_present += usize::from(weights[slot].to_bits() == 0);
                weights[slot] += sample.weight;
            });
        }
        present[..n_present].sort_unstable();
        self.weights.clear();
        self.weights.extend(
            present[..n_present].iter().map(|&slot| std::mem::take(&mut weights[slot as usize])),
        );
        self.summary
            .value
            .extend(present.iter().zip(&self.weights).map(|(&slot, own)| (slot, own / weight)));
        self.summary.weight = weight;
        Ok(())
    }

    /// Gives each class present a lane. With several outputs, also writes each sample's row.
    #[inline(always)]
    fn fill_classes(&mut self, targets: &Targets, samples: &[Sample]) -> Result<()> {
        let n_quads = self.start(Values::Classes, self.summary.value.len());
        let lanes = ensure_len(&mut self.class_lanes, targets.width)?;
        self.squares = 0.0;
        for (lane, (&(slot, share), &weight)) in
            (FIRST_VALUE..).zip(self.summary.value.iter().zip(&self.weights))
        {
            (lanes[slot as usize], *lane_mut(&mut self.total, lane)) = (lane as u32, weight);
            self.squares += weight * (1.0 - share);
        }
        self.is_one_hot = targets.measure.n_outputs == 1;
        if !self.is_one_hot {
            let rows = ensure_len(&mut self.rows, samples.len() * n_quads)?;
            rows.fill(Quad::default());
            for (position, (row, sample)) in rows.chunks_exact_mut(n_quads).zip(samples).enumerate()
            {
                (row[0].0[COUNT], row[0].0[WEIGHT]) =
                    (share_at(&self.shares, position), sample.weight);
                for_each_slot(targets, sample, |slot| {
                    *lane_mut(row, lanes[slot] as usize) = sample.weight;
                });
            }
        }
        Ok(())
    }

    /// Numbers in general: any number of outputs, under any criterion.
    fn load_outputs(&mut self, targets: &Targets, samples: &[Sample]) -> Result<bool> {
        let weight = total_weight(samples);
        self.summary.weight = weight;
        let first = targets.of_row(samples[0].row);
        self.summary.value.extend((0..).zip(first.iter().copied()));
        if samples[1..].iter().all(|sample| targets.of_row(sample.row) == first) {
            return Ok(true);
        }
        let (n_outputs, criterion) = (first.len(), targets.measure.criterion);
        // Squares are scored around the mean, which keeps them precise. Other losses need the
        // targets.
        let is_centred = criterion.loss() == Loss::Squares;
        let n_quads = self.start(Values::Outputs, n_outputs);
        let rows = ensure_len(&mut self.rows, samples.len() * n_quads)?;
        for (position, (row, sample)) in rows.chunks_exact_mut(n_quads).zip(samples).enumerate() {
            row.fill(Quad::default());
            (row[0].0[COUNT], row[0].0[WEIGHT]) = (share_at(&self.shares, position), sample.weight);
        }
        let mut deviance = 0.0;
        self.squares = 0.0;
        for (output, (_, mean)) in self.summary.value.iter_mut().enumerate() {
            let y = |sample: &Sample| targets.of_row(sample.row)[output];
            // An output that is constant here keeps its exact value.
            if samples.iter().any(|sample| y(sample) != *mean) {
                *mean =
                    samples.iter().map(|sample| sample.weight * y(sample)).sum::<f64>() / weight;
            }
            let (mut sum, centre) = (0.0, if is_centred { *mean } else { 0.0 });
            for (row, sample) in rows.chunks_exact_mut(n_quads).zip(samples) {
                let moment = sample.weight * (y(sample) - centre);
                *lane_mut(row, FIRST_VALUE + output) = moment;
                sum += moment;
                self.squares += sample.weight * (y(sample) - *mean) * (y(sample) - *mean);
                if !is_centred {
                    deviance += sample.weight * criterion.deviance(y(sample), *mean);
                }
            }
            *lane_mut(&mut self.total, FIRST_VALUE + output) = sum;
        }
        let loss = if is_centred { self.squares } else { deviance.max(0.0) };
        self.summary.impurity = loss / weight / n_outputs as f64;
        Ok(false)
    }

    /// Lays out sums of `n_values` values, and starts the total. Returns a sum's length.
    #[inline(always)]
    fn start(&mut self, values: Values, n_values: usize) -> usize {
        (self.values, self.n_values) = (values, n_values);
        self.n_quads = (FIRST_VALUE + n_values).div_ceil(4);
        self.total.clear();
        self.total.resize(self.n_quads, Quad::default());
        self.total[0] = Quad([self.summary.rows, self.summary.weight, 0.0, 0.0]);
        self.n_quads
    }

    /// How much of its row the sample at a position is.
    #[inline(always)]
    pub(crate) fn share(&self, position: usize) -> f64 {
        share_at(&self.shares, position)
    }

    /// One sum per sample, where there are no [`NodeStats::class_lanes`].
    #[inline(always)]
    pub(crate) fn rows(&self) -> &[Quad] {
        &self.rows[..if self.is_one_hot { 0 } else { self.n_rows * self.n_quads }]
    }

    /// The lane of each class that is present, where the target is one column of classes.
    #[inline(always)]
    pub(crate) fn class_lanes(&self) -> Option<&[u32]> {
        self.is_one_hot.then_some(&self.class_lanes)
    }
}

#[inline(always)]
fn share_at(shares: &[f64], position: usize) -> f64 {
    shares.get(position).copied().unwrap_or(1.0)
}

#[inline(always)]
fn for_each_slot(targets: &Targets, sample: &Sample, mut visit: impl FnMut(usize)) {
    visit(sample.class as usize);
    for output in 1..targets.first_slots.len() {
        visit(targets.first_slots[output] as usize + targets.of_row(sample.row)[output] as usize);
    }
}
