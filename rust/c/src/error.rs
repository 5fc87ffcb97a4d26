//! Statuses, errors, and the guard that turns a failure or a panic into them.
//!
//! An error goes to the caller with the call that failed. A "last error" for each thread would not
//! do: a goroutine or a Java virtual thread may be on another OS thread by the time that it asks.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use forestrs_core::{self as core, ColumnProblem};

/// How a call ended. Only success is 0. A later release may add other failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The call succeeded.
    Ok = 0,
    /// A fault of the calling code, such as a NULL pointer or a position out of range.
    InvalidArgument = 1,
    /// The output array has too little capacity. The message says how much it needs.
    BufferTooSmall = 2,
    /// The rows do not suit the model, as with text in a column of numbers.
    InvalidData = 3,
    /// The bytes are no model, are damaged, or are of a newer format.
    InvalidModel = 4,
    /// A file could not be read.
    Io = 5,
    /// An allocation was refused.
    OutOfMemory = 6,
    /// A bug in forestrs, such as a Rust panic.
    Internal = 7,
}

/// Why a call failed. Read it with `forestrs_error_message`, and free it with
/// `forestrs_error_free`, on any thread. It may outlive the model.
#[derive(Debug)]
pub struct Error {
    status: Status,
    message: CString,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(status: Status, message: &str) -> Self {
        // A column's name may hold a NUL, which would cut the message short.
        Self { status, message: CString::new(message.replace('\0', "\\0")).unwrap_or_default() }
    }

    pub(crate) fn argument(name: &str, problem: &str) -> Self {
        Self::new(Status::InvalidArgument, &format!("`{name}` {problem}."))
    }

    /// The same error, with its message led by where it arose.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        Self::new(self.status, &format!("{place}: {}", self.message.to_string_lossy()))
    }

    fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref().copied()).unwrap_or("no reason given");
        Self::new(Status::Internal, &format!("A bug in forestrs stopped the call: {cause}"))
    }
}

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        let status = match error {
            core::Error::Setting { .. } => Status::InvalidArgument,
            core::Error::Column { .. } | core::Error::Input(_) => Status::InvalidData,
            core::Error::Format(_) => Status::InvalidModel,
            core::Error::Io(_) => Status::Io,
            core::Error::OutOfMemory => Status::OutOfMemory,
            _ => Status::Internal,
        };
        let message = match error {
            // The core's words name Rust's settings, which a C caller has never seen.
            core::Error::Column { name, problem: ColumnProblem::Missing { row } } => format!(
                "Column '{name}' has, at row {row}, a missing value or unseen level, but the model \
                 refuses those. Give a known value, or fit with missing='learn'."
            ),
            other => other.to_string(),
        };
        Self::new(status, &message)
    }
}

/// Runs the body of a call, and gives its outcome to C. No panic gets past it.
pub(crate) fn guard(
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
    body: impl FnOnce() -> Result<()>,
) -> Status {
    // A panic cannot leave a model half changed, since a model is immutable.
    let outcome = catch_unwind(AssertUnwindSafe(body));
    let failure = outcome.unwrap_or_else(|payload| Err(Error::of_panic(&*payload))).err();
    let status = failure.as_ref().map_or(Status::Ok, |failure| failure.status);
    if let Some(error) = error {
        error.write(failure.map(Box::new));
    }
    status
}

/// What went wrong, as UTF-8 that ends with NUL. The string lives until the error is freed. A NULL
/// error gives the empty string.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_error_message(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

/// Frees an error and its message. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_error_free(error: Option<Box<Error>>) {
    drop(error);
}
