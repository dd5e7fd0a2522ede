//! Winning the right to run an item.

use std::ops::Range;

use framewise_trace::format::Source;

use crate::Priority;
use crate::context::Cx;
use crate::graph::{self, Settling};
use crate::jobs::key::{Entry, Key};
use crate::jobs::route::Route;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, Phase, State, Tier};

/// A claim on a plain job or on one batch. It must be run, or its job never finishes.
#[must_use]
pub(crate) struct Item {
    pub(crate) key: Key,
    pub(crate) state: State,
    /// The batch. It is empty for a plain job, and if others took the last indices first.
    pub(crate) range: Range<usize>,
    /// Whether the job has batches left after this one.
    pub(crate) has_more: bool,
    pub(crate) source: Source,
    /// Whether it was taken as the background's share.
    pub(crate) share: bool,
    /// Whether the taker got a background place for it.
    pub(crate) has_place: bool,
    /// Whether it is a batch of the loop that this thread began.
    pub(crate) own: bool,
}

impl Item {
    #[inline(always)]
    pub(crate) fn new(key: Key, state: State, source: Source) -> Self {
        Item {
            key,
            state,
            range: 0..0,
            has_more: false,
            source,
            share: false,
            has_place: false,
            own: false,
        }
    }
}

/// Claims an item of the job in slot `index`, if it is ready and `wanted`.
#[inline(always)]
pub(super) fn claim(
    cx: Cx<'_>,
    index: u32,
    source: Source,
    wanted: impl Fn(State) -> bool,
) -> Option<Item> {
    let slot = cx.core.slots.get(index);
    let state = slot.claim(wanted)?;
    let key = Key::new(index, state.generation());
    let mut item = Item::new(key, state, source);
    if state.has(Flags::PARALLEL) {
        (item.range, item.has_more) = cut_batch(cx, slot, state);
    } else if state.tier() == Tier::Background {
        cx.core.pool.change_backlog(-1);
    }
    Some(item)
}

/// Returns the next batch, and whether there are more.
#[inline(never)]
fn cut_batch(cx: Cx<'_>, slot: &Slot, state: State) -> (Range<usize>, bool) {
    let cut = slot.batches.cut();
    let skipped = cx.core.is_skipped(state);
    let (range, left) = slot.batches.take(|remaining| match skipped {
        true => remaining,
        false => cut.next_length(remaining, cx.core.pool.seat_count()),
    });

    if left == 0 {
        slot.close();
    }
    if state.tier() == Tier::Background {
        cx.core.pool.recount_backlog(slot, left);
    }
    (range, left > 0)
}

/// Claims an item of `key`'s job directly. Its entry in the queues goes stale.
///
/// Mail is claimed by its owner and by no other thread, whatever is `wanted`.
#[inline]
pub(crate) fn claim_job(cx: Cx<'_>, key: Key, wanted: impl Fn(State) -> bool) -> Option<Item> {
    claim(cx, key.index(), Source::Claimed, |state| {
        state.generation() == key.generation()
            && match state.route() {
                Route::Mail => cx.owns_mail(key.index()),
                _ => wanted(state),
            }
    })
}

/// Claims an item by an entry that has left its queue, unless the entry is stale.
#[inline(always)]
pub(super) fn claim_entry(
    cx: Cx<'_>,
    entry: Entry,
    source: Source,
    priority: Priority,
) -> Option<Item> {
    let item = claim(cx, entry.index(), source, |state| {
        entry.matches(state) && state.priority() == priority && cx.may_run(state)
    })?;
    if item.has_more {
        invite_others(cx, &item);
    }
    Some(item)
}

/// Puts back the entry of a parallel job that has batches left. A seat that is new to the job puts
/// back two, so that others join it as a tree rather than one after the other.
#[inline(always)]
fn invite_others(cx: Cx<'_>, item: &Item) {
    let is_new = item.source != Source::Own;
    if is_new && cx.core.pool.seat_count() > 2 && may_add_entry(cx, item.state) {
        graph::offer(cx, item.key, item.state, true);
    }
    graph::offer(cx, item.key, item.state, true);
}

/// For a thread that has run a batch, and may find that others have taken the entries that it put
/// back. It keeps the job at hand, rather than go and steal one of them in turn.
#[inline(always)]
pub(super) fn stay_on_job(cx: Settling<'_>, slot: &Slot, item: &Item) {
    // A waiter that claimed the batch directly will claim the next one too.
    if item.source != Source::Claimed
        && may_add_entry(*cx, item.state)
        && slot
            .state_of(item.key)
            .is_some_and(|state| state.is(Phase::Ready))
    {
        graph::hold_released(cx, item.key, item.state);
    }
}

/// An entry is added only to an empty deque, so a job never has more than two for each seat.
#[inline(always)]
fn may_add_entry(cx: Cx<'_>, state: State) -> bool {
    state.route().may_stay_near()
        && cx
            .seat()
            .as_ref()
            .is_some_and(|seat| seat.has_none_queued(state.priority()))
}
