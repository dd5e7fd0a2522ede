//! The life of a thread of the pool.

use std::time::Duration;

use framewise_trace::format::SpanKind;

use super::Cx;
use super::spin::Spin;
use super::take::{Next, Tiers};
use crate::ThreadRole;
use crate::jobs::state::Tier;
use crate::pool::background::STARVED_AFTER;
use crate::pool::ready::Reach;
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

impl Cx<'_> {
    pub(crate) fn serve(self) {
        if self.local.seat_kind == SeatKind::Idle {
            return self.serve_at_idle_priority();
        }
        while let Rest::Over = self.rest() {
            if self.try_sit() {
                self.work();
            } else {
                self.core.stop_searching(1);
            }
        }
    }

    /// Runs items until there are none, or the seat is handed on. The thread starts out searching.
    #[inline(never)]
    fn work(self) {
        let core = self.core;
        let (mut searching, mut spin) = (true, Spin::default());
        loop {
            match self.take(Tiers::Both) {
                Some(Next::Run(item)) => {
                    if std::mem::take(&mut searching) {
                        core.stop_searching(FAN_OUT);
                        spin = Spin::default();
                    }
                    self.run(item);
                    self.run_streak(Tiers::Both, None);
                }
                Some(Next::HandOver(continuer)) => break self.hand_over(continuer),
                None if self.settle_before_idling() => {}
                None => {
                    searching = searching || core.try_start_searching();
                    if !(searching && spin.pause(core)) {
                        break self.vacate();
                    }
                }
            }
        }
        if searching {
            core.stop_searching(1);
        }
    }

    /// Returns whether that may have given this thread something to do.
    pub(super) fn settle_before_idling(self) -> bool {
        let had_finished = self.local.unsettled.finished.scope.get().is_some();
        self.settle();
        had_finished
    }

    fn has_work_for_a_spare(self) -> bool {
        let core = self.core;
        core.seats.vacancies(SeatKind::Worker) > 0
            && (core.has_ready(Tier::Frame, Reach::All)
                || (core.workers_may_start_background()
                    && core.has_ready(Tier::Background, Reach::All)))
    }

    /// Sleeps, with no seat, until there may be a seat and something to do with it.
    fn rest(self) -> Rest {
        let (core, me) = (self.core, self.local.index);
        core.slots.flush(&self.local.slots);
        loop {
            core.sleepers
                .prepare(me, Interests::of(Interest::Spare), None);
            let has_work = self.has_work_for_a_spare();
            if has_work || core.is_stopped() {
                if !core.sleepers.cancel(me) {
                    return Rest::Over;
                }
                if has_work {
                    core.start_searching();
                    return Rest::Over;
                }
                core.threads.count_gone();
                return self.leave_pool();
            }
            // A job that can continue may have been leaving its seat to this thread.
            core.fill_worker_seats();

            let watches_backlog = core.limits.idle_workers > 0 && core.background.backlog() > 0;
            let may_retire = self.local.role == ThreadRole::StandIn;
            let limit = watches_backlog
                .then_some(STARVED_AFTER / 4)
                .or(may_retire.then_some(RETIRE_AFTER));
            if self.sleep(limit) {
                return Rest::Over;
            }
            if may_retire && core.try_retire() {
                return self.leave_pool();
            }
        }
    }

    fn leave_pool(self) -> Rest {
        self.count_resting();
        // A wake-up may have been left to this thread.
        self.core.wake_for_all_ready(1);
        self.core.fill_worker_seats();
        Rest::ForGood
    }

    fn count_resting(self) {
        if self.core.threads.count_resting() {
            self.core.rouse_all(Interest::Quiet);
        }
    }

    /// Returns false if `limit` passed first.
    fn sleep(self, limit: Option<Duration>) -> bool {
        let (sleepers, me) = (&self.core.sleepers, self.local.index);
        self.count_resting();
        self.begin_span(SpanKind::Park);
        let roused = match limit {
            Some(limit) => sleepers.park_at_most(me, limit),
            None => (sleepers.park(me), true).1,
        };
        self.end_span(None);
        self.core.threads.count_busy();
        roused
    }

    /// G4. The thread keeps one seat for life, and never spins.
    fn serve_at_idle_priority(self) {
        let (core, me) = (self.core, self.local.index);
        assert!(self.try_sit(), "each idle worker has a seat");
        loop {
            while let Some(Next::Run(item)) = self.take(Tiers::BackgroundOnly) {
                self.run(item);
            }
            self.settle();
            core.sleepers
                .prepare(me, Interests::of(Interest::IdleWork), None);
            if core.has_ready(Tier::Background, Reach::All) {
                let _ = core.sleepers.cancel(me);
            } else if core.is_stopped() {
                let _ = core.sleepers.cancel(me);
                return self.count_resting();
            } else {
                self.sleep(None);
            }
        }
    }
}
