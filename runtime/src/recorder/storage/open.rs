//! Records that have begun and not ended, kept where a save can see them (R4).

use std::sync::atomic::AtomicU64;

use super::record::Record;
use super::rows::Rows;
use crate::sync::atomic::Ordering;

/// How deep a stack of running items and spans a reader can see. These rows come first.
pub(crate) const VISIBLE_DEPTH: usize = 64;
/// How many of a thread's running timers a reader can see. These rows come next.
pub(crate) const VISIBLE_TIMERS: usize = 32;
/// How many counters a thread can sum up at once. These rows come last.
pub(crate) const SUMS: usize = 64;
pub(crate) const FIRST_SUM: usize = VISIBLE_DEPTH + VISIBLE_TIMERS;
pub(crate) const OPEN_ROWS: usize = FIRST_SUM + SUMS;

/// A row's first word is 0 while it is empty, and otherwise a stamp that is never used again.
/// Only the lane's owner writes.
pub(crate) struct OpenRecords {
    rows: Rows,
    last_stamp: AtomicU64,
}

impl OpenRecords {
    /// `None` if there is no memory for them.
    pub(super) fn with_rows(count: usize) -> Option<Self> {
        Some(Self {
            rows: Rows::new(count)?,
            last_stamp: AtomicU64::new(0),
        })
    }

    pub(crate) fn show(&self, index: usize, record: &Record) {
        // Relaxed: only the owner uses the count, and a lock orders one owner after another.
        let stamp = self.last_stamp.load(Ordering::Relaxed) + 1;
        self.last_stamp.store(stamp, Ordering::Relaxed);
        let row = self.rows.get(index);
        row.store_rest(&record.0);
        // Release publishes the record.
        row.first().store(stamp, Ordering::Release);
    }

    pub(crate) fn set_sum(&self, index: usize, sum: f64) {
        self.rows.get(index).store_word(Record::SUM, sum.to_bits());
    }

    /// For the lane's owner only.
    pub(crate) fn get(&self, index: usize) -> Record {
        Record(self.rows.get(index).load())
    }

    /// Call it once the record is in its ring.
    pub(crate) fn hide(&self, index: usize) {
        // Release: a reader that misses the record here, and then reads the ring, finds it there.
        self.rows.get(index).first().store(0, Ordering::Release);
    }

    /// What is shown in the first `rows`. Any thread may call this.
    pub(super) fn copy(&self, rows: usize) -> impl Iterator<Item = Record> {
        (0..rows)
            .filter_map(|index| self.rows.get(index).load_stamped())
            .filter(|words| words[0] != 0)
            .map(Record)
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;
    use crate::recorder::storage::ring::Ring;

    #[test]
    fn a_record_that_ends_during_a_save_is_found_open_or_in_the_ring() {
        loom::model(|| {
            let lane =
                loom::sync::Arc::new((OpenRecords::with_rows(1).unwrap(), Ring::new(2).unwrap()));
            lane.0.show(0, &Record([1; 8]));
            let writer = loom::thread::spawn({
                let lane = lane.clone();
                move || {
                    lane.1.push(&[1; 8]);
                    lane.0.hide(0);
                    lane.0.show(0, &Record([2; 8]));
                }
            });
            let open = lane
                .0
                .rows
                .get(0)
                .load_stamped()
                .filter(|words| words[0] != 0);
            let ended = lane.1.copy(0..u64::MAX).records;
            assert!(open.is_none_or(|words| words[0] == words[1]), "torn");
            assert!(open.iter().chain(&ended).any(|words| words[1] == 1), "lost");
            writer.join().unwrap();
        });
    }
}
