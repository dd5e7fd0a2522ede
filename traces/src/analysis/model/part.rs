//! A trace that is part of another: it has that one's names, and its verdicts on some frames.

use std::ops::Range;
use std::sync::Arc;

use super::{Builder, Counts, FrameInfo, Trace};
use crate::format::{Damage, Event, Header, Nanos};

impl Builder {
    /// Starts a trace that has the `definitions` of `outline`, and its extent if `extent` is that.
    pub(crate) fn within(outline: &Trace, definitions: &[Event], extent: Range<Nanos>) -> Builder {
        let mut builder = Builder::default();
        // Names and keys can be many, and the outline has sorted them out.
        let is_known = |event: &&Event| matches!(event, Event::Site(_) | Event::Key(_));
        (definitions.iter().filter(|event| !is_known(event))).for_each(|event| builder.add(event));
        for lane in &outline.lanes {
            builder.add(&Event::Thread(lane.thread.clone()));
        }
        builder.names = Some(Arc::clone(&outline.names));
        builder.cover(extent);
        builder
    }

    /// Ends a trace that began [`within`](Self::within) `outline`, with its frames at `positions`.
    pub(crate) fn finish_within(self, outline: &Trace, positions: &[u32], damage: Damage) -> Trace {
        let mut trace = self.finish(Header::default(), damage);
        let renumber = |(position, &at): (usize, &u32)| FrameInfo {
            position,
            ..outline.frames[at as usize]
        };
        trace.frames = positions.iter().enumerate().map(renumber).collect();
        trace.frame_places = trace.frames.iter().map(|f| (f.index, f.position)).collect();
        trace.header.clone_from(&outline.header);
        trace.keys.clone_from(&outline.keys);
        trace.ending = outline.ending;
        trace
    }
}

impl Trace {
    /// Frees the timers that an outline needed only for its verdicts.
    pub(crate) fn forget_timers(&mut self) {
        (self.lanes.iter_mut()).for_each(|lane| lane.timers = Vec::new());
    }

    /// Says how many items it stands for, though it holds none.
    pub(crate) fn stand_for(&mut self, items: u64, steals: u64, share_takes: u64) {
        self.counts = Counts {
            items,
            steals,
            share_takes,
        };
    }
}
