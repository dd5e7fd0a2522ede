//! An outside thread that takes items like any worker while it waits (W1).

use framewise_trace::format::WaitCall;

use super::mail::{needs_own_mail, run_mail, run_needed_mail};
use super::needs::{Follow, Needs, watch_end};
use crate::Priority;
use crate::context::{Cx, Spin};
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

/// Takes items until `target`, which has `priority`, is reached.
pub(super) fn wait_as_taker(cx: Settling<'_>, target: Target, call: WaitCall, priority: Priority) {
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
            sleep_as_taker(*cx, takes, Interests::of(Interest::Jobs), |can_sit| {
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
                        (guarded && can_sit && needs.any_ready(is_needed_background))
                            || needs.discover(Follow::Forks)
                    })
            });
            if needs_mail {
                run_needed_mail(*cx, target);
            }
            spin = Spin::default();
        }
    }
}

/// Gives up the seat, and sleeps until there may be an item of `tiers` and a seat to run it on,
/// or until roused for `interests`. `goes_on` is the last look; it is told if a seat is vacant.
pub(crate) fn sleep_as_taker(
    cx: Cx<'_>,
    tiers: Option<Tiers>,
    interests: Interests,
    goes_on: impl FnOnce(bool) -> bool,
) {
    let (core, me) = (cx.core, cx.local.index);
    let had_seat = cx.seat_index().is_some();
    dispatch::vacate(cx);
    let interests = interests
        .and(Interest::HelperSeat, tiers.is_some() && !had_seat)
        .and(Interest::FrameWork, tiers.is_some() && had_seat)
        .and(
            Interest::BackgroundWork,
            tiers == Some(Tiers::Both) && had_seat,
        );
    core.pool.prepare_to_sleep(me, interests, None);
    // A thread that had the seat listens for work, and one that lacked it listens for the seat.
    // If the other half has changed meanwhile, it goes round again to listen for the right one.
    let is_vacant = core.pool.vacancies(SeatKind::Helper) > 0;
    let has_work = |tiers| {
        core.pool.has_ready(Tier::Frame, cx.runner())
            || (tiers == Tiers::Both && core.pool.has_ready(Tier::Background, cx.runner()))
    };
    // `goes_on` comes last: a shutdown must not see an item there, and then miss it here
    // because another thread took it. Nobody would rouse it.
    if tiers.is_some_and(|tiers| if had_seat { has_work(tiers) } else { is_vacant })
        || goes_on(had_seat)
    {
        let _ = core.pool.cancel_sleep(me);
    } else {
        cx.park();
    }
}
