//! Failing a job (J3).

use framewise_trace::format::{Failure, MarkKind};

use super::Cx;
use super::unwind::discard;
use crate::JobError;
use crate::error::panic_message;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, State};

/// What a link is called, should an error ever name one.
const LINK_NAME: &str = "dependencies";

impl Cx<'_> {
    pub(super) fn name_of(self, key: Key) -> &'static str {
        self.core
            .slots
            .get(key.index())
            .site()
            .map_or(LINK_NAME, |site| site.name())
    }

    /// Fails a job that has not finished, and cannot until the caller lets it. The first failure counts.
    #[cold]
    pub(crate) fn fail(self, key: Key, error: JobError, payload: Option<Payload>) {
        let slot = self.core.slots.get(key.index());
        let kind = match error {
            JobError::Panicked { .. } => Failure::Panicked,
            JobError::Cancelled { .. } => Failure::Cancelled,
            JobError::Deadlock { .. } => Failure::Deadlock,
            _ => Failure::DependencyFailed,
        };
        let collected = self.core.failures.record(key, slot, error);
        if let Some(site) = slot.site().filter(|_| collected.is_some()) {
            self.mark(MarkKind::Failed(key.id(), site.id(), kind));
        }
        let scope = slot.owner().filter(|_| !slot.state().has(Flags::FORK));
        match (scope, collected, payload) {
            (Some(scope), Some(collected), Some(payload)) => {
                self.core
                    .groups
                    .get(scope.index())
                    .keep_panic(collected, payload);
            }
            (_, _, payload) => discard(payload),
        }
    }

    #[cold]
    pub(crate) fn fail_with_panic(self, key: Key, payload: Payload) {
        let error = JobError::Panicked {
            job: self.name_of(key),
            message: panic_message(&*payload).into(),
        };
        self.fail(key, error, Some(payload));
    }

    /// Fails a job that was cancelled or whose dependency failed.
    #[inline(always)]
    pub(super) fn fail_if_skipped(self, key: Key, state: State) {
        if self.core.is_skipped(state) {
            self.fail_as_skipped(key, state);
        }
    }

    #[cold]
    fn fail_as_skipped(self, key: Key, state: State) {
        self.fail(key, self.reason_for_skipping(key, state), None);
    }

    fn reason_for_skipping(self, key: Key, state: State) -> JobError {
        let job = self.name_of(key);
        if !state.has(Flags::POISONED) {
            return JobError::Cancelled { job };
        }
        let error_of = |before: Key| match before {
            Key::FOREIGN => Some(JobError::ForeignHandle {}),
            _ => self.core.outcome(before).err(),
        };
        let before = self.core.slots.get(key.index()).prerequisites.get();
        before
            .into_iter()
            .rev()
            .flatten()
            .find_map(error_of)
            .unwrap_or(JobError::Expired {})
            .inherited_by(job)
    }
}
