//! Shares out the loop's time among its frames.

use super::Timing;
use crate::format::{Nanos, SiteId};

/// One frame's turn: from when the loop was done with the frame before until it is done with this.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub length: Nanos,
    /// Whether the next frame followed it. If not, `length` stops at the frame's end.
    pub whole: bool,
    /// The part of it inside the frame and outside pacing waits.
    pub work: Nanos,
    /// The part of `work` in other marked waits.
    pub waited: Nanos,
    /// The part outside `work` that lies in timers and marked waits.
    pub marked: Nanos,
    pub budget: Nanos,
    pub phase: Option<SiteId>,
}

impl Slot {
    /// Whether the loop had time to spare.
    pub fn idles(&self) -> bool {
        self.length - (self.work - self.waited) > self.length / 10
    }

    /// Whether it lasted for two periods, give or take, so that no catching up can hide it.
    pub fn skipped(&self, period: Nanos) -> bool {
        self.length / 19 > period / 10
    }

    /// By how much it was longer than a period, or shorter.
    pub fn excess(&self, period: Nanos) -> i128 {
        i128::from(self.length) - i128::from(period)
    }

    /// The longer of its budget and the loop's rhythm.
    pub fn allowed(&self, rhythm: Nanos) -> Nanos {
        match rhythm.saturating_sub(self.budget) > self.budget / 32 {
            true => rhythm,
            false => self.budget,
        }
    }
}

/// Where frames overlap as in a pipeline, the player sees them as they end. So the time for which
/// the one before was still open is not a frame's own.
pub(super) fn slots(frames: &[Timing]) -> Vec<Slot> {
    let overlap_with_next = |at: usize| match frames.get(at..at + 2) {
        Some([frame, next]) if frame.next_start.is_some() && frame.end <= next.end => {
            frame.end.saturating_sub(next.start)
        }
        _ => 0,
    };
    let slot = |(at, frame): (usize, &Timing)| {
        let before = at.checked_sub(1);
        let shared = match before.filter(|&before| frames[before].next_start.is_some()) {
            Some(before) => overlap_with_next(before),
            // The frame before is not known, so take it to be like those after.
            None => overlap_with_next(at).min(overlap_with_next(at + 1)),
        };
        let own = (frame.end.saturating_sub(frame.start)).saturating_sub(shared);
        let between = (frame.next_start).map_or(0, |next| next.saturating_sub(frame.end));
        let work = own.saturating_sub(frame.paced);
        Slot {
            length: own.saturating_add(between),
            whole: frame.next_start.is_some(),
            work,
            waited: frame.waited.saturating_sub(frame.paced).min(work),
            marked: frame.marked_between.saturating_add(frame.paced),
            budget: frame.budget,
            phase: frame.phase,
        }
    };
    frames.iter().enumerate().map(slot).collect()
}
