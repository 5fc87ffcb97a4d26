//! The C interface of forestrs: load a model, read its schema, and predict.
//!
//! `include/forestrs.h` is generated from this crate, so its doc comments speak to C programmers.
//! The rules that all calls share are in `cbindgen.toml`, which puts them at the top of the header.
//!
//! Each call checks its arguments and calls the core, all inside [`error::guard`]. A C pointer to
//! one item arrives as an `Option` of a reference or a box, which is `None` for NULL. A pointer to
//! an output is to `MaybeUninit`, since C need not initialise it.

#![warn(missing_docs)]

#[cfg(panic = "abort")]
compile_error!("A panic must unwind, so that it can become a status. Remove `panic = \"abort\"`.");

mod arguments;
mod error;
mod model;
mod predict;
mod schema;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::c_char;

/// The library's version, such as "0.1.0". The string ends with NUL, and is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn forestrs_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
