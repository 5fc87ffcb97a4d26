//! What the standard algorithm, ID3, C4.5 and CART each are.
//!
//! Most of what the textbooks describe is an ordinary setting: a criterion, a kind of branching, a
//! missing-value policy and a way to prune. An [`Algorithm`] is the rest: the small rules that it
//! takes to grow the same tree as a reference program. The engine asks the methods below, and never
//! tests for an algorithm itself.
//!
//! | | Standard | ID3 | C4.5 | CART |
//! |---|---|---|---|---|
//! | Reference | scikit-learn | Weka's Id3 | Weka's J48 | rpart |
//! | Of equal columns | a random one wins | the first | the first | the first |
//! | A split that gains nothing | is made | is not | is not | is not |
//! | A node's size is its | rows | rows | weight | rows |
//! | A number goes left if | `<=` midpoint | `<=` midpoint | `<=` a training value | `<` midpoint |

use super::Algorithm;

/// Weka's tolerance on weights, and on gains per unit of weight. It also absorbs the rounding of
/// fractional row counts under every algorithm.
pub(crate) const C45_EPSILON: f64 = 1e-6;

/// The share of a node's weighted impurity that the standard algorithm takes for rounding.
pub(crate) const STANDARD_TOLERANCE: f64 = 1e-11;

/// Where a threshold lies between the two values beside a cut.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ThresholdRule {
    /// At their midpoint.
    Midpoint,
    /// Just below it, so that `x <= threshold` means `x < midpoint`.
    BelowMidpoint,
    /// At the largest value, among all the training rows, that is not above it.
    TrainingValue,
}

/// How columns compete under the gain ratio, where only those of at least average gain may win.
pub(crate) struct RatioRules {
    /// A categorical or binned column with this many levels stays out of the average, unless all
    /// do.
    pub many_levels: f64,
    /// How far below the average a gain may be.
    pub slack: f64,
    /// Weighted split information below this gives a ratio of 0.
    pub least_information: f64,
    /// The winning ratio must exceed this.
    pub least_ratio: f64,
    /// A later ratio must be this much higher to replace an earlier one.
    pub margin: f64,
}

// The training data.
impl Algorithm {
    /// Whether the limits on a node's size count its weight, and not its rows. Weights are then
    /// rescaled to average 1.
    #[inline(always)]
    pub(crate) fn counts_weight_as_rows(self) -> bool {
        self == Self::C45
    }

    /// Whether, under surrogates, a row that lacks every column is left out.
    #[inline(always)]
    pub(crate) fn drops_blank_rows(self) -> bool {
        self == Self::Cart
    }

    /// Whether quantile bins replace MDL's, if those leave no column that varies.
    #[inline(always)]
    pub(crate) fn falls_back_to_quantile_bins(self) -> bool {
        self == Self::Id3
    }
}

// The cuts of one column.
impl Algorithm {
    #[inline(always)]
    pub(crate) fn threshold_rule(self) -> ThresholdRule {
        match self {
            Self::Standard | Self::Id3 => ThresholdRule::Midpoint,
            Self::C45 => ThresholdRule::TrainingValue,
            Self::Cart => ThresholdRule::BelowMidpoint,
        }
    }

    /// Whether each side of a numeric cut needs a tenth of the weight per class (but at most 25),
    /// and an entropy gain pays for the bits that it takes to name the cut.
    #[inline(always)]
    pub(crate) fn restrains_numeric_cuts(self) -> bool {
        self == Self::C45
    }

    /// With three or more classes, every way to make two groups of up to this many levels is tried.
    #[inline(always)]
    pub(crate) fn most_subset_levels(self) -> usize {
        if self == Self::Cart { 12 } else { 7 }
    }

    /// Whether those classes are the declared ones, and not only the ones at the node.
    #[inline(always)]
    pub(crate) fn counts_declared_classes(self) -> bool {
        self == Self::Cart
    }

    /// Whether a multiway split needs only two branches that are large enough, and not all that
    /// have rows.
    #[inline(always)]
    pub(crate) fn allows_small_branches(self) -> bool {
        self == Self::C45
    }
}

// The choice among columns.
impl Algorithm {
    /// Whether the drawn columns are tried in the table's order, so that the first wins a tie.
    #[inline(always)]
    pub(crate) fn sorts_features(self) -> bool {
        self != Self::Standard
    }

    /// How much more a later cut must gain to replace an earlier one, at a node of this weight and
    /// weighted impurity.
    #[inline(always)]
    pub(crate) fn tolerance(self, weight: f64, impurity: f64) -> f64 {
        match self {
            Self::Standard => STANDARD_TOLERANCE * impurity,
            Self::Id3 => 1e-9 * weight,
            Self::C45 => C45_EPSILON * weight,
            Self::Cart => 1e-9 * impurity,
        }
    }

    /// What any cut of such a node must gain more than.
    #[inline(always)]
    pub(crate) fn least_gain(self, weight: f64, impurity: f64) -> f64 {
        match self {
            Self::Standard => f64::NEG_INFINITY,
            Self::Id3 => 1e-6 * weight,
            Self::C45 | Self::Cart => self.tolerance(weight, impurity),
        }
    }

    /// Whether a multiway split that gains nothing still counts in the gain ratio's average.
    #[inline(always)]
    pub(crate) fn averages_gainless_splits(self) -> bool {
        self == Self::C45
    }

    /// The gain ratio's rules at a node of this weight and [tolerance](Self::tolerance).
    #[inline(always)]
    pub(crate) fn ratio_rules(self, root_rows: usize, weight: f64, tolerance: f64) -> RatioRules {
        match self {
            Self::C45 => RatioRules {
                many_levels: 0.3 * root_rows as f64 - C45_EPSILON,
                slack: 1e-3 * weight,
                least_information: C45_EPSILON,
                least_ratio: C45_EPSILON,
                margin: C45_EPSILON,
            },
            Self::Standard | Self::Id3 | Self::Cart => RatioRules {
                many_levels: f64::INFINITY,
                slack: tolerance,
                least_information: f64::MIN_POSITIVE,
                least_ratio: f64::NEG_INFINITY,
                margin: 1e-11,
            },
        }
    }
}

// The tree.
impl Algorithm {
    /// A node with less risk than this is a leaf, as though it were pure.
    #[inline(always)]
    pub(crate) fn least_risk(self) -> Option<f64> {
        (self == Self::C45).then_some(C45_EPSILON)
    }

    /// A row that is spread over the branches skips those with no greater share than this.
    #[inline(always)]
    pub(crate) fn negligible_share(self) -> f64 {
        if self == Self::C45 { C45_EPSILON } else { 0.0 }
    }

    /// Whether subtrees that save no training errors are removed, with or without pruning.
    #[inline(always)]
    pub(crate) fn collapses(self) -> bool {
        self == Self::C45
    }

    /// Whether every rule on this page is the standard one, which a fast path may then build in.
    #[inline(always)]
    pub(crate) fn is_standard(self) -> bool {
        self == Self::Standard
    }
}
