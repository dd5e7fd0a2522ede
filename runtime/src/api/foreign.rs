//! What this repository's `rayon-core` needs in order to run its own tasks on a scheduler's seats and
//! put them in its trace. The two change together, so none of this is promised to anyone else.

use std::num::NonZeroU64;
use std::ptr;
use std::time::Duration;

use framewise_trace::format::JobId;
pub use framewise_trace::format::WaitCall;

use crate::context::{Active, with_current};
use crate::drivers::foreign;
pub use crate::drivers::foreign::Origin;
use crate::jobs::route::Route;
use crate::pool::ready::Hints;
use crate::recorder::Site;
use crate::unwind::{OnExit, never_unwind};
use crate::{Priority, Spawner, dispatch, wait};

/// A name in one scheduler's trace.
#[derive(Clone, Copy)]
pub struct Label(&'static Site);

/// An item in progress on this thread.
#[derive(Clone, Copy)]
pub struct Item(*const Active);

impl Item {
    /// Whether no job has begun inside it and is still running.
    #[inline]
    pub fn is_innermost(self) -> bool {
        with_current(|active| active.is_some_and(|active| ptr::eq(active, self.0)))
    }
}

/// A scheduler, as a library with queues of its own uses it.
pub struct Foreign {
    jobs: Spawner,
    unnamed: &'static Site,
}

impl Foreign {
    /// Work that has no name, and is in no job, is called `unnamed`.
    pub fn new(jobs: &Spawner, unnamed: &str) -> Foreign {
        Foreign {
            jobs: jobs.spawner(),
            unnamed: jobs.recorder().site_described(unnamed, "", 0),
        }
    }

    /// It is slow, so keep the result.
    pub fn label(&self, name: &str, file: &str, line: u32) -> Label {
        Label(self.jobs.recorder().site_described(name, file, line))
    }

    /// The time on the scheduler's clock.
    #[inline]
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.jobs.core.recorder.now())
    }

    /// What work that is forked here inherits.
    #[inline]
    pub fn origin(&self) -> Origin {
        self.jobs.core.with_cx(Origin::here)
    }

    /// Runs `f` as an item, which has panicked if it gives an error. Returns the item's number too.
    /// With `seated`, an outside thread takes a helper seat if one is free.
    #[inline]
    pub fn run<R, E>(
        &self,
        origin: Origin,
        label: Option<Label>,
        seated: bool,
        f: impl FnOnce(Origin, Item) -> Result<R, E>,
    ) -> (u64, Result<R, E>) {
        let names = (label.map(|label| label.0), self.unnamed);
        let f = |origin, active: &Active| never_unwind(|| f(origin, Item(active)));
        let (id, result) = self.jobs.core.with_cx(|cx| {
            let run = || foreign::run(cx, origin, names, f);
            if seated || cx.is_in_job() {
                return dispatch::seated(cx, run);
            }
            // A wait inside it may have taken a seat after all.
            let _leave = OnExit(|| dispatch::leave_scheduler(cx));
            run()
        });
        (id.0.get(), result)
    }

    /// Says how the item of this number, which has just ended, may be replayed.
    pub fn describe(&self, item: u64, half: bool, joins: u32, splits_further: bool) {
        self.jobs.core.with_cx(|cx| {
            if let (Some(log), Some(job)) = (&cx.local.log, NonZeroU64::new(item)) {
                log.library_task(JobId(job), half, joins, splits_further);
            }
        });
    }

    /// Records `f` as a wait. It returns the number of the item that ended it, or zero.
    pub fn wait(&self, call: WaitCall, f: impl FnOnce() -> u64) {
        let f = || NonZeroU64::new(f()).map(JobId);
        self.jobs.core.with_cx(|cx| foreign::wait(cx, call, f));
    }

    /// Records `f` as a sleep inside a wait.
    pub fn park(&self, f: impl FnOnce()) {
        self.jobs.core.with_cx(|cx| foreign::park(cx, false, f));
    }

    /// As [`park`](Self::park), and another thread has the seat meanwhile.
    pub fn park_aside(&self, f: impl FnOnce()) {
        self.jobs.core.with_cx(|cx| foreign::park(cx, true, f));
    }

    /// Schedules `f`, unrecorded, and never runs a job here. With `workers_only`, no outside thread
    /// takes it.
    pub fn invite(
        &self,
        priority: Priority,
        workers_only: bool,
        f: impl FnOnce() + Send + 'static,
    ) {
        let route = Route::choose(workers_only, true, self.jobs.core.pool.has_workers());
        (self.jobs.core).with_cx(|cx| foreign::invite(cx, priority, route, f));
    }

    /// Runs the thread's frame-tier mail, as any wait does, or with `all` its background mail too.
    pub fn run_mail(&self, all: bool) {
        let hints = if all {
            dispatch::ALL_MAIL
        } else {
            Hints::FRAME_ITEMS
        };
        self.jobs.core.with_cx(|cx| wait::run_mail(cx, hints, None));
    }

    /// Whether a worker would take a new job at once.
    pub fn has_idle_worker(&self) -> bool {
        self.jobs.core.pool.has_idle_worker()
    }
}
