//! Advice to Linux about large buffers. Faulting small pages one by one costs a fit about a tenth
//! of its time.

#[cfg(target_os = "linux")]
const HUGE_PAGE: usize = 2 << 20;

/// Prepares a buffer whose first `len` items are about to be written: asks for huge pages where
/// they fit, as numpy does, and maps the rest in one call.
#[inline]
pub(super) fn prepare_pages<T>(buffer: &mut Vec<T>, len: usize) {
    #[cfg(target_os = "linux")]
    if buffer.capacity() * size_of::<T>() >= 1 << 17 {
        let (start, capacity) = (buffer.as_mut_ptr().cast::<u8>(), buffer.capacity());
        for (advice, page, len) in
            [(libc::MADV_HUGEPAGE, HUGE_PAGE, capacity), (libc::MADV_POPULATE_WRITE, 1 << 16, len)]
        {
            let skipped = start.align_offset(page);
            let length = (len.min(capacity) * size_of::<T>()).saturating_sub(skipped) / page * page;
            if length > 0 {
                let first_page = start.wrapping_add(skipped).cast();
                // SAFETY: the range lies inside the allocation, and neither advice changes its
                // contents. If one is refused, pages are simply mapped on first use.
                unsafe { libc::madvise(first_page, length, advice) };
            }
        }
    }
    let _ = (buffer, len);
}
