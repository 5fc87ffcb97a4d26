//! No panic crosses into C. No known input causes one, so these tests plant it.
//!
//! `tests/serving/test_c.py` checks the rest of the interface, from C.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use crate::error::*;
use crate::model::*;
use crate::predict::*;
use crate::schema::*;

thread_local! {
    static SHOULD_PANIC: Cell<bool> = const { Cell::new(false) };
}

/// Runs in the check for NULL, which every call that can fail makes.
pub(crate) fn panic_if_asked() {
    if SHOULD_PANIC.take() {
        panic!("planted");
    }
}

fn assert_caught(
    cause: &str,
    call: impl FnOnce(Option<&mut MaybeUninit<Option<Box<Error>>>>) -> Status,
) {
    let mut error = MaybeUninit::new(None);
    assert_eq!(call(Some(&mut error)), Status::Internal);
    // SAFETY: It was initialised above.
    let error = unsafe { error.assume_init() };
    // SAFETY: The message ends with NUL, and lives as long as the error.
    let message = unsafe { CStr::from_ptr(forestrs_error_message(error.as_deref())) };
    assert_eq!(message.to_str().unwrap(), format!("A bug in forestrs stopped the call: {cause}"));
}

/// A panic that left an `extern "C"` function would abort this test's process.
#[test]
fn every_call_that_can_fail_turns_a_panic_into_a_status() {
    let mut tried = BTreeSet::new();
    macro_rules! try_call {
        ($call:ident($($argument:expr),*)) => {
            SHOULD_PANIC.set(true);
            #[allow(unused_unsafe, reason = "only the calls that take arrays are unsafe")]
            // SAFETY: Every pointer is NULL.
            assert_caught("planted", |error| unsafe { $call($($argument,)* error) });
            tried.insert(stringify!($call));
        };
    }
    try_call!(forestrs_model_load(null(), None));
    try_call!(forestrs_model_load_shared(null(), None));
    try_call!(forestrs_model_from_bytes(null(), 0, None));
    try_call!(forestrs_model_schema(None, None));
    try_call!(forestrs_model_column(None, 0, None));
    try_call!(forestrs_model_level(None, 0, 0, None));
    try_call!(forestrs_model_output(None, 0, None));
    try_call!(forestrs_model_class(None, 0, 0, None));
    try_call!(forestrs_predict(None, null(), 0, 0, 0, null_mut(), 0));
    try_call!(forestrs_predict_f64(None, null(), 0, 0, 0, null_mut(), 0));
    try_call!(forestrs_predict_f32(None, null(), 0, 0, 0, null_mut(), 0));
    try_call!(forestrs_encode(None, null(), 0, 0, null_mut(), 0));
    try_call!(forestrs_winners(None, null(), 0, 0, null_mut(), 0));

    let declared = include_str!("../include/forestrs.h")
        .lines()
        .filter_map(|line| Some(line.strip_prefix("enum forestrs_status ")?.split_once('(')?.0));
    assert_eq!(tried, declared.collect(), "Try each call of the header above.");
}

#[test]
fn a_panic_of_any_payload_gives_a_message() {
    assert_caught("row 3", |error| guard(error, || std::panic::panic_any("row 3".to_owned())));
    assert_caught("no reason given", |error| guard(error, || std::panic::panic_any(3)));
}
