//! Where a task's value waits. It cannot be the job's slot, which is recycled when the job ends.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::panic::RefUnwindSafe;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::body::Storage;
use crate::lockfree::Slab;

/// A store of cells for each thread, by its index, so that threads do not fight over one free list.
/// They are never freed, so neither end needs to keep a scheduler, or a plugin, alive.
static STORES: [OnceLock<&Slab<ValueCell>>; 64] = [const { OnceLock::new() }; 64];

/// The cells that a store keeps. More are allocated one by one, so that a burst leaves nothing.
const MOST_KEPT: u32 = 8192;

const FILLED: u8 = 1;
const ONE_END_GONE: u8 = 2;

/// The promise has the storage until it sets `FILLED`. After that the receiver has it, or the
/// promise again if the receiver goes first.
struct ValueCell {
    state: AtomicU8,
    /// Its store and its index there. One that has none is a box.
    home: OnceLock<(&'static Slab<ValueCell>, u32)>,
    storage: UnsafeCell<Storage>,
}

// SAFETY: the rule above gives the storage to one thread at a time, and an end is `Send` only if
// its value is.
unsafe impl Sync for ValueCell {}

// A value is put in or taken out whole.
impl RefUnwindSafe for ValueCell {}

impl ValueCell {
    fn new_for(thread: u32) -> NonNull<ValueCell> {
        let store = || {
            *STORES[thread as usize % STORES.len()]
                .get_or_init(|| Box::leak(Box::new(Slab::new(64))))
        };
        // Loom's atomics cannot outlive one run of a model.
        let kept = (!cfg!(loom)).then(store).and_then(|store| {
            let index = store.take_within(MOST_KEPT)?;
            let cell = store.get(index);
            cell.home.get_or_init(|| (store, index));
            Some(NonNull::from(cell))
        });
        kept.unwrap_or_else(|| NonNull::from(Box::leak(Box::default())))
    }
}

impl Default for ValueCell {
    fn default() -> Self {
        Self {
            state: AtomicU8::new(0),
            home: OnceLock::new(),
            storage: UnsafeCell::new(Storage::EMPTY),
        }
    }
}

/// Either end of a cell. The second to be dropped drops the value, if it is still there.
struct End<T> {
    cell: NonNull<ValueCell>,
    /// It owns a `T`, and is invariant in it, so that both ends agree on the type.
    value: PhantomData<(T, fn(T))>,
}

// SAFETY: an end owns a `T`, and the cell is `Sync`.
unsafe impl<T: Send> Send for End<T> {}

impl<T> End<T> {
    fn cell(&self) -> &ValueCell {
        // SAFETY: the cell lives until both ends are gone.
        unsafe { self.cell.as_ref() }
    }
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        // AcqRel: the second to go sees all that the first did.
        let state = self.cell().state.fetch_or(ONE_END_GONE, AcqRel);
        if state & ONE_END_GONE == 0 {
            return;
        }
        let cell = self.cell();
        // SAFETY: the other end is gone, and `FILLED` says that the storage holds a `T`.
        let _value: Option<T> =
            (state & FILLED != 0).then(|| unsafe { Storage::take(cell.storage.get()) });
        match cell.home.get() {
            Some(&(store, index)) => {
                // Relaxed: the store orders it before the next use.
                cell.state.store(0, Relaxed);
                store.give_back(index);
            }
            // SAFETY: a cell with no home came from `Box::leak`, and this is the last end.
            None => drop(unsafe { Box::from_raw(self.cell.as_ptr()) }),
        }
    }
}

pub(crate) struct Promise<T>(End<T>);
pub(crate) struct Receiver<T>(End<T>);

// SAFETY: a shared reference to a receiver gives no access to the value.
unsafe impl<T: Send> Sync for Receiver<T> {}

/// `thread` is the caller's index in its pool.
pub(crate) fn pair<T>(thread: u32) -> (Promise<T>, Receiver<T>) {
    let (cell, value) = (ValueCell::new_for(thread), PhantomData);
    (Promise(End { cell, value }), Receiver(End { cell, value }))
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
