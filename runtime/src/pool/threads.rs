//! Deciding when a thread of the pool starts or retires, and joining them all (W5).

use std::ops::DerefMut;
use std::sync::{PoisonError, Weak, mpsc};

use super::Pool;
use super::census::{Census, Count, Crew};
use super::start::{Duty, Started, ThreadBody, ThreadConfig};
use crate::os::{self, Cores, Urgency};
use crate::sync::{Mutex, thread};
use crate::{BuildError, lock};

pub(super) struct Threads {
    pub(super) config: ThreadConfig,
    pub(super) body: Weak<dyn ThreadBody>,
    pub(super) census: Census,
    /// By crew, so that no ordinary thread waits for a lock that an idle one holds.
    rosters: [Mutex<Roster>; 2],
    /// By crew: the cores that its workers were pinned to.
    pub(super) cores: [lock::Mutex<Cores>; 2],
}

#[derive(Default)]
struct Roster {
    live: Vec<Started>,
    retired: Vec<Started>,
    stand_ins_started: usize,
}

impl Roster {
    /// Moves the calling thread to the retired, if it is listed yet and `may_retire`.
    fn retire_caller(&mut self, may_retire: impl FnOnce() -> bool) -> bool {
        let at = self.live.iter().position(Started::is_caller);
        let retiring = at.filter(|_| may_retire());
        self.retired
            .extend(retiring.map(|at| self.live.swap_remove(at)));
        retiring.is_some()
    }
}

impl Threads {
    pub(super) fn new(config: ThreadConfig, body: Weak<dyn ThreadBody>, census: Census) -> Self {
        Self {
            config,
            body,
            census,
            rosters: Crew::ALL.map(|_| Mutex::new(Roster::default())),
            cores: Default::default(),
        }
    }

    fn roster(&self, crew: Crew) -> impl DerefMut<Target = Roster> {
        (self.rosters[crew as usize].lock()).unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `thread` joined at the shutdown.
    pub(super) fn enlist(&self, crew: Crew, thread: Started) {
        self.roster(crew).live.push(thread);
    }

    /// For a thread that is in no census, and is about to end.
    pub(super) fn retire_extra(&self) {
        self.roster(Crew::Ordinary).retire_caller(|| true);
    }

    /// Returns the number of the next stand-in. A retired thread is no longer counted before it has
    /// ended, so each new one first waits for one of those.
    pub(super) fn make_way(&self, crew: Crew) -> usize {
        let (retired, number) = {
            let mut roster = self.roster(crew);
            roster.stand_ins_started += 1;
            (roster.retired.pop(), roster.stand_ins_started - 1)
        };
        retired.into_iter().for_each(Started::join);
        number
    }
}

impl Pool {
    fn seats_of(&self, crew: Crew) -> usize {
        match crew {
            Crew::Ordinary => self.limits.workers,
            Crew::Idle => self.limits.idle_workers,
        }
    }

    /// Starts the workers and idle workers, and waits until each is set up.
    pub(crate) fn start_threads(&self) -> Result<(), BuildError> {
        let (report, reports) = mpsc::channel();
        for crew in Crew::ALL {
            for index in 0..self.seats_of(crew) {
                let worker = self.start_thread(Duty::Worker(crew, report.clone()), index)?;
                self.threads.enlist(crew, worker);
            }
        }
        drop(report);
        // Loom cannot see a wait on std's channel, and has no hooks or priorities to fail.
        if cfg!(loom) {
            return Ok(());
        }
        reports.into_iter().collect::<Result<(), _>>()?;
        // Only now: a hook may start threads, which would inherit it, and on busy cores an idle
        // thread could take seconds to report.
        (self.threads.roster(Crew::Idle).live.iter()).try_for_each(Started::lower_priority)
    }

    /// The threads that count against `max_threads`.
    pub(super) fn capped_threads(&self, count: Count) -> usize {
        count.threads(Crew::Ordinary) + self.idle_stand_ins(count)
    }

