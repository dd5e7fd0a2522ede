//! The places where a seat finds entries of one priority, and keeping any from starving (T1).

use std::cell::Cell;

use framewise_trace::format::Source;

use super::Pool;
use super::inbox::INBOX_CAPACITY;
use super::ready::Hints;
use super::seat::{DEQUE_CAPACITY, HeldSeat, SeatKind};
use crate::Priority;
use crate::jobs::key::{Entry, Key};
use crate::jobs::route::SharedQueue;
use crate::jobs::state::{State, Tier};
use crate::jobs::store::SlotStore;
use crate::sync::deque::Stealer;

/// Every so many items in a row of a seat's own, the shared queue goes first.
const SHARED_FIRST_EVERY: u32 = 32;
/// And every so many, the oldest of its own. No deque is that long, so none is reordered needlessly.
const OLDEST_FIRST_EVERY: u32 = 2 * DEQUE_CAPACITY as u32;
/// Every so many visits to the shared queues, another seat's inbox goes first.
const OTHER_INBOX_EVERY: u32 = 4;
/// And every so many, the futures that have yielded on the seat.
const YIELDED_FIRST_EVERY: u32 = 62;
/// After this many looks in vain, a priority's hint is lowered.
const MISSES_BEFORE_LOWERING: u32 = 16;

/// A ready job that a thread keeps out of the queues, because it will most likely take it next. It
/// counts as the newest entry of the thread's own deque.
#[derive(Default)]
pub(crate) struct AtHand(Cell<Option<(Key, State)>>);

impl AtHand {
    /// Returns the job that was at hand before, which the caller must queue.
    #[inline(always)]
    #[must_use]
    pub(crate) fn replace(&self, job: Option<(Key, State)>) -> Option<(Key, State)> {
        self.0.replace(job)
    }

    #[inline(always)]
    pub(crate) fn holds(&self, priority: Priority) -> bool {
        self.0
            .get()
            .is_some_and(|(_, state)| state.priority() == priority)
    }

    /// The [`Hints`] bit of the job's priority.
    #[inline(always)]
    pub(crate) fn hint(&self) -> u32 {
        self.0
            .get()
            .map_or(0, |(_, state)| Hints::of(state.priority()))
    }
}

/// A seated thread that is looking for an entry.
#[derive(Clone, Copy)]
pub(crate) struct Taker<'a, W> {
    pub(crate) seat: &'a HeldSeat<'a>,
    pub(crate) kind: SeatKind,
    pub(crate) at_hand: &'a AtHand,
    pub(crate) watch: W,
}

/// Calls its argument, which is a steal. That may run other libraries' code, and so take long.
pub(crate) trait StealWatch: Fn(Priority, &mut dyn FnMut()) + Copy {}
impl<W: Fn(Priority, &mut dyn FnMut()) + Copy> StealWatch for W {}

impl HeldSeat<'_> {
    /// How many frame items the seat has taken, modulo 256.
    #[inline(always)]
    pub(crate) fn turn(&self) -> u8 {
        self.owned().turn.get()
    }

    /// Whether the seat's own deque for `priority` is empty.
    #[inline]
    pub(crate) fn has_none_queued(&self, priority: Priority) -> bool {
        self.queue(priority).deque.is_empty()
    }

    /// Notes that an entry of `priority` has proved good.
    #[inline(always)]
    pub(crate) fn count_found(&self, priority: Priority) {
        self.queue(priority).misses.set(0);
    }

    /// The same for a frame priority, which uses up a turn. A stale entry does not.
    #[inline(always)]
    pub(crate) fn count_frame_item(&self, priority: Priority) {
        self.count_found(priority);
        self.owned().turn.set(self.turn().wrapping_add(1));
    }
}

impl Pool {
    /// The next entry of `priority`: the seat's own, or else a shared one, or else another seat's.
    #[inline(always)]
    pub(crate) fn pop(
        &self,
        taker: Taker<'_, impl StealWatch>,
        priority: Priority,
        slots: &SlotStore,
    ) -> Option<(Entry, Source)> {
        if let Some(found) = self.pop_own(taker, priority, slots) {
            return Some(found);
        }
        match self.pop_shared(taker.seat, taker.kind, priority, slots) {
            Some(entry) => Some((entry, Source::Shared)),
            None => self.steal(taker.seat, priority, taker.watch),
        }
    }

    #[inline(always)]
    fn pop_own(
        &self,
        taker: Taker<'_, impl StealWatch>,
        priority: Priority,
        slots: &SlotStore,
    ) -> Option<(Entry, Source)> {
        let (own, is_at_hand) = (taker.seat.queue(priority), taker.at_hand.holds(priority));
        if !is_at_hand && own.deque.is_empty() {
            own.own_streak.set(0);
            return None;
        }
        let streak = own.own_streak.get().wrapping_add(1);
        own.own_streak.set(streak);
        if streak.is_multiple_of(SHARED_FIRST_EVERY)
            && let Some(found) =
                self.pop_neglected(taker.seat, taker.kind, priority, slots, taker.watch)
        {
            return Some(found);
        }
        let newest = match is_at_hand {
            true => taker.at_hand.0.take()?.0.entry(),
            false => own.deque.pop()?,
        };
        Some((newest, Source::Own))
    }

