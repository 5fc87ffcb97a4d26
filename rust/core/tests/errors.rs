//! Errors speak of the crate's own fields and variants, and never of Python's.

use forestrs_core::*;

const NAN: f64 = f64::NAN;
/// Four rows of `plan` and `age`.
const CELLS: [f64; 8] = [0.0, 20.0, 1.0, 30.0, 0.0, NAN, 1.0, 50.0];

/// A fit that succeeds until a test changes it.
struct Case {
    data: Dataset<'static>,
    tree: TreeSettings,
    forest: ForestSettings,
}

impl Case {
    fn new(target: Target, criterion: Criterion, targets: &'static [f64]) -> Self {
        let plan = Feature::new("plan", Kind::Categorical(Levels::new(["free", "pro"])));
        let schema = Schema::new(vec![plan, Feature::new("age", Kind::Number)], target);
        let mut tree = TreeSettings::default();
        tree.criterion = criterion;
        let data = Dataset::new(schema, table(&CELLS), targets);
        Self { data, tree, forest: ForestSettings::single_tree(0) }
    }

    fn fit(&self) -> Result<Model> {
        Ok(fit(&self.data, &self.tree, &self.forest, &mut Runner::default())?.model)
    }

    #[track_caller]
    fn refuses(mut self, change: impl FnOnce(&mut Self), expected: &str) {
        change(&mut self);
        assert_says(self.fit(), expected);
    }
}

fn table(cells: &[f64]) -> Table<'_> {
    Table::dense(Cells::F64(cells), 2, Order::Rows).unwrap()
}

fn classes(n_outputs: usize) -> Target {
    Target::Classes(vec![Classes::new(["stays", "leaves"]); n_outputs])
}

fn classifier() -> Case {
    Case::new(classes(1), Criterion::Gini, &[0.0, 0.0, 1.0, 1.0])
}

fn two_outputs() -> Case {
    Case::new(classes(2), Criterion::Gini, &[0.0; 8])
}

fn regressor(criterion: Criterion) -> Case {
    Case::new(Target::Numbers(1), criterion, &[1.0, 2.0, 3.0, 4.0])
}

fn monotonic() -> Case {
    let mut case = classifier();
    case.tree.monotonic_cst = vec![0, 1];
    case
}

fn multiway(mut case: Case) -> Case {
    case.tree.branching = Branching::Multiway;
    case
}

fn error_based(case: &mut Case) {
    case.tree.pruning = Some(Pruning::ErrorBased { confidence: 0.25, raising: true });
}

/// The message must start with `expected`, and have no trace of Python after it.
#[track_caller]
fn assert_says<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.starts_with(expected), "{message}");
    for python in ["='", "=True", "Parameter", "pandas", "X ", " y "] {
        assert!(!message.contains(python), "{message}");
    }
}

#[test]
fn a_setting_out_of_range_is_named_as_its_field() {
    let folds = |folds| {
        let folds = Some(folds);
        Some(Pruning::CostComplexity { cp: 0.0, folds, one_standard_error: false })
    };
    let past_the_end = Folds::Given(vec![Fold { train: vec![0, 9], test: vec![1] }]);
    let mut no_draws = Bootstrap::default();
    no_draws.n_draws = Some(0);

    classifier().refuses(|c| c.tree.max_depth = Some(0), "`max_depth` must be at least 1.");
    classifier().refuses(
        |c| c.tree.binning = Some(Binning::Quantile(1)),
        "`binning` must have between 2 and 65536 bins.",
    );
    classifier().refuses(|c| c.tree.pruning = folds(Folds::Count(1)), "`folds` must be at least 2");
    classifier().refuses(|c| c.tree.pruning = folds(past_the_end), "`folds` names a row past");
    classifier().refuses(|c| c.forest.seeds.clear(), "`seeds` must hold a seed");
    classifier().refuses(|c| c.forest.bootstrap = Some(no_draws), "`n_draws` must draw");
    classifier().refuses(
        |c| c.data.weights = Some(&[1.0]),
        "`weights` has 1 values, but the table has 4 rows.",
    );
    classifier().refuses(|c| c.data.weights = Some(&[0.0; 4]), "`weights` is zero for all rows");
}

