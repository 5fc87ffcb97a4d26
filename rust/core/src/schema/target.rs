//! What a model predicts, and how a prediction names a class.

use serde::{Deserialize, Serialize};

use super::value::Label;
use crate::ties::exceeds;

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

    /// The position in `labels` of the most probable class. Among classes that are
    /// [tied](crate::TIE), the one of lowest rank wins.
    ///
    /// # Panics
    /// If there are fewer probabilities than classes.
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
#[non_exhaustive]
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
