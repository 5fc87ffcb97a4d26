//! The one error type, and the problems that it reports.
//!
//! Messages speak of this crate's own fields and variants. A problem whose message names one has
//! a variant to itself, so that an interface with other names, such as Python's, can reword it.

/// Why a call was refused or did not finish.
///
/// Any call whose memory grows with its input may give [`Error::OutOfMemory`], and any that takes a
/// watched [`Runner`](crate::Runner) may give [`Error::Cancelled`]. Each call documents the others.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or argument is out of range, or has no meaning beside another.
    #[error("`{name}` {problem}.")]
    Setting {
        /// The field, argument or method at fault, such as `max_depth`.
        name: &'static str,
        /// What is wrong with it.
        problem: SettingProblem,
    },
    /// A column of a table or record cannot be used.
    #[error("Column '{name}' {problem}.")]
    Column {
        /// The column's name.
        name: String,
        /// What is wrong with it.
        problem: ColumnProblem,
    },
    /// The table, the targets and the model do not fit together, or pass a limit.
    #[error("{0}.")]
    Input(InputProblem),
    /// Bytes or parts that are not a usable model.
    #[error("Cannot read the model: {0}.")]
    Format(String),
    /// An allocation was refused.
    #[error("Out of memory. Use fewer rows or trees, or smaller trees (min_samples_leaf).")]
    OutOfMemory,
    /// The [watcher](crate::Runner::watched) asked to stop.
    #[error("The work was cancelled.")]
    Cancelled,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The result of a call that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What is wrong in an [`Error::Setting`]. It displays as the words after the setting's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SettingProblem {
    /// The forest has no seeds.
    #[error("must hold a seed for at least one tree")]
    NoTrees,
    /// Binning asks for too few or too many bins.
    #[error("must have between 2 and {most} bins")]
    BinCount {
        /// The most bins allowed.
        most: usize,
    },
    /// There is not one weight for each row.
    #[error("has {n_weights} values, but the table has {n_rows} rows")]
    WeightCount {
        /// The number of weights given.
        n_weights: usize,
        /// The number of rows.
        n_rows: usize,
    },
    /// A group has rows of several classes, so it lies in no one stratum.
    #[error("needs each group to have one class, but rows {} and {} differ", rows[0], rows[1])]
    MixedGroup {
        /// Two rows of the group that differ in class.
        rows: [usize; 2],
    },
    /// There are validation rows, but no pruning that uses them.
    #[error("needs `Pruning::ReducedError`")]
    UnusedValidation,
    /// Surrogates are combined with multiway splits.
    #[error(
        "cannot be `Missing::Surrogate` with `Branching::Multiway`: a surrogate mimics a two-way \
         split"
    )]
    SurrogatesWithMultiway,
    /// Absolute error is combined with multiway splits.
    #[error("must be `Branching::Binary` with `Criterion::AbsoluteError`")]
    AbsoluteErrorWithMultiway,
    /// Prediction would send missing values down a branch that training does not make.
    #[error("has `Predict::Branch`, but only `Partition::Branch` makes that branch")]
    NoBranchForMissing,
    /// The misclassification criterion is used with several outputs.
    #[error(
        "cannot be `Criterion::Misclassification` with several outputs; use `Gini` or `Entropy`"
    )]
    MisclassificationWithSeveralOutputs,
    /// MDL binning is used with any target but one column of classes.
    #[error("can be `Binning::Mdl` only with one column of classes; use `Quantile` or `Uniform`")]
    MdlWithoutClasses,
    /// Error-based pruning is used with any target but one column of classes.
    #[error("can be `Pruning::ErrorBased` only with one column of classes; use `CostComplexity`")]
    ErrorBasedWithoutClasses,
    /// A monotonic constraint is put on a column whose levels have no order.
    #[error(
        "must be 0 for the categorical column '{column}', whose levels have no order. If they \
         have one, say so with `Levels::with_order`"
    )]
    MonotonicWithoutOrder {
        /// The column's name.
        column: String,
    },
    /// A monotonic constraint is combined with a missing-value policy that could break it.
    #[error("needs `Missing::Learn` or `Missing::Error`")]
    MonotonicWithMissing,
    /// A monotonic constraint is combined with multiway splits.
    #[error("needs `Branching::Binary`")]
    MonotonicWithMultiway,
    /// A monotonic constraint is combined with error-based pruning.
    #[error("cannot hold under `Pruning::ErrorBased`, which recomputes the leaves")]
    MonotonicWithErrorBased,
    /// Copying rows into every branch has multiplied them too far.
    #[error("copies too many rows into all branches. Use `Partition::Fractional`")]
    TooManyCopiedRows,
    /// Copying rows into every branch has made a tree too large.
    #[error(
        "makes a tree of more than {limit} nodes. Use `Partition::Fractional`, or set `max_depth`"
    )]
    TooManyCopiedNodes {
        /// The most nodes allowed for this table.
        limit: usize,
    },
    /// Multiway splits have made a tree too large.
    #[error("makes a tree of more than {limit} nodes. Use `Branching::Binary`, or set `max_depth`")]
    TooManyMultiwayNodes {
        /// The most nodes allowed for this table.
        limit: usize,
    },
    /// A hard vote is to be explained for a row that a missing value divides among branches.
    #[error(
        "is `Voting::Hard`, so a row that `Predict::Combine` divides among branches cannot be \
         explained. Use `Voting::Soft`, or fill the missing values"
    )]
    HardVoteOnDividedRow,
    /// Surrogates or inferred values make interventional SHAP values take exponential time.
    #[error(
        "lets other columns stand in for missing values, here in too many ways for exact \
         interventional SHAP values. Fill the missing values of the rows and of the background, \
         or explain with no background"
    )]
    TooManyStandIns,
    /// Anything else, such as a number out of range. A later release may give it a variant.
    #[error("{0}")]
    Other(String),
}

