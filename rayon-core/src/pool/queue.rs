//! Tasks that have not started.
//!
//! A queue has a lock, unlike a work-stealing deque, because a waiter must be able to pick the tasks
//! of its own call from among others. The lock also orders every handshake in the pool: whoever
//! announces itself and then looks under the lock sees a task, or is seen by its pusher.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::task::Task;

#[derive(Default)]
pub(super) struct Queue {
    inner: Mutex<Inner>,
    /// Relaxed: it only spares a look under the lock, where a stale answer will do.
    length: AtomicUsize,
}

#[derive(Default)]
struct Inner {
    tasks: VecDeque<Task>,
    changes: u64,
}

/// Which end of a queue is tried first.
#[derive(Clone, Copy)]
pub(super) enum End {
    Newest,
    Oldest,
}

impl Queue {
    /// Returns false if the task only lengthens a row of `enough` that ends with one of its call.
    /// Help has been called for those, and whoever takes one calls for more.
    #[inline]
    pub fn push(&self, task: Task, enough: usize) -> bool {
        let mut inner = self.inner.lock();
        let is_like = |last: &Task| last.header().call.id == task.header().call.id;
        let is_news = inner.tasks.len() < enough || !inner.tasks.back().is_some_and(is_like);
        inner.tasks.push_back(task);
        self.changed(&mut inner);
        is_news
    }

    /// It may miss a task that another thread has just pushed.
    #[inline]
    pub fn take(&self, end: End, wanted: impl FnMut(&Task) -> bool) -> Option<Task> {
        if self.seems_empty() {
            return None;
        }
        let mut inner = self.inner.lock();
        let at = match end {
            End::Newest => inner.tasks.iter().rposition(wanted)?,
            End::Oldest => inner.tasks.iter().position(wanted)?,
        };
        let task = match at + 1 == inner.tasks.len() {
            true => inner.tasks.pop_back(),
            false => inner.tasks.remove(at),
        };
        self.changed(&mut inner);
        task
    }

    #[inline]
    fn changed(&self, inner: &mut Inner) {
        inner.changes += 1;
        self.length.store(inner.tasks.len(), Relaxed);
    }

    #[inline]
    pub fn seems_empty(&self) -> bool {
        self.length.load(Relaxed) == 0
    }

    /// It misses nothing.
    pub fn has(&self, wanted: impl FnMut(&Task) -> bool) -> bool {
        self.inner.lock().tasks.iter().any(wanted)
    }

    /// The first answer that `look` gives for the newest `most` tasks.
    pub fn find_among_newest<R>(
        &self,
        most: usize,
        look: impl Fn(&Task) -> Option<R>,
    ) -> Option<R> {
        let inner = self.inner.lock();
        inner.tasks.iter().rev().take(most).find_map(look)
    }

    /// A number that changes whenever its tasks do. `None` if it has none.
    pub fn stamp(&self) -> Option<u64> {
        let inner = self.inner.lock();
        (!inner.tasks.is_empty()).then_some(inner.changes)
    }
}
