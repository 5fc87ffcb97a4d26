//! One input column: what it holds, and how its raw values become cells.

use serde::{Deserialize, Serialize};

use super::levels::Levels;
use super::value::{Label, Sort, Value};
use crate::error::{ColumnProblem, Error, Result};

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

    /// The table cell for a raw value: a number, or a level's position. It is NaN if the value is
    /// missing or an unseen level.
    ///
    /// # Errors
    /// [`Error::Column`] if the value is of another sort than the column holds, such as text in a
    /// column of numbers.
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

    /// Refuses an infinite cell, a level that does not exist, and NaN unless `allows_missing`.
    #[inline]
    pub(crate) fn check_cell(&self, row: usize, cell: f64, allows_missing: bool) -> Result<()> {
        let is_level =
            |levels: &[Label]| (cell as usize) < levels.len() && cell as u32 as f64 == cell;
        let problem = if cell.is_nan() {
            if allows_missing || self.is_left_out() {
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

    /// Refuses levels that no model could have.
    pub(super) fn check(&self) -> Result<()> {
        if let Kind::Categorical(levels) = &self.kind
            && levels.novelty.is_some_and(|share| !(0.0..=1.0).contains(&share))
        {
            let problem = "expects a share of unseen levels beyond 0 to 1".into();
            return Err(self.error(ColumnProblem::Other(problem)));
        }
        let mut sorts = self.levels().unwrap_or_default().iter().map(|l| l.value().sort());
        if let Some(other) = sorts.find(|&sort| sort != self.sort()) {
            let [first, other] = [self.sort(), other].map(|s| s.unwrap_or(Sort::Numbers));
            let problem = format!("mixes {first} and {other}. Convert it to one");
            return Err(self.error(ColumnProblem::Other(problem)));
        }
        Ok(())
    }

    pub(super) fn error(&self, problem: ColumnProblem) -> Error {
        Error::Column { name: self.name.clone(), problem }
    }
}
