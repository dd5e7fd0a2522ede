//! Choosing the next item: rules T.

use framewise_trace::format::Source;

use super::claim::{Item, claim_entry};
use super::run::{run, run_inline};
use super::slow_steal::watch_steal;
use crate::Priority;
use crate::context::{Core, Cx};
use crate::graph::{self, Settling};
use crate::jobs::key::{Entry, Key};
use crate::jobs::route::Runner;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Tier, priority_at};
use crate::pool::continuers::{Continuer, Line};
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;
use crate::pool::seat::{HeldSeat, SeatKind};
use crate::pool::sources::Taker;

/// Who is offered each of eight frame turns first : High four times, Normal three, Low once (T2).
const TURNS: [u32; 8] = {
    let [high, normal, low] = [
        Hints::of(Priority::High),
        Hints::of(Priority::Normal),
        Hints::of(Priority::Low),
    ];
    [high, normal, high, normal, high, low, high, normal]
};

/// The tiers that a thread takes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tiers {
    Both,
    FrameOnly,
    BackgroundOnly,
    /// Both, unless the frame guard leaves the background to the workers (G1).
    Guarded,
}

impl Tiers {
    #[inline(always)]
    fn frame_hints(self) -> u32 {
        if self == Tiers::BackgroundOnly {
            0
        } else {
            Hints::FRAME_ITEMS
        }
    }

    /// What they come to just now, which is never `Guarded`. A job may switch the guard.
    #[inline]
    pub(crate) fn now(self, core: &Core) -> Tiers {
        match self {
            Tiers::Guarded if core.guard_is_on() && core.pool.has_workers() => Tiers::FrameOnly,
            Tiers::Guarded => Tiers::Both,
            tiers => tiers,
        }
    }
}

/// What a seat is used for next.
#[must_use]
pub(crate) enum Next {
    Run(Item),
    /// The seat goes to a job that can continue.
    HandOver(Continuer),
}

/// What came of the take rule.
enum Chosen {
    Nothing,
    /// It was an ordinary job, which has been passed on.
    Ordinary,
    Other(Next),
}

/// The take rule. The commonest item, a plain frame job that any thread may run and none need skip,
/// goes straight to `ordinary`, so that a copy of `run` can be compiled for that case alone.
#[inline(always)]
fn choose(cx: Settling<'_>, tiers: Tiers, ordinary: impl FnOnce(&Slot, Item)) -> Chosen {
    let borrowed = cx.seat();
    let Some(seat) = borrowed.as_ref() else {
        return Chosen::Nothing;
    };
    let (hints, any_continuer) = (may_have(*cx), cx.core.pool.has_any_continuer());
    let share_is_due = || seat.owes_share() && tiers.now(cx.core) == Tiers::Both;

    if any_continuer || hints > Hints::FRAME_ITEMS {
        // A job that can continue goes before new ones of its tier (W4).
        if let Some(continuer) = frame_continuer(*cx) {
            return Chosen::Other(Next::HandOver(continuer));
        }
        // After a long run of frame items, one background item goes first (T4).
        if share_is_due()
            && let Some(next) = take_background(cx, seat, true)
        {
            return Chosen::Other(next);
        }
    }

    // The frame priorities take turns (T2). One with nothing ready passes.
    let mut untried = hints & tiers.frame_hints();
    while let Some(priority) = whose_turn(seat.turn(), untried) {
        let Some((entry, source)) = pop(*cx, seat, priority) else {
            untried &= !Hints::of(priority);
            continue;
        };
        let slot = cx.core.slots.get(entry.index());
        // A stolen job is too rare to be worth the steps that recording it would add for all.
        if matches!(source, Source::Own | Source::Shared)
            && let Some(state) = slot.claim_ordinary(entry, priority)
        {
            // This tells the compiler that it can drop the background's steps.
            assert!(state.tier() == Tier::Frame);
            seat.count_frame_item(priority);
            drop(borrowed);
            let key = Key::new(entry.index(), state.generation());
            // Spelt out, so that the compiler knows that it is one of the two.
            let source = if source == Source::Own {
                Source::Own
            } else {
                Source::Shared
            };
            ordinary(slot, Item::new(key, state, source));
            return Chosen::Ordinary;
        }
        if let Some(item) = claim_entry(*cx, entry, source, priority) {
            seat.count_frame_item(priority);
            return Chosen::Other(Next::Run(item));
        }
    }

    // The background gets what is left (T3).
    if tiers.now(cx.core) == Tiers::FrameOnly {
        return Chosen::Nothing;
    }
    take_background(cx, seat, share_is_due()).map_or(Chosen::Nothing, Chosen::Other)
}

