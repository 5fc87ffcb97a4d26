//! What a tree remembers of the training rows at a node.

use smallvec::SmallVec;

use crate::settings::Criterion;
use crate::settings::criterion::x_log2_x;

/// A sparse prediction: `(slot, value)` pairs in slot order. See [`crate::Target`] for slots.
pub type Slots = SmallVec<(u32, f64), 2>;

/// The training rows at a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// Their total weight.
    pub weight: f64,
    /// Their count. A fractional row counts as its fraction.
    pub rows: f64,
    /// Their impurity, which [`Measure::unscaled`] puts in the user's units.
    pub impurity: f64,
    /// The class shares, or the mean or median of each output.
    pub value: Slots,
}

impl Summary {
    /// Adds `factor` times the value to a dense prediction.
    #[inline]
    pub fn add_to(&self, prediction: &mut [f64], factor: f64) {
        for &(slot, value) in &self.value {
            prediction[slot as usize] += factor * value;
        }
    }

    /// The summary of a branch that no training row took. It predicts as its parent does.
    pub(crate) fn empty_child(&self) -> Self {
        Self { value: self.value.clone(), ..Self::default() }
    }

    pub(crate) fn largest_share(&self) -> f64 {
        self.value.iter().fold(0.0, |largest, &(_, share)| share.max(largest))
    }
}

/// How a tree measures impurity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    /// The impurity.
    pub criterion: Criterion,
    /// The number of outputs, over which it is averaged.
    pub n_outputs: usize,
    /// A power of two that divides the targets, so that their squares neither overflow nor
    /// vanish. It is 1 for targets of any ordinary size.
    pub target_scale: f64,
}

impl Measure {
    /// A [`Summary::impurity`] in the user's units.
    pub fn unscaled(&self, impurity: f64) -> f64 {
        let once = impurity * self.target_scale;
        if self.criterion.squares_the_unit() { once * self.target_scale } else { once }
    }

    /// Converts a limit on impurity to the unit of [`Summary::impurity`].
    pub(crate) fn scaled(&self, impurity: f64) -> f64 {
        let once = impurity / self.target_scale;
        if self.criterion.squares_the_unit() { once / self.target_scale } else { once }
    }

    /// What pruning counts against a leaf: its misclassified weight, or else its weighted impurity.
    #[inline]
    pub(crate) fn risk(&self, leaf: &Summary) -> f64 {
        match self.criterion.classifies() && self.n_outputs == 1 {
            true => leaf.weight * (1.0 - leaf.largest_share()),
            false => leaf.weight * leaf.impurity,
        }
    }

    /// The impurity of class shares.
    #[inline]
    pub fn of_classes(&self, shares: &[(u32, f64)]) -> f64 {
        let shares = shares.iter().map(|&(_, share)| share);
        self.criterion.impurity(shares) / self.n_outputs as f64
    }

    /// The impurity of a leaf with this value, unless it stores another.
    #[inline(always)]
    pub(crate) fn implied(&self, value: &[(u32, f64)]) -> f64 {
        if value.len() > 1 && self.criterion.classifies() { self.of_classes(value) } else { 0.0 }
    }

    /// The summary of all the rows of `children`. Medians cannot be merged, so trees that use them
    /// store every summary.
    pub(crate) fn merge(&self, children: &[Summary]) -> Summary {
        let weight: f64 = children.iter().map(|child| child.weight).sum();
        let weighed = || children.iter().filter(|child| child.weight > 0.0);
        let mut value: Slots = weighed()
            .flat_map(|child| {
                child.value.iter().map(|&(slot, v)| (slot, child.weight / weight * v))
            })
            .collect();
        value.sort_by_key(|&(slot, _)| slot);
        value.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0.0 };
            same
        });
        let impurity = if self.criterion.classifies() {
            self.of_classes(&value)
        } else {
            let around_parent = |child: &Summary| {
                let pairs = child.value.iter().zip(&value);
                let shift: f64 = pairs.map(|(own, mean)| self.deviance(own.1, mean.1)).sum();
                child.weight / weight * (child.impurity + shift / self.n_outputs as f64)
            };
            weighed().map(around_parent).sum()
        };
        Summary { weight, rows: children.iter().map(|child| child.rows).sum(), impurity, value }
    }

    fn deviance(&self, y: f64, mean: f64) -> f64 {
        self.criterion.deviance(y / self.target_scale, mean / self.target_scale)
    }
}

/// The entropy in bits of parts with these weights.
pub fn entropy(parts: impl Iterator<Item = f64> + Clone) -> f64 {
    let total: f64 = parts.clone().sum();
    0.0 - parts.map(|part| x_log2_x(part / total)).sum::<f64>()
}
