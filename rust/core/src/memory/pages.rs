//! Pages of memory: advice to Linux about large buffers, and mapped files. Faulting small pages one
//! by one costs a fit about a tenth of its time.

use std::fs::File;

use memmap2::Mmap;

#[derive(Clone, Copy)]
enum Advice {
    HugePages,
    MapNow,
}

/// Prepares a buffer whose first `len` items are about to be written: asks for huge pages where
/// they fit, as numpy does, and maps the rest in one call.
#[inline]
pub(super) fn prepare_pages<T>(buffer: &mut Vec<T>, len: usize) {
    let (start, capacity) = (buffer.as_mut_ptr().cast(), buffer.capacity());
    if capacity * size_of::<T>() >= 1 << 17 {
        advise(start, capacity * size_of::<T>(), Advice::HugePages);
        advise(start, len.min(capacity) * size_of::<T>(), Advice::MapNow);
    }
}

/// Asks for huge pages wherever a whole one fits in a buffer's first `len` bytes.
pub(super) fn prefer_huge_pages(buffer: &mut Vec<u8>, len: usize) {
    advise(buffer.as_mut_ptr(), len.min(buffer.capacity()), Advice::HugePages);
}

/// Maps a file that this library wrote where no other user can reach it, and never changes.
pub(crate) fn map_unchanging(file: &File) -> std::io::Result<Mmap> {
    // SAFETY: a map is sound while no one writes to its file or shortens it. Only a program with
    // this user's rights could, and it could as well write to this process's memory.
    unsafe { Mmap::map(file) }
}

#[cfg(target_os = "linux")]
fn advise(start: *mut u8, len: usize, advice: Advice) {
    let (advice, page) = match advice {
        Advice::HugePages => (libc::MADV_HUGEPAGE, 2 << 20),
        Advice::MapNow => (libc::MADV_POPULATE_WRITE, 1 << 16),
    };
    let skipped = start.align_offset(page);
    let length = len.saturating_sub(skipped) / page * page;
    if length > 0 {
        let first_page = start.wrapping_add(skipped).cast();
        // SAFETY: neither advice changes the contents of any memory. If one is refused, pages are
        // simply mapped on first use.
        unsafe { libc::madvise(first_page, length, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize, _: Advice) {}
