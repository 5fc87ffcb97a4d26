//! Conformal prediction intervals, from the errors of the rows that trees left out.

use std::sync::Arc;

use super::Pace;
use super::spread::Spread;
use crate::dataset::Weights;
use crate::error::{Error, InputProblem, Result, require};
use crate::memory::{ensure_len, gather};
use crate::model::Model;
use crate::model::intervals::{Intervals, Residual};
use crate::parallel::Runner;
use crate::table::Table;

#[derive(Default)]
struct IntervalScratch {
    /// One tree's prediction of each row.
    own: Vec<f64>,
    sums: Vec<f64>,
    spreads: Vec<Spread>,
}

impl Model {
    /// The same forest, able to [predict intervals](Model::predict_interval).
    ///
    /// `predictions` and `spreads` are those of its [`OutOfBag`](crate::OutOfBag), and `targets`
    /// and `weights` those of the same rows. Coverage is then a share of the weight. The model and
    /// its file keep a summary of at most 6 kB, which a change of voting or calibration drops.
    ///
    /// # Errors
    /// [`Error::Setting`] unless the model predicts one number, or for unusable weights.
    /// [`Error::Input`] if the lengths differ, or a row that has a prediction is not finite.
    pub fn with_intervals(
        &self,
        predictions: &[f64],
        spreads: &[f64],
        targets: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<Self> {
        require(self.predicts_one_number(), "with_intervals", "needs one numeric target")?;
        let (n_rows, scale) = (targets.len(), self.target_scale());
        if predictions.len() != n_rows || spreads.len() != n_rows {
            return Err(Error::input("Intervals need a prediction and a spread for each target"));
        }
        let weights = Weights::new(weights, n_rows)?;
        let residual = |row: usize| {
            let (target, mut prediction) = (targets[row], [predictions[row]]);
            self.calibrate(&mut prediction);
            let error = target / scale - prediction[0] / scale;
            Residual { target, error, spread: spreads[row] / scale, weight: weights.get(row) }
        };
        let counts = |&row: &usize| weights.get(row) > 0.0 && !predictions[row].is_nan();
        let rows = gather((0..n_rows).filter(counts).map(residual), n_rows)?;
        let is_sound = |row: &Residual| (row.error + row.spread).is_finite() && row.spread >= 0.0;
        if !rows.iter().all(is_sound) {
            return Err(Error::input("Intervals need finite numbers, and no negative spread"));
        }
        Ok(Self { intervals: Some(Arc::new(Intervals::new(&rows)?)), ..self.clone() })
    }

    /// Whether the model can predict intervals.
    pub fn has_intervals(&self) -> bool {
        self.intervals.is_some()
    }

    /// Row by row, a lower and an upper bound, between which about `coverage` of new targets lie.
    ///
    /// Each bound is missed as often as the other, but neither passes the prediction. They lie
    /// further apart where the trees disagree. Both are infinite if fewer than
    /// `(1 + coverage) / (1 - coverage)` rows were scored.
    ///
    /// ```
    /// use forestrs_core::*;
    ///
    /// let x: Vec<f64> = (0..200).map(f64::from).collect();
    /// let y: Vec<f64> = x.iter().map(|x| x + 10.0 * (x * x).sin()).collect();
    /// let table = Table::dense(Cells::F64(&x), 1, Order::Rows)?;
    /// let data = Dataset::new(Schema::unnamed([Kind::Number], Target::Numbers(1)), table, &y);
    /// let (mut tree, runner) = (TreeSettings::default(), &mut Runner::default());
    /// tree.criterion = Criterion::SquaredError;
    /// let forest = ForestSettings::bagged(100, 0);
    /// let model = fit(&data, &tree, &forest, runner)?.model;
    ///
    /// let rows = Population { n_rows: 200, weights: None, groups: None, classes: None };
    /// let bags = Sampler::new(Bootstrap::default(), rows)?.bags(&forest.seeds, runner)?;
    /// let scored = model.out_of_bag(data.rows, &bags, false, runner)?;
    /// let model = model.with_intervals(&scored.predictions, &scored.spreads, &y, None)?;
    /// let row = Table::dense(Cells::F64(&[99.5]), 1, Order::Rows)?;
    /// let bounds = model.predict_interval(row, 0.9, runner)?;
    /// assert!(bounds[0] < 99.5 && 99.5 < bounds[1] && bounds[1] - bounds[0] < 50.0);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InputProblem::NoIntervals`] unless the model came from [`Model::with_intervals`],
    /// [`Error::Setting`] unless `coverage` is between 0 and 1, and those of [`Model::predict`].
    pub fn predict_interval(
        &self,
        table: Table<'_>,
        coverage: f64,
        runner: &mut Runner<'_>,
    ) -> Result<Vec<f64>> {
        let intervals = self.intervals.as_ref().ok_or(Error::Input(InputProblem::NoIntervals))?;
        let is_share = coverage > 0.0 && coverage < 1.0;
        require(is_share, "coverage", "must be above 0 and below 1, such as 0.9 for 90%")?;
        let (reach, scale) = (intervals.reach(coverage), self.target_scale());
        // A sum of all the trees rounds otherwise than those out of bag did.
        let rounding = self.trees.len() as f64 * f64::EPSILON;
        let bounds = |prediction: f64, spread: &Spread| {
            let Some(reach) = reach else { return [f64::NEG_INFINITY, f64::INFINITY] };
            let width = intervals.width(spread.deviation());
            let [below, above] = reach.map(|own| own * width * scale + rounding * prediction.abs());
            intervals.limited([prediction - below, prediction + above], prediction)
        };
        let (pace, total) = (Pace::of_walks(self, table, 40.0), self.total_weight());
        self.map_rows(table, 2, pace, runner, |scratch: &mut IntervalScratch, block, out, job| {
            let own = ensure_len(&mut scratch.own, block.n_rows())?;
            let sums = ensure_len(&mut scratch.sums, block.n_rows())?;
            let spreads = ensure_len(&mut scratch.spreads, block.n_rows())?;
            sums.fill(0.0);
            spreads.fill(Spread::default());
            block.for_each_group(self, job, |block, trees, rows| {
                for tree in trees {
                    own.fill(0.0);
                    block.add_trees(self, tree..tree + 1, rows, |_| 1.0, own, job)?;
                    let (weight, per_scale) = (self.tree_weight(tree), scale.recip());
                    for ((own, sum), spread) in own.iter().zip(&mut *sums).zip(&mut *spreads) {
                        *sum += weight * own;
                        spread.add(own * per_scale, weight);
                    }
                }
                Ok(())
            })?;
            sums.iter_mut().for_each(|sum| *sum /= total);
            self.calibrate(sums);
            for ((out, &prediction), spread) in
                out.as_chunks_mut().0.iter_mut().zip(&*sums).zip(spreads)
            {
                *out = bounds(prediction, spread);
            }
            Ok(())
        })
    }
}
