//! Letting frame work through in the middle of a background job (G3).

use framewise_trace::format::SpanKind;

use crate::Priority;
use crate::context::{Active, Cx};
use crate::dispatch::{self, Next, Tiers};
use crate::graph::{self, Settling};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::overseer::Absence;
use crate::pool::ready::Hints;
use crate::pool::seat::SeatKind;

/// The frame items that one checkpoint runs at most, so that the background job advances too.
const MOST_ITEMS: usize = 64;

/// `top` is the innermost job.
#[inline]
pub(crate) fn checkpoint(top: &Active) {
    let pool = &top.cx().core.pool;
    if top.work.priority == Priority::Background
        && (pool.hinted(Hints::FRAME) != 0 || pool.has_continuer(Line::Idle))
    {
        give_way(top.cx(), top);
    }
}

#[cold]
fn give_way(cx: Cx<'_>, top: &Active) {
    // With a frame job beneath, this job is frame work in all but name, and that job's wait
    // may run nothing else (W2).
    let over_frame_job =
        cx.any_on_stack(|work| work.priority != Priority::Background && work.key.is_some());
    if top.blocked.get() || over_frame_job {
        return;
    }
    if cx.local.seat_kind == SeatKind::Idle {
        // It runs no frame item, but a job that is back from `blocking` has no other way to a seat.
        if let Some(continuer) = cx.core.pool.next_continuer(Line::Idle) {
            take_turns(cx, continuer, Line::Idle);
        }
        return;
    }
    let ran = graph::settling(cx, run_frame_items);
    if ran > 0 {
        cx.end_span(None);
    } else {
        // That makes the next checkpoints cheap again.
        cx.core.pool.lower_frame_hints();
    }
}

/// Returns how many times the seat was used. If any, it has begun a span.
fn run_frame_items(cx: Settling<'_>) -> usize {
    let mut ran = 0;
    while ran < MOST_ITEMS
        && let Some(next) = dispatch::take(cx, Tiers::FrameOnly)
    {
        if ran == 0 {
            cx.begin_span(SpanKind::Checkpoint);
        }
        ran += 1;
        match (next, dispatch::line(*cx)) {
            (Next::Run(item), _) => dispatch::run(cx, item),
            (Next::HandOver(continuer), None) => dispatch::hand_over(*cx, continuer),
            (Next::HandOver(continuer), Some(line)) => {
                take_turns(*cx, continuer, line);
                break;
            }
        }
    }
    ran
}

/// Gives the seat to `continuer`, and waits in `line` for the next.
fn take_turns(cx: Cx<'_>, continuer: Continuer, line: Line) {
    cx.core.pool.count_aside(line);
    dispatch::step_aside(cx, Some(continuer), Absence::Bounded);
    dispatch::wait_for_seat(cx, line);
}
