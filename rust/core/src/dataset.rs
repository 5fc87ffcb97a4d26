//! Training data as the caller gives it: a table, its targets and its weights.

use std::sync::Arc;

use crate::error::{Error, InputProblem, Result, SettingProblem, require};
use crate::memory::collect;
use crate::schema::Schema;
use crate::table::{Order, Table};

/// The most rows that a training table may have.
pub const MAX_ROWS: usize = 1 << 30;

/// A table with its targets.
#[derive(Clone, Copy, Debug)]
pub struct Labelled<'a> {
    /// The encoded cells.
    pub table: Table<'a>,
    /// Row by row, each output's number or class position.
    pub targets: &'a [f64],
}

impl Labelled<'_> {
    /// Refuses shapes that do not fit the schema, and targets that it cannot hold.
    pub(crate) fn check(&self, schema: &Schema) -> Result<()> {
        let (n_rows, n_outputs) = (self.table.n_rows(), schema.target.n_outputs());
        let refuse = |problem: InputProblem| Err(Error::Input(problem));
        if !(1..=MAX_ROWS).contains(&n_rows) {
            return Err(Error::input(format!(
                "The table has {n_rows} rows; it needs 1 to {MAX_ROWS}"
            )));
        }
        schema.check_columns(self.table.n_columns())?;
        if self.targets.len() != n_rows * n_outputs {
            let n_targets = self.targets.len() / n_outputs;
            return refuse(InputProblem::TargetCount { n_rows, n_targets });
        }
        if let Some(at) = self.targets.iter().position(|y| y.is_nan() || y.abs() > 1e300) {
            return refuse(InputProblem::TargetOutOfRange { row: at / n_outputs });
        }
        for (output, (_, classes)) in schema.target.classes().enumerate() {
            let is_class = |y: f64| f64::from(y as u32) == y && y < classes.labels.len() as f64;
            if let Some(row) =
                self.targets[output..].iter().step_by(n_outputs).position(|&y| !is_class(y))
            {
                return refuse(InputProblem::TargetNotAClass { row });
            }
        }
        Ok(())
    }
}

/// What a model is trained on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dataset<'a> {
    /// What the columns and targets mean.
    pub schema: Arc<Schema>,
    /// The training rows.
    pub rows: Labelled<'a>,
    /// One weight per row. In the ordinary bootstrap, these are the probabilities of the draw.
    pub weights: Option<&'a [f64]>,
    /// Each row's group, as a number below that of the rows. A bootstrap draws whole groups, and
    /// pruning holds whole groups out.
    pub groups: Option<&'a [u32]>,
    /// Rows for reduced-error pruning, in place of a held-out share.
    pub validation: Option<Labelled<'a>>,
}

impl<'a> Dataset<'a> {
    /// Unweighted rows, with no groups or validation set. Assign those fields to add them.
    ///
    /// `targets` holds, row by row, each output's number or class position. [`fit`](crate::fit)
    /// checks that all the parts agree.
    pub fn new(schema: impl Into<Arc<Schema>>, table: Table<'a>, targets: &'a [f64]) -> Self {
        Self {
            schema: schema.into(),
            rows: Labelled { table, targets },
            weights: None,
            groups: None,
            validation: None,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.schema.check()?;
        if self.rows.table.is_sparse() && self.rows.table.order() == Order::Rows {
            return Err(Error::input("A sparse training table must be stored by columns"));
        }
        if let Some(groups) = self.groups {
            count_groups(groups, self.rows.table.n_rows())?;
        }
        [Some(self.rows), self.validation].iter().flatten().try_for_each(|r| r.check(&self.schema))
    }
}

/// One more than the highest group. Refuses groups that do not fit a table of so many rows.
pub(crate) fn count_groups(groups: &[u32], n_rows: usize) -> Result<usize> {
    let n_groups = groups.iter().max().map_or(0, |&highest| highest as usize + 1);
    let fits = groups.len() == n_rows && n_groups <= n_rows;
    require(fits, "groups", "must give each row a number below that of the rows")?;
    Ok(n_groups)
}

/// Row weights, divided by `unit`. There are no values if all are 1.
pub(crate) struct Weights {
    pub values: Vec<f64>,
    pub unit: f64,
}

impl Weights {
    pub fn new(weights: Option<&[f64]>, n_rows: usize) -> Result<Self> {
        let Some(weights) = weights else { return Ok(Self { values: Vec::new(), unit: 1.0 }) };
        let refuse = |problem: SettingProblem| Err(Error::Setting { name: "weights", problem });
        if weights.len() != n_rows {
            return refuse(SettingProblem::WeightCount { n_weights: weights.len(), n_rows });
        }
        if let Some(row) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight))
        {
            let weight = weights[row];
            return refuse(SettingProblem::Other(format!(
                "is {weight} at row {row}. Weights must be finite, not negative"
            )));
        }
        match weights.iter().sum::<f64>() {
            0.0 => {
                return refuse("is zero for all rows. Give at least one a positive weight".into());
            }
            f64::INFINITY => return refuse("sums to infinity. Divide it by a constant".into()),
            _ => {}
        }
        let unit = safe_scale(weights);
        Ok(Self { values: collect(weights.iter().map(|weight| weight / unit))?, unit })
    }

    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        self.values.get(row).copied().unwrap_or(1.0)
    }

    /// Makes the positive weights average 1, for rules that count weight as rows.
    pub fn rescale_to_rows(&mut self) {
        let n_positive = self.values.iter().filter(|&&weight| weight > 0.0).count();
        let mean = self.values.iter().sum::<f64>() / n_positive as f64;
        self.values.iter_mut().for_each(|weight| *weight /= mean);
        self.unit = 1.0;
    }
}

/// The power of two, nearest to 1, that brings the largest value within 2^±64. Dividing by a power
/// of two is exact, so it changes no split.
pub(crate) fn safe_scale(values: &[f64]) -> f64 {
    let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let exponent = libm::frexp(largest).1;
    libm::ldexp(1.0, exponent - exponent.clamp(-64, 64))
}
