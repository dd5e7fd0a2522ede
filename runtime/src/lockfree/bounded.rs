//! A bounded queue of small values.
//!
//! A value and the lap that wrote it share one word, so a push is a single exchange. No thread is
//! ever half way through one, and so a preempted thread holds nobody up.

use crossbeam_utils::CachePadded;

use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

/// The size of a value. The rest of a cell is its lap.
pub(crate) const VALUE_BITS: u32 = 40;
const VALUE_MASK: u64 = (1 << VALUE_BITS) - 1;

pub(crate) struct Bounded {
    /// The position of the oldest value. Positions count up for ever.
    head: CachePadded<AtomicU64>,
    tail: CachePadded<Tail>,
    cells: Box<[AtomicU64]>,
    lap_shift: u32,
}

/// What pushers remember, so that they seldom touch the poppers' line. Both may lag.
#[derive(Default)]
struct Tail {
    position: AtomicU64,
    seen_head: AtomicU64,
}

impl Bounded {
    pub(crate) fn new(capacity: usize) -> Self {
        let length = capacity.next_power_of_two();
        Self {
            head: CachePadded::default(),
            tail: CachePadded::default(),
            cells: (0..length).map(|_| AtomicU64::new(0)).collect(),
            lap_shift: length.ilog2(),
        }
    }

    #[inline]
    fn cell(&self, position: u64) -> &AtomicU64 {
        &self.cells[position as usize & (self.cells.len() - 1)]
    }

    /// The lap bits of a cell that was written for `position`. A cell never written has zero.
    #[inline]
    fn lap(&self, position: u64) -> u64 {
        ((position >> self.lap_shift) + 1) << VALUE_BITS
    }

    #[inline]
    fn peek(&self, position: u64) -> Option<u64> {
        // Acquire: pairs with the exchange in `push`.
        let cell = self.cell(position).load(Acquire);
        (cell & !VALUE_MASK == self.lap(position)).then_some(cell & VALUE_MASK)
    }

    /// Returns false if the queue is full. A push ends with a `SeqCst` read-modify-write.
    #[inline(always)]
    pub(crate) fn push(&self, value: u64) -> bool {
        let length = self.cells.len() as u64;
        // Acquire, on both hints: they stand for what their writers saw, which is that earlier
        // cells are filled, and that the cells below the head have been read.
        let mut position = self.tail.position.load(Acquire);
        loop {
            if position >= self.tail.seen_head.load(Acquire) + length {
                let head = self.head.load(Acquire);
                if position >= head + length {
                    return false;
                }
                self.tail.seen_head.store(head, Release);
            }
            let (cell, lap) = (self.cell(position), self.lap(position));
            // Acquire: stepping over a filled cell passes it on through the hint.
            let old = cell.load(Acquire);
            if old & !VALUE_MASK == lap {
                position += 1;
            } else if old & !VALUE_MASK != lap.wrapping_sub(1 << VALUE_BITS) {
                // Relaxed: the hint was a whole lap behind, and any newer head is a better start.
                position = self.head.load(Relaxed).max(position + 1);
            } else if cell
                .compare_exchange(old, lap | value, SeqCst, Relaxed)
                .is_ok()
            {
                // SeqCst above: it publishes the value, and is the write of the pusher's handshake.
                self.tail.position.store(position + 1, Release);
                return true;
            }
        }
    }

    /// Pops the oldest value if `wanted` accepts it, and with it up to half of those behind it,
    /// as far as `values` has room. Returns how many it wrote there.
    #[inline]
    pub(crate) fn pop_into(&self, values: &mut [u64], wanted: impl Fn(u64) -> bool) -> usize {
        // Acquire, on each load of the head: the cells below it were seen filled by its writer.
        let mut head = self.head.load(Acquire);
        loop {
            let mut count = 0;
            if let Some(first) = self.peek(head).filter(|&first| wanted(first)) {
                values[0] = first;
                count = self.peek_behind(head, values);
            }
            // AcqRel: a pusher that sees the new head may overwrite the cells that were just read.
            let moved = match count {
                0 => Err(self.head.load(Acquire)),
                _ => self
                    .head
                    .compare_exchange(head, head + count as u64, AcqRel, Acquire),
            };
            match moved {
                Ok(_) => return count,
                Err(now) if now == head => return 0,
                Err(now) => head = now,
            }
        }
    }

    /// Fills `values[1..]` from a long queue. A short one is not worth splitting.
    #[inline]
    fn peek_behind(&self, head: u64, values: &mut [u64]) -> usize {
        let mut count = values.len();
        while count >= 4 && self.peek(head + 2 * count as u64 - 1).is_none() {
            count /= 2;
        }
        if count < 4 {
            return 1;
        }
        // Up to the end of the cells, so that all are of one lap.
        let (first, lap) = (
            (head + 1) as usize & (self.cells.len() - 1),
            self.lap(head + 1),
        );
        let mut filled = 1;
        for (value, cell) in values[1..count].iter_mut().zip(&self.cells[first..]) {
            // Acquire: as in `peek`.
            *value = cell.load(Acquire) ^ lap;
            if *value > VALUE_MASK {
                break;
            }
            filled += 1;
        }
        filled
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        // Acquire: as in `pop_into`. A head that moved meanwhile counts as not empty.
        let head = self.head.load(Acquire);
        self.peek(head).is_none() && self.head.load(Acquire) == head
    }
}
