//! Finishing both tiers and ending the threads (J6).

use framewise_trace::format::{SpanKind, Wait, WaitCall};

use super::take::Tiers;
use super::{Core, Cx};
use crate::Priority;
use crate::jobs::state::Tier;
use crate::pool::ready::Reach;
use crate::pool::sleepers::Interest;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{handshake, thread};

impl Core {
    /// Whether the threads have been told to end once they find nothing to do.
    #[inline]
    pub(crate) fn is_stopped(&self) -> bool {
        // Relaxed: `stop_threads` passes a handshake, as each thread does before it sleeps.
        self.stopped.load(Relaxed)
    }

    pub(crate) fn stop_threads(&self) {
        // Relaxed: see `is_stopped`.
        self.stopped.store(true, Relaxed);
        handshake();
        // Waiters too: from now on an outside thread runs whatever it waits for.
        for interest in [Interest::Spare, Interest::IdleWork, Interest::Jobs] {
            self.rouse_all(interest);
        }
    }

    fn has_any_ready(&self) -> bool {
        self.has_ready(Tier::Frame, Reach::All) || self.has_ready(Tier::Background, Reach::All)
    }
}

impl Cx<'_> {
    pub(crate) fn shut_down(self) {
        let core = self.core;
        if self.top().is_some() {
            return self.shut_down_later();
        }
        let priority = Priority::Background;
        self.begin_span(SpanKind::Wait(Wait {
            call: WaitCall::Shutdown,
            target: None,
            target_site: None,
            priority,
            ended_by: None,
        }));
        let _background_awaited = core.await_background();
        // The pool stays whole while any job runs, since that job may yet need other threads.
        self.drain(|| core.threads.all_resting() && !core.has_any_ready());
        core.stop_threads();
        core.threads.join_all();
        // A thread that was just waking looked like one at rest, and may have left something.
        self.drain(|| !core.has_any_ready());
        self.end_span(None);
        core.recorder.close();
    }

    fn drain(self, is_drained: impl Fn() -> bool) {
        loop {
            while self.help(Tiers::Both) {}
            if is_drained() {
                return self.vacate();
            }
            self.sleep_as_taker(Some(Tiers::Both), Interest::Quiet, |_| is_drained());
        }
    }

    /// A job cannot wait for itself or for its own thread, so the shutdown happens without it.
    fn shut_down_later(self) {
        if self.core.limits.workers == 0 {
            return self.local.shutdown_due.set(true);
        }
        let core = self.core.to_arc();
        let closer = thread::Builder::new().name("fw-shutdown".into());
        if closer
            .spawn(move || core.with_cx(|cx| cx.shut_down()))
            .is_err()
        {
            // The workers still finish all that they can find before they end.
            self.core.stop_threads();
        }
    }
}
