//! `Model::predict` takes many walks at once. It must give the bits of the general walker.

use forestrs_core::*;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const N_TREES: usize = 9;

/// A table of three numeric columns, and then one for each count of levels.
#[derive(Clone, Copy)]
struct Shape {
    levels: &'static [u32],
    missing_percent: u32,
    missing: Missing,
}

/// Each takes its own loop in the walker. Up to 31 levels fit in a node, and the longest sets are
/// boxed, as are the splits of the last two policies.
const SHAPES: [Shape; 11] = [
    Shape { levels: &[], missing_percent: 0, missing: Missing::Learn },
    Shape { levels: &[], missing_percent: 15, missing: Missing::Learn },
    Shape { levels: &[2, 63], missing_percent: 0, missing: Missing::Learn },
    Shape { levels: &[5, 31, 32, 63, 64, 65, 200], missing_percent: 15, missing: Missing::Learn },
    Shape { levels: &[2, 30, 31], missing_percent: 15, missing: Missing::Learn },
    Shape {
        levels: &[2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9, 33],
        missing_percent: 5,
        missing: Missing::Learn,
    },
    Shape { levels: &[3000, 40_000], missing_percent: 15, missing: Missing::Learn },
    Shape { levels: &[], missing_percent: 2, missing: Missing::FRACTIONAL },
    Shape { levels: &[4, 70], missing_percent: 15, missing: Missing::FRACTIONAL },
    Shape { levels: &[], missing_percent: 2, missing: Missing::Surrogate(2) },
    Shape { levels: &[4, 70], missing_percent: 15, missing: Missing::Surrogate(2) },
];

impl Shape {
    fn n_columns(self) -> usize {
        3 + self.levels.len()
    }

    /// Numbers are multiples of `1 / steps`, so rows at twice the steps fall on thresholds.
    fn cells(self, n_rows: usize, steps: u32) -> Vec<f64> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(steps.into());
        let mut cell = |column: usize| match column.checked_sub(3) {
            _ if random.next_u32() % 100 < self.missing_percent => f64::NAN,
            Some(at) => f64::from(random.next_u32() % self.levels[at]),
            None => f64::from(random.next_u32() % (8 * steps)) / f64::from(steps) - 4.0,
        };
        (0..n_rows * self.n_columns()).map(|at| cell(at % self.n_columns())).collect()
    }

    fn table(self, cells: &[f64]) -> Table<'_> {
        Table::dense(Cells::F64(cells), self.n_columns(), Order::Rows).unwrap()
    }

    fn forest(self, target: &Target, min_samples_leaf: usize) -> Model {
        let cells = self.cells(400, 2);
        let mut targets = Vec::new();
        for row in cells.chunks(self.n_columns()) {
            let score: f64 = row.iter().map(|cell| cell.sin().max(-1.5)).sum();
            targets.extend((1..=target.n_outputs()).map(|output| match target.classifies() {
                true => (score * output as f64).floor().rem_euclid(3.0),
                false => score / output as f64,
            }));
        }
        let levels = |&n: &u32| Levels::new((0..n).map(|level| Label::Integer(level.into())));
        let categorical = self.levels.iter().map(levels).map(Kind::Categorical);
        let kinds = std::iter::repeat_n(Kind::Number, 3).chain(categorical);
        let schema = Schema::unnamed(kinds, target.clone());
        let mut settings = TreeSettings::default();
        (settings.max_features, settings.min_samples_leaf) = (Some(2), min_samples_leaf);
        settings.missing = self.missing;
        if !target.classifies() {
            settings.criterion = Criterion::SquaredError;
        }
        let data = Dataset::new(schema, self.table(&cells), &targets);
        let forest = ForestSettings::bagged(N_TREES, 0);
        fit(&data, &settings, &forest, &mut Runner::with_threads(1)).unwrap().model
    }
}

/// `weights` are shares of the largest, as a model keeps them.
fn walk(model: &Model, weights: &[f64], row: &[f64]) -> Vec<f64> {
    let target = &model.schema().target;
    let mut sums = vec![0.0; target.width()];
    for (tree, weight) in model.trees().iter().zip(weights) {
        let mut own = vec![0.0; target.width()];
        tree.predict_into(&|column| row[column as usize], model.helpers(), 1.0, &mut own);
        if model.voting() == Voting::Hard {
            target.harden(&mut own);
        }
        sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += weight * own);
    }
    sums.into_iter().map(|sum| sum / weights.iter().sum::<f64>()).collect()
}

/// The node where a row ends, by the decoded splits alone.
fn end_by_splits(tree: &Tree, helpers: &Helpers, row: &[f64]) -> u32 {
    let mut node = 0;
    while let Some(split) = tree.split(node) {
        match split.route(&|column| row[column as usize], helpers) {
            Route::Branch(branch) => node = split.children.start + branch,
            Route::Halt | Route::Combine(_) => break,
        }
    }
    node
}

