//! Column names, kinds, levels and classes: what turns a raw value into a table cell.

mod encoder;
mod feature;
mod levels;
mod target;
mod texts;
mod unseen;
mod value;

pub use encoder::ColumnEncoder;
pub use feature::{Feature, Kind};
pub use levels::Levels;
pub use target::{Classes, Target};
pub use unseen::Unseen;
pub use value::{Label, Value};

use serde::{Deserialize, Serialize};

use crate::error::{ColumnProblem, Error, InputProblem, Result};

/// The most columns, outputs or classes that a model may have.
pub const MAX_COLUMNS: usize = 1 << 30;

/// The columns and the target of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// The input columns, in table order.
    pub features: Vec<Feature>,
    /// Whether the names came from the user, so that tables are matched by them.
    pub named: bool,
    /// What is predicted.
    pub target: Target,
    /// The name of the target column, if it had one.
    pub target_name: Option<String>,
}

impl Schema {
    /// Named columns.
    pub fn new(features: Vec<Feature>, target: Target) -> Self {
        Self { features, named: true, target, target_name: None }
    }

    /// Columns known by position, and shown as `x0`, `x1` and so on.
    pub fn unnamed(kinds: impl IntoIterator<Item = Kind>, target: Target) -> Self {
        let features =
            kinds.into_iter().enumerate().map(|(at, kind)| Feature::new(format!("x{at}"), kind));
        Self { named: false, ..Self::new(features.collect(), target) }
    }

    /// Encodes a record of named values as a table row. The names may come in any order, and extra
    /// ones are ignored.
    ///
    /// # Errors
    /// [`ColumnProblem::Lacking`] if the record has no entry for a column, and those of
    /// [`Feature::encode`].
    pub fn encode(&self, record: &[(&str, Value<'_>)]) -> Result<Vec<f64>> {
        let cell = |(position, feature): (usize, &Feature)| {
            // Records usually list the columns in order, so look there first.
            let mut entries = record.get(position).into_iter().chain(record);
            match entries.find(|(name, _)| *name == feature.name) {
                Some(&(_, value)) => feature.encode(value),
                None if feature.is_left_out() => Ok(f64::NAN),
                None => Err(feature.error(ColumnProblem::Lacking)),
            }
        };
        self.features.iter().enumerate().map(cell).collect()
    }

    /// Checks the width of a table or record.
    ///
    /// # Errors
    /// [`InputProblem::ColumnCount`] if it is not the schema's.
    pub fn check_columns(&self, n_columns: usize) -> Result<()> {
        match self.features.len() {
            expected if expected == n_columns => Ok(()),
            expected => Err(Error::Input(InputProblem::ColumnCount { found: n_columns, expected })),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let sizes = [self.features.len(), self.target.n_outputs(), self.target.width()];
        if !sizes.iter().all(|size| (1..=MAX_COLUMNS).contains(size)) {
            let problem = format!("A model needs 1 to {MAX_COLUMNS} columns, outputs and classes");
            return Err(Error::input(problem));
        }
        let consistent = |(_, classes): (usize, &Classes)| {
            !classes.labels.is_empty() && classes.labels.len() == classes.ranks.len()
        };
        if !self.target.classes().all(consistent) {
            return Err(Error::input("Each output needs classes, and a rank for each"));
        }
        self.features.iter().try_for_each(Feature::check)
    }
}
