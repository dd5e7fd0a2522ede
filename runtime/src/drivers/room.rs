//! Finding a slot for a new job when `capacity` are in flight (J2).

use framewise_trace::format::SpanKind;

use crate::context::{Cx, with_current};
use crate::dispatch::{self, Tiers};
use crate::jobs::store::FreeSlot;
use crate::recorder::Site;
use crate::unwind::never_unwind;
use crate::{graph, wait};

/// Making room goes on for this many microseconds, so that the next jobs find slots too.
const MAKE_ROOM_FOR: u64 = 20;

/// A slot for a job from `site`. An outside thread may run any job meanwhile, to make room.
#[inline(always)]
pub(crate) fn reserve(cx: Cx<'_>, site: &Site) -> FreeSlot {
    let free = cx.core.slots.take_counted(&cx.local.slots);
    free.unwrap_or_else(|| reserve_when_full(cx, site))
}

/// Inside a job, running others could deadlock on what that job holds, so the capacity gives way.
#[cold]
fn reserve_when_full(cx: Cx<'_>, site: &Site) -> FreeSlot {
    let made = with_current(|job| job.is_none()).then(|| never_unwind(|| make_room(cx)));
    made.flatten().unwrap_or_else(|| graph::overflow(cx, site))
}

/// Runs items until a slot is free. Gives up when there is nothing that it may run.
fn make_room(cx: Cx<'_>) -> Option<FreeSlot> {
    let (core, tiers) = (cx.core, Tiers::Guarded);
    if !cx.try_sit() {
        return None;
    }
    cx.begin_span(SpanKind::MakeRoom);
    let free = graph::settling(cx, |cx| {
        let start = core.recorder.now();
        let mut free = None;
        while free.is_none() && wait::help(cx, tiers) {
            free = core.slots.take_counted(&cx.local.slots);
        }
        let is_brief =
            || core.recorder.now().wrapping_sub(start) < MAKE_ROOM_FOR * core.microsecond;
        while free.is_some() && core.slots.is_cached() && is_brief() && wait::help(cx, tiers) {}
        cx.end_span(None);
        free
    });
    dispatch::leave_scheduler(cx);
    free.or_else(|| core.slots.take_counted(&cx.local.slots))
}
