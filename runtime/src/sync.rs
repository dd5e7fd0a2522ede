//! The one place where loom's primitives replace the real ones, so that it checks the real code.

#[cfg(loom)]
pub(crate) mod atomic;
#[cfg(loom)]
pub(crate) mod deque;
#[cfg(loom)]
pub(crate) mod thread;
pub(crate) mod uneven;

#[cfg(not(loom))]
pub(crate) use crossbeam_deque as deque;
#[cfg(loom)]
pub(crate) use loom::{
    cell::UnsafeCell,
    sync::{Mutex, MutexGuard},
};
#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Mutex, MutexGuard, atomic},
    thread,
};

/// Declares a thread-local with a constant initial value, which loom's macro cannot spell.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr) => {
        #[cfg(not(loom))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(loom)]
        loom::thread_local!($(#[$doc])* static $name: $type = $value);
    };
}
pub(crate) use per_thread;

/// The fence of every "write mine, then read theirs" handshake. When two threads each write, pass
/// this and read, at least one of them sees the other's write.
#[inline]
pub(crate) fn handshake() {
    // SeqCst: no weaker fence orders a store before a later load.
    atomic::fence(atomic::Ordering::SeqCst);
}

/// [`handshake`], where the write was a `SeqCst` read-modify-write.
#[inline]
pub(crate) fn handshake_after_rmw() {
    if cfg!(all(target_arch = "x86_64", not(loom))) {
        // SeqCst: a locked instruction is already a full barrier, so only the compiler is held.
        std::sync::atomic::compiler_fence(atomic::Ordering::SeqCst);
    } else {
        handshake();
    }
}

/// Asks for the cache line of `target`, to write to it soon.
#[inline]
pub(crate) fn prefetch_for_write<T>(target: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes no memory and never faults; processors without it ignore it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) target, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}

/// Parks for at most `limit`. Loom has no time, so there it never ends by itself.
pub(crate) fn park_for(limit: std::time::Duration) {
    #[cfg(not(loom))]
    thread::park_timeout(limit);
    #[cfg(loom)]
    (limit, thread::park()).1
}

/// [`std::cell::UnsafeCell`] with the interface through which loom checks each access.
#[cfg(not(loom))]
#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(loom))]
impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
