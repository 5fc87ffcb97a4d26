//! Times a forest for `benchmarks/interfaces.py`, and prints the seconds as JSON.
//!
//! ```text
//! cargo run --release --example time -- TABLE COLUMNS TREES THREADS
//! ```
//!
//! The table holds rows of little-endian float32 cells, each followed by the position of its class.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use forestrs_core::{
    Cells, Classes, Dataset, ForestSettings, Kind, Order, Runner, Schema, Table, Target,
    TreeSettings, fit,
};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, n_columns, n_trees, threads] = &arguments[..] else {
        return Err("usage: time TABLE COLUMNS TREES THREADS".into());
    };
    let n_columns: usize = n_columns.parse()?;
    let bytes = std::fs::read(path)?;
    let values: Vec<f32> =
        bytes.as_chunks::<4>().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    let rows = || values.chunks_exact(n_columns + 1);
    let cells: Vec<f32> = rows().flat_map(|row| &row[..n_columns]).copied().collect();
    let targets: Vec<f64> = rows().map(|row| f64::from(row[n_columns])).collect();
    let first_rows = |n_rows: usize| {
        Table::dense(Cells::F32(&cells[..n_rows * n_columns]), n_columns, Order::Rows)
    };

    let last_class = targets.iter().fold(0, |last: usize, &class| last.max(class as usize));
    let labels = (0..=last_class).map(|class| class.to_string());
    let target = Target::Classes(vec![Classes::new(labels)]);
    let schema = Schema::unnamed(vec![Kind::Number; n_columns], target);
    let data = Dataset::new(schema, first_rows(targets.len())?, &targets);
    let mut tree = TreeSettings::default();
    tree.max_features = Some(n_columns.isqrt());
    let forest = ForestSettings::bagged(n_trees.parse()?, 0);
    let mut runner = Runner::with_threads(threads.parse()?);

    let fitting = best_seconds(0.7, || fit(&data, &tree, &forest, &mut runner))?;
    let model = fit(&data, &tree, &forest, &mut runner)?.model;
    let mut predicting = Vec::new();
    for n_rows in [1, 10, 100, targets.len()] {
        let table = first_rows(n_rows)?;
        let seconds = best_seconds(0.2, || model.predict(table, &mut runner))?;
        predicting.push(format!("[{n_rows}, {seconds}]"));
    }
    println!(r#"{{"fit": {fitting}, "predict": [{}]}}"#, predicting.join(", "));
    Ok(())
}

/// The best time of as many calls as fit in the budget, and at least one.
fn best_seconds<T, E>(mut budget: f64, mut work: impl FnMut() -> Result<T, E>) -> Result<f64, E> {
    let mut best = f64::INFINITY;
    while budget > 0.0 {
        let start = Instant::now();
        let _result = black_box(work()?);
        let seconds = start.elapsed().as_secs_f64();
        (best, budget) = (best.min(seconds), budget - seconds);
    }
    Ok(best)
}
