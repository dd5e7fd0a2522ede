//! Finishing a job: releasing what waited for it, and recycling its slot.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise_trace::format::MarkKind;

use super::fail::{fail, fail_if_skipped, name_of};
use super::futures::wake_awaiters;
use super::ready::{count_ready, offer};
use super::settle::{Settling, count_finished, hold_released, settling};
use crate::JobError;
use crate::context::Cx;
use crate::jobs::edges::Edge;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::Flags;
use crate::jobs::transitions::Released;
use crate::recorder::{Releaser, Ticks};
use crate::sync::atomic::Ordering::Relaxed;
use crate::unwind::discard;

/// Finishes a job whose closure is gone, for a thread that is not in a run of items.
pub(crate) fn finish_now(cx: Cx<'_>, key: Key, by: Releaser) {
    let slot = cx.core.slots.get(key.index());
    settling(cx, |cx| finish(cx, slot, key, cx.recorded_time(), by));
}

/// Finishes a job whose closure is gone. Its successors were made ready `at` that time, `by` that.
#[inline(always)]
pub(crate) fn finish(cx: Settling<'_>, slot: &Slot, key: Key, at: Ticks, by: Releaser) {
    if let Some(chain) = finish_one(cx, slot, key, at, by, None) {
        finish_chain(cx, chain, at, by);
    }
}

/// Successors with no closure finish at once. They are chained through their own slots, so a
/// line of any length takes no stack and no memory.
#[inline(never)]
fn finish_chain(cx: Settling<'_>, first: u32, at: Ticks, by: Releaser) {
    let mut chain = Some(first);
    while let Some(index) = chain {
        let slot = cx.core.slots.get(index);
        // Relaxed: only this thread uses the link.
        let rest = slot.prerequisites.spare_link().load(Relaxed).checked_sub(1);
        let state = slot.state();
        let key = Key::new(index, state.generation());
        fail_if_skipped(*cx, key, state);
        chain = finish_one(cx, slot, key, at, by, rest);
    }
}

/// Returns `chain` with the job's bodiless successors added.
#[inline(always)]
fn finish_one(
    cx: Settling<'_>,
    slot: &Slot,
    key: Key,
    at: Ticks,
    by: Releaser,
    mut chain: Option<u32>,
) -> Option<u32> {
    let (state, failed) = (slot.state(), slot.last_failed() == key.generation());
    let closed = slot.successors.close(key);
    if let Some(first) = closed.first {
        if failed {
            doom_successors(*cx, key, first);
        }
        chain = release_successors(cx, first, failed, at, by, chain);
    }
    if closed.is_awaited() {
        cx.core.pool.rouse_watchers(&slot.end_watchers);
        if closed.has_wakers() {
            wake_awaiters(*cx, key, by);
        }
    }
    if let Some(scope) = slot.scope(state) {
        count_finished(cx, scope, key);
    }
    cx.core
        .slots
        .recycle(slot, key, state.has(Flags::COUNTED), &cx.local.slots);
    chain
}

/// Tells each successor of a failed job why it will be skipped. None can move on meanwhile.
#[cold]
fn doom_successors(cx: Cx<'_>, failed: Key, first: Edge) {
    let slot_of = |edge: &Edge| cx.core.slots.get(edge.slot);
    let next = |edge: &Edge| slot_of(edge).prerequisites.next(edge.position);
    for edge in std::iter::successors(Some(first), next) {
        let successor = Key::new(edge.slot, slot_of(&edge).state().generation());
        cx.core.failures.pass_on(failed, successor, edge.position);
    }
}

