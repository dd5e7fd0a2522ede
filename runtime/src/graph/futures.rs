//! A future between two polls: suspending it and waking it (rules F).
//!
//! A future is one job, and keeps its slot from its first poll to its last. So a wake needs no slot
//! and makes no room: it only queues the job again, and can never run one.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::fail::{fail, name_of};
use super::ready::{count_ready, offer_again, offer_yielded};
use crate::JobError;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, State};
use crate::jobs::transitions::Suspended;
use crate::recorder::{Releaser, Ticks};
use crate::sync::handshake_after_rmw;
use crate::unwind::discard;

/// Puts down a future whose poll ended `at` that time, and was not its last.
pub(crate) fn suspend(cx: Cx<'_>, slot: &Slot, key: Key, at: Ticks) {
    cx.local.polls.update(|polls| polls.wrapping_add(1));
    match slot.suspend() {
        Suspended::Woken => requeue(cx, key, (at, Releaser::parent(key.id())), offer_yielded),
        // It may have begun to await other jobs, which its waiters then need too.
        Suspended::Asleep(state) => rouse_watchers(cx, slot, state),
    }
    // Either a shutdown finds the future asleep, or this sees the shutdown.
    handshake_after_rmw();
    if cx.core.is_shutting_down() {
        cancel_future(cx, key);
    }
}

/// Has `key`'s future polled again, unless it has finished.
pub(crate) fn wake(cx: Cx<'_>, key: Key) {
    if cx.core.slots.get(key.index()).wake(key) {
        requeue(cx, key, (cx.recorded_time(), waker(cx)), offer_woken);
    }
}

/// Has `key`'s future dropped, by whichever thread next takes it, instead of polled.
pub(crate) fn cancel_future(cx: Cx<'_>, key: Key) {
    if cx.core.slots.get(key.index()).cancel(key) {
        wake(cx, key);
    }
}

/// Fails a future that is asleep for good, so that its scope panics. Returns false if it was awake.
pub(crate) fn abandon_future(cx: Cx<'_>, key: Key) -> bool {
    let was_asleep = cx.core.slots.get(key.index()).wake(key);
    if was_asleep {
        let job = name_of(cx, key);
        let error = JobError::Deadlock { job };
        fail(cx, key, error.clone(), Some(Box::new(error.to_string())));
        cancel_future(cx, key);
        requeue(cx, key, (cx.recorded_time(), cx.as_releaser()), offer_woken);
    }
    was_asleep
}

/// What the trace gives as the reason for a wake.
pub(crate) fn waker(cx: Cx<'_>) -> Releaser {
    cx.local
        .waking_for
        .get()
        .unwrap_or_else(|| cx.as_releaser())
}

/// For a future that the caller holds, between two polls.
fn requeue(
    cx: Cx<'_>,
    key: Key,
    (at, by): (Ticks, Releaser),
    offer: impl FnOnce(Cx<'_>, Key, State),
) {
    let slot = cx.core.slots.get(key.index());
    slot.set_release(at, by);
    count_ready(cx, slot, slot.state());
    let state = slot.ready_again();
    offer(cx, key, state);
    rouse_watchers(cx, slot, state);
}

fn offer_woken(cx: Cx<'_>, key: Key, state: State) {
    offer_again(cx, key, state, cx.is_in_job());
}

fn rouse_watchers(cx: Cx<'_>, slot: &Slot, state: State) {
    if state.has(Flags::WATCHED) && !slot.work_watchers.is_empty() {
        cx.core.pool.rouse_watchers(&slot.work_watchers);
    }
}

/// Wakes the futures that await `key`'s job, which has just been finished `by` that.
#[cold]
pub(super) fn wake_awaiters(cx: Cx<'_>, key: Key, by: Releaser) {
    let outer = cx.local.waking_for.replace(Some(by));
    while let Some(waker) = cx.core.awaits.take_waker(key) {
        // Another executor's waker may panic, and that is no fault of this job's.
        discard(catch_unwind(AssertUnwindSafe(|| waker.wake())));
    }
    cx.local.waking_for.set(outer);
}
