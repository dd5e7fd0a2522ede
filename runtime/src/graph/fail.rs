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
    fail_in(cx, slot.scope(slot.state()), key, error, payload);
}

/// The same, as a job of `scope`, which remembers the failure and resumes the panic.
#[cold]
pub(crate) fn fail_in(
    cx: Cx<'_>,
    scope: Option<Key>,
    key: Key,
    error: JobError,
    payload: Option<Payload>,
) {
    let slot = cx.core.slots.get(key.index());
    let kind = match error {
        JobError::Panicked { .. } => Failure::Panicked,
        JobError::Cancelled { .. } => Failure::Cancelled,
        JobError::Deadlock { .. } => Failure::Deadlock,
        _ => Failure::DependencyFailed,
    };
    let collected = cx.core.failures.record(key, slot, scope, error);
    if let Some(site) = slot.site().filter(|_| collected.is_some()) {
        cx.mark(MarkKind::Failed(key.id(), site.id(), kind));
    }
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
    let (slot, job) = (cx.core.slots.get(key.index()), name_of(cx, key));
    let error = match state.has(Flags::POISONED) {
        true => cx.core.failures.take_doom(key, slot, job),
        false => JobError::Cancelled { job },
    };
    fail(cx, key, error, None);
}
