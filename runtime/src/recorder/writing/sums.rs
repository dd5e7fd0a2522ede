//! Adds up what a busy thread adds to its counters, so that a frame takes few records.
//!
//! A sum is an open record while it grows, so a save sees all of it.

use std::cell::Cell;

use framewise_trace::format::{FrameIndex, SiteId, Unit};

use crate::recorder::storage::lane::Lane;
use crate::recorder::storage::open::{FIRST_SUM, SUMS};
use crate::recorder::storage::record::{Amount, Note, Record};
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::Ticks;

/// A thread's first additions in a frame get a record each, which a stream writes at once.
const SEPARATE: u32 = 16;

/// What additions must share to be one sum. The sign is among it, so that a level keeps its peaks.
type Key = (SiteId, Unit, FrameIndex, bool);

pub(super) struct Sums {
    /// The newest frame at the last addition, and how many there have been during it.
    newest: Cell<Option<FrameIndex>>,
    additions: Cell<u32>,
    /// A bit for each row in use.
    in_use: Cell<u64>,
    keys: [Cell<Option<Key>>; SUMS],
}

impl Sums {
    pub(super) fn new() -> Self {
        Self {
            newest: Cell::new(None),
            additions: Cell::new(0),
            in_use: Cell::new(0),
            keys: [const { Cell::new(None) }; _],
        }
    }

    /// Ends the sums if a frame has begun since they did.
    pub(super) fn keep_to(&self, newest: Option<FrameIndex>, lane: &Lane, now: Ticks) {
        if self.newest.replace(newest) != newest {
            self.additions.set(0);
            self.end_all(lane, now);
        }
    }

    /// Returns false if the amount needs a record of its own.
    pub(super) fn add(
        &self,
        amount: Amount,
        frame: Option<FrameIndex>,
        lane: &Lane,
        now: Ticks,
    ) -> bool {
        if !amount.adds {
            // What is added after a level is set must come after it in the trace.
            self.end_all(lane, now);
            return false;
        }
        let earlier = self
            .additions
            .replace(self.additions.get().saturating_add(1));
        let Some(frame) = frame.filter(|_| earlier >= SEPARATE) else {
            return false;
        };
        let key = Some((amount.site, amount.unit, frame, amount.value < 0.0));
        let index = amount.site.0 as usize % SUMS;
        let row = FIRST_SUM + index;
        if self.keys[index].get() == key {
            lane.open
                .set_sum(row, lane.open.get(row).sum() + amount.value);
        } else {
            self.end(index, lane, now);
            let mut record = Record::note(Note::Sum(amount.site, amount.unit), Some(frame), now);
            record.0[Record::SUM] = amount.value.to_bits();
            lane.open.show(row, &record);
            self.keys[index].set(key);
            self.in_use.update(|in_use| in_use | 1 << index);
        }
        true
    }

    pub(super) fn end_all(&self, lane: &Lane, now: Ticks) {
        while self.in_use.get() != 0 {
            self.end(self.in_use.get().trailing_zeros() as usize, lane, now);
        }
    }

    fn end(&self, index: usize, lane: &Lane, now: Ticks) {
        if self.keys[index].take().is_some() {
            let mut record = lane.open.get(FIRST_SUM + index);
            record.end_sum(now);
            lane.ring(Track::Counters).push(&record.0);
            lane.open.hide(FIRST_SUM + index);
            self.in_use.update(|in_use| in_use & !(1 << index));
        }
    }
}
