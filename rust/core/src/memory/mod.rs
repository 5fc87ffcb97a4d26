//! Allocation that fails with an error, and not an abort.
//!
//! Rust aborts the process when an allocation is refused, which would take a whole Python session
//! or service with it. So whatever grows with the input is allocated here. The module is public
//! only for the bindings, and is no part of the crate's stable interface.

#[allow(unsafe_code)]
mod pages;

pub(crate) use pages::map_unchanging;
use pages::{prefer_huge_pages, prepare_pages};

use crate::error::{Error, Result};

/// Lengthens a scratch buffer to at least `len`, and returns its first `len` items. Those that it
/// had before keep their old values.
#[inline(always)]
pub(crate) fn ensure_len<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> Result<&mut [T]> {
    #[cold]
    fn lengthen<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
        ensure_room(buffer, len)?;
        prepare_pages(buffer, len);
        buffer.resize(len, T::default());
        Ok(())
    }
    if buffer.len() < len {
        lengthen(buffer, len)?;
    }
    Ok(&mut buffer[..len])
}

/// Gives a scratch buffer the capacity for `len` items, and a little more, so that the next tree's
/// few more rows do not double it.
#[inline(always)]
pub(crate) fn ensure_room<T>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    if len > buffer.capacity() {
        buffer.try_reserve(len.saturating_add(len / 32) - buffer.len())?;
    }
    Ok(())
}

/// Like `Vec::with_capacity`, for a vector that is about to be filled.
pub fn reserved<T>(len: usize) -> Result<Vec<T>> {
    let mut empty = Vec::new();
    empty.try_reserve_exact(len)?;
    prepare_pages(&mut empty, len);
    Ok(empty)
}

/// How much to ask for so that a block of `bytes`, unless it is small, goes back to the system when
/// it is freed. glibc learns to keep blocks of up to 32 MB, once it has seen one of that size freed.
pub fn apart(bytes: usize) -> usize {
    if bytes < 1 << 18 { bytes } else { bytes.max(33 << 20) }
}

/// An empty vector that lies [`apart`], and will take about `len` bytes. It has room for half as
/// many again if that can be had, since room that is never written costs nothing.
pub(crate) fn spacious(len: usize) -> Vec<u8> {
    let mut empty = Vec::new();
    let _ = empty.try_reserve_exact(apart(len.saturating_add(len / 2)));
    // A huge page that is only partly used would waste the rest.
    prefer_huge_pages(&mut empty, len - len / 16);
    empty
}

/// Like `Iterator::collect`, but out of memory is an error and not an abort.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = reserved(items.len())?;
    collected.extend(items);
    Ok(collected)
}

/// [`collect`], for an iterator of at most `most` items.
pub fn gather<T>(items: impl Iterator<Item = T>, most: usize) -> Result<Vec<T>> {
    let mut gathered = Vec::new();
    gathered.try_reserve_exact(most)?;
    gathered.extend(items);
    Ok(gathered)
}

/// Like `vec![value; len]`, but out of memory is an error and not an abort.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    collect(std::iter::repeat_n(value, len))
}

/// Zeros whose pages are mapped by the threads that first write to them.
pub(crate) fn untouched<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let mut bytes = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)?;
    prepare_pages(&mut bytes, 0);
    Ok(bytes)
}

/// Checks that there is room for `bytes`, ahead of code whose allocations abort when they fail.
pub fn probe(bytes: usize) -> Result<()> {
    // Never touched, so it costs address space only.
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes)?;
    std::hint::black_box(&mut probe);
    Ok(())
}

/// Small allocations abort when they fail. So code that makes many counts them here, and every so
/// often this checks that there is room for far more.
#[derive(Default)]
pub struct Headroom {
    n_allocations: usize,
}

impl Headroom {
    /// Counts allocations that are about to be made. Every 1,024, it checks for 40 MB to spare.
    #[inline(always)]
    pub fn spend(&mut self, n_allocations: usize) -> Result<()> {
        self.n_allocations += n_allocations;
        if self.n_allocations >= 1024 {
            self.n_allocations = 0;
            probe(40 << 20)?;
        }
        Ok(())
    }
}
