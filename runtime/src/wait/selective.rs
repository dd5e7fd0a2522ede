//! A wait that runs only what it is waiting for: any wait inside a job, and `complete_only`, `join`
//! and loops on every thread (W2). Anything else could need a lock that the waiter holds, or keep
//! it long after its target has finished.

use std::cell::Cell;
use std::time::Duration;

use framewise_trace::format::WaitCall;

use super::cycles::break_cycle;
use super::mail::{is_ready_mail, run_mail, run_needed_mail};
use super::needs::{Follow, Needs};
use super::rescue::Rescue;
use super::sleep::sleep_published;
use super::target::Stuck;
use crate::context::{Cx, Spin};
use crate::dispatch::{self, Item};
use crate::jobs::state::{Flags, PRIORITIES, Phase, State};
use crate::pool::background::BackgroundAwaited;
use crate::pool::obligations::{Obligation, Target};
use crate::pool::overseer::Absence;
use crate::pool::ready::Hints;
use crate::{Priority, graph, os};

pub(crate) struct Waiter<'a> {
    pub(super) cx: Cx<'a>,
    pub(super) target: Target,
    call: WaitCall,
    /// A bit for each priority whose queues this wait has left stale entries in.
    littered: u8,
    background_awaited: Option<BackgroundAwaited<'a>>,
    /// Whether it leaves its jobs to other threads, because running them could overflow the stack.
    pub(super) is_too_deep: bool,
    /// What it was waiting for when it last looked.
    pub(super) absence: Absence,
    /// The longest that it has slept on its seat.
    pub(super) kept_seat_for: Cell<Duration>,
    /// Whether any work may have its seat, because the owner of its mail is waiting for a worker.
    pub(super) makes_way_for_owner: Cell<bool>,
    pub(super) rescue: Rescue,
}

pub(super) fn wait_selectively(cx: Cx<'_>, target: Target, call: WaitCall) -> Result<(), Stuck> {
    let mut waiter = Waiter {
        cx,
        target,
        call,
        littered: 0,
        background_awaited: None,
        is_too_deep: false,
        absence: Absence::Bounded,
        kept_seat_for: Cell::default(),
        makes_way_for_owner: Cell::new(false),
        rescue: Rescue::default(),
    };
    // A `join` or a loop is the caller's own recursion, and would gain nothing by it.
    waiter.is_too_deep = cx.is_in_job() && !waiter.is_fork() && os::is_stack_half_used();
    let result = waiter.wait();
    waiter.tidy();
    result
}

impl<'a> Waiter<'a> {
    fn wait(&mut self) -> Result<(), Stuck> {
        let cx = self.cx;
        if matches!(self.target, Target::Job(key) if cx.is_on_stack(key)) {
            return Err(Stuck::Cycle);
        }
        // Most waits are for a job that is ready, and need no search.
        while let Some(item) = self.claim_target() {
            self.run(item);
        }
        if graph::has_reached(cx, self.target) {
            return Ok(());
        }

        let (mut needs, mut spin) = (Needs::of(cx, self.target), Spin::default());
        while !graph::has_reached(cx, self.target) {
            if needs.is_stuck && self.can_fail() {
                return Err(Stuck::Cycle);
            }
            if let Some(item) = self.claim_target().or_else(|| self.claim_from(&mut needs)) {
                self.run(item);
                spin = Spin::default();
            } else if self.is_too_deep
                || (!needs.discover_if_told()
                    && !spin.pause(cx.core)
                    && !needs.discover(Follow::Forks))
            {
                self.sleep(&mut needs)?;
                spin = Spin::default();
            }
        }
        Ok(())
    }

    pub(super) fn is_fork(&self) -> bool {
        matches!(self.call, WaitCall::Join | WaitCall::Loop)
    }

    pub(super) fn may_run(&self, state: State) -> bool {
        !self.is_too_deep && self.cx.may_run(state)
    }

    /// Whether the wait may end before its target has. Those that lend borrows may not.
    pub(super) fn can_fail(&self) -> bool {
        !self.is_fork() && self.call != WaitCall::Scope
    }

