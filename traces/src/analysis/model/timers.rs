//! The engine's timers and marked waits, which need not nest.

use std::cmp::Reverse;
use std::ops::Range;

use crate::format::{FrameIndex, Nanos, SiteId};

/// One run of a timer, or one marked wait for something outside.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TimerSpan {
    /// Its name.
    pub site: SiteId,
    /// When it started.
    pub start: Nanos,
    /// When it ended, or the end of the trace if it is open.
    pub end: Nanos,
    /// The frame that it belongs to.
    pub frame: Option<FrameIndex>,
    /// Whether it is a wait for something outside, such as vsync.
    pub external: bool,
    /// Whether that wait only keeps the frame rate down.
    pub pacing: bool,
    /// Whether it had not ended when the trace did.
    pub open: bool,
    /// How many earlier ones on its thread hold it whole.
    pub depth: u16,
    /// One past the index of the nearest earlier one that ends no sooner; 0 if there is none.
    pub(super) holder: u32,
}

pub(super) fn arrange(timers: &mut [TimerSpan], trace_end: Nanos) {
    timers.sort_by_key(|timer| (timer.start, Reverse(timer.end)));
    for index in 0..timers.len() {
        let end = timers[index].end.min(trace_end);
        let mut holder = index;
        while holder > 0 && timers[holder - 1].end < end {
            holder = timers[holder - 1].holder as usize;
        }
        let depth = holder.checked_sub(1).map(|outer| timers[outer].depth);
        let timer = &mut timers[index];
        timer.end = end;
        timer.holder = holder as u32;
        timer.depth = depth.map_or(0, |depth| depth.saturating_add(1));
    }
}

/// Those that overlap `time`, latest start first.
pub(super) fn overlapping(
    timers: &[TimerSpan],
    time: Range<Nanos>,
) -> impl Iterator<Item = &TimerSpan> {
    let mut count = timers.partition_point(|timer| timer.start < time.end);
    std::iter::from_fn(move || {
        loop {
            let timer = timers[..count].last()?;
            if timer.end > time.start {
                count -= 1;
                return Some(timer);
            }
            count = timer.holder as usize;
        }
    })
}
