//! Which frames of a run deserve a look.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use framewise_trace::analysis::{FrameInfo, Trace};

/// The list of worst frames has every late one up to the most, and is filled up to the least.
const WORST_FRAMES: RangeInclusive<usize> = 20..=1000;

pub struct Ranking {
    /// The places of the late frames, rising.
    pub late: Vec<usize>,
    /// The places of the worst frames, worst first.
    pub worst: Vec<usize>,
    /// The place of the one to look at first, which may be the one that stalled or crashed.
    pub first: Option<usize>,
}

impl Ranking {
    pub fn of(trace: &Trace) -> Self {
        let late = trace.frames().iter().filter(|frame| frame.late);
        let late: Vec<_> = late.map(|frame| frame.position).collect();
        let mut frames: Vec<&FrameInfo> = trace.frames().iter().collect();
        frames.sort_by_key(|frame| Reverse(frame.severity()));
        frames.truncate(late.len().clamp(*WORST_FRAMES.start(), *WORST_FRAMES.end()));
        let worst = frames.iter().map(|frame| frame.position).collect();
        let first = trace.worst_frame().map(|frame| frame.position);
        Self { late, worst, first }
    }
}
