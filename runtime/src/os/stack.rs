//! How much of its stack the calling thread has used.

use std::cell::Cell;
use std::ops::Range;

/// False where the OS does not say, and on a stack that is not the thread's own, such as a fiber's.
#[inline]
pub(crate) fn is_stack_half_used() -> bool {
    // The bounds of the deeper half. Stacks grow downwards on every supported processor.
    thread_local!(static DEEP: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    let (end, middle) = DEEP.get().unwrap_or_else(|| {
        // Loom runs its threads on stacks of its own.
        let stack = if cfg!(loom) { None } else { bounds() }.unwrap_or_default();
        let deep = (stack.start, stack.start.midpoint(stack.end));
        DEEP.set(Some(deep));
        deep
    });
    let marker = 0u8;
    (end..middle).contains(&(&raw const marker).addr())
}

#[cold]
fn bounds() -> Option<Range<usize>> {
    cfg_select! {
        any(target_os = "linux", target_os = "android") => {
            let mut attributes = std::mem::MaybeUninit::uninit();
            let (mut start, mut size) = (std::ptr::null_mut(), 0);
            // SAFETY: the attributes are read and destroyed only once they have been filled in.
            unsafe {
                if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
                    return None;
                }
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
            Some(start.addr()..start.addr() + size)
        }
        target_vendor = "apple" => {
            // SAFETY: both take a thread that is alive.
            let (end, size) = unsafe {
                let this = libc::pthread_self();
                (libc::pthread_get_stackaddr_np(this).addr(), libc::pthread_get_stacksize_np(this))
            };
            Some(end - size..end)
        }
        windows => {
            use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;
            let (mut start, mut end) = (0, 0);
            // SAFETY: it writes one word to each.
            unsafe { GetCurrentThreadStackLimits(&mut start, &mut end) };
            Some(start..end)
        }
        _ => { None }
    }
}
