//! Finishing both tiers and ending the threads (J6).

use framewise_trace::format::{SpanKind, Wait, WaitCall};

use super::cancel::cancel_futures;
use crate::context::Cx;
use crate::dispatch::{ALL_MAIL, Tiers};
use crate::pool::sleepers::{Interest, Interests};
use crate::sync::thread;
use crate::{Priority, graph, wait};

pub(crate) fn shut_down(cx: Cx<'_>) {
    let core = cx.core;
    if cx.is_in_job() {
        return shut_down_later(cx);
    }
    let priority = Priority::Background;
    cx.begin_span(SpanKind::Wait(Wait {
        call: WaitCall::Shutdown,
        target: None,
        target_site: None,
        priority,
        ended_by: None,
    }));
    let _background_awaited = core.pool.await_background();
    cancel_futures(cx);
    // The pool stays whole while any job runs, since that job may yet need other threads.
    drain(cx);
    core.pool.stop_threads();
    core.pool.join_threads();
    // A thread that was just waking looked like one at rest, and may have left something.
    drain(cx);
    core.set_shutting_down(false);
    cx.end_span(None);
    core.recorder.close();
}

/// Runs items and this thread's mail, and sleeps, until no job is running, aside or ready.
fn drain(cx: Cx<'_>) {
    let interests = Interests::of(Interest::Quiet)
        .and(Interest::HelperSeat, true)
        .and(Interest::Jobs, true);
    let mut is_quiet = false;
    while !is_quiet {
        graph::settling(cx, |cx| {
            while wait::run_mail(*cx, ALL_MAIL, None) | wait::help(cx, Tiers::Both) {}
        });
        wait::sleep_as_taker(cx, Some(Tiers::Both), interests, |_| {
            let pool_is_quiet = cx.core.pool.is_quiet();
            // Looked for afterwards, since the last job may have sent some.
            let has_mail = cx.unread_mail() != 0;
            is_quiet = pool_is_quiet && !has_mail;
            is_quiet || has_mail
        });
    }
}

/// A job cannot wait for itself or for its own thread, so the shutdown happens without it.
fn shut_down_later(cx: Cx<'_>) {
    if cx.core.pool.limits().workers == 0 {
        // There is no other thread, so this one does it once its jobs have returned.
        return cx.local.on_leaving.set(Some(shut_down));
    }
    let core = cx.core.to_arc();
    let closer = thread::Builder::new().name("fw-shutdown".into());
    if closer.spawn(move || core.with_cx(shut_down)).is_err() {
        // The workers still finish all that they can find before they end.
        cx.core.pool.stop_threads();
    }
}
