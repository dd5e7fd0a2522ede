//! Noticing that the process is the child of a `fork`, which has none of its parent's threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Relaxed: it changes only while the child has a single thread.
static FORKS: AtomicU32 = AtomicU32::new(0);
static HOOK: OnceLock<fn()> = OnceLock::new();

/// A count that goes up in each child. It is a reference, so that a plugin reads its host's.
pub(crate) fn forks() -> &'static AtomicU32 {
    &FORKS
}

/// Starts the count, and has each child call `hook` first thing. Only the first call counts. As in
/// a signal handler, `hook` must neither lock nor allocate.
pub(crate) fn after_fork(hook: fn()) {
    #[cfg_attr(not(unix), expect(dead_code, reason = "nothing forks"))]
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        HOOK.get().inspect(|hook| hook());
    }
    if HOOK.set(hook).is_ok() {
        #[cfg(unix)]
        // SAFETY: the C library forgets the handler if this code is unloaded.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
}
