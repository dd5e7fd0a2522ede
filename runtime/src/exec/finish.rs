//! Finishing a job: releasing what waited for it, and recycling its slot.

use super::Cx;
use crate::jobs::edges::Edge;
use crate::jobs::key::Key;
use crate::jobs::slot::Slot;
use crate::jobs::state::{Flags, Phase, State};
use crate::recorder::{Releaser, Ticks};
use crate::sync::atomic::Ordering::Relaxed;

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
}
