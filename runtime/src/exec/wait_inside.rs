//! A wait that runs only what it is waiting for (W2 to W6): any wait inside a job, and
//! `complete_only`, `join` and loops on every thread.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise_trace::format::WaitCall;

use super::Cx;
use super::needs::{Follow, Needs};
use super::run::Item;
use super::spin::Spin;
use super::wait::Stuck;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, PRIORITIES, Phase, State, Tier};
use crate::pool::background::BackgroundAwaited;
use crate::pool::continuers::Line;
use crate::pool::obligations::{Obligation, Target};
use crate::pool::ready::Reach;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::handshake;
use crate::{JobError, Priority};

struct Waiter<'a> {
    cx: Cx<'a>,
    target: Target,
    call: WaitCall,
    /// A bit for each priority whose queues this wait has left stale entries in.
    littered: u8,
    background_awaited: Option<BackgroundAwaited<'a>>,
}

impl Cx<'_> {
    pub(super) fn wait_selectively(self, target: Target, call: WaitCall) -> Result<(), Stuck> {
        let mut waiter = Waiter {
            cx: self,
            target,
            call,
            littered: 0,
            background_awaited: None,
        };
        let result = waiter.wait();
        waiter.tidy();
        result
    }

    /// Whether this kind of thread may run such a job at all (T8, G4).
    #[inline]
    pub(super) fn may_run(self, flags_may_block: bool, tier: Tier) -> bool {
        match self.local.seat_kind {
            SeatKind::Worker => true,
            SeatKind::Helper => !flags_may_block || self.reach() == Reach::All,
            SeatKind::Idle => tier == Tier::Background,
        }
    }

    #[inline]
    pub(super) fn may_run_job(self, state: State) -> bool {
        self.may_run(state.has(Flags::MAY_BLOCK), state.tier())
    }
}

