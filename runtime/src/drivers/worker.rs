//! The life of a thread of the pool.

use std::time::Duration;

use framewise_trace::format::{MarkKind, SpanKind};

use crate::context::{Cx, Spin};
use crate::dispatch::{self, Next, Tiers};
use crate::graph::{self, Settling};
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::pool::background::STARVED_AFTER;
use crate::pool::census::Crew;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::pool::start::Post;
use crate::pool::wake::FAN_OUT;

/// How long a stand-in sleeps unneeded before it ends.
const RETIRE_AFTER: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
enum Rest {
    /// An ordinary thread is counted as searching.
    Over,
    ForGood,
}

pub(crate) fn serve(cx: Cx<'_>, post: Post) {
    let (pool, crew) = (&cx.core.pool, cx.crew());
    if pool.count_busy(crew) {
        while rest(cx, post) == Rest::Over {
            match (crew, cx.try_sit()) {
                (Crew::Ordinary, true) => graph::settling(cx, |cx| work(cx, post)),
                (Crew::Ordinary, false) => pool.stop_searching(1),
                (Crew::Idle, true) => graph::settling(cx, work_at_idle_priority),
                (Crew::Idle, false) => {}
            }
        }
    } else {
        pool.count_gone(crew);
    }
    pool.count_resting(crew);
    // A wake-up may have been left to this thread.
    pool.wake_for_all_ready(1);
    pool.fill_worker_seats();
}

/// Runs items until there are none, or the seat is handed on. The thread starts out searching.
#[inline(never)]
fn work(cx: Settling<'_>, post: Post) {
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
                if post.is_stand_in {
                    if give_seat_back(*cx) {
                        break;
                    }
                } else if let Some(continuer) = dispatch::run_items(cx, Tiers::Both, None) {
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

/// Lets a resting worker take over from this stand-in. Returns whether one has.
fn give_seat_back(cx: Cx<'_>) -> bool {
    let Some(worker) = cx.core.pool.call_worker_back() else {
        return false;
    };
    graph::settle(cx);
    let seat = cx.stand().expect("it has just run an item");
    cx.mark(MarkKind::SeatGiven(seat.index()));
    cx.core.pool.seat_worker(worker, seat);
    true
}

/// It never spins, as any other thread should go first (G4).
fn work_at_idle_priority(cx: Settling<'_>) {
    loop {
        match dispatch::take(cx, Tiers::BackgroundOnly) {
            Some(Next::Run(item)) => dispatch::run(cx, item),
            Some(Next::HandOver(continuer)) => return dispatch::hand_over(*cx, continuer),
            None => return dispatch::vacate(*cx),
        }
    }
}

fn has_work_for_a_spare(cx: Cx<'_>) -> bool {
    let pool = &cx.core.pool;
    let has_ready = |tier| pool.has_ready(tier, Runner::Any);
    match cx.crew() {
        Crew::Ordinary => {
            pool.vacancies(SeatKind::Worker) > 0
                && (has_ready(Tier::Frame)
                    || (pool.workers_may_start_background() && has_ready(Tier::Background)))
        }
        Crew::Idle => pool.vacancies(SeatKind::Idle) > 0 && has_ready(Tier::Background),
    }
}

/// Sleeps, with no seat, until there may be a seat and something to do with it.
fn rest(cx: Cx<'_>, post: Post) -> Rest {
    let (pool, me, crew) = (&cx.core.pool, cx.local.index, cx.crew());
    let (limits, is_ordinary) = (pool.limits(), crew == Crew::Ordinary);
    let interests = match crew {
        Crew::Ordinary => Interests::of(Interest::Spare).and(
            Interest::OwnSeat,
            !post.is_stand_in && limits.max_threads > limits.workers,
        ),
        Crew::Idle => Interests::of(Interest::IdleWork),
    };
    cx.core.slots.flush(&cx.local.slots);
    loop {
        pool.prepare_to_sleep(me, interests, None);
        let has_work = has_work_for_a_spare(cx);
        if has_work || pool.is_stopped() {
            if !pool.cancel_sleep(me) {
                return answer_call(cx);
            }
            if !has_work {
                pool.count_gone(crew);
                return Rest::ForGood;
            }
            if is_ordinary {
                pool.start_searching();
            }
            return Rest::Over;
        }
        match crew {
            // A job that can continue may have been leaving its seat to this thread.
            Crew::Ordinary => pool.fill_worker_seats(),
            Crew::Idle if pool.backlog() == 0 => pool.note_idle_progress(),
            Crew::Idle => {}
        }

        let watches_backlog = is_ordinary && limits.idle_workers > 0 && pool.backlog() > 0;
        let limit = watches_backlog
            .then_some(STARVED_AFTER / 4)
            .or(post.is_stand_in.then(|| time_to_retire(cx)));
        pool.count_resting(crew);
        let is_roused = sleep(cx, limit);
        if !pool.count_busy(crew) {
            return leave_closed_pool(cx, is_roused);
        }
        if is_roused {
            return answer_call(cx);
        }
        if post.is_stand_in && pool.try_retire(crew) {
            return Rest::ForGood;
        }
    }
}

/// Past the cap a spare one hardly waits, or steady work would keep the extra threads for good (W7).
fn time_to_retire(cx: Cx<'_>) -> Duration {
    let pool = &cx.core.pool;
    match pool.is_past_cap() && pool.has_spare_thread(cx.crew()) {
        true => Duration::from_micros(200),
        false => RETIRE_AFTER,
    }
}

/// For a thread that has been roused. If a stand-in did that, its seat is on the way.
fn answer_call(cx: Cx<'_>) -> Rest {
    cx.core.pool.park(cx.local.index);
    (cx.sit_as_granted()).inspect(|&seat| cx.mark(MarkKind::SeatTaken(seat)));
    Rest::Over
}

fn leave_closed_pool(cx: Cx<'_>, is_roused: bool) -> Rest {
    if is_roused && cx.crew() == Crew::Ordinary {
        answer_call(cx);
        dispatch::vacate(cx);
        cx.core.pool.stop_searching(1);
    }
    cx.core.pool.count_gone(cx.crew());
    Rest::ForGood
}

/// Returns false if `limit` passed first.
fn sleep(cx: Cx<'_>, limit: Option<Duration>) -> bool {
    let (pool, me) = (&cx.core.pool, cx.local.index);
    cx.begin_span(SpanKind::Park);
    // An idle worker may be paused for long, and a page fault holds a lock of the kernel's.
    if cx.local.seat_kind == SeatKind::Worker {
        cx.core.recorder.back_pages(|| !pool.may_go_on(me));
    }
    let is_roused = match limit {
        Some(limit) => pool.park_at_most(me, limit) || !pool.cancel_sleep(me),
        None => (pool.park(me), true).1,
    };
    cx.end_span(None);
    is_roused
}
