//! How a model turns probabilities into a class.

use super::Model;
use crate::error::{Result, require};

/// A rule for two classes, in place of taking the more probable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    /// The position of the class that the rule looks for.
    pub positive: usize,
    /// That class is predicted where its probability is at least this.
    pub probability: f64,
}

impl Model {
    /// The same trees and probabilities, with another rule for the class. `None` takes the more
    /// probable one.
    ///
    /// ```
    /// use forestrs_core::*;
    ///
    /// let classes = Target::Classes(vec![Classes::new(["bad", "good"])]);
    /// let table = Table::dense(Cells::F64(&[0.0; 4]), 1, Order::Rows)?;
    /// let data = Dataset::new(Schema::unnamed([Kind::Number], classes), table, &[0., 1., 1., 1.]);
    /// let (tree, runner) = (TreeSettings::default(), &mut Runner::default());
    /// let model = fit(&data, &tree, &ForestSettings::single_tree(0), runner)?.model;
    ///
    /// let wary = model.with_threshold(Some(Threshold { positive: 0, probability: 0.25 }))?;
    /// assert_eq!(model.predict_label(&[("x0", Value::Number(0.0))])?.as_str(), Some("good"));
    /// assert_eq!(wary.predict_label(&[("x0", Value::Number(0.0))])?.as_str(), Some("bad"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Setting`](crate::Error::Setting) unless the model predicts one column of two classes,
    /// `positive` is 0 or 1, and the probability is from 0 to 1.
    pub fn with_threshold(&self, threshold: Option<Threshold>) -> Result<Self> {
        if let Some(Threshold { positive, probability }) = threshold {
            let target = &self.schema.target;
            let is_binary = target.classifies() && (target.n_outputs(), target.width()) == (1, 2);
            require(is_binary, "threshold", "needs a model of one column of two classes")?;
            require(positive < 2, "positive", "must be one of the two classes")?;
            require((0.0..=1.0).contains(&probability), "threshold", "must be from 0 to 1")?;
        }
        Ok(Self { threshold, ..self.clone() })
    }

    /// The rule that [`Model::with_threshold`] set, if any.
    pub fn threshold(&self) -> Option<Threshold> {
        self.threshold
    }

    /// For each output, the position of the class that one row's predicted `slots` stand for. That
    /// is the [most probable](crate::Classes::winner), unless the model has a [`Threshold`]. A
    /// regressor has none.
    ///
    /// # Panics
    /// If there are fewer slots than a prediction has.
    #[inline]
    pub fn winners(&self, slots: &[f64]) -> impl Iterator<Item = usize> {
        self.schema.target.classes().map(|(first, classes)| match self.threshold {
            Some(rule) => rule.positive ^ usize::from(slots[rule.positive] < rule.probability),
            None => classes.winner(&slots[first..]),
        })
    }
}
