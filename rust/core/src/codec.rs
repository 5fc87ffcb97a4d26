//! Values as bytes, in postcard's encoding, and the error for bytes that are damaged.

use std::collections::TryReserveError;
use std::convert::Infallible;

use postcard::{DeserializerError, UnexpectedEnd};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// The error for a file that breaks the format's rules.
#[cold]
pub(crate) fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::Format(format!("it is corrupt ({problem})"))
}

/// Calls the file damaged unless a rule `holds`.
#[inline]
pub(crate) fn ensure(holds: bool, problem: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(problem)) }
}

impl From<DeserializerError<UnexpectedEnd, Infallible>> for Error {
    #[cold]
    fn from(_: DeserializerError<UnexpectedEnd, Infallible>) -> Self {
        damaged("a value is malformed, or runs past the end")
    }
}

/// Adds the encoding of `value` to `bytes`. Unlike postcard's own, this survives a lack of memory.
#[inline]
pub(crate) fn append<T: Serialize>(bytes: &mut Vec<u8>, value: &T) -> Result<()> {
    struct Sink<'a>(&'a mut Vec<u8>);
    impl postcard::ser_flavors::Flavor for Sink<'_> {
        type Output = ();
        type PushError = TryReserveError;
        type FinalizeError = Infallible;

        #[inline]
        fn try_extend(&mut self, more: &[u8]) -> Result<(), TryReserveError> {
            self.0.try_reserve(more.len())?;
            self.0.extend_from_slice(more);
            Ok(())
        }

        #[inline]
        fn try_push(&mut self, byte: u8) -> Result<(), TryReserveError> {
            self.try_extend(&[byte])
        }

        fn finalize(self) -> Result<(), Infallible> {
            Ok(())
        }
    }
    postcard::serialize_with_flavor(value, Sink(bytes)).map_err(|_| Error::OutOfMemory)
}

/// Takes a value off the front of `bytes`.
#[inline(always)]
pub(crate) fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Result<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes)?;
    Ok(value)
}
