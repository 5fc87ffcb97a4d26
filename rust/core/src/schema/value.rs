//! Raw values, and the labels that own them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One raw value of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// An empty cell. So is a NaN.
    Missing,
    /// A floating-point number.
    Number(f64),
    /// A whole number.
    Integer(i128),
    /// Counts as 0 or 1.
    Boolean(bool),
    /// A level of a text column.
    Text(&'a str),
    /// Microseconds since 1970, with no time zone. A date is its midnight.
    Datetime(i64),
    /// Microseconds since 1970 in UTC.
    ZonedDatetime(i64),
    /// Microseconds.
    Duration(i64),
}

impl Value<'_> {
    #[inline(always)]
    pub(super) fn sort(self) -> Option<Sort> {
        match self {
            Self::Missing => None,
            Self::Number(number) if number.is_nan() => None,
            Self::Number(_) | Self::Integer(_) | Self::Boolean(_) => Some(Sort::Numbers),
            Self::Text(_) => Some(Sort::Text),
            Self::Datetime(_) => Some(Sort::Datetimes),
            Self::ZonedDatetime(_) => Some(Sort::ZonedDatetimes),
            Self::Duration(_) => Some(Sort::Durations),
        }
    }

    /// The value as a cell of a column without levels. It is NaN for text.
    #[inline(always)]
    pub fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            // Converting all 128 bits takes a slow call.
            Self::Integer(integer) => {
                i64::try_from(integer).map_or_else(|_| wide(integer), |n| n as f64)
            }
            Self::Boolean(flag) => f64::from(flag),
            Self::Datetime(time) | Self::ZonedDatetime(time) | Self::Duration(time) => time as f64,
            Self::Missing | Self::Text(_) => f64::NAN,
        }
    }

    /// Equal for equal values of one sort, so that `1.0` finds the level `1`.
    pub(super) fn key(self) -> (bool, i128) {
        match self {
            Self::Integer(integer) => (true, integer),
            Self::Datetime(time) | Self::ZonedDatetime(time) | Self::Duration(time) => {
                (true, time.into())
            }
            _ => match self.number() {
                number if number as i128 as f64 == number => (true, number as i128),
                number => (false, number.to_bits().into()),
            },
        }
    }
}

#[cold]
#[inline(never)]
fn wide(integer: i128) -> f64 {
    integer as f64
}

/// Values of different sorts never mean the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Numbers,
    Text,
    Datetimes,
    ZonedDatetimes,
    Durations,
}

impl fmt::Display for Sort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Numbers => "numbers",
            Self::Text => "text",
            Self::Datetimes => "dates without a time zone",
            Self::ZonedDatetimes => "dates with a time zone",
            Self::Durations => "durations",
        })
    }
}

/// A level of a categorical column, or a class: a [`Value`] that is owned and not missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are those of `Value`")]
pub enum Label {
    Number(f64),
    Integer(i128),
    Boolean(bool),
    Text(String),
    Datetime(i64),
    ZonedDatetime(i64),
    Duration(i64),
}

impl Label {
    /// The label as a raw value.
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match *self {
            Self::Number(number) => Value::Number(number),
            Self::Integer(integer) => Value::Integer(integer),
            Self::Boolean(flag) => Value::Boolean(flag),
            Self::Text(ref text) => Value::Text(text),
            Self::Datetime(time) => Value::Datetime(time),
            Self::ZonedDatetime(time) => Value::ZonedDatetime(time),
            Self::Duration(time) => Value::Duration(time),
        }
    }

    /// The text, if the label is text.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The label that owns a copy of `value`, or `None` if the value is missing.
    pub fn new(value: Value<'_>) -> Option<Self> {
        value.sort()?;
        Some(match value {
            Value::Missing => return None,
            Value::Number(number) => Self::Number(number),
            Value::Integer(integer) => Self::Integer(integer),
            Value::Boolean(flag) => Self::Boolean(flag),
            Value::Text(text) => Self::Text(text.into()),
            Value::Datetime(time) => Self::Datetime(time),
            Value::ZonedDatetime(time) => Self::ZonedDatetime(time),
            Value::Duration(time) => Self::Duration(time),
        })
    }
}

impl From<&str> for Label {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Label {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// Writes the bare value: text has no quotes, and a time is its microseconds.
impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Boolean(flag) => flag.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::Datetime(time) | Self::ZonedDatetime(time) | Self::Duration(time) => {
                time.fmt(formatter)
            }
        }
    }
}
