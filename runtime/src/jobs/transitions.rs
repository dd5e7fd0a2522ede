//! Every change to a job's state. The numbered rules are those at the head of `slot`.
//!
//! ```text
//! Free ─ publish_waiting → Waiting ─ release_edges → Ready, or Running if it has no closure
//! Free ─ publish_ready ──→ Ready ─── claim ────────→ Running; a parallel job by `close`
//! Free ─ publish_held ───→ Unset ─── claim_signal ─→ Running
//! Running ─ suspend ─────→ Unset ─── wake ─────────→ Running ─ ready_again → Ready, for a future
//! Running ─ free → Free, in the next generation
//! ```

use super::key::{Entry, Key};
use super::route::Route;
use super::slot::Slot;
use super::state::{Flags, Phase, State};
use crate::Priority;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

/// A job that no queue holds, because its maker will finish it.
#[derive(Clone, Copy)]
pub(crate) enum Held {
    /// It finishes when it is set or cancelled.
    Signal,
    /// Its maker does its work.
    Running,
}

/// What releasing some of a job's edges has made of it.
#[must_use]
pub(crate) enum Released {
    StillWaiting,
    /// The releaser must queue it.
    Ready(State),
    /// It has no closure, so the releaser must finish it.
    Bodiless(State),
}

/// What has become of a future at the end of a poll.
#[must_use]
pub(crate) enum Suspended {
    /// It belongs to whoever wakes it.
    Asleep(State),
    /// It was woken or cancelled during the poll, so its poller must make it ready again.
    Woken,
}

impl Slot {
    /// Only for the thread that has the slot to itself: to publish a job, or to free the slot.
    #[inline]
    fn publish(&self, state: State) {
        // Release: whoever acquires the state sees the description and the closure.
        self.state.store(state.0, Release);
    }

    /// Applies `change` atomically and returns the new state, unless it declines.
    #[inline(always)]
    fn update(&self, mut change: impl FnMut(State) -> Option<State>) -> Option<State> {
        // SeqCst: acquire and release pass the closure, and the work of dependencies and earlier
        // batches, from thread to thread. It is also the write of a watcher's handshake.
        let mut new = None;
        let _ = self.state.fetch_update(SeqCst, Acquire, |old| {
            new = change(State(old));
            new.map(|state| state.0)
        });
        new
    }

    /// Sets `flags` on `key`'s job. Returns its state, unless it has finished.
    fn flag(&self, key: Key, flags: Flags) -> Option<State> {
        self.update(|state| (state.generation() == key.generation()).then(|| state.with(flags)))
    }

    /// Shows a job that can start at once. The slot is the caller's until then (rule 1).
    #[inline(always)]
    pub(crate) fn publish_ready(&self, job: State) {
        self.publish(job.with_phase(Phase::Ready));
    }

    /// The same for a job that starts once `edges` have been released.
    #[inline(always)]
    pub(crate) fn publish_waiting(&self, job: State, edges: u64) {
        self.publish(job.with_phase(Phase::Waiting).with_count(edges));
    }

    /// The same for a job that is never queued.
    pub(crate) fn publish_held(&self, job: State, held: Held) {
        self.publish(job.with_phase(match held {
            Held::Signal => Phase::Unset,
            Held::Running => Phase::Running,
        }));
    }

    /// Empties the slot of a finished job, which is its finisher's.
    #[inline(always)]
    pub(super) fn free(&self, generation: u32, is_counted: bool) {
        self.publish(State::free(generation).with(Flags::COUNTED.when(is_counted)));
    }

    /// Releases `edges` of a waiting job, and poisons it if their job `failed`.
    ///
    /// If they are the last, `prepare` is called first, since afterwards the job may be gone. No
    /// other releaser can be here by then; only an `abandon` that wins a race can undo that.
    #[inline(always)]
    pub(crate) fn release_edges(
        &self,
        edges: u64,
        failed: bool,
        prepare: impl Fn(State),
    ) -> Released {
        let mut is_prepared = false;
        let state = self.update(
            #[inline(always)]
            |state| {
                let state = state
                    .with(Flags::POISONED.when(failed))
                    .with_count(state.count() - edges);
                if state.count() > 0 {
                    return Some(state);
                }
                if !std::mem::replace(&mut is_prepared, true) {
                    prepare(state);
                }
                Some(match state.has(Flags::BODILESS) {
                    true => state.with_phase(Phase::Running),
                    false => state.with_phase(Phase::Ready),
                })
            },
        );
        match state.filter(|state| !state.is(Phase::Waiting)) {
            None => Released::StillWaiting,
            Some(state) if state.has(Flags::BODILESS) => Released::Bodiless(state),
            Some(state) => Released::Ready(state),
        }
    }

    /// Takes the closure of `key`'s job for the caller to drop, if it is still waiting (rule 4). It
    /// adds an edge, so that the job cannot finish before the caller releases that.
    #[must_use]
    pub(crate) fn abandon(&self, key: Key) -> Option<State> {
        self.update(|state| {
            let has_closure = state.generation() == key.generation()
                && state.is(Phase::Waiting)
                && !state.has(Flags::BODILESS);
            has_closure.then(|| state.with(Flags::BODILESS).with_count(state.count() + 1))
        })
    }

