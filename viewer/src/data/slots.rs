//! Where each frame stands in the frame strip. Lost frames keep their room.

use std::ops::Range;

use framewise_trace::analysis::FrameInfo;

use crate::plot::Stretch;

pub struct Slots {
    /// By the frame's place, rising.
    slots: Vec<u64>,
    /// The slots of lost frames, rising.
    pub lost: Vec<Range<u64>>,
}

impl Slots {
    pub fn new(frames: &[FrameInfo]) -> Self {
        let (mut slots, mut lost) = (Vec::with_capacity(frames.len()), Vec::new());
        let (mut next, mut newest) = (0, None);
        for frame in frames {
            let missing = newest.map_or(0, |last: u32| frame.index.0.saturating_sub(last));
            // However many are lost, those that are left stay wide enough to see.
            let missing = u64::from(missing.saturating_sub(1)).min(frames.len() as u64);
            lost.extend((missing > 0).then_some(next..next + missing));
            slots.push(next + missing);
            (next, newest) = (next + missing + 1, newest.max(Some(frame.index.0)));
        }
        Self { slots, lost }
    }

    pub fn count(&self) -> u64 {
        self.slots.last().map_or(0, |last| last + 1)
    }

    /// One past the last frame has the slot past the last.
    pub fn of(&self, place: usize) -> u64 {
        self.slots.get(place).copied().unwrap_or(self.count())
    }

    /// The place of the frame in this slot, or else of the last before it.
    pub fn place_at(&self, slot: f64) -> Option<usize> {
        let reached = (self.slots).partition_point(|&other| other as f64 <= slot.max(0.0));
        reached.checked_sub(1)
    }

    pub fn bar(&self, place: usize, value: f64) -> Stretch {
        Stretch::new(place, self.of(place), self.of(place) + 1, value)
    }
}
