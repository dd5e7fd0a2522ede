//! The shared queues, and knowing cheaply whether anything is ready.

use crossbeam_utils::CachePadded;

use super::seat::{DEQUE_CAPACITY, HeldSeat};
use crate::Priority;
use crate::exec::Core;
use crate::jobs::key::Entry;
use crate::jobs::state::{Flags, State, Tier};
use crate::lockfree::Fifo;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{handshake, handshake_after_rmw};

/// The queues that belong to no seat, by priority.
pub(crate) struct SharedQueues {
    pub(crate) plain: [Fifo; 4],
    /// Jobs marked `may_block`, which outside threads never look at (T8).
    pub(crate) blocking: [Fifo; 4],
}

impl SharedQueues {
    pub(crate) fn new(capacity: usize) -> Self {
        // Twice the jobs in flight, because stale entries take room too.
        let queues = || std::array::from_fn(|_| Fifo::new(2 * capacity));
        Self {
            plain: queues(),
            blocking: queues(),
        }
    }
}

/// A bit for each priority that may have ready items, and one for frame jobs that can continue.
///
/// Takers skip a priority whose bit is clear, rather than look at every seat. A bit is written
/// only when it changes, so in a busy frame every core keeps a copy of the line. No wake-up depends
/// on it: a thread about to sleep looks at the queues themselves.
#[derive(Default)]
pub(crate) struct Hints(CachePadded<AtomicU32>);

impl Hints {
    pub(crate) const CONTINUER: u32 = 1 << 4;
    pub(crate) const FRAME_ITEMS: u32 = 0b111;
    /// What a checkpoint gives way to.
    pub(crate) const FRAME: u32 = Self::FRAME_ITEMS | Self::CONTINUER;

    #[inline]
    pub(crate) const fn of(priority: Priority) -> u32 {
        1 << priority as u32
    }

    #[inline]
    pub(crate) fn among(&self, bits: u32) -> u32 {
        // Acquire: pairs with `raise`, so that the item behind a new bit can be found.
        self.0.load(Acquire) & bits
    }

    #[inline]
    pub(crate) fn any(&self, bits: u32) -> bool {
        self.among(bits) != 0
    }

    /// The caller has queued something and passed a handshake since.
    #[inline]
    pub(crate) fn raise(&self, bit: u32) {
        if !self.any(bit) {
            // Release: see `among`.
            self.0.fetch_or(bit, Release);
        }
    }

    /// Clears `bit`, unless `still_true`.
    pub(crate) fn lower(&self, bit: u32, still_true: impl FnOnce() -> bool) {
        // Relaxed: the handshake orders it. A pusher that saw the bit set has its item seen here.
        self.0.fetch_and(!bit, Relaxed);
        handshake();
        if still_true() {
            self.raise(bit);
        }
    }
}

/// Which ready items a thread may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    All,
    NotBlocking,
}

impl HeldSeat {
    /// Puts a ready job on this seat's deque if it may go there, and then passes a handshake.
    #[inline(always)]
    pub(crate) fn try_push(&self, entry: Entry, state: State) -> bool {
        let deque = &self.lanes[state.priority() as usize].deque;
        let fits = !state.has(Flags::SHARED | Flags::MAY_BLOCK) && deque.len() < DEQUE_CAPACITY;
        if fits {
            deque.push(entry);
            handshake();
        }
        fits
    }
}

impl Core {
    /// Puts a ready job on its shared queue, and passes a handshake.
    #[inline(always)]
    pub(crate) fn push_shared(&self, entry: Entry, state: State) {
        let queues = if state.has(Flags::MAY_BLOCK) {
            &self.shared.blocking
        } else {
            &self.shared.plain
        };
        let is_live = |entry| self.slots.is_live(Entry(entry));
        queues[state.priority() as usize]
            .push(entry.0, is_live, || self.slots.high_water() as usize);
        handshake_after_rmw();
    }

    /// Whether any queue of `priority` has an entry, stale or not.
    pub(crate) fn has_entries(&self, priority: Priority, reach: Reach) -> bool {
        let at = priority as usize;
        let on_seat = |seat| {
            !self.seats.stealer(seat, at).is_empty() || !self.seats.inbox(seat, at).is_empty()
        };
        !self.shared.plain[at].is_empty()
            || (reach == Reach::All && !self.shared.blocking[at].is_empty())
            || (0..self.seats.len()).any(on_seat)
    }

    /// Looks at the queues themselves, and corrects the hint for what it finds.
    pub(crate) fn has_ready(&self, tier: Tier, reach: Reach) -> bool {
        let found = tier
            .priorities()
            .iter()
            .find(|&&priority| self.has_entries(priority, reach));
        found
            .inspect(|&&priority| self.hints.raise(Hints::of(priority)))
            .is_some()
    }

    /// Drops the stale entries that a waiter left at the near ends of the queues.
    pub(crate) fn trim(&self, priority: Priority, own: Option<&HeldSeat>) {
        let at = priority as usize;
        for queue in [&self.shared.plain[at], &self.shared.blocking[at]] {
            queue.trim(|entry| self.slots.is_live(Entry(entry)));
        }
        let Some(seat) = own else { return };
        if let Some(live) = std::iter::from_fn(|| seat.lanes[at].deque.pop())
            .find(|&entry| self.slots.is_live(entry))
        {
            seat.lanes[at].deque.push(live);
            self.announce_again(priority);
        }
    }

    /// For entries that were out of every queue for a moment, in which a thread may have slept.
    pub(crate) fn announce_again(&self, priority: Priority) {
        handshake();
        self.hints.raise(Hints::of(priority));
        self.wake_for(Tier::of(priority), 1);
    }
}
