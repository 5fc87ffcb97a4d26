//! Loading a model, and freeing it. Each way to load is one call around [`hand_over`].

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::path::Path;

use forestrs_core::{self as core, Runner};

use crate::arguments::{input, required};
use crate::error::{Error, Result, Status, guard};

/// A fitted tree or forest. It never changes, so threads may share it. Free it with
/// `forestrs_model_free`.
pub struct Model(core::Model);

// The compiler cannot see what C does with threads, so this holds the core to the header's promise.
const _: () = {
    const fn may_be_shared<T: Send + Sync>() {}
    may_be_shared::<Model>();
};

/// The core's model behind the argument `model`.
pub(crate) fn opened(model: Option<&Model>) -> Result<&core::Model> {
    Ok(&required(model, "model")?.0)
}

/// Gives C the model that `load` makes, or NULL if it fails.
fn hand_over(
    model: Option<&mut MaybeUninit<Option<Box<Model>>>>,
    load: impl FnOnce() -> Result<core::Model>,
) -> Result<()> {
    let model = required(model, "model")?.write(None);
    *model = Some(Box::new(Model(load()?)));
    Ok(())
}

/// Calls `load` with a path from C: any bytes on Unix, and UTF-8 elsewhere.
///
/// # Safety
/// Unless it is NULL, `path` must end with NUL.
unsafe fn read(
    path: *const c_char,
    load: fn(&Path) -> core::Result<core::Model>,
) -> Result<core::Model> {
    let path = required((!path.is_null()).then_some(path), "path")?;
    // SAFETY: It is not NULL, and the caller vouches for the rest.
    let path = unsafe { CStr::from_ptr(path) };
    #[cfg(unix)]
    let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
    #[cfg(not(unix))]
    let path = path.to_str().map_err(|_| Error::argument("path", "is not UTF-8"))?;
    let path = Path::new(path);
    load(path).map_err(|error| Error::from(error).at(path.display()))
}

/// Reads a model file, saved from Python or from Rust. Sets `*model` to the model, which the caller
/// must free, or to NULL on failure.
///
/// Fails with `FORESTRS_STATUS_IO` if the file cannot be read, and with
/// `FORESTRS_STATUS_INVALID_MODEL` if it holds no usable model.
///
/// # Safety
/// `path` must end with NUL. On Windows it is UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_model_load(
    path: *const c_char,
    model: Option<&mut MaybeUninit<Option<Box<Model>>>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    // SAFETY: The caller vouches for the string.
    guard(error, || hand_over(model, || unsafe { read(path, |path| core::Model::load(path)) }))
}

/// Like `forestrs_model_load`, but all of this user's processes that load the same model in this
/// way share one copy of its trees. The copy is a file in the temporary folder, so `path` may be
/// replaced at any time. Also fails with `FORESTRS_STATUS_IO` if the copy cannot be written.
///
/// # Safety
/// `path` must end with NUL. On Windows it is UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_model_load_shared(
    path: *const c_char,
    model: Option<&mut MaybeUninit<Option<Box<Model>>>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    // SAFETY: The caller vouches for the string.
    let load = || unsafe { read(path, |path| core::Model::load_shared(path)) };
    guard(error, || hand_over(model, load))
}

/// Like `forestrs_model_load`, but from the bytes of a model file. The caller may free them as soon
/// as the call returns.
///
/// # Safety
/// `bytes` must point to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn forestrs_model_from_bytes(
    bytes: *const c_void,
    length: usize,
    model: Option<&mut MaybeUninit<Option<Box<Model>>>>,
    error: Option<&mut MaybeUninit<Option<Box<Error>>>>,
) -> Status {
    let load = || {
        // SAFETY: The caller vouches for the array.
        let bytes = unsafe { input(bytes.cast(), length, "bytes") }?;
        Ok(core::Model::from_bytes(bytes, &mut Runner::default())?)
    };
    guard(error, || hand_over(model, load))
}

/// Frees a model, and with it all text that was read from its schema. No other call may be using
/// the model. NULL is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_model_free(model: Option<Box<Model>>) {
    guard(None, || {
        drop(model);
        Ok(())
    });
}
