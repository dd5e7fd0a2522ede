//! Taking memory from the OS in one go, and giving it back while it can still be read.

/// `count` default values. On Linux their pages come in one call, and not by a fault for each.
pub(crate) fn backed_defaults<T: Default>(count: usize) -> Box<[T]> {
    let mut values = Vec::with_capacity(count);
    #[cfg(target_os = "linux")]
    if let Some((start, length)) = whole_pages(values.spare_capacity_mut()) {
        // SAFETY: it changes no byte. A kernel before 5.14 refuses, and the faults come as usual.
        unsafe { libc::madvise(start.cast(), length, libc::MADV_POPULATE_WRITE) };
    }
    values.resize_with(count, T::default);
    values.into()
}

/// Lets the OS take the whole pages within `values`.
///
/// # Safety
/// At any moment from now until it is next written, each page may turn to zeros. So every byte of
/// `T` must lie in an atomic or a cell, and any mix of old and zero values must be valid.
pub(crate) unsafe fn discard_pages<T>(values: &[T]) {
    if let Some((start, length)) = whole_pages(values) {
        // SAFETY: the pages lie within `values`, and the caller vouches for what becomes of them.
        unsafe { discard(start, length) };
    }
}

/// The start and length of those that lie within `values`.
fn whole_pages<T>(values: &[T]) -> Option<(*mut u8, usize)> {
    let (start, page) = (values.as_ptr().cast::<u8>().cast_mut(), page_size());
    let skipped = start.addr().next_multiple_of(page) - start.addr();
    let length = size_of_val(values).saturating_sub(skipped) / page * page;
    (length > 0).then(|| (start.wrapping_add(skipped), length))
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
