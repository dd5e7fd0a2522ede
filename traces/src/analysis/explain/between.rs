//! The time between a frame and the next, which belongs to the earlier.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::words::{Time, named};
use crate::analysis::{FrameInfo, Trace};
use crate::format::{Nanos, SiteId, ThreadId};
use crate::lateness::median;

/// A timer that covers less than one part in this many of the time is left out.
const NEGLIGIBLE: Nanos = 20;

/// How many timers and waits a sentence names.
const MOST_NAMED: usize = 3;

/// A timer or a marked wait in the time between a frame and the next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Between {
    /// Its name and place.
    pub site: SiteId,
    /// Whether it is a marked wait.
    pub wait: bool,
    /// How much of the time it covers. Timers may overlap.
    pub time: Nanos,
}

/// How far a frame is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reach {
    End,
    NextFrame,
}

impl Reach {
    /// On to the next frame, if the time between them may be why `frame` was late.
    pub fn of(trace: &Trace, frame: &FrameInfo, ordinary: &[usize]) -> Reach {
        let gap_after = |&other: &usize| trace.frames()[other].time_between();
        let usual = median(ordinary.iter().map(gap_after)).unwrap_or(0);
        let (gap, period) = (frame.time_between(), frame.period);
        // After an overrun, a loop that waits between frames may wait for all of a period.
        let waits_there = usual > period / 50 || ordinary.is_empty();
        let slack = match frame.duration() > period && waits_there {
            true => period.max(usual),
            false => usual,
        };
        match frame.missed && gap.saturating_sub(slack) > period / 10 {
            true => Reach::NextFrame,
            false => Reach::End,
        }
    }

    /// The frame as if it ended there.
    pub fn stretch(self, trace: &Trace, frame: &FrameInfo) -> FrameInfo {
        match self {
            Reach::NextFrame if frame.time_between() > 0 => FrameInfo {
                end: frame.until,
                end_thread: loop_thread(trace, frame),
                ..*frame
            },
            _ => *frame,
        }
    }
}

/// The thread that begins the next frame.
fn loop_thread(trace: &Trace, frame: &FrameInfo) -> ThreadId {
    let next = trace.frames().get(frame.position + 1);
    next.unwrap_or(frame).begin_thread
}

/// Longest first.
pub(super) fn parts(trace: &Trace, frame: &FrameInfo) -> Vec<Between> {
    let lane = trace.lane(loop_thread(trace, frame));
    let timers = (lane.into_iter()).flat_map(|lane| lane.timers_in(frame.end..frame.until));
    let mut by_name = BTreeMap::new();
    for timer in timers.filter(|timer| timer.start >= frame.start) {
        let (site, wait) = (timer.site, timer.external);
        let part = by_name.entry((trace.names.of(site), wait));
        let part = part.or_insert(Between {
            site,
            wait,
            time: 0,
        });
        let time = (timer.end.min(frame.until)).saturating_sub(timer.start.max(frame.end));
        part.time = part.time.saturating_add(time).min(frame.time_between());
    }
    let mut parts: Vec<_> = by_name.into_values().collect();
    parts.retain(|part| part.time > frame.time_between() / NEGLIGIBLE);
    parts.sort_by_key(|part| Reverse(part.time));
    parts
}

/// `None` if next to no time passed, or there is nothing to say of it.
pub(super) fn sentence(trace: &Trace, frame: &FrameInfo, parts: &[Between]) -> Option<String> {
    let describe = |part: &Between| {
        let kind = if part.wait { "wait" } else { "timer" };
        let (time, name) = (Time(part.time), named(trace, part.site));
        format!("{time} in the {kind} {name}")
    };
    let named: Vec<_> = parts.iter().take(MOST_NAMED).map(describe).collect();
    let spent = match named.is_empty() {
        true => ", in no timer or marked wait".into(),
        false => format!(": {}", named.join(", ")),
    };
    let gap = frame.time_between();
    let is_telling = frame.missed || !parts.is_empty();
    (is_telling && gap > frame.period / 100)
        .then(|| format!("After it, {} passed{spent}.", Time(gap)))
}
