//! Finding all that a wait is waiting for: what it may run (W2), and whether it can ever end (W6).

use crate::context::{Cx, SearchLists};
use crate::dispatch::{self, Item};
use crate::jobs::group::Scheduling;
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::{Flags, Phase, State, Tier};
use crate::pool::background::BackgroundAwaited;
use crate::pool::obligations::Target;
use crate::pool::sleepers::Interest;
use crate::sync::handshake;

/// Which of a running job's obligations a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Follow {
    /// What it forks. A waiter may run all that it finds.
    Forks,
    /// Also what it is asleep waiting for. This finds deadlocks.
    Waits,
}

/// The unfinished jobs that a target needs.
pub(crate) struct Needs<'a> {
    cx: Cx<'a>,
    /// `jobs` has prerequisites before what depends on them, so that one pass runs all that it can.
    /// `path` is the search in progress: each job, and whether its prerequisites have been pushed.
    lists: SearchLists,
    /// In the pass over `jobs`: the next to look at, and the number kept before it.
    cursor: usize,
    kept: usize,
    /// The scope whose opener is the searcher.
    own_scope: Option<Key>,
    /// Whether the target needs a job on the searcher's own stack.
    pub(super) is_stuck: bool,
}

impl Drop for Needs<'_> {
    fn drop(&mut self) {
        self.cx
            .local
            .search_lists
            .give_back(std::mem::take(&mut self.lists));
    }
}

impl<'a> Needs<'a> {
    /// Finds `target` and its prerequisites. A scope is searched only by the thread that opened it.
    pub(super) fn of(cx: Cx<'a>, target: Target) -> Self {
        let own_scope = match target {
            Target::Scope(key) => Some(key),
            Target::Job(_) => None,
        };
        let mut needs = Self {
            cx,
            lists: cx.local.search_lists.take(),
            cursor: 0,
            kept: 0,
            own_scope,
            is_stuck: false,
        };
        needs.add(target);
        needs
    }

    /// Finds all that `target` cannot finish without.
    pub(super) fn all_of(cx: Cx<'a>, target: Target) -> Self {
        let mut needs = Self::of(cx, target);
        needs.discover(Follow::Waits);
        needs
    }

    pub(super) fn has_seen(&self, target: Target) -> bool {
        self.lists.seen.contains(&target)
    }

    pub(super) fn add(&mut self, target: Target) {
        match target {
            Target::Job(key) => self.add_job(key),
            Target::Scope(key) => {
                if self.lists.seen.insert(target) {
                    self.lists.scopes.push(key);
                    self.add_members(key);
                }
            }
        }
    }

    fn add_members(&mut self, scope: Key) {
        let cx = self.cx;
        let who = if self.own_scope == Some(scope) {
            Scheduling::Opener
        } else {
            Scheduling::Guest
        };
        cx.core
            .groups
            .get(scope.index())
            .visit(scope, &cx.core.slots, who, |job| self.add_job(job));
    }

    fn add_job(&mut self, root: Key) {
        let cx = self.cx;
        self.lists.path.push((root, false));
        while let Some((key, expanded)) = self.lists.path.pop() {
            if expanded {
                self.lists.jobs.push(key);
                continue;
            }
            let state = cx
                .core
                .slots
                .state_of(key)
                .filter(|_| !cx.core.slots.has_finished(key));
            let Some(state) = state.filter(|_| self.lists.seen.insert(Target::Job(key))) else {
                continue;
            };
            if state.has(Flags::FUTURE) {
                self.lists.futures.push(key);
            }
            if state.is(Phase::Waiting) {
                self.lists.path.push((key, true));
                self.lists.path.extend(
                    cx.core
                        .slots
                        .prerequisites(key)
                        .map(|before| (before, false)),
                );
            } else if (state.is(Phase::Running) || state.has(Flags::PARALLEL))
                && cx.is_on_stack(key)
            {
                self.is_stuck = true;
            } else {
                self.lists.jobs.push(key);
            }
        }
    }

