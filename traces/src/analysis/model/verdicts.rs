//! Puts a trace's frames to the rule for lateness.

use std::ops::Range;

use foldhash::HashMap;

use super::lane::LaneData;
use super::{FrameInfo, LAST_MOMENT, TimerSpan};
use crate::format::{End, FrameIndex, Nanos, Pacing, SaveReason};
use crate::lateness::{Timing, judge};

pub(super) fn give(
    frames: &mut [FrameInfo],
    lanes: &[LaneData],
    pacing: &HashMap<FrameIndex, Pacing>,
    ending: Option<End>,
) {
    let timers: HashMap<_, _> = lanes.iter().map(|l| (l.thread.id, &l.timers)).collect();
    let mut timings = Vec::with_capacity(frames.len());
    for at in 0..frames.len() {
        let frame = frames[at];
        let was_due = |next: &&FrameInfo| {
            next.index.0 == frame.index.0.wrapping_add(1)
                && !pacing.get(&next.index).is_some_and(|told| told.after_pause)
        };
        let next = frames.get(at + 1).filter(was_due).copied();
        let freeze = ending.filter(|end| end.reason == SaveReason::Stalled(frame.index));
        let freeze = freeze.filter(|_| !frame.open && at + 1 == frames.len());
        let next_start = (next.map(|n| n.start)).or(freeze.map(|end| end.time.min(LAST_MOMENT)));
        frames[at].interval = next.map(|next| next.start - frame.start);
        frames[at].until = frame.end.max(next_start.unwrap_or(0));

        // In a pipeline, the thread's earlier waits were for the frame before.
        let handed_on = frames[..at].last().map(|before| before.end);
        let handed_on = handed_on.filter(|time| frame.time().contains(time) && !frame.open);
        let inside = handed_on.unwrap_or(frame.start)..frame.end;
        let between = frame.end..frames[at].until;
        let marked = |thread, time, counts| match timers.get(&thread) {
            Some(timers) if !frame.crowded => covered(timers, time, counts),
            _ => 0,
        };
        let told = pacing.get(&frame.index).map_or(0, |told| told.waited);
        let paced = marked(frame.end_thread, inside.clone(), |timer| timer.pacing).max(told);
        timings.push(Timing {
            start: frame.start,
            end: frame.end,
            next_start,
            budget: frame.budget,
            phase: frame.phase,
            waited: marked(frame.end_thread, inside, |timer| timer.external).max(paced),
            paced,
            marked_between: marked(next.unwrap_or(frame).begin_thread, between, |_| true),
        });
    }
    for (frame, verdict) in frames.iter_mut().zip(judge(&timings)) {
        frame.late = verdict.overrun > 0;
        frame.overrun = verdict.overrun;
        frame.period = verdict.period;
        frame.missed = verdict.missed;
    }
}

/// How much of `time` lies in the timers that start during it.
fn covered(timers: &[TimerSpan], time: Range<Nanos>, counts: fn(&TimerSpan) -> bool) -> Nanos {
    let later = &timers[timers.partition_point(|timer| timer.start < time.start)..];
    let during = later.iter().take_while(|timer| timer.start < time.end);
    let (mut total, mut reach) = (0, time.start);
    for timer in during.filter(|timer| counts(timer)) {
        let end = timer.end.clamp(reach, time.end);
        total += end.saturating_sub(timer.start.max(reach));
        reach = end;
    }
    total
}
