//! The threads that are asleep in a wait, and could run a pool's tasks.

use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::sync::Unparker;
use parking_lot::Mutex;

use super::Pool;

#[derive(Default)]
pub(super) struct Sleepers {
    list: Mutex<Vec<Sleeper>>,
    /// Relaxed: a sleeper looks under each queue's lock after it is counted, so the lock orders this.
    count: AtomicUsize,
}

pub(super) struct Sleeper {
    /// The only call whose tasks it takes, if it is choosy.
    pub call: Option<u64>,
    /// Its home, if it does not hold that.
    pub visits: Option<usize>,
    pub unparker: Unparker,
    /// The address of its thread's `Member`.
    pub thread: usize,
}

impl Sleepers {
    pub fn add(&self, sleeper: Sleeper) {
        self.change(|list| list.push(sleeper));
    }

    /// Returns whether somebody had woken it.
    pub fn remove<T>(&self, thread: &T) -> bool {
        let thread = ptr::from_ref(thread).addr();
        self.change(|list| list.extract_if(.., |it| it.thread == thread).count() == 0)
    }

    /// Wakes one that can run a task of this call. Returns whether there was one.
    #[inline]
    pub fn wake_one(&self, pool: &Pool, call: Option<u64>) -> bool {
        let can = |sleeper: &Sleeper| {
            (sleeper.call.is_none() || sleeper.call == call)
                && sleeper.visits.is_none_or(|home| pool.is_free(home))
        };
        self.count.load(Relaxed) > 0 && self.wake(1, can) > 0
    }

    pub fn wake_visitors(&self) {
        self.wake(usize::MAX, |sleeper| sleeper.visits.is_some());
    }

    pub fn wake_all(&self) {
        self.wake(usize::MAX, |_| true);
    }

    fn wake(&self, most: usize, wanted: impl Fn(&Sleeper) -> bool) -> usize {
        self.change(|list| {
            let woken = list.extract_if(.., |sleeper| wanted(sleeper)).take(most);
            woken.map(|sleeper| sleeper.unparker.unpark()).count()
        })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Vec<Sleeper>) -> R) -> R {
        let mut list = self.list.lock();
        let result = change(&mut list);
        self.count.store(list.len(), Relaxed);
        result
    }
}
