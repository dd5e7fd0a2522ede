//! Where a task's value waits. It cannot be the job's slot, which is recycled when the job ends.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::body::Storage;
use crate::lockfree::Slab;

/// Shared by all schedulers, so that neither end needs to keep one alive.
static CELLS: LazyLock<Slab<ValueCell>> = LazyLock::new(|| Slab::new(64));

const FILLED: u8 = 1;
const ONE_END_GONE: u8 = 2;

/// The promise has the storage until it sets `FILLED`. After that the receiver has it, or the
/// promise again if the receiver goes first.
struct ValueCell {
    state: AtomicU8,
    storage: UnsafeCell<Storage>,
}

// SAFETY: the rule above gives the storage to one thread at a time, and an end is `Send` only if
// its value is.
unsafe impl Sync for ValueCell {}

impl Default for ValueCell {
    fn default() -> Self {
        Self {
            state: AtomicU8::new(0),
            storage: UnsafeCell::new(Storage::EMPTY),
        }
    }
}

/// Either end of a cell. The second to be dropped drops the value, if it is still there.
struct End<T> {
    index: u32,
    /// It owns a `T`, and is invariant in it, so that both ends agree on the type.
    value: PhantomData<(T, fn(T))>,
}

impl<T> End<T> {
    fn cell(&self) -> &'static ValueCell {
        CELLS.get(self.index)
    }
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        let cell = self.cell();
        // AcqRel: the second to go sees all that the first did.
        let state = cell.state.fetch_or(ONE_END_GONE, AcqRel);
        if state & ONE_END_GONE != 0 {
            // SAFETY: the other end is gone, and `FILLED` says that the storage holds a `T`.
            let _value: Option<T> =
                (state & FILLED != 0).then(|| unsafe { Storage::take(cell.storage.get()) });
            // Relaxed: the slab orders it before the next use.
            cell.state.store(0, Relaxed);
            CELLS.give_back(self.index);
        }
    }
}

pub(crate) struct Promise<T>(End<T>);
pub(crate) struct Receiver<T>(End<T>);

// SAFETY: a shared reference to a receiver gives no access to the value.
unsafe impl<T: Send> Sync for Receiver<T> {}

pub(crate) fn pair<T>() -> (Promise<T>, Receiver<T>) {
    let index = CELLS.take();
    (
        Promise(End {
            index,
            value: PhantomData,
        }),
        Receiver(End {
            index,
            value: PhantomData,
        }),
    )
}

impl<T> Promise<T> {
    pub(crate) fn keep(self, value: T) {
        let cell = self.0.cell();
        // SAFETY: `FILLED` is not set yet, so the storage is the promise's.
        unsafe { Storage::put(cell.storage.get(), value) };
        // Release: pairs with `take`.
        cell.state.fetch_or(FILLED, Release);
    }
}

impl<T> Receiver<T> {
    pub(crate) fn take(self) -> Option<T> {
        let cell = self.0.cell();
        // Acquire: pairs with `keep`.
        let filled = cell.state.fetch_and(!FILLED, Acquire) & FILLED != 0;
        // SAFETY: the storage holds a `T`, and is the receiver's for as long as that exists.
        filled.then(|| unsafe { Storage::take(cell.storage.get()) })
    }
}
