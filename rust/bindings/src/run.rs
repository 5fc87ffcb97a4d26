//! Runs core work without the GIL, while Ctrl-C and the progress bar stay alive.

use forestrs_core::{Result, Runner};
use pyo3::prelude::*;

use crate::error::to_exception;
use crate::process::unless_exiting;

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
