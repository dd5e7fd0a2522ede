//! How a selective waiter sleeps when it has nothing to run, and what becomes of its seat (W3).

use std::time::Duration;

use super::cycles::{is_in_cycle, may_break_cycles};
use super::mail::{is_ready_mail, needs_own_mail, needs_through_owners, rouse_owners};
use super::needs::{Follow, Needs, watch_end};
use super::park::park;
use super::selective::Waiter;
use crate::context::with_current;
use crate::jobs::key::Key;
use crate::jobs::route::Runner;
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::pool::continuers::Line;
use crate::pool::obligations::Target;
use crate::pool::overseer::{Absence, LONG_PATIENCE, SHORT_PATIENCE};
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::handshake;
use crate::{dispatch, graph};

/// How long a waiter keeps its seat from work that it does not yield to. No wait keeps it for good:
/// a job that it needs may be waiting for that work unseen, in `blocking` or in another scheduler.
fn patience(absence: Absence) -> Duration {
    match absence {
        Absence::OpenEnded => SHORT_PATIENCE,
        Absence::Bounded => LONG_PATIENCE,
    }
}

/// What a sleeping waiter does about a seat.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seating {
    /// It gives its seat up, and is put in this line when it is roused.
    Aside(Line),
    /// Nobody has a use for its seat yet. It must be roused when somebody has, to step aside then.
    Kept(Line),
    /// An outside thread in its own `join` or loop, which can go on with no seat (J7).
    Optional,
}

/// Sleeps until the wait is over or has something to do, unless that is so already. Returns a job
/// that the waiter should run for a thread that may not.
pub(super) fn sleep_published(waiter: &Waiter<'_>, needs: &mut Needs<'_>) -> Option<Key> {
    let cx = waiter.cx;
    let (pool, me) = (&cx.core.pool, cx.local.index);
    let seating = match dispatch::line(cx) {
        Some(line) if steps_aside(waiter, line) => Seating::Aside(line),
        Some(line) => Seating::Kept(line),
        None => Seating::Optional,
    };
    let aside = match seating {
        Seating::Aside(line) => Some(line),
        _ => None,
    };
    if seating == Seating::Optional {
        dispatch::vacate(cx);
    }
    let may_run = |state| waiter.may_run(state);
    let wants_seat = seating == Seating::Optional && needs.any_ready(may_run);
    let can_break_cycle = may_break_cycles(waiter, needs);

    // Announce the sleep. From here on, whoever brings about a reason to go on rouses this thread.
    let interests = interests_in_seat(waiter, seating)
        .and(Interest::HelperSeat, wants_seat)
        .and(
            Interest::Stranded,
            // It and the owner would otherwise rouse each other without end.
            cx.local.seat_kind == SeatKind::Worker
                && !waiter.is_too_deep
                && !is_in_owners_way(waiter),
        )
        .and(Interest::InJob, seating != Seating::Optional)
        .and(
            Interest::Fallible,
            frees_a_thread_by_failing(waiter, seating),
        )
        .and(Interest::Cycles, can_break_cycle);
    aside.inspect(|&line| pool.count_aside(line));
    pool.prepare_to_sleep(me, interests, aside);
    watch_end(cx, waiter.target);
    match waiter.is_too_deep {
        true => needs.watch_signals(),
        false => needs.watch(|_| true),
    }
    handshake();

    // Look once more for each reason, as it may have come about just before the announcement.
    let all = Needs::all_of(cx, waiter.target);
    let stranded = share_out_stranded(waiter, &all).filter(|_| !waiter.is_too_deep);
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
        || (!waiter.is_too_deep && needs.discover(Follow::Forks))
        // Somebody has found a use for its seat.
        || matches!(seating, Seating::Kept(line) if steps_aside(waiter, line));

    // If another thread has roused this one meanwhile, it may have put it in line too. Then the
    // only way on is to give up the seat and be granted one, though parking will not take long.
    if goes_on && pool.cancel_sleep(me) {
        aside.inspect(|&line| pool.count_back(line));
        return stranded;
    }
    aside.inspect(|_| dispatch::step_aside(cx, None, waiter.absence));
    park_in(waiter, seating);
    aside.inspect(|&line| dispatch::come_back(cx, line));
    if wants_seat {
        // It may be the one thread that was roused for the seat, and so must pass that on.
        cx.try_sit();
    }
    stranded
}

