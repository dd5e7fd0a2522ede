//! Who is woken when work appears (T7).
//!
//! No ready item is left with everyone asleep, because:
//!
//! 1. Whoever queues an item, vacates a seat or frees a background place passes a handshake and
//!    then calls in here. A thread about to sleep does the reverse (see `sleepers`).
//! 2. The waker may leave the item to a worker that is searching. But a worker that stops
//!    searching, for whatever reason, passes a handshake and then wakes for all that is ready.
//! 3. With no spare thread or no vacant seat, every waiter that would step aside for the item is
//!    roused. Each other thread is running, and looks again when its item ends.
//! 4. Of the outside threads that would take it only one is roused, and only for a vacant helper
//!    seat, or hundreds would wake for each item. That one sits down if it can, whatever it does
//!    next, and whoever leaves a helper seat rouses the next.

use super::Pool;
use super::seat::SeatKind;
use super::sleepers::{Interest, Interests, Roused};
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::jobs::watchers::Watchers;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::handshake_after_rmw;

/// How many searchers a thread makes sure of when there is more than one item. Each that finds
/// work does the same, so a burst wakes workers as a tree and no waker pays for them all.
pub(crate) const FAN_OUT: i32 = 2;

impl Interest {
    #[inline]
    fn in_work_of(tier: Tier) -> Interest {
        match tier {
            Tier::Frame => Interest::FrameWork,
            Tier::Background => Interest::BackgroundWork,
        }
    }
}

impl Pool {
    /// Whether a worker may be about to begin a frame job. One that has taken a job wakes the next
    /// before it begins, and the OS often pauses it there. Relaxed: the answer is stale at once anyway.
    pub(crate) fn has_idle_worker(&self) -> bool {
        let is_searching = self.searching.load(Relaxed) > 0 || self.waking.load(Relaxed) > 0;
        self.has_workers() && (is_searching || self.vacancies(SeatKind::Worker) > 0)
    }

    /// Sees to it that `wanted` threads are looking for items of `tier`, if that many can.
    #[inline(always)]
    pub(crate) fn wake_for(&self, tier: Tier, wanted: i32) {
        if self.may_wake_for(tier) {
            self.wake_sleepers_for(tier, wanted);
        }
    }

    #[inline(always)]
    fn may_wake_for(&self, tier: Tier) -> bool {
        self.sleepers.any(Interest::Spare)
            || self.sleepers.any(Interest::in_work_of(tier))
            || (tier == Tier::Background && self.sleepers.any(Interest::IdleWork))
    }

    fn wake_sleepers_for(&self, tier: Tier, wanted: i32) {
        if tier == Tier::Background {
            self.wake_idle_thread();
        }
        let workers_may = tier == Tier::Frame || self.workers_may_start_background();
        let wants_work = Interest::in_work_of(tier);
        if (workers_may && self.ensure_searchers(wanted)) || !self.sleepers.any(wants_work) {
            return;
        }
        if self.sleepers.any(Interest::Continuers) {
            let keeps_a_seat = Interests::of(wants_work).and(Interest::Continuers, true);
            self.sleepers
                .indices()
                .for_each(|index| _ = self.rouse(index, keeps_a_seat));
        }
        if self.seats.vacancies(SeatKind::Helper) > 0 {
            self.rouse_taker(tier);
        }
    }

    pub(super) fn wake_idle_thread(&self) {
        if self.sleepers.any(Interest::IdleWork) && self.seats.vacancies(SeatKind::Idle) > 0 {
            self.rouse_one(Interest::IdleWork);
        }
    }

    fn rouse_taker(&self, tier: Tier) -> bool {
        let taker = Interests::of(Interest::in_work_of(tier)).and(Interest::Taker, true);
        self.sleepers
            .indices()
            .any(|index| self.rouse(index, taker))
    }

