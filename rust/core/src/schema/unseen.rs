//! Tells the odd new level from a column that is now written in another way.

use super::feature::{Feature, Kind};
use super::value::{Label, Value};
use crate::error::Result;

/// Fewer unseen rows than this say nothing of a column.
const LEAST_ROWS: usize = 3;
/// Chance alone gives a warning less often than once in `e` to this power: a million tables.
const LEAST_SURPRISE: f64 = 14.0;

/// The values of one column, in one table or record, that are none of its levels.
#[derive(Debug, Default)]
pub struct Unseen {
    n_rows: usize,
    /// The first such value, or else the first that respells a level, with that level.
    example: Option<(Label, Option<Label>)>,
}

impl Unseen {
    /// Counts `n_rows` rows of a value that [`Feature::encode`] gave NaN for. A value that is
    /// simply missing does not count.
    pub fn note(&mut self, feature: &Feature, value: Value<'_>, n_rows: usize) -> Result<()> {
        let Kind::Categorical(levels) = &feature.kind else { return Ok(()) };
        if value.sort().is_none() || feature.is_left_out() || n_rows == 0 {
            return Ok(());
        }
        self.n_rows += n_rows;
        let level = match (&self.example, value) {
            (Some((_, Some(_))), _) => return Ok(()),
            (_, Value::Text(text)) => levels.respelling(text)?,
            _ => None,
        };
        if level.is_some() || self.example.is_none() {
            self.example = Label::new(value).map(|example| (example, level.cloned()));
        }
        Ok(())
    }

    /// These values, and those that were noted of later rows of the same column.
    pub fn joined(self, later: Self) -> Self {
        let example = match (&self.example, &later.example) {
            (None, _) | (Some((_, None)), Some((_, Some(_)))) => later.example,
            _ => self.example,
        };
        Self { n_rows: self.n_rows + later.n_rows, example }
    }

    /// What to tell the user, if anything. `count_seen` gives the rows that have a known level.
    pub fn warning(&self, feature: &Feature, count_seen: impl FnOnce() -> usize) -> Option<String> {
        let (Kind::Categorical(levels), name) = (&feature.kind, &feature.name) else { return None };
        let (example, level) = self.example.as_ref()?;
        let example = in_words(example);
        if let Some(level) = level.as_ref().map(in_words) {
            return Some(format!(
                "Column '{name}' holds {example}, which training spelt {level}, so it counts as \
                 missing. Spell it as training did."
            ));
        }
        let expected = levels.novelty.filter(|_| self.n_rows >= LEAST_ROWS)?;
        let n_known = (self.n_rows + count_seen()) as f64;
        let share = self.n_rows as f64 / n_known;
        let is_far = share > (3.0 * expected + 0.05).min(expected.midpoint(1.0));
        (is_far && n_known * divergence(share, expected) > LEAST_SURPRISE).then(|| {
            format!(
                "Column '{name}' has unseen levels, such as {example}, in {:.0}% of its values, \
                 where training suggests {:.0}%. They count as missing. Check how the column is \
                 written, or fit again on newer rows.",
                100.0 * share,
                100.0 * expected
            )
        })
    }
}

/// A label as a warning shows it. Quotes make the spaces at the ends of text visible.
fn in_words(label: &Label) -> String {
    match label {
        Label::Text(text) => format!("'{}'", text.escape_debug()),
        Label::Datetime(_) | Label::ZonedDatetime(_) => "a new date".into(),
        Label::Duration(_) => "a new duration".into(),
        Label::Number(_) | Label::Integer(_) | Label::Boolean(_) => label.to_string(),
    }
}

/// The Kullback-Leibler divergence of two coins. By Chernoff's bound, `n` tosses of the second show
/// the first's share or more with a chance below `exp(-n * divergence)`.
fn divergence(share: f64, expected: f64) -> f64 {
    let term = |p: f64, q: f64| if p > 0.0 { p * libm::log(p / q) } else { 0.0 };
    term(share, expected) + term(1.0 - share, 1.0 - expected)
}
