//! What the threads share: queues, seats, and the means to sleep and to wake each other.
//!
//! A [`Pool`] holds entries and threads. It does not know what running a job means: its threads
//! are given a [`ThreadBody`].

pub(crate) mod background;
mod busy;
pub(crate) mod census;
pub(crate) mod continuers;
pub(crate) mod inbox;
pub(crate) mod mail;
pub(crate) mod obligations;
pub(crate) mod overseer;
pub(crate) mod ready;
pub(crate) mod seat;
pub(crate) mod sleepers;
pub(crate) mod sources;
pub(crate) mod start;
mod threads;
pub(crate) mod wake;

use std::sync::Weak;

use crossbeam_utils::CachePadded;

use crate::jobs::route::Runner;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicI32};
use crate::sync::handshake;
use background::BackgroundLimits;
use busy::Busy;
use census::Census;
use continuers::Continuers;
use mail::Mailboxes;
use overseer::Overseer;
use ready::{Hints, SharedQueues};
use seat::{SeatKind, Seats};
use sleepers::{Interest, Sleepers};
use start::{ThreadBody, ThreadConfig};
use threads::Threads;

/// Outside threads that are planned for, beyond one for each helper seat. More work too.
pub(crate) const OTHER_THREADS: usize = if cfg!(loom) { 0 } else { 4 };

/// The sizes that the user chose.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) workers: usize,
    pub(crate) helper_seats: usize,
    pub(crate) idle_workers: usize,
    pub(crate) max_threads: usize,
    pub(crate) capacity: usize,
}

impl Limits {
    pub(crate) fn seats(&self) -> usize {
        self.workers + self.helper_seats + self.idle_workers
    }
}

pub(crate) struct Pool {
    limits: Limits,
    shared: SharedQueues,
    mail: Mailboxes,
    hints: Hints,
    seats: Seats,
    sleepers: Sleepers,
    /// The workers that are looking for an item, or have been woken to.
    searching: CachePadded<AtomicI32>,
    /// The threads that are waking another. It orders nothing, so loom need not see it.
    waking: CachePadded<std::sync::atomic::AtomicU32>,
    /// The workers that may spin at once.
    spinners: i32,
    continuers: Continuers,
    background: BackgroundLimits,
    threads: Threads,
    busy: Busy,
    overseer: Overseer,
    stopped: AtomicBool,
}

impl Pool {
    /// Starts no thread.
    pub(crate) fn new(limits: Limits, config: ThreadConfig, body: Weak<dyn ThreadBody>) -> Self {
        let Limits {
            workers,
            helper_seats,
            idle_workers,
            max_threads,
            capacity,
        } = limits;
        let all_threads = max_threads + helper_seats + idle_workers + OTHER_THREADS;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            limits,
            shared: SharedQueues::new(capacity),
            mail: Mailboxes::new(),
            hints: Hints::default(),
            seats: Seats::new(workers, helper_seats, idle_workers),
            sleepers: Sleepers::new(all_threads),
            searching: CachePadded::default(),
            waking: CachePadded::default(),
            spinners: (workers.min(cores) / 2).max(1) as i32,
            continuers: Continuers::new(all_threads),
            background: BackgroundLimits::new(workers, max_threads),
            threads: Threads::new(config, body, Census::new(workers, idle_workers)),
            busy: Busy::default(),
            overseer: Overseer::default(),
            stopped: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    /// False also once a shutdown has stopped them.
    #[inline]
    pub(crate) fn has_workers(&self) -> bool {
        self.limits.workers > 0 && !self.is_stopped()
    }

    /// What a thread with this kind of seat may run just now.
    #[inline(always)]
    pub(crate) fn runner(&self, kind: SeatKind) -> Runner {
        match kind {
            SeatKind::Helper if self.has_workers() => Runner::Outside,
            SeatKind::Idle if self.has_workers() => Runner::Idle,
            _ => Runner::Any,
        }
    }

    /// Whether the threads have been told to end once they find nothing to do.
    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        // Relaxed: `stop_threads` passes a handshake, as each thread does before it sleeps.
        self.stopped.load(Relaxed)
    }

    pub(crate) fn stop_threads(&self) {
        // Relaxed: see `is_stopped`.
        self.stopped.store(true, Relaxed);
        handshake();
        // Waiters too: from now on an outside thread runs whatever it waits for.
        for interest in [Interest::Spare, Interest::IdleWork, Interest::Jobs] {
            self.rouse_all(interest);
        }
        self.overseer.wake();
    }
}
