//! What a thread puts off between two items, and catching up on it.

use super::Cx;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, State};
use crate::sync::handshake_after_rmw;

impl Cx<'_> {
    /// Keeps the newest released job at hand: this thread will most likely take it next.
    #[inline(always)]
    pub(super) fn hold_released(self, key: Key, state: State) {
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
        self.local.time_is_fresh.set(false);
        self.settle_other_scopes(None);
        self.settle_queues();
    }
}
