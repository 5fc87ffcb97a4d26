//! Column names, kinds, levels and classes: what turns a raw value into a table cell.

use std::collections::HashMap;
use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ties::exceeds;

/// The most columns, outputs or classes that a model may have.
pub const MAX_COLUMNS: usize = 1 << 30;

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
    fn sort(self) -> Option<Sort> {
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

    /// The value as a cell of a numeric column.
    fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Integer(integer) => integer as f64,
            Self::Boolean(flag) => f64::from(flag),
            Self::Datetime(time) | Self::ZonedDatetime(time) | Self::Duration(time) => time as f64,
            Self::Missing | Self::Text(_) => f64::NAN,
        }
    }

    /// Equal for equal values of one sort, so that `1.0` finds the level `1`.
    fn key(self) -> (bool, i128) {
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

/// Values of different sorts never mean the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sort {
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

    /// `None` for a missing value.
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

/// The levels of a categorical column, in declared order. A cell holds a level's position.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Levels {
    labels: Vec<Label>,
    #[serde(skip)]
    index: OnceLock<Box<LevelIndex>>,
}

#[derive(Clone, Debug, Default)]
struct LevelIndex {
    texts: HashMap<String, usize>,
    others: HashMap<(bool, i128), usize>,
}

impl Levels {
    /// The labels must be of one sort: all text, say, or all numbers.
    pub fn new(labels: impl IntoIterator<Item = impl Into<Label>>) -> Self {
        Self { labels: labels.into_iter().map(Into::into).collect(), index: OnceLock::new() }
    }

    /// The levels, in order.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    fn position(&self, value: Value<'_>) -> Option<usize> {
        let index = self.index.get_or_init(|| {
            let mut index = Box::<LevelIndex>::default();
            for (position, label) in self.labels.iter().enumerate() {
                match label {
                    Label::Text(text) => index.texts.insert(text.clone(), position),
                    other => index.others.insert(other.value().key(), position),
                };
            }
            index
        });
        match value {
            Value::Text(text) => index.texts.get(text).copied(),
            other => index.others.get(&other.key()).copied(),
        }
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        self.labels == other.labels
    }
}

/// What a column holds. Times are stored as microseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Unordered levels.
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

    /// The table cell for a raw value: NaN if it is missing or an unseen level.
    pub fn encode(&self, value: Value<'_>) -> Result<f64> {
        let (Some(given), Some(expected)) = (value.sort(), self.sort()) else {
            return Ok(f64::NAN);
        };
        if given != expected {
            return Err(self.error(format!(
                "held {expected} in training, but now holds {given}. Convert it to {expected}"
            )));
        }
        Ok(match &self.kind {
            Kind::Categorical(levels) => levels.position(value).map_or(f64::NAN, |at| at as f64),
            _ => value.number(),
        })
    }

    /// `None` for a categorical column without levels, which accepts anything.
    fn sort(&self) -> Option<Sort> {
        match &self.kind {
            Kind::Number | Kind::Boolean => Some(Sort::Numbers),
            Kind::Date | Kind::Datetime => Some(Sort::Datetimes),
            Kind::ZonedDatetime => Some(Sort::ZonedDatetimes),
            Kind::Duration => Some(Sort::Durations),
            Kind::Categorical(levels) => levels.labels.first()?.value().sort(),
        }
    }

    /// Refuses an infinite cell, a level that does not exist, and a gap unless `gaps_allowed`.
    pub(crate) fn check_cell(&self, row: usize, cell: f64, gaps_allowed: bool) -> Result<()> {
        let is_level =
            |levels: &[Label]| (cell as usize) < levels.len() && cell as u32 as f64 == cell;
        let problem = if cell.is_nan() {
            if gaps_allowed {
                return Ok(());
            }
            "a missing value (NaN) or unseen level, but missing='error'. \
             Fill it, or pass missing='learn'"
        } else if cell.is_infinite() {
            "an infinite value (inf). Replace it with a finite number, or with NaN if it is unknown"
        } else if self.levels().is_none_or(is_level) {
            return Ok(());
        } else {
            "a cell that is not the position of one of its levels"
        };
        Err(self.error(format!("has, at row {row}, {problem}")))
    }

    pub(crate) fn error(&self, problem: String) -> Error {
        Error::Column { name: self.name.clone(), problem }
    }
}

/// The classes of one output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    /// The classes, in the order of the probability columns.
    pub labels: Vec<Label>,
    /// Each class's place in the declared order. The lowest wins a tie.
    pub ranks: Vec<u32>,
    /// How many classes were declared, unused ones included. C4.5's limits depend on it.
    pub n_declared: u32,
    /// The numpy type of the labels, if they came from Python.
    pub dtype: String,
}

