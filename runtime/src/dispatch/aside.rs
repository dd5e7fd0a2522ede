//! Giving up a seat and getting one back (W3, W4).
//!
//! A job that cannot go on keeps its thread and its stack, and steps aside: its seat goes to another
//! thread. When it can continue, it stands in line for a seat, ahead of new jobs.

use framewise_trace::format::{MarkKind, SpanKind};

use crate::context::{Active, Cx, Spin, with_current};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::overseer::Absence;
use crate::pool::seat::SeatKind;
use crate::unwind::OnExit;
use crate::{Priority, graph};

/// Leaves the seat vacant, and offers it to whoever needs one.
#[inline]
pub(crate) fn vacate(cx: Cx<'_>) {
    graph::settle(cx);
    if let Some(seat) = cx.stand() {
        cx.core.pool.vacate(cx.local.seat_kind, seat);
    }
}

/// Gives the seat to a job that can continue.
pub(crate) fn hand_over(cx: Cx<'_>, continuer: Continuer) {
    graph::settle(cx);
    let seat = cx.stand().expect("only a seated thread takes a continuer");
    cx.mark(MarkKind::SeatGiven(seat.index()));
    cx.core.pool.seat_continuer(continuer, seat);
}

/// Where this thread would wait to get its seat back. `None` if it can go on without one.
pub(crate) fn line(cx: Cx<'_>) -> Option<Line> {
    match cx.local.seat_kind {
        SeatKind::Idle => Some(Line::Idle),
        SeatKind::Helper => cx
            .work()
            .filter(|work| !work.seat_optional)
            .map(|_| Line::Helper),
        SeatKind::Worker => {
            let has_frame_job = cx.any_on_stack(|work| work.priority != Priority::Background);
            Some(if has_frame_job {
                Line::Frame
            } else {
                Line::Background
            })
        }
    }
}

/// Gives up the seat, to `continuer` if there is one, and the background place.
pub(crate) fn step_aside(cx: Cx<'_>, continuer: Option<Continuer>, absence: Absence) {
    if cx.local.has_place.get() {
        cx.core.pool.set_background_aside();
        cx.local.unsettled.place.set(true);
    }
    cx.core.slots.flush(&cx.local.slots);
    match continuer {
        Some(continuer) => hand_over(cx, continuer),
        None => {
            cx.seat_index()
                .inspect(|&seat| cx.mark(MarkKind::SeatGiven(seat)));
            vacate(cx);
        }
    }
    if !cx.is_outside() {
        let mut outermost = None;
        cx.any_on_stack(|work| (outermost = work.key, false).1);
        let (_, before) = cx.local.last_absence.replace((absence, outermost));
        (cx.core.pool).replace_thread(cx.crew(), absence, before != outermost);
    }
}

/// Sits down on the seat that the thread has been granted from `line`.
pub(crate) fn come_back(cx: Cx<'_>, line: Line) {
    let seat = cx.sit_as_granted();
    cx.mark(MarkKind::SeatTaken(
        seat.expect("a thread in line wakes only with a seat"),
    ));
    if !cx.is_outside() {
        (cx.core.pool).end_absence(cx.crew(), cx.local.last_absence.get().0);
    }
    if cx.local.has_place.get() {
        // Background work under or above a frame job is not held back by T5.
        if line != Line::Background {
            cx.core.pool.force_background_place();
        }
        cx.core.pool.bring_background_back();
    }
}

/// For a thread that has stepped aside and can now continue.
pub(crate) fn wait_for_seat(cx: Cx<'_>, line: Line) {
    let (core, me) = (cx.core, cx.local.index);
    core.pool.stand_in_line(me, line);
    if !core.pool.may_go_on(me) {
        cx.begin_span(SpanKind::SeatWait);
        let mut spin = Spin::default();
        while line != Line::Idle && !core.pool.may_go_on(me) && spin.pause(core) {}
        core.pool.park(me);
        cx.end_span(None);
    }
    come_back(cx, line);
}

/// Steps aside for a call that may sleep. Returns what to pass to `unblock`.
pub(crate) fn block(cx: Cx<'_>, absence: Absence) -> Option<Line> {
    let line = line(cx);
    match line {
        Some(line) => {
            cx.core.pool.count_aside(line);
            step_aside(cx, None, absence);
        }
        None => vacate(cx),
    }
    line
}

pub(crate) fn unblock(cx: Cx<'_>, line: Option<Line>) {
    match line {
        Some(line) => wait_for_seat(cx, line),
        None => _ = cx.try_sit(),
    }
}

/// A job that has no seat until this is dropped.
struct Unseated<'a> {
    top: &'a Active,
    line: Option<Line>,
}

impl<'a> Unseated<'a> {
    /// `top` is the innermost job. Returns `None` if it has given up its seat already.
    #[inline(never)]
    fn new(top: &'a Active, absence: Absence) -> Option<Self> {
        if top.blocked.replace(true) {
            return None;
        }
        graph::offer_all_halves(top.cx());
        top.cx().begin_span(SpanKind::Blocking);
        let line = block(top.cx(), absence);
        Some(Self { top, line })
    }
}

impl Drop for Unseated<'_> {
    fn drop(&mut self) {
        self.top.cx().end_span(None);
        unblock(self.top.cx(), self.line);
        self.top.blocked.set(false);
    }
}

/// Runs `f` without a seat. `top` is the innermost job.
pub(crate) fn blocking<R>(top: &Active, f: impl FnOnce() -> R) -> R {
    let _unseated = Unseated::new(top, Absence::Bounded);
    f()
}

/// Runs `f`, which may wait or take a seat, without the seat of a job of another scheduler (W8).
/// What `f` waits for may need that seat. And a thread that never holds one seat while it asks for
/// another cannot deadlock over them.
#[inline]
pub(crate) fn away_from_others<R>(cx: Cx<'_>, f: impl FnOnce() -> R) -> R {
    with_current(|job| {
        let foreign = job.filter(|job| !job.belongs_to(cx.core));
        let _away = foreign.and_then(|job| Unseated::new(job, Absence::OpenEnded));
        f()
    })
}

/// Runs `f`, which may run items, with a seat if the thread can have one: a job inside
/// `blocking` gets one back for the while, and an outside thread borrows a helper seat.
#[inline]
pub(crate) fn seated<R>(cx: Cx<'_>, f: impl FnOnce() -> R) -> R {
    away_from_others(
        cx,
        #[inline(always)]
        || seated_here(cx, f),
    )
}

#[inline(always)]
fn seated_here<R>(cx: Cx<'_>, f: impl FnOnce() -> R) -> R {
    cx.with_top(
        #[inline(always)]
        |top| {
            let blocked = top.filter(|top| top.blocked.replace(false));
            if blocked.is_some() {
                unblock(cx, line(cx));
            } else if top.is_none() {
                cx.try_sit();
            }
            let _restore = OnExit(
                #[inline(always)]
                || match blocked {
                    Some(top) => {
                        block(cx, Absence::Bounded);
                        top.blocked.set(true);
                    }
                    None if top.is_none() => leave_scheduler(cx),
                    None => {}
                },
            );
            f()
        },
    )
}

/// For an outside thread that returns to its own code.
#[inline]
pub(crate) fn leave_scheduler(cx: Cx<'_>) {
    vacate(cx);
    if let Some(due) = cx.local.on_leaving.take() {
        due(cx);
    }
}