    /// Returns whether the signal `key` was unset, and so is the caller's to finish.
    #[must_use]
    pub(crate) fn claim_signal(&self, key: Key) -> bool {
        let is_unset = |state: State| {
            state.generation() == key.generation()
                && state.is(Phase::Unset)
                && state.has(Flags::BODILESS)
        };
        self.update(|state| is_unset(state).then(|| state.with_phase(Phase::Running)))
            .is_some()
    }

    /// Ends a poll of a future that is not ready. The caller holds the claim.
    pub(crate) fn suspend(&self) -> Suspended {
        let sleeps = |state: State| state.count() & 1 == 0 && !state.has(Flags::CANCELLED);
        self.update(|state| sleeps(state).then(|| state.with_phase(Phase::Unset)))
            .map_or(Suspended::Woken, Suspended::Asleep)
    }

    /// Wakes the future `key`. Returns whether it was asleep, and so is the caller's to make ready.
    #[must_use]
    pub(crate) fn wake(&self, key: Key) -> bool {
        let mut was_asleep = false;
        // It writes in every phase, so that the next poll sees what the waker did.
        let woken = self.update(|state| {
            let is_future = state.has(Flags::FUTURE) && !state.has(Flags::BODILESS);
            was_asleep = state.is(Phase::Unset);
            (state.generation() == key.generation() && is_future).then(|| {
                match was_asleep || state.is(Phase::Running) {
                    true => state
                        .with_phase(Phase::Running)
                        .with_count(state.count() | 1),
                    false => state,
                }
            })
        });
        woken.is_some() && was_asleep
    }

    /// Gives up a future that `suspend` or `wake` left with the caller, who must then queue it.
    pub(crate) fn ready_again(&self) -> State {
        self.update(|state| Some(state.repeated()))
            .expect("it never declines")
    }

    /// Cancels `key`'s job if it is mail, and leaves it for any thread to get rid of.
    pub(crate) fn turn_away(&self, key: Key) -> Option<State> {
        self.update(|state| {
            (state.generation() == key.generation() && state.route() == Route::Mail)
                .then(|| state.with(Flags::CANCELLED).with_route(Route::Shared))
        })
    }

    /// Asks that `key`'s job be skipped. Returns false if it has finished, or is a fork: `join`
    /// reads its half's result unchecked, so that must run whatever handle names it.
    #[must_use]
    pub(crate) fn cancel(&self, key: Key) -> bool {
        self.update(|state| {
            (state.generation() == key.generation() && !state.has(Flags::FORK))
                .then(|| state.with(Flags::CANCELLED))
        })
        .is_some()
    }

    /// Asks that `sleeper` be roused when `key`'s job becomes ready or forks.
    pub(crate) fn watch(&self, key: Key, sleeper: u32) {
        self.work_watchers.add(sleeper);
        self.flag(key, Flags::WATCHED);
    }

    /// Notes that a thread which may not run `key`'s job needs it. Returns false if it has finished.
    #[must_use]
    pub(crate) fn strand(&self, key: Key) -> bool {
        self.flag(key, Flags::STRANDED).is_some()
    }

    /// Claims one item of a ready job that `wanted` accepts (rules 2 and 3).
    #[inline(always)]
    pub(crate) fn claim(&self, wanted: impl Fn(State) -> bool) -> Option<State> {
        self.update(|state| {
            if !state.is(Phase::Ready) || !wanted(state) {
                None
            } else if state.has(Flags::PARALLEL) {
                Some(state.with_count(state.count() + 1))
            } else {
                Some(state.with_phase(Phase::Running))
            }
        })
    }

    /// Claims a job that `entry` names, if it is ready, has `priority`, and needs nothing special.
    #[inline(always)]
    pub(crate) fn claim_ordinary(&self, entry: Entry, priority: Priority) -> Option<State> {
        let state = self.state();
        let claimed = state.claimed_if_ordinary(entry.short_generation(), priority)?;
        // Acquire: the job's closure and the work of its dependencies were published before it
        // became ready. SeqCst is for watchers, as in `update`.
        let exchange = self
            .state
            .compare_exchange(state.0, claimed.0, SeqCst, Relaxed);
        exchange.is_ok().then_some(claimed)
    }

    /// Lets no more batches start. The caller holds a claim.
    pub(crate) fn close(&self) {
        self.update(|state| Some(state.with_phase(Phase::Running)));
    }

    /// Gives up a claim on a parallel job. Returns whether the job is now the caller's to finish.
    #[must_use]
    pub(crate) fn leave(&self) -> bool {
        // AcqRel: the last to leave sees what every batch did.
        let before = State(self.state.fetch_sub(1, AcqRel));
        before.count() == 1 && before.is(Phase::Running)
    }
}
