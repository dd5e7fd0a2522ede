//! Frames, and what makes one cut.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::LAST_MOMENT;
use crate::format::{Frame, FrameIndex, Nanos, SiteId, ThreadId};

/// A frame that begins while this many others are open is not analysed: the cost would grow with
/// the square of their number.
const MOST_OPEN_FRAMES: usize = 32;

/// A frame of a [`Trace`](super::Trace).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FrameInfo {
    /// Its place in [`Trace::frames`](super::Trace::frames).
    pub position: usize,
    /// What events call it.
    pub index: FrameIndex,
    /// What the engine calls it.
    pub number: u64,
    /// When it began.
    pub start: Nanos,
    /// When it ended, or the end of the trace if it is open.
    pub end: Nanos,
    /// When the next frame began, if that was after its end: the time between two frames belongs to
    /// the earlier. It is the end of the trace if that was saved because no frame followed.
    pub until: Nanos,
    /// From its start to the next frame's; `None` if that is not in the trace, or frames paused.
    pub interval: Option<Nanos>,
    /// The thread that began it.
    pub begin_thread: ThreadId,
    /// The thread that ended it.
    pub end_thread: ThreadId,
    /// How long it may take.
    pub budget: Nanos,
    /// How soon the next frame was due: the budget, or the loop's own rhythm.
    pub period: Nanos,
    /// Its phase, such as "loading".
    pub phase: Option<SiteId>,
    /// Whether the frame guard was on.
    pub guard: bool,
    /// Whether it overran its budget or missed a vsync, or is open and already has. Jitter in a wait
    /// for vsync is not late.
    pub late: bool,
    /// By how much it was late; 0 if it was on time.
    pub overrun: Nanos,
    /// Whether it held up the next frame. A frame can be over its budget and not do so.
    pub missed: bool,
    /// Whether some of its events may be lost. Its duration is still exact.
    pub cut: bool,
    /// Whether it had not ended when the trace did.
    pub open: bool,
    pub(crate) crowded: bool,
}

impl FrameInfo {
    /// How long it took, or has taken so far.
    pub fn duration(&self) -> Nanos {
        self.end - self.start
    }

    /// The time from its end until the next frame.
    pub fn time_between(&self) -> Nanos {
        self.until - self.end
    }

    /// How long it lasted for the player: until the next frame if it held that up, and otherwise
    /// its duration.
    pub fn felt(&self) -> Nanos {
        match self.missed {
            true => self.until - self.start,
            false => self.duration(),
        }
    }

    /// From its start, for as long as it was [`felt`](Self::felt).
    pub fn felt_time(&self) -> Range<Nanos> {
        self.start..self.start + self.felt()
    }

    /// The moment from which it was late; the end of its felt time if it was not.
    pub fn deadline(&self) -> Nanos {
        self.start + self.felt().saturating_sub(self.overrun)
    }

    /// Orders frames from best to worst: those on time by their duration, then the late ones by how
    /// late they were.
    pub fn severity(&self) -> impl Ord + Copy + use<> {
        (self.overrun, self.duration())
    }

    /// Whether it is neither cut nor open. Only whole frames count in statistics.
    pub fn is_whole(&self) -> bool {
        !self.cut && !self.open
    }

    /// Whether this is a frame thread: the one that began it, or the one that ended it.
    pub(crate) fn runs_on(&self, thread: ThreadId) -> bool {
        thread == self.begin_thread || thread == self.end_thread
    }

    pub(crate) fn time(&self) -> Range<Nanos> {
        self.start..self.end
    }
}

/// Orders the frames as they began, and marks those that overlap one of the `holes` as cut. Their
/// verdicts come later.
pub(super) fn arrange(
    mut frames: Vec<Frame>,
    mut holes: Vec<Range<Nanos>>,
    trace_end: Nanos,
) -> Vec<FrameInfo> {
    // Of two records of one frame, the one that saw it end is kept.
    frames.sort_by_key(|frame| (frame.index, frame.end.is_none()));
    frames.dedup_by_key(|frame| frame.index);
    frames.sort_by_key(|frame| frame.start);

    holes.sort_by_key(|hole| hole.start);
    let mut reach = 0;
    for hole in &mut holes {
        reach = hole.end.max(reach);
        hole.end = reach;
    }

    let mut open_ends = BinaryHeap::new();
    let describe = |(position, frame): (usize, Frame)| {
        let start = frame.start.min(LAST_MOMENT);
        let end = frame.end.unwrap_or(trace_end).clamp(start, LAST_MOMENT);
        while open_ends.peek().is_some_and(|&Reverse(end)| end <= start) {
            open_ends.pop();
        }
        let crowded = open_ends.len() >= MOST_OPEN_FRAMES;
        if !crowded {
            open_ends.push(Reverse(end));
        }
        let earlier_holes = &holes[..holes.partition_point(|hole| hole.start <= end)];
        FrameInfo {
            position,
            index: frame.index,
            number: frame.number,
            start,
            end,
            begin_thread: frame.begin_thread,
            end_thread: frame.end_thread,
            budget: frame.budget,
            phase: frame.phase,
            guard: frame.guard,
            until: end,
            interval: None,
            period: frame.budget,
            late: false,
            overrun: 0,
            missed: false,
            cut: earlier_holes.last().is_some_and(|hole| hole.end >= start),
            open: frame.end.is_none(),
            crowded,
        }
    };
    frames.into_iter().enumerate().map(describe).collect()
}
