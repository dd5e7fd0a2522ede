//! A mutex that records who waited for it, and who held it.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::{any, fmt, ptr};

use framewise_trace::format::{Nanos, ThreadId};

use super::measure::{Measure, micros};
use crate::lock;
use crate::recorder::{Name, Shared, ThreadLog};

/// Shorter waits add up until they come to this, so that a convoy cannot flood a ring.
const WORTH_AN_EVENT: Nanos = 50_000;

thread_local! {
    /// This thread in the last recorder that it began to use.
    static THIS_THREAD: Cell<Holder> = const { Cell::new(Holder::UNKNOWN) };
}

/// A mutex that records contention: who waited, for how long, and who held it.
///
/// A lock that is free records nothing and reads no clock. A wait goes to the recorder that the
/// thread last began to use, by running a job, beginning a frame or starting a timer. There is no
/// poisoning, and a plugin may share one with its host.
///
/// ```
/// use framewise::locks::Mutex;
///
/// static ROUTES: Mutex<Vec<u32>> = Mutex::named("routes", Vec::new());
///
/// ROUTES.lock().push(7);
/// assert_eq!(*ROUTES.lock(), [7]);
/// ```
pub struct Mutex<T: ?Sized> {
    name: Option<&'static str>,
    // Relaxed for both: they only label a wait, and a waiter that races with a new holder may find
    // either holder.
    holder: AtomicU64,
    taken_at: AtomicPtr<Location<'static>>,
    inner: lock::Mutex<T>,
}

/// Holds a [`Mutex`] until it is dropped.
#[must_use = "the lock is released when this is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    taken_at: &'a AtomicPtr<Location<'static>>,
    inner: std::sync::MutexGuard<'a, T>,
}

/// A thread's id, under a number for the recorder that gave it.
#[derive(Clone, Copy)]
struct Holder(u64);

impl Holder {
    const UNKNOWN: Self = Self(u64::MAX);

    fn new(recorder: &Shared, thread: ThreadId) -> Self {
        let address = ptr::from_ref(recorder).addr() / align_of::<Shared>();
        Self((address as u64) << 32 | u64::from(thread.0))
    }

    fn thread_in(self, recorder: &Shared) -> Option<ThreadId> {
        let thread = ThreadId(self.0 as u32);
        (Self::new(recorder, thread).0 == self.0).then_some(thread)
    }
}

/// One thread's waits that are not yet recorded.
pub(crate) struct LockGauge(Cell<Nanos>);

impl LockGauge {
    /// For the calling thread.
    pub(crate) fn new(recorder: &Shared, thread: ThreadId) -> Self {
        THIS_THREAD.set(Holder::new(recorder, thread));
        Self(Cell::new(0))
    }
}

impl<T> Mutex<T> {
    /// A mutex that traces call by the name of `T`.
    pub const fn new(value: T) -> Self {
        Self {
            name: None,
            holder: AtomicU64::new(Holder::UNKNOWN.0),
            taken_at: AtomicPtr::new(ptr::null_mut()),
            inner: lock::Mutex::new(value),
        }
    }

    /// A mutex that traces call `name`.
    pub const fn named(name: &'static str, value: T) -> Self {
        let mut mutex = Self::new(value);
        mutex.name = Some(name);
        mutex
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.inner.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock. A job keeps its seat meanwhile.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let at = Location::caller();
        let inner = self.inner.try_lock().unwrap_or_else(|| self.wait(at));
        self.hold(inner, at)
    }

    /// Takes the lock if it is free.
    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        Some(self.hold(self.inner.try_lock()?, Location::caller()))
    }

    /// The value, which needs no lock while it is borrowed mutably.
    pub fn get_mut(&mut self) -> &mut T {
        self.inner.get_mut()
    }

    #[inline]
    fn hold<'a>(
        &'a self,
        inner: std::sync::MutexGuard<'a, T>,
        at: &'static Location<'static>,
    ) -> MutexGuard<'a, T> {
        self.holder.store(THIS_THREAD.get().0, Relaxed);
        self.taken_at.store(ptr::from_ref(at).cast_mut(), Relaxed);
        let taken_at = &self.taken_at;
        MutexGuard { taken_at, inner }
    }

    #[cold]
    fn wait(&self, at: &'static Location<'static>) -> std::sync::MutexGuard<'_, T> {
        let Some((recorder, log)) = ThreadLog::newest_of_this_thread() else {
            return self.inner.lock();
        };
        let name = Name::from(self.name.unwrap_or(any::type_name::<T>()));
        // SAFETY: the pointer is null, or came from a `&'static Location` in `hold`, which is a
        // constant of the program and so needs no ordering.
        let taken_at = unsafe { self.taken_at.load(Relaxed).as_ref() };
        let holder_site = taken_at.map(|at| recorder.site(name, at).id());
        let holder = Holder(self.holder.load(Relaxed)).thread_in(&recorder);
        let site = recorder.site(name, at).id();

        let start = recorder.clock.now();
        let guard = self.inner.lock();
        let end = recorder.clock.now();

        let earlier = log.locks.0.take();
        match earlier + end.saturating_sub(start) {
            WORTH_AN_EVENT.. => {
                let earlier = micros(earlier);
                log.measure(
                    Measure::LockWait {
                        earlier,
                        site,
                        holder,
                        holder_site,
                    },
                    start,
                    end,
                );
            }
            short => log.locks.0.set(short),
        }
        guard
    }
}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // The place may be in a library that is unloaded while the mutex lives on.
        self.taken_at.store(ptr::null_mut(), Relaxed);
    }
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
