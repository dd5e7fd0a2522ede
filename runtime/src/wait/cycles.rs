//! Ending a wait that could never end by itself (W6).
//!
//! Most waits just fail. A scope or a loop may not return while a job could still use its borrows,
//! so it gets rid of the jobs that can never start instead.

use super::needs::Needs;
use super::selective::Waiter;
use super::target::Stuck;

use crate::graph;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase, State};
use crate::pool::obligations::Target;

/// Whether the waiter could do anything about a cycle.
pub(super) fn may_break_cycles(waiter: &Waiter<'_>, needs: &Needs<'_>) -> bool {
    waiter.can_fail() || waiting_jobs(waiter, needs).next().is_some()
}

/// Whether it can break the cycle that its target is known to be stuck in.
pub(super) fn is_in_cycle(waiter: &Waiter<'_>, needs: &Needs<'_>) -> bool {
    waiter.can_fail() || stuck_job(waiter, needs).is_some()
}

/// Returns whether it got rid of a job, so that the wait should look again.
pub(super) fn break_cycle(waiter: &Waiter<'_>) -> Result<bool, Stuck> {
    if waiter.can_fail() {
        return Err(Stuck::Cycle);
    }
    let Some(key) = stuck_job(waiter, &Needs::of(waiter.cx, waiter.target)) else {
        return Ok(false);
    };
    let is_gone = graph::abandon(waiter.cx, key) || graph::abandon_future(waiter.cx, key);
    match (is_gone, waiter.target) {
        // The loop's closure is gone, so its caller may return though its slot still waits.
        (true, Target::Job(_)) => Err(Stuck::Cycle),
        _ => Ok(true),
    }
}

/// The jobs that borrow from this waiter and have not started, or are futures that are asleep.
fn waiting_jobs(waiter: &Waiter<'_>, needs: &Needs<'_>) -> impl Iterator<Item = Key> {
    let is_lent_to = |key: Key, state: State| match waiter.target {
        Target::Job(target) => waiter.is_fork() && key == target,
        Target::Scope(scope) => waiter.cx.core.slots.get(key.index()).scope(state) == Some(scope),
    };
    let waiting = needs.unfinished().filter(|(_, state)| {
        (state.is(Phase::Waiting) && !state.has(Flags::BODILESS)) || state.is_asleep()
    });
    waiting
        .filter(move |&(key, state)| is_lent_to(key, state))
        .map(|(key, _)| key)
}

fn stuck_job(waiter: &Waiter<'_>, needs: &Needs<'_>) -> Option<Key> {
    waiting_jobs(waiter, needs).find(|&key| Needs::all_of(waiter.cx, Target::Job(key)).is_stuck)
}
