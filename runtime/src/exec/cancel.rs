//! Cancelling jobs, and finishing signals.

use framewise_trace::format::MarkKind;

use super::{Core, Cx};
use crate::JobError;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::sync::atomic::Ordering::Relaxed;

impl Core {
    #[inline]
    pub(crate) fn is_cancelled(&self, state: State) -> bool {
        // Relaxed: a job that misses the flag for a moment only does a little more work.
        state.has(Flags::CANCELLED)
            || (state.tier() == Tier::Background
                && !state.has(Flags::FORK | Flags::BODILESS)
                && self.cancelling.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_skipped(&self, state: State) -> bool {
        state.has(Flags::POISONED) || self.is_cancelled(state)
    }
}

impl Cx<'_> {
    pub(crate) fn cancel(self, key: Key) {
        let slot = self.core.slots.get(key.index());
        let site = slot.site();
        if slot.flag(key, Flags::CANCELLED).is_none() {
            return;
        }
        site.inspect(|site| self.mark(MarkKind::CancelAsked(key.id(), site.id())));
        self.finish_signal(key, false);
        // A queued job ends here and now, rather than when its turn comes.
        if let Some(item) = self.claim_job(key, |_| true) {
            // Its closure's `Drop` is the user's code, and may wait or block like any job.
            self.seated(|| {
                self.run(item);
                self.settle();
            });
        }
    }

    /// Cancels the background tier from now on, and every signal that is still unset.
    pub(crate) fn cancel_for_shutdown(self) {
        // Relaxed: see `is_cancelled`.
        self.core.cancelling.store(true, Relaxed);
        for (key, _) in self
            .core
            .slots
            .in_flight()
            .filter(|(_, state)| state.is(Phase::Unset))
        {
            self.finish_signal(key, false);
        }
    }

    /// Finishes a signal as set or as cancelled, unless that has happened already.
    pub(crate) fn finish_signal(self, key: Key, set: bool) {
        let slot = self.core.slots.get(key.index());
        let is_unset =
            |state: State| state.generation() == key.generation() && state.is(Phase::Unset);
        if slot
            .update(|state| is_unset(state).then(|| state.with_phase(Phase::Running)))
            .is_none()
        {
            return;
        }
        if set {
            slot.site()
                .inspect(|site| self.mark(MarkKind::SignalSet(key.id(), site.id())));
        } else {
            self.fail(
                key,
                JobError::Cancelled {
                    job: self.name_of(key),
                },
                None,
            );
        }
        self.finish(key, self.recorded_time(), self.as_releaser());
        self.settle();
    }
}