/// Parks, with an eye on the clock if the waiter may be in the way of what it waits for.
fn park_in(waiter: &Waiter<'_>, seating: Seating) {
    let (cx, target) = (waiter.cx, Some(waiter.target));
    match seating {
        Seating::Kept(line)
            if line != Line::Helper && !yields_to(waiter, Tier::Background, line) =>
        {
            // It looks again after the shorter time, since it may have come to need a signal.
            let limit = match waiter.kept_seat_for.get() < SHORT_PATIENCE {
                true => SHORT_PATIENCE,
                false => LONG_PATIENCE,
            };
            let mut loses_patience = |slept| {
                waiter.kept_seat_for.update(|longest| longest.max(slept));
                slept >= limit
            };
            park(cx, target, Some(&mut loses_patience));
        }
        Seating::Aside(Line::Helper) | Seating::Optional if needs_rescue(waiter) => {
            let mut seeks_rescue = |slept| {
                waiter.rescue.consider(cx, slept, waiter.is_too_deep);
                false
            };
            park(cx, target, Some(&mut seeks_rescue));
        }
        _ => park(cx, target, None),
    }
}

fn needs_rescue(waiter: &Waiter<'_>) -> bool {
    let is_in_a_job = || with_current(|job| job.is_some());
    waiter.absence == Absence::OpenEnded && !waiter.cx.core.pool.has_workers() && is_in_a_job()
}

fn frees_a_thread_by_failing(waiter: &Waiter<'_>, seating: Seating) -> bool {
    let is_lacking = match seating {
        Seating::Aside(Line::Frame | Line::Background) => true,
        Seating::Aside(Line::Helper) | Seating::Optional => needs_rescue(waiter),
        _ => false,
    };
    is_lacking && waiter.can_fail() && waiter.absence == Absence::OpenEnded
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
    let pool = &waiter.cx.core.pool;
    let has_continuer = match line {
        Line::Helper => return !waiter.is_fork() || pool.has_continuer(line),
        Line::Idle => pool.has_continuer(line),
        Line::Frame | Line::Background => {
            let frees_a_place = waiter.cx.local.has_place.get() || pool.has_background_place();
            pool.has_continuer(Line::Frame)
                || (pool.has_continuer(Line::Background) && frees_a_place)
        }
    };
    let has_work = |tier| yields_to(waiter, tier, line) && pool.has_ready(tier, Runner::Any);
    has_continuer || has_work(Tier::Frame) || has_work(Tier::Background)
}

/// A job yields to new work of its own tier or above. A `join` or a loop does not: the rest of it is
/// running elsewhere and will soon be done, and a new job could keep the seat far longer. Either
/// yields to anything if that may be what it is waiting for.
fn yields_to(waiter: &Waiter<'_>, tier: Tier, line: Line) -> bool {
    let may_need_it = waiter.is_too_deep
        || waiter.kept_seat_for.get() >= patience(waiter.absence)
        || is_in_owners_way(waiter);
    match (line, tier) {
        (Line::Helper, _) | (Line::Idle, Tier::Frame) => false,
        (Line::Frame, Tier::Background) => may_need_it,
        _ => may_need_it || !waiter.is_fork(),
    }
}

fn is_in_owners_way(waiter: &Waiter<'_>) -> bool {
    waiter.makes_way_for_owner.get() && waiter.absence == Absence::OpenEnded
}

/// Whether the waiter's own loop has a batch left, which it may run with no seat.
fn own_is_ready(waiter: &Waiter<'_>) -> bool {
    let is_ready = |state: State| state.is(Phase::Ready) && waiter.cx.may_run(state);
    matches!(waiter.target, Target::Job(key) if waiter.is_fork() && waiter.cx.core.slots.state_of(key).is_some_and(is_ready))
}

/// A job that an outside or idle thread needs but may not run must be run by a worker, and all of
/// those may be waiting for that very thread. So such a thread marks the job as stranded, and a
/// waiting worker that finds one among `all` that it needs returns it, to run it.
///
/// One that only keeps an owner from mail that the worker needs may come to wait for the worker's own
/// job, and so must not run on top of that. The worker gives up its seat for it instead.
fn share_out_stranded(waiter: &Waiter<'_>, all: &Needs<'_>) -> Option<Key> {
    let cx = waiter.cx;
    if cx.local.seat_kind == SeatKind::Worker {
        let is_stranded =
            |(_, state): &(Key, State)| state.is(Phase::Ready) && state.has(Flags::STRANDED);
        let find = |needs: &Needs<'_>| needs.unfinished().find(is_stranded).map(|(key, _)| key);
        let needs_mail = all.unfinished().any(|job| is_ready_mail(&job));
        if needs_mail && find(&needs_through_owners(cx, waiter.target)).is_some() {
            waiter.makes_way_for_owner.set(true);
        }
        return find(all);
    }
    all.strand();
    None
}
