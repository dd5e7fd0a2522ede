//! What crossbeam's queues promise, in terms that loom can see.
//!
//! A push releases, a pop acquires, and a look at the length may be out of date.

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use crossbeam_deque::Steal;
use parking_lot::Mutex;

use super::atomic::AtomicUsize;
use super::atomic::Ordering::{Acquire, Release};

pub(crate) struct Injector<T> {
    /// Loom switches threads only before its own operations, so `values` changes along with this.
    length: AtomicUsize,
    values: Mutex<VecDeque<T>>,
}

impl<T> Injector<T> {
    pub(crate) fn new() -> Self {
        Self {
            length: AtomicUsize::new(0),
            values: Mutex::default(),
        }
    }

    pub(crate) fn push(&self, value: T) {
        self.length.fetch_add(1, Release);
        self.values.lock().push_back(value);
    }

    fn pop(&self, end: fn(&mut VecDeque<T>) -> Option<T>) -> Option<T> {
        let shorter = |length: usize| length.checked_sub(1);
        self.length.fetch_update(Acquire, Acquire, shorter).ok()?;
        end(&mut self.values.lock())
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.pop(VecDeque::pop_front)
            .map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn len(&self) -> usize {
        self.length.load(Acquire)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

pub(crate) type Stealer<T> = Arc<Injector<T>>;

pub(crate) struct Worker<T>(Stealer<T>);

impl<T> Worker<T> {
    pub(crate) fn new_lifo() -> Self {
        Self(Arc::new(Injector::new()))
    }

    pub(crate) fn stealer(&self) -> Stealer<T> {
        Arc::clone(&self.0)
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.0.pop(VecDeque::pop_back)
    }
}

impl<T> std::ops::Deref for Worker<T> {
    type Target = Injector<T>;

    fn deref(&self) -> &Injector<T> {
        &self.0
    }
}
