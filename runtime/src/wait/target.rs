//! Beginning and ending a wait of either kind.

use framewise_trace::format::{Awaitable, JobId, Release, SpanKind, Wait, WaitCall};

use super::park::while_unwinding;
use super::selective::wait_selectively;
use super::taker::wait_as_taker;
use crate::context::{Cx, with_current};
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase};
use crate::pool::obligations::Target;
use crate::unwind::never_unwind;
use crate::{JobError, dispatch, graph};

/// Why a wait has ended before its target.
pub(crate) enum Stuck {
    /// It could never have ended (W6).
    Cycle,
    /// Its thread was needed, and there could be no more (W7).
    OutOfThreads,
}

impl Stuck {
    /// As the error of a wait for `job`.
    pub(crate) fn error(self, job: &'static str) -> JobError {
        match self {
            Stuck::Cycle => JobError::Deadlock { job },
            Stuck::OutOfThreads => JobError::OutOfThreads { job },
        }
    }
}

/// Waits for `key`'s job, and returns its failure, if one is known.
pub(crate) fn for_job(cx: Cx<'_>, key: Key, call: WaitCall) -> Result<(), JobError> {
    match until(cx, Target::Job(key), call) {
        Ok(()) => {
            let slot = cx.core.slots.get(key.index());
            cx.core.failures.collect(key, slot).map_or(Ok(()), Err)
        }
        Err(stuck) => Err(stuck.error(graph::name_of(cx, key))),
    }
}

/// Waits until `target` has finished. `call` decides what the thread runs meanwhile.
pub(crate) fn until(cx: Cx<'_>, target: Target, call: WaitCall) -> Result<(), Stuck> {
    let is_over = graph::has_reached(cx, target);
    if is_over || matches!(target, Target::Scope(_)) {
        record_for_replay(cx, target, call);
    }
    if is_over {
        return Ok(());
    }
    let wait = || dispatch::away_from_others(cx, || wait_recorded(cx, target, call));
    never_unwind(|| match std::thread::panicking() {
        true => while_unwinding(cx, wait),
        false => wait(),
    })
}

/// A wait that is over has no span, and that of a scope does not say which.
pub(crate) fn record_for_replay(cx: Cx<'_>, target: Target, call: WaitCall) {
    // A `join` has a record of its own, and a poll would never have waited.
    let matters = !matches!(call, WaitCall::Join | WaitCall::Deferred);
    if let Some(log) = cx.local.log.as_ref().filter(|_| matters) {
        let target = match target {
            Target::Job(key) => Awaitable::Job(key.id()),
            Target::Scope(key) => Awaitable::Scope(key.scope_id()),
        };
        log.awaited(call, target);
    }
}

fn wait_recorded(cx: Cx<'_>, target: Target, call: WaitCall) -> Result<(), Stuck> {
    graph::offer_all_halves(cx);
    let (description, is_combined) = describe_wait(cx, target, call);
    cx.begin_span(SpanKind::Wait(description));
    let takes_anything = matches!(
        call,
        WaitCall::Complete | WaitCall::Wait | WaitCall::Scope | WaitCall::Run
    );
    // A job of another scheduler must not be buried either, so there only `wait` sleeps as a taker.
    let is_taker = !cx.is_in_job()
        && takes_anything
        && (call == WaitCall::Wait || with_current(|job| job.is_none()));
    let is_reached = is_taker && {
        let priority = description.priority;
        let is_reached = graph::settling(cx, |cx| wait_as_taker(cx, target, call, priority));
        dispatch::leave_scheduler(cx);
        is_reached
    };
    let result = match is_reached {
        true => Ok(()),
        false => dispatch::seated(cx, || wait_selectively(cx, target, call)),
    };
    cx.end_span(
        result
            .is_ok()
            .then(|| ended_by(cx, target, is_combined))
            .flatten(),
    );
    result
}

/// Also returns whether the target only stands for other jobs.
pub(super) fn describe_wait(cx: Cx<'_>, target: Target, call: WaitCall) -> (Wait, bool) {
    let mut wait = Wait {
        call,
        target: None,
        target_site: None,
        priority: cx.default_priority(),
        ended_by: None,
    };
    let Target::Job(key) = target else {
        return (wait, false);
    };
    let slot = cx.core.slots.get(key.index());
    let (state, site) = (slot.state(), slot.site());
    wait.target = Some(key.id());
    if slot.still_holds(key) {
        (wait.priority, wait.target_site) = (state.priority(), site.map(|site| site.id()));
    }
    (
        wait,
        state.has(Flags::BODILESS) && (state.is(Phase::Waiting) || state.has(Flags::FUTURE)),
    )
}

fn ended_by(cx: Cx<'_>, target: Target, is_combined: bool) -> Option<JobId> {
    match target {
        Target::Scope(key) => cx.core.groups.get(key.index()).last_finished(),
        Target::Job(key) if !is_combined => Some(key.id()),
        Target::Job(key) => {
            // The slot still says what released it, unless another job has been put in it.
            let slot = cx.core.slots.get(key.index());
            let (Release::Dependency(job), state) = (slot.release().1.unpack(), slot.state())
            else {
                return None;
            };
            let unused = state.generation() == key.generation() + 1 && state.is(Phase::Free);
            (unused || state.generation() == key.generation()).then_some(job)
        }
    }
}