impl Waiter<'_> {
    fn wait(&mut self) -> Result<(), Stuck> {
        let cx = self.cx;
        if matches!(self.target, Target::Job(key) if cx.is_on_stack(key)) {
            return Err(Stuck);
        }
        // Most waits are for a job that is ready, and need no search.
        while let Some(item) = self.claim_target() {
            self.run(item);
        }
        if cx.has_reached(self.target) {
            return Ok(());
        }

        let (mut needs, mut spin) = (cx.search(self.target), Spin::default());
        while !cx.has_reached(self.target) {
            if needs.is_stuck && self.can_fail() {
                return Err(Stuck);
            }
            if let Some(item) = self.claim_target().or_else(|| self.claim_from(&mut needs)) {
                self.run(item);
                spin = Spin::default();
            } else if !needs.discover(cx, Follow::Forks) && !spin.pause(cx.core) {
                self.sleep(&mut needs)?;
                spin = Spin::default();
            }
        }
        Ok(())
    }

    fn is_fork(&self) -> bool {
        matches!(self.call, WaitCall::Join | WaitCall::Loop)
    }

    /// Whether the wait may end before its target has. Those that lend borrows may not.
    fn can_fail(&self) -> bool {
        !self.is_fork() && self.call != WaitCall::Scope
    }

    /// A thread's own loop is the one thing that it may run with no seat (J7).
    fn claim_target(&self) -> Option<Item> {
        let (cx, own) = (self.cx, self.is_fork());
        let Target::Job(key) = self.target else {
            return None;
        };
        let item = (cx.try_sit() || own).then(|| cx.claim_job(key, |state| cx.may_run_job(state)));
        item.flatten().map(|item| Item { own, ..item })
    }

    fn claim_from(&self, needs: &mut Needs) -> Option<Item> {
        let cx = self.cx;
        cx.try_sit()
            .then(|| needs.claim(cx, |state| cx.may_run_job(state)))
            .flatten()
    }

    fn run(&mut self, item: Item) {
        self.littered |= 1 << item.state.priority() as u8;
        self.cx.run(item);
        self.cx.settle();
    }

    fn tidy(&mut self) {
        let littered = std::mem::take(&mut self.littered);
        for priority in PRIORITIES
            .into_iter()
            .filter(|&priority| littered >> priority as u8 & 1 == 1)
        {
            self.cx.core.trim(priority, self.cx.seat().as_ref());
        }
    }

    /// W3: whether a seated waiter with nothing to run gives up its seat.
    fn steps_aside(&self, line: Line) -> bool {
        let core = self.cx.core;
        if line == Line::Helper {
            return !self.is_fork() || core.continuers.any(Line::Helper);
        }
        let frees_a_place = self.cx.local.has_place.get() || core.background.has_place();
        core.continuers.any(Line::Frame)
            || (core.continuers.any(Line::Background) && frees_a_place)
            || (self.yields_to(Tier::Frame, line) && core.has_ready(Tier::Frame, Reach::All))
            || (self.yields_to(Tier::Background, line)
                && core.has_ready(Tier::Background, Reach::All))
    }

    fn yields_to(&self, tier: Tier, line: Line) -> bool {
        !self.is_fork() && line != Line::Helper && (tier == Tier::Frame || line == Line::Background)
    }

    /// Sleeps until the wait is over or has something to run, unless that is so already.
    fn sleep(&mut self, needs: &mut Needs) -> Result<(), Stuck> {
        let cx = self.cx;
        self.tidy();
        cx.settle();
        // Looked for before this wait is published, so that no other waiter is failed by a cycle
        // that this one is about to break.
        if cx.search_deeply(self.target).is_stuck && self.break_cycle()? {
            return Ok(());
        }
        if self.background_awaited.is_none() && cx.default_priority() != Priority::Background {
            self.background_awaited = cx.await_background_in(needs);
        }

        let obligations = cx.obligations().len();
        for job in cx.stack().filter_map(|active| active.work.key) {
            cx.obligations().push(Obligation {
                job,
                target: self.target,
                forked: false,
            });
        }
        let stranded = self.sleep_published(needs);
        cx.obligations().truncate(obligations);

        let item = stranded.and_then(|key| cx.claim_job(key, |_| true));
        item.into_iter().for_each(|item| self.run(item));
        Ok(())
    }

    /// Returns a job that it should run for a thread that may not.
    fn sleep_published(&mut self, needs: &mut Needs) -> Option<Key> {
        let (cx, me) = (self.cx, self.cx.local.index);
        let line = cx.line();
        if line.is_none() && cx.is_outside() {
            cx.vacate();
        }
        let aside = line.filter(|&line| self.steps_aside(line));
        let keeps_seat = line.filter(|_| aside.is_none());
        let may_run = |state| cx.may_run_job(state);
        let lacks_seat =
            || line.is_none() && cx.is_outside() && cx.core.seats.vacancies(SeatKind::Helper) == 0;
        let wants_seat = line.is_none() && cx.is_outside() && needs.any_ready(cx, may_run);
        let can_break_cycle = self.can_fail() || self.waiting_jobs(needs).next().is_some();
        let interests = Interests::of(Interest::Jobs)
            .and(Interest::Continuers, keeps_seat.is_some())
            .and(
                Interest::FrameWork,
                keeps_seat.is_some_and(|line| self.yields_to(Tier::Frame, line)),
            )
            .and(
                Interest::BackgroundWork,
                keeps_seat.is_some_and(|line| self.yields_to(Tier::Background, line)),
            )
            .and(Interest::HelperSeat, wants_seat)
            .and(Interest::Stranded, cx.local.seat_kind == SeatKind::Worker)
            .and(Interest::Cycles, can_break_cycle);

        aside.inspect(|&line| cx.count_aside(line));
        cx.core.sleepers.prepare(me, interests, aside);
        cx.watch_end(self.target);
        needs.watch(cx, |_| true);
        handshake();

        let deep = cx.search_deeply(self.target);
        let stranded = self.share_out_stranded(&deep);
        let stuck_here = deep.is_stuck
            && can_break_cycle
            && (self.can_fail() || self.stuck_job(needs).is_some());
        if deep.is_stuck && !stuck_here {
            cx.core.rouse_all_but(Interest::Cycles, Some(me));
        }
        drop(deep);
        let goes_on = cx.has_reached(self.target)
            || stuck_here
            || stranded.is_some()
            || (needs.any_ready(cx, may_run)
                && !(wants_seat && lacks_seat() && !self.own_is_ready()))
            || needs.discover(cx, Follow::Forks)
            || keeps_seat.is_some_and(|line| self.steps_aside(line));

        if goes_on && cx.core.sleepers.cancel(me) {
            aside.inspect(|&line| cx.core.count_back(line));
            return stranded;
        }
        aside.inspect(|_| cx.step_aside(None));
        cx.park();
        aside.inspect(|&line| cx.come_back(line));
        stranded
    }

    fn own_is_ready(&self) -> bool {
        let is_ready = |state: State| state.is(Phase::Ready) && self.cx.may_run_job(state);
        matches!(self.target, Target::Job(key) if self.is_fork() && self.cx.core.slots.state_of(key).is_some_and(is_ready))
    }

    /// A job that an outside or idle thread needs but may not run must be run by a worker, and all
    /// of those may be waiting for that very thread. So they may run it too.
    fn share_out_stranded(&self, deep: &Needs) -> Option<Key> {
        let cx = self.cx;
        let mut ready = deep
            .unfinished(cx)
            .filter(|(_, state)| state.is(Phase::Ready));
        if cx.local.seat_kind == SeatKind::Worker {
            return ready
                .find(|(_, state)| state.has(Flags::STRANDED))
                .map(|(key, _)| key);
        }
        let flag =
            |(key, _): (Key, State)| cx.core.slots.get(key.index()).flag(key, Flags::STRANDED);
        if ready
            .filter(|&(_, state)| !cx.may_run_job(state))
            .filter_map(flag)
            .count()
            > 0
        {
            handshake();
            cx.core.rouse_all(Interest::Stranded);
        }
        None
    }

    /// The jobs that borrow from this waiter and have not started.
    fn waiting_jobs<'n>(&'n self, needs: &'n Needs) -> impl Iterator<Item = Key> {
        let is_lent_to = |key: Key, state: State| match self.target {
            Target::Job(target) => self.is_fork() && key == target,
            Target::Scope(scope) => {
                !state.has(Flags::FORK)
                    && self.cx.core.slots.get(key.index()).owner() == Some(scope)
            }
        };
        let waiting = needs
            .unfinished(self.cx)
            .filter(|(_, state)| state.is(Phase::Waiting) && !state.has(Flags::BODILESS));
        waiting
            .filter(move |&(key, state)| is_lent_to(key, state))
            .map(|(key, _)| key)
    }

    fn stuck_job(&self, needs: &Needs) -> Option<Key> {
        self.waiting_jobs(needs)
            .find(|&key| self.cx.search_deeply(Target::Job(key)).is_stuck)
    }

    /// W6. Returns whether it got rid of a job, so that the wait should look again.
    fn break_cycle(&self) -> Result<bool, Stuck> {
        if self.can_fail() {
            return Err(Stuck);
        }
        let Some(key) = self.stuck_job(&self.cx.search(self.target)) else {
            return Ok(false);
        };
        match (self.cx.abandon(key), self.target) {
            // The loop's closure is gone, so its caller may return though its slot still waits.
            (true, Target::Job(_)) => Err(Stuck),
            _ => Ok(true),
        }
    }
}

