//! Giving memory back to the OS while it can still be read.

/// Lets the OS take the whole pages within `values`.
///
/// # Safety
/// At any moment from now until it is next written, each page may turn to zeros. So every byte of
/// `T` must lie in an atomic or a cell, and any mix of old and zero values must be valid.
pub(crate) unsafe fn discard_pages<T>(values: &[T]) {
    let (start, page) = (values.as_ptr().cast::<u8>().cast_mut(), page_size());
    let skipped = start.addr().next_multiple_of(page) - start.addr();
    let length = size_of_val(values).saturating_sub(skipped) / page * page;
    if length > 0 {
        // SAFETY: the pages lie within `values`, and the caller vouches for what becomes of them.
        unsafe { discard(start.add(skipped), length) };
    }
}

/// Not from rustix, whose way of asking crashes under Valgrind.
#[cfg(unix)]
pub(crate) fn page_size() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Windows has this one size on every processor that it runs on.
#[cfg(not(unix))]
pub(crate) fn page_size() -> usize {
    4096
}

/// A refusal, as for locked memory, only leaves the pages as they were.
///
/// # Safety
/// As for [`discard_pages`], and the range is of whole pages.
unsafe fn discard(start: *mut u8, length: usize) {
    cfg_select! {
        any(target_os = "linux", target_os = "android") => {
            // SAFETY: the caller vouches for the range.
            unsafe { libc::madvise(start.cast(), length, libc::MADV_DONTNEED) };
        }
        target_vendor = "apple" => {
            // SAFETY: as above.
            unsafe { libc::madvise(start.cast(), length, libc::MADV_FREE) };
        }
        windows => {
            use windows_sys::Win32::System::Memory::{MEM_RESET, PAGE_READWRITE, VirtualAlloc, VirtualUnlock};
            // SAFETY: as above. Unlocking pages that are not locked drops them from the working set.
            unsafe {
                VirtualAlloc(start.cast(), length, MEM_RESET, PAGE_READWRITE);
                VirtualUnlock(start.cast(), length);
            }
        }
        _ => {
            let _ = (start, length);
        }
    }
}
