//! What the process as a whole asks of the engine: to use fewer threads, to give memory back, and
//! to let it exit.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The number of threads inside [`unless_exiting`].
static N_CALLING: AtomicUsize = AtomicUsize::new(0);

/// Runs `call`, which may run Python code, unless the interpreter has begun to exit.
pub fn unless_exiting(call: impl FnOnce() -> PyResult<()>) -> PyResult<()> {
    N_CALLING.fetch_add(1, SeqCst);
    let outcome = if IS_EXITING.load(SeqCst) { Ok(()) } else { call() };
    N_CALLING.fetch_sub(1, SeqCst);
    outcome
}

/// For `atexit`: allows no more calls into Python, and gives those under way a second to finish.
#[pyfunction]
pub fn begin_exit(py: Python<'_>) {
    IS_EXITING.store(true, SeqCst);
    for _ in (0..1000).take_while(|_| N_CALLING.load(SeqCst) > 0) {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

/// How many bytes to allocate so that a buffer of `n_bytes` does not stay with the process.
#[pyfunction]
pub fn apart(n_bytes: usize) -> usize {
    forestrs_core::memory::apart(n_bytes)
}

// threadpoolctl knows a library by the C functions that it exports.

#[allow(unsafe_code, reason = "no other library exports this name")]
#[unsafe(no_mangle)]
extern "C" fn forestrs_get_num_threads() -> c_int {
    forestrs_core::default_threads() as c_int
}

#[allow(unsafe_code, reason = "no other library exports this name")]
#[unsafe(no_mangle)]
extern "C" fn forestrs_set_num_threads(most: c_int) {
    forestrs_core::limit_threads(most.max(1) as usize);
}
