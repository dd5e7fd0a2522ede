//! Running an item.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use framewise_trace::format::MarkKind;

use super::claim::{Item, stay_on_job};
use crate::context::{Cx, Work};
use crate::graph::{self, Settling};
use crate::jobs::batches::Cut;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, State, Tier};
use crate::pool::seat::SeatKind;
use crate::recorder::{ItemStart, Releaser, Site, Ticks};

/// How long a batch that is cut by time should take, in microseconds (G2).
const TIMED_BATCH: u64 = 100;

/// Runs `item`, for a thread that takes no other after it.
#[inline]
pub(crate) fn run_now(cx: Cx<'_>, item: Item) {
    graph::settling(cx, |cx| run(cx, item));
}

/// Runs `item`, and finishes its job if it was the last.
#[inline(never)]
pub(crate) fn run(cx: Settling<'_>, item: Item) {
    run_inline(cx, cx.core.slots.get(item.key.index()), item);
}

#[inline(always)]
pub(super) fn run_inline(cx: Settling<'_>, slot: &Slot, item: Item) {
    // The item may take long, so nothing that others wait for may stay put off.
    let is_fork = item.state.has(Flags::FORK);
    graph::settle_other_scopes(*cx, slot.scope(item.state));
    let takes_place =
        item.state.tier() == Tier::Background && enter_background(*cx, item.has_place);
    graph::settle_queues(*cx);

    let work = Work {
        key: Some(item.key),
        id: Some(item.key.id()),
        cancelled_with: if is_fork {
            slot.owner()
        } else {
            Some(item.key)
        },
        priority: item.state.priority(),
        frame: slot.frame(),
        seat_optional: (item.own || item.state.route() == Route::Mail)
            && cx.work().is_none_or(|below| below.seat_optional),
    };
    let ended = cx.enter(
        work,
        #[inline(always)]
        |_| run_or_skip(*cx, slot, &item),
    );
    if takes_place {
        cx.local.has_place.set(false);
        cx.core.pool.free_background_place();
        cx.local.unsettled.place.set(true);
    }
    if item.state.tier() == Tier::Background {
        if cx.local.seat_kind == SeatKind::Idle {
            cx.core.pool.note_idle_progress();
        }
        if !cx.core.is_skipped(item.state) {
            cx.core.pool.count_background_item();
        }
    }
    if let Some(at) = ended {
        graph::finish(cx, slot, item.key, at, Releaser::dependency(item.key.id()));
    } else if item.has_more {
        stay_on_job(cx, slot, &item);
    }
}

/// Returns whether this item is the one that makes the thread count as running background work.
fn enter_background(cx: Cx<'_>, has_place: bool) -> bool {
    cx.mark(MarkKind::Backlog(cx.core.pool.backlog()));
    if cx.local.seat_kind != SeatKind::Worker || cx.local.has_place.replace(true) {
        return false;
    }
    if has_place {
        // The place that it has just freed is in use again, so there is nothing to offer.
        cx.local.unsettled.place.set(false);
        cx.core.pool.note_background_taken();
    } else {
        cx.core.pool.force_background_place();
    }
    true
}

/// Returns when the job ended, if it is now the caller's to finish. Its closure is gone then.
#[inline(always)]
fn run_or_skip(cx: Cx<'_>, slot: &Slot, item: &Item) -> Option<Ticks> {
    let parallel = item.state.has(Flags::PARALLEL);
    let runs = !(cx.core.is_skipped(item.state) || (parallel && item.range.is_empty()));
    let (mut end, poll) = if runs {
        run_recorded(cx, slot, item)
    } else {
        (cx.recorded_time(), Poll::Ready(()))
    };
    let is_future = item.state.has(Flags::FUTURE);
    if is_future && poll.is_pending() && !cx.core.is_skipped(slot.state()) {
        graph::suspend(cx, slot, item.key, end);
        return None;
    }
    if parallel && !slot.leave() {
        return None;
    }
    if parallel && item.state.tier() == Tier::Background {
        // Batches recount in no set order, so the last word is said here.
        cx.core.pool.recount_backlog(slot, 0);
    }
    graph::fail_if_skipped(cx, item.key, slot.state());
    if parallel || is_future || !runs {
        graph::settle(cx);
        // SAFETY: the closure is still there, and is ours: by rule 3 of the slot for the last
        // to leave a parallel job, and by rule 2 for a future or a plain job that did not run.
        if let Err(payload) = catch_unwind(AssertUnwindSafe(move || unsafe { slot.drop_body() })) {
            graph::fail_with_panic(cx, item.key, payload);
        }
        end = end.max(cx.recorded_time());
    }
    Some(end)
}

