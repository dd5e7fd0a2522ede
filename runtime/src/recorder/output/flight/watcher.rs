//! The flight recorder's thread, which makes every save but that of a crash.

use std::collections::VecDeque;
use std::thread;

use framewise_trace::format::SaveReason;

use super::Trigger;
use super::late::Undecided;
use super::saving::Saving;
use super::stalls::OpenFrames;
use crate::recorder::Recorder;
use crate::recorder::output::stream::READ_INTERVAL;

/// With more saves than this waiting for later frames, the oldest stops waiting.
const MOST_UNFINISHED: usize = 4;

pub(super) fn run(recorder: &Recorder) {
    let Some(flight) = &recorder.0.flight else {
        return;
    };
    let mut open_frames = OpenFrames::default();
    let mut undecided = Undecided::default();
    let mut unfinished = VecDeque::new();
    loop {
        let closing = recorder.0.savers.is_closing();
        let in_doubt = undecided.judge(recorder, flight, closing);
        let stall_after = flight.settings.stall_after.filter(|_| !closing);
        let stalled = stall_after.and_then(|limit| open_frames.stalled(recorder, flight, limit));
        if let Some(frame) = stalled {
            flight.trigger(Trigger::about(frame, SaveReason::Stalled(frame.index())));
        }

        while let Some(trigger) = flight.triggers.pop() {
            let saving = Saving::begin(recorder, flight, trigger);
            if matches!(trigger.reason, SaveReason::Panic | SaveReason::Exit) {
                // The process may end as soon as this one is saved.
                unfinished.drain(..).for_each(Saving::finish);
            }
            unfinished.extend(saving.go_on());
            let excess = unfinished.len().saturating_sub(MOST_UNFINISHED);
            unfinished.drain(..excess).for_each(Saving::finish);
        }
        if closing {
            return unfinished.into_iter().for_each(Saving::finish);
        }
        unfinished = unfinished.into_iter().filter_map(Saving::go_on).collect();

        // The report callback may have parked, and used up the wake-up for a trigger or for closing.
        if flight.triggers.is_empty() && !recorder.0.savers.is_closing() {
            match stall_after {
                _ if in_doubt || !unfinished.is_empty() => thread::park_timeout(READ_INTERVAL),
                Some(limit) => thread::park_timeout((limit / 8).max(READ_INTERVAL)),
                None => thread::park(),
            }
        }
    }
}