#[inline(always)]
fn release_successors(
    cx: Settling<'_>,
    first: Edge,
    failed: bool,
    at: Ticks,
    by: Releaser,
    mut chain: Option<u32>,
) -> Option<u32> {
    let mut next = Some(first);
    while let Some(edge) = next {
        let successor = cx.core.slots.get(edge.slot);
        // Read first: once the edge is released, the successor's slot may be reused.
        next = successor.prerequisites.next(edge.position);
        match count_down(*cx, successor, 1, failed, || (at, by)) {
            Released::StillWaiting => {}
            Released::Ready(state) => {
                hold_released(cx, Key::new(edge.slot, state.generation()), state)
            }
            Released::Bodiless(_) => {
                let rest = chain.replace(edge.slot).map_or(0, |index| index + 1);
                // Relaxed: only this thread uses the link.
                successor.prerequisites.spare_link().store(rest, Relaxed);
            }
        }
    }
    chain
}

/// Releases `edges` of a waiting job. If they are the last, `release` says when and by whom.
#[inline(always)]
fn count_down(
    cx: Cx<'_>,
    slot: &Slot,
    edges: u64,
    failed: bool,
    release: impl Fn() -> (Ticks, Releaser),
) -> Released {
    let released = slot.release_edges(
        edges,
        failed,
        #[inline(always)]
        |state| {
            if cx.local.log.is_some() {
                let (at, by) = release();
                slot.set_release(at, by);
            }
            if !state.has(Flags::BODILESS) {
                count_ready(cx, slot, state);
            }
        },
    );
    if matches!(released, Released::Ready(state) if state.has(Flags::WATCHED)) {
        cx.core.pool.rouse_watchers(&slot.work_watchers);
    }
    released
}

/// Releases `edges` of `key`'s job on behalf of the calling thread, rather than of a finisher.
pub(super) fn release_edges(cx: Cx<'_>, key: Key, edges: u64, failed: bool, local: bool) {
    let slot = cx.core.slots.get(key.index());
    match count_down(cx, slot, edges, failed, || {
        (cx.core.recorder.now(), cx.as_releaser())
    }) {
        Released::StillWaiting => {}
        Released::Ready(state) => offer(cx, key, state, local),
        Released::Bodiless(state) => {
            fail_if_skipped(cx, key, state);
            finish_now(cx, key, cx.as_releaser());
        }
    }
}

/// Finishes a signal as set or as cancelled, unless that has happened already.
pub(crate) fn finish_signal(cx: Cx<'_>, key: Key, set: bool) {
    if set {
        set_signal(cx, key, cx.as_releaser());
    } else if cx.core.slots.get(key.index()).claim_signal(key) {
        let job = name_of(cx, key);
        fail(cx, key, JobError::Cancelled { job }, None);
        finish_now(cx, key, cx.as_releaser());
    }
}

/// Sets a signal on behalf of `by`, unless it has finished.
pub(crate) fn set_signal(cx: Cx<'_>, key: Key, by: Releaser) {
    let slot = cx.core.slots.get(key.index());
    if slot.claim_signal(key) {
        slot.set_release(cx.recorded_time(), by);
        slot.site()
            .inspect(|site| cx.mark(MarkKind::SignalSet(key.id(), site.id())));
        finish_now(cx, key, by);
    }
}

/// Fails a waiting job that can never start, drops its closure and takes it out of its scope.
/// Its slot lives on until its edges are released. Returns false if it was not waiting.
pub(crate) fn abandon(cx: Cx<'_>, key: Key) -> bool {
    let job = name_of(cx, key);
    let error = JobError::Deadlock { job };
    abandon_as(cx, key, error.clone(), Some(Box::new(error.to_string())))
}

/// The same with another `error`. The job's scope panics only if there is a `payload`.
pub(crate) fn abandon_as(cx: Cx<'_>, key: Key, error: JobError, payload: Option<Payload>) -> bool {
    let slot = cx.core.slots.get(key.index());
    let Some(state) = slot.abandon(key) else {
        return false;
    };
    fail(cx, key, error, payload);
    // SAFETY: abandoning the job made the closure ours (rule 4 of the slot).
    discard(catch_unwind(AssertUnwindSafe(|| unsafe {
        slot.drop_body()
    })));
    settling(cx, |cx| {
        if let Some(scope) = slot.scope(state) {
            slot.disown();
            count_finished(cx, scope, key);
        }
        release_edges(*cx, key, 1, false, true);
    });
    true
}