    /// Step 4 of the argument above, for a helper seat that has been left vacant.
    #[inline]
    pub(super) fn offer_helper_seat(&self) {
        let has_use_for_it = |tier| {
            self.sleepers.any(Interest::in_work_of(tier))
                && self.has_ready(tier, self.runner(SeatKind::Helper))
                && self.rouse_taker(tier)
        };
        let _ = self.rouse_one(Interest::HelperSeat)
            || has_use_for_it(Tier::Frame)
            || has_use_for_it(Tier::Background);
        self.rouse_all(Interest::Quiet);
    }

    /// Returns whether `wanted` workers are now searching.
    pub(super) fn ensure_searchers(&self, wanted: i32) -> bool {
        // Relaxed: the caller has passed a handshake, as each searcher does when it stops.
        let searching = self.searching.load(Relaxed);
        (searching..wanted)
            .all(|_| self.seats.vacancies(SeatKind::Worker) > 0 && self.rouse_one(Interest::Spare))
    }

    /// Wakes threads for whatever is ready. The caller has passed a handshake.
    pub(crate) fn wake_for_all_ready(&self, wanted: i32) {
        for tier in [Tier::Frame, Tier::Background] {
            if self.may_wake_for(tier) && self.has_ready(tier, Runner::Any) {
                self.wake_sleepers_for(tier, wanted);
            }
        }
    }

    /// Counts the caller as searching, unless enough workers are. Spinners beyond the cores would
    /// only take time from those with work.
    pub(crate) fn try_start_searching(&self) -> bool {
        // Relaxed: too low a count only costs a wake-up.
        self.searching
            .fetch_update(Relaxed, Relaxed, |n| (n < self.spinners).then_some(n + 1))
            .is_ok()
    }

    pub(crate) fn start_searching(&self) {
        // Relaxed: too low a count only costs a wake-up.
        self.searching.fetch_add(1, Relaxed);
    }

    /// Step 2 of the argument above.
    pub(crate) fn stop_searching(&self, wanted: i32) {
        // SeqCst: the write of the handshake.
        self.searching.fetch_sub(1, SeqCst);
        handshake_after_rmw();
        self.wake_for_all_ready(wanted);
    }

    pub(crate) fn anyone_searching(&self) -> bool {
        // Relaxed: only a guess at what sharing work would cost.
        self.searching.load(Relaxed) > 0
    }

    pub(super) fn rouse(&self, index: u32, interests: Interests) -> bool {
        match self.sleepers.rouse(index, interests) {
            None => return false,
            Some(Roused::NeedsSeat(line)) => self.join_line(index, line),
            Some(Roused::Awake) => {
                // It is counted only once it is sure to search, so the count is never falsely high.
                if interests == Interests::of(Interest::Spare) {
                    self.start_searching();
                }
                // Relaxed: see `has_idle_worker`.
                self.waking.fetch_add(1, Relaxed);
                self.sleepers.unpark(index);
                self.waking.fetch_sub(1, Relaxed);
            }
        }
        true
    }

    /// Rouses thread `index`, if it is asleep in a wait.
    pub(super) fn rouse_waiter(&self, index: u32) {
        self.rouse(index, Interests::of(Interest::Jobs));
    }

    /// Low indices go first, so that stand-ins stay asleep and can retire.
    fn rouse_one(&self, interest: Interest) -> bool {
        self.sleepers.any(interest)
            && self
                .sleepers
                .indices()
                .any(|index| self.rouse(index, Interests::of(interest)))
    }

    #[inline]
    pub(crate) fn rouse_all(&self, interest: Interest) {
        if self.sleepers.any(interest) {
            self.rouse_all_but(interest, None);
        }
    }

    pub(crate) fn rouse_all_but(&self, interest: Interest, caller: Option<u32>) {
        for index in self
            .sleepers
            .indices()
            .filter(|&index| Some(index) != caller)
        {
            self.rouse(index, Interests::of(interest));
        }
    }

    #[cold]
    pub(crate) fn rouse_watchers(&self, watchers: &Watchers) {
        let bits = watchers.take();
        for index in self
            .sleepers
            .indices()
            .filter(|index| bits >> (index % 64) & 1 == 1)
        {
            self.rouse(index, Interests::of(Interest::Jobs));
        }
    }
}
