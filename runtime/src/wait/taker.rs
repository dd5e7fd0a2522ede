//! An outside thread that takes items like any worker while it waits (W1).

use framewise_trace::format::WaitCall;

use super::mail::{needs_own_mail, run_mail, run_needed_mail};
use super::needs::{Follow, Needs, watch_end};
use super::park::{Alarm, park};
use crate::Priority;
use crate::context::{Cx, Spin, with_current};
use crate::dispatch::{self, Next, Tiers};
use crate::graph::{self, Settling};
use crate::jobs::state::{State, Tier};
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::handshake;

/// After this many polls of futures, and each time that has doubled, a wait that has not slept
/// looks for background mail that it needs. Futures that keep yielding would never let it sleep.
const POLLS_BEFORE_A_SEARCH: u32 = 64;

/// Uses a helper seat for one thing, if there is a seat and something to use it for.
pub(crate) fn help(cx: Settling<'_>, tiers: Tiers) -> bool {
    match cx.try_sit().then(|| dispatch::take(cx, tiers)).flatten() {
        Some(Next::Run(item)) => dispatch::run(cx, item),
        Some(Next::HandOver(continuer)) => dispatch::hand_over(*cx, continuer),
        None => return graph::settle_before_idling(*cx),
    }
    true
}

/// Takes items until `target`, which has `priority`, is reached. Returns false instead if it
/// would have to take some on top of another scheduler's job.
pub(super) fn wait_as_taker(
    cx: Settling<'_>,
    target: Target,
    call: WaitCall,
    priority: Priority,
) -> bool {
    let core = cx.core;
    let tiers = match Tier::of(priority) {
        Tier::Frame => Tiers::Guarded,
        Tier::Background => Tiers::Both,
    };
    let is_needed_background = |state: State| state.tier() == Tier::Background && cx.may_run(state);
    // Made only when the thread would otherwise sleep: an ordinary frame never pays for it.
    let mut needs: Option<Needs<'_>> = None;
    let mut background_awaited = None;
    let mut spin = Spin::default();
    let (polls_before, mut search_at) = (cx.local.polls.get(), POLLS_BEFORE_A_SEARCH);
    while !graph::has_reached(*cx, target) {
        if cx.local.polls.get().wrapping_sub(polls_before) >= search_at {
            search_at = search_at.saturating_mul(2);
            run_needed_mail(*cx, target);
        }
        let ran_mail = run_mail(*cx, Hints::FRAME_ITEMS, Some(target));
        if graph::has_reached(*cx, target) {
            break;
        }
        // `wait` runs nothing but mail, unless nobody else would.
        let takes = (call != WaitCall::Wait || !core.pool.has_workers()).then(|| tiers.now(core));
        if takes.is_some() && call == WaitCall::Wait && with_current(|job| job.is_some()) {
            return false;
        }
        let guarded = takes == Some(Tiers::FrameOnly);
        if takes.is_some_and(|tiers| help(cx, tiers)) {
            if let Some(continuer) = dispatch::run_items(cx, tiers, Some(target)) {
                dispatch::hand_over(*cx, continuer);
            }
            spin = Spin::default();
        } else if guarded
            && cx.seat_index().is_some()
            && let Some(item) = needs
                .as_mut()
                .and_then(|needs| needs.claim(is_needed_background))
        {
            // The guard still lets through what the target needs (G1).
            dispatch::run(cx, item);
        } else if ran_mail {
            spin = Spin::default();
        } else if !spin.pause(core) {
            if guarded || core.pool.limits().idle_workers > 0 {
                let needs = needs.get_or_insert_with(|| Needs::of(*cx, target));
                needs.discover(Follow::Forks);
                background_awaited = background_awaited.or_else(|| needs.await_background());
            }
            let mut needs_mail = false;
            let has_own_work = |needs: &Needs<'_>| guarded && needs.any_ready(is_needed_background);
            let wants_seat = needs.as_ref().is_some_and(has_own_work);
            let sleep = TakerSleep {
                tiers: takes,
                interests: Interests::of(Interest::Jobs).and(Interest::HelperSeat, wants_seat),
                target: Some(target),
                alarm: None,
            };
            sleep_as_taker(*cx, sleep, |can_sit| {
                watch_end(*cx, target);
                needs
                    .as_ref()
                    .inspect(|needs| needs.watch(|state| state.tier() == Tier::Background));
                handshake();
                needs_mail = needs_own_mail(*cx, target);
                graph::has_reached(*cx, target)
                    || needs_mail
                    || cx.unread_mail() & Hints::FRAME_ITEMS != 0
                    || (takes.is_none() && !core.pool.has_workers())
                    || needs.as_mut().is_some_and(|needs| {
                        ((can_sit || !wants_seat) && has_own_work(needs))
                            || needs.discover(Follow::Forks)
                    })
            });
            if needs_mail {
                run_needed_mail(*cx, target);
            }
            spin = Spin::default();
        }
    }
    true
}

/// What a taker sleeps for.
pub(crate) struct TakerSleep<'a> {
    /// It wakes when there may be an item of these, and a seat to run it on.
    pub(crate) tiers: Option<Tiers>,
    pub(crate) interests: Interests,
    pub(crate) target: Option<Target>,
    pub(crate) alarm: Option<Alarm<'a>>,
}

/// Gives up the seat, and sleeps. `goes_on` is the last look; it is told if a seat is vacant.
/// The thread may have a seat again afterwards.
pub(crate) fn sleep_as_taker(
    cx: Cx<'_>,
    sleep: TakerSleep<'_>,
    goes_on: impl FnOnce(bool) -> bool,
) {
    let (pool, me, tiers) = (&cx.core.pool, cx.local.index, sleep.tiers);
    dispatch::vacate(cx);
    let interests = (sleep.interests)
        .and(Interest::Taker, tiers.is_some())
        .and(Interest::FrameWork, tiers.is_some())
        .and(Interest::BackgroundWork, tiers == Some(Tiers::Both));
    pool.prepare_to_sleep(me, interests, None);
    let is_vacant = pool.vacancies(SeatKind::Helper) > 0;
    let has_work = |tiers| {
        pool.has_ready(Tier::Frame, cx.runner())
            || (tiers == Tiers::Both && pool.has_ready(Tier::Background, cx.runner()))
    };
    // `goes_on` comes last: a shutdown must not see an item there, and then miss it here
    // because another thread took it. Nobody would rouse it.
    if !((is_vacant && tiers.is_some_and(has_work)) || goes_on(is_vacant)) {
        park(cx, sleep.target, sleep.alarm);
    } else if pool.cancel_sleep(me) {
        return;
    }
    if tiers.is_some() {
        // It may be the one thread that was roused for the seat, and so must pass that on.
        cx.try_sit();
    }
}
