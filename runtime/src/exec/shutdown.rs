//! Finishing both tiers and ending the threads (J6).

use framewise_trace::format::{SpanKind, Wait, WaitCall};

use super::take::Tiers;
use super::{Core, Cx};
use crate::Priority;
use crate::jobs::state::Tier;
use crate::pool::ready::Reach;
use crate::pool::seat::SeatKind;
use crate::pool::sleepers::{Interest, Interests};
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

    /// Whether no job is running, aside or ready. The caller has no seat.
    fn is_quiet(&self) -> bool {
        let helper_seats = self.seats.len() - self.limits.workers - self.limits.idle_workers;
        let none_running =
            self.threads.all_resting() && self.seats.vacancies(SeatKind::Helper) == helper_seats;
        // It shows what the last holders of those seats queued.
        handshake();
        none_running
            && !self.has_ready(Tier::Frame, Reach::All)
            && !self.has_ready(Tier::Background, Reach::All)
            && self.threads.all_resting()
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
        self.drain();
        core.stop_threads();
        core.threads.join_all();
        // A thread that was just waking looked like one at rest, and may have left something.
        self.drain();
        self.end_span(None);
        core.recorder.close();
    }

    fn drain(self) {
        let interests = Interests::of(Interest::Quiet).and(Interest::HelperSeat, true);
        let mut is_quiet = false;
        while !is_quiet {
            while self.help(Tiers::Both) {}
            self.sleep_as_taker(Some(Tiers::Both), interests, |_| {
                is_quiet = self.core.is_quiet();
                is_quiet
            });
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
