//! What a thread puts off between two items, and catching up on it.
//!
//! Finishing a job would otherwise write lines that all seats share: a queue for its successor,
//! its scope's count, the background places. The next item often makes that needless. But others
//! may be waiting for what is put off, so it must not outlast the thread's run of items.

use std::ops::Deref;

use super::ready::offer;
use crate::context::Cx;
use crate::jobs::group::Group;
use crate::jobs::key::Key;
use crate::jobs::state::State;
use crate::pool::obligations::Target;
use crate::sync::handshake_after_rmw;

/// A thread that may put things off, because it will [`settle`] before it goes back to other code.
///
/// Only [`settling`] makes one. Running an item settles all that the item does not continue, and so
/// does giving up the seat, which comes before any sleep.
#[derive(Clone, Copy)]
pub(crate) struct Settling<'a>(Cx<'a>);

impl<'a> Deref for Settling<'a> {
    type Target = Cx<'a>;

    #[inline(always)]
    fn deref(&self) -> &Cx<'a> {
        &self.0
    }
}

/// Calls `f`, which may take, run and finish jobs, and then settles.
#[inline(always)]
pub(crate) fn settling<R>(cx: Cx<'_>, f: impl FnOnce(Settling<'_>) -> R) -> R {
    let result = f(Settling(cx));
    settle(cx);
    result
}

/// Keeps the newest released job at hand: this thread will most likely take it next.
#[inline(always)]
pub(crate) fn hold_released(cx: Settling<'_>, key: Key, state: State) {
    if !state.route().may_stay_near() {
        offer(*cx, key, state, false);
    } else if let Some((older, state)) = cx.local.unsettled.at_hand.replace(Some((key, state))) {
        offer(*cx, older, state, true);
    }
}

/// Notes that `last`, a job of `scope`, has finished.
#[inline(always)]
pub(super) fn count_finished(cx: Settling<'_>, scope: Key, last: Key) {
    settle_other_scopes(*cx, Some(scope));
    let finished = &cx.local.unsettled.finished;
    finished.scope.set(Some(scope));
    finished.count.set(finished.count.get() + 1);
    finished.last.set(Some(last));
}

/// Reports finished jobs to their scope, unless it is `scope`. While this thread goes on with
/// another job of the same scope, the scope cannot end anyway.
#[inline(always)]
pub(crate) fn settle_other_scopes(cx: Cx<'_>, scope: Option<Key>) {
    let so_far = cx.local.unsettled.finished.scope.get();
    if so_far != scope
        && let Some(other) = so_far
    {
        report_finished(cx, other);
    }
}

#[inline(never)]
fn report_finished(cx: Cx<'_>, scope: Key) {
    let finished = &cx.local.unsettled.finished;
    finished.scope.set(None);
    let group = cx.core.groups.get(scope.index());
    group.count_finished(finished.count.take(), finished.last.get());
    handshake_after_rmw();
    if !group.end_watchers().is_empty() && group.is_done(0) {
        cx.core.pool.rouse_watchers(group.end_watchers());
    }
}

/// Queues the job at hand, and offers the background place that was freed.
#[inline(always)]
pub(crate) fn settle_queues(cx: Cx<'_>) {
    let unsettled = &cx.local.unsettled;
    if let Some((key, state)) = unsettled.at_hand.replace(None) {
        offer(cx, key, state, true);
    }
    if unsettled.place.take() {
        cx.core.pool.offer_background_place();
    }
}

/// Does all that the thread has put off.
#[inline(always)]
pub(crate) fn settle(cx: Cx<'_>) {
    cx.local.time_is_fresh.set(false);
    settle_other_scopes(cx, None);
    settle_queues(cx);
}

/// Settles, and returns whether that may have given this thread something to do: a scope that it
/// ended may let a job continue.
pub(crate) fn settle_before_idling(cx: Cx<'_>) -> bool {
    let had_finished = cx.local.unsettled.finished.scope.get().is_some();
    settle(cx);
    had_finished
}

/// Whether `target` has finished, counting what this thread has not reported yet.
#[inline(always)]
pub(crate) fn has_reached(cx: Cx<'_>, target: Target) -> bool {
    Goal::new(cx, target).is_reached(cx)
}

/// A [`Target`] that has been looked up, for a thread that asks after each item.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    Job(Key),
    Scope(Key, &'a Group),
}

impl<'a> Goal<'a> {
    #[inline(always)]
    pub(crate) fn new(cx: Cx<'a>, target: Target) -> Self {
        match target {
            Target::Job(key) => Goal::Job(key),
            Target::Scope(key) => Goal::Scope(key, cx.core.groups.get(key.index())),
        }
    }

    #[inline(always)]
    pub(crate) fn is_reached(self, cx: Cx<'_>) -> bool {
        match self {
            Goal::Job(key) => cx.core.slots.has_finished(key),
            Goal::Scope(key, group) => {
                let finished = &cx.local.unsettled.finished;
                let is_its = finished.scope.get() == Some(key);
                group.is_done(if is_its { finished.count.get() } else { 0 })
            }
        }
    }
}
