//! How a selective waiter sleeps when it has nothing to run, and what becomes of its seat (W3).

use super::cycles::{is_in_cycle, may_break_cycles};
use super::mail::{needs_own_mail, rouse_owners};
use super::needs::{Follow, Needs, watch_end};
use super::selective::Waiter;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::{Route, Runner};
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::pool::continuers::Line;
use crate::pool::obligations::Target;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::handshake;
use crate::{dispatch, graph};

/// What a sleeping waiter does about a seat.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seating {
    /// It gives its seat up, and is put in this line when it is roused.
    Aside(Line),
    /// Nobody has a use for its seat yet. It must be roused when somebody has, to step aside then.
    Kept(Line),
    /// An outside thread in its own `join` or loop, which can go on with no seat (J7).
    Optional,
    /// An idle worker, whose seat is of no use to any other thread.
    ForLife,
}

/// Sleeps until the wait is over or has something to do, unless that is so already. Returns a job
/// that the waiter should run for a thread that may not.
pub(super) fn sleep_published(waiter: &Waiter<'_>, needs: &mut Needs<'_>) -> Option<Key> {
    let cx = waiter.cx;
    let (pool, me) = (&cx.core.pool, cx.local.index);
    let seating = match dispatch::line(cx) {
        Some(line) if steps_aside(waiter, line) => Seating::Aside(line),
        Some(line) => Seating::Kept(line),
        None if cx.is_outside() => Seating::Optional,
        None => Seating::ForLife,
    };
    let aside = match seating {
        Seating::Aside(line) => Some(line),
        _ => None,
    };
    if seating == Seating::Optional {
        dispatch::vacate(cx);
    }
    let may_run = |state| cx.may_run(state);
    let wants_seat = seating == Seating::Optional && needs.any_ready(may_run);
    let can_break_cycle = may_break_cycles(waiter, needs);

    // Announce the sleep. From here on, whoever brings about a reason to go on rouses this thread.
    let interests = interests_in_seat(waiter, seating)
        .and(Interest::HelperSeat, wants_seat)
        .and(Interest::Stranded, cx.local.seat_kind == SeatKind::Worker)
        .and(Interest::Cycles, can_break_cycle);
    aside.inspect(|&line| pool.count_aside(line));
    pool.prepare_to_sleep(me, interests, aside);
    watch_end(cx, waiter.target);
    needs.watch(|_| true);
    handshake();

    // Look once more for each reason, as it may have come about just before the announcement.
    let all = Needs::all_of(cx, waiter.target);
    let stranded = share_out_stranded(cx, &all);
    let breaks_cycle = all.is_stuck && can_break_cycle && is_in_cycle(waiter, needs);
    if all.is_stuck && !breaks_cycle {
        // This wait has closed a cycle that only another waiter can break.
        pool.rouse_all_but(Interest::Cycles, Some(me));
    }
    rouse_owners(cx, &all);
    let has_frame_mail = waiter.runs_frame_mail(|| all);
    let awaits_seat =
        || wants_seat && pool.vacancies(SeatKind::Helper) == 0 && !own_is_ready(waiter);
    let goes_on = graph::has_reached(cx, waiter.target)
        || breaks_cycle
        || stranded.is_some()
        || has_frame_mail
        || needs_own_mail(cx, waiter.target)
        // A job that it needs is ready, and it has a seat to run it on or needs none.
        || (needs.any_ready(may_run) && !awaits_seat())
        // A job that it needs has forked, or a scope has got a new job.
        || needs.discover(Follow::Forks)
        // Somebody has found a use for its seat.
        || matches!(seating, Seating::Kept(line) if steps_aside(waiter, line));

    // If another thread has roused this one meanwhile, it may have put it in line too. Then the
    // only way on is to give up the seat and be granted one, though parking will not take long.
    if goes_on && pool.cancel_sleep(me) {
        aside.inspect(|&line| pool.count_back(line));
        return stranded;
    }
    aside.inspect(|_| dispatch::step_aside(cx, None));
    cx.park();
    aside.inspect(|&line| dispatch::come_back(cx, line));
    stranded
}

/// Every waiter listens for its jobs. One that keeps its seat also listens for a reason not to.
fn interests_in_seat(waiter: &Waiter<'_>, seating: Seating) -> Interests {
    let interests = Interests::of(Interest::Jobs);
    let Seating::Kept(line) = seating else {
        return interests;
    };
    interests
        .and(Interest::Continuers, true)
        .and(Interest::FrameWork, yields_to(waiter, Tier::Frame, line))
        .and(
            Interest::BackgroundWork,
            yields_to(waiter, Tier::Background, line),
        )
}

/// Whether somebody has a use for the seat: a job that can continue, or work that it yields to.
fn steps_aside(waiter: &Waiter<'_>, line: Line) -> bool {
    let core = waiter.cx.core;
    if line == Line::Helper {
        return !waiter.is_fork() || core.pool.has_continuer(Line::Helper);
    }
    let frees_a_place = waiter.cx.local.has_place.get() || core.pool.has_background_place();
    core.pool.has_continuer(Line::Frame)
        || (core.pool.has_continuer(Line::Background) && frees_a_place)
        || (yields_to(waiter, Tier::Frame, line) && core.pool.has_ready(Tier::Frame, Runner::Any))
        || (yields_to(waiter, Tier::Background, line)
            && core.pool.has_ready(Tier::Background, Runner::Any))
}

/// A job yields to new work of its own tier or above. A `join` or a loop does not: the rest of it is
/// running elsewhere and will soon be done, and a new job could keep the seat far longer.
fn yields_to(waiter: &Waiter<'_>, tier: Tier, line: Line) -> bool {
    !waiter.is_fork() && line != Line::Helper && (tier == Tier::Frame || line == Line::Background)
}

/// Whether the waiter's own loop has a batch left, which it may run with no seat.
fn own_is_ready(waiter: &Waiter<'_>) -> bool {
    let is_ready = |state: State| state.is(Phase::Ready) && waiter.cx.may_run(state);
    matches!(waiter.target, Target::Job(key) if waiter.is_fork() && waiter.cx.core.slots.state_of(key).is_some_and(is_ready))
}

/// A job that an outside or idle thread needs but may not run must be run by a worker, and all of
/// those may be waiting for that very thread. So such a thread marks the job as stranded, and a
/// waiting worker that finds one among `all` that it needs returns it, to run it.
fn share_out_stranded(cx: Cx<'_>, all: &Needs<'_>) -> Option<Key> {
    let mut ready = all.unfinished().filter(|(_, state)| state.is(Phase::Ready));
    if cx.local.seat_kind == SeatKind::Worker {
        return ready
            .find(|(_, state)| state.has(Flags::STRANDED))
            .map(|(key, _)| key);
    }
    let strand = |&(key, state): &(Key, State)| {
        !cx.may_run(state)
            && state.route() != Route::Mail
            && cx.core.slots.get(key.index()).strand(key)
    };
    if ready.filter(strand).count() > 0 {
        handshake();
        cx.core.pool.rouse_all(Interest::Stranded);
    }
    None
}
