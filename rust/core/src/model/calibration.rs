//! A correction that a model applies to the average of its trees.

use serde::{Deserialize, Serialize};

use super::Model;
use crate::error::{Result, require};
use crate::schema::Target;

/// A function from the trees' averaged slots to a model's prediction. All its numbers are finite.
// The model file stores a variant by its position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Calibration {
    /// For a number `x`: `intercept + slope * x`, held between `low` and `high`.
    Line {
        /// What an average of 0 becomes, before the bounds apply.
        intercept: f64,
        /// Not negative, so that predictions keep their order.
        slope: f64,
        /// The lowest prediction.
        low: f64,
        /// The highest prediction.
        high: f64,
    },
    /// For each class's probability `p`: `factor * (p + floor)^exponent`, scaled to sum to 1.
    Power {
        /// Positive. Above 1 it makes predictions surer, and below 1 less sure.
        exponent: f64,
        /// Not negative. It leaves a chance to a class that no tree predicts.
        floor: f64,
        /// A positive number for each class.
        factors: Vec<f64>,
    },
}

impl Calibration {
    fn check(&self, target: &Target) -> Result<()> {
        let needs = |holds, problem: &str| require(holds, "calibration", problem);
        let is_positive = |number: f64| number > 0.0 && number.is_finite();
        let is_not_negative = |number: f64| number >= 0.0 && number.is_finite();
        needs(target.n_outputs() == 1, "needs a model of one target column")?;
        match *self {
            Self::Line { intercept, slope, low, high } => {
                needs(!target.classifies(), "by a line needs a regressor")?;
                needs(intercept.is_finite(), "needs a finite intercept")?;
                needs(is_not_negative(slope), "needs a finite slope that is not negative")?;
                let are_bounds = low.is_finite() && high.is_finite() && low <= high;
                needs(are_bounds, "needs finite bounds, with low at most high")
            }
            Self::Power { exponent, floor, ref factors } => {
                needs(target.classifies(), "by a power needs a classifier")?;
                needs(is_positive(exponent), "needs a finite, positive exponent")?;
                needs(is_not_negative(floor), "needs a finite floor that is not negative")?;
                needs(factors.len() == target.width(), "needs one factor for each class")?;
                needs(factors.iter().copied().all(is_positive), "needs finite, positive factors")
            }
        }
    }

    fn apply(&self, slots: &mut [f64]) {
        match *self {
            Self::Line { intercept, slope, low, high } => {
                slots.iter_mut().for_each(|x| *x = (intercept + slope * *x).clamp(low, high));
            }
            Self::Power { exponent, floor, ref factors } => {
                let rows = slots.chunks_exact_mut(factors.len());
                for row in rows.filter(|row| !row.iter().any(|share| share.is_nan())) {
                    raise(row, exponent, floor, factors);
                }
            }
        }
    }
}

/// Applies [`Calibration::Power`] to one row. Before each step that could overflow, or leave only
/// zeros, the row is scaled so that its largest number is 1.
fn raise(row: &mut [f64], exponent: f64, floor: f64, factors: &[f64]) {
    let largest = |row: &[f64]| row.iter().copied().fold(0.0, f64::max);
    let top = largest(row) + floor;
    let power = |base: f64| if base < top { libm::pow(base / top, exponent) } else { 1.0 };
    // Of many classes, most have no share.
    let mut of_none = None;
    for (share, factor) in row.iter_mut().zip(factors) {
        *share = match *share > 0.0 {
            true => factor * power(*share + floor),
            false => factor * *of_none.get_or_insert_with(|| power(0.0 + floor)),
        };
    }
    let top = largest(row);
    row.iter_mut().for_each(|share| *share /= top);
    let total: f64 = row.iter().sum();
    row.iter_mut().for_each(|share| *share /= total);
}

impl Model {
    /// The same trees, with another correction of their average. `None` predicts the average itself.
    ///
    /// Predictions and partial dependence are calibrated, and a [`Threshold`](crate::Threshold)
    /// applies afterwards. Quantiles, importances, out-of-bag results, an
    /// [`Explainer`](crate::Explainer) and [single trees](Model::tree) are those of the trees alone.
    /// Any [intervals](Model::with_intervals) are dropped.
    ///
    /// ```
    /// use forestrs_core::*;
    ///
    /// let table = Table::dense(Cells::F64(&[0.0, 1.0]), 1, Order::Rows)?;
    /// let schema = Schema::unnamed([Kind::Number], Target::Numbers(1));
    /// let (mut tree, runner) = (TreeSettings::default(), &mut Runner::default());
    /// tree.criterion = Criterion::SquaredError;
    /// let data = Dataset::new(schema, table, &[10.0, 20.0]);
    /// let model = fit(&data, &tree, &ForestSettings::single_tree(0), runner)?.model;
    ///
    /// let line = Calibration::Line { intercept: -3.0, slope: 1.5, low: 10.0, high: 20.0 };
    /// assert_eq!(model.with_calibration(Some(line))?.predict(table, runner)?, [12.0, 20.0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Setting`](crate::Error::Setting) unless the model has one output, the form suits its
    /// target, and each number is in its range.
    pub fn with_calibration(&self, calibration: Option<Calibration>) -> Result<Self> {
        calibration.iter().try_for_each(|own| own.check(&self.schema.target))?;
        Ok(Self { calibration, intervals: None, ..self.clone() })
    }

    /// The correction that [`Model::with_calibration`] set, if any.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.calibration.as_ref()
    }

    /// Turns rows of the trees' averaged slots, such as those of [`Model::out_of_bag`], into
    /// predictions. A row with a NaN stays as it is.
    #[inline]
    pub fn calibrate(&self, slots: &mut [f64]) {
        if let Some(calibration) = &self.calibration {
            calibration.apply(slots);
        }
    }
}
