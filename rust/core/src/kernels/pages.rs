//! Huge pages for large buffers, as numpy asks for them. They fault and miss the TLB far less.

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Asks Linux to back the whole huge pages inside a buffer's capacity with huge pages.
#[inline]
pub(crate) fn prefer_huge_pages<T>(buffer: &Vec<T>) {
    let (start, size) = (buffer.as_ptr().cast::<u8>(), buffer.capacity() * size_of::<T>());
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies inside the allocation, and this advice changes no contents. If it is
        // refused, the pages are simply small.
        unsafe {
            libc::madvise(start.add(skipped).cast_mut().cast(), length, libc::MADV_HUGEPAGE);
        }
    }
}
