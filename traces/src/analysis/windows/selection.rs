//! Which frames of a file are wanted.

use std::ops::RangeInclusive;

use crate::analysis::{FrameInfo, Trace};

/// Some of a file's frames. By default it is all of them, with whatever lies before and after.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Selection {
    /// Only those that the engine gave one of these numbers.
    pub frames: Option<RangeInclusive<u64>>,
    /// Only those of this phase. An empty name means those with none.
    pub phase: Option<String>,
    /// Only the late ones.
    pub late: bool,
    /// Also this many on each side of each.
    pub neighbours: u32,
}

impl Selection {
    /// The frames with these numbers.
    pub fn frames(numbers: RangeInclusive<u64>) -> Selection {
        Selection {
            frames: Some(numbers),
            ..Selection::default()
        }
    }

    pub(super) fn is_everything(&self) -> bool {
        self.frames.is_none() && self.phase.is_none() && !self.late
    }

    /// Rising.
    pub(super) fn positions(&self, trace: &Trace) -> Vec<u32> {
        let is_wanted = |frame: &&FrameInfo| {
            let phase = || frame.phase.map_or("", |phase| trace.name(phase));
            (self.frames.as_ref()).is_none_or(|numbers| numbers.contains(&frame.number))
                && self.phase.as_ref().is_none_or(|wanted| wanted == phase())
                && (frame.late || !self.late)
        };
        let wanted = trace.frames().iter().filter(is_wanted);
        with_neighbours(trace, wanted.map(|f| f.position as u32), self.neighbours)
    }
}

/// Rising `positions`, and those up to `reach` away from one, each once.
pub(super) fn with_neighbours(
    trace: &Trace,
    positions: impl IntoIterator<Item = u32>,
    reach: u32,
) -> Vec<u32> {
    let mut all: Vec<u32> = Vec::new();
    for at in positions {
        let from = (at.saturating_sub(reach)).max(all.last().map_or(0, |last| last + 1));
        all.extend(
            from..=at
                .saturating_add(reach)
                .min(trace.frames().len() as u32 - 1),
        );
    }
    all
}
