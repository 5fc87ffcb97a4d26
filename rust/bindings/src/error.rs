//! Turns the core's errors into exceptions, with Python's names for its settings and data.
//!
//! scikit-learn's checks match some of these messages word for word.

use forestrs_core::{ColumnProblem, Error, InputProblem, SettingProblem};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

pub fn to_exception(error: Error) -> PyErr {
    let message = match error {
        // Given its number, OSError picks its own subclass.
        Error::Io(error) => match error.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => return PyOSError::new_err((number, error.to_string())),
            None => return error.into(),
        },
        Error::OutOfMemory => return PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => return PyKeyboardInterrupt::new_err(error.to_string()),
        Error::Setting { name, problem } => {
            format!("Parameter '{}' {}.", parameter(name, &problem), setting_problem(&problem))
        }
        Error::Column { name, problem: ColumnProblem::Missing { row } } => format!(
            "Column '{name}' has, at row {row}, a missing value (NaN) or unseen level, but \
             missing='error'. Fill it, or pass missing='learn'."
        ),
        Error::Input(problem) => format!("{}.", input_problem(&problem)),
        _ => error.to_string(),
    };
    PyValueError::new_err(message)
}

/// The Python parameter behind one of the core's settings. Most have the same name.
fn parameter(name: &'static str, problem: &SettingProblem) -> &'static str {
    match name {
        "binning" if matches!(problem, SettingProblem::BinCount { .. }) => "max_bins",
        "folds" => "cv",
        "n_draws" => "max_samples",
        "seeds" => "n_estimators",
        "strata" => "stratify",
        "validation" => "X_val",
        "weights" => "sample_weight",
        "with_quantiles" => "quantiles",
        same => same,
    }
}

fn setting_problem(problem: &SettingProblem) -> String {
    use SettingProblem::*;
    let too_large = |limit: &usize, remedy: &str| {
        format!("makes a tree of more than {limit} nodes. Use {remedy}, or set max_depth")
    };
    let words: &str = match problem {
        NoTrees => "must be at least 1",
        BinCount { most } => &format!("must be between 2 and {most}"),
        WeightCount { n_weights, n_rows } => {
            &format!("has {n_weights} values, but X has {n_rows} rows")
        }
        MixedGroup { rows: [first, second] } => &format!(
            "needs each group to have one class, but rows {first} and {second} share a group and \
             differ in class. Pass stratify=False; class_weight='balanced' evens out the classes"
        ),
        UnusedValidation => "needs pruning='reduced_error'",
        SurrogatesWithMultiway => {
            "cannot be 'surrogate' with branching='multiway': a surrogate mimics a two-way split"
        }
        AbsoluteErrorWithMultiway => "must be 'binary' with criterion='absolute_error'",
        NoBranchForMissing => "has predict='branch', but only partition='branch' makes that branch",
        MisclassificationWithSeveralOutputs => {
            "cannot be 'misclassification' with several outputs; use 'gini' or 'entropy'"
        }
        MdlWithoutClasses => {
            "can be 'mdl' only with one column of classes; use 'quantile' or 'uniform'"
        }
        ErrorBasedWithoutClasses => {
            "can be 'error_based' only with one column of classes; use 'cost_complexity'"
        }
        MonotonicWithoutOrder { column } => &format!(
            "must be 0 for the categorical column '{column}', whose levels have no order. If they \
             have one, make it an ordered pandas Categorical, or pass its codes as numbers"
        ),
        MonotonicWithMissing => "needs missing='learn' or 'error'",
        MonotonicWithMultiway => "needs branching='binary'",
        MonotonicWithErrorBased => {
            "cannot hold under pruning='error_based', which recomputes the leaves"
        }
        TooManyCopiedRows => "copies too many rows into all branches. Use partition='fractional'",
        TooManyCopiedNodes { limit } => &too_large(limit, "partition='fractional'"),
        TooManyMultiwayNodes { limit } => &too_large(limit, "branching='binary'"),
        HardVoteOnDividedRow => {
            "is 'hard', so a row that missing='fractional' (predict='combine') divides among \
             branches cannot be explained. Use voting='soft', or fill the missing values"
        }
        TooManyStandIns => {
            "is 'surrogate' or infers values, so other columns stand in for missing ones, here in \
             too many ways for exact interventional SHAP values. Fill the missing values of X and \
             background, fit with missing='learn', or pass background=None"
        }
        same => &same.to_string(),
    };
    words.into()
}

fn input_problem(problem: &InputProblem) -> String {
    use InputProblem::*;
    match problem {
        ColumnCount { found, expected } => {
            format!(
                "X has {found} features, but forestrs is expecting {expected} features as input"
            )
        }
        TargetCount { n_rows, n_targets } => {
            format!("X has {n_rows} rows, but y has {n_targets}. Give one per row")
        }
        TargetOutOfRange { row } => {
            format!("y is NaN, infinity or beyond 1e300 at row {row}. Drop or correct that row")
        }
        TargetNotAClass { row } => format!("y at row {row} is not the position of a class"),
        NegativePoissonTarget => {
            "Some value(s) of y are negative, which criterion='poisson' forbids".into()
        }
        ZeroPoissonTargets => "Sum of y is not positive, which criterion='poisson' needs".into(),
        NoQuantiles => "Quantiles need a regression forest fitted with quantiles=True".into(),
        NoIntervals => "Intervals need a regression forest of one target column, fitted with \
            oob_score=True. Fit it again with that, or after any change to its trees"
            .into(),
        same => same.to_string(),
    }
}