    pub(super) fn idle_stand_ins(&self, count: Count) -> usize {
        (count.threads(Crew::Idle)).saturating_sub(self.limits.idle_workers)
    }

    /// Whether threads are left from a time when the cap was raised.
    pub(crate) fn is_past_cap(&self) -> bool {
        let allowed = self.limits.max_threads + self.overseer.extra_threads();
        self.capped_threads(self.threads.census.now()) > allowed
    }

    pub(super) fn may_add_stand_in(&self, crew: Crew, count: Count) -> bool {
        self.capped_threads(count) < self.limits.max_threads + self.overseer.extra_threads()
            && (crew == Crew::Ordinary
                || self.idle_stand_ins(count) < self.spare_background_threads())
    }

    /// Starts a stand-in, if a seat has no thread and the limits allow one. Returns false if the
    /// OS refused it.
    pub(super) fn ensure_stand_in(&self, crew: Crew) -> bool {
        let is_wanted = |count: Count| {
            count.available(crew) < self.seats_of(crew) && self.may_add_stand_in(crew, count)
        };
        if self.threads.census.add_if(crew, is_wanted).is_err() {
            return true;
        }
        let first = match crew {
            Crew::Ordinary => 0,
            // They have the idle workers' role, and so are numbered after those.
            Crew::Idle => self.limits.idle_workers,
        };
        match self.start_thread(Duty::StandIn(crew), first + self.threads.make_way(crew)) {
            Ok(stand_in) => {
                if crew == Crew::Idle {
                    // This has worked for the idle workers, or the build would have failed.
                    let _ = stand_in.lower_priority();
                }
                self.threads.enlist(crew, stand_in);
                true
            }
            Err(error) => {
                self.threads.census.remove(crew);
                self.overseer.report_refusal(&error);
                false
            }
        }
    }

    /// Whether every seat of `crew` would have a thread without one of them.
    pub(crate) fn has_spare_thread(&self, crew: Crew) -> bool {
        self.threads.census.now().available(crew) > self.seats_of(crew)
    }

    /// Takes the calling stand-in out of the pool, if every seat has a thread without it.
    pub(crate) fn try_retire(&self, crew: Crew) -> bool {
        let is_spare = || self.threads.census.remove_spare(crew, self.seats_of(crew));
        self.threads.roster(crew).retire_caller(is_spare)
    }

    /// For a thread that leaves at shutdown.
    pub(crate) fn count_gone(&self, crew: Crew) {
        self.threads.census.remove(crew);
    }

    /// Gives the idle threads an ordinary priority, so that busy cores cannot hold up a shutdown.
    /// Returns false if the OS refuses.
    pub(crate) fn hurry_idle_threads(&self) -> bool {
        if self.limits.idle_workers == 0 {
            return true;
        }
        // Its holder may be one of those that are not getting a core. The caller will ask again.
        let Ok(roster) = self.threads.rosters[Crew::Idle as usize].try_lock() else {
            return true;
        };
        (roster.live.iter().chain(&roster.retired))
            .all(|thread| os::set_urgency(&thread.handle, Urgency::Ordinary).is_ok())
    }

    /// Whether every thread of `crew` has done all but its stop hook.
    pub(crate) fn has_left(&self, crew: Crew) -> bool {
        self.threads.census.now().threads(crew) == 0
    }

    /// Joins every thread of `crew`, also those that start meanwhile.
    pub(crate) fn join_threads(&self, crew: Crew) {
        let next = || {
            let mut roster = self.threads.roster(crew);
            roster.retired.pop().or_else(|| roster.live.pop())
        };
        // A report's callback, or a job on an extra thread, may be what drops the scheduler.
        (std::iter::from_fn(next).filter(|thread| !thread.is_caller())).for_each(Started::join);
    }
}

impl Started {
    fn is_caller(&self) -> bool {
        self.handle.thread().id() == thread::current().id()
    }
}
