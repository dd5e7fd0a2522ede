//! Finishing a job: releasing what waited for it, and recycling its slot.

use framewise_trace::format::{Failure, MarkKind};

use super::Cx;

use super::unwind::discard;
use crate::JobError;
use crate::error::panic_message;
use crate::jobs::edges::Edge;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, Phase, State};
use crate::recorder::{Releaser, Ticks};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::handshake_after_rmw;

/// What a link is called, should an error ever name one.
const LINK_NAME: &str = "dependencies";

impl Cx<'_> {
    /// Finishes a job whose closure is gone. The caller must `settle` before long.
    pub(crate) fn finish(self, key: Key, at: Ticks, by: Releaser) {
        self.finish_in(self.core.slots.get(key.index()), key, at, by);
    }

    /// The same, for a caller that has the job's slot at hand.
    #[inline(always)]
    pub(super) fn finish_in(self, slot: &Slot, key: Key, at: Ticks, by: Releaser) {
        if let Some(chain) = self.finish_one(slot, key, at, by, None) {
            self.finish_chain(chain, at, by);
        }
    }

    /// Successors with no closure finish at once. They are chained through their own slots, so a
    /// line of any length takes no stack and no memory.
    #[inline(never)]
    fn finish_chain(self, first: u32, at: Ticks, by: Releaser) {
        let mut chain = Some(first);
        while let Some(index) = chain {
            let slot = self.core.slots.get(index);
            // Relaxed: only this thread uses the link.
            let rest = slot.prerequisites.spare_link().load(Relaxed).checked_sub(1);
            let state = slot.state();
            let key = Key::new(index, state.generation());
            self.fail_if_skipped(key, state);
            chain = self.finish_one(slot, key, at, by, rest);
        }
    }

    /// Returns `chain` with the job's bodiless successors added.
    #[inline(always)]
    fn finish_one(
        self,
        slot: &Slot,
        key: Key,
        at: Ticks,
        by: Releaser,
        mut chain: Option<u32>,
    ) -> Option<u32> {
        let (state, failed) = (slot.state(), slot.last_failed() == key.generation());
        let closed = slot.successors.close(key);
        if let Some(first) = closed.first {
            chain = self.release_successors(first, failed, at, by, chain);
        }
        if closed.awaited {
            self.core.rouse_watchers(&slot.end_watchers);
        }
        if let Some(scope) = slot.owner().filter(|_| !state.has(Flags::FORK)) {
            self.count_finished(scope, key);
        }
        self.core
            .slots
            .recycle(slot, key, state.has(Flags::IN_RING), &self.local.slots);
        chain
    }

    #[inline(always)]
    fn release_successors(
        self,
        first: Edge,
        failed: bool,
        at: Ticks,
        by: Releaser,
        mut chain: Option<u32>,
    ) -> Option<u32> {
        let mut next = Some(first);
        while let Some(edge) = next {
            let successor = self.core.slots.get(edge.slot);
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
                chain = Some(edge.slot);
            } else {
                self.hold_released(Key::new(edge.slot, ready.generation()), ready);
            }
        }
        chain
    }

    /// Releases `edges` of a waiting job. Returns its state if they were the last.
    #[inline(always)]
    fn count_down(
        self,
        slot: &Slot,
        edges: u64,
        failed: bool,
        release: impl Fn() -> (Ticks, Releaser),
    ) -> Option<State> {
        let mut prepared = false;
        let state = slot.update(
            #[inline(always)]
            |state| {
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
            },
        )?;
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
    #[inline(always)]
    fn hold_released(self, key: Key, state: State) {
        if state.has(Flags::SHARED | Flags::MAY_BLOCK) {
            self.offer(key, state, false);
        } else if let Some((older, state)) =
            self.local.unsettled.released.replace(Some((key, state)))
        {
            self.offer(older, state, true);
        }
    }

    #[inline(always)]
    pub(super) fn count_finished(self, scope: Key, last: Key) {
        self.settle_other_scopes(Some(scope));
        let finished = &self.local.unsettled.finished;
        finished.scope.set(Some(scope));
        finished.count.set(finished.count.get() + 1);
        finished.last.set(Some(last));
    }

    /// Reports finished jobs to their scope, unless it is `scope`. While this thread goes on with
    /// another job of the same scope, the scope cannot end anyway.
    #[inline(always)]
    pub(super) fn settle_other_scopes(self, scope: Option<Key>) {
        let so_far = self.local.unsettled.finished.scope.get();
        if so_far != scope
            && let Some(other) = so_far
        {
            self.report_finished(other);
        }
    }

    #[inline(never)]
    fn report_finished(self, scope: Key) {
        let finished = &self.local.unsettled.finished;
        finished.scope.set(None);
        let group = self.core.groups.get(scope.index());
        group.count_finished(finished.count.take(), finished.last.get());
        handshake_after_rmw();
        if !group.end_watchers().is_empty() && group.is_done(0) {
            self.core.rouse_watchers(group.end_watchers());
        }
    }

    #[inline(always)]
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
    #[inline(always)]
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