#[test]
fn settings_in_conflict_are_named_as_their_variants() {
    classifier().refuses(
        |c| c.data.validation = Some(c.data.rows),
        "`validation` needs `Pruning::ReducedError`.",
    );
    multiway(classifier()).refuses(
        |c| c.tree.missing = Missing::Surrogate(5),
        "`missing` cannot be `Missing::Surrogate` with `Branching::Multiway`",
    );
    assert_says(
        multiway(regressor(Criterion::AbsoluteError)).fit(),
        "`branching` must be `Branching::Binary` with `Criterion::AbsoluteError`.",
    );
    classifier().refuses(
        |c| c.tree.missing = Missing::Staged(Evaluate::Fill, Partition::Fill, Predict::Branch),
        "`missing` has `Predict::Branch`, but only `Partition::Branch`",
    );
    two_outputs().refuses(
        |c| c.tree.criterion = Criterion::Misclassification,
        "`criterion` cannot be `Criterion::Misclassification`",
    );
    two_outputs()
        .refuses(|c| c.tree.binning = Some(Binning::Mdl(None)), "`binning` can be `Binning::Mdl`");
    two_outputs().refuses(error_based, "`pruning` can be `Pruning::ErrorBased`");
}

#[test]
fn a_monotonic_constraint_says_what_it_needs() {
    monotonic().refuses(
        |c| c.tree.monotonic_cst = vec![1, 0],
        "`monotonic_cst` must be 0 for the categorical column 'plan', whose levels have no order. \
         If they have one, say so with `Levels::with_order`.",
    );
    monotonic()
        .refuses(|c| c.tree.missing = Missing::FILL, "`monotonic_cst` needs `Missing::Learn`");
    assert_says(multiway(monotonic()).fit(), "`monotonic_cst` needs `Branching::Binary`.");
    monotonic().refuses(error_based, "`monotonic_cst` cannot hold under `Pruning::ErrorBased`");
}

#[test]
fn bad_targets_are_called_targets() {
    let refuses = |case: Case, targets: &'static [f64], expected| {
        case.refuses(|c| c.data.rows.targets = targets, expected)
    };
    refuses(classifier(), &[0.0], "The table has 4 rows, but `targets` has 1.");
    refuses(classifier(), &[0.0, NAN, 0.0, 0.0], "The target is NaN, infinity or beyond 1e300");
    refuses(classifier(), &[0.0, 0.0, 2.0, 0.0], "The target at row 2 is not the position");
    let poisson = || regressor(Criterion::Poisson);
    refuses(poisson(), &[-1.0; 4], "Some targets are negative, which `Criterion::Poisson`");
    refuses(poisson(), &[0.0; 4], "All targets are zero, but `Criterion::Poisson`");
}

#[test]
fn a_bad_record_has_a_problem_to_match_on() {
    let mut strict = classifier();
    strict.tree.missing = Missing::Error;
    assert_says(
        strict.fit(),
        "Column 'age' has, at row 2, a missing value (NaN) or unseen level, but the policy is \
         `Missing::Error`. Fill it, or fit with `Missing::Learn`.",
    );
    strict.data.rows.table = table(&[1.0; 8]);
    let model = strict.fit().unwrap();
    let problem_of = |column: &'static str, value| match model
        .predict_label(&[("plan", Value::Text("pro")), (column, value)])
    {
        Err(Error::Column { name, problem }) if name == "age" => problem,
        other => panic!("{other:?}"),
    };
    assert_eq!(problem_of("aeg", Value::Integer(41)), ColumnProblem::Lacking);
    assert_eq!(problem_of("age", Value::Missing), ColumnProblem::Missing { row: 0 });
    assert_eq!(problem_of("age", Value::Number(f64::INFINITY)), ColumnProblem::Infinite { row: 0 });
    assert_says(model.predict_row(&[0.0]), "The table has 1 columns, but the schema has 2.");
}

#[test]
fn a_model_refuses_what_it_cannot_predict() {
    let (rows, runner) = (classifier().data.rows, &mut Runner::default());
    let numbers = regressor(Criterion::SquaredError).fit().unwrap();
    assert_says(numbers.predict_label(&[]), "The model predicts numbers, and has no classes.");
    assert_says(
        two_outputs().fit().unwrap().predict_labels(rows.table, runner),
        "The model predicts a class for each of 2 outputs.",
    );
    assert_says(
        numbers.predict_quantiles(rows.table, &[0.5], runner),
        "Quantiles need a regression model made by `Model::with_quantiles`.",
    );
    assert_says(
        classifier().fit().unwrap().with_quantiles(rows, None, runner),
        "`with_quantiles` needs a numeric target.",
    );
}

#[test]
fn a_hard_vote_on_a_divided_row_is_not_explained() {
    let (mut case, runner) = (classifier(), &mut Runner::default());
    case.tree.missing = Missing::FRACTIONAL;
    let model = case.fit().unwrap().with_voting(Voting::Hard, None).unwrap();
    let explainer = Explainer::new(&model, Attribution::Shap, runner).unwrap();
    assert_says(explainer.explain(table(&[NAN, NAN]), runner), "`voting` is `Voting::Hard`");
}
