//! The summaries of recent frames, open and ended.
//!
//! Frame `n` lives in row `n % capacity`, and its `Frame` is that row's one writer. The row's
//! stamp says which frame it holds and how far that frame has got. Stamps only grow, so a frame
//! that stays open for a whole lap finds its row taken, and counts as overwritten.

use std::sync::atomic::AtomicU64;

use crossbeam_utils::CachePadded;
use framewise_trace::format::{self, FrameIndex, Nanos, SiteId, ThreadId};

use super::rows::{Row, Rows, Words};
use super::zeroed::leaving_room;
use crate::recorder::time::clock::{Clock, Ticks};
use crate::sync::atomic::Ordering;

/// A stamp's low bits count the writes to the row for its frame, and are odd during one.
const WRITE_BITS: u32 = 24;
const WRITING: u64 = 1;
const LAST_WRITE: u64 = (1 << WRITE_BITS) - 2;

/// Each of a frame's waits has 31 bits, which last for half an hour.
const MOST_MICROS: u64 = (1 << 31) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Summary {
    /// Counts frames from 0 in the order they began.
    pub(crate) sequence: u64,
    pub(crate) number: u64,
    pub(crate) start: Ticks,
    pub(crate) end: Option<Ticks>,
    pub(crate) begin_thread: ThreadId,
    pub(crate) end_thread: ThreadId,
    pub(crate) budget: Nanos,
    pub(crate) phase: Option<SiteId>,
    pub(crate) guard: bool,
    /// Whether frames had paused before it.
    pub(crate) after_pause: bool,
    pub(crate) waited: Waited,
}

/// The time in a frame that the thread that ended it spent in marked waits. The table keeps it to
/// a microsecond.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waited {
    pub(crate) any: Nanos,
    pub(crate) pacing: Nanos,
}

pub(crate) enum Lookup {
    Found(Summary),
    /// It is being written; ask again.
    Busy,
    Overwritten,
}

pub(crate) struct FrameTable {
    /// Padded because every item reads it.
    begun: CachePadded<AtomicU64>,
    rows: Rows,
    capacity: u64,
}

impl FrameTable {
    /// With no capacity it only counts frames. `None` if there is no memory for it.
    pub(crate) fn new(capacity: usize) -> Option<Self> {
        Some(Self {
            begun: CachePadded::default(),
            rows: leaving_room(|| Rows::new(capacity))?,
            capacity: capacity as u64,
        })
    }

    pub(crate) fn next_sequence(&self) -> u64 {
        // Relaxed: the count publishes nothing; summaries are guarded by their stamps.
        self.begun.fetch_add(1, Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn begun(&self) -> u64 {
        // Relaxed: as above.
        self.begun.load(Ordering::Relaxed)
    }

    /// The sequence of the oldest frame that the table can still hold.
    pub(crate) fn oldest(&self) -> u64 {
        self.begun().saturating_sub(self.capacity)
    }

    #[inline]
    pub(crate) fn newest(&self) -> Option<FrameIndex> {
        (self.begun() as u32).checked_sub(1).map(FrameIndex)
    }

    /// The engine's number for a recent frame.
    pub(crate) fn number(&self, frame: FrameIndex) -> Option<u64> {
        let begun = self.begun();
        let age = u64::from((begun as u32).wrapping_sub(frame.0));
        Some(self.find(begun.checked_sub(age)?)?.number)
    }

    fn row_of(&self, sequence: u64) -> Option<Row<'_>> {
        let index = sequence.checked_rem(self.capacity)?;
        Some(self.rows.get(index as usize))
    }

    pub(crate) fn store(&self, summary: &Summary) {
        let Some(row) = self.row_of(summary.sequence) else {
            return;
        };
        let first = (summary.sequence + 1) << WRITE_BITS;
        // The end always gets the last stamp, however often the phase was set.
        let last = first + LAST_WRITE - if summary.end.is_some() { 0 } else { 2 };
        let writing = |stamp: u64| stamp.max(first) + WRITING;
        let claim = |stamp| (stamp & WRITING == 0 && stamp < last).then(|| writing(stamp));
        // Acquire orders this write after the last one, which another thread may have made.
        let claimed = row
            .first()
            .fetch_update(Ordering::Acquire, Ordering::Relaxed, claim);
        if let Ok(stamp) = claimed {
            row.store_rest(&summary.pack());
            // Release publishes the summary.
            row.first().store(writing(stamp) + 1, Ordering::Release);
        }
    }

    pub(crate) fn look_up(&self, sequence: u64) -> Lookup {
        if sequence < self.oldest() {
            return Lookup::Overwritten;
        }
        let is_whole = |words: &Words| words[0] & WRITING == 0;
        let is_wanted = |words: &Words| words[0] >> WRITE_BITS == sequence + 1;
        match self.row_of(sequence).and_then(Row::load_stamped) {
            Some(words) if is_whole(&words) && is_wanted(&words) => {
                Lookup::Found(Summary::unpack(sequence, words))
            }
            _ => Lookup::Busy,
        }
    }

    pub(crate) fn find(&self, sequence: u64) -> Option<Summary> {
        match self.look_up(sequence) {
            Lookup::Found(summary) => Some(summary),
            Lookup::Busy | Lookup::Overwritten => None,
        }
    }
}

impl Summary {
    pub(crate) fn index(&self) -> FrameIndex {
        FrameIndex(self.sequence as u32)
    }

