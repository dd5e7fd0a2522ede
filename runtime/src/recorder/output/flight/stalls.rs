//! Finds the frames that have stalled.

use std::time::Duration;

use super::Flight;
use crate::recorder::Recorder;
use crate::recorder::storage::frame_table::{Lookup, Summary};

/// The frames that have neither ended nor been found stalled.
#[derive(Default)]
pub(super) struct OpenFrames {
    sequences: Vec<u64>,
    next: u64,
}

impl OpenFrames {
    /// The oldest of the frames that have stalled since the last call. One trace shows them all.
    pub(super) fn stalled(
        &mut self,
        recorder: &Recorder,
        flight: &Flight,
        limit: Duration,
    ) -> Option<Summary> {
        let frames = &recorder.0.frames;
        let began_too_early = recorder.now().saturating_sub(recorder.ticks_in(limit));
        let begun = frames.begun();
        self.sequences.extend(self.next.max(frames.oldest())..begun);
        self.next = begun;

        let mut stalled = None;
        self.sequences.retain(|&n| match frames.look_up(n) {
            Lookup::Found(frame) if frame.end.is_some() => false,
            Lookup::Found(frame) if frame.start < began_too_early => {
                let skipped = flight.settings.skips(&frame);
                stalled = stalled.or(Some(frame).filter(|_| !skipped));
                skipped
            }
            Lookup::Found(_) | Lookup::Busy => true,
            Lookup::Overwritten => false,
        });
        stalled
    }
}
