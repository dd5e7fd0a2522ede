//! A ring of records with one writer, which overwrites the oldest and never waits (R1).
//!
//! Records are numbered from 0, and `written` is the next number. While record `n` is written,
//! `written` is `n` and the row of record `n - capacity - 1` is being overwritten. So a reader
//! copies first, then loads `written` again, and keeps the records from `written - capacity` on.
//! If it copied any word of record `n`, the two fences make that second load see at least `n`.
//!
//! A record may be drafted in its row before its first word is known, which spares an item a copy.
//! `drafts` is odd while one is, and guards the draft in the manner of a sequence lock.

use std::ops::Range;

use super::rows::{Circle, Row, Words};
use crate::sync::atomic::{AtomicU64, AtomicUsize, Ordering, fence};

/// The rows in the smallest page that any OS has.
const PAGE_ROWS: usize = 64;
/// The most rows that are given memory before they are needed.
const MOST_BACKED_AHEAD: usize = 8192;

/// One thread at a time may write to it. The writer's loads of its own stores are Relaxed.
pub(crate) struct Ring {
    /// One more than `capacity`: the extra one is for record `written`, at the circle's place.
    circle: Circle,
    capacity: usize,
    written: AtomicU64,
    drafts: AtomicU64,
    /// The rows before this have memory behind them.
    backed: AtomicUsize,
}

/// Consecutive records copied out of a ring.
pub(crate) struct Copied {
    /// The number of the first.
    pub(crate) first: u64,
    pub(crate) records: Vec<Words>,
}

impl Copied {
    pub(crate) fn end(&self) -> u64 {
        self.first + self.records.len() as u64
    }
}

impl Ring {
    /// `None` if there is no memory for it.
    pub(crate) fn new(capacity: usize) -> Option<Self> {
        Some(Self {
            circle: Circle::new(capacity + 1)?,
            capacity,
            written: AtomicU64::new(0),
            drafts: AtomicU64::new(0),
            backed: AtomicUsize::new(0),
        })
    }

    /// Adds a record and returns its number. There must be no draft.
    #[inline]
    pub(crate) fn push(&self, record: &Words) -> u64 {
        self.circle.current().store_rest(record);
        self.publish(record[0], || {})
    }

    /// Writes all but the first word of the next record. There must be no draft.
    #[inline(always)]
    pub(crate) fn draft(&self, record: &Words) {
        let drafts = self.drafts();
        self.circle.current().store_rest(record);
        self.set_drafts(drafts + 1);
    }

    #[inline(always)]
    pub(crate) fn has_draft(&self) -> bool {
        self.drafts() % 2 == 1
    }

    /// Makes the draft a record. Returns false if there is none.
    #[inline(always)]
    pub(crate) fn finish_draft(&self, first_word: u64) -> bool {
        let drafts = self.drafts();
        if drafts % 2 == 1 {
            self.publish(first_word, || self.set_drafts(drafts + 1));
        }
        drafts % 2 == 1
    }

    /// Forgets the draft. Put it first where a reader will look next.
    pub(crate) fn drop_draft(&self) {
        self.set_drafts(self.drafts() + 1);
    }

    /// The draft, whose first word means nothing. Any thread may call this.
    pub(crate) fn copy_draft(&self) -> Option<Words> {
        // Acquire pairs with `set_drafts`: a draft is whole, and one that has gone is found later.
        let drafts = self.drafts.load(Ordering::Acquire);
        let words = self.circle.current().load();
        // Pairs with the fence in `store_rest`, and the store in `advance`.
        fence(Ordering::Acquire);
        (drafts % 2 == 1 && self.drafts.load(Ordering::Acquire) == drafts).then_some(words)
    }

    #[inline(always)]
    fn drafts(&self) -> u64 {
        self.drafts.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn set_drafts(&self, drafts: u64) {
        // Release: see `copy_draft`.
        self.drafts.store(drafts, Ordering::Release);
    }

    #[inline(always)]
    fn publish(&self, first_word: u64, before_moving_on: impl FnOnce()) -> u64 {
        let number = self.written.load(Ordering::Relaxed);
        self.circle.advance(|row| {
            // Relaxed: the fence in `store_rest` covers this word too.
            row.first().store(first_word, Ordering::Relaxed);
            // Release publishes the record.
            self.written.store(number + 1, Ordering::Release);
            before_moving_on();
        });
        number
    }

    /// Takes the fault of the next page, so that the writer need not. Returns false if the ring has
    /// as many rows ready as it has used. Any thread may call this.
    pub(crate) fn back_a_page(&self) -> bool {
        let used = self.held().end.min(self.capacity as u64) as usize;
        // Relaxed: at worst a page is touched twice.
        let next = self.backed.load(Ordering::Relaxed).max(used);
        let is_wanted = next < self.capacity.min(used + used.min(MOST_BACKED_AHEAD));
        if is_wanted {
            self.circle
                .rows
                .touch((next + PAGE_ROWS).min(self.capacity));
            self.backed.store(next + PAGE_ROWS, Ordering::Relaxed);
        }
        is_wanted
    }

    /// The numbers of the records that the ring holds.
    pub(crate) fn held(&self) -> Range<u64> {
        // Acquire pairs with the Release store in `push`.
        let written = self.written.load(Ordering::Acquire);
        written.saturating_sub(self.capacity as u64)..written
    }

    fn row_of(&self, number: u64) -> Row<'_> {
        let index = number % (self.capacity as u64 + 1);
        self.circle.rows.get(index as usize)
    }