/// What the thread's seat should be used for next, if it has one and there is anything.
pub(crate) fn take(cx: Settling<'_>, tiers: Tiers) -> Option<Next> {
    let mut ordinary = None;
    match choose(cx, tiers, |_, item| ordinary = Some(Next::Run(item))) {
        Chosen::Nothing | Chosen::Ordinary => ordinary,
        Chosen::Other(next) => Some(next),
    }
}

/// Takes and runs one item after another, until there is none, or `target` is reached, or the
/// thread that waits for it has mail. If the seat must go to a job that can continue, it returns that.
#[inline(never)]
#[must_use]
pub(crate) fn run_items(
    cx: Settling<'_>,
    tiers: Tiers,
    target: Option<Target>,
) -> Option<Continuer> {
    let goal = target.map(|target| graph::Goal::new(*cx, target));
    while !goal.is_some_and(|goal| goal.is_reached(*cx) || cx.unread_mail() != 0) {
        match choose(
            cx,
            tiers,
            #[inline(always)]
            |slot, item| run_inline(cx, slot, item),
        ) {
            Chosen::Nothing => break,
            Chosen::Ordinary => {}
            Chosen::Other(Next::Run(item)) => run(cx, item),
            Chosen::Other(Next::HandOver(continuer)) => return Some(continuer),
        }
    }
    None
}

#[inline(always)]
fn frame_continuer(cx: Cx<'_>) -> Option<Continuer> {
    match cx.local.seat_kind {
        SeatKind::Worker => cx.core.pool.next_continuer(Line::Frame),
        SeatKind::Helper => cx.core.pool.next_continuer(Line::Helper),
        SeatKind::Idle => cx.core.pool.next_continuer(Line::Idle),
    }
}

/// The [`Hints`] of the priorities that may have an item for this thread.
#[inline(always)]
fn may_have(cx: Cx<'_>) -> u32 {
    cx.core
        .pool
        .hinted(Hints::FRAME_ITEMS | Hints::of(Priority::Background))
        | cx.local.unsettled.at_hand.hint()
}

/// Among the frame priorities in `hints`, the one whose turn it is, or else the highest.
#[inline(always)]
pub(super) fn whose_turn(turn: u8, hints: u32) -> Option<Priority> {
    let first = TURNS[usize::from(turn) % TURNS.len()];
    let chosen = if hints & first != 0 { first } else { hints };
    (hints != 0).then(|| priority_at(chosen.trailing_zeros().into()))
}

#[inline(always)]
fn pop(cx: Cx<'_>, seat: &HeldSeat<'_>, priority: Priority) -> Option<(Entry, Source)> {
    let taker = Taker {
        seat,
        kind: cx.local.seat_kind,
        at_hand: &cx.local.unsettled.at_hand,
        watch: move |priority, steal: &mut dyn FnMut()| watch_steal(cx, priority, steal),
    };
    cx.core.pool.pop(taker, priority, &cx.core.slots)
}

#[inline(never)]
fn take_background(cx: Settling<'_>, seat: &HeldSeat<'_>, share: bool) -> Option<Next> {
    // Only workers are rationed: an outside thread asked for this, and an idle one has no other use.
    let (pool, limited) = (&cx.core.pool, cx.local.seat_kind == SeatKind::Worker);
    if limited && let Some(continuer) = pool.next_continuer(Line::Background) {
        seat.charge(Tier::Background);
        return Some(Next::HandOver(continuer));
    }
    if may_have(*cx) & Hints::of(Priority::Background) == 0 || (limited && !take_place(*cx, seat)) {
        return None;
    }
    while let Some((entry, source)) = pop(*cx, seat, Priority::Background) {
        if let Some(item) = claim_entry(*cx, entry, source, Priority::Background) {
            seat.count_found(Priority::Background);
            return Some(Next::Run(Item {
                share,
                has_place: limited,
                ..item
            }));
        }
    }
    if limited {
        pool.free_background_place();
        cx.local.unsettled.place.set(true);
    }
    None
}

/// Whether this worker may start a background item, and so now has a place for it. Some workers
/// and threads are kept for the frame (T5, W5), and idle workers have first call on the tier (G4).
fn take_place(cx: Cx<'_>, seat: &HeldSeat<'_>) -> bool {
    let pool = &cx.core.pool;
    if !pool.workers_may_start_background() {
        return false;
    }
    // Looked at first, because taking a place and freeing it again makes others look too.
    if !cx.local.unsettled.at_hand.holds(Priority::Background)
        && !pool.has_entries(Priority::Background, Runner::Any)
    {
        pool.count_miss(seat, Priority::Background);
        return false;
    }
    pool.try_take_background_place()
}
