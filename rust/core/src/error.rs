//! The one error type.

/// Why a call was refused or did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or has no meaning beside another.
    #[error("Parameter '{name}' {problem}.")]
    Setting {
        /// The setting, by its Python name.
        name: &'static str,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// A column holds a value that cannot be used.
    #[error("Column '{name}' {problem}.")]
    Column {
        /// The column's name.
        name: String,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// The table, targets or weights do not fit together, or pass a limit.
    #[error("{0}.")]
    Input(String),
    /// Bytes or parts that are not a usable model.
    #[error("Cannot read the model: {0}.")]
    Format(String),
    /// An allocation was refused.
    #[error("Out of memory. Use fewer rows or trees, or smaller trees (min_samples_leaf).")]
    OutOfMemory,
    /// The watcher asked to stop.
    #[error("The work was cancelled.")]
    Cancelled,
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The result of a call that can fail with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// Refuses the setting `name` unless `valid`.
pub(crate) fn require(valid: bool, name: &'static str, problem: &str) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Setting { name, problem: problem.into() }) }
}
