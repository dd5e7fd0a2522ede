//! Choosing the next item: rules T.

use framewise_trace::format::Source;

use super::Cx;
use super::run::{Item, SHARE_DUE};
use crate::Priority::{self, Background, High, Low, Normal};
use crate::jobs::key::Entry;
use crate::jobs::state::{Flags, Tier};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::ready::{Hints, Reach};
use crate::pool::seat::{DEQUE_CAPACITY, HeldSeat, SeatKind};
use crate::sync::deque::{Steal, Stealer};

/// Who is offered each of eight frame turns first (T2).
const TURNS: [Priority; 8] = [High, Normal, High, Normal, High, Low, High, Normal];
/// Every so many looks at one source, another goes first, so that none starves (T1).
const OTHERS_FIRST_EVERY: u32 = 32;
/// After this many pops that left older entries behind, the oldest goes first. No deque is that long.
const OLDEST_FIRST_AFTER: u32 = 2 * DEQUE_CAPACITY as u32;
/// After this many looks in vain, a priority's hint is lowered.
const MISSES_BEFORE_LOWERING: u32 = 16;
/// The most that is fetched from a long shared queue in one go.
const FETCH: usize = 16;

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
    #[inline]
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

    #[inline]
    fn frame_continuer(self) -> Option<Continuer> {
        match self.local.seat_kind {
            SeatKind::Worker => self.core.next_continuer(Line::Frame),
            SeatKind::Helper => self.core.next_continuer(Line::Helper),
            SeatKind::Idle => None,
        }
    }

    #[inline]
    fn take_frame(self, seat: &HeldSeat) -> Option<Item> {
        let first = TURNS[usize::from(seat.turn.get()) % TURNS.len()];
        let others = [High, Normal, Low]
            .into_iter()
            .filter(|&other| other != first);
        let mut offered = std::iter::once(first)
            .chain(others)
            .filter(|&priority| self.may_have(priority));
        let item = offered.find_map(|priority| self.take_at(seat, priority))?;
        seat.turn.set(seat.turn.get().wrapping_add(1));
        Some(item)
    }

    #[inline]
    fn take_background(self, seat: &HeldSeat, share: bool) -> Option<Next> {
        let limited = self.local.seat_kind == SeatKind::Worker;
        if limited && let Some(continuer) = self.core.next_continuer(Line::Background) {
            seat.debt.set(0);
            return Some(Next::HandOver(continuer));
        }
        if !self.may_have(Background) {
            return None;
        }
        let item = if limited {
            self.take_within_limits(seat)
        } else {
            self.take_at(seat, Background)
        };
        item.map(|item| {
            Next::Run(Item {
                share,
                has_place: limited,
                ..item
            })
        })
    }

    /// T5, W5 and G4.
    fn take_within_limits(self, seat: &HeldSeat) -> Option<Item> {
        let core = self.core;
        if !core.workers_may_start_background() {
            return None;
        }
        if !self.holds_released(Background) && !core.has_entries(Background, Reach::All) {
            self.count_miss(seat, Background);
            return None;
        }
        if !core.background.try_take_place_to_start() {
            return None;
        }
        self.take_at(seat, Background).or_else(|| {
            core.background.free_place();
            self.local.unsettled.place.set(true);
            None
        })
    }

    #[inline]
    fn holds_released(self, priority: Priority) -> bool {
        self.local
            .unsettled
            .released
            .get()
            .is_some_and(|(_, state)| state.priority() == priority)
    }

    #[inline]
    fn may_have(self, priority: Priority) -> bool {
        self.core.hints.any(Hints::of(priority)) || self.holds_released(priority)
    }

    /// T1: the own deque, then the shared queue, then the other seats.
    fn take_at(self, seat: &HeldSeat, priority: Priority) -> Option<Item> {
        let habits = &seat.habits[priority as usize];
        let reach = self.reach();
        loop {
            habits.own_looks.set(habits.own_looks.get().wrapping_add(1));
            let shared_first = habits.own_looks.get().is_multiple_of(OTHERS_FIRST_EVERY);
            let found = shared_first
                .then(|| self.pop_shared(seat, priority, reach))
                .flatten();
            let found = found
                .or_else(|| self.pop_own(seat, priority))
                .or_else(|| self.pop_shared(seat, priority, reach))
                .or_else(|| self.steal(seat, priority));
            let Some((entry, source)) = found else {
                self.count_miss(seat, priority);
                return None;
            };
            let claimed = self.claim(entry.index(), source, |state| {
                let in_reach = reach == Reach::All || !state.has(Flags::MAY_BLOCK);
                entry.matches(state) && state.priority() == priority && in_reach
            });
            if let Some(item) = claimed {
                habits.misses.set(0);
                // A parallel job has one entry, which each taker puts back for the next.
                if item.has_more {
                    self.offer(item.key, item.state, true);
                }
                return Some(item);
            }
        }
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

    #[inline]
    fn pop_own(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
        let (deque, habits) = (
            &seat.deques[priority as usize],
            &seat.habits[priority as usize],
        );
        let mut entry = None;
        if habits.buried.get() >= OLDEST_FIRST_AFTER {
            habits.buried.set(0);
            entry = steal_from(
                &self
                    .core
                    .seats
                    .stealers(seat.index().into(), priority as usize)
                    .deque,
            );
        }
        if entry.is_none() && self.holds_released(priority) {
            entry = self
                .local
                .unsettled
                .released
                .take()
                .map(|(key, _)| key.entry());
        }
        let entry = entry.or_else(|| deque.pop());
        habits.buried.set(if deque.is_empty() {
            0
        } else {
            habits.buried.get() + 1
        });
        if entry.is_none() {
            habits.own_looks.set(0);
        }
        entry.map(|entry| (entry, Source::Own))
    }

    #[inline]
    fn pop_shared(
        self,
        seat: &HeldSeat,
        priority: Priority,
        reach: Reach,
    ) -> Option<(Entry, Source)> {
        let (at, looks) = (
            priority as usize,
            &seat.habits[priority as usize].shared_looks,
        );
        looks.set(looks.get().wrapping_add(1));
        let blocking = || {
            (reach == Reach::All)
                .then(|| self.core.shared.blocking[at].pop())
                .flatten()
                .map(Entry)
        };
        let mut entry = None;
        if looks.get().is_multiple_of(OTHERS_FIRST_EVERY) {
            // Another seat's inbox holds the oldest entries, and its holder may be in a long job.
            let other = (looks.get() / OTHERS_FIRST_EVERY) as usize % self.core.seats.len();
            entry = steal_from(&self.core.seats.stealers(other, at).inbox);
        } else if looks.get() % 2 == 1 {
            entry = blocking();
        }
        let inbox = &seat.inboxes[at];
        let entry = entry
            .or_else(|| if inbox.is_empty() { None } else { inbox.pop() })
            .or_else(|| self.fetch_shared(seat, priority))
            .or_else(blocking);
        entry.map(|entry| (entry, Source::Shared))
    }

    /// Pops the shared queue. From a long one it moves some more to the inbox, so that seats do not
    /// fight over the queue's head for each item, and asks for their slots ahead of time.
    fn fetch_shared(self, seat: &HeldSeat, priority: Priority) -> Option<Entry> {
        let in_bulk = Tier::of(priority) == Tier::Frame && !cfg!(loom);
        let mut entries = [0; FETCH];
        let room = if in_bulk { FETCH } else { 1 };
        let count = self.core.shared.plain[priority as usize].pop_into(&mut entries[..room]);
        let (&first, rest) = entries[..count].split_first()?;
        if !rest.is_empty() {
            for entry in rest.iter().copied().map(Entry) {
                self.core.slots.get(entry.index()).prefetch();
                seat.inboxes[priority as usize].push(entry);
            }
            self.core.announce_again(priority);
        }
        Some(Entry(first))
    }

    fn steal(self, seat: &HeldSeat, priority: Priority) -> Option<(Entry, Source)> {
        let (seats, first) = (&self.core.seats, usize::from(seat.victim.get()));
        let mut victims = (first..seats.len())
            .chain(0..first)
            .filter(|&victim| victim != usize::from(seat.index()));
        victims.find_map(|victim| {
            let stealers = seats.stealers(victim, priority as usize);
            let found = steal_from(&stealers.inbox)
                .map(|entry| (entry, Source::Shared))
                .or_else(|| Some((steal_from(&stealers.deque)?, Source::Stolen(victim as u16))))?;
            seat.victim.set(victim as u16);
            Some(found)
        })
    }

    fn count_miss(self, seat: &HeldSeat, priority: Priority) {
        let misses = &seat.habits[priority as usize].misses;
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
