//! Choosing the next item: rules T.

use framewise_trace::format::Source;

use super::claim::{Item, claim_entry};
use super::run::{run, run_inline};
use crate::Priority;
use crate::context::{Core, Cx};
use crate::graph::{self, Settling};
use crate::jobs::key::{Entry, Key};
use crate::jobs::route::Runner;
use crate::jobs::slot::Slot;
use crate::jobs::state::{State, Tier, priority_at};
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

/// A [`Next`], with the commonest case apart, so that it can get a copy of `run` to itself.
enum Choice<'a> {
    /// A plain frame job, claimed, that any thread may run and none need skip.
    Ordinary(&'a Slot, Key, State, Source),
    Other(Next),
}

/// The take rule.
#[inline(always)]
fn choose(cx: Settling<'_>, tiers: Tiers) -> Option<Choice<'_>> {
    let seat = cx.seat();
    let seat = seat.as_ref()?;
    // A job that can continue goes before new ones of its tier (W4).
    if let Some(continuer) = frame_continuer(*cx) {
        return Some(Choice::Other(Next::HandOver(continuer)));
    }
    // After a long run of frame items, one background item goes first (T4).
    let hints = may_have(*cx);
    let share_is_due = || seat.owes_share() && tiers.now(cx.core) == Tiers::Both;
    if background_waits(*cx, hints)
        && share_is_due()
        && let Some(next) = take_background(cx, seat, true)
    {
        return Some(Choice::Other(next));
    }
    // Otherwise the frame priorities take turns (T2), and the background gets what is left (T3).
    if tiers != Tiers::BackgroundOnly
        && let Some(choice) = take_frame(*cx, seat, hints)
    {
        return Some(choice);
    }
    if tiers.now(cx.core) == Tiers::FrameOnly {
        return None;
    }
    take_background(cx, seat, share_is_due()).map(Choice::Other)
}

/// What the thread's seat should be used for next, if it has one and there is anything.
pub(crate) fn take(cx: Settling<'_>, tiers: Tiers) -> Option<Next> {
    Some(match choose(cx, tiers)? {
        Choice::Ordinary(_, key, state, source) => Next::Run(Item::new(key, state, source)),
        Choice::Other(next) => next,
    })
}

/// Takes and runs one item after another, until there is none or `target` is reached. If the seat
/// must go to a job that can continue, it returns that.
#[inline(never)]
#[must_use]
pub(crate) fn run_items(
    cx: Settling<'_>,
    tiers: Tiers,
    target: Option<Target>,
) -> Option<Continuer> {
    while !target.is_some_and(|target| graph::has_reached(*cx, target)) {
        match choose(cx, tiers)? {
            // The tier is tested so that the compiler drops the background's steps from this copy.
            Choice::Ordinary(slot, key, state, source) if state.tier() == Tier::Frame => {
                run_inline(cx, slot, Item::new(key, state, source));
            }
            Choice::Ordinary(..) => unreachable!("an ordinary job is a frame job"),
            Choice::Other(Next::Run(item)) => run(cx, item),
            Choice::Other(Next::HandOver(continuer)) => return Some(continuer),
        }
    }
    None
}

#[inline(always)]
fn frame_continuer(cx: Cx<'_>) -> Option<Continuer> {
    match cx.local.seat_kind {
        SeatKind::Worker => cx.core.pool.next_continuer(Line::Frame),
        SeatKind::Helper => cx.core.pool.next_continuer(Line::Helper),
        SeatKind::Idle => None,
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

#[inline(always)]
fn background_waits(cx: Cx<'_>, hints: u32) -> bool {
    hints & Hints::of(Priority::Background) != 0 || cx.core.pool.has_continuer(Line::Background)
}

/// Among the frame priorities in `hints`, the one whose turn it is, or else the highest.
#[inline(always)]
fn whose_turn(seat: &HeldSeat<'_>, hints: u32) -> Option<Priority> {
    let first = TURNS[usize::from(seat.turn()) % TURNS.len()];
    let chosen = if hints & first != 0 { first } else { hints };
    (hints != 0).then(|| priority_at(chosen.trailing_zeros().into()))
}

#[inline(always)]
fn pop(cx: Cx<'_>, seat: &HeldSeat<'_>, priority: Priority) -> Option<(Entry, Source)> {
    let taker = Taker {
        seat,
        kind: cx.local.seat_kind,
        at_hand: &cx.local.unsettled.at_hand,
    };
    cx.core.pool.pop(taker, priority, &cx.core.slots)
}

#[inline(always)]
fn take_frame<'a>(cx: Cx<'a>, seat: &HeldSeat<'_>, hints: u32) -> Option<Choice<'a>> {
    let mut untried = hints & Hints::FRAME_ITEMS;
    loop {
        let priority = whose_turn(seat, untried)?;
        let Some((entry, source)) = pop(cx, seat, priority) else {
            untried &= !Hints::of(priority);
            continue;
        };
        let slot = cx.core.slots.get(entry.index());
        let choice = if let Some(state) = slot.claim_ordinary(entry, priority) {
            Choice::Ordinary(
                slot,
                Key::new(entry.index(), state.generation()),
                state,
                source,
            )
        } else if let Some(item) = claim_entry(cx, entry, source, priority) {
            Choice::Other(Next::Run(item))
        } else {
            continue;
        };
        seat.count_taken(priority);
        return Some(choice);
    }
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
            seat.count_taken(Priority::Background);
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
