//! Keeping what is not `Send` on its thread.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sync::per_thread;

/// A value that may pass through other threads, but that only the one that made it can reach.
///
/// The scheduler runs and drops a local job only on its owner. This holds it to that, so that
/// soundness does not rest on every path of the scheduler, nor on the order of a thread's destructors.
pub(super) struct Homebound<T> {
    value: ManuallyDrop<T>,
    home: u64,
}

// SAFETY: no other thread can use or drop the value. It is leaked there instead.
unsafe impl<T> Send for Homebound<T> {}

impl<T> Homebound<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            value: ManuallyDrop::new(value),
            home: this_thread(),
        }
    }

    pub(super) fn is_home(&self) -> bool {
        self.home == this_thread()
    }

    pub(super) fn get_mut(&mut self) -> &mut T {
        assert!(self.is_home(), "a local job has left its thread");
        &mut self.value
    }

    pub(super) fn into_inner(self) -> T {
        let mut this = ManuallyDrop::new(self);
        // SAFETY: `this` is never dropped, so the value is moved out once.
        unsafe { std::ptr::read(this.get_mut()) }
    }
}

impl<T> Drop for Homebound<T> {
    fn drop(&mut self) {
        if self.is_home() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}

/// A number that no other thread has had. `thread::current` would leave a destructor behind in a
/// plugin, which may be unloaded before the thread ends.
fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    per_thread! {
        static NUMBER: Cell<u64> = Cell::new(0)
    }
    NUMBER.with(|number| {
        if number.get() == 0 {
            // Relaxed: it only hands out distinct numbers.
            number.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        number.get()
    })
}
