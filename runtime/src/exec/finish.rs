//! Finishing a job: releasing what waited for it, and recycling its slot.

use framewise_trace::format::{Failure, MarkKind, Release};

use super::Cx;
use super::local::Finished;
use super::unwind::discard;
use crate::JobError;
use crate::error::panic_message;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, Phase, State};
use crate::recorder::Ticks;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::handshake_after_rmw;

/// What a link is called, should an error ever name one.
const LINK_NAME: &str = "dependencies";

impl Cx<'_> {
    /// Finishes a job whose closure is gone. The caller must `settle` before long.
    ///
    /// Successors with no closure finish at once. They are chained through their own slots, so a
    /// line of any length takes no stack and no memory.
    #[inline]
    pub(crate) fn finish(self, key: Key, at: Ticks, by: Release) {
        let mut chain = None;
        self.finish_one(key, at, by, &mut chain);
        while let Some(index) = chain {
            let slot = self.core.slots.get(index);
            // Relaxed: only this thread uses the link.
            chain = slot.prerequisites.spare_link().load(Relaxed).checked_sub(1);
            let state = slot.state();
            let key = Key::new(index, state.generation());
            self.fail_if_skipped(key, state);
            self.finish_one(key, at, by, &mut chain);
        }
    }

    #[inline]
    fn finish_one(self, key: Key, at: Ticks, by: Release, chain: &mut Option<u32>) {
        let slots = &self.core.slots;
        let slot = slots.get(key.index());
        let (state, failed) = (slot.state(), slot.last_failed() == key.generation());
        let closed = slot.successors.close(key);
        let mut next = closed.first;
        while let Some(edge) = next {
            let successor = slots.get(edge.slot);
            // Read first: once the edge is released, the successor's slot may be reused.
            next = successor.prerequisites.next(edge.position);
            let Some(ready) = self.count_down(successor, 1, failed, || (at, by)) else {
                continue;
            };
            if ready.has(Flags::BODILESS) {
                // Relaxed: only this thread uses the link.
                successor
                    .prerequisites
                    .spare_link()
                    .store(chain.map_or(0, |index| index + 1), Relaxed);
                *chain = Some(edge.slot);
            } else {
                self.hold_released(Key::new(edge.slot, ready.generation()), ready);
            }
        }
        if closed.awaited {
            self.core.rouse_watchers(&slot.end_watchers);
        }
        if let Some(scope) = slot.owner().filter(|_| !state.has(Flags::FORK)) {
            self.count_finished(scope, key);
        }
        slots.recycle(key, state.has(Flags::IN_RING), &self.local.slots);
    }

    /// Releases `edges` of a waiting job. Returns its state if they were the last.
    #[inline]
    fn count_down(
        self,
        slot: &Slot,
        edges: u64,
        failed: bool,
        release: impl Fn() -> (Ticks, Release),
    ) -> Option<State> {
        let mut prepared = false;
        let state = slot.update(|state| {
            let state = state
                .with(Flags::POISONED.when(failed))
                .with_count(state.count() - edges);
            if state.count() > 0 {
                return Some(state);
            }
            if !prepared && self.local.log.is_some() {
                let (at, by) = release();
                slot.set_release(at, by);
            }
            if state.has(Flags::BODILESS) {
                return Some(state.with_phase(Phase::Running));
            }
            // Done before the exchange, after which the job may be gone. No other releaser can be
            // here, and only an `abandon` that wins a race can make it count twice.
            if !std::mem::replace(&mut prepared, true) {
                self.count_ready(slot, state);
            }
            Some(state.with_phase(Phase::Ready))
        })?;
        if state.is(Phase::Waiting) {
            return None;
        }
        if state.has(Flags::WATCHED) && state.is(Phase::Ready) {
            self.core.rouse_watchers(&slot.work_watchers);
        }
        Some(state)
    }

    /// Releases `edges` of `key`'s job on behalf of the calling thread, rather than of a finisher.
    pub(super) fn release_edges(self, key: Key, edges: u64, failed: bool, local: bool) {
        let slot = self.core.slots.get(key.index());
        let Some(state) = self.count_down(slot, edges, failed, || {
            (self.core.recorder.now(), self.as_releaser())
        }) else {
            return;
        };
        if state.has(Flags::BODILESS) {
            self.fail_if_skipped(key, state);
            self.finish(key, self.recorded_time(), self.as_releaser());
            self.settle();
        } else {
            self.offer(key, state, local);
        }
    }

    /// Keeps the newest released job at hand: this thread will most likely take it next.
    #[inline]
    fn hold_released(self, key: Key, state: State) {
        if state.has(Flags::SHARED | Flags::MAY_BLOCK) {
            self.offer(key, state, false);
        } else if let Some((older, state)) =
            self.local.unsettled.released.replace(Some((key, state)))
        {
            self.offer(older, state, true);
        }
    }

    #[inline]
    pub(super) fn count_finished(self, scope: Key, last: Key) {
        self.settle_other_scopes(Some(scope));
        let finished = &self.local.unsettled.finished;
        finished.set(Some(Finished {
            scope,
            last,
            count: finished.get().map_or(0, |so_far| so_far.count) + 1,
        }));
    }

    /// Reports finished jobs to their scope, unless it is `scope`. While this thread goes on with
    /// another job of the same scope, the scope cannot end anyway.
    #[inline]
    pub(super) fn settle_other_scopes(self, scope: Option<Key>) {
        if let Some(finished) = self
            .local
            .unsettled
            .finished
            .get()
            .filter(|so_far| Some(so_far.scope) != scope)
        {
            self.report(finished);
        }
    }

    fn report(self, finished: Finished) {
        self.local.unsettled.finished.set(None);
        let group = self.core.groups.get(finished.scope.index());
        group.count_finished(finished.count, finished.last);
        handshake_after_rmw();
        if !group.end_watchers().is_empty() && group.is_done(0) {
            self.core.rouse_watchers(group.end_watchers());
        }
    }

    #[inline]
    pub(super) fn settle_queues(self) {
        let unsettled = &self.local.unsettled;
        if let Some((key, state)) = unsettled.released.take() {
            self.offer(key, state, true);
        }
        if unsettled.place.take() {
            self.core.offer_background_place();
        }
    }

    /// Does all that the thread has put off.
    #[inline]
    pub(crate) fn settle(self) {
        self.local.fresh_time.set(None);
        self.settle_other_scopes(None);
        self.settle_queues();
    }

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
    #[inline]
    pub(super) fn fail_if_skipped(self, key: Key, state: State) {
        if self.core.is_skipped(state) {
            self.fail(key, self.reason_for_skipping(key, state), None);
        }
    }

    #[cold]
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
            .flatten()
            .find_map(error_of)
            .unwrap_or(JobError::Expired {})
            .inherited_by(job)
    }
}
