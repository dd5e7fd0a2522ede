//! Dividing a parallel job into batches.

use std::ops::Range;

use framewise_trace::format::BatchCut;

use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicU32, AtomicUsize};

/// How far a parallel job has got. Relaxed throughout: the numbers only divide up the indices, and
/// the slot's state orders the work itself.
#[derive(Default)]
pub(crate) struct BatchCursor {
    next: AtomicUsize,
    length: AtomicUsize,
    cut: AtomicU32,
    /// How many items this job has added to the backlog.
    counted: AtomicU32,
}

/// How a parallel job is cut into batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cut {
    /// This many indices each.
    Fixed(u32),
    /// A share of what remains, but at least this many.
    Tapered(u32),
    /// This many for now; each batch's time sets the next one's size.
    Timed(u32),
}

impl Cut {
    const MAX_SIZE: u32 = (1 << 30) - 1;

    /// The cut for a job's options.
    #[inline(always)]
    pub(crate) fn choose(batch: Option<usize>, by_time: bool) -> Self {
        match batch {
            Some(size) => Cut::Fixed(Cut::size(size)),
            None if by_time => Cut::Timed(1),
            None => Cut::Tapered(1),
        }
    }

    /// The nearest size that a cut can have.
    pub(crate) fn size(wanted: usize) -> u32 {
        wanted.clamp(1, Self::MAX_SIZE as usize) as u32
    }

    /// The length of the next batch, when `seats` share the `remaining` indices. Tapered batches
    /// are large while much remains and small at the end, so that the seats finish together.
    #[inline]
    pub(crate) fn next_length(self, remaining: usize, seats: usize) -> usize {
        match self {
            Cut::Fixed(size) | Cut::Timed(size) => size as usize,
            Cut::Tapered(least) => (remaining / (4 * seats)).max(least as usize),
        }
    }
}

impl From<Cut> for BatchCut {
    #[inline]
    fn from(cut: Cut) -> Self {
        match cut {
            Cut::Fixed(size) => BatchCut::Fixed(size),
            Cut::Tapered(least) => BatchCut::Tapered(least),
            Cut::Timed(_) => BatchCut::Timed,
        }
    }
}

impl BatchCursor {
    pub(crate) fn reset(&self, length: usize, cut: Cut) {
        self.next.store(0, Relaxed);
        self.length.store(length, Relaxed);
        self.set_cut(cut);
    }

    pub(crate) fn set_cut(&self, cut: Cut) {
        let bits = match cut {
            Cut::Fixed(size) => size,
            Cut::Tapered(size) => 1 << 30 | size,
            Cut::Timed(size) => 2 << 30 | size,
        };
        self.cut.store(bits, Relaxed);
    }

    pub(crate) fn cut(&self) -> Cut {
        let bits = self.cut.load(Relaxed);
        [Cut::Fixed, Cut::Tapered, Cut::Timed][(bits >> 30) as usize](bits & Cut::MAX_SIZE)
    }

    pub(crate) fn remaining(&self) -> usize {
        self.length
            .load(Relaxed)
            .saturating_sub(self.next.load(Relaxed))
    }

    /// Takes the next `size(remaining)` indices, or what is left. Returns them and the count left.
    pub(crate) fn take(&self, size: impl Fn(usize) -> usize) -> (Range<usize>, usize) {
        let length = self.length.load(Relaxed);
        let mut range = length..length;
        let _ = self.next.fetch_update(Relaxed, Relaxed, |start| {
            range = start..start + size(length - start).min(length - start);
            Some(range.end)
        });
        let left = length - range.end;
        (range, left)
    }

    /// Sets how many items this job counts for in the backlog, and returns the change.
    pub(crate) fn recount(&self, items: usize) -> i64 {
        let items = u32::try_from(items).unwrap_or(u32::MAX);
        i64::from(items) - i64::from(self.counted.swap(items, Relaxed))
    }
}
