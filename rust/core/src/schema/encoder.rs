//! Encodes many values of one column.

use super::feature::{Feature, Kind};
use super::texts::TextIndex;
use super::unseen::Unseen;
use super::value::Value;

/// [`Feature::encode`] for a run of rows, which also notes their unseen levels.
///
/// A value that cannot be encoded gives `None`, and [`Feature::encode`] can say why. The type is
/// public only for the bindings.
pub struct ColumnEncoder<'a> {
    feature: &'a Feature,
    texts: Option<&'a TextIndex>,
    /// `None` if the values are no rows.
    unseen: Option<Unseen>,
}

impl<'a> ColumnEncoder<'a> {
    /// `None` if there is no memory for the index of its levels.
    pub fn new(feature: &'a Feature) -> Option<Self> {
        let texts = match &feature.kind {
            Kind::Categorical(levels) => Some(levels.texts().ok()?),
            _ => None,
        };
        Some(Self { feature, texts, unseen: Some(Unseen::default()) })
    }

    /// An encoder for the categories that a column declares. No row may have them, so it notes none.
    pub fn for_categories(&self) -> Self {
        Self { unseen: None, ..*self }
    }

    /// The unseen levels among the rows.
    pub fn finish(self) -> Unseen {
        self.unseen.unwrap_or_default()
    }

    /// Whether the cell of every value of this one's sort is just its [`Value::number`].
    pub fn takes_as_number(&self, example: Value<'_>) -> bool {
        self.feature.levels().is_none() && self.feature.encode(example).is_ok()
    }

    /// The cell of one row.
    #[inline(always)]
    pub fn value(&mut self, value: Value<'_>) -> Option<f64> {
        let cell = self.feature.encode(value).ok()?;
        if cell.is_nan()
            && let Some(unseen) = &mut self.unseen
        {
            unseen.note(self.feature, value, 1).ok()?;
        }
        Some(cell)
    }

    /// The cell of one row whose text is `bytes[..len]`. Pass whatever follows the text in its
    /// buffer too, so that it can be read in one piece.
    #[inline(always)]
    pub fn text(&mut self, bytes: &[u8], len: usize) -> Option<f64> {
        let text = bytes.get(..len)?;
        match self.texts.and_then(|texts| texts.get(bytes, len)) {
            Some(position) => Some(position as f64),
            None => self.other_text(text),
        }
    }

    /// Only bytes that equal no level need to be checked for being UTF-8.
    #[cold]
    fn other_text(&mut self, text: &[u8]) -> Option<f64> {
        self.value(Value::Text(str::from_utf8(text).ok()?))
    }
}
