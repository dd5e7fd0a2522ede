//! Keeping panics where they belong.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls a closure when it goes out of scope, also while unwinding.
pub(crate) struct OnExit<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnExit<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Ends the process if `f` unwinds, which would free what running jobs still borrow. Jobs' panics
/// are caught further in, so only a profiler's callback or a bug here could cause it.
#[inline(always)]
pub(crate) fn never_unwind<R>(f: impl FnOnce() -> R) -> R {
    let abort = OnExit(|| std::process::abort());
    let result = f();
    std::mem::forget(abort);
    result
}

/// Drops a value whose `Drop` may panic, in a place that must not unwind.
pub(crate) fn discard<T>(value: T) {
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(value))) {
        std::mem::forget(second);
    }
}
