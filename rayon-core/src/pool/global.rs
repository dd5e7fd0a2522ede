//! The pool of work that names none.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::{Pool, Threads};
use crate::host::Host;

/// Null, or leaked. Release and Acquire publish what it points to.
static GLOBAL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());
/// Whether it came from `build_global`. `GLOBAL` is written only under this lock.
static IS_EXPLICIT: Mutex<bool> = Mutex::new(false);

#[inline]
fn existing() -> Option<&'static Pool> {
    // SAFETY: the pointer is null, or to a pool that is never freed.
    unsafe { GLOBAL.load(Acquire).as_ref() }
}

#[inline]
pub(crate) fn global() -> &'static Pool {
    loop {
        if let Some(pool) = existing() {
            return pool;
        }
        let _lock = IS_EXPLICIT.lock();
        if existing().is_none() {
            let pool = Pool::new(Host::threads(), Threads::Global, None);
            GLOBAL.store(Arc::into_raw(pool).cast_mut(), Release);
        }
    }
}

/// `None`, without calling `build`, if there is a global pool already.
pub(crate) fn set_global<E>(build: impl FnOnce() -> Result<Arc<Pool>, E>) -> Option<Result<(), E>> {
    let mut is_explicit = IS_EXPLICIT.lock();
    existing().is_none().then(|| {
        GLOBAL.store(Arc::into_raw(build()?).cast_mut(), Release);
        *is_explicit = true;
        Ok(())
    })
}

/// Lets the next use make a pool to the size of a new host. Calls in progress keep the old one.
pub(crate) fn forget_implicit_global() {
    let is_explicit = IS_EXPLICIT.lock();
    if !*is_explicit {
        GLOBAL.store(ptr::null_mut(), Release);
    }
}
