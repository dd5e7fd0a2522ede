//! Giving up a seat and getting one back (W3, W4).

use framewise_trace::format::{MarkKind, SpanKind};

use super::Cx;
use super::active::Active;
use super::spin::Spin;
use super::unwind::OnExit;
use crate::Priority;
use crate::pool::continuers::{Continuer, Line};
use crate::pool::seat::SeatKind;

impl Cx<'_> {
    /// Leaves the seat vacant, and offers it to whoever needs one.
    #[inline]
    pub(super) fn vacate(self) {
        self.settle();
        let Some(seat) = self.stand() else { return };
        self.core.seats.vacate(self.local.seat_kind, seat);
        if self.is_outside() {
            self.core.fill_helper_seats();
        } else {
            self.core.fill_worker_seats();
            self.core.wake_for_all_ready(1);
        }
    }

    pub(super) fn hand_over(self, continuer: Continuer) {
        self.settle();
        let seat = self
            .stand()
            .expect("only a seated thread takes a continuer");
        self.mark(MarkKind::SeatGiven(seat.index()));
        self.core.seat_continuer(continuer, seat);
    }

    /// Where this thread would wait to get its seat back. `None` if it can go on without one.
    pub(super) fn line(self) -> Option<Line> {
        match self.local.seat_kind {
            SeatKind::Idle => None,
            SeatKind::Helper => self
                .top()
                .filter(|top| !top.work.seat_optional)
                .map(|_| Line::Helper),
            SeatKind::Worker => {
                let is_background = |active: &Active| active.work.priority == Priority::Background;
                Some(if self.stack().all(is_background) {
                    Line::Background
                } else {
                    Line::Frame
                })
            }
        }
    }

    /// Counts the thread as aside. This comes before anyone can put it in `line`, whose server
    /// counts it back.
    pub(super) fn count_aside(self, line: Line) {
        match line {
            // With no helper seat to show it, a shutdown must still know of this job.
            Line::Helper => self.core.threads.count_busy(),
            _ => self.core.threads.count_aside(),
        }
    }

    /// Gives up the seat, to `continuer` if there is one, and the background place.
    pub(super) fn step_aside(self, continuer: Option<Continuer>) {
        if self.local.has_place.get() {
            self.core.background.step_aside();
            self.local.unsettled.place.set(true);
        }
        self.core.slots.flush(&self.local.slots);
        match continuer {
            Some(continuer) => self.hand_over(continuer),
            None => {
                self.seat_index()
                    .inspect(|&seat| self.mark(MarkKind::SeatGiven(seat)));
                self.vacate();
            }
        }
        if !self.is_outside() {
            self.core.ensure_stand_in();
        }
    }

    /// Sits down on the seat that the thread has been granted from `line`.
    pub(super) fn come_back(self, line: Line) {
        let seat = self
            .core
            .sleepers
            .pick_up_seat(self.local.index, &self.core.seats);
        let seat = seat.expect("a thread in line wakes only with a seat");
        self.mark(MarkKind::SeatTaken(seat.index()));
        self.sit(seat);
        if self.local.has_place.get() {
            // Background work under or above a frame job is not held back by T5.
            if line != Line::Background {
                self.core.background.force_place();
            }
            self.core.background.come_back();
            self.core.offer_background_place();
        }
    }

    /// For a thread that has stepped aside and can now continue.
    pub(super) fn wait_for_seat(self, line: Line) {
        let (core, me) = (self.core, self.local.index);
        core.sleepers.stand_in_line(me);
        core.join_line(me, line);
        if !core.sleepers.may_go_on(me) {
            self.begin_span(SpanKind::SeatWait);
            let mut spin = Spin::default();
            while !core.sleepers.may_go_on(me) && spin.pause(core) {}
            core.sleepers.park(me);
            self.end_span(None);
        }
        self.come_back(line);
    }

    fn block(self) -> Option<Line> {
        let line = self.line();
        match line {
            Some(line) => {
                self.count_aside(line);
                self.step_aside(None);
            }
            None if self.is_outside() => self.vacate(),
            None => self.settle(),
        }
        line
    }

    fn unblock(self, line: Option<Line>) {
        match line {
            Some(line) => self.wait_for_seat(line),
            None => _ = self.try_sit(),
        }
    }

    /// Runs `f` without a seat. `top` is the innermost job.
    pub(crate) fn blocking<R>(self, top: &Active, f: impl FnOnce() -> R) -> R {
        if top.blocked.replace(true) {
            return f();
        }
        top.offer_all_halves();
        self.begin_span(SpanKind::Blocking);
        let line = self.block();
        let _resume = OnExit(|| {
            self.end_span(None);
            self.unblock(line);
            top.blocked.set(false);
        });
        f()
    }

    /// Runs `f`, which may run items, with a seat if the thread can have one: a job inside
    /// `blocking` gets one back for the while, and an outside thread borrows a helper seat.
    #[inline]
    pub(crate) fn seated<R>(self, f: impl FnOnce() -> R) -> R {
        let top = self.top();
        let blocked = top.filter(|top| top.blocked.replace(false));
        if blocked.is_some() {
            self.unblock(self.line());
        } else if top.is_none() {
            self.try_sit();
        }
        let _restore = OnExit(|| match blocked {
            Some(top) => {
                self.block();
                top.blocked.set(true);
            }
            None if top.is_none() => self.leave_scheduler(),
            None => {}
        });
        f()
    }

    /// For an outside thread that returns to its own code.
    #[inline]
    pub(super) fn leave_scheduler(self) {
        self.vacate();
        if self.local.shutdown_due.take() {
            self.shut_down();
        }
    }
}
