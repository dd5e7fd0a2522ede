//! A short cut through `take` and `run`, for one ordinary frame job after another.
//!
//! It only ever picks what `take` would have, and stops as soon as that calls for any thought.

use framewise_trace::format::Source;

use super::Cx;
use super::run::{Item, SHARE_DUE};
use super::sources::SHARED_FIRST_EVERY;
use super::take::{Tiers, whose_turn};
use crate::Priority;
use crate::jobs::key::{Entry, Key};
use crate::jobs::state::Tier;
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;

impl Cx<'_> {
    /// Runs the frame items that the seat has at hand, until `target` is reached.
    #[inline(never)]
    pub(super) fn run_streak(self, tiers: Tiers, target: Option<Target>) {
        while !target.is_some_and(|target| self.has_reached(target))
            && let Some((entry, source, priority)) = self.pop_at_hand(tiers)
        {
            let slot = self.core.slots.get(entry.index());
            match slot.claim_ordinary(entry, priority) {
                // The tier is tested so that the compiler drops the background's steps from this copy.
                Some(state) if state.tier() == Tier::Frame => {
                    let key = Key::new(entry.index(), state.generation());
                    self.run_inline(slot, Item::new(key, state, source));
                }
                Some(_) => unreachable!("only frame items are at hand"),
                None => self.run_special(entry, source, priority),
            }
        }
    }

    #[inline(always)]
    fn pop_at_hand(self, tiers: Tiers) -> Option<(Entry, Source, Priority)> {
        let seat = self.seat();
        let seat = seat.as_ref()?;
        let offered = self.may_have(Hints::FRAME_ITEMS | Hints::of(Priority::Background));
        let share_due = || tiers == Tiers::Both && seat.debt.get() == SHARE_DUE;
        if self.core.continuers.any_at_all() || (offered > Hints::FRAME_ITEMS && share_due()) {
            return None;
        }
        let priority = whose_turn(seat, offered & Hints::FRAME_ITEMS)?;
        let (lane, holds_released) = (
            &seat.lanes[priority as usize],
            self.holds_released(priority),
        );
        let found = if holds_released || !lane.deque.is_empty() {
            let streak = lane.own_streak.get().wrapping_add(1);
            if streak.is_multiple_of(SHARED_FIRST_EVERY) {
                return None;
            }
            lane.own_streak.set(streak);
            (
                self.pop_newest(lane, holds_released)?,
                Source::Own,
                priority,
            )
        } else {
            lane.own_streak.set(0);
            (
                seat.inbox(priority as usize).pop()?,
                Source::Shared,
                priority,
            )
        };
        lane.misses.set(0);
        seat.turn.set(seat.turn.get().wrapping_add(1));
        Some(found)
    }

    #[inline(never)]
    fn run_special(self, entry: Entry, source: Source, priority: Priority) {
        match self.claim_entry(entry, source, priority) {
            Some(item) => self.run(item),
            // A stale entry does not use up a turn.
            None => {
                _ = self
                    .seat()
                    .as_ref()
                    .map(|seat| seat.turn.set(seat.turn.get().wrapping_sub(1)))
            }
        }
    }
}
