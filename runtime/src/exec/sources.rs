//! The places where a seat finds entries of one priority, and keeping any from starving (T1).

use framewise_trace::format::Source;

use super::Cx;
use crate::Priority;
use crate::jobs::key::Entry;
use crate::jobs::state::Tier;
use crate::pool::inbox::INBOX_CAPACITY;
use crate::pool::ready::{Hints, Reach};
use crate::pool::seat::{DEQUE_CAPACITY, HeldSeat, Lane};
use crate::sync::deque::{Steal, Stealer};

/// Every so many items in a row of a seat's own, the shared queue goes first (T1).
pub(super) const SHARED_FIRST_EVERY: u32 = 32;
/// And every so many, the oldest of its own. No deque is that long, so none is reordered needlessly.
const OLDEST_FIRST_EVERY: u32 = 2 * DEQUE_CAPACITY as u32;
/// Every so many visits to the shared queues, another seat's inbox goes first.
const OTHER_INBOX_EVERY: u32 = 4;
/// After this many looks in vain, a priority's hint is lowered.
const MISSES_BEFORE_LOWERING: u32 = 16;

impl Cx<'_> {
    #[inline(always)]
    pub(super) fn pop_own(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
        let (lane, holds_released) = (
            &seat.lanes[priority as usize],
            self.holds_released(priority),
        );
        if !holds_released && lane.deque.is_empty() {
            lane.own_streak.set(0);
            return None;
        }
        let streak = lane.own_streak.get().wrapping_add(1);
        lane.own_streak.set(streak);
        if streak.is_multiple_of(SHARED_FIRST_EVERY)
            && let Some(found) = self.pop_neglected(seat, priority)
        {
            return Some(found);
        }
        Some((self.pop_newest(lane, holds_released)?, Source::Own))
    }

    #[inline(always)]
    pub(super) fn pop_newest(self, lane: &Lane, holds_released: bool) -> Option<Entry> {
        match holds_released {
            true => Some(self.local.unsettled.released.take()?.0.entry()),
            false => lane.deque.pop(),
        }
    }

    /// What a job that keeps rescheduling itself would otherwise starve.
    #[cold]
    fn pop_neglected(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
        let at = priority as usize;
        if seat.lanes[at]
            .own_streak
            .get()
            .is_multiple_of(OLDEST_FIRST_EVERY)
            && let Some(oldest) = steal_from(self.core.seats.stealer(seat.index().into(), at))
        {
            return Some((oldest, Source::Own));
        }
        Some((self.pop_shared(seat, priority)?, Source::Shared))
    }

    #[inline(always)]
    pub(super) fn pop_shared(self, seat: &HeldSeat, priority: Priority) -> Option<Entry> {
        seat.inbox(priority as usize)
            .pop()
            .or_else(|| self.visit_shared(seat, priority))
    }

    /// The shared queue is in three parts, which take turns to go first.
    #[inline(never)]
    fn visit_shared(self, seat: &HeldSeat, priority: Priority) -> Option<Entry> {
        let (at, seats) = (priority as usize, &self.core.seats);
        let visit = seat.lanes[at].fetches.get().wrapping_add(1);
        seat.lanes[at].fetches.set(visit);
        let blocking = || match self.reach() {
            Reach::All => self.core.shared.blocking[at].pop().map(Entry),
            Reach::NotBlocking => None,
        };
        let first = if visit.is_multiple_of(OTHER_INBOX_EVERY) {
            // It holds the oldest entries, and its holder may be in a long job.
            seats
                .inbox((visit / OTHER_INBOX_EVERY) as usize % seats.len(), at)
                .steal()
        } else if visit % 2 == 1 {
            blocking()
        } else {
            None
        };
        first
            .or_else(|| self.fetch(seat, priority))
            .or_else(blocking)
    }

    /// Pops the shared queue. From a long one it moves some more to the inbox, so that seats do not
    /// fight over the queue's head for each item, and asks for their slots ahead of time.
    fn fetch(self, seat: &HeldSeat, priority: Priority) -> Option<Entry> {
        let mut entries = [0; INBOX_CAPACITY + 1];
        let room = match Tier::of(priority) {
            Tier::Frame => entries.len(),
            Tier::Background => 1,
        };
        let count = self.core.shared.plain[priority as usize].pop_into(&mut entries[..room]);
        let (&first, rest) = entries[..count].split_first()?;
        if !rest.is_empty() {
            for &entry in &entries[..count] {
                self.core.slots.get(Entry(entry).index()).prefetch();
            }
            seat.inbox(priority as usize).fill(rest);
            self.core.announce_again(priority);
        }
        Some(Entry(first))
    }

    #[inline(never)]
    pub(super) fn steal(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
        let (seats, at, first) = (
            &self.core.seats,
            priority as usize,
            usize::from(seat.victim.get()),
        );
        let mut victims = (first..seats.len())
            .chain(0..first)
            .filter(|&victim| victim != usize::from(seat.index()));
        let found = victims.find_map(|victim| {
            let found = match seats.inbox(victim, at).steal() {
                Some(entry) => (entry, Source::Shared),
                None => (
                    steal_from(seats.stealer(victim, at))?,
                    Source::Stolen(victim as u16),
                ),
            };
            seat.victim.set(victim as u16);
            Some(found)
        });
        if found.is_none() {
            self.count_miss(seat, priority);
        }
        found
    }

    pub(super) fn count_miss(self, seat: &HeldSeat, priority: Priority) {
        let misses = &seat.lanes[priority as usize].misses;
        misses.set(misses.get() + 1);
        if misses.get() >= MISSES_BEFORE_LOWERING {
            misses.set(0);
            self.core.hints.lower(Hints::of(priority), || {
                self.core.has_entries(priority, Reach::All)
            });
        }
    }
}

#[inline]
fn steal_from(stealer: &Stealer<Entry>) -> Option<Entry> {
    while !stealer.is_empty() {
        if let Steal::Success(entry) = stealer.steal() {
            return Some(entry);
        }
    }
    None
}
