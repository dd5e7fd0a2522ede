//! Scheduling a job.

use framewise_trace::format::MarkKind;

use super::Cx;
use super::dependencies::Dependencies;
use super::unwind::never_unwind;
use crate::Priority;
use crate::jobs::batches::Cut;
use crate::jobs::body::Body;
use crate::jobs::edges::Edge;
use crate::jobs::group::{Group, Scheduling};
use crate::jobs::key::Key;
use crate::jobs::slot::{Label, Slot};
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::jobs::store::FreeSlot;
use crate::pool::obligations::{Obligation, Target};
use crate::pool::ready::Hints;
use crate::pool::wake::FAN_OUT;
use crate::recorder::Site;
use crate::sync::{handshake, handshake_after_rmw};

/// An open scope, as its jobs name it.
pub(crate) struct ScopeRef<'a> {
    pub(crate) key: Key,
    pub(crate) group: &'a Group,
    /// The thread that opened it, by its index among the sleepers.
    pub(crate) opener: u32,
}

/// All that is said of a job but its closure.
#[derive(Clone, Copy)]
pub(crate) struct NewJob<'a> {
    pub(crate) site: Option<&'static Site>,
    pub(crate) priority: Priority,
    pub(crate) flags: Flags,
    /// Whether it goes on this thread's own deque if it is ready at once.
    pub(crate) local: bool,
    pub(crate) tag: Option<u64>,
    pub(crate) after: &'a Dependencies,
    pub(crate) scope: Option<&'a ScopeRef<'a>>,
    pub(crate) cut: Cut,
}

impl<'a> NewJob<'a> {
    pub(crate) fn link(after: &'a Dependencies) -> Self {
        Self {
            site: None,
            priority: Priority::Normal,
            flags: Flags::NONE,
            local: true,
            tag: None,
            after,
            scope: None,
            cut: Cut::Fixed(1),
        }
    }
}

impl<'a> Cx<'a> {
    /// A slot for a job from `site`. An outside thread may run any job meanwhile, to make room.
    #[inline(always)]
    pub(crate) fn reserve(self, site: &Site) -> FreeSlot {
        let free = self.core.slots.take_from_ring(&self.local.slots);
        free.unwrap_or_else(|| self.slot_beyond_ring(site, self.top().is_none()))
    }

    /// Schedules a half of a `join`, or a loop. Those run only their own work, so they make no room.
    ///
    /// # Safety
    /// As for `submit`.
    pub(crate) unsafe fn submit_fork<B: Body>(self, job: &NewJob<'_>, body: B) -> Key {
        let free = self.core.slots.take_from_ring(&self.local.slots);
        let free = free
            .unwrap_or_else(|| self.slot_beyond_ring(job.site.expect("a fork has a name"), false));
        let job = NewJob {
            flags: job.flags | Flags::FORK,
            local: true,
            scope: None,
            ..*job
        };
        // SAFETY: the caller vouches for the borrows.
        unsafe { self.submit(free, &job, body) }
    }

    /// It runs none of the user's code, and does not unwind.
    ///
    /// # Safety
    /// What `body` borrows stays valid until the job has finished.
    #[inline(always)]
    pub(crate) unsafe fn submit<B: Body>(self, free: FreeSlot, job: &NewJob<'_>, body: B) -> Key {
        let slot = self.core.slots.get(free.index());
        let length = body.length();
        if let Some(length) = length {
            slot.batches.reset(length, job.cut);
        }
        // SAFETY: the slot is ours, and the caller vouches for the borrows.
        unsafe { slot.put_body(body) };
        self.publish(slot, free, job, Flags::PARALLEL.when(length.is_some()))
    }

    /// J2, for a ring that is full.
    #[cold]
    fn slot_beyond_ring(self, site: &Site, may_make_room: bool) -> FreeSlot {
        may_make_room
            .then(|| never_unwind(|| self.make_room()))
            .flatten()
            .unwrap_or_else(|| {
                never_unwind(|| self.mark(MarkKind::Overflow(site.id())));
                self.core.slots.take_spare()
            })
    }

    /// Schedules a job that finishes as soon as its dependencies have.
    pub(crate) fn submit_bodiless(self, job: &NewJob<'_>) -> Key {
        let free = self.core.slots.take_spare();
        self.publish(
            self.core.slots.get(free.index()),
            free,
            job,
            Flags::BODILESS,
        )
    }

    /// Makes a job that no queue holds, and that the caller will finish. `phase` is `Unset` for a
    /// signal, and `Running` for work that the caller does itself.
    pub(crate) fn submit_held(self, job: &NewJob<'_>, phase: Phase) -> Key {
        let free = self.core.slots.take_spare();
        let slot = self.core.slots.get(free.index());
        let state = self.describe(slot, job, Flags::BODILESS);
        slot.publish(state.with_phase(phase));
        Key::new(free.index(), state.generation())
    }

    /// Returns the state that the job will have, but for its phase.
    #[inline(always)]
    fn describe(self, slot: &Slot, job: &NewJob<'_>, kind: Flags) -> State {
        let owner = match job.flags.contains(Flags::FORK) {
            true => self.top().and_then(|active| active.work.cancelled_with),
            false => job.scope.map(|scope| scope.key),
        };
        slot.describe(&Label {
            site: job.site,
            tag: job.tag,
            frame: self.frame(),
            owner,
        });
        let flags = job.flags | kind | Flags::TAGGED.when(job.tag.is_some());
        slot.state().with_priority(job.priority).with(flags)
    }

