//! Counting the pool's threads, and deciding when one starts or retires (W5).

use std::ops::DerefMut;
use std::sync::{PoisonError, Weak, mpsc};

use super::Pool;
use super::sleepers::Interest;
use super::start::{ThreadBody, ThreadConfig};
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::{Mutex, handshake_after_rmw, thread};
use crate::{BuildError, ThreadRole};

const THREAD: u32 = 1;
const ASIDE: u32 = 1 << 16;

pub(super) struct Threads {
    pub(super) config: ThreadConfig,
    pub(super) body: Weak<dyn ThreadBody>,
    /// Workers and stand-ins, and above them how many have stepped aside. Relaxed throughout: it
    /// guards no data, and both counts change in one word, so starting and retiring cannot cross.
    census: AtomicU32,
    /// The pool's threads, idle workers too, that are not asleep for lack of work, and the outside
    /// threads whose jobs have stepped aside.
    busy: AtomicU32,
    handles: Mutex<Handles>,
}

#[derive(Default)]
struct Handles {
    live: Vec<thread::JoinHandle<()>>,
    retired: Vec<thread::JoinHandle<()>>,
    stand_ins_started: usize,
}

impl Threads {
    pub(super) fn new(config: ThreadConfig, body: Weak<dyn ThreadBody>, workers: usize) -> Self {
        let census = AtomicU32::new(workers as u32 * THREAD);
        Self {
            config,
            body,
            census,
            busy: AtomicU32::new(0),
            handles: Mutex::new(Handles::default()),
        }
    }

    fn handles(&self) -> impl DerefMut<Target = Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The workers and stand-ins that have not stepped aside.
    pub(super) fn available(&self) -> usize {
        available(self.census.load(Relaxed))
    }

    pub(super) fn count_aside(&self) {
        self.census.fetch_add(ASIDE, Relaxed);
    }

    pub(super) fn count_back(&self) {
        self.census.fetch_sub(ASIDE, Relaxed);
    }

    pub(super) fn count_busy(&self) {
        // Relaxed: until it is seen, the work that woke the thread keeps a shutdown waiting.
        self.busy.fetch_add(1, Relaxed);
    }

    /// Returns whether no thread of the pool is busy now. Ends with a handshake.
    pub(super) fn count_resting(&self) -> bool {
        // SeqCst: releases the thread's work to `all_resting`, and is the write of the handshake.
        let was_last = self.busy.fetch_sub(1, SeqCst) == 1;
        handshake_after_rmw();
        was_last
    }

    pub(super) fn all_resting(&self) -> bool {
        // Acquire: pairs with `count_resting`, so that what those threads queued is visible.
        self.busy.load(Acquire) == 0
    }
}

fn available(census: u32) -> usize {
    (census % ASIDE).saturating_sub(census / ASIDE) as usize
}

impl Pool {
    /// Starts the workers and idle workers, and waits until each is set up.
    pub(crate) fn start_threads(&self) -> Result<(), BuildError> {
        let (report, reports) = mpsc::channel();
        let workers = (0..self.limits.workers).map(|index| (ThreadRole::Worker, index));
        let idle = (0..self.limits.idle_workers).map(|index| (ThreadRole::IdleWorker, index));
        for (role, index) in workers.chain(idle) {
            let handle = self.start_thread(role, index, Some(report.clone()))?;
            self.threads.handles().live.push(handle);
        }
        drop(report);
        // Loom cannot see a wait on std's channel, and has no hooks or priorities to fail.
        if cfg!(loom) {
            Ok(())
        } else {
            reports.into_iter().collect()
        }
    }

    /// Starts a stand-in, if a seat has no thread and the limit allows one.
    pub(crate) fn ensure_stand_in(&self) {
        let limits = &self.limits;
        let is_wanted = |census: u32| {
            available(census) < limits.workers && ((census % ASIDE) as usize) < limits.max_threads
        };
        let census = &self.threads.census;
        if census
            .fetch_update(Relaxed, Relaxed, |now| {
                is_wanted(now).then_some(now + THREAD)
            })
            .is_err()
        {
            return;
        }
        let (retired, index) = {
            let mut handles = self.threads.handles();
            handles.stand_ins_started += 1;
            (handles.retired.pop(), handles.stand_ins_started - 1)
        };
        // A retired thread is out of the census before it ends, so each new one waits for one.
        retired.map(|handle| handle.join());
        match self.start_thread(ThreadRole::StandIn, index, None) {
            Ok(handle) => self.threads.handles().live.push(handle),
            // As at the thread limit: the seat waits for a thread that comes back.
            Err(_) => self.count_gone(),
        }
    }

    /// Takes the calling stand-in out of the pool, if every seat has a thread without it.
    pub(crate) fn try_retire(&self) -> bool {
        let mut handles = self.threads.handles();
        let me = thread::current().id();
        let Some(at) = handles
            .live
            .iter()
            .position(|handle| handle.thread().id() == me)
        else {
            return false;
        };
        let spared =
            |census: u32| (available(census) > self.limits.workers).then(|| census - THREAD);
        let retires = self
            .threads
            .census
            .fetch_update(Relaxed, Relaxed, spared)
            .is_ok();
        if retires {
            let handle = handles.live.swap_remove(at);
            handles.retired.push(handle);
        }
        retires
    }

    /// For a thread of the pool that has woken.
    pub(crate) fn count_busy(&self) {
        self.threads.count_busy();
    }

    /// For a thread of the pool that sleeps or ends. The last to do so rouses a shutdown.
    pub(crate) fn count_resting(&self) {
        if self.threads.count_resting() {
            self.rouse_all(Interest::Quiet);
        }
    }

    /// For a thread that leaves at shutdown, or that the OS refused to start.
    pub(crate) fn count_gone(&self) {
        // Relaxed: see `census`.
        self.threads.census.fetch_sub(THREAD, Relaxed);
    }

    /// Joins every thread, also those that start meanwhile.
    pub(crate) fn join_threads(&self) {
        let next = || {
            let mut handles = self.threads.handles();
            handles.retired.pop().or_else(|| handles.live.pop())
        };
        while let Some(handle) = next() {
            // Jobs and hooks cannot unwind a thread, so there is no panic to pass on.
            let _ = handle.join();
        }
    }
}
