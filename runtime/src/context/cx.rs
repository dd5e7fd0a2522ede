//! A scheduler as one thread sees it: that thread's seat, and its part of the trace.

use std::cell::Ref;

use framewise_trace::format::{JobId, MarkKind, SpanKind};

use super::core::Core;
use super::local::Local;
use crate::jobs::route::Runner;
use crate::jobs::state::State;
use crate::jobs::state::Tier;
use crate::pool::census::Crew;
use crate::pool::obligations::Obligations;
use crate::pool::seat::{HeldSeat, SeatKind};
use crate::recorder::Ticks;

/// Only this layer makes one, so `local` is always the calling thread's own for `core`.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'a> {
    pub(crate) core: &'a Core,
    pub(crate) local: &'a Local,
    _paired: (),
}

impl<'a> Cx<'a> {
    #[inline(always)]
    pub(super) fn new(core: &'a Core, local: &'a Local) -> Self {
        Self {
            core,
            local,
            _paired: (),
        }
    }

    #[inline]
    pub(crate) fn seat(self) -> Ref<'a, Option<HeldSeat<'a>>> {
        self.local.seat.borrow()
    }

    #[inline]
    pub(crate) fn seat_index(self) -> Option<u16> {
        self.seat().as_ref().map(HeldSeat::index)
    }

    /// Counts an item in the seat's debt. Returns the seat, and its debt before.
    #[inline(always)]
    pub(crate) fn charge_seat(self, tier: Tier) -> (Option<u16>, u8) {
        // SAFETY: the reference ends with this function, which neither takes nor leaves a seat.
        match unsafe { self.local.seat.try_borrow_unguarded() } {
            Ok(Some(seat)) => (Some(seat.index()), seat.charge(tier)),
            _ => (None, 0),
        }
    }

    /// `seat` is one of this scheduler's.
    #[inline]
    fn sit(self, seat: HeldSeat<'a>) {
        self.local.last_seat.set(seat.index());
        // SAFETY: the seat is read back only by `seat` and `stand`, which lend it for no longer
        // than a `Cx` borrows the core that owns it. Dropping one touches nothing.
        let seat = unsafe { std::mem::transmute::<HeldSeat<'a>, HeldSeat<'static>>(seat) };
        self.local.seat.replace(Some(seat));
    }

    #[inline]
    pub(crate) fn stand(self) -> Option<HeldSeat<'a>> {
        self.local.seat.take()
    }

    /// Returns whether the thread has a seat now.
    #[inline(always)]
    pub(crate) fn try_sit(self) -> bool {
        self.seat().is_some() || self.take_seat()
    }

    fn take_seat(self) -> bool {
        self.core
            .pool
            .take_seat(self.local.seat_kind, self.local.last_seat.get())
            .map(|seat| self.sit(seat))
            .is_some()
    }

    /// Sits down on the seat that the thread was granted while it slept, if any. Returns its index.
    pub(crate) fn sit_as_granted(self) -> Option<u16> {
        let seat = self.core.pool.pick_up_seat(self.local.index)?;
        let index = seat.index();
        self.sit(seat);
        Some(index)
    }

    pub(crate) fn crew(self) -> Crew {
        Crew::of(self.local.seat_kind)
    }

    #[inline]
    pub(crate) fn is_outside(self) -> bool {
        self.local.seat_kind == SeatKind::Helper
    }

    #[inline(always)]
    pub(crate) fn runner(self) -> Runner {
        self.core.pool.runner(self.local.seat_kind)
    }

    /// Whether this kind of thread may run a job in `state` at all.
    #[inline]
    pub(crate) fn may_run(self, state: State) -> bool {
        // Most jobs are for anyone but an idle worker, whatever has become of the workers.
        let is_for_most = Runner::Outside.may_run(state.route(), state.tier());
        (is_for_most && self.local.seat_kind != SeatKind::Idle)
            || self.runner().may_run(state.route(), state.tier())
    }

    /// What the jobs on this thread's stack cannot finish without.
    #[inline]
    pub(crate) fn obligations(self) -> &'a Obligations {
        self.core.pool.obligations(self.local.index)
    }

    /// The time, if it is being recorded. Unlike `now`, it lets earlier times be recorded afterwards.
    #[inline]
    pub(crate) fn recorded_time(self) -> Ticks {
        if self.local.log.is_some() {
            self.core.recorder.now()
        } else {
            0
        }
    }

    #[inline(always)]
    pub(crate) fn now(self) -> Ticks {
        match &self.local.log {
            Some(log) => log.now(),
            None => self.core.recorder.now(),
        }
    }

    pub(crate) fn mark(self, kind: MarkKind) {
        if let Some(log) = &self.local.log {
            log.mark(kind, log.now());
        }
    }

    pub(crate) fn begin_span(self, kind: SpanKind) {
        if let Some(log) = &self.local.log {
            self.local.time_is_fresh.set(false);
            log.begin_span(kind, log.now());
        }
    }

    pub(crate) fn end_span(self, ended_by: Option<JobId>) {
        if let Some(log) = &self.local.log {
            self.local.time_is_fresh.set(false);
            log.end_span(log.now(), ended_by);
        }
    }
}