    /// This much is inlined where the job is described, so that the description stays in registers.
    #[inline(always)]
    fn publish(self, slot: &Slot, free: FreeSlot, job: &NewJob<'_>, kind: Flags) -> Key {
        let state = self.describe(slot, job, kind);
        let (key, scope, local) = (
            Key::new(free.index(), state.generation()),
            job.scope,
            job.local,
        );
        never_unwind(|| {
            if job.after.is_empty() && !kind.contains(Flags::BODILESS) {
                self.publish_ready(slot, key, state, scope, local);
            } else {
                slot.prerequisites.set(job.after.as_array());
                self.publish_waiting(slot, key, state, scope, local);
            }
        });
        key
    }

    #[inline(never)]
    fn publish_ready(
        self,
        slot: &Slot,
        key: Key,
        state: State,
        scope: Option<&ScopeRef<'_>>,
        local: bool,
    ) {
        if self.local.log.is_some() {
            slot.set_release(self.core.recorder.now(), self.as_releaser());
        }
        self.count_ready(slot, state);
        self.make_known(slot, key, state.with_phase(Phase::Ready), scope);
        self.offer_inline(key, state, local);
        self.rouse_scope_watchers(scope);
    }

    /// Once the last edge is added, other threads may run the job and reuse its slot.
    #[inline(never)]
    fn publish_waiting(
        self,
        slot: &Slot,
        key: Key,
        state: State,
        scope: Option<&ScopeRef<'_>>,
        local: bool,
    ) {
        let after = slot.prerequisites.get();
        let edges = after.iter().flatten().count() as u64;
        self.make_known(
            slot,
            key,
            state.with_phase(Phase::Waiting).with_count(edges.max(1)),
            scope,
        );

        let (mut finished, mut failed) = (u64::from(edges == 0), false);
        for (position, before) in after.into_iter().map_while(|key| key).enumerate() {
            let edge = Edge {
                slot: key.index(),
                position,
            };
            if before == Key::FOREIGN {
                (finished, failed) = (finished + 1, true);
            } else if !self.core.slots.get(before.index()).successors.add(
                before,
                edge,
                &slot.prerequisites,
            ) {
                (finished, failed) = (finished + 1, failed || self.core.has_failed(before));
            }
        }
        if finished > 0 {
            self.release_edges(key, finished, failed, local);
        }
        handshake_after_rmw();
        self.rouse_scope_watchers(scope);
    }

    /// Publishes the job's state, and lets those who wait for its scope or its forker find it.
    #[inline(always)]
    fn make_known(self, slot: &Slot, key: Key, state: State, scope: Option<&ScopeRef<'_>>) {
        let Some(&ScopeRef { group, opener, .. }) = scope else {
            slot.publish(state);
            if state.has(Flags::FORK) {
                self.publish_fork(Target::Job(key));
            }
            return;
        };
        let who = if opener == self.local.index {
            Scheduling::Opener
        } else {
            Scheduling::Guest
        };
        group.count_scheduled(who);
        slot.publish(state);
        group.list(key.index(), who);
    }

    /// The caller has passed a handshake since it listed a job in `scope`.
    #[inline(always)]
    fn rouse_scope_watchers(self, scope: Option<&ScopeRef<'_>>) {
        if let Some(scope) = scope.filter(|scope| !scope.group.work_watchers().is_empty()) {
            self.core.rouse_watchers(scope.group.work_watchers());
        }
    }

    /// Counts a job that is about to become ready in the backlog.
    #[inline(always)]
    pub(super) fn count_ready(self, slot: &Slot, state: State) {
        if state.tier() == Tier::Background {
            match state.has(Flags::PARALLEL) {
                true => self.core.recount_backlog(slot, slot.batches.remaining()),
                false => self.core.change_backlog(1),
            }
        }
    }

    /// Queues a ready job, and wakes a thread for it if none is looking.
    #[inline(never)]
    pub(super) fn offer(self, key: Key, state: State, local: bool) {
        self.offer_inline(key, state, local);
    }

    #[inline(always)]
    fn offer_inline(self, key: Key, state: State, local: bool) {
        if !(local
            && self
                .seat()
                .as_ref()
                .is_some_and(|seat| seat.try_push(key.entry(), state)))
        {
            self.core.push_shared(key.entry(), state);
        }
        self.core.hints.raise(Hints::of(state.priority()));
        self.core.wake_for(
            state.tier(),
            if state.has(Flags::PARALLEL) {
                FAN_OUT
            } else {
                1
            },
        );
    }

    /// Lets those who wait for the running job help with `target`. The caller truncates this
    /// thread's obligations again when `target` has finished.
    pub(crate) fn publish_fork(self, target: Target) {
        let Some(job) = self.top().and_then(|active| active.work.key) else {
            return;
        };
        self.obligations().push(Obligation {
            job,
            target,
            forked: true,
        });
        handshake();
        let slot = self.core.slots.get(job.index());
        if slot.state().has(Flags::WATCHED) && !slot.work_watchers.is_empty() {
            self.core.rouse_watchers(&slot.work_watchers);
        }
    }

    #[inline]
    pub(crate) fn obligations(self) -> &'a crate::pool::obligations::Obligations {
        &self.core.sleepers.record(self.local.index).obligations
    }
}