    /// What a job that keeps rescheduling itself would otherwise starve.
    #[cold]
    fn pop_neglected(
        &self,
        seat: &HeldSeat<'_>,
        kind: SeatKind,
        priority: Priority,
        slots: &SlotStore,
        watch: impl StealWatch,
    ) -> Option<(Entry, Source)> {
        let oldest_end = self.seats.stealer(seat.index().into(), priority as usize);
        if seat
            .queue(priority)
            .own_streak
            .get()
            .is_multiple_of(OLDEST_FIRST_EVERY)
            && let Some(oldest) = steal_from(oldest_end, priority, watch)
        {
            return Some((oldest, Source::Own));
        }
        Some((
            self.pop_shared(seat, kind, priority, slots)?,
            Source::Shared,
        ))
    }

    #[inline(always)]
    fn pop_shared(
        &self,
        seat: &HeldSeat<'_>,
        kind: SeatKind,
        priority: Priority,
        slots: &SlotStore,
    ) -> Option<Entry> {
        seat.inbox(priority)
            .pop()
            .or_else(|| self.visit_shared(seat, kind, priority, slots))
    }

    /// The shared queue is in four parts, which take turns to go first.
    #[inline(never)]
    fn visit_shared(
        &self,
        seat: &HeldSeat<'_>,
        kind: SeatKind,
        priority: Priority,
        slots: &SlotStore,
    ) -> Option<Entry> {
        let fetches = &seat.queue(priority).fetches;
        let visit = fetches.get().wrapping_add(1);
        fetches.set(visit);
        let workers_only = || match self.runner(kind).visits(SharedQueue::WorkersOnly) {
            true => self
                .shared
                .get(SharedQueue::WorkersOnly, priority)
                .pop()
                .map(Entry),
            false => None,
        };
        let yielded = || {
            let queue = seat.yielded(priority)?;
            self.fetch(seat, priority, slots, |entries| {
                queue.pop_into(entries, |_| true)
            })
        };
        let open = self.shared.get(SharedQueue::Open, priority);
        let first = if visit.is_multiple_of(YIELDED_FIRST_EVERY) {
            yielded()
        } else if visit.is_multiple_of(OTHER_INBOX_EVERY) {
            // It holds the oldest entries, and its holder may be in a long job.
            let other = ((visit / OTHER_INBOX_EVERY) as usize + usize::from(seat.index()))
                % self.seats.len();
            let is_own = other == usize::from(seat.index());
            (!is_own)
                .then(|| self.seats.steal_waiting(other, priority as usize))
                .flatten()
        } else if visit % 2 == 1 {
            workers_only()
        } else {
            None
        };
        first
            .or_else(|| self.fetch(seat, priority, slots, |entries| open.pop_into(entries)))
            .or_else(workers_only)
            .or_else(yielded)
    }

    /// Pops a queue. From a long one it moves some more to the inbox, so that seats do not
    /// fight over the queue's head for each item, and asks for their slots ahead of time.
    fn fetch(
        &self,
        seat: &HeldSeat<'_>,
        priority: Priority,
        slots: &SlotStore,
        pop_into: impl FnOnce(&mut [u64]) -> usize,
    ) -> Option<Entry> {
        let mut entries = [0; INBOX_CAPACITY + 1];
        let room = match Tier::of(priority) {
            Tier::Frame => entries.len(),
            Tier::Background => 1,
        };
        let count = pop_into(&mut entries[..room]);
        let (&first, rest) = entries[..count].split_first()?;
        if !rest.is_empty() {
            for &entry in &entries[..count] {
                slots.get(Entry(entry).index()).prefetch();
            }
            seat.inbox(priority).fill(rest);
            self.announce_again(priority);
        }
        Some(Entry(first))
    }

    #[inline(never)]
    fn steal(
        &self,
        seat: &HeldSeat<'_>,
        priority: Priority,
        watch: impl StealWatch,
    ) -> Option<(Entry, Source)> {
        let (seats, at) = (&self.seats, priority as usize);
        let first = usize::from(seat.owned().victim.get());
        let mut victims = (first..seats.len())
            .chain(0..first)
            .filter(|&victim| victim != usize::from(seat.index()));
        let found = victims.find_map(|victim| {
            let found = match seats.steal_waiting(victim, at) {
                Some(entry) => (entry, Source::Shared),
                None => (
                    steal_from(seats.stealer(victim, at), priority, watch)?,
                    Source::Stolen(victim as u16),
                ),
            };
            seat.owned().victim.set(victim as u16);
            Some(found)
        });
        if found.is_none() {
            seat.owned().victim.set(seat.index() + 1);
            self.count_miss(seat, priority);
        }
        found
    }

    /// Notes a look in vain. A hint is not lowered at the first, as the next job would raise it again.
    pub(crate) fn count_miss(&self, seat: &HeldSeat<'_>, priority: Priority) {
        let misses = &seat.queue(priority).misses;
        misses.set(misses.get() + 1);
        if misses.get() >= MISSES_BEFORE_LOWERING {
            misses.set(0);
            self.lower_hint(priority);
        }
    }
}

#[inline]
fn steal_from(
    stealer: &Stealer<Entry>,
    priority: Priority,
    watch: impl StealWatch,
) -> Option<Entry> {
    let mut stolen = None;
    while stolen.is_none() && !stealer.is_empty() {
        watch(priority, &mut || stolen = stealer.steal().success());
    }
    stolen
}
