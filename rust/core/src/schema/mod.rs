//! Column names, kinds, levels and classes: what turns a raw value into a table cell.

mod levels;
mod target;
mod unseen;
mod value;

pub use levels::Levels;
pub use target::{Classes, Target};
pub use unseen::Unseen;
pub use value::{Label, Value};

use serde::{Deserialize, Serialize};

use crate::error::{ColumnProblem, Error, InputProblem, Result};
use value::Sort;

/// The most columns, outputs or classes that a model may have.
pub const MAX_COLUMNS: usize = 1 << 30;

/// What a column holds. Times are stored as microseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// Real numbers.
    Number,
    /// False and true, as 0 and 1.
    Boolean,
    /// Calendar days. They mix freely with [`Kind::Datetime`].
    Date,
    /// Moments with no time zone.
    Datetime,
    /// Moments with a time zone.
    ZonedDatetime,
    /// Lengths of time.
    Duration,
    /// Levels, with or without an order.
    Categorical(Levels),
}

/// One input column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Feature {
    /// What records call it.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

impl Feature {
    /// A column of this name and kind.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self { name: name.into(), kind }
    }

    /// The levels, if the column is categorical.
    pub fn levels(&self) -> Option<&[Label]> {
        match &self.kind {
            Kind::Categorical(levels) => Some(levels.labels()),
            _ => None,
        }
    }

    /// The levels, if splits may group them in any way. Ordered ones are split as numbers are.
    pub(crate) fn unordered_levels(&self) -> Option<&[Label]> {
        self.levels().filter(|_| !self.is_ordered())
    }

    /// Whether the column is categorical, and its levels run from low to high.
    pub fn is_ordered(&self) -> bool {
        matches!(&self.kind, Kind::Categorical(levels) if levels.is_ordered())
    }

    /// Whether the model never reads the column, which is so if it has no levels.
    pub fn is_left_out(&self) -> bool {
        self.levels().is_some_and(<[_]>::is_empty)
    }

    /// The table cell for a raw value: NaN if it is missing or an unseen level.
    #[inline(always)]
    pub fn encode(&self, value: Value<'_>) -> Result<f64> {
        let (Some(given), Some(expected)) = (value.sort(), self.sort()) else {
            return Ok(f64::NAN);
        };
        if given != expected {
            return Err(self.mismatch(given, expected));
        }
        Ok(match &self.kind {
            Kind::Categorical(levels) => levels.position(value)?.map_or(f64::NAN, |at| at as f64),
            _ => value.number(),
        })
    }

    #[cold]
    fn mismatch(&self, given: Sort, expected: Sort) -> Error {
        let problem = match &self.kind {
            Kind::Categorical(levels) if levels.are_intervals() => format!(
                "held intervals in training, but now holds {given}. Cut it into the same intervals"
            ),
            _ => format!(
                "held {expected} in training, but now holds {given}. Convert it to {expected}"
            ),
        };
        self.error(ColumnProblem::Other(problem))
    }

    /// `None` for a categorical column without levels, which accepts anything.
    #[inline]
    fn sort(&self) -> Option<Sort> {
        match &self.kind {
            Kind::Number | Kind::Boolean => Some(Sort::Numbers),
            Kind::Date | Kind::Datetime => Some(Sort::Datetimes),
            Kind::ZonedDatetime => Some(Sort::ZonedDatetimes),
            Kind::Duration => Some(Sort::Durations),
            Kind::Categorical(levels) => levels.labels().first()?.value().sort(),
        }
    }

    /// Refuses an infinite cell, a level that does not exist, and a gap unless `gaps_allowed`.
    #[inline]
    pub(crate) fn check_cell(&self, row: usize, cell: f64, gaps_allowed: bool) -> Result<()> {
        let is_level =
            |levels: &[Label]| (cell as usize) < levels.len() && cell as u32 as f64 == cell;
        let problem = if cell.is_nan() {
            if gaps_allowed || self.is_left_out() {
                return Ok(());
            }
            ColumnProblem::Missing { row }
        } else if cell.is_infinite() {
            ColumnProblem::Infinite { row }
        } else if self.levels().is_none_or(is_level) {
            return Ok(());
        } else {
            ColumnProblem::NotALevel { row }
        };
        Err(self.error(problem))
    }

    pub(super) fn error(&self, problem: ColumnProblem) -> Error {
        Error::Column { name: self.name.clone(), problem }
    }
}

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

    /// Encodes a record of named values as a table row. Extra names are ignored.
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

    /// Refuses a table or record of another width.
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
        for feature in &self.features {
            if let Kind::Categorical(levels) = &feature.kind
                && levels.novelty.is_some_and(|share| !(0.0..=1.0).contains(&share))
            {
                let problem = "expects a share of unseen levels beyond 0 to 1".into();
                return Err(feature.error(ColumnProblem::Other(problem)));
            }
            let mut sorts = feature.levels().unwrap_or_default().iter().map(|l| l.value().sort());
            if let Some(other) = sorts.find(|&sort| sort != feature.sort()) {
                let [first, other] = [feature.sort(), other].map(|s| s.unwrap_or(Sort::Numbers));
                let problem = format!("mixes {first} and {other}. Convert it to one");
                return Err(feature.error(ColumnProblem::Other(problem)));
            }
        }
        Ok(())
    }
}
