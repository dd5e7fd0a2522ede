//! Knowing when no job is running or aside, and closing the pool at just that moment (J6).

use super::Pool;
use super::census::Crew;
use super::seat::SeatKind;
use super::sleepers::Interest;
use crate::jobs::route::Runner;
use crate::jobs::state::Tier;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::{handshake, handshake_after_rmw};

const CREW_BITS: u32 = 24;
const CLOSED: u64 = 1 << 63;

/// By crew: the pool's threads that are not asleep for lack of work, and the outside threads whose
/// jobs have stepped aside.
#[derive(Default)]
pub(super) struct Busy(AtomicU64);

fn one(crew: Crew) -> u64 {
    1 << (CREW_BITS * crew as u32)
}

impl Busy {
    /// Returns whether the pool is still open.
    pub(super) fn enter(&self, crew: Crew) -> bool {
        // Relaxed: being one word with the closing, it comes either before that or after.
        self.0.fetch_add(one(crew), Relaxed) & CLOSED == 0
    }

    /// Returns whether no thread is busy now. Ends with a handshake.
    pub(super) fn leave(&self, crew: Crew) -> bool {
        // SeqCst: releases the thread's work to `count`, and is the write of the handshake.
        let was_last = self.0.fetch_sub(one(crew), SeqCst) & !CLOSED == one(crew);
        handshake_after_rmw();
        was_last
    }

    fn count(&self) -> [usize; 2] {
        // Acquire: pairs with `leave`, so that what those threads queued is visible.
        let all = self.0.load(Acquire);
        Crew::ALL.map(|crew| (all / one(crew) % (1 << CREW_BITS)) as usize)
    }

    fn try_close(&self) -> bool {
        // Acquire: as in `count`.
        let close = |all| (all & !CLOSED == 0).then_some(CLOSED);
        self.0.fetch_update(Acquire, Relaxed, close).is_ok()
    }
}

impl Pool {
    /// For a thread of the pool that has started or woken. If this returns false, the pool has been
    /// closed, and the thread must end without taking a job.
    #[must_use]
    pub(crate) fn count_busy(&self, crew: Crew) -> bool {
        self.busy.enter(crew)
    }

    /// For a thread of the pool that sleeps or ends. The last to do so rouses a shutdown.
    pub(crate) fn count_resting(&self, crew: Crew) {
        if self.busy.leave(crew) {
            self.rouse_all(Interest::Quiet);
        }
    }

    fn held_helper_seats(&self) -> usize {
        self.limits.helper_seats - self.vacancies(SeatKind::Helper)
    }

    /// Whether no job is running, aside or ready. If so, no thread of the pool will run another:
    /// one that was just waking could otherwise start a job that needs the threads that have ended.
    /// The caller has no seat.
    pub(crate) fn close_if_quiet(&self) -> bool {
        let none_running = self.busy.count() == [0, 0] && self.held_helper_seats() == 0;
        // It shows what the last holders of those seats queued.
        handshake();
        none_running
            && !self.has_ready(Tier::Frame, Runner::Any)
            && !self.has_ready(Tier::Background, Runner::Any)
            && self.busy.try_close()
    }

    /// Whether there are unfinished jobs, and each is asleep in a wait, as of no one moment.
    pub(crate) fn only_waiters_remain(&self) -> bool {
        let in_jobs = self.busy.count().iter().sum::<usize>() + self.held_helper_seats();
        in_jobs > 0 && self.sleepers.count(Interest::InJob) == in_jobs
    }

    /// Whether every unfinished job is computing at idle priority, as of no one moment.
    pub(crate) fn only_idle_threads_remain(&self) -> bool {
        self.busy.count()[Crew::Ordinary as usize] + self.held_helper_seats() == 0
            && self.threads.census.now().aside(Crew::Idle) == 0
    }
}
