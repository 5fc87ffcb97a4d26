//! Raw values and text as C holds them, to and from the core's.

use std::ffi::c_char;

use forestrs_core::{self as core, Label};

use crate::arguments::input;
use crate::error::{Error, Result, Status};

// These are no enum, because C may pass any number, and a Rust enum must hold a valid one.

/// No value. It suits any column.
pub const FORESTRS_TAG_MISSING: u32 = 0;
/// The value is `number`. NaN is missing.
pub const FORESTRS_TAG_NUMBER: u32 = 1;
/// The value is `integer`.
pub const FORESTRS_TAG_INTEGER: u32 = 2;
/// The value is `integer` cast to `uint64_t`. The library gives this tag only above `INT64_MAX`.
pub const FORESTRS_TAG_UNSIGNED: u32 = 3;
/// The value is false if `integer` is 0, and else true.
pub const FORESTRS_TAG_BOOLEAN: u32 = 4;
/// The value is `text`.
pub const FORESTRS_TAG_TEXT: u32 = 5;
/// `integer` holds microseconds since 1970, with no time zone. A date is its midnight.
pub const FORESTRS_TAG_DATETIME: u32 = 6;
/// `integer` holds microseconds since 1970 in UTC, for a moment that has a time zone.
pub const FORESTRS_TAG_ZONED_DATETIME: u32 = 7;
/// `integer` holds a length of time in microseconds.
pub const FORESTRS_TAG_DURATION: u32 = 8;

/// Borrowed UTF-8 text. It does NOT end with NUL, so print it with "%.*s".
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    /// The first byte. The library never gives NULL, and accepts it if `length` is 0.
    pub data: *const c_char,
    /// The number of bytes.
    pub length: usize,
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        // An empty Rust string may point to address 1, which Go's runtime takes for corruption.
        let data = if text.is_empty() { c"".as_ptr() } else { text.as_ptr().cast() };
        Self { data, length: text.len() }
    }
}

/// A raw value, a level or a class. `tag` says which one of the other fields counts, and the rest
/// are ignored. A value of all zeros is missing.
// It is no union, since Go cannot name a union's fields.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value {
    /// One of the `FORESTRS_TAG_` constants.
    pub tag: u32,
    /// A floating-point number.
    pub number: f64,
    /// A whole number, a boolean or a time.
    pub integer: i64,
    /// Text. The empty text is a level like any other, and is not missing.
    pub text: Text,
}

impl Value {
    /// The core's form of a value that C gave for the column of this name.
    ///
    /// # Safety
    /// If the tag is for text, `text` must point to that many bytes for as long as `self` lives.
    pub(crate) unsafe fn as_core(&self, column: &str) -> Result<core::Value<'_>> {
        let refusal =
            |status, problem: &str| Error::new(status, &format!("Column '{column}' {problem}."));
        Ok(match self.tag {
            FORESTRS_TAG_MISSING => core::Value::Missing,
            FORESTRS_TAG_NUMBER => core::Value::Number(self.number),
            FORESTRS_TAG_INTEGER => core::Value::Integer(self.integer.into()),
            FORESTRS_TAG_UNSIGNED => core::Value::Integer(self.integer.cast_unsigned().into()),
            FORESTRS_TAG_BOOLEAN => core::Value::Boolean(self.integer != 0),
            FORESTRS_TAG_TEXT => {
                // SAFETY: The caller vouches for the bytes.
                let bytes = unsafe { input(self.text.data.cast(), self.text.length, "text.data") }
                    .map_err(|error| error.at(format_args!("Column '{column}'")))?;
                core::Value::Text(str::from_utf8(bytes).map_err(|_| {
                    refusal(Status::InvalidData, "holds text that is not UTF-8. Convert it to that")
                })?)
            }
            FORESTRS_TAG_DATETIME => core::Value::Datetime(self.integer),
            FORESTRS_TAG_ZONED_DATETIME => core::Value::ZonedDatetime(self.integer),
            FORESTRS_TAG_DURATION => core::Value::Duration(self.integer),
            tag => {
                let problem = format!("has the tag {tag}. Use a `FORESTRS_TAG_` constant");
                return Err(refusal(Status::InvalidArgument, &problem));
            }
        })
    }

    /// A level or a class for C. It borrows the label's text.
    pub(crate) fn of_label(label: &Label) -> Result<Self> {
        let whole = |tag, integer| Self { tag, number: 0.0, integer, text: "".into() };
        Ok(match *label {
            Label::Number(number) => Self { number, ..whole(FORESTRS_TAG_NUMBER, 0) },
            Label::Integer(integer) => match (i64::try_from(integer), u64::try_from(integer)) {
                (Ok(signed), _) => whole(FORESTRS_TAG_INTEGER, signed),
                (_, Ok(unsigned)) => whole(FORESTRS_TAG_UNSIGNED, unsigned.cast_signed()),
                _ => {
                    let message = format!("{integer} is beyond 64 bits. Fit with it as text.");
                    return Err(Error::new(Status::InvalidModel, &message));
                }
            },
            Label::Boolean(flag) => whole(FORESTRS_TAG_BOOLEAN, flag.into()),
            Label::Text(ref text) => Self { text: (**text).into(), ..whole(FORESTRS_TAG_TEXT, 0) },
            Label::Datetime(time) => whole(FORESTRS_TAG_DATETIME, time),
            Label::ZonedDatetime(time) => whole(FORESTRS_TAG_ZONED_DATETIME, time),
            Label::Duration(time) => whole(FORESTRS_TAG_DURATION, time),
        })
    }
}