#[inline(always)]
fn run_recorded(cx: Cx<'_>, slot: &Slot, item: &Item) -> (Ticks, Poll<()>) {
    let state = item.state;
    let timed = state.has(Flags::PARALLEL) && matches!(slot.batches.cut(), Cut::Timed(_));
    let mut start = 0;
    // A job with no name only brings the thread to work that records itself.
    let named = (cx.local.log.as_deref()).and_then(|log| Some((log, slot.site()?)));
    let log = named.map(|(log, _)| log);
    if let Some((log, site)) = named {
        if !cx.local.time_is_fresh.take() {
            log.now();
        }
        let release = slot.release();
        start = log.latest().max(release.0);
        log.begin_item(
            start,
            #[inline(always)]
            || describe_item(cx, slot, item, site, release),
        );
        if state.has(Flags::PARALLEL) {
            let cut = slot.batches.cut().into();
            log.batch(log.latest(), item.key.id(), &item.range, cut);
        }
    } else {
        cx.charge_seat(state.tier());
        if timed {
            start = cx.core.recorder.now();
        }
    }

    // No closure may borrow `item`: that would put it in memory, and an ordinary job would then pay
    // for the tests that only other kinds need.
    let range = item.range.clone();
    // SAFETY: `item` is a claim on a job with a closure, and is run once.
    let result = catch_unwind(AssertUnwindSafe(move || unsafe {
        slot.run_body(state, range)
    }));

    let end = match log {
        Some(log) => {
            let end = log.now();
            log.end_item(end, result.is_err());
            cx.local.time_is_fresh.set(true);
            end
        }
        None if timed => cx.core.recorder.now(),
        None => 0,
    };
    if timed {
        retime(cx, slot, item.range.len(), end.saturating_sub(start));
    }
    match result {
        Ok(poll) => (end, poll),
        Err(payload) => {
            fail(cx, slot, item.key, state, payload);
            (end, Poll::Ready(()))
        }
    }
}

/// Charges the seat too, since the record holds its debt.
#[inline(always)]
fn describe_item(
    cx: Cx<'_>,
    slot: &Slot,
    item: &Item,
    site: &'static Site,
    (ready, released_by): (Ticks, Releaser),
) -> ItemStart {
    let (seat, debt) = cx.charge_seat(item.state.tier());
    ItemStart {
        job: item.key.id(),
        site,
        tag: slot.tag(item.state),
        priority: item.state.priority(),
        seat,
        ready,
        source: item.source,
        share: item.share,
        debt,
        batch: item.state.has(Flags::PARALLEL),
        frame: slot.frame(),
        released_by,
    }
}

/// Sizes the next batch from this one. It at most doubles, as the next indices may cost more.
fn retime(cx: Cx<'_>, slot: &Slot, length: usize, took: Ticks) {
    let fitting = length as u64 * TIMED_BATCH * cx.core.microsecond / took.max(1);
    slot.batches.set_cut(Cut::Timed(Cut::size(
        fitting.min(2 * length as u64) as usize
    )));
}

#[cold]
fn fail(cx: Cx<'_>, slot: &Slot, key: Key, state: State, payload: Payload) {
    if state.has(Flags::PARALLEL) {
        // No more of its batches start.
        slot.batches.take(|remaining| remaining);
        slot.close();
    }
    graph::fail_with_panic(cx, key, payload);
    cx.local.time_is_fresh.set(false);
}