impl<'a> Cx<'a> {
    /// G4: ordinary workers join in while someone waits for background work.
    pub(super) fn await_background_in(self, needs: &Needs) -> Option<BackgroundAwaited<'a>> {
        let is_needed = || {
            needs
                .unfinished(self)
                .any(|(_, state)| state.tier() == Tier::Background)
        };
        (self.core.limits.idle_workers > 0 && is_needed()).then(|| self.core.await_background())
    }

    /// Fails a waiting job that can never start, drops its closure and takes it out of its scope.
    /// Its slot lives on until its edges are released. Returns false if it was not waiting.
    fn abandon(self, key: Key) -> bool {
        let slot = self.core.slots.get(key.index());
        let held = slot.update(|state| {
            let has_closure = state.generation() == key.generation()
                && state.is(Phase::Waiting)
                && !state.has(Flags::BODILESS);
            has_closure.then(|| state.with(Flags::BODILESS).with_count(state.count() + 1))
        });
        let Some(state) = held else { return false };
        let error = JobError::Deadlock {
            job: self.name_of(key),
        };
        self.fail(key, error.clone(), Some(Box::new(error.to_string())));
        // SAFETY: the exchange above made the closure ours (rule 4 of the slot).
        super::unwind::discard(catch_unwind(AssertUnwindSafe(|| unsafe {
            slot.drop_body()
        })));
        if let Some(scope) = slot.owner().filter(|_| !state.has(Flags::FORK)) {
            slot.disown();
            self.count_finished(scope, key);
        }
        self.release_edges(key, 1, false, true);
        self.settle();
        true
    }
}
