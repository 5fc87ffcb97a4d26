//! Targets, brought to a scale at which their squares are safe.

use std::borrow::Cow;
use std::sync::Arc;

use super::sample::Sample;
use crate::dataset::safe_scale;
use crate::error::{Error, InputProblem, Result};
use crate::memory::{collect, gather};
use crate::schema::Target;
use crate::settings::Criterion;
use crate::settings::criterion::Loss;
use crate::tree::{Measure, Slots, Summary};

/// What a tree learns to predict, and how it measures impurity.
pub(crate) struct Targets<'a> {
    /// Row by row: numbers divided by the target scale, or class positions.
    values: Cow<'a, [f64]>,
    pub target: Arc<Target>,
    /// The first slot of each output's classes. Empty for numbers.
    pub first_slots: Vec<u32>,
    /// The number of slots in a prediction.
    pub width: usize,
    pub measure: Measure,
}

impl<'a> Targets<'a> {
    pub fn new(target: Target, values: &'a [f64], criterion: Criterion) -> Result<Self> {
        if criterion.loss() == Loss::Poisson {
            if values.iter().any(|&y| y < 0.0) {
                return Err(Error::Input(InputProblem::NegativePoissonTarget));
            }
            if values.iter().all(|&y| y == 0.0) {
                return Err(Error::Input(InputProblem::ZeroPoissonTargets));
            }
        }
        let target_scale = safe_scale(values);
        Ok(Self {
            values: match target_scale {
                1.0 => values.into(),
                _ => collect(values.iter().map(|y| y / target_scale))?.into(),
            },
            first_slots: target.classes().map(|(first, _)| first as u32).collect(),
            width: target.width(),
            measure: Measure { criterion, n_outputs: target.n_outputs(), target_scale },
            target: Arc::new(target),
        })
    }

    /// The same targets under another criterion.
    pub fn measured_by(&self, criterion: Criterion) -> Targets<'_> {
        let measure = Measure { criterion, ..self.measure };
        Targets { measure, ..self.with_values(self.values().into()) }
    }

    fn with_values<'b>(&self, values: Cow<'b, [f64]>) -> Targets<'b> {
        let (target, first_slots) = (Arc::clone(&self.target), self.first_slots.clone());
        Targets { values, target, first_slots, width: self.width, measure: self.measure }
    }

    /// The targets of some rows, numbered from 0. Samples carry a single class themselves.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let rows = if self.first_slots.len() == 1 { &[] } else { rows };
        let values = rows.iter().flat_map(|&row| self.of_row(row)).copied();
        Ok(self.with_values(gather(values, rows.len() * self.measure.n_outputs)?.into()))
    }

    /// Row by row, each output.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    #[inline]
    pub fn of_row(&self, row: u32) -> &[f64] {
        &self.values[row as usize * self.measure.n_outputs..][..self.measure.n_outputs]
    }

    #[inline]
    pub fn sample(&self, row: u32, weight: f64) -> Sample {
        Sample {
            weight,
            row,
            class: if self.first_slots.is_empty() { 0 } else { self.of_row(row)[0] as u32 },
        }
    }

    /// The summary of one whole row of a single output.
    #[inline(always)]
    pub fn summary_of(&self, sample: &Sample) -> Summary {
        let slot = if self.first_slots.is_empty() {
            (0, self.values[sample.row as usize])
        } else {
            (sample.class, 1.0)
        };
        let value = Slots::from([slot]);
        Summary { weight: sample.weight, rows: 1.0, impurity: 0.0, value }
    }

    /// The loss, in the engine's scale, of a prediction in the user's. It matches
    /// [`Measure::risk`].
    pub fn loss(&self, prediction: &mut [f64], truth: &[f64]) -> f64 {
        prediction.iter_mut().for_each(|value| *value /= self.measure.target_scale);
        let Some(of_output) = self.measure.criterion.held_out_loss() else {
            return self.target.loss(prediction, truth);
        };
        truth.iter().zip(&*prediction).map(|(&y, &guess)| of_output(y, guess)).sum::<f64>()
            / truth.len() as f64
    }

    /// The number of declared classes of the first output, or 1 for numbers.
    pub fn n_declared(&self) -> u32 {
        self.target.classes().next().map_or(1, |(_, classes)| classes.n_declared)
    }

    /// A class's place in the declared order.
    pub fn declared_place(&self, class: u32) -> u32 {
        self.target.classes().next().map_or(0, |(_, classes)| classes.ranks[class as usize])
    }

    /// A sample's first output as rpart counts it: a class is its place in the declared order.
    pub fn as_number(&self, sample: &Sample) -> f64 {
        if self.first_slots.is_empty() {
            self.of_row(sample.row)[0]
        } else {
            self.declared_place(sample.class).into()
        }
    }
}
