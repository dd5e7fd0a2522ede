//! Scheduling a job.

use framewise_trace::format::MarkKind;

use super::Cx;
use super::dependencies::Dependencies;
use super::unwind::never_unwind;
use crate::Priority;
use crate::jobs::body::Body;
use crate::jobs::edges::Edge;
use crate::jobs::group::Scheduling;
use crate::jobs::key::Key;
use crate::jobs::slot::{Cut, Label, Slot};
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::jobs::store::FreeSlot;
use crate::pool::obligations::{Obligation, Target};
use crate::pool::wake::FAN_OUT;
use crate::recorder::Site;
use crate::sync::{handshake, handshake_after_rmw};

/// An open scope, as its jobs name it.
#[derive(Clone, Copy)]
pub(crate) struct ScopeRef {
    pub(crate) key: Key,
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
    pub(crate) scope: Option<ScopeRef>,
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
    #[inline]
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
    #[inline]
    pub(crate) unsafe fn submit<B: Body>(self, free: FreeSlot, job: &NewJob<'_>, body: B) -> Key {
        let slot = self.core.slots.get(free.index());
        let length = body.length();
        if let Some(length) = length {
            slot.batches.reset(length, job.cut);
        }
        // SAFETY: the slot is ours, and the caller vouches for the borrows.
        unsafe { slot.put_body(body) };
        never_unwind(|| self.publish(free, job, Flags::PARALLEL.when(length.is_some())))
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
        self.publish(self.core.slots.take_spare(), job, Flags::BODILESS)
    }

    /// Makes a job that no queue holds, and that the caller will finish. `phase` is `Unset` for a
    /// signal, and `Running` for work that the caller does itself.
    pub(crate) fn submit_held(self, job: &NewJob<'_>, phase: Phase) -> Key {
        let (slot, key, state) = self.describe(self.core.slots.take_spare(), job, Flags::BODILESS);
        slot.publish(state.with_phase(phase));
        key
    }

    #[inline]
    fn describe(self, free: FreeSlot, job: &NewJob<'_>, kind: Flags) -> (&'a Slot, Key, State) {
        let slot = self.core.slots.get(free.index());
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
        let state = slot.state().with_priority(job.priority).with(flags);
        (slot, Key::new(free.index(), state.generation()), state)
    }

    fn publish(self, free: FreeSlot, job: &NewJob<'_>, kind: Flags) -> Key {
        let (slot, key, state) = self.describe(free, job, kind);
        let scope = job.scope.map(|scope| {
            let who = if scope.opener == self.local.index {
                Scheduling::Opener
            } else {
                Scheduling::Guest
            };
            (self.core.groups.get(scope.key.index()), who)
        });
        scope.inspect(|(group, who)| group.count_scheduled(*who));

        let ready = job.after.is_empty() && !state.has(Flags::BODILESS);
        if ready {
            if self.local.log.is_some() {
                slot.set_release(self.core.recorder.now(), self.as_releaser());
            }
            self.count_ready(slot, state);
            slot.publish(state.with_phase(Phase::Ready));
        } else {
            slot.prerequisites.set(job.after.as_array());
            slot.publish(
                state
                    .with_phase(Phase::Waiting)
                    .with_count(job.after.iter().count().max(1) as u64),
            );
        }
        scope.inspect(|(group, who)| group.list(key.index(), *who));
        if state.has(Flags::FORK) {
            self.publish_fork(Target::Job(key));
        }

        if ready {
            self.offer(key, state, job.local);
        } else {
            self.add_edges(slot, key, job);
        }
        // Either branch ended with a handshake.
        if let Some((group, _)) = scope.filter(|(group, _)| !group.work_watchers().is_empty()) {
            self.core.rouse_watchers(group.work_watchers());
        }
        key
    }

    /// Once the last edge is added, other threads may run the job and reuse its slot.
    fn add_edges(self, slot: &Slot, key: Key, job: &NewJob<'_>) {
        let (mut finished, mut failed) = (u64::from(job.after.is_empty()), false);
        for (position, before) in job.after.iter().enumerate() {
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
                (finished, failed) = (finished + 1, failed || self.core.outcome(before).is_err());
            }
        }
        if finished > 0 {
            self.release_edges(key, finished, failed, job.local);
        }
        handshake_after_rmw();
    }

    /// Counts a job that is about to become ready in the backlog.
    #[inline]
    pub(super) fn count_ready(self, slot: &Slot, state: State) {
        if state.tier() == Tier::Background {
            match state.has(Flags::PARALLEL) {
                true => self.core.recount_backlog(slot, slot.batches.remaining()),
                false => self.core.change_backlog(1),
            }
        }
    }

    /// Queues a ready job, and wakes a thread for it if none is looking.
    #[inline]
    pub(super) fn offer(self, key: Key, state: State, local: bool) {
        self.core
            .queue(key.entry(), state, self.seat().as_ref().filter(|_| local));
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
