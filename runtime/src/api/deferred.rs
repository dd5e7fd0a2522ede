//! Consuming background work without ever waiting for it.

use std::fmt;

use framewise_trace::format::{MarkKind, SiteId, WaitCall};

use crate::wait::Standstill;
use crate::{JobError, JobHandle, Task, drivers};

/// The result of background work, polled once a frame.
///
/// ```
/// use framewise::{Deferred, Priority, Scheduler};
///
/// let jobs = Scheduler::builder().workers(0).build().unwrap();
/// let (mut rebuild, mut navigation) = (Deferred::new(), "old");
/// rebuild.start(jobs.job("rebuild").priority(Priority::Background).spawn_task(|| "new"));
/// while rebuild.is_pending() {
///     let _frame = jobs.begin_frame();
///     if let Some(result) = rebuild.poll() {
///         navigation = result.unwrap();
///     }
///     // The frame uses `navigation`, old or new.
/// }
/// assert_eq!(navigation, "new");
/// ```
///
/// If no background item at all is run for a number of polls in a row, as with zero workers and no
/// other jobs, the last of them finishes the work, and the trace says so. Work that is running,
/// blocked or waiting for a signal, or whose tier is advancing however slowly, is never cut in on.
///
/// A future that stands still is polled for as long as it is ready to be, and is never waited for.
///
/// A poll costs the same whatever the work depends on. Only such a standstill has that looked at.
pub struct Deferred<T> {
    pending: Option<Pending<T>>,
    patience: u32,
}

struct Pending<T> {
    task: Task<T>,
    site: Option<SiteId>,
    standstill: Standstill,
}

impl<T> Deferred<T> {
    /// One with nothing pending, and a patience of 60 polls.
    pub const fn new() -> Self {
        Self::with_patience(60)
    }

    /// One that finishes the work itself after `polls` in a row that see no progress. Zero counts
    /// as one, and with `u32::MAX` it never does.
    pub const fn with_patience(polls: u32) -> Self {
        Self {
            pending: None,
            patience: polls,
        }
    }

    /// Keeps `task` until it is ready. Work that was still pending is cancelled.
    pub fn start(&mut self, task: Task<T>) {
        self.cancel();
        let core = &task.lease.core;
        let key = task.handle().key();
        let slot = core.slots.get(key.index());
        let site = slot
            .site()
            .filter(|_| slot.still_holds(key))
            .map(|site| site.id());
        let standstill = core.with_cx(Standstill::new);
        self.pending = Some(Pending {
            task,
            site,
            standstill,
        });
    }

    /// Cancels the pending work, if there is any. Dropping a `Deferred` lets it run on.
    pub fn cancel(&mut self) {
        if let Some(Pending { task, .. }) = self.pending.take() {
            task.lease
                .core
                .with_cx(|cx| drivers::cancel(cx, task.handle().key()));
        }
    }

    /// Whether there is work whose result has not been handed over yet.
    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// The pending job.
    pub fn handle(&self) -> Option<JobHandle> {
        self.pending.as_ref().map(|pending| pending.task.handle())
    }

    /// Hands over the result, once, when it is ready.
    pub fn poll(&mut self) -> Option<Result<T, JobError>> {
        let patience = self.patience;
        let is_due = |pending: &mut Pending<T>| {
            pending.task.is_completed() || pending.has_stood_still_for(patience)
        };
        let Pending { mut task, site, .. } = self.pending.take_if(is_due)?;
        let result = task.take(WaitCall::Deferred);
        if let Some(site) = site {
            task.lease
                .core
                .with_cx(|cx| cx.mark(MarkKind::DeferredReady(task.handle().id(), site)));
        }
        Some(result)
    }
}

impl<T> Pending<T> {
    fn has_stood_still_for(&mut self, patience: u32) -> bool {
        let (core, key) = (&self.task.lease.core, self.task.handle().key());
        patience != u32::MAX && core.with_cx(|cx| self.standstill.poll(cx, key, patience))
    }
}

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deferred")
            .field("pending", &self.handle())
            .finish_non_exhaustive()
    }
}
