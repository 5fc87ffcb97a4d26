//! A small node's targets, in the form that its search adds up.
//!
//! A number, or two classes, lie on one *axis*: Gini ranks cuts just as squared error would with
//! the two classes taken as numbers. That holds wherever only two classes are present, however many
//! the target has. A sample is then a [`Pair`]. Three or more classes are summed one by one.

use std::hint::select_unpredictable;

use crate::train::data::{Sample, Targets};

/// The most rows of a small node.
pub(crate) const SMALL: usize = 64;

/// A weight and a moment, which one instruction can add.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(super) struct Pair(pub [f64; 2]);

pub(super) struct SmallStats {
    len: usize,
    samples: [Sample; SMALL],
    pub weight: f64,
    /// The weighted squared deviation of the targets.
    pub squares: f64,
    /// The weighted impurity of one unit of squares.
    pub unit: f64,
    /// The number of classes present, if there are three or more; 0 on one axis.
    pub n_classes: usize,
    /// On one axis: each row's weight, and its weighted deviation from the mean.
    pub pairs: [Pair; SMALL],
    /// Otherwise: each row's class, numbered from 1 among those present.
    pub classes: [u8; SMALL],
    /// By that number, the class's share of the weight. A `u8` indexes it with no bounds check.
    pub shares: [f64; 256],
    /// Each class's number, while they are being given. All 0 between nodes.
    numbers: Vec<u8>,
}

impl Default for SmallStats {
    fn default() -> Self {
        Self {
            len: 0,
            samples: [Sample::default(); SMALL],
            weight: 0.0,
            squares: 0.0,
            unit: 0.0,
            n_classes: 0,
            pairs: [Pair::default(); SMALL],
            classes: [0; SMALL],
            shares: [0.0; 256],
            numbers: Vec::new(),
        }
    }
}

impl SmallStats {
    #[inline(always)]
    pub fn samples(&self) -> &[Sample] {
        &self.samples[..self.len.min(SMALL)]
    }

    /// Weighs a node, and returns whether it is pure. If it is not, prepares its rows.
    #[inline(always)]
    pub fn load(&mut self, targets: &Targets, samples: &[Sample]) -> bool {
        (self.len, self.n_classes, self.unit) = (samples.len(), 0, 1.0);
        let (first, numbers) = (samples[0], targets.values());
        // Targets are taken as offsets from the first, so a large common part costs no precision. A
        // row's bits are 0 if it has the first's target, and else tell its class from the others.
        let (moment, some, all) = if targets.first_slots.is_empty() {
            let origin = numbers[first.row as usize];
            let (moment, some, _) = self.copy(samples, |sample| {
                let offset = numbers[sample.row as usize] - origin;
                (offset, u32::from(offset != 0.0))
            });
            (moment, some, some)
        } else {
            self.copy(samples, |sample| {
                (f64::from(sample.class as i32 - first.class as i32), sample.class ^ first.class)
            })
        };
        if some == 0 {
            return true;
        }
        // The two agree if the rows that differ from the first are all of one class, or are
        // numbers.
        if some == all {
            self.centre(moment / self.weight);
            if !targets.first_slots.is_empty() {
                // The classes were taken as numbers `step` apart. Gini has them 1 apart, and counts
                // the squares of both.
                let step = f64::from((first.class ^ some) as i32 - first.class as i32);
                self.unit = 2.0 / (step * step);
            }
        } else {
            self.number_classes(targets.width);
        }
        false
    }

    /// Copies the samples, and notes their offsets. `differ` gives a sample's offset from the
    /// first, and its bits.
    ///
    /// Returns the sum of the weighted offsets, the OR of all the bits, and the AND of those that
    /// are not 0.
    #[inline(always)]
    fn copy(
        &mut self,
        samples: &[Sample],
        differ: impl Fn(&Sample) -> (f64, u32),
    ) -> (f64, u32, u32) {
        let (mut weight, mut moment, mut some, mut all) = (0.0, 0.0, 0, !0);
        for ((sample, copy), pair) in samples.iter().zip(&mut self.samples).zip(&mut self.pairs) {
            let (offset, bits) = differ(sample);
            (*copy, pair.0[1]) = (*sample, offset);
            (weight, moment) = (weight + sample.weight, moment + sample.weight * offset);
            (some, all) = (some | bits, all & select_unpredictable(bits == 0, !0, bits));
        }
        self.weight = weight;
        (moment, some, all)
    }

    /// Turns the offsets, which have this mean, into each row's weight and moment.
    #[inline(always)]
    fn centre(&mut self, mean: f64) {
        let mut squares = 0.0;
        for (pair, sample) in self.pairs.iter_mut().zip(&self.samples).take(self.len) {
            let deviation = pair.0[1] - mean;
            *pair = Pair([sample.weight, sample.weight * deviation]);
            squares += pair.0[1] * deviation;
        }
        self.squares = squares;
    }

    /// Numbers the classes in the order in which they appear, and finds their shares.
    #[inline(always)]
    fn number_classes(&mut self, width: usize) {
        self.numbers.resize(width, 0);
        let (samples, numbers) = (&self.samples[..self.len.min(SMALL)], &mut self.numbers[..]);
        let mut n_classes = 0u8;
        for (sample, class) in samples.iter().zip(&mut self.classes) {
            let number = &mut numbers[sample.class as usize];
            self.shares[usize::from(n_classes) + 1] = 0.0;
            n_classes += u8::from(*number == 0);
            *number = select_unpredictable(*number == 0, n_classes, *number);
            *class = *number;
            self.shares[usize::from(*number)] += sample.weight;
        }
        samples.iter().for_each(|sample| numbers[sample.class as usize] = 0);
        (self.n_classes, self.squares) = (n_classes.into(), 0.0);
        for share in &mut self.shares[1..=self.n_classes] {
            let weight = std::mem::replace(share, *share / self.weight);
            self.squares += weight * (1.0 - *share);
        }
    }
}
