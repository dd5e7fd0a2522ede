//! Finishing both tiers and ending the threads (J6).

use std::time::{Duration, Instant};

use framewise_trace::format::{SpanKind, Wait, WaitCall};

use super::cancel::{cancel_for_shutdown, cancel_futures};
use crate::context::Cx;
use crate::dispatch::{self, ALL_MAIL, Tiers};
use crate::pool::Pool;
use crate::pool::census::Crew;
use crate::pool::sleepers::{Interest, Interests};
use crate::wait::{self, TakerSleep};
use crate::{Priority, RecorderReport, graph};

/// How long a panic waits for jobs. One may be blocked on something that only the rest of the
/// unwinding would close.
const PANIC_PATIENCE: Duration = Duration::from_secs(3);
/// How long a cancelling shutdown waits for idle threads whose priority it may not raise. On busy
/// cores a few milliseconds of their work take many seconds.
const IDLE_PATIENCE: Duration = Duration::from_secs(1);

/// When a shutdown stops waiting for jobs that are still running.
struct Patience {
    is_panicking: bool,
    may_leave_idle_threads: bool,
    /// Read late, because some targets have no clock.
    since: Option<Instant>,
}

impl Patience {
    fn has_lasted(&mut self, time: Duration) -> bool {
        self.since.get_or_insert_with(Instant::now).elapsed() >= time
    }

    fn has_run_out(&mut self, pool: &Pool) -> bool {
        (self.is_panicking && self.has_lasted(PANIC_PATIENCE))
            || (self.may_leave_idle_threads
                && self.has_lasted(IDLE_PATIENCE)
                && pool.only_idle_threads_remain())
    }
}

pub(crate) fn shut_down(cx: Cx<'_>) {
    let is_panicking = std::thread::panicking();
    if is_panicking {
        // Whatever would have set a signal, or stopped a long job, is not going to now.
        cancel_for_shutdown(cx);
    }
    if cx.is_in_job() {
        return shut_down_later(cx);
    }
    cx.begin_span(SpanKind::Wait(Wait {
        call: WaitCall::Shutdown,
        target: None,
        target_site: None,
        priority: Priority::Background,
        ended_by: None,
    }));
    wait::while_shutting_down(cx, || {
        if !dispatch::away_from_others(cx, || end_threads(cx, is_panicking)) {
            cx.core.pool.report(RecorderReport::JobsLeftRunning {});
        }
    });
    cx.end_span(None);
    cx.core.recorder.close();
}

/// Returns false if it had to leave jobs running. Their threads end when they do.
fn end_threads(cx: Cx<'_>, is_panicking: bool) -> bool {
    let (core, pool) = (cx.core, &cx.core.pool);
    let _background_awaited = pool.await_background();
    let mut patience = Patience {
        is_panicking: is_panicking && pool.has_workers(),
        may_leave_idle_threads: !pool.hurry_idle_threads() && core.is_cancelling(),
        since: None,
    };
    cancel_futures(cx);
    // The pool stays whole while any job runs, since that job may yet need other threads.
    let is_quiet = drain(cx, &mut patience);
    pool.stop_threads();
    if !is_quiet {
        return false;
    }
    pool.join_threads(Crew::Ordinary);
    while patience.may_leave_idle_threads
        && !pool.has_left(Crew::Idle)
        && !patience.has_lasted(IDLE_PATIENCE)
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    if !patience.may_leave_idle_threads || pool.has_left(Crew::Idle) {
        pool.join_threads(Crew::Idle);
    }
    // Other threads, and the stop hooks, may have scheduled more meanwhile.
    patience.is_panicking = false;
    patience.may_leave_idle_threads = false;
    drain(cx, &mut patience);
    core.set_shutting_down(false);
    true
}

/// Runs items and this thread's mail, and sleeps, until no job is running, aside or ready. The pool
/// is stopped then. Returns false if `patience` ran out first.
fn drain(cx: Cx<'_>, patience: &mut Patience) -> bool {
    let pool = &cx.core.pool;
    // A thread that may have to give up must not be caught inside a job.
    let tiers = (!patience.is_panicking).then_some(Tiers::Both);
    let mut is_quiet = false;
    while !is_quiet && !patience.has_run_out(pool) {
        graph::settling(cx, |cx| {
            let help = || tiers.is_some_and(|tiers| wait::help(cx, tiers));
            while wait::run_mail(*cx, ALL_MAIL, None) | help() {}
        });
        let sleep = TakerSleep {
            tiers,
            interests: Interests::of(Interest::Quiet).and(Interest::Jobs, true),
            target: None,
            alarm: Some(&mut |_| patience.has_run_out(pool)),
        };
        wait::sleep_as_taker(cx, sleep, |_| {
            if cx.unread_mail() != 0 {
                return true;
            }
            let is_closed = pool.close_if_quiet();
            if is_closed {
                pool.stop_threads();
            }
            // Looked for again, since the last job may have sent some.
            is_quiet = is_closed && cx.unread_mail() == 0;
            is_closed
        });
        // Its own seat would count as a job that is running.
        dispatch::vacate(cx);
    }
    is_quiet
}

/// A job cannot wait for itself or for its own thread, so the shutdown happens without it.
fn shut_down_later(cx: Cx<'_>) {
    let pool = &cx.core.pool;
    if pool.limits().workers == 0 {
        // There is no other thread, so this one does it once its jobs have returned.
        return cx.local.on_leaving.set(Some(shut_down));
    }
    // The new thread would inherit an idle priority.
    pool.hurry_idle_threads();
    let core = cx.core.to_arc();
    if pool
        .start_errand("shutdown", move || core.with_cx(shut_down))
        .is_err()
    {
        // The workers still finish all that they can find before they end.
        pool.stop_threads();
    }
}
