//! The life of a thread of the pool.

use std::time::Duration;

use framewise_trace::format::SpanKind;

use crate::ThreadRole;
use crate::context::{Cx, Spin};
use crate::dispatch::{self, Next, Tiers};
use crate::graph::{self, Settling};
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::pool::background::STARVED_AFTER;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::pool::wake::FAN_OUT;

/// How long a stand-in sleeps unneeded before it ends.
const RETIRE_AFTER: Duration = Duration::from_secs(2);

enum Rest {
    /// The thread is counted as searching.
    Over,
    ForGood,
}

pub(crate) fn serve(cx: Cx<'_>) {
    if cx.local.seat_kind == SeatKind::Idle {
        return serve_at_idle_priority(cx);
    }
    while let Rest::Over = rest(cx) {
        if cx.try_sit() {
            graph::settling(cx, work);
        } else {
            cx.core.pool.stop_searching(1);
        }
    }
}

/// Runs items until there are none, or the seat is handed on. The thread starts out searching.
#[inline(never)]
fn work(cx: Settling<'_>) {
    let core = cx.core;
    let (mut searching, mut spin) = (true, Spin::default());
    loop {
        match dispatch::take(cx, Tiers::Both) {
            Some(Next::Run(item)) => {
                if std::mem::take(&mut searching) {
                    core.pool.stop_searching(FAN_OUT);
                    spin = Spin::default();
                }
                dispatch::run(cx, item);
                if let Some(continuer) = dispatch::run_items(cx, Tiers::Both, None) {
                    break dispatch::hand_over(*cx, continuer);
                }
            }
            Some(Next::HandOver(continuer)) => break dispatch::hand_over(*cx, continuer),
            None if graph::settle_before_idling(*cx) => {}
            None => {
                searching = searching || core.pool.try_start_searching();
                if !(searching && spin.pause(core)) {
                    break dispatch::vacate(*cx);
                }
            }
        }
    }
    if searching {
        core.pool.stop_searching(1);
    }
}

fn has_work_for_a_spare(cx: Cx<'_>) -> bool {
    let core = cx.core;
    core.pool.vacancies(SeatKind::Worker) > 0
        && (core.pool.has_ready(Tier::Frame, Runner::Any)
            || (core.pool.workers_may_start_background()
                && core.pool.has_ready(Tier::Background, Runner::Any)))
}

/// Sleeps, with no seat, until there may be a seat and something to do with it.
fn rest(cx: Cx<'_>) -> Rest {
    let (core, me) = (cx.core, cx.local.index);
    core.slots.flush(&cx.local.slots);
    loop {
        core.pool
            .prepare_to_sleep(me, Interests::of(Interest::Spare), None);
        let has_work = has_work_for_a_spare(cx);
        if has_work || core.pool.is_stopped() {
            if !core.pool.cancel_sleep(me) {
                return Rest::Over;
            }
            if has_work {
                core.pool.start_searching();
                return Rest::Over;
            }
            core.pool.count_gone();
            return leave_pool(cx);
        }
        // A job that can continue may have been leaving its seat to this thread.
        core.pool.fill_worker_seats();

        let watches_backlog = core.pool.limits().idle_workers > 0 && core.pool.backlog() > 0;
        let may_retire = cx.local.role == ThreadRole::StandIn;
        let limit = watches_backlog
            .then_some(STARVED_AFTER / 4)
            .or(may_retire.then_some(RETIRE_AFTER));
        if sleep(cx, limit) {
            return Rest::Over;
        }
        if may_retire && core.pool.try_retire() {
            return leave_pool(cx);
        }
    }
}

fn leave_pool(cx: Cx<'_>) -> Rest {
    cx.core.pool.count_resting();
    // A wake-up may have been left to this thread.
    cx.core.pool.wake_for_all_ready(1);
    cx.core.pool.fill_worker_seats();
    Rest::ForGood
}

/// Returns false if `limit` passed first.
fn sleep(cx: Cx<'_>, limit: Option<Duration>) -> bool {
    let (pool, me) = (&cx.core.pool, cx.local.index);
    cx.core.pool.count_resting();
    cx.begin_span(SpanKind::Park);
    let roused = match limit {
        Some(limit) => pool.park_at_most(me, limit),
        None => (pool.park(me), true).1,
    };
    cx.end_span(None);
    cx.core.pool.count_busy();
    roused
}

/// An idle worker keeps one seat for life. It never spins, as any other thread should go first (G4).
fn serve_at_idle_priority(cx: Cx<'_>) {
    let (core, me) = (cx.core, cx.local.index);
    assert!(cx.try_sit(), "each idle worker has a seat");
    loop {
        graph::settling(cx, |cx| {
            while let Some(Next::Run(item)) = dispatch::take(cx, Tiers::BackgroundOnly) {
                dispatch::run(cx, item);
            }
        });
        core.pool
            .prepare_to_sleep(me, Interests::of(Interest::IdleWork), None);
        if core.pool.has_ready(Tier::Background, Runner::Any) {
            let _ = core.pool.cancel_sleep(me);
        } else if core.pool.is_stopped() {
            let _ = core.pool.cancel_sleep(me);
            return cx.core.pool.count_resting();
        } else {
            sleep(cx, None);
        }
    }
}
