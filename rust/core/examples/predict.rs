//! Loads a model file, such as one saved from Python, and predicts one record of raw values.
//!
//! ```text
//! cargo run --example predict -- churn.forest plan=pro age=41 income=
//! ```
//!
//! An empty value is missing, and a time is its microseconds. A classifier prints its choice, and
//! then each class's probability. A regressor prints its numbers. Each has all the digits that it
//! takes to give the same bits.

use std::error::Error;

use forestrs_core::{Feature, Kind, Label, Model, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, fields) = arguments.split_first().ok_or("usage: predict MODEL NAME=VALUE...")?;
    let model = Model::load(path)?;
    let schema = model.schema();

    let mut record = Vec::new();
    for field in fields {
        let (name, text) = field.split_once('=').ok_or("each field must be NAME=VALUE")?;
        let feature = schema.features.iter().find(|feature| feature.name == name);
        record.push((name, parse(feature.ok_or(format!("no column is named {name}"))?, text)?));
    }

    if schema.target.classifies() && schema.target.n_outputs() == 1 {
        println!("class: {}", model.predict_label(&record)?);
    }
    let slots = model.predict_record(&record)?;
    if !schema.target.classifies() {
        slots.iter().for_each(|number| println!("{number}"));
    }
    for (first, classes) in schema.target.classes() {
        for (class, probability) in classes.labels.iter().zip(&slots[first..]) {
            println!("{class} {probability}");
        }
    }
    Ok(())
}

/// Reads text as the kind of value that the column held in training.
fn parse<'a>(feature: &Feature, text: &'a str) -> Result<Value<'a>, Box<dyn Error>> {
    Ok(match (&feature.kind, feature.levels().and_then(<[_]>::first)) {
        _ if text.is_empty() => Value::Missing,
        (_, Some(Label::Text(_))) => Value::Text(text),
        (_, Some(Label::Integer(_))) => Value::Integer(text.parse()?),
        (Kind::Boolean, _) | (_, Some(Label::Boolean(_))) => Value::Boolean(text.parse()?),
        (Kind::Date | Kind::Datetime, _) | (_, Some(Label::Datetime(_))) => {
            Value::Datetime(text.parse()?)
        }
        (Kind::ZonedDatetime, _) | (_, Some(Label::ZonedDatetime(_))) => {
            Value::ZonedDatetime(text.parse()?)
        }
        (Kind::Duration, _) | (_, Some(Label::Duration(_))) => Value::Duration(text.parse()?),
        _ => Value::Number(text.parse()?),
    })
}
