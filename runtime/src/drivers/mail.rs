//! Opening, emptying and closing a mailbox.

use std::time::Duration;

use framewise_trace::format::ThreadId;

use super::cancel::cancel;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::{Flags, State};
use crate::pool::mail::{Binding, MailboxId};
use crate::recorder::Site;
use crate::sync::thread;
use crate::{JobError, dispatch, graph};

pub(crate) fn open_mailbox(cx: Cx<'_>, name: &Site) -> MailboxId {
    let thread = (cx.local.log.as_ref()).map_or(ThreadId(0), |log| log.thread());
    let id = (cx.core.pool).open_mailbox(cx.local.index, name.id(), thread);
    cx.local.mailboxes.add(id, close_mailbox);
    id
}

/// Runs mail until there is none, or `slice` has passed. Returns the number of items.
pub(crate) fn run_mail_for(cx: Cx<'_>, mailbox: MailboxId, slice: Duration) -> usize {
    let is_open = || cx.local.mailboxes.contains(mailbox);
    if !is_open() || cx.core.pool.unread_mail(mailbox) == 0 {
        return 0;
    }
    let clock = &cx.core.recorder;
    let (start, slice) = (clock.now(), clock.ticks_in(slice));
    graph::offer_all_halves(cx);
    dispatch::seated(cx, || {
        let mut items = 0;
        while let Some(item) = dispatch::take_mail(cx, mailbox, dispatch::ALL_MAIL) {
            dispatch::run_now(cx, item);
            items += 1;
            if clock.now().saturating_sub(start) >= slice || !is_open() {
                break;
            }
        }
        items
    })
}

/// Cancels the mailbox's jobs, and all that are sent to it later (M4).
pub(crate) fn close_mailbox(cx: Cx<'_>, mailbox: MailboxId) {
    if !cx.local.mailboxes.contains(mailbox) {
        return;
    }
    let jobs = |is_local| {
        let is_bound = move |&(key, state): &(Key, State)| {
            state.route() == Route::Mail
                && !state.has(Flags::BODILESS)
                && cx.core.pool.binding(key.index()) == Binding { mailbox, is_local }
        };
        // The job that is dropping the mailbox may finish, unless it would need it again.
        let is_last_run = move |&(key, state): &(Key, State)| {
            !state.has(Flags::FUTURE | Flags::PARALLEL) && cx.is_on_stack(key)
        };
        let bound = cx.core.slots.in_flight().filter(is_bound);
        bound.filter(move |job| !is_last_run(job)).map(|job| job.0)
    };
    // These go first, while the mailbox is open: a closed one leaves its jobs to any thread.
    jobs(true).for_each(|key| drop_local_job(cx, key));
    cx.local.mailboxes.remove(mailbox);
    cx.core.pool.close_mailbox(mailbox);
    jobs(false).for_each(|key| cancel(cx, key));
}

/// Sees to it that this thread drops the closure of `key`'s job, now or as that returns.
fn drop_local_job(cx: Cx<'_>, key: Key) {
    let job = graph::name_of(cx, key);
    loop {
        cancel(cx, key);
        if cx.core.slots.has_finished(key)
            || cx.is_on_stack(key)
            || graph::abandon_as(cx, key, JobError::Cancelled { job }, None)
        {
            return;
        }
        // Another thread is in the middle of making it ready.
        thread::yield_now();
    }
}
