//! What each criterion is. The engine asks the methods below, and never tests for a criterion
//! itself.
//!
//! A new criterion needs an arm in each `match` here. If no [`Loss`] scores its cuts, it also needs
//! one of those, and the compiler then points to the arithmetic in `train/split/criterion`.

use super::Criterion;

/// Peeling this few rows off one by one costs little, so their ties are settled as in scikit-learn.
const SHORT_CHAIN: usize = 16;

/// The formula that gives some rows a *score*, from their weight `w` and their values `v`: the
/// weight of each class, or the weighted sum of each output. A cut's gain in weighted impurity is
/// `score(left) + score(right) - score(both)`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    /// `Σ v² / w`.
    Squares,
    /// `Σ v log v - w log w`.
    Entropy,
    /// `max v`.
    Errors,
    /// `Σ v log(v / w)`. Targets may not be negative.
    Poisson,
}

// The formulas.
impl Criterion {
    /// Whether this measures classes, and not numbers.
    pub fn classifies(self) -> bool {
        match self {
            Self::Gini | Self::Entropy | Self::GainRatio | Self::Misclassification => true,
            Self::SquaredError | Self::AbsoluteError | Self::Poisson => false,
        }
    }

    /// What scores a cut. Where the criterion is not [additive](Self::is_additive), this only
    /// orders levels.
    #[inline(always)]
    pub(crate) fn loss(self) -> Loss {
        match self {
            Self::Gini | Self::SquaredError | Self::AbsoluteError => Loss::Squares,
            Self::Entropy | Self::GainRatio => Loss::Entropy,
            Self::Misclassification => Loss::Errors,
            Self::Poisson => Loss::Poisson,
        }
    }

    /// The impurity of class shares. A criterion of numbers falls back on the entropy.
    #[inline]
    pub(crate) fn impurity(self, shares: impl Iterator<Item = f64>) -> f64 {
        match self {
            Self::Gini => shares.map(|p| p * (1.0 - p)).sum(),
            Self::Misclassification => 1.0 - shares.fold(0.0, f64::max),
            Self::Entropy
            | Self::GainRatio
            | Self::SquaredError
            | Self::AbsoluteError
            | Self::Poisson => 0.0 - shares.map(x_log2_x).sum::<f64>(),
        }
    }

    /// What a number `y` adds to the impurity of rows that have this mean.
    #[inline]
    pub(crate) fn deviance(self, y: f64, mean: f64) -> f64 {
        match self.loss() {
            Loss::Poisson => half_poisson_deviance(y, mean),
            Loss::Squares | Loss::Entropy | Loss::Errors => (y - mean) * (y - mean),
        }
    }

    /// What pruning counts against a `guess` at a held-out `y`. `None` stands for the target's
    /// usual loss: a wrong class, or the squared error.
    pub(crate) fn held_out_loss(self) -> Option<fn(f64, f64) -> f64> {
        match self {
            Self::Gini | Self::Entropy | Self::GainRatio | Self::Misclassification => None,
            Self::SquaredError => None,
            Self::AbsoluteError => Some(|y, guess| (y - guess).abs()),
            Self::Poisson => {
                Some(|y, guess| half_poisson_deviance(y, guess.max(f64::MIN_POSITIVE)))
            }
        }
    }
}

// What sets some criteria apart.
impl Criterion {
    /// Whether the impurity is a variance, of numbers or of classes as 0/1 targets. Only such gains
    /// can be bounded, which the fast searches rely on.
    #[inline(always)]
    pub(crate) fn is_variance(self) -> bool {
        matches!(self, Self::Gini | Self::SquaredError)
    }

    /// Whether the impurity is in the square of the target's unit.
    #[inline(always)]
    pub(crate) fn squares_the_unit(self) -> bool {
        self == Self::SquaredError
    }

    /// Whether sums over rows determine a node's value and impurity. Medians do not add up.
    #[inline(always)]
    pub(crate) fn is_additive(self) -> bool {
        self != Self::AbsoluteError
    }

    /// Whether columns compete by their gain over their split information.
    #[inline(always)]
    pub(crate) fn ranks_by_ratio(self) -> bool {
        self == Self::GainRatio
    }

    /// The criterion that chooses if no cut of this many rows gains anything, which is common under
    /// a flat criterion. The first cut would peel off one row, again and again.
    #[inline(always)]
    pub(crate) fn tie_breaker(self, n_rows: usize) -> Option<Self> {
        match self {
            Self::Misclassification => Some(Self::Gini),
            Self::AbsoluteError => (n_rows > SHORT_CHAIN).then_some(Self::SquaredError),
            Self::Gini | Self::Entropy | Self::GainRatio => None,
            Self::SquaredError | Self::Poisson => None,
        }
    }
}

/// `x log2 x`, and 0 at 0. Logarithms come from `libm`, so every platform gets the same bits.
#[inline]
pub(crate) fn x_log2_x(x: f64) -> f64 {
    if x > 0.0 { x * libm::log2(x) } else { 0.0 }
}

fn half_poisson_deviance(y: f64, mean: f64) -> f64 {
    // Rounding can take it below 0 where the two are nearly equal.
    if y > 0.0 { (y * libm::log(y / mean) - (y - mean)).max(0.0) } else { mean }
}
