//! Follows one lane, and gives what was written to it since the last read.

use std::sync::Arc;

use framewise_trace::format::{Event, Thread};

use super::decode::{Decoder, Found, Gap};
use crate::recorder::storage::lane::{Lane, MAX_LINE_BYTES, Running};
use crate::recorder::storage::record::Record;
use crate::recorder::storage::ring::Ring;
use crate::recorder::storage::rows::Words;
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::{Clock, Ticks};

pub(crate) struct LaneReader {
    lane: Arc<Lane>,
    cursors: [Cursor; Track::ALL.len()],
}

/// What one read found in a lane.
pub(crate) struct LaneCopy {
    open: Vec<Record>,
    batches: [Batch; Track::ALL.len()],
    /// The end of the trace, if this is its last read.
    cut: Option<Ticks>,
}

struct Cursor {
    next: u64,
    /// The last record read.
    last: Option<Words>,
}

struct Batch {
    /// The record read before these.
    previous: Option<Words>,
    /// How many were overwritten between that one and these.
    lost: u64,
    records: Vec<Words>,
}

impl Cursor {
    fn new(ring: &Ring, since: Ticks) -> Self {
        let next = ring.first_since(since);
        Self { next, last: None }
    }

    fn read(&mut self, ring: &Ring) -> Batch {
        let copied = ring.copy(self.next..u64::MAX);
        let (lost, previous) = (copied.first - self.next, self.last);
        self.next = copied.end();
        self.last = copied.records.last().copied().or(previous);
        Batch {
            previous,
            lost,
            records: copied.records,
        }
    }
}

impl LaneReader {
    pub(crate) fn new(lane: Arc<Lane>, since: Ticks) -> Self {
        let cursors = Track::ALL.map(|track| Cursor::new(lane.ring(track), since));
        Self { lane, cursors }
    }

    pub(crate) fn thread(&self) -> Thread {
        self.lane.definition()
    }

    /// How many records the next read will find lost, at the least.
    pub(crate) fn overwritten(&self) -> u64 {
        let behind = |track: Track| {
            let oldest = self.lane.ring(track).held().start;
            oldest.saturating_sub(self.cursors[track as usize].next)
        };
        Track::ALL.map(behind).iter().sum()
    }

    /// What is open is copied before the rings, so a record that ends meanwhile may be seen twice,
    /// but is never missed.
    ///
    /// A cut at `Ticks::MAX` ends one file of several. The next gets the open sums of counters, so
    /// that none counts twice.
    pub(crate) fn copy(&mut self, cut: Option<Ticks>) -> LaneCopy {
        let mut open = Running::new();
        if let Some(cut) = cut {
            self.lane.copy_running(cut != Ticks::MAX, &mut open);
        }
        let read = |track: Track| self.cursors[track as usize].read(self.lane.ring(track));
        LaneCopy {
            batches: Track::ALL.map(read),
            open: open.to_vec(),
            cut,
        }
    }

    pub(crate) fn decode(&self, copy: LaneCopy, clock: &Clock, events: &mut Vec<Event>) {
        let (lane, cut) = (&*self.lane, copy.cut.unwrap_or(Ticks::MAX));
        let (decoder, text) = (Decoder { lane, clock, cut }, &mut [0; MAX_LINE_BYTES]);
        events.reserve(copy.batches.iter().map(|batch| batch.records.len()).sum());
        for (track, batch) in Track::ALL.into_iter().zip(&copy.batches) {
            let mut gap = Gap {
                count: batch.lost,
                from: (batch.previous).map_or(lane.created, |words| Record(words).written()),
                to: None,
            };
            for &words in &batch.records {
                let found = decoder.ended(track, Record(words), &mut gap, text);
                events.extend(found.map(Found::into_event));
            }
            events.extend(decoder.loss(track, gap));
        }
        for open in copy.open {
            let batch = &copy.batches[open.track() as usize];
            let newest_first = batch.records.iter().rev().chain(&batch.previous).copied();
            events.extend(
                decoder
                    .open(open, newest_first, text)
                    .map(Found::into_event),
            );
        }
    }
}