fn bits(numbers: impl IntoIterator<Item = f64>) -> Vec<u64> {
    numbers.into_iter().map(f64::to_bits).collect()
}

fn check_forest(shape: Shape, forest: &Model) {
    let cells = shape.cells(300, 4);
    let rows = || cells.chunks(shape.n_columns());

    let leaves = |row: &[f64]| -> Vec<u32> {
        forest.trees().iter().map(|tree| end_by_splits(tree, forest.helpers(), row)).collect()
    };
    let applied = forest.apply(shape.table(&cells), &mut Runner::default()).unwrap();
    assert_eq!(applied, rows().flat_map(leaves).collect::<Vec<_>>());

    let runner = &mut Runner::with_threads(1);
    let loaded = Model::from_bytes(&forest.to_bytes(runner).unwrap(), runner).unwrap();
    assert!(loaded.trees() == forest.trees());

    let other = if forest.schema().target.classifies() { Voting::Hard } else { Voting::Soft };
    let uneven = [0.3, 1.0, 0.0, 0.7, 0.1, 0.9, 0.5, 0.2, 0.6];
    for (voting, weights) in [(Voting::Soft, [1.0; N_TREES]), (other, uneven)] {
        let model = forest.with_voting(voting, Some(&weights)).unwrap();
        let expected = bits(rows().flat_map(|row| walk(&model, &weights, row)));
        for batch_rows in [1, 7, 300] {
            let predict = |batch| model.predict(shape.table(batch), &mut Runner::default());
            let batches = cells.chunks(batch_rows * shape.n_columns());
            assert_eq!(bits(batches.flat_map(|batch| predict(batch).unwrap())), expected);
        }
    }
}

fn check_target(target: Target) {
    for shape in SHAPES {
        // Pure leaves, mixed leaves, and trees that are one leaf.
        for min_samples_leaf in [1, 6, 1000] {
            check_forest(shape, &shape.forest(&target, min_samples_leaf));
        }
    }
}

fn classes(n_outputs: usize) -> Target {
    Target::Classes(vec![Classes::new(["a", "b", "c"]); n_outputs])
}

#[test]
fn one_number() {
    check_target(Target::Numbers(1));
}

#[test]
fn several_numbers() {
    check_target(Target::Numbers(3));
}

#[test]
fn one_column_of_classes() {
    check_target(classes(1));
}

#[test]
fn several_columns_of_classes() {
    check_target(classes(2));
}

#[test]
fn the_forests_above_split_on_every_column() {
    let shape = SHAPES[3];
    let importances = shape.forest(&classes(1), 1).feature_importances(&mut Runner::default());
    assert!(importances.unwrap().iter().all(|&share| share > 0.0));
}

#[test]
fn a_label_is_the_most_probable_class_alone_and_in_a_batch() {
    let (shape, runner) = (SHAPES[1], &mut Runner::default());
    let (model, cells) = (shape.forest(&classes(1), 6), shape.cells(300, 4));
    let labels = model.predict_labels(shape.table(&cells), runner).unwrap();
    assert_eq!(labels.len(), 300);
    for (row, label) in cells.chunks(3).zip(labels) {
        let record: Vec<_> =
            ["x0", "x1", "x2"].into_iter().zip(row.iter().copied().map(Value::Number)).collect();
        assert_eq!(model.predict_label(&record).unwrap(), label);
        let probabilities = model.predict_record(&record).unwrap();
        let chosen = ["a", "b", "c"].iter().position(|&text| label.as_str() == Some(text)).unwrap();
        assert!(probabilities.iter().all(|&other| other <= probabilities[chosen] + TIE));
    }
    assert!(model.predict_labels(shape.table(&[]), runner).unwrap().is_empty());
}

#[test]
fn a_tie_goes_to_the_class_that_was_declared_first() {
    for (ranks, winner) in [([0, 1], "no"), ([1, 0], "yes")] {
        let classes = Classes { ranks: ranks.into(), ..Classes::new(["no", "yes"]) };
        let schema = Schema::unnamed([Kind::Number], Target::Classes(vec![classes]));
        let table = Table::dense(Cells::F64(&[5.0, 5.0]), 1, Order::Rows).unwrap();
        let (data, forest) =
            (Dataset::new(schema, table, &[0.0, 1.0]), ForestSettings::single_tree(0));
        let fitted = fit(&data, &TreeSettings::default(), &forest, &mut Runner::default()).unwrap();
        let label = fitted.model.predict_label(&[("x0", Value::Missing)]).unwrap();
        assert_eq!(label.to_string(), winner);
    }
}

#[test]
fn cells_that_are_not_levels_are_refused() {
    let model = SHAPES[2].forest(&Target::Numbers(1), 50);
    for cell in [-1.0, 0.5, 63.0, 1e300, f64::INFINITY] {
        let error = model.predict_row(&[0.0, 0.0, 0.0, 1.0, cell]).unwrap_err();
        assert!(matches!(error, Error::Column { ref name, .. } if name == "x4"), "{error}");
    }
}
