//! A job's closure, stored in place with its type erased.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;
use std::thread;

/// Room for a 64-byte closure and the few words that tasks and declared data wrap around it.
#[repr(C, align(16))]
pub(crate) struct Storage(MaybeUninit<[u8; 96]>);

impl Storage {
    pub(crate) const EMPTY: Storage = Storage(MaybeUninit::uninit());

    const fn holds<T>() -> bool {
        size_of::<T>() <= size_of::<Storage>() && align_of::<T>() <= align_of::<Storage>()
    }

    /// Stores `value`, boxed if it is too large or too strictly aligned.
    ///
    /// # Safety
    /// The caller has `this` to itself. What it held is forgotten.
    #[inline]
    pub(crate) unsafe fn put<T>(this: *mut Storage, value: T) {
        // SAFETY: the caller has the memory, and what is written fits it.
        unsafe {
            if Self::holds::<T>() {
                this.cast::<T>().write(value);
            } else {
                this.cast::<Box<T>>().write(Box::new(value));
            }
        }
    }

    /// # Safety
    /// The caller has `this` to itself, and it holds a `T` from `put`. Afterwards it holds nothing.
    #[inline]
    pub(crate) unsafe fn take<T>(this: *mut Storage) -> T {
        // SAFETY: `put` made the same choice for the same type.
        unsafe {
            if Self::holds::<T>() {
                this.cast::<T>().read()
            } else {
                *this.cast::<Box<T>>().read()
            }
        }
    }

    /// # Safety
    /// `this` holds a `T` from `put`, and nobody takes it during `'a`.
    #[inline]
    unsafe fn borrow<'a, T>(this: *const Storage) -> &'a T {
        // SAFETY: `put` made the same choice for the same type.
        unsafe {
            if Self::holds::<T>() {
                &*this.cast::<T>()
            } else {
                &*this.cast::<Box<T>>()
            }
        }
    }
}

/// What can be done with the closure in a [`Storage`]. Each needs it to hold that closure.
///
/// Each also catches a panic, and returns it. A plugin has its own standard library, and only that
/// one can catch what it throws: the host's would end the process.
pub(crate) struct BodyOps {
    /// Runs a plain job, which empties the storage, one batch of a parallel job, or one poll of a
    /// future. Only that can be pending.
    pub(crate) run: unsafe fn(*mut Storage, Range<usize>) -> thread::Result<Poll<()>>,
    /// Empties the storage.
    pub(crate) drop: unsafe fn(*mut Storage) -> thread::Result<()>,
}

/// A closure that a slot can hold.
///
/// # Safety
/// `OPS` expects the storage to hold a `Self`. If `batches` is `Some`, `run` only borrows it and
/// may be called from several threads at once.
pub(crate) unsafe trait Body: Send + Sized {
    const OPS: &'static BodyOps;

    /// The number of indices, for a parallel job.
    fn length(&self) -> Option<usize>;
}

#[inline(always)]
fn caught<R>(f: impl FnOnce() -> R) -> thread::Result<R> {
    catch_unwind(AssertUnwindSafe(f))
}

/// A plain job.
pub(crate) struct Once<F>(pub(crate) F);

// SAFETY: both operations take a `Self`.
unsafe impl<F: FnOnce() + Send> Body for Once<F> {
    const OPS: &'static BodyOps = &BodyOps {
        run: |storage, _| {
            // SAFETY: the caller passes storage that holds a `Self`.
            caught(|| unsafe { Storage::take::<Self>(storage) }.0()).map(Poll::Ready)
        },
        drop: Dropper::<Self>::CAUGHT,
    };

    #[inline]
    fn length(&self) -> Option<usize> {
        None
    }
}

/// A parallel job over `0..length`.
pub(crate) struct Batches<F> {
    pub(crate) length: usize,
    pub(crate) run: F,
}

// SAFETY: `run` only borrows a `Self`, which is `Sync`.
unsafe impl<F: Fn(Range<usize>) + Send + Sync> Body for Batches<F> {
    const OPS: &'static BodyOps = &BodyOps {
        run: |storage, range| {
            // SAFETY: the caller passes storage that holds a `Self`, and keeps it there meanwhile.
            caught(|| (unsafe { Storage::borrow::<Self>(storage) }.run)(range)).map(Poll::Ready)
        },
        drop: Dropper::<Self>::CAUGHT,
    };

    #[inline]
    fn length(&self) -> Option<usize> {
        Some(self.length)
    }
}

/// A future, as the function that polls it. Its job has `Flags::FUTURE`.
#[cfg(feature = "futures")]
pub(crate) struct Polls<F> {
    pub(crate) poll: F,
    pub(crate) waker: std::task::Waker,
}

// SAFETY: both operations expect a `Self`, and `run` leaves it in place, as `Flags::FUTURE` says.
#[cfg(feature = "futures")]
unsafe impl<F: FnMut(&mut std::task::Context<'_>) -> Poll<()> + Send> Body for Polls<F> {
    const OPS: &'static BodyOps = &BodyOps {
        run: |storage, _| {
            // SAFETY: the caller has the storage to itself, and it holds a `Self` from `put`, which
            // made the same choice.
            let this = unsafe {
                match Storage::holds::<Self>() {
                    true => &mut *storage.cast::<Self>(),
                    false => &mut **storage.cast::<Box<Self>>(),
                }
            };
            caught(|| (this.poll)(&mut std::task::Context::from_waker(&this.waker)))
        },
        drop: Dropper::<Self>::CAUGHT,
    };

    fn length(&self) -> Option<usize> {
        None
    }
}

/// Names the function that empties a [`Storage`] holding a `T`.
pub(crate) struct Dropper<T>(PhantomData<T>);

impl<T> Dropper<T> {
    pub(crate) const DROP: unsafe fn(*mut Storage) =
        // SAFETY: the caller passes storage that holds a `T`.
        |storage| drop(unsafe { Storage::take::<T>(storage) });

    const CAUGHT: unsafe fn(*mut Storage) -> thread::Result<()> =
        // SAFETY: as above.
        |storage| caught(|| unsafe { Self::DROP(storage) });
}