    /// Adds the jobs that the futures from `first` on are awaiting, and those of the futures among them.
    fn add_awaited(&mut self, first: usize) {
        let (core, mut at) = (self.cx.core, first);
        while let Some(&future) = self.lists.futures.get(at) {
            let slot = core.slots.get(future.index());
            if let Some(state) = slot.state_of(future) {
                (core.awaits).needs_of(slot.awaiter(future, state), &mut self.lists.awaited);
            }
            while let Some(job) = self.lists.awaited.pop() {
                self.add_job(job);
            }
            at += 1;
        }
    }

    /// Adds what has been forked, awaited, or scheduled in a scope, since the last look. Returns whether
    /// there was anything.
    pub(super) fn discover(&mut self, follow: Follow) -> bool {
        let cx = self.cx;
        self.end_pass();
        self.forget_finished();
        let before = self.lists.seen.len();
        for at in 0..self.lists.scopes.len() {
            self.add_members(self.lists.scopes[at]);
        }
        let mut futures = 0;
        loop {
            self.add_awaited(futures);
            futures = self.lists.futures.len();
            let known = self.lists.seen.len();
            // A signal has no obligations, so a crowd that waits for one need not read each other's.
            if !self.is_stuck && self.unfinished().all(|(_, state)| state.is(Phase::Unset)) {
                return known > before;
            }
            for thread in cx
                .core
                .pool
                .thread_indices()
                .filter(|&thread| thread != cx.local.index)
            {
                for obligation in cx.core.pool.obligations_of(thread) {
                    if (obligation.forked || follow == Follow::Waits)
                        && self.lists.seen.contains(&Target::Job(obligation.job))
                    {
                        self.add(obligation.target);
                    }
                }
            }
            if self.lists.seen.len() == known {
                return known > before;
            }
        }
    }

    /// [`discover`](Self::discover) for a waiter that is spinning. That reads every thread's
    /// obligations and every scope's list, whose writers then lose their cache lines. So the waiter
    /// watches what can fork, as a sleeper would, and looks only when it has been told to.
    pub(super) fn discover_if_told(&mut self) -> bool {
        let (core, me) = (self.cx.core, self.cx.local.index);
        let mut is_told = false;
        for (key, state) in self.unfinished() {
            let slot = core.slots.get(key.index());
            let has_begun =
                state.is(Phase::Running) || (state.is(Phase::Ready) && state.count() > 0);
            if has_begun && !(state.has(Flags::WATCHED) && slot.work_watchers.has(me)) {
                slot.watch(key, me);
                is_told = true;
            }
        }
        for scope in &self.lists.scopes {
            let watchers = core.groups.get(scope.index()).work_watchers();
            if !watchers.has(me) {
                watchers.add(me);
                is_told = true;
            }
        }
        is_told && self.discover(Follow::Forks)
    }

    /// Keeps a long wait's memory in proportion to what is unfinished.
    fn forget_finished(&mut self) {
        let cx = self.cx;
        let is_open = |scope: Key| cx.core.groups.get(scope.index()).is_open(scope);
        self.lists.scopes.retain(|&scope| is_open(scope));
        (self.lists.futures).retain(|&future| !cx.core.slots.has_finished(future));
        if self.lists.seen.len() > 2 * self.lists.jobs.len() + SearchLists::ROOM / 4 {
            self.lists.seen.retain(|&target| match target {
                Target::Job(key) => !cx.core.slots.has_finished(key),
                Target::Scope(key) => is_open(key),
            });
        }
    }

    fn end_pass(&mut self) {
        self.lists.jobs.drain(self.kept..self.cursor);
        (self.cursor, self.kept) = (0, 0);
    }

