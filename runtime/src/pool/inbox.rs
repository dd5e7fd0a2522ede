//! The front of a shared queue, which a seat has fetched in one go.
//!
//! An entry is only an invitation to claim a slot, so it does no harm if two threads take the same
//! one. That lets the seat's holder take entries with no locked instruction. Other threads can take
//! them too, so nothing is stuck behind a holder that is in a long job.

use crate::jobs::key::Entry;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU64, AtomicUsize};

/// With `next`, the cells fill two cache lines.
pub(crate) const INBOX_CAPACITY: usize = if cfg!(loom) { 1 } else { 15 };
/// Tells an entry from an emptied cell.
const PRESENT: u64 = 1 << 63;

#[repr(C, align(128))]
pub(crate) struct Inbox {
    /// The holder has taken the cells below this. Only it writes here.
    next: AtomicUsize,
    cells: [AtomicU64; INBOX_CAPACITY],
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            next: AtomicUsize::new(INBOX_CAPACITY),
            cells: std::array::from_fn(|_| AtomicU64::new(0)),
        }
    }

    /// For the holder, once [`pop`](Self::pop) has found nothing.
    pub(crate) fn fill(&self, entries: &[u64]) {
        let first = INBOX_CAPACITY - entries.len();
        // Release, on both: whoever finds an entry sees its job as ready.
        for (cell, entry) in self.cells[first..].iter().zip(entries) {
            cell.store(entry | PRESENT, Release);
        }
        self.next.store(first, Release);
    }

    /// The oldest entry, for the holder.
    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<Entry> {
        loop {
            // Relaxed: the holder wrote all of this, but for the emptying of a cell.
            let next = self.next.load(Relaxed);
            let cell = self.cells.get(next)?.load(Relaxed);
            // Release: a thief that reads this must still see the cells behind it as filled.
            self.next.store(next + 1, Release);
            if cell != 0 {
                return Some(Entry(cell & !PRESENT));
            }
        }
    }

    #[inline]
    fn occupied(&self) -> impl Iterator<Item = &AtomicU64> {
        // Acquire: pairs with `fill` and `pop`. Relaxed: a cell is acquired when it is taken.
        let untaken = &self.cells[self.next.load(Acquire)..];
        untaken.iter().filter(|cell| cell.load(Relaxed) != 0)
    }

    /// The oldest entry, for any thread.
    #[inline]
    pub(crate) fn steal(&self) -> Option<Entry> {
        // Acquire: pairs with `fill`.
        let mut taken = self.occupied().map(|cell| cell.swap(0, Acquire));
        taken
            .find(|&cell| cell != 0)
            .map(|cell| Entry(cell & !PRESENT))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.occupied().next().is_none()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn the_holder_and_a_thief_share_the_entries_oldest_first() {
        let inbox = Inbox::new();
        for length in [1, 4, INBOX_CAPACITY as u64] {
            assert!(inbox.is_empty() && inbox.steal().is_none() && inbox.pop().is_none());
            inbox.fill(&(0..length).collect::<Vec<_>>());
            for entry in 0..length {
                assert!(!inbox.is_empty());
                let taken = if entry % 3 == 0 {
                    inbox.steal()
                } else {
                    inbox.pop()
                };
                assert_eq!(taken, Some(Entry(entry)));
            }
        }
        assert!(inbox.is_empty());
    }
}
