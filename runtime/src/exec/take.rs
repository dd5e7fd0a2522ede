//! Choosing the next item: rules T.

use framewise_trace::format::Source;

use super::Cx;
use super::run::{Item, SHARE_DUE};
use crate::Priority::{self, Background, High, Low, Normal};
use crate::jobs::key::Entry;
use crate::jobs::state::{Flags, priority_at};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::ready::{Hints, Reach};
use crate::pool::seat::{HeldSeat, SeatKind};

/// Who is offered each of eight frame turns first (T2).
const TURNS: [u32; 8] = {
    let [high, normal, low] = [Hints::of(High), Hints::of(Normal), Hints::of(Low)];
    [high, normal, high, normal, high, low, high, normal]
};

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
}

/// T2: among the frame priorities in the hints `bits`, the one whose turn it is, or else the highest.
#[inline(always)]
pub(super) fn whose_turn(seat: &HeldSeat, bits: u32) -> Option<Priority> {
    let first = TURNS[usize::from(seat.turn.get()) % TURNS.len()];
    let chosen = if bits & first != 0 { first } else { bits };
    (bits != 0).then(|| priority_at(chosen.trailing_zeros().into()))
}
