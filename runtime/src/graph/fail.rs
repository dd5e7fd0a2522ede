//! Failing a job, which skips what depends on it (J3).

use framewise_trace::format::{Failure, MarkKind};

use crate::JobError;
use crate::context::Cx;
use crate::error::panic_message;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, State};
use crate::unwind::discard;

/// What a link is called, should an error ever name one.
const LINK_NAME: &str = "dependencies";

/// What errors call `key`'s job.
pub(crate) fn name_of(cx: Cx<'_>, key: Key) -> &'static str {
    cx.core
        .slots
        .get(key.index())
        .site()
        .map_or(LINK_NAME, |site| site.name())
}

/// Fails a job that has not finished, and cannot until the caller lets it. The first failure counts.
#[cold]
pub(crate) fn fail(cx: Cx<'_>, key: Key, error: JobError, payload: Option<Payload>) {
    let slot = cx.core.slots.get(key.index());
    let kind = match error {
        JobError::Panicked { .. } => Failure::Panicked,
        JobError::Cancelled { .. } => Failure::Cancelled,
        JobError::Deadlock { .. } => Failure::Deadlock,
        _ => Failure::DependencyFailed,
    };
    let collected = cx.core.failures.record(key, slot, error);
    if let Some(site) = slot.site().filter(|_| collected.is_some()) {
        cx.mark(MarkKind::Failed(key.id(), site.id(), kind));
    }
    let scope = slot.scope(slot.state());
    match (scope, collected, payload) {
        (Some(scope), Some(collected), Some(payload)) => {
            cx.core
                .groups
                .get(scope.index())
                .keep_panic(collected, payload);
        }
        (_, _, payload) => discard(payload),
    }
}

#[cold]
pub(crate) fn fail_with_panic(cx: Cx<'_>, key: Key, payload: Payload) {
    let error = JobError::Panicked {
        job: name_of(cx, key),
        message: panic_message(&*payload).into(),
    };
    fail(cx, key, error, Some(payload));
}

/// Fails a job that was cancelled or whose dependency failed.
#[inline(always)]
pub(crate) fn fail_if_skipped(cx: Cx<'_>, key: Key, state: State) {
    if cx.core.is_skipped(state) {
        fail_as_skipped(cx, key, state);
    }
}

#[cold]
fn fail_as_skipped(cx: Cx<'_>, key: Key, state: State) {
    fail(cx, key, reason_for_skipping(cx, key, state), None);
}

fn reason_for_skipping(cx: Cx<'_>, key: Key, state: State) -> JobError {
    let job = name_of(cx, key);
    if !state.has(Flags::POISONED) {
        return JobError::Cancelled { job };
    }
    let error_of = |before: Key| match before {
        Key::FOREIGN => Some(JobError::ForeignHandle {}),
        _ => cx.core.outcome(before).err(),
    };
    let before = cx.core.slots.get(key.index()).prerequisites.get();
    before
        .into_iter()
        .rev()
        .flatten()
        .find_map(error_of)
        .unwrap_or(JobError::Expired {})
        .inherited_by(job)
}