    /// Claims an item that is `wanted`. It goes on from where it last stopped, so that jobs that
    /// are not ready are passed once for each round, not once for each item.
    pub(super) fn claim(&mut self, wanted: impl Fn(State) -> bool) -> Option<Item> {
        let cx = self.cx;
        let rounds = if self.cursor == 0 { 1 } else { 2 };
        for _ in 0..rounds {
            while let Some(&key) = self.lists.jobs.get(self.cursor) {
                let item = dispatch::claim_job(cx, key, &wanted);
                // A future gets one poll a round, since it may be yielding to one of the others.
                if item
                    .as_ref()
                    .is_some_and(|item| !item.state.has(Flags::FUTURE))
                {
                    return item;
                }
                if !cx.core.slots.has_finished(key) {
                    self.lists.jobs[self.kept] = key;
                    self.kept += 1;
                }
                self.cursor += 1;
                if item.is_some() {
                    return item;
                }
            }
            self.end_pass();
        }
        None
    }

    /// The jobs that have not finished, with their states.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = (Key, State)> {
        let cx = self.cx;
        let listed = self.lists.jobs[..self.kept]
            .iter()
            .chain(&self.lists.jobs[self.cursor..]);
        listed.filter_map(move |&key| Some((key, cx.core.slots.state_of(key)?)))
    }

    pub(super) fn any_ready(&self, wanted: impl Fn(State) -> bool) -> bool {
        self.unfinished()
            .any(|(_, state)| state.is(Phase::Ready) && wanted(state))
    }

    /// Asks to be roused when a `wanted` job becomes ready, a job forks, or a scope gets a job.
    pub(super) fn watch(&self, wanted: impl Fn(State) -> bool) {
        let cx = self.cx;
        for (key, state) in self.unfinished() {
            if wanted(state) || !state.is(Phase::Waiting) {
                cx.core.slots.get(key.index()).watch(key, cx.local.index);
            }
        }
        for scope in &self.lists.scopes {
            cx.core
                .groups
                .get(scope.index())
                .work_watchers()
                .add(cx.local.index);
        }
    }

    /// For a waiter that runs nothing: only marks its signals as waited for, which a shutdown asks.
    pub(super) fn watch_signals(&self) {
        let cx = self.cx;
        for (key, _) in self
            .unfinished()
            .filter(|(_, state)| state.is(Phase::Unset))
        {
            cx.core.slots.get(key.index()).watch(key, cx.local.index);
        }
    }

    /// Marks the ready jobs that this thread may not run, and tells the workers that are waiting.
    pub(super) fn strand(&self) {
        let cx = self.cx;
        let strand = |&(key, state): &(Key, State)| {
            state.is(Phase::Ready)
                && !cx.may_run(state)
                && state.route() != Route::Mail
                && cx.core.slots.get(key.index()).strand(key)
        };
        if self.unfinished().filter(strand).count() > 0 {
            handshake();
            cx.core.pool.rouse_all(Interest::Stranded);
        }
    }

    /// While someone waits for background work, ordinary workers join the idle ones on it (G4).
    pub(super) fn await_background(&self) -> Option<BackgroundAwaited<'a>> {
        let pool = &self.cx.core.pool;
        let is_needed = || {
            self.unfinished()
                .any(|(_, state)| state.tier() == Tier::Background)
        };
        (pool.limits().idle_workers > 0 && is_needed()).then(|| pool.await_background())
    }
}

/// Asks to be roused when `target` is reached.
pub(super) fn watch_end(cx: Cx<'_>, target: Target) {
    match target {
        Target::Job(key) => {
            let slot = cx.core.slots.get(key.index());
            slot.end_watchers.add(cx.local.index);
            slot.successors.set_awaited(key);
        }
        Target::Scope(key) => cx
            .core
            .groups
            .get(key.index())
            .end_watchers()
            .add(cx.local.index),
    }
}

/// Whether `job` cannot finish before one of the jobs on this thread's stack has.
#[cfg(feature = "futures")]
pub(crate) fn needs_own_stack(cx: Cx<'_>, job: Key) -> bool {
    Needs::all_of(cx, Target::Job(job)).is_stuck
}
