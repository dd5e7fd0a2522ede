//! Putting a job that is ready where a thread will find it.

use framewise_trace::format::MarkKind;

use crate::context::Cx;
use crate::jobs::key::{Entry, Key};
use crate::jobs::route::Route;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::pool::wake::FAN_OUT;

/// Counts a job that is about to become ready in the backlog.
#[inline(always)]
pub(super) fn count_ready(cx: Cx<'_>, slot: &Slot, state: State) {
    if state.tier() == Tier::Background {
        match state.has(Flags::PARALLEL) {
            true => cx.core.pool.recount_backlog(slot, slot.batches.remaining()),
            false => cx.core.pool.change_backlog(1),
        }
    }
}

/// Queues a ready job, and wakes a thread for it if none is looking. With `local` it goes on this
/// thread's own deque, if its route allows.
#[inline(never)]
pub(crate) fn offer(cx: Cx<'_>, key: Key, state: State, local: bool) {
    offer_inline(cx, key, state, local);
}

/// [`offer`], for a job that may be a future after its first poll.
pub(super) fn offer_again(cx: Cx<'_>, key: Key, state: State, local: bool) {
    offer_entry(cx, key, key.entry_in(state), state, local);
}

/// The same for one that has yielded. It waits behind all that is ready, so that it does give way.
pub(super) fn offer_yielded(cx: Cx<'_>, key: Key, state: State) {
    let pool = &cx.core.pool;
    let is_queued = (cx.seat().as_ref())
        .is_some_and(|seat| pool.try_push_yielded(seat, key.entry_in(state), state));
    match is_queued {
        true => pool.announce(state, 1),
        false => offer_again(cx, key, state, false),
    }
}

#[inline(always)]
pub(super) fn offer_inline(cx: Cx<'_>, key: Key, state: State, local: bool) {
    offer_entry(cx, key, key.entry(), state, local);
}

#[inline(always)]
fn offer_entry(cx: Cx<'_>, key: Key, entry: Entry, state: State, local: bool) {
    let pool = &cx.core.pool;
    if !(local
        && cx
            .seat()
            .as_ref()
            .is_some_and(|seat| pool.try_push_own(seat, entry, state)))
    {
        if state.route() == Route::Mail {
            return post(cx, key, state);
        }
        pool.push_shared(entry, state, &cx.core.slots);
    }
    let takers = if state.has(Flags::PARALLEL) {
        FAN_OUT
    } else {
        1
    };
    pool.announce(state, takers);
}

/// Queues ready mail for its owner, unless there is none to run it or no reason to.
#[cold]
fn post(cx: Cx<'_>, key: Key, state: State) {
    let (pool, slots) = (&cx.core.pool, &cx.core.slots);
    let binding = pool.binding(key.index());
    let (name, owner) = pool.mailbox_label(binding.mailbox);
    cx.mark(MarkKind::Posted(key.id(), name, owner));
    pool.post(
        binding.mailbox,
        key.entry_in(state),
        state.priority(),
        slots,
    );
    // Either whoever closes the mailbox finds the job, or this sees that it is closed.
    let is_undeliverable = !pool.mailbox_is_open(binding.mailbox);
    if (is_undeliverable || (cx.core.is_skipped(state) && !binding.is_local))
        && let Some(state) = slots.get(key.index()).turn_away(key)
        && state.is(Phase::Ready)
    {
        offer_again(cx, key, state, false);
        // Its waiters could not run it when they last looked.
        pool.rouse_watchers(&slots.get(key.index()).work_watchers);
    }
}
