//! Reading a model's columns and target.

use std::mem::MaybeUninit;

use forestrs_core::{self as core, Feature, Label};

use crate::arguments::{item, required};
use crate::error::{Error, Result, Status, guard};
use crate::model::{Model, opened};
use crate::value::{Text, Value};

/// What a model takes and gives.
#[repr(C)]
pub struct Schema {
    /// The number of values or cells in a row.
    pub n_columns: usize,
    /// The number of target columns. Most models have one.
    pub n_outputs: usize,
    /// The number of slots in one row's prediction: a number for each output of a regressor, or a
    /// probability for each class of each output.
    pub width: usize,
    /// The target's name, which is empty if it had none. It lives until the model is freed.
    pub target_name: Text,
    /// Whether the model predicts classes, and not numbers.
    pub is_classifier: bool,
    /// Whether a row may have missing values and unseen levels.
    pub allows_missing: bool,
    /// Whether the columns had names in training. If not, they are called x0, x1 and so on.
    pub has_names: bool,
}

/// What a column held in training, and so which values it takes.
#[repr(C)]
pub enum Kind {
    /// Numbers. It takes the tags `NUMBER`, `INTEGER`, `UNSIGNED` and `BOOLEAN`.
    Number = 0,
    /// False and true. It takes the same tags as numbers do.
    Boolean = 1,
    /// Calendar days. It takes the tag `DATETIME`.
    Date = 2,
    /// Moments with no time zone. It takes the tag `DATETIME`.
    Datetime = 3,
    /// Moments with a time zone. It takes the tag `ZONED_DATETIME`.
    ZonedDatetime = 4,
    /// Lengths of time. It takes the tag `DURATION`.
    Duration = 5,
    /// Levels. It takes their tag, or any tag of numbers if they are numbers or booleans.
    Categorical = 6,
}

/// One input column.
#[repr(C)]
pub struct Column {
    /// Its name, which lives until the model is freed.
    pub name: Text,
    /// The number of its levels, which is 0 unless it is categorical.
    pub n_levels: usize,
    /// What it holds.
    pub kind: Kind,
    /// Whether its levels run from low to high.
    pub is_ordered: bool,
    /// Whether the model never reads it. It keeps its place in a row, where it may be missing.
    pub is_left_out: bool,
}

/// One target column.
#[repr(C)]
pub struct Output {
    /// Where its number or its probabilities start, within one row's prediction.
    pub first_slot: usize,
    /// The number of its classes, which is 0 for a regressor.
    pub n_classes: usize,
}

fn feature(model: Option<&Model>, position: usize) -> Result<&Feature> {
    item(&opened(model)?.schema().features, position, "column")
}

/// An output's first slot and its classes.
fn slots_of(model: Option<&Model>, output: usize) -> Result<(usize, &[Label])> {
    let target = &opened(model)?.schema().target;
    item(0..target.n_outputs(), output, "output")?;
    let classes = target.classes().nth(output);
    Ok(classes.map_or((output, &[]), |(first, classes)| (first, &classes.labels)))
}

fn kind_of(feature: &Feature) -> Result<Kind> {
    Ok(match feature.kind {
        core::Kind::Number => Kind::Number,
        core::Kind::Boolean => Kind::Boolean,
        core::Kind::Date => Kind::Date,
        core::Kind::Datetime => Kind::Datetime,
        core::Kind::ZonedDatetime => Kind::ZonedDatetime,
        core::Kind::Duration => Kind::Duration,
        core::Kind::Categorical(_) => Kind::Categorical,
        _ => return Err(Error::new(Status::Internal, "The column's kind has no name in C.")),
    })
}

/// Sets `*result` to the sizes of the model's rows and predictions, and the facts of its target.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_schema(
    model: Option<&Model>,
    result: Option<&mut MaybeUninit<Schema>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let model = opened(model)?;
        let schema = model.schema();
        required(result, "result")?.write(Schema {
            n_columns: schema.features.len(),
            n_outputs: schema.target.n_outputs(),
            width: schema.target.width(),
            target_name: schema.target_name.as_deref().unwrap_or_default().into(),
            is_classifier: schema.target.classifies(),
            allows_missing: model.allows_gaps(),
            has_names: schema.named,
        });
        Ok(())
    })
}

/// Sets `*result` to the column at position `column`, which must be below `n_columns`.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_column(
    model: Option<&Model>,
    column: usize,
    result: Option<&mut MaybeUninit<Column>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let feature = feature(model, column)?;
        required(result, "result")?.write(Column {
            name: feature.name.as_str().into(),
            n_levels: feature.levels().map_or(0, <[_]>::len),
            kind: kind_of(feature)?,
            is_ordered: feature.is_ordered(),
            is_left_out: feature.is_left_out(),
        });
        Ok(())
    })
}

/// Sets `*result` to a column's level at `position`, which must be below its `n_levels`. That
/// position is the level's cell. Its text lives until the model is freed.
///
/// Fails with `FORESTRS_STATUS_INVALID_MODEL` for an integer beyond 64 bits.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_level(
    model: Option<&Model>,
    column: usize,
    position: usize,
    result: Option<&mut MaybeUninit<Value>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let level =
            item(feature(model, column)?.levels().unwrap_or_default(), position, "position");
        required(result, "result")?.write(Value::of_label(level?)?);
        Ok(())
    })
}

/// Sets `*result` to the output at position `output`, which must be below `n_outputs`.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_output(
    model: Option<&Model>,
    output: usize,
    result: Option<&mut MaybeUninit<Output>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let (first_slot, classes) = slots_of(model, output)?;
        required(result, "result")?.write(Output { first_slot, n_classes: classes.len() });
        Ok(())
    })
}

/// Sets `*result` to an output's class at `position`, which must be below its `n_classes`. The
/// class's probability is in slot `first_slot + position`. Its text lives until the model is freed.
///
/// Fails with `FORESTRS_STATUS_INVALID_MODEL` for an integer beyond 64 bits.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_class(
    model: Option<&Model>,
    output: usize,
    position: usize,
    result: Option<&mut MaybeUninit<Value>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    guard(error, || {
        let (_, classes) = slots_of(model, output)?;
        required(result, "result")?.write(Value::of_label(item(classes, position, "position")?)?);
        Ok(())
    })
}
