//! Showing in the trace the time that a steal spends in other libraries' destructors.
//!
//! A steal pins crossbeam-epoch, and every 128th pin on a thread drops whatever anyone in the
//! process has retired there. The deque can be given no collector of its own, and a thread that
//! stayed pinned to avoid that would keep everyone's garbage alive for as long as its job ran.

use std::panic::Location;

use framewise_trace::format::{EPOCH_DESTRUCTORS, Source};

use crate::Priority;
use crate::context::Cx;
use crate::recorder::{ItemStart, Ticks};

/// In microseconds. A steal by itself takes far less than one.
const SLOW: u64 = 500;

/// Calls `steal`, which takes an entry of `priority`, and records it as an item if it was slow.
#[inline]
pub(super) fn watch_steal(cx: Cx<'_>, priority: Priority, steal: &mut dyn FnMut()) {
    let start = cx.recorded_time();
    steal();
    let end = cx.recorded_time();
    if end.saturating_sub(start) > SLOW * cx.core.microsecond {
        record(cx, priority, start, end);
    }
}

#[cold]
fn record(cx: Cx<'_>, priority: Priority, start: Ticks, end: Ticks) {
    // A thread that hardly computed was preempted, which is no fault of any destructor.
    let Some(log) = cx
        .local
        .log
        .as_ref()
        .filter(|log| log.may_have_computed(SLOW * cx.core.microsecond))
    else {
        return;
    };
    let item = ItemStart {
        job: cx.core.pool.slotless_key(cx.local.index).id(),
        site: cx
            .core
            .recorder
            .site(EPOCH_DESTRUCTORS.into(), Location::caller()),
        tag: None,
        priority,
        seat: cx.seat_index(),
        ready: start,
        source: Source::Claimed,
        share: false,
        debt: 0,
        batch: false,
        frame: cx.frame(),
        released_by: cx.as_releaser(),
    };
    log.begin_item_late(start, item);
    log.end_item(end, false);
}