    pub(crate) fn to_frame(self, clock: &Clock) -> format::Frame {
        format::Frame {
            index: self.index(),
            number: self.number,
            start: clock.nanos(self.start),
            end: self.end.map(|end| clock.nanos(end)),
            begin_thread: self.begin_thread,
            end_thread: self.end.map_or(self.begin_thread, |_| self.end_thread),
            budget: self.budget,
            phase: self.phase,
            guard: self.guard,
        }
    }

    /// `None` if the engine said nothing of it.
    pub(crate) fn to_pacing(self) -> Option<format::Pacing> {
        (self.after_pause || self.waited.pacing > 0).then_some(format::Pacing {
            frame: self.index(),
            start: self.start,
            waited: self.waited.pacing,
            after_pause: self.after_pause,
        })
    }

    fn pack(&self) -> Words {
        let micros = |nanos: Nanos| (nanos / 1000).min(MOST_MICROS);
        let flags = u64::from(self.after_pause) << 1 | u64::from(self.guard);
        [
            0,
            self.number,
            self.start,
            self.end.unwrap_or(u64::MAX),
            u64::from(self.begin_thread.0) << 32 | u64::from(self.end_thread.0),
            self.budget,
            self.phase.map_or(u64::MAX, |site| site.0.into()),
            micros(self.waited.any) << 33 | micros(self.waited.pacing) << 2 | flags,
        ]
    }

    fn unpack(sequence: u64, words: Words) -> Self {
        let [_, number, start, end, threads, budget, phase, rest] = words;
        Self {
            sequence,
            number,
            start,
            end: (end != u64::MAX).then_some(end),
            begin_thread: ThreadId((threads >> 32) as u32),
            end_thread: ThreadId(threads as u32),
            budget,
            phase: u32::try_from(phase).ok().map(SiteId),
            guard: rest & 1 != 0,
            after_pause: rest & 2 != 0,
            waited: Waited {
                any: (rest >> 33) * 1000,
                pacing: (rest >> 2 & MOST_MICROS) * 1000,
            },
        }
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;

    fn summary(sequence: u64) -> Summary {
        Summary::unpack(sequence, [sequence + 10; 8])
    }

    #[test]
    fn a_frame_overwritten_during_a_save_is_whole_or_not_found() {
        loom::model(|| {
            let table = loom::sync::Arc::new(FrameTable::new(1).unwrap());
            let reader = loom::thread::spawn({
                let table = table.clone();
                move || table.find(0)
            });
            table.store(&summary(0));
            table.store(&summary(1));
            let found = reader.join().unwrap();
            assert!(
                found.is_none_or(|frame| frame.number == summary(0).number),
                "torn"
            );
        });
    }
}
