//! A handshake between a side that passes it all the time and one that seldom does.
//!
//! It promises what [`handshake`](super::handshake) does, if one thread passes [`light`] and the
//! other [`heavy`]. Where the OS can interrupt a process's running threads with a fence, the light
//! side only has to hold the compiler back. Elsewhere both sides are ordinary fences.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::handshake;

#[inline(always)]
pub(crate) fn light() {
    if os::FENCES_OTHER_THREADS {
        // SeqCst: it keeps a store before a later load, so that the OS's fence finds them in order.
        compiler_fence(SeqCst);
    } else {
        handshake();
    }
}

/// Takes microseconds. Returns false if the OS refuses, as a sandbox may: then nothing is promised.
#[must_use]
pub(crate) fn heavy() -> bool {
    handshake();
    let is_done = os::fence_other_threads();
    handshake();
    is_done
}

/// Comes before the first [`heavy`]. It is quickest while the process has one thread.
pub(crate) fn prepare() {
    os::prepare();
}

#[cfg(all(target_os = "linux", not(loom)))]
mod os {
    use rustix::thread::{MembarrierCommand, membarrier};

    pub(super) const FENCES_OTHER_THREADS: bool = true;

    pub(super) fn prepare() {
        // If this fails, so does each fence.
        let _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
    }

    pub(super) fn fence_other_threads() -> bool {
        membarrier(MembarrierCommand::PrivateExpedited).is_ok()
    }
}

#[cfg(all(windows, not(loom)))]
mod os {
    #[link(name = "kernel32")]
    // SAFETY: this is the function's signature, and it has no precondition.
    unsafe extern "system" {
        safe fn FlushProcessWriteBuffers();
    }

    pub(super) const FENCES_OTHER_THREADS: bool = true;

    pub(super) fn prepare() {}

    pub(super) fn fence_other_threads() -> bool {
        FlushProcessWriteBuffers();
        true
    }
}

#[cfg(any(not(any(target_os = "linux", windows)), loom))]
mod os {
    pub(super) const FENCES_OTHER_THREADS: bool = false;

    pub(super) fn prepare() {}

    pub(super) fn fence_other_threads() -> bool {
        true
    }
}
