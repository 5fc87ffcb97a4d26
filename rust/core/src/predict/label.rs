//! Predictions as class labels, for the usual classifier with one output.

use crate::error::{Error, InputProblem, Result};
use crate::memory::collect;
use crate::model::Model;
use crate::parallel::Runner;
use crate::schema::{Classes, Label, Target, Value};
use crate::table::Table;

impl Model {
    /// The classes that the model chooses among, in the order of its probabilities.
    ///
    /// With [`Model::winners`], it gives the label of probabilities that are already predicted.
    ///
    /// # Errors
    /// [`InputProblem::NoClasses`] for a regressor, and [`InputProblem::SeveralOutputs`] for a
    /// classifier of several target columns, whose classes [`Target::classes`] lists.
    pub fn classes(&self) -> Result<&Classes> {
        let Target::Classes(outputs) = &self.schema.target else {
            return Err(Error::Input(InputProblem::NoClasses));
        };
        match &outputs[..] {
            [classes] => Ok(classes),
            _ => Err(Error::Input(InputProblem::SeveralOutputs { n_outputs: outputs.len() })),
        }
    }

    /// The class for one record of raw values, as [`Model::winners`] chooses it. The
    /// [crate's example](crate) shows it in use.
    ///
    /// # Errors
    /// Those of [`Model::classes`] and [`Model::predict_record`].
    pub fn predict_label(&self, record: &[(&str, Value<'_>)]) -> Result<&Label> {
        let classes = self.classes()?;
        Ok(self.label(classes, &self.predict_record(record)?))
    }

    /// The class for each row of a table, as [`Model::predict_label`] chooses it.
    ///
    /// # Errors
    /// Those of [`Model::classes`] and [`Model::predict`].
    pub fn predict_labels(&self, table: Table<'_>, runner: &mut Runner<'_>) -> Result<Vec<&Label>> {
        let classes = self.classes()?;
        let probabilities = self.predict(table, runner)?;
        let rows = probabilities.chunks_exact(classes.labels.len());
        collect(rows.map(|row| self.label(classes, row)))
    }

    fn label<'a>(&self, classes: &'a Classes, probabilities: &[f64]) -> &'a Label {
        &classes.labels[self.winners(probabilities).next().unwrap_or(0)]
    }
}
