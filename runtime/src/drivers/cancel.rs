//! Cancelling jobs.

use framewise_trace::format::MarkKind;

use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::state::Phase;
use crate::{dispatch, graph};

pub(crate) fn cancel(cx: Cx<'_>, key: Key) {
    let slot = cx.core.slots.get(key.index());
    let site = slot.site();
    if !slot.cancel(key) {
        return;
    }
    site.inspect(|site| cx.mark(MarkKind::CancelAsked(key.id(), site.id())));
    graph::finish_signal(cx, key, false);
    // A queued job ends here and now, rather than when its turn comes.
    if let Some(item) = dispatch::claim_job(cx, key, |_| true) {
        // Its closure's `Drop` is the user's code, and may wait or block like any job.
        dispatch::seated(cx, || dispatch::run_now(cx, item));
    }
}

/// Cancels the background tier from now on, and every signal that is still unset.
pub(crate) fn cancel_for_shutdown(cx: Cx<'_>) {
    cx.core.cancel_background();
    for (key, _) in cx
        .core
        .slots
        .in_flight()
        .filter(|(_, state)| state.is(Phase::Unset))
    {
        graph::finish_signal(cx, key, false);
    }
}
