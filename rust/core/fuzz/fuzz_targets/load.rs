//! Any bytes either fail to load, or give a model that can do all that a fitted one does.

#![no_main]

use forestrs_core::{
    Attribution, Cells, Explainer, Feature, GridColumn, Label, Model, Order, Runner, Table, Value,
    pruning_path,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let runner = &mut Runner::with_threads(1);
    // As they are, the bytes try the header. Sealed, they get past it.
    drop(Model::from_bytes(bytes, runner));
    if let Some(Ok(model)) = seal(bytes).map(|sealed| Model::from_bytes(&sealed, runner)) {
        exercise(&model, runner);
    }
});

/// The file with the checksum and the length that its body calls for.
fn seal(file: &[u8]) -> Option<Vec<u8>> {
    let (header, body) = file.split_at_checked(24)?;
    let (checksum, length) = (crc32fast::hash(body), body.len() as u64);
    Some([&header[..12], &checksum.to_le_bytes(), &length.to_le_bytes(), body].concat())
}

fn exercise(model: &Model, runner: &mut Runner<'_>) {
    let features = &model.schema().features;
    let cell = |row: usize, (column, feature): (usize, &Feature)| {
        let turn = row * (column + 1) + column;
        let known = match feature.levels() {
            Some([]) => f64::NAN,
            Some(levels) => (turn % levels.len()) as f64,
            None => [0.0, -1.0, 1.0, f64::MAX, f64::MIN][turn % 5],
        };
        if model.allows_gaps() && (row == 0 || turn.is_multiple_of(3)) { f64::NAN } else { known }
    };
    let cells: Vec<f64> =
        (0..6).flat_map(|row| features.iter().enumerate().map(move |at| cell(row, at))).collect();
    let table = Table::dense(Cells::F64(&cells), features.len(), Order::Rows).unwrap();

    let predict = |model: &Model, runner: &mut Runner<'_>| {
        let slots = model.predict(table, runner).ok()?;
        Some(slots.into_iter().map(f64::to_bits).collect::<Vec<_>>())
    };
    let predicted = predict(model, runner);
    // No calibration may spoil a prediction that was finite.
    if let Ok(mut slots) = model.with_calibration(None).unwrap().predict(table, runner) {
        let were_finite = slots.iter().all(|slot| slot.is_finite());
        model.calibrate(&mut slots);
        assert!(!were_finite || slots.iter().all(|slot| slot.is_finite()));
    }
    // A long batch is sifted, where a short one only walks.
    let many = cells.repeat(if features.len() < 100 { 50 } else { 1 });
    let batch = Table::dense(Cells::F64(&many), features.len(), Order::Rows).unwrap();
    if let (Ok(few), Ok(all)) = (model.apply(table, runner), model.apply(batch, runner)) {
        assert!(all.chunks(few.len()).all(|own| own == few));
    }
    drop(model.predict_record(&features.iter().map(first_value).collect::<Vec<_>>()));
    drop(model.decision_path(table, runner));
    drop(model.feature_importances(runner));
    drop(model.proximity(table, table, runner));
    drop(model.predict_quantiles(table, &[0.0, 0.5, 1.0], runner));
    for attribution in [Attribution::Shap, Attribution::Path] {
        drop(Explainer::new(model, attribution, runner).and_then(|it| it.explain(table, runner)));
    }
    // The first row's own cells make a grid that the model accepts whenever it accepts the table.
    let own_cell = |feature: usize| GridColumn { feature, cells: &cells[feature..=feature] };
    let grid: Vec<_> = (0..features.len().min(2)).map(own_cell).collect();
    drop(model.partial_dependence(table, &grid, None, runner));
    drop(model.individual_dependence(table, &grid, runner));
    for tree in model.trees() {
        assert_eq!(tree.summaries().unwrap().len(), tree.public_ids().unwrap().len());
        assert!(tree.depth() < tree.n_leaves());
        drop(pruning_path(tree));
    }

    let saved = model.to_bytes(runner).unwrap();
    let again = Model::from_bytes(&saved, runner).expect("what was saved must load");
    assert_eq!(predict(&again, runner), predicted);
}

fn first_value(feature: &Feature) -> (&str, Value<'_>) {
    let level = feature.levels().and_then(<[_]>::first);
    (&feature.name, level.map_or(Value::Missing, Label::value))
}
