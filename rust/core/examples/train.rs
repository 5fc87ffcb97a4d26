//! Trains a forest on raw records with no Python, and saves a file that Python can load.
//!
//! ```text
//! cargo run --example train -- churn.forest
//! ```

use std::error::Error;

use forestrs_core::Value::{Missing, Number, Text};
use forestrs_core::{
    Cells, Classes, Dataset, Feature, ForestSettings, Kind, Levels, Order, Runner, Schema, Table,
    Target, TreeSettings, fit,
};

const CLASSES: [&str; 2] = ["leaves", "stays"];

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: train MODEL")?;
    // Each customer's plan, age, and position in `CLASSES`.
    let customers = [
        (Text("free"), Number(19.0), 0),
        (Text("free"), Number(24.0), 0),
        (Text("free"), Missing, 0),
        (Text("free"), Number(58.0), 1),
        (Text("pro"), Number(22.0), 0),
        (Text("pro"), Number(37.0), 1),
        (Text("pro"), Number(45.0), 1),
        (Missing, Number(51.0), 1),
        (Text("team"), Number(29.0), 1),
        (Text("team"), Missing, 1),
    ];
    let plan = Feature::new("plan", Kind::Categorical(Levels::new(["free", "pro", "team"])));
    let features = vec![plan, Feature::new("age", Kind::Number)];
    let schema = Schema::new(features, Target::Classes(vec![Classes::new(CLASSES)]));

    let (mut cells, mut targets) = (Vec::new(), Vec::new());
    for (plan, age, class) in customers {
        cells.extend(schema.encode(&[("plan", plan), ("age", age)])?);
        targets.push(f64::from(class));
    }
    let table = Table::dense(Cells::F64(&cells), schema.features.len(), Order::Rows)?;
    let data = Dataset::new(schema, table, &targets);

    let mut tree = TreeSettings::default();
    tree.max_features = Some(1);
    let model = fit(&data, &tree, &ForestSettings::bagged(100, 0), &mut Runner::default())?.model;
    model.save(path)?;

    let probabilities = model.predict_record(&[("plan", Text("pro")), ("age", Number(41.0))])?;
    for (class, probability) in CLASSES.iter().zip(probabilities) {
        println!("{class} {probability}");
    }
    Ok(())
}
