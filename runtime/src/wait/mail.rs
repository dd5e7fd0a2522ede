//! The mail that a thread runs while it waits (M2, M3).
//!
//! Background mail waits for `run_for`, unless the owner's own wait cannot end without it. That may
//! come about at any time, as when a job that the owner waits for begins to wait for old mail. So a
//! waiter that finds another thread's mail ready among its needs rouses the owner, which looks again.

use super::needs::{Follow, Needs};
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::{Flags, Phase, State};
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;
use crate::sync::handshake;
use crate::{Priority, dispatch, graph};

/// The most items in a row, so that mail that keeps coming does not starve the rest of the wait.
const MOST_IN_A_ROW: usize = 64;

/// Runs mail of the priorities in `hints`, until `target` is reached. Returns whether there was any.
#[inline]
pub(crate) fn run_mail(cx: Cx<'_>, hints: u32, target: Option<Target>) -> bool {
    cx.unread_mail() & hints != 0 && run_some(cx, hints, target)
}

#[inline(never)]
fn run_some(cx: Cx<'_>, hints: u32, target: Option<Target>) -> bool {
    let mut ran = false;
    for mailbox in cx.local.mailboxes.iter() {
        let goes_on = |_: &usize| {
            // A job may have dropped the mailbox.
            cx.local.mailboxes.contains(mailbox)
                && !target.is_some_and(|target| graph::has_reached(cx, target))
        };
        let turns = (0..MOST_IN_A_ROW).take_while(goes_on);
        for item in turns.map_while(|_| dispatch::take_mail(cx, mailbox, hints)) {
            run(cx, item);
            ran = true;
        }
    }
    ran
}

/// Mail takes a seat if there is one, and otherwise goes without: no other thread could run it.
fn run(cx: Cx<'_>, item: dispatch::Item) {
    cx.try_sit();
    dispatch::run_now(cx, item);
}

pub(super) fn is_ready_mail(&(_, state): &(Key, State)) -> bool {
    state.is(Phase::Ready) && state.route() == Route::Mail
}

/// Whether any of the thread's mail is ready, so that a search for what is needed may be worth it.
fn has_mail(cx: Cx<'_>) -> bool {
    if cx.unread_mail() & Hints::of(Priority::Background) != 0 {
        for mailbox in cx.local.mailboxes.iter() {
            (cx.core.pool).trim_mail(mailbox, Priority::Background, &cx.core.slots);
        }
    }
    cx.unread_mail() != 0
}

/// All that `target` needs, and all that the waits of other owners need if `target` needs their
/// mail: they may be passing over that mail until their own waits end.
pub(super) fn needs_through_owners(cx: Cx<'_>, target: Target) -> Needs<'_> {
    let (pool, mut all) = (&cx.core.pool, Needs::all_of(cx, target));
    loop {
        let theirs = (all.unfinished().filter(is_ready_mail))
            .filter(|(key, _)| !cx.owns_mail(key.index()))
            .filter_map(|(key, _)| pool.owner_awaits(pool.binding(key.index()).mailbox))
            .find(|&awaited| !all.has_seen(awaited) && is_unfinished(cx, awaited));
        let Some(awaited) = theirs else {
            return all;
        };
        all.add(awaited);
        all.discover(Follow::Waits);
    }
}

fn is_unfinished(cx: Cx<'_>, target: Target) -> bool {
    match target {
        Target::Job(key) => !cx.core.slots.has_finished(key),
        Target::Scope(key) => cx.core.groups.get(key.index()).is_open(key),
    }
}

/// Rouses the owners of the mail that is ready among `all`. The caller has passed a handshake.
pub(super) fn rouse_owners(cx: Cx<'_>, all: &Needs<'_>) {
    for (key, _) in all.unfinished().filter(is_ready_mail) {
        if !cx.owns_mail(key.index()) {
            let pool = &cx.core.pool;
            pool.rouse_owner(pool.binding(key.index()).mailbox);
        }
    }
}

/// For a waiter that has announced its sleep: whether it must look again, because it has mail that
/// `target` needs.
pub(super) fn needs_own_mail(cx: Cx<'_>, target: Target) -> bool {
    if !has_mail(cx) {
        return false;
    }
    for mailbox in cx.local.mailboxes.iter() {
        cx.core.pool.set_owner_awaits(mailbox, target);
    }
    handshake();
    let mut all = needs_through_owners(cx, target);
    // A future may come to await the mail, and a scope may get a job that depends on it.
    all.watch(|state| state.has(Flags::FUTURE));
    handshake();
    rouse_owners(cx, &all);
    // The workers that should run those may all be waiting for the mail that this passes over.
    all.strand();
    let is_own = |(key, _): (Key, State)| cx.owns_mail(key.index());
    all.unfinished().filter(is_ready_mail).any(is_own) || all.discover(Follow::Waits)
}

/// Runs each of the thread's jobs that is ready and that `target` needs, a future for one poll.
pub(super) fn run_needed_mail(cx: Cx<'_>, target: Target) {
    if !has_mail(cx) {
        return;
    }
    let all = needs_through_owners(cx, target);
    for (key, _) in all.unfinished().filter(is_ready_mail) {
        while let Some(item) = dispatch::claim_job(cx, key, |_| false) {
            let has_more = item.has_more;
            run(cx, item);
            if !has_more {
                break;
            }
        }
    }
}
