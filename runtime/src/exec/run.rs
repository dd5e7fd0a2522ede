//! Claiming an item, and running it.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise_trace::format::{MarkKind, Source};

use super::active::Work;
use super::{Core, Cx};
use crate::jobs::batches::Cut;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, State, Tier};
use crate::pool::seat::SeatKind;
use crate::recorder::{ItemStart, Releaser, Ticks};

/// The debt at which a seat owes the background tier an item (T4).
pub(crate) const SHARE_DUE: u8 = 64;
/// How long a batch that is cut by time should take, in microseconds (G2).
const TIMED_BATCH: u64 = 100;

/// A claim on a plain job or on one batch. It must be run, or its job never finishes.
#[must_use]
pub(crate) struct Item {
    pub(super) key: Key,
    pub(super) state: State,
    /// The batch. It is empty for a plain job, and if others took the last indices first.
    pub(super) range: Range<usize>,
    /// Whether the job has batches left after this one.
    pub(super) has_more: bool,
    pub(super) source: Source,
    pub(super) share: bool,
    /// Whether the taker got a background place for it.
    pub(super) has_place: bool,
    /// Whether it is a batch of the loop that this thread began.
    pub(super) own: bool,
}

impl Item {
    #[inline(always)]
    pub(super) fn new(key: Key, state: State, source: Source) -> Self {
        Item {
            key,
            state,
            range: 0..0,
            has_more: false,
            source,
            share: false,
            has_place: false,
            own: false,
        }
    }
}

impl Core {
    /// Large batches while much remains and small ones at the end, so that seats finish together.
    pub(crate) fn tapered_batch(&self, remaining: usize, least: u32) -> usize {
        (remaining / (4 * self.seats.len())).max(least as usize)
    }
}

