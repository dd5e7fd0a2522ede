//! Finds the frames that have stalled, and a loop that has stalled between two.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Flight;
use crate::recorder::Recorder;
use crate::recorder::storage::frame_table::{Lookup, Summary};
use crate::recorder::time::clock::Ticks;

/// The frames that have neither ended nor been found stalled.
#[derive(Default)]
pub(super) struct OpenFrames {
    sequences: Vec<u64>,
    next: u64,
    /// The last frame that was found to have no successor.
    frozen_after: Option<u64>,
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
        stalled.or_else(|| self.frozen(recorder, flight, recorder.ticks_in(limit)))
    }

    /// The newest frame, if it ended `limit` ago and the next is overdue.
    fn frozen(&mut self, recorder: &Recorder, flight: &Flight, limit: Ticks) -> Option<Summary> {
        let frames = &recorder.0.frames;
        let newest = frames.find(frames.begun().checked_sub(1)?)?;
        // One frame alone is no loop, and a loop may be this slow by design.
        let before = frames.find(newest.sequence.checked_sub(1)?)?;
        let rested = newest.start.saturating_sub(before.end?);
        let is_frozen = recorder.now().saturating_sub(newest.end?) > limit
            && (rested < limit / 2 || newest.after_pause)
            // Relaxed: the flag stands alone. A frame is counted before it clears the flag, and
            // at worst a save is made for nothing.
            && !recorder.0.paused.load(Ordering::Relaxed)
            && frames.begun() == newest.sequence + 1
            && !flight.settings.skips(&newest);
        let is_news = is_frozen && self.frozen_after != Some(newest.sequence);
        is_news.then(|| {
            self.frozen_after = Some(newest.sequence);
            newest
        })
    }
}
