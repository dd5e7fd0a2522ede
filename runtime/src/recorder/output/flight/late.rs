//! Finds the frames that were late, by the rule that the analysis uses.
//!
//! A verdict may need the next few frames, so it is given on the flight recorder's thread. The
//! frame thread only wakes that when a frame looks long.

use framewise_trace::format::Nanos;
use framewise_trace::lateness::{HISTORY, Timing, judge_from};

use super::Flight;
use crate::recorder::Recorder;
use crate::recorder::storage::frame_table::{FrameTable, Lookup, Summary};

/// A frame within its budget and shorter than this has missed no display's refresh.
const SHORTEST_MISS: Nanos = 4_000_000;

/// The longest that a verdict waits for later frames.
const PATIENCE: Nanos = 1_000_000_000;

impl Flight {
    /// Called on the frame thread, so it takes no lock and touches no file.
    pub(crate) fn frame_ended(&self, frame: &Summary) {
        if frame
            .end
            .is_some_and(|end| end - frame.start > frame.budget)
        {
            self.wake_watcher();
        }
    }

    /// Likewise.
    pub(crate) fn frame_began(&self, frames: &FrameTable, frame: &Summary) {
        let earlier = |back| frames.find(frame.sequence.checked_sub(back)?);
        let Some(last) = earlier(1).filter(|_| !frame.after_pause) else {
            return;
        };
        let interval = frame.start.saturating_sub(last.start);
        let before = earlier(2).map_or(0, |before| last.start.saturating_sub(before.start));
        if interval / 5 > before.max(SHORTEST_MISS / 2).min(last.budget) / 4 {
            self.wake_watcher();
        }
    }
}

/// The frames that may yet turn out late.
#[derive(Default)]
pub(super) struct Undecided {
    frames: Vec<Waiting>,
    next: u64,
}

struct Waiting {
    sequence: u64,
    /// How long it was when it was reported. The time after it may still be far worse.
    reported: Option<Nanos>,
}

impl Undecided {
    /// Reports the frames that have become late. Returns whether one looks late, and waits for
    /// later frames to tell.
    pub(super) fn judge(&mut self, recorder: &Recorder, flight: &Flight, closing: bool) -> bool {
        let table = &recorder.0.frames;
        let begun = table.begun();
        let new = |sequence| Waiting {
            sequence,
            reported: None,
        };
        (self.frames).extend((self.next.max(table.oldest())..begun).map(new));
        self.next = begun;
        self.frames
            .retain(|frame| may_be_late(table, frame.sequence));

        let has_ended = |frame: &&Waiting| table.find(frame.sequence).is_some_and(is_over);
        let Some(first) = self.frames.iter().find(has_ended).map(|f| f.sequence) else {
            return false;
        };
        let summaries: Vec<_> = (first.saturating_sub(HISTORY as u64)..begun)
            .filter_map(|sequence| table.find(sequence))
            .collect();
        let now = recorder.now();
        let timings = timings(&summaries, now);
        let from = summaries.partition_point(|frame| frame.sequence < first);
        let verdicts = judge_from(&timings, from);

        let mut in_doubt = false;
        self.frames.retain_mut(|waiting| {
            let place = summaries.binary_search_by_key(&waiting.sequence, |frame| frame.sequence);
            let Some(at) = place
                .ok()
                .filter(|&at| at >= from && is_over(summaries[at]))
            else {
                return true;
            };
            let (timing, verdict) = (timings[at], verdicts[at - from]);
            let until = timing.end.max(timing.next_start.unwrap_or(0));
            let is_final = verdict.settled || closing || now.saturating_sub(until) > PATIENCE;
            let length = if verdict.missed { until } else { timing.end } - timing.start;
            let is_news = (waiting.reported)
                .is_none_or(|reported| length.saturating_sub(reported) / 2 > verdict.period);
            if verdict.overrun > 0 && is_final && is_news {
                flight.frame_was_late(&summaries[at], length, until);
                waiting.reported = Some(length);
            }
            in_doubt |= verdict.overrun > 0 && !is_final;
            !is_final || at + 1 == summaries.len()
        });
        in_doubt
    }
}

fn is_over(frame: Summary) -> bool {
    frame.end.is_some()
}

/// Spares the rule the frames of a loop that runs far faster than any display.
fn may_be_late(table: &FrameTable, sequence: u64) -> bool {
    match (table.look_up(sequence), table.find(sequence + 1)) {
        (Lookup::Overwritten, _) => false,
        (Lookup::Found(frame), Some(next)) => frame
            .end
            .is_none_or(|end| end.max(next.start) - frame.start > frame.budget.min(SHORTEST_MISS)),
        _ => true,
    }
}

/// It leaves out what fills the time between frames, which only the rings know.
fn timings(frames: &[Summary], now: Nanos) -> Vec<Timing> {
    let timing = |(at, frame): (usize, &Summary)| {
        let was_due = |next: &&Summary| next.sequence == frame.sequence + 1 && !next.after_pause;
        Timing {
            start: frame.start,
            end: frame.end.unwrap_or(now),
            next_start: frames.get(at + 1).filter(was_due).map(|next| next.start),
            budget: frame.budget,
            phase: frame.phase,
            waited: frame.waited.any,
            paced: frame.waited.pacing,
            marked_between: 0,
        }
    };
    frames.iter().enumerate().map(timing).collect()
}
