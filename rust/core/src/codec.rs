//! Values as bytes, in postcard's encoding, and the error for bytes that are damaged.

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

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        damaged(error)
    }
}

/// Adds the encoding of `value` to `bytes`. Unlike postcard's own, this survives a lack of memory.
#[inline]
pub(crate) fn append<T: Serialize>(bytes: &mut Vec<u8>, value: &T) -> Result<()> {
    struct Sink<'a>(&'a mut Vec<u8>);
    impl postcard::ser_flavors::Flavor for Sink<'_> {
        type Output = ();

        #[inline]
        fn try_extend(&mut self, more: &[u8]) -> postcard::Result<()> {
            self.0.try_reserve(more.len()).map_err(|_| postcard::Error::SerializeBufferFull)?;
            self.0.extend_from_slice(more);
            Ok(())
        }

        #[inline]
        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.try_extend(&[byte])
        }

        fn finalize(self) -> postcard::Result<()> {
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