impl Cx<'_> {
    /// Claims an item of the job in slot `index`, if it is ready and `wanted`.
    #[inline(always)]
    pub(super) fn claim(
        self,
        index: u32,
        source: Source,
        wanted: impl Fn(State) -> bool,
    ) -> Option<Item> {
        let slot = self.core.slots.get(index);
        let state = slot.claim(wanted)?;
        let key = Key::new(index, state.generation());
        let mut item = Item::new(key, state, source);
        if state.has(Flags::PARALLEL) {
            (item.range, item.has_more) = self.cut_batch(slot, state);
        } else if state.tier() == Tier::Background {
            self.core.change_backlog(-1);
        }
        Some(item)
    }

    /// Returns the next batch, and whether there are more.
    #[inline(never)]
    fn cut_batch(self, slot: &Slot, state: State) -> (Range<usize>, bool) {
        let cut = slot.batches.cut();
        let skipped = self.core.is_skipped(state);
        let (range, left) = slot.batches.take(|remaining| match cut {
            _ if skipped => remaining,
            Cut::Fixed(size) | Cut::Timed(size) => size as usize,
            Cut::Tapered(least) => self.core.tapered_batch(remaining, least),
        });

        if left == 0 {
            slot.close();
        }
        if state.tier() == Tier::Background {
            self.core.recount_backlog(slot, left);
        }
        (range, left > 0)
    }

    /// Runs `item`, and finishes its job if it was the last. The caller must `settle` before long.
    #[inline(never)]
    pub(super) fn run(self, item: Item) {
        self.run_inline(self.core.slots.get(item.key.index()), item);
    }

    #[inline(always)]
    pub(super) fn run_inline(self, slot: &Slot, item: Item) {
        let is_fork = item.state.has(Flags::FORK);
        self.settle_other_scopes(slot.owner().filter(|_| !is_fork));
        let takes_place =
            item.state.tier() == Tier::Background && self.enter_background(item.has_place);
        self.settle_queues();

        let work = Work {
            key: Some(item.key),
            id: Some(item.key.id()),
            cancelled_with: if is_fork {
                slot.owner()
            } else {
                Some(item.key)
            },
            priority: item.state.priority(),
            frame: slot.frame(),
            seat_optional: item.own && self.top().is_none_or(|below| below.work.seat_optional),
        };
        let ended = self.enter(
            work,
            #[inline(always)]
            |_| self.run_or_skip(slot, &item),
        );
        if takes_place {
            self.local.has_place.set(false);
            self.core.background.free_place();
            self.local.unsettled.place.set(true);
        }
        if item.state.tier() == Tier::Background {
            self.core.note_background_progress();
        }
        if let Some(at) = ended {
            self.finish_in(slot, item.key, at, Releaser::dependency(item.key.id()));
        }
    }

    /// Returns whether this item is the one that makes the thread count as running background work.
    fn enter_background(self, has_place: bool) -> bool {
        self.mark(MarkKind::Backlog(self.core.background.backlog()));
        if self.local.seat_kind != SeatKind::Worker || self.local.has_place.replace(true) {
            return false;
        }
        if has_place {
            // The place that it has just freed is in use again, so there is nothing to offer.
            self.local.unsettled.place.set(false);
        } else {
            self.core.background.force_place();
        }
        true
    }

    /// Returns when the job ended, if it is now the caller's to finish. Its closure is gone then.
    #[inline(always)]
    fn run_or_skip(self, slot: &Slot, item: &Item) -> Option<Ticks> {
        let parallel = item.state.has(Flags::PARALLEL);
        let runs = !(self.core.is_skipped(item.state) || (parallel && item.range.is_empty()));
        let mut end = if runs {
            self.run_recorded(slot, item)
        } else {
            self.recorded_time()
        };
        if parallel && !slot.leave() {
            return None;
        }
        if parallel && item.state.tier() == Tier::Background {
            // Batches recount in no set order, so the last word is said here.
            self.core.recount_backlog(slot, 0);
        }
        self.fail_if_skipped(item.key, slot.state());
        if parallel || !runs {
            self.settle();
            // SAFETY: the closure is still there, and is ours: by rule 3 of the slot for the last
            // to leave a parallel job, and by rule 2 for a plain one that did not run.
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| unsafe { slot.drop_body() })) {
                self.fail_with_panic(item.key, payload);
            }
            end = end.max(self.recorded_time());
        }
        Some(end)
    }

    #[inline(always)]
    fn run_recorded(self, slot: &Slot, item: &Item) -> Ticks {
        let state = item.state;
        let timed = state.has(Flags::PARALLEL) && matches!(slot.batches.cut(), Cut::Timed(_));
        let mut start = 0;
        let log = self.local.log.as_deref();
        if let Some(log) = log {
            let now = match self.local.time_is_fresh.take() {
                true => log.latest(),
                false => self.core.recorder.now(),
            };
            start = now.max(slot.release().0);
            log.begin_item(
                start,
                #[inline(always)]
                || self.describe_item(slot, item),
            );
        } else {
            self.charge_seat(state.tier());
            if timed {
                start = self.core.recorder.now();
            }
        }

        // SAFETY: `item` is a claim on a job with a closure, and is run once.
        let result = catch_unwind(AssertUnwindSafe(|| unsafe {
            slot.run_body(state, item.range.clone())
        }));

        let end = if log.is_some() || timed {
            self.core.recorder.now()
        } else {
            0
        };
        if let Some(log) = log {
            log.end_item(end, result.is_err());
            self.local.time_is_fresh.set(true);
        }
        if timed {
            self.retime(slot, item.range.len(), end.saturating_sub(start));
        }
        if let Err(payload) = result {
            self.stop_batches(slot, state);
            self.fail_with_panic(item.key, payload);
            self.local.time_is_fresh.set(false);
        }
        end
    }

    /// Charges the seat too, since the record holds its debt.
    #[inline(always)]
    fn describe_item(self, slot: &Slot, item: &Item) -> ItemStart {
        let (seat, debt) = self.charge_seat(item.state.tier());
        let (ready, released_by) = slot.release();
        ItemStart {
            job: item.key.id(),
            site: slot.site().expect("a job with a closure has a name"),
            tag: slot.tag(item.state),
            priority: item.state.priority(),
            seat,
            ready,
            source: item.source,
            share: item.share,
            debt,
            batch: item.state.has(Flags::PARALLEL),
            frame: slot.frame(),
            released_by,
        }
    }

    /// Counts an item in the seat's debt. Returns the seat, and its debt before.
    #[inline(always)]
    pub(super) fn charge_seat(self, tier: Tier) -> (Option<u16>, u8) {
        let seat = self.seat();
        let Some(seat) = seat.as_ref() else {
            return (None, 0);
        };
        let debt = seat.debt.get();
        seat.debt.set(if tier == Tier::Frame {
            (debt + 1).min(SHARE_DUE)
        } else {
            0
        });
        (Some(seat.index()), debt)
    }

    /// Sizes the next batch from this one. It at most doubles, as the next indices may cost more.
    fn retime(self, slot: &Slot, length: usize, took: Ticks) {
        let fitting = length as u64 * TIMED_BATCH * self.core.limits.microsecond / took.max(1);
        slot.batches.set_cut(Cut::Timed(Cut::size(
            fitting.min(2 * length as u64) as usize
        )));
    }

    /// Lets no more batches of a failed job start.
    #[cold]
    fn stop_batches(self, slot: &Slot, state: State) {
        if state.has(Flags::PARALLEL) {
            slot.batches.take(|remaining| remaining);
            slot.close();
        }
    }
}
