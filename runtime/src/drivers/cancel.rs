//! Cancelling jobs.

use framewise_trace::format::MarkKind;

use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::{Flags, Phase, Tier};
use crate::{dispatch, graph};

pub(crate) fn cancel(cx: Cx<'_>, key: Key) {
    let slot = cx.core.slots.get(key.index());
    let site = slot.site();
    if !slot.cancel(key) {
        return;
    }
    site.inspect(|site| cx.mark(MarkKind::CancelAsked(key.id(), site.id())));
    graph::finish_signal(cx, key, false);
    if slot.state().route() == Route::Mail && !cx.core.pool.binding(key.index()).is_local {
        slot.turn_away(key);
    }
    graph::wake(cx, key);
    // A queued job ends here and now, rather than when its turn comes, unless it is another
    // thread's local mail.
    if let Some(item) = dispatch::claim_job(cx, key, |_| true) {
        // Its closure's `Drop` is the user's code, and may wait or block like any job.
        dispatch::seated(cx, || dispatch::run_now(cx, item));
    }
}

/// Cancels the background tier from now on, and every signal that is still unset.
pub(crate) fn cancel_for_shutdown(cx: Cx<'_>) {
    cx.core.cancel_background();
    crate::sync::handshake();
    for (key, state) in cx.core.slots.in_flight() {
        if state.is(Phase::Unset) && !state.has(Flags::FUTURE) {
            graph::finish_signal(cx, key, false);
        } else if state.route() == Route::Mail && state.tier() == Tier::Background {
            // Its owner may never look at it again.
            cancel(cx, key);
        }
    }
}

/// Cancels the futures that are asleep, and until `set_shutting_down(false)` each that a poll leaves
/// unfinished. Nothing may ever wake the first kind, and the second may yield for ever (F4).
pub(super) fn cancel_futures(cx: Cx<'_>) {
    cx.core.set_shutting_down(true);
    for (key, _) in cx.core.slots.in_flight().filter(|job| job.1.is_asleep()) {
        cancel(cx, key);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    /// A handle from another copy of Framewise may, rarely, pass for one of this scheduler's.
    #[test]
    fn no_key_cancels_the_half_of_a_join() {
        let jobs = crate::Scheduler::builder().workers(1).build().unwrap();
        // The worker is kept from the half.
        let (release, held) = std::sync::mpsc::channel::<()>();
        let (started, has_started) = std::sync::mpsc::channel();
        jobs.job("hold")
            .spawn(move || _ = (started.send(()), held.recv()));
        has_started.recv().unwrap();
        let cancel_all = || {
            jobs.core.with_cx(|cx| {
                crate::graph::offer_all_halves(cx);
                let keys: Vec<_> = cx.core.slots.in_flight().map(|job| job.0).collect();
                keys.iter().for_each(|&key| super::cancel(cx, key));
                keys.len()
            })
        };
        assert_eq!(jobs.join(cancel_all, || vec![7]), (2, vec![7]));
        drop(release);
    }
}