impl Classes {
    /// Classes that are declared in the order given.
    pub fn new(labels: impl IntoIterator<Item = impl Into<Label>>) -> Self {
        let labels: Vec<Label> = labels.into_iter().map(Into::into).collect();
        let n_declared = labels.len() as u32;
        Self { labels, ranks: (0..n_declared).collect(), n_declared, dtype: String::new() }
    }

    /// The position of the most probable class.
    pub fn winner(&self, probabilities: &[f64]) -> usize {
        let beats = |class: usize, best: usize| {
            let (mine, theirs) = (probabilities[class], probabilities[best]);
            if self.ranks[class] < self.ranks[best] {
                !exceeds(theirs, mine)
            } else {
                exceeds(mine, theirs)
            }
        };
        (1..self.labels.len()).fold(0, |best, class| if beats(class, best) { class } else { best })
    }
}

/// What is predicted.
///
/// A prediction is a vector of *slots*: one per output for numbers, and for classes one
/// probability per class, output after output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// This many numeric outputs.
    Numbers(usize),
    /// The classes of each output.
    Classes(Vec<Classes>),
}

impl Target {
    /// Whether the target is classes.
    pub fn classifies(&self) -> bool {
        matches!(self, Self::Classes(_))
    }

    /// The number of target columns.
    pub fn n_outputs(&self) -> usize {
        match self {
            Self::Numbers(n_outputs) => *n_outputs,
            Self::Classes(outputs) => outputs.len(),
        }
    }

    /// The number of slots in a prediction.
    pub fn width(&self) -> usize {
        match self {
            Self::Numbers(n_outputs) => *n_outputs,
            Self::Classes(_) => self.classes().map(|(_, classes)| classes.labels.len()).sum(),
        }
    }

    /// Each output's first slot and classes. Empty for numbers.
    pub fn classes(&self) -> impl Iterator<Item = (usize, &Classes)> {
        let outputs = match self {
            Self::Numbers(_) => &[][..],
            Self::Classes(outputs) => outputs,
        };
        outputs.iter().scan(0, |next, classes| {
            Some((std::mem::replace(next, *next + classes.labels.len()), classes))
        })
    }

    /// Turns probabilities into a vote: 1 for each output's winner, and 0 for the rest.
    pub fn harden(&self, prediction: &mut [f64]) {
        for (first, classes) in self.classes() {
            let own = &mut prediction[first..][..classes.labels.len()];
            let winner = classes.winner(own);
            own.fill(0.0);
            own[winner] = 1.0;
        }
    }

    /// The mean over outputs of the 0/1 loss or squared error of a prediction. `truth` holds class
    /// positions or numbers.
    pub fn loss(&self, prediction: &[f64], truth: &[f64]) -> f64 {
        let total: f64 = if self.classifies() {
            let wrong = |((first, classes), &class): ((usize, &Classes), &f64)| {
                f64::from(classes.winner(&prediction[first..]) != class as usize)
            };
            self.classes().zip(truth).map(wrong).sum()
        } else {
            prediction.iter().zip(truth).map(|(guess, y)| (guess - y) * (guess - y)).sum()
        };
        total / truth.len() as f64
    }
}

/// The columns and the target of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
                None => Err(feature.error("is lacking. Give it, as missing if need be".into())),
            }
        };
        self.features.iter().enumerate().map(cell).collect()
    }

    /// Refuses a table or record of another width.
    pub fn check_columns(&self, n_columns: usize) -> Result<()> {
        match self.features.len() {
            expected if expected == n_columns => Ok(()),
            expected => Err(Error::Input(format!(
                "X has {n_columns} features, but forestrs is expecting {expected} features as input"
            ))),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let sizes = [self.features.len(), self.target.n_outputs(), self.target.width()];
        if !sizes.iter().all(|size| (1..=MAX_COLUMNS).contains(size)) {
            let problem = format!("A model needs 1 to {MAX_COLUMNS} columns, outputs and classes");
            return Err(Error::Input(problem));
        }
        let consistent = |(_, classes): (usize, &Classes)| {
            !classes.labels.is_empty() && classes.labels.len() == classes.ranks.len()
        };
        if !self.target.classes().all(consistent) {
            return Err(Error::Input("Each output needs classes, and a rank for each".into()));
        }
        for feature in &self.features {
            let mut sorts = feature.levels().unwrap_or_default().iter().map(|l| l.value().sort());
            if let Some(other) = sorts.find(|&sort| sort != feature.sort()) {
                let [first, other] = [feature.sort(), other].map(|s| s.unwrap_or(Sort::Numbers));
                return Err(feature.error(format!("mixes {first} and {other}. Convert it to one")));
            }
        }
        Ok(())
    }
}
