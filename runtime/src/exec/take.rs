//! Choosing the next item: rules T.

use framewise_trace::format::Source;

use super::Cx;
use super::run::{Item, SHARE_DUE};
use crate::Priority::{self, Background, High, Low, Normal};
use crate::jobs::key::Entry;
use crate::jobs::state::{Flags, Tier, priority_at};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::inbox::INBOX_CAPACITY;
use crate::pool::ready::{Hints, Reach};
use crate::pool::seat::{DEQUE_CAPACITY, HeldSeat, Lane, SeatKind};
use crate::sync::deque::{Steal, Stealer};

/// Who is offered each of eight frame turns first (T2).
const TURNS: [u32; 8] = {
    let [high, normal, low] = [Hints::of(High), Hints::of(Normal), Hints::of(Low)];
    [high, normal, high, normal, high, low, high, normal]
};
/// Every so many items in a row of a seat's own, the shared queue goes first (T1).
pub(super) const SHARED_FIRST_EVERY: u32 = 32;
/// And every so many, the oldest of its own. No deque is that long, so none is reordered needlessly.
const OLDEST_FIRST_EVERY: u32 = 2 * DEQUE_CAPACITY as u32;
/// Every so many visits to the shared queues, another seat's inbox goes first.
const OTHER_INBOX_EVERY: u32 = 4;
/// After this many looks in vain, a priority's hint is lowered.
const MISSES_BEFORE_LOWERING: u32 = 16;

/// The tiers that a thread takes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tiers {
    Both,
    FrameOnly,
    BackgroundOnly,
}

/// What a seat is used for next.
#[must_use]
pub(super) enum Next {
    Run(Item),
    /// The seat goes to a job that can continue.
    HandOver(Continuer),
}

impl Cx<'_> {
    pub(super) fn take(self, tiers: Tiers) -> Option<Next> {
        let seat = self.seat();
        let seat = seat.as_ref()?;
        if let Some(continuer) = self.frame_continuer() {
            return Some(Next::HandOver(continuer));
        }
        let share_due = tiers == Tiers::Both && seat.debt.get() == SHARE_DUE;
        if share_due && let Some(next) = self.take_background(seat, true) {
            return Some(next);
        }
        if tiers != Tiers::BackgroundOnly
            && let Some(item) = self.take_frame(seat)
        {
            return Some(Next::Run(item));
        }
        if tiers == Tiers::FrameOnly {
            None
        } else {
            self.take_background(seat, share_due)
        }
    }

    #[inline(always)]
    fn frame_continuer(self) -> Option<Continuer> {
        match self.local.seat_kind {
            SeatKind::Worker => self.core.next_continuer(Line::Frame),
            SeatKind::Helper => self.core.next_continuer(Line::Helper),
            SeatKind::Idle => None,
        }
    }

    fn take_frame(self, seat: &HeldSeat) -> Option<Item> {
        let mut untried = self.may_have(Hints::FRAME_ITEMS);
        while let Some(priority) = whose_turn(seat, untried) {
            if let Some(item) = self.take_at(seat, priority) {
                seat.turn.set(seat.turn.get().wrapping_add(1));
                return Some(item);
            }
            untried &= !Hints::of(priority);
        }
        None
    }

    fn take_background(self, seat: &HeldSeat, share: bool) -> Option<Next> {
        let limited = self.local.seat_kind == SeatKind::Worker;
        if limited && let Some(continuer) = self.core.next_continuer(Line::Background) {
            seat.debt.set(0);
            return Some(Next::HandOver(continuer));
        }
        if self.may_have(Hints::of(Background)) == 0 || (limited && !self.take_place(seat)) {
            return None;
        }
        let item = self.take_at(seat, Background);
        if limited && item.is_none() {
            self.core.background.free_place();
            self.local.unsettled.place.set(true);
        }
        item.map(|item| {
            Next::Run(Item {
                share,
                has_place: limited,
                ..item
            })
        })
    }

    /// T5, W5 and G4: whether this worker may start a background item. If so, it now has a place.
    fn take_place(self, seat: &HeldSeat) -> bool {
        let core = self.core;
        if !core.workers_may_start_background() {
            return false;
        }
        if !self.holds_released(Background) && !core.has_entries(Background, Reach::All) {
            self.count_miss(seat, Background);
            return false;
        }
        core.background.try_take_place_to_start()
    }

    #[inline(always)]
    pub(super) fn holds_released(self, priority: Priority) -> bool {
        self.local
            .unsettled
            .released
            .get()
            .is_some_and(|(_, state)| state.priority() == priority)
    }

    /// Those of the hints `bits` whose priorities may have an item for this thread.
    #[inline(always)]
    pub(super) fn may_have(self, bits: u32) -> u32 {
        let released = self.local.unsettled.released.get();
        self.core.hints.among(bits)
            | (bits & released.map_or(0, |(_, state)| Hints::of(state.priority())))
    }

    /// T1: the own deque, then the shared queue, then the other seats.
    fn take_at(self, seat: &HeldSeat, priority: Priority) -> Option<Item> {
        loop {
            let (entry, source) = if let Some(found) = self.pop_own(seat, priority) {
                found
            } else if let Some(entry) = self.pop_shared(seat, priority) {
                (entry, Source::Shared)
            } else {
                self.steal(seat, priority)?
            };
            if let Some(item) = self.claim_entry(entry, source, priority) {
                seat.lanes[priority as usize].misses.set(0);
                return Some(item);
            }
        }
    }

    /// Claims an item by an entry that has left its queue, unless the entry is stale.
    #[inline(always)]
    pub(super) fn claim_entry(
        self,
        entry: Entry,
        source: Source,
        priority: Priority,
    ) -> Option<Item> {
        let item = self.claim(entry.index(), source, |state| {
            let in_reach = !state.has(Flags::MAY_BLOCK) || self.reach() == Reach::All;
            entry.matches(state) && state.priority() == priority && in_reach
        })?;
        // A parallel job has one entry, which each taker puts back for the next.
        if item.has_more {
            self.offer(item.key, item.state, true);
        }
        Some(item)
    }

    /// T8.
    #[inline]
    pub(super) fn reach(self) -> Reach {
        if self.is_outside() && self.core.has_workers() {
            Reach::NotBlocking
        } else {
            Reach::All
        }
    }

    #[inline(always)]
    fn pop_own(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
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
    fn pop_shared(self, seat: &HeldSeat, priority: Priority) -> Option<Entry> {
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
    fn steal(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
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

    fn count_miss(self, seat: &HeldSeat, priority: Priority) {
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

/// T2: among the frame priorities in the hints `bits`, the one whose turn it is, or else the highest.
#[inline(always)]
pub(super) fn whose_turn(seat: &HeldSeat, bits: u32) -> Option<Priority> {
    let first = TURNS[usize::from(seat.turn.get()) % TURNS.len()];
    let chosen = if bits & first != 0 { first } else { bits };
    (bits != 0).then(|| priority_at(chosen.trailing_zeros().into()))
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