/// What is wrong in an [`Error::Column`]. It displays as the words after the column's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ColumnProblem {
    /// A record has no entry of this name.
    #[error("is lacking. Give it, as missing if need be")]
    Lacking,
    /// A value is missing, or an unseen level, under a policy that refuses those.
    #[error(
        "has, at row {row}, a missing value (NaN) or unseen level, but the policy is \
         `Missing::Error`. Fill it, or fit with `Missing::Learn`"
    )]
    Missing {
        /// The row, counted from 0.
        row: usize,
    },
    /// A number is infinite.
    #[error(
        "has, at row {row}, an infinite value (inf). Replace it with a finite number, or with NaN \
         if it is unknown"
    )]
    Infinite {
        /// The row, counted from 0.
        row: usize,
    },
    /// A categorical column's cell is no level's position.
    #[error("has, at row {row}, a cell that is not the position of one of its levels")]
    NotALevel {
        /// The row, counted from 0.
        row: usize,
    },
    /// Anything else, such as text in place of numbers. A later release may give it a variant.
    #[error("{0}")]
    Other(String),
}

/// What is wrong in an [`Error::Input`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InputProblem {
    /// A table or row does not have the schema's number of columns.
    #[error("The table has {found} columns, but the schema has {expected}")]
    ColumnCount {
        /// The number of columns given.
        found: usize,
        /// The number in the schema.
        expected: usize,
    },
    /// There is not one target for each row.
    #[error("The table has {n_rows} rows, but `targets` has {n_targets}. Give one per row")]
    TargetCount {
        /// The number of rows.
        n_rows: usize,
        /// The number of rows that the targets would serve.
        n_targets: usize,
    },
    /// A target is NaN, infinite or too large to sum.
    #[error("The target is NaN, infinity or beyond 1e300 at row {row}. Drop or correct that row")]
    TargetOutOfRange {
        /// The row, counted from 0.
        row: usize,
    },
    /// A classifier's target is no class's position.
    #[error("The target at row {row} is not the position of a class")]
    TargetNotAClass {
        /// The row, counted from 0.
        row: usize,
    },
    /// A target is negative under the Poisson criterion.
    #[error("Some targets are negative, which `Criterion::Poisson` forbids")]
    NegativePoissonTarget,
    /// Every target is zero under the Poisson criterion.
    #[error("All targets are zero, but `Criterion::Poisson` needs a positive one")]
    ZeroPoissonTargets,
    /// Quantiles are asked of a model that has not kept its training targets.
    #[error("Quantiles need a regression model made by `Model::with_quantiles`")]
    NoQuantiles,
    /// Intervals are asked of a model that has no out-of-bag scores.
    #[error("Intervals need a regression forest made by `Model::with_intervals`")]
    NoIntervals,
    /// A class is asked of a model that predicts numbers.
    #[error("The model predicts numbers, and has no classes. Use `predict` or `predict_record`")]
    NoClasses,
    /// One class is asked of a model that predicts several.
    #[error(
        "The model predicts a class for each of {n_outputs} outputs. Use `predict` or \
         `predict_record`, and then `Model::winners`"
    )]
    SeveralOutputs {
        /// The number of outputs.
        n_outputs: usize,
    },
    /// Anything else, such as a malformed sparse table. A later release may give it a variant.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// An [`InputProblem`] that has no variant of its own.
    pub(crate) fn input(problem: impl Into<String>) -> Self {
        Self::Input(InputProblem::Other(problem.into()))
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<&str> for SettingProblem {
    fn from(problem: &str) -> Self {
        Self::Other(problem.into())
    }
}

/// Refuses the setting `name` unless `valid`. Plain text must name no other setting.
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    problem: impl Into<SettingProblem>,
) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Setting { name, problem: problem.into() }) }
}
