//! A hint to the CPU's cache.

/// Starts to bring `items[index]` into the cache. An index out of bounds is harmless.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address: *const i8 = items.as_ptr().wrapping_add(index).cast();
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
    }
    // Arm's intrinsic is not in stable Rust. The hint means: to be read, into level 1, and kept.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every aarch64 CPU has `prfm`, which writes nothing and never faults.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(readonly, nostack, preserves_flags)
        );
    }
    let _ = address;
}
