//! Putting a job that is ready where a thread will find it.

use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, State, Tier};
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

#[inline(always)]
pub(super) fn offer_inline(cx: Cx<'_>, key: Key, state: State, local: bool) {
    let (pool, entry) = (&cx.core.pool, key.entry());
    if !(local
        && cx
            .seat()
            .as_ref()
            .is_some_and(|seat| pool.try_push_own(seat, entry, state)))
    {
        pool.push_shared(entry, state, &cx.core.slots);
    }
    let takers = if state.has(Flags::PARALLEL) {
        FAN_OUT
    } else {
        1
    };
    pool.announce(state, takers);
}
