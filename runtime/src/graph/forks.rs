//! Telling those who wait for a running job what it has forked, so that they may help with it (W2).

use super::halves::offer_all_halves;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::state::Flags;
use crate::pool::obligations::{Obligation, Obligations, Target};
use crate::sync::handshake;

/// The time in which the running job has a scope, a loop or the like open. When it is dropped, what
/// was published meanwhile is taken back.
#[must_use]
pub(crate) struct Forking<'a> {
    obligations: &'a Obligations,
    before: u32,
}

impl Drop for Forking<'_> {
    #[inline]
    fn drop(&mut self) {
        self.obligations.truncate(self.before);
    }
}

/// Comes before forking anything but the half of a `join`.
#[inline]
pub(crate) fn begin_forking(cx: Cx<'_>) -> Forking<'_> {
    offer_all_halves(cx);
    let obligations = cx.obligations();
    Forking {
        obligations,
        before: obligations.len(),
    }
}

/// Lets those who wait for the running job help with `target`.
pub(crate) fn publish_fork(cx: Cx<'_>, target: Target) {
    let Some(job) = cx.work().and_then(|work| work.key) else {
        return;
    };
    cx.obligations().push(Obligation {
        job,
        target,
        forked: true,
    });
    announce_fork(cx, job);
}

/// Rouses those who watch `job`, for which an obligation has just been published.
pub(super) fn announce_fork(cx: Cx<'_>, job: Key) {
    handshake();
    let slot = cx.core.slots.get(job.index());
    if slot.state().has(Flags::WATCHED) && !slot.work_watchers.is_empty() {
        cx.core.pool.rouse_watchers(&slot.work_watchers);
    }
}
