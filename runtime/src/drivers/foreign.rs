//! Work that another library queues and waits for itself, and runs on this scheduler's threads.

use framewise_trace::format::{FrameIndex, JobId, Source, SpanKind, Wait, WaitCall};

use crate::Priority;
use crate::context::{Active, Cx, Work, with_current};
use crate::dispatch;
use crate::graph::{self, Dependencies, NewJob};
use crate::jobs::body::Once;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::Tier;
use crate::pool::overseer::Absence;
use crate::recorder::{ItemStart, Releaser, Site};
use crate::unwind::OnExit;

/// What a piece of foreign work inherits from the code that forked it.
#[derive(Clone, Copy)]
pub struct Origin {
    core: u64,
    thread: u32,
    seat: Option<u16>,
    priority: Priority,
    frame: Option<FrameIndex>,
    cancelled_with: Option<Key>,
    releaser: Releaser,
    site: Option<&'static Site>,
}

impl Origin {
    /// The priority of the job that it comes from.
    #[inline]
    pub fn priority(&self) -> Priority {
        self.priority
    }

    #[inline]
    pub(crate) fn here(cx: Cx<'_>) -> Origin {
        let work = cx.inherited_work();
        Origin {
            core: cx.core.id,
            thread: cx.local.index,
            seat: cx.seat_index(),
            priority: work.priority,
            frame: work.frame,
            cancelled_with: work.cancelled_with,
            releaser: cx.as_releaser(),
            site: (work.key).and_then(|key| cx.core.slots.get(key.index()).site()),
        }
    }
}

/// Runs `f` as an item that has no slot, under the name of `site`, or else that of its origin, or
/// else `unnamed`. `f` does not unwind, and is given the origin of what it forks.
#[inline]
pub(crate) fn run<R, E>(
    cx: Cx<'_>,
    origin: Origin,
    (site, unnamed): (Option<&'static Site>, &'static Site),
    f: impl FnOnce(Origin, &Active) -> Result<R, E>,
) -> (JobId, Result<R, E>) {
    // Another scheduler's keys mean nothing here.
    let origin = match origin.core == cx.core.id {
        true => origin,
        false => Origin::here(cx),
    };
    let (id, site) = (
        cx.core.pool.slotless_key(cx.local.index).id(),
        site.or(origin.site).unwrap_or(unnamed),
    );
    let (seat, debt) = cx.charge_seat(Tier::of(origin.priority));
    let log = cx.local.log.as_ref();
    if let Some(log) = log {
        let start = log.now();
        log.begin_item(start, || ItemStart {
            job: id,
            site,
            tag: None,
            priority: origin.priority,
            seat,
            ready: start,
            source: match origin.thread == cx.local.index {
                true => Source::Claimed,
                false => origin.seat.map_or(Source::Shared, Source::Stolen),
            },
            share: false,
            debt,
            batch: false,
            frame: origin.frame,
            released_by: origin.releaser,
        });
    }
    let work = Work {
        id: Some(id),
        priority: origin.priority,
        frame: origin.frame,
        cancelled_with: origin.cancelled_with,
        ..cx.inherited_work()
    };
    let inner = Origin {
        thread: cx.local.index,
        seat,
        releaser: Releaser::parent(id),
        site: Some(site),
        ..origin
    };
    let result = cx.enter(work, |active| f(inner, active));
    log.inspect(|log| log.end_item(log.now(), result.is_err()));
    (id, result)
}

/// Records `f` as a wait, which the item that it returns has ended.
pub(crate) fn wait(cx: Cx<'_>, call: WaitCall, f: impl FnOnce() -> Option<JobId>) {
    graph::offer_all_halves(cx);
    cx.begin_span(SpanKind::Wait(Wait {
        call,
        target: None,
        target_site: None,
        priority: cx.default_priority(),
        ended_by: None,
    }));
    let ended_by = std::cell::Cell::new(None);
    let _end = OnExit(|| cx.end_span(ended_by.get()));
    ended_by.set(f());
}

/// Records `f` as a sleep. With `aside`, another thread has the seat meanwhile.
pub(crate) fn park(cx: Cx<'_>, aside: bool, f: impl FnOnce()) {
    cx.with_top(|top| {
        let top = top.filter(|top| aside && !top.blocked.replace(true));
        let line = top.and_then(|_| dispatch::block(cx, Absence::OpenEnded));
        cx.begin_span(SpanKind::Park);
        let _resume = OnExit(|| {
            cx.end_span(None);
            if let Some(top) = top {
                dispatch::unblock(cx, line);
                top.blocked.set(false);
            }
        });
        f();
    });
}

/// Schedules a job with no name, which the trace leaves out. It runs no job to make room.
pub(crate) fn invite(
    cx: Cx<'_>,
    priority: Priority,
    route: Route,
    f: impl FnOnce() + Send + 'static,
) {
    let job = NewJob {
        priority,
        route,
        local: false,
        ..NewJob::link(&const { Dependencies::NONE })
    };
    let free = cx.core.slots.take_counted(&cx.local.slots);
    let free = free.unwrap_or_else(|| cx.core.slots.take_spare());
    let f = || {
        // The next item must not take the end of the last recorded one for its start.
        with_current(|active| active.map(|active| active.cx().local.time_is_fresh.set(false)));
        f();
    };
    // SAFETY: the closure borrows nothing.
    unsafe { graph::submit(cx, free, &job, Once(f)) };
}
