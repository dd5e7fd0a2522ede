//! What all waits have in common.

use framewise_trace::format::{JobId, Release, Source, SpanKind, Wait, WaitCall};

use super::Cx;
use super::run::Item;
use super::unwind::never_unwind;
use crate::JobError;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase, State};
use crate::pool::obligations::Target;

/// A wait that can never end (W6).
pub(crate) struct Stuck;

impl Cx<'_> {
    /// Waits for `key`'s job, and says how it ended.
    pub(crate) fn wait_for_job(self, key: Key, call: WaitCall) -> Result<(), JobError> {
        match self.wait(Target::Job(key), call) {
            Ok(()) => self.core.collect_outcome(key),
            Err(Stuck) => Err(JobError::Deadlock {
                job: self.name_of(key),
            }),
        }
    }

    pub(crate) fn wait(self, target: Target, call: WaitCall) -> Result<(), Stuck> {
        if self.has_reached(target) {
            return Ok(());
        }
        never_unwind(|| self.wait_recorded(target, call))
    }

    fn wait_recorded(self, target: Target, call: WaitCall) -> Result<(), Stuck> {
        self.top().inspect(|top| top.offer_all_halves());
        let (description, is_combined) = self.describe_wait(target, call);
        self.begin_span(SpanKind::Wait(description));
        let takes_anything = matches!(
            call,
            WaitCall::Complete | WaitCall::Wait | WaitCall::Scope | WaitCall::Run
        );
        let result = if self.top().is_none() && takes_anything {
            self.wait_as_taker(target, call, description.priority);
            Ok(())
        } else {
            self.seated(|| self.wait_selectively(target, call))
        };
        self.end_span(
            result
                .is_ok()
                .then(|| self.ended_by(target, is_combined))
                .flatten(),
        );
        result
    }

    #[inline(always)]
    pub(super) fn has_reached(self, target: Target) -> bool {
        match target {
            Target::Job(key) => self.core.slots.has_finished(key),
            Target::Scope(key) => {
                let finished = &self.local.unsettled.finished;
                let unreported = if finished.scope.get() == Some(key) {
                    finished.count.get()
                } else {
                    0
                };
                self.core.groups.get(key.index()).is_done(unreported)
            }
        }
    }

    /// Asks to be roused when `target` is reached.
    pub(super) fn watch_end(self, target: Target) {
        match target {
            Target::Job(key) => {
                let slot = self.core.slots.get(key.index());
                slot.end_watchers.add(self.local.index);
                slot.successors.set_awaited(key);
            }
            Target::Scope(key) => self
                .core
                .groups
                .get(key.index())
                .end_watchers()
                .add(self.local.index),
        }
    }

    /// Claims an item of `key`'s job directly. Its entry in the queues goes stale.
    #[inline]
    pub(super) fn claim_job(self, key: Key, wanted: impl Fn(State) -> bool) -> Option<Item> {
        self.claim(key.index(), Source::Claimed, |state| {
            state.generation() == key.generation() && wanted(state)
        })
    }

    /// Also returns whether the target only stands for other jobs.
    fn describe_wait(self, target: Target, call: WaitCall) -> (Wait, bool) {
        let mut wait = Wait {
            call,
            target: None,
            target_site: None,
            priority: self.default_priority(),
            ended_by: None,
        };
        let Target::Job(key) = target else {
            return (wait, false);
        };
        let slot = self.core.slots.get(key.index());
        let (state, site) = (slot.state(), slot.site());
        wait.target = Some(key.id());
        if slot.still_holds(key) {
            (wait.priority, wait.target_site) = (state.priority(), site.map(|site| site.id()));
        }
        (wait, state.has(Flags::BODILESS) && state.is(Phase::Waiting))
    }

    fn ended_by(self, target: Target, is_combined: bool) -> Option<JobId> {
        match target {
            Target::Scope(key) => self
                .core
                .groups
                .get(key.index())
                .last_finished()
                .map(Key::id),
            Target::Job(key) if !is_combined => Some(key.id()),
            Target::Job(key) => {
                // The slot still says what released it, unless another job has been put in it.
                let slot = self.core.slots.get(key.index());
                let (Release::Dependency(job), state) = (slot.release().1.unpack(), slot.state())
                else {
                    return None;
                };
                let unused = state.generation() == key.generation() + 1 && state.is(Phase::Free);
                (unused || state.generation() == key.generation()).then_some(job)
            }
        }
    }
}
