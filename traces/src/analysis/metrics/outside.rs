//! The time that the frame's thread spends in the engine's own code.

use std::ops::Range;

use crate::analysis::Lane;
use crate::format::Nanos;

/// The recorder does not sample processor time around anything shorter.
const SAMPLED: Nanos = 400_000;

/// Anything shorter is not looked into for preemption.
const NOTICEABLE: Nanos = 50_000;

/// A thread's time outside jobs and the scheduler's waits, and not preempted.
#[derive(Default)]
struct OwnTime {
    marked: Nanos,
    unmarked: Nanos,
    /// The part of `unmarked` that it spent off its core.
    asleep: Nanos,
}

/// A frame's time outside jobs, in itself and in the `gap` before the next one.
///
/// Pacing is left out, since it shrinks by whatever the rest grows. An engine need not mark it, so
/// a sleep counts only where a marked wait is the likelier pacing.
pub(super) fn outside_jobs(lane: Lane<'_>, frame: Range<Nanos>, gap: Range<Nanos>) -> Nanos {
    let (inside, after) = (OwnTime::of(lane, frame), OwnTime::of(lane, gap));
    let marked = inside.marked + after.marked;
    let pacing = if after.asleep > marked {
        after.asleep
    } else if marked == 0 && !lane.usage().is_empty() {
        inside.asleep
    } else {
        0
    };
    inside.unmarked + after.unmarked - pacing
}

impl OwnTime {
    fn of(lane: Lane<'_>, time: Range<Nanos>) -> OwnTime {
        let mut waits: Vec<_> = lane.timers_in(time.clone()).collect();
        waits.retain(|timer| timer.external);
        let (mut own, mut marked_until) = (OwnTime::default(), 0);
        for stretch in lane.stretches(time).filter(|s| s.entry.is_none()) {
            let (start, end) = (stretch.time.start, stretch.time.end);
            while let Some(wait) = waits.pop_if(|wait| wait.start <= start) {
                marked_until = marked_until.max(wait.end);
            }
            let mut now = marked_until.clamp(start, end);
            let (mut unmarked, mut preempted) = (0, 0);
            let mut add = |piece: Range<Nanos>| {
                let length = piece.end.saturating_sub(piece.start);
                unmarked += length;
                if length >= NOTICEABLE {
                    preempted += lane.surely_preempted(piece);
                }
            };
            while let Some(wait) = waits.pop_if(|wait| wait.start < end) {
                add(now..wait.start);
                marked_until = marked_until.max(wait.end);
                now = marked_until.clamp(start, end);
            }
            add(now..end);
            own.marked += end - start - unmarked;
            // A worker that the thread wakes often takes its core for a while.
            unmarked -= preempted;
            own.unmarked += unmarked;
            if unmarked >= SAMPLED {
                own.asleep += unmarked.saturating_sub(lane.on_core(stretch.time));
            }
        }
        own
    }
}
