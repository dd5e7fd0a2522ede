//! The shared queues, and knowing cheaply whether anything is ready.

use crossbeam_utils::CachePadded;

use super::Pool;
use super::continuers::Line;
use super::seat::{DEQUE_CAPACITY, HeldSeat};
use crate::Priority;
use crate::jobs::key::Entry;
use crate::jobs::route::{Runner, SharedQueue};
use crate::jobs::state::{State, Tier};
use crate::jobs::store::SlotStore;
use crate::lockfree::Fifo;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{handshake, handshake_after_rmw};

/// The queues that belong to no seat: by [`SharedQueue`], and then by priority.
pub(super) struct SharedQueues([[Fifo; 4]; 2]);

impl SharedQueues {
    pub(super) fn new(capacity: usize) -> Self {
        // Twice the jobs in flight, because stale entries take room too.
        let by_priority = |_| std::array::from_fn(|_| Fifo::new(2 * capacity));
        Self(std::array::from_fn(by_priority))
    }

    #[inline(always)]
    pub(super) fn get(&self, queue: SharedQueue, priority: Priority) -> &Fifo {
        &self.0[queue as usize][priority as usize]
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
    fn among(&self, bits: u32) -> u32 {
        // Acquire: pairs with `raise`, so that the item behind a new bit can be found.
        self.0.load(Acquire) & bits
    }

    #[inline]
    fn any(&self, bits: u32) -> bool {
        self.among(bits) != 0
    }

    /// The caller has queued something and passed a handshake since.
    #[inline]
    pub(super) fn raise(&self, bit: u32) {
        if !self.any(bit) {
            // Release: see `among`.
            self.0.fetch_or(bit, Release);
        }
    }

    /// Clears `bit`, unless `still_true`.
    fn lower(&self, bit: u32, still_true: impl FnOnce() -> bool) {
        // Relaxed: the handshake orders it. A pusher that saw the bit set has its item seen here.
        self.0.fetch_and(!bit, Relaxed);
        handshake();
        if still_true() {
            self.raise(bit);
        }
    }
}

impl Pool {
    /// Those of the [`Hints`] `bits` that are raised.
    #[inline(always)]
    pub(crate) fn hinted(&self, bits: u32) -> u32 {
        self.hints.among(bits)
    }

    /// Lowers the hint of `priority`, unless it has an entry after all.
    pub(super) fn lower_hint(&self, priority: Priority) {
        self.hints.lower(Hints::of(priority), || {
            self.has_entries(priority, Runner::Any)
        });
    }

    /// Lowers each of [`Hints::FRAME`] that has nothing behind it.
    pub(crate) fn lower_frame_hints(&self) {
        for &priority in Tier::Frame.priorities() {
            if self.hints.any(Hints::of(priority)) {
                self.lower_hint(priority);
            }
        }
        if self.hints.any(Hints::CONTINUER) {
            self.hints
                .lower(Hints::CONTINUER, || self.has_continuer(Line::Frame));
        }
    }

    /// Puts a ready job on `seat`'s deque, if it may go there and fits. Then it passes a handshake.
    #[inline(always)]
    pub(crate) fn try_push_own(&self, seat: &HeldSeat<'_>, entry: Entry, state: State) -> bool {
        let deque = &seat.queue(state.priority()).deque;
        let fits = state.route().may_stay_near() && deque.len() < DEQUE_CAPACITY;
        if fits {
            deque.push(entry);
            handshake();
        }
        fits
    }

    /// Puts a future that has yielded behind the others on `seat`, if it may go there and fits. Then
    /// it passes a handshake.
    #[inline(always)]
    pub(crate) fn try_push_yielded(&self, seat: &HeldSeat<'_>, entry: Entry, state: State) -> bool {
        let fits = state.route().shared_queue() == SharedQueue::Open
            && (seat.yielded(state.priority())).is_some_and(|queue| queue.push(entry.0));
        handshake_after_rmw();
        fits
    }

    /// Puts a ready job on its shared queue, and passes a handshake.
    #[inline(always)]
    pub(crate) fn push_shared(&self, entry: Entry, state: State, slots: &SlotStore) {
        let queue = self
            .shared
            .get(state.route().shared_queue(), state.priority());
        queue.push(
            entry.0,
            |entry| slots.is_live(Entry(entry)),
            || slots.high_water() as usize,
        );
        handshake_after_rmw();
    }

    /// Makes sure that `takers` threads look for the job that was just pushed, if that many can.
    #[inline(always)]
    pub(crate) fn announce(&self, job: State, takers: i32) {
        self.hints.raise(Hints::of(job.priority()));
        self.wake_for(job.tier(), takers);
    }

    /// Whether any queue of `priority` has an entry, stale or not.
    pub(crate) fn has_entries(&self, priority: Priority, runner: Runner) -> bool {
        let at = priority as usize;
        let on_seat = |seat| {
            !self.seats.stealer(seat, at).is_empty()
                || !self.seats.inbox(seat, at).is_empty()
                || (self.seats.yielded(seat, at)).is_some_and(|queue| !queue.is_empty())
        };
        let in_shared =
            |queue| runner.visits(queue) && !self.shared.get(queue, priority).is_empty();
        in_shared(SharedQueue::Open)
            || in_shared(SharedQueue::WorkersOnly)
            || (0..self.seats.len()).any(on_seat)
    }

    /// Looks at the queues themselves, and corrects the hint for what it finds.
    pub(crate) fn has_ready(&self, tier: Tier, runner: Runner) -> bool {
        let found = tier
            .priorities()
            .iter()
            .find(|&&priority| self.has_entries(priority, runner));
        found
            .inspect(|&&priority| self.hints.raise(Hints::of(priority)))
            .is_some()
    }

    /// Drops the stale entries that a waiter left at the near ends of the queues.
    pub(crate) fn trim(&self, priority: Priority, own: Option<&HeldSeat<'_>>, slots: &SlotStore) {
        for queue in [SharedQueue::Open, SharedQueue::WorkersOnly] {
            self.shared
                .get(queue, priority)
                .trim(|entry| slots.is_live(Entry(entry)));
        }
        let Some(seat) = own else { return };
        let is_stale = |entry| !slots.is_live(Entry(entry));
        while (seat.yielded(priority)).is_some_and(|queue| queue.pop_into(&mut [0], is_stale) > 0) {
        }
        let deque = &seat.queue(priority).deque;
        if let Some(live) = std::iter::from_fn(|| deque.pop()).find(|&entry| slots.is_live(entry)) {
            deque.push(live);
            self.announce_again(priority);
        }
    }

    /// Drops `entry`, which has gone stale, if it is the newest of `seat`'s own.
    pub(crate) fn drop_if_newest(&self, seat: &HeldSeat<'_>, entry: Entry, priority: Priority) {
        let deque = &seat.queue(priority).deque;
        if let Some(other) = deque.pop().filter(|&newest| newest != entry) {
            deque.push(other);
            self.announce_again(priority);
        }
    }

    /// For entries that were out of every queue for a moment, in which a thread may have slept.
    pub(super) fn announce_again(&self, priority: Priority) {
        handshake();
        self.hints.raise(Hints::of(priority));
        self.wake_for(Tier::of(priority), 1);
    }
}
