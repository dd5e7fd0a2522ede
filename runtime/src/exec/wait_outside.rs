//! An outside thread that takes items like any worker while it waits (W1, G1, J2).

use framewise_trace::format::{SpanKind, WaitCall};

use super::Cx;
use super::needs::{Follow, Search};
use super::spin::Spin;
use super::take::{Next, Tiers};
use crate::Priority;
use crate::jobs::state::{State, Tier};
use crate::jobs::store::FreeSlot;
use crate::pool::obligations::Target;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::handshake;

/// Making room goes on for this many microseconds, so that the next jobs find slots too.
const MAKE_ROOM_FOR: u64 = 20;

impl<'a> Cx<'a> {
    /// G1: the tiers that an outside thread takes from while it waits for work of `priority`.
    fn tiers_while_awaiting(self, priority: Priority) -> Tiers {
        let guarded =
            self.core.guard_is_on() && self.core.has_workers() && Tier::of(priority) == Tier::Frame;
        if guarded {
            Tiers::FrameOnly
        } else {
            Tiers::Both
        }
    }

    /// Uses a helper seat for one thing, if there is a seat and something to use it for.
    pub(super) fn help(self, tiers: Tiers) -> bool {
        match self.try_sit().then(|| self.take(tiers)).flatten() {
            Some(Next::Run(item)) => self.run(item),
            Some(Next::HandOver(continuer)) => self.hand_over(continuer),
            None => return self.settle_before_idling(),
        }
        true
    }

    pub(super) fn wait_as_taker(self, target: Target, call: WaitCall, priority: Priority) {
        let core = self.core;
        let is_needed_background =
            |state: State| state.tier() == Tier::Background && self.may_run_job(state);
        // Made only when the thread would otherwise sleep: an ordinary frame never pays for it.
        let mut needs: Option<Search<'a>> = None;
        let mut background_awaited = None;
        let mut spin = Spin::default();
        while !self.has_reached(target) {
            let tiers = (call != WaitCall::Wait || !core.has_workers())
                .then(|| self.tiers_while_awaiting(priority));
            let guarded = tiers == Some(Tiers::FrameOnly);
            if let Some(tiers) = tiers
                && self.help(tiers)
            {
                self.run_streak(tiers, Some(target));
                spin = Spin::default();
            } else if let Some(needs) = needs
                .as_mut()
                .filter(|_| guarded && self.seat_index().is_some())
                && let Some(item) = needs.claim(self, is_needed_background)
            {
                self.run(item);
            } else if !spin.pause(core) {
                if guarded || core.limits.idle_workers > 0 {
                    let needs = needs.get_or_insert_with(|| self.search(target));
                    needs.discover(self, Follow::Forks);
                    background_awaited =
                        background_awaited.or_else(|| self.await_background_in(needs));
                }

                let mut needs = needs.as_mut();
                self.sleep_as_taker(tiers, Interests::of(Interest::Jobs), |can_sit| {
                    self.watch_end(target);
                    needs.as_ref().inspect(|needs| {
                        needs.watch(self, |state| state.tier() == Tier::Background)
                    });
                    handshake();
                    self.has_reached(target)
                        || (tiers.is_none() && !core.has_workers())
                        || needs.as_mut().is_some_and(|needs| {
                            (guarded && can_sit && needs.any_ready(self, is_needed_background))
                                || needs.discover(self, Follow::Forks)
                        })
                });
                spin = Spin::default();
            }
        }
        self.leave_scheduler();
    }

    /// Gives up the seat, and sleeps until there may be an item of `tiers` and a seat to run it on,
    /// or until roused for `interests`. `goes_on` is the last look; it is told if a seat is vacant.
    pub(super) fn sleep_as_taker(
        self,
        tiers: Option<Tiers>,
        interests: Interests,
        goes_on: impl FnOnce(bool) -> bool,
    ) {
        let (core, me) = (self.core, self.local.index);
        let had_seat = self.seat_index().is_some();
        self.vacate();
        let interests = interests
            .and(Interest::HelperSeat, tiers.is_some() && !had_seat)
            .and(Interest::FrameWork, tiers.is_some() && had_seat)
            .and(
                Interest::BackgroundWork,
                tiers == Some(Tiers::Both) && had_seat,
            );
        core.sleepers.prepare(me, interests, None);
        // A thread that had the seat listens for work, and one that lacked it listens for the seat.
        // If the other half has changed meanwhile, it goes round again to listen for the right one.
        let is_vacant = core.seats.vacancies(SeatKind::Helper) > 0;
        let has_work = |tiers| {
            core.has_ready(Tier::Frame, self.reach())
                || (tiers == Tiers::Both && core.has_ready(Tier::Background, self.reach()))
        };
        // `goes_on` comes last: a shutdown must not see an item there, and then miss it here
        // because another thread took it. Nobody would rouse it.
        if tiers.is_some_and(|tiers| if had_seat { has_work(tiers) } else { is_vacant })
            || goes_on(had_seat)
        {
            let _ = core.sleepers.cancel(me);
        } else {
            self.park();
        }
    }

    /// J2: runs items until a ring slot is free. Gives up when there is nothing that it may run.
    pub(super) fn make_room(self) -> Option<FreeSlot> {
        let (core, tiers) = (self.core, self.tiers_while_awaiting(Priority::Normal));
        if !self.try_sit() {
            return None;
        }
        self.begin_span(SpanKind::MakeRoom);
        let start = core.recorder.now();
        let mut free = None;
        while free.is_none() && self.help(tiers) {
            free = core.slots.take_from_ring(&self.local.slots);
        }
        let is_brief =
            || core.recorder.now().wrapping_sub(start) < MAKE_ROOM_FOR * core.limits.microsecond;
        while free.is_some() && core.slots.is_cached() && is_brief() && self.help(tiers) {}
        self.end_span(None);
        self.leave_scheduler();
        free.or_else(|| core.slots.take_from_ring(&self.local.slots))
    }
}
