//! Runs core work without the GIL, and turns its errors into exceptions.

use forestrs_core::{Error, Result, Runner};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::process::unless_exiting;

pub fn to_exception(error: Error) -> PyErr {
    match error {
        // Given its number, OSError picks its own subclass.
        Error::Io(error) => match error.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => PyOSError::new_err((number, error.to_string())),
            None => error.into(),
        },
        Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Runs `work` while this thread listens for Ctrl-C.
pub fn run<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: impl FnOnce(&mut Runner<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    run_with_progress(py, threads, None, work)
}

/// Like [`run`], and calls `progress` with the number of finished trees.
pub fn run_with_progress<R: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&mut Runner<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    py.detach(|| {
        let mut raised = None;
        let mut watcher = |finished: usize| {
            let report = |py: Python<'_>| {
                py.check_signals()?;
                let Some(progress) = &progress else { return Ok(()) };
                unless_exiting(|| progress.call1(py, (finished,)).map(drop))
            };
            raised = Python::try_attach(report).and_then(|outcome| outcome.err());
            raised.is_none()
        };
        let result = work(
            &mut threads.map_or_else(Runner::default, Runner::with_threads).watched(&mut watcher),
        );
        raised.map_or_else(|| result.map_err(to_exception), Err)
    })
}