    /// Whether there is frame mail that it should run though it does not need it (M2). That could
    /// want a lock that a job or a loop holds, so those run it only when `all` that they need holds
    /// something that may be waiting for mail unseen: a signal or a future.
    pub(super) fn runs_frame_mail<'n>(&self, all: impl FnOnce() -> Needs<'n>) -> bool {
        let is_opaque = |(_, state): (_, State)| state.is(Phase::Unset) || state.has(Flags::FUTURE);
        self.cx.unread_mail() & Hints::FRAME_ITEMS != 0
            && (!(self.is_fork() || self.cx.is_in_job()) || all().unfinished().any(is_opaque))
    }

    /// A thread's own loop is the one thing that it may run with no seat (J7).
    fn claim_target(&self) -> Option<Item> {
        let (cx, own) = (self.cx, self.is_fork());
        let Target::Job(key) = self.target else {
            return None;
        };
        let item = (cx.try_sit() || own)
            .then(|| dispatch::claim_job(cx, key, |state| self.may_run(state)));
        item.flatten().map(|item| Item { own, ..item })
    }

    fn claim_from(&self, needs: &mut Needs<'a>) -> Option<Item> {
        let cx = self.cx;
        cx.try_sit()
            .then(|| needs.claim(|state| self.may_run(state)))
            .flatten()
    }

    fn run(&mut self, item: Item) {
        self.littered |= 1 << item.state.priority() as u8;
        dispatch::run_now(self.cx, item);
    }

    /// Clears away the entries of what it claimed directly, which would keep others searching.
    fn tidy(&mut self) {
        let littered = std::mem::take(&mut self.littered);
        for priority in PRIORITIES
            .into_iter()
            .filter(|&priority| littered >> priority as u8 & 1 == 1)
        {
            self.cx
                .core
                .pool
                .trim(priority, self.cx.seat().as_ref(), &self.cx.core.slots);
        }
    }

    /// Sleeps until the wait is over or has something to run, unless that is so already.
    fn sleep(&mut self, needs: &mut Needs<'a>) -> Result<(), Stuck> {
        let cx = self.cx;
        self.tidy();
        graph::settle(cx);
        // Looked for before this wait is published, so that no other waiter is failed by a cycle
        // that this one is about to break.
        let all = Needs::all_of(cx, self.target);
        // Nobody knows what the setter of a signal, or the owner of mail, is waiting for.
        let needs_the_unknown = all.unfinished().any(|job @ (key, state)| {
            state.is(Phase::Unset) || (is_ready_mail(&job) && !cx.owns_mail(key.index()))
        });
        let is_stuck = all.is_stuck;
        drop(all);
        if is_stuck && break_cycle(self)? {
            return Ok(());
        }
        self.absence = match needs_the_unknown || self.is_too_deep {
            true => Absence::OpenEnded,
            false => Absence::Bounded,
        };
        // Only a background job on a thread of the pool is in no more hurry than the tier itself.
        let is_in_a_hurry =
            || cx.is_outside() || cx.any_on_stack(|work| work.priority != Priority::Background);
        if self.background_awaited.is_none() && is_in_a_hurry() {
            self.background_awaited = needs.await_background();
        }

        // Whatever waits for a job on this stack now waits for the target too.
        let obligations = cx.obligations().len();
        cx.any_on_stack(|work| {
            if let Some(job) = work.key {
                cx.obligations().push(Obligation {
                    job,
                    target: self.target,
                    forked: false,
                });
            }
            false
        });
        let stranded = sleep_published(self, needs);
        cx.obligations().truncate(obligations);
        if cx.core.pool.was_turned_down(cx.local.index)
            && !graph::has_reached(cx, self.target)
            && self.can_fail()
        {
            return Err(Stuck::OutOfThreads);
        }

        let item = stranded.and_then(|key| dispatch::claim_job(cx, key, |_| true));
        item.into_iter().for_each(|item| self.run(item));
        run_needed_mail(cx, self.target);
        if self.runs_frame_mail(|| Needs::all_of(cx, self.target)) {
            run_mail(cx, Hints::FRAME_ITEMS, Some(self.target));
        }
        Ok(())
    }
}
