//! A categorical column's levels, and how a raw value finds its own.

use foldhash::HashMap;
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};

use super::texts::TextIndex;
use super::value::{Label, Value};
use crate::error::Result;
use crate::memory::probe;

/// Room for one level in an index, beside its text.
const ENTRY_BYTES: usize = 256;

/// The levels of a categorical column, in declared order. A cell holds a level's position.
///
/// A column with no levels is left out of the model: any value will do for it, or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Levels {
    labels: Vec<Label>,
    // The model file stores these two apart, among its extras.
    #[serde(skip)]
    pub(crate) is_ordered: bool,
    #[serde(skip)]
    pub(crate) novelty: Option<f64>,
    #[serde(skip)]
    index: OnceBox<Index>,
    /// Built when a value first misses the index.
    #[serde(skip)]
    likenesses: OnceBox<Likenesses>,
}

#[derive(Clone, Debug, Default)]
struct Index {
    texts: TextIndex,
    others: HashMap<(bool, i128), usize>,
}

#[derive(Clone, Debug, Default)]
struct Likenesses {
    /// By [`ValueForm`].
    forms: HashMap<ValueForm, usize>,
    /// By [`folded`] text. Empty if that does not tell the levels apart.
    spellings: HashMap<String, usize>,
}

/// What stays the same when one value is written in another way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum ValueForm {
    /// A fraction, rounded to float32.
    Single(u32),
    /// An interval such as `(0, 20]`: its brackets, and its edges as numbers.
    Interval([u8; 2], [u64; 2]),
}

impl ValueForm {
    fn of(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Number(number) if number.fract() != 0.0 => {
                Some(Self::Single((number as f32).to_bits()))
            }
            Value::Text(text) => {
                let inside = text.strip_prefix(['(', '['])?.strip_suffix([')', ']'])?;
                let (low, high) = inside.split_once(", ")?;
                let edge = |edge: &str| edge.parse().ok().map(|edge: f64| (edge + 0.0).to_bits());
                let brackets = [text.as_bytes()[0], text.as_bytes()[text.len() - 1]];
                Some(Self::Interval(brackets, [edge(low)?, edge(high)?]))
            }
            _ => None,
        }
    }
}

/// Text without its case, and without spaces at its ends.
fn folded(text: &str) -> String {
    text.trim().to_lowercase()
}

impl Levels {
    /// Levels with no order. The labels must be of one sort: all text, say, or all numbers.
    pub fn new(labels: impl IntoIterator<Item = impl Into<Label>>) -> Self {
        let (index, likenesses) = Default::default();
        let labels = labels.into_iter().map(Into::into).collect();
        Self { labels, is_ordered: false, novelty: None, index, likenesses }
    }

    /// Says whether the levels run from low to high. Ordered levels are split only in that order.
    pub fn with_order(self, is_ordered: bool) -> Self {
        Self { is_ordered, ..self }
    }

    /// Says what share of new rows should have a level that training never saw.
    /// [`Unseen`](super::Unseen) warns of a table that has far more.
    pub fn with_novelty(self, novelty: Option<f64>) -> Self {
        Self { novelty, ..self }
    }

    /// These levels, and then those of `labels` that they lack.
    pub fn including<'a>(&self, labels: impl IntoIterator<Item = &'a Label>) -> Result<Self> {
        let mut all = self.labels.clone();
        for label in labels {
            if self.position(label.value())?.is_none() {
                all.push(label.clone());
            }
        }
        Ok(Self::new(all).with_order(self.is_ordered).with_novelty(self.novelty))
    }

    /// The levels, in order.
    pub fn labels(&self) -> &[Label] {
        &self.labels
    }

    /// Whether the levels run from low to high.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    /// Whether each is the text of an interval, such as `(0, 20]`.
    pub(super) fn are_intervals(&self) -> bool {
        self.labels
            .iter()
            .all(|label| matches!(ValueForm::of(label.value()), Some(ValueForm::Interval(..))))
    }

    /// The position of the level that equals `value`.
    #[inline(always)]
    pub(crate) fn position(&self, value: Value<'_>) -> Result<Option<usize>> {
        let index = self.index()?;
        let found = match value {
            Value::Text(text) => index.texts.get(text.as_bytes(), text.len()),
            other => index.others.get(&other.key()).copied(),
        };
        found.map_or_else(|| self.position_by_form(value), |at| Ok(Some(at)))
    }

    /// The levels that are text, by their exact spelling.
    pub(super) fn texts(&self) -> Result<&TextIndex> {
        Ok(&self.index()?.texts)
    }

    #[inline(always)]
    fn index(&self) -> Result<&Index> {
        self.index.get_or_try_init(|| self.build_index())
    }

    #[cold]
    fn position_by_form(&self, value: Value<'_>) -> Result<Option<usize>> {
        let Some(form) = ValueForm::of(value) else { return Ok(None) };
        // Two fractions are one only if either has been through float32.
        let is_short =
            |value: Value<'_>| !matches!(value, Value::Number(x) if f64::from(x as f32) != x);
        let found = self.likenesses()?.forms.get(&form).copied();
        Ok(found.filter(|&at| is_short(value) || is_short(self.labels[at].value())))
    }

    /// The level that differs from `text` only in case, or in spaces at its ends.
    pub(super) fn respelling(&self, text: &str) -> Result<Option<&Label>> {
        Ok(self.likenesses()?.spellings.get(&folded(text)).map(|&at| &self.labels[at]))
    }

    fn likenesses(&self) -> Result<&Likenesses> {
        self.likenesses.get_or_try_init(|| {
            self.make_room()?;
            let (mut likenesses, mut are_distinct) = (Box::<Likenesses>::default(), true);
            for (at, label) in self.labels.iter().enumerate() {
                likenesses.forms.extend(ValueForm::of(label.value()).map(|form| (form, at)));
                if let Label::Text(text) = label {
                    are_distinct &= likenesses.spellings.insert(folded(text), at).is_none();
                }
            }
            if !are_distinct {
                likenesses.spellings = HashMap::default();
            }
            Ok(likenesses)
        })
    }

    #[cold]
    fn build_index(&self) -> Result<Box<Index>> {
        self.make_room()?;
        let mut index = Box::<Index>::default();
        for (at, label) in self.labels.iter().enumerate() {
            match label {
                Label::Text(text) => index.texts.insert(text, at),
                other => drop(index.others.insert(other.value().key(), at)),
            }
        }
        Ok(index)
    }

    /// Checks that a copy of all the levels would fit in memory.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if it would not.
    pub fn make_room(&self) -> Result<()> {
        let length = |label: &Label| if let Label::Text(text) = label { text.len() } else { 0 };
        probe(self.labels.iter().map(|label| ENTRY_BYTES + length(label)).sum())
    }
}

impl PartialEq for Levels {
    fn eq(&self, other: &Self) -> bool {
        self.is_ordered == other.is_ordered && self.labels == other.labels
    }
}