    /// One record, if it is still there.
    pub(crate) fn get(&self, number: u64) -> Option<Words> {
        let is_written = number < self.held().end;
        let words = self.row_of(number).load();
        // Pairs with the fence in `store_rest`.
        fence(Ordering::Acquire);
        (is_written && number >= self.held().start).then_some(words)
    }

    /// Copies those of the wanted records that are still there. If none is, `first` is the number
    /// of the oldest record held, or the start of `wanted` if that is later.
    pub(crate) fn copy(&self, wanted: Range<u64>) -> Copied {
        let held = self.held();
        let start = wanted.start.max(held.start);
        let numbers = start..wanted.end.min(held.end);
        let mut records: Vec<_> = numbers.map(|n| self.row_of(n).load()).collect();
        // Pairs with the fence in `store_rest`.
        fence(Ordering::Acquire);
        let first = start.max(self.held().start);
        let overwritten = (first - start).min(records.len() as u64);
        records.drain(..overwritten as usize);
        Copied { first, records }
    }

    /// Where to start reading so as to get every record whose first word is at least `time`, in a
    /// ring whose first words never decrease. It is 0 if some of those may have been overwritten.
    pub(crate) fn first_since(&self, time: u64) -> u64 {
        let held = self.held();
        // Relaxed: a row overwritten meanwhile looks newer, so the answer only errs early.
        let is_older = |&n: &u64| self.row_of(n).first().load(Ordering::Relaxed) < time;
        held.rev().find(is_older).map_or(0, |older| older + 1)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn holds_exactly_the_newest_records_at_every_offset() {
        for capacity in 1..=9 {
            let ring = Ring::new(capacity).unwrap();
            for written in 1..=100 * capacity as u64 {
                ring.push(&[written - 1; 8]);
                let copied = ring.copy(0..u64::MAX);
                assert_eq!(copied.first, written.saturating_sub(capacity as u64));
                let expected: Vec<_> = (copied.first..written).map(|n| [n; 8]).collect();
                assert_eq!(copied.records, expected);
            }
        }
    }

    #[test]
    fn backing_pages_changes_no_record_and_stays_near_the_writer() {
        let ring = Ring::new(1000).unwrap();
        let back = || {
            std::iter::repeat_with(|| ring.back_a_page())
                .take_while(|&did| did)
                .count()
        };
        assert_eq!(back(), 0);
        (0..256).for_each(|n| _ = ring.push(&[n; 8]));
        assert_eq!((back(), back()), (4, 0));
        for n in 256..1500 {
            ring.push(&[n; 8]);
            back();
        }
        assert!(
            ring.copy(0..u64::MAX)
                .records
                .into_iter()
                .eq((500..1500).map(|n| [n; 8]))
        );
    }

    #[test]
    fn a_window_that_reaches_past_the_oldest_record_starts_at_zero() {
        let ring = Ring::new(4).unwrap();
        for time in [10, 20, 30, 40, 50, 60] {
            ring.push(&[time; 8]);
        }
        assert_eq!(ring.first_since(61), 6);
        assert_eq!(ring.first_since(40), 3);
        assert_eq!(ring.first_since(30), 0);
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use loom::sync::Arc;

    use super::*;

    #[test]
    fn a_ring_saved_while_it_is_written_gives_whole_records() {
        loom::model(|| {
            let ring = Arc::new(Ring::new(1).unwrap());
            ring.push(&[1; 8]);
            let reader = loom::thread::spawn({
                let ring = ring.clone();
                move || ring.copy(0..u64::MAX)
            });
            ring.push(&[2; 8]);
            ring.draft(&[3; 8]);
            ring.finish_draft(3);
            let copied = reader.join().unwrap();
            for (number, record) in (copied.first..).zip(&copied.records) {
                assert_eq!(record[..2], [number + 1; 2]);
            }
        });
    }

    #[test]
    fn a_draft_that_ends_during_a_save_is_found_as_a_draft_or_a_record() {
        loom::model(|| {
            let ring = Arc::new(Ring::new(1).unwrap());
            ring.draft(&[1; 8]);
            let reader = loom::thread::spawn({
                let ring = ring.clone();
                move || (ring.copy_draft(), ring.copy(0..u64::MAX).records)
            });
            ring.finish_draft(1);
            ring.draft(&[2; 8]);
            let (draft, records) = reader.join().unwrap();
            assert!(draft.is_none_or(|words| words[1] != 0), "never written");
            assert!(draft.iter().chain(&records).any(|w| w[1] == 1), "lost");
        });
    }
}
