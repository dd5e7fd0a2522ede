//! What the jobs on one thread's stack cannot finish without, for other threads to read.
//!
//! A slot's edges say what a job needs before it starts. This says what it needs once it runs.

use std::sync::PoisonError;

use crate::jobs::key::Key;
use crate::jobs::store::SlotStore;
use crate::lockfree::Table;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU32, AtomicU64, fence};
use crate::sync::{Mutex, MutexGuard};

/// Something to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Job(Key),
    Scope(Key),
}

/// `job` cannot finish before `target`.
#[derive(Clone, Copy)]
pub(crate) struct Obligation {
    pub(crate) job: Key,
    pub(crate) target: Target,
    /// Whether the job forked it, so that whoever waits for the job may run it too (W2).
    pub(crate) forked: bool,
}

const SCOPE: u64 = 1 << 63;
const FORKED: u64 = 1 << 62;

/// A stack with one writer. A cell counts while its job's key is set, and a version tells a
/// reader that a cell changed under it.
pub(crate) struct Obligations {
    length: AtomicU32,
    cells: Table<Written>,
}

#[derive(Default)]
struct Written {
    /// Odd while the cell is being written.
    version: AtomicU64,
    job: AtomicU64,
    target: AtomicU64,
}

impl Default for Obligations {
    fn default() -> Self {
        Self {
            length: AtomicU32::new(0),
            cells: Table::new(if cfg!(loom) { 2 } else { 32 }),
        }
    }
}

impl Obligations {
    /// For the writer: what to `truncate` to, to undo the pushes that follow.
    #[inline]
    pub(crate) fn len(&self) -> u32 {
        // Relaxed: it has one writer at a time.
        self.length.load(Relaxed)
    }

    pub(crate) fn push(&self, obligation: Obligation) {
        let length = self.len();
        let cell = self.cells.get(length);
        let target = match obligation.target {
            Target::Job(key) => Key::to_bits(Some(key)),
            Target::Scope(key) => Key::to_bits(Some(key)) | SCOPE,
        };
        // A sequence lock. The fence puts the odd version before the fields, and the Release
        // stores put the fields before the even version and the length.
        let version = cell.version.load(Relaxed);
        cell.version.store(version + 1, Relaxed);
        fence(Release);
        cell.job.store(Key::to_bits(Some(obligation.job)), Relaxed);
        cell.target
            .store(target | if obligation.forked { FORKED } else { 0 }, Relaxed);
        cell.version.store(version + 2, Release);
        self.length.store(length + 1, Release);
    }

    #[inline]
    pub(crate) fn truncate(&self, length: u32) {
        // Release: it still publishes the cells below.
        self.length.store(length, Release);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Obligation> {
        // Acquire: pairs with `push`.
        (0..self.length.load(Acquire)).filter_map(|at| self.get(at))
    }

    /// Skips a cell that is being rewritten: its writer is awake, and will look for itself.
    fn get(&self, at: u32) -> Option<Obligation> {
        let cell = self.cells.get(at);
        // Acquire, twice: the reader's side of the sequence lock in `push`.
        let version = cell.version.load(Acquire);
        let (job, target) = (cell.job.load(Relaxed), cell.target.load(Relaxed));
        fence(Acquire);
        if version % 2 == 1 || cell.version.load(Relaxed) != version {
            return None;
        }
        let key = Key::from_bits(target & !(SCOPE | FORKED))?;
        Some(Obligation {
            job: Key::from_bits(job)?,
            target: if target & SCOPE != 0 {
                Target::Scope(key)
            } else {
                Target::Job(key)
            },
            forked: target & FORKED != 0,
        })
    }
}

/// The halves that other threads have offered in one thread's place, and the lock under which any
/// of its halves is offered. A half that has finished may stay in the list: searches pass over it.
#[derive(Default)]
pub(super) struct Offers {
    lock: Mutex<()>,
    pub(super) by_takers: Obligations,
}

pub(crate) struct LockedOffers<'a> {
    _guard: MutexGuard<'a, ()>,
    by_takers: &'a Obligations,
}

impl Offers {
    pub(super) fn lock(&self) -> LockedOffers<'_> {
        LockedOffers {
            _guard: self.lock.lock().unwrap_or_else(PoisonError::into_inner),
            by_takers: &self.by_takers,
        }
    }
}

impl LockedOffers<'_> {
    pub(crate) fn publish(&self, job: Key, half: Key) {
        self.by_takers.push(Obligation {
            job,
            target: Target::Job(half),
            forked: true,
        });
    }

    /// Takes the finished halves off the top of the list.
    pub(crate) fn forget_finished(&self, slots: &SlotStore) {
        let is_running = |&at: &u32| {
            let obligation = self.by_takers.get(at);
            matches!(obligation, Some(Obligation { target: Target::Job(half), .. }) if !slots.has_finished(half))
        };
        let last = (0..self.by_takers.len()).rfind(is_running);
        self.by_takers.truncate(last.map_or(0, |at| at + 1));
    }
}
