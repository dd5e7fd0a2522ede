//! Finding all that a wait is waiting for (W2, W6).

use std::cell::RefCell;
use std::collections::HashSet;
use std::ops::{Deref, DerefMut};

use rustc_hash::FxBuildHasher;

use super::Cx;
use super::run::Item;
use crate::jobs::group::Scheduling;
use crate::jobs::key::Key;
use crate::jobs::state::{Flags, Phase, State};
use crate::pool::obligations::Target;

/// What each list has room for from the start, so that ordinary waits never allocate.
const INITIAL_ROOM: usize = if cfg!(loom) { 0 } else { 256 };

/// Which of a running job's obligations a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Follow {
    /// What it forks. A waiter may run all that it finds.
    Forks,
    /// Also what it is asleep waiting for. This finds deadlocks.
    Waits,
}

/// The unfinished jobs that a target needs.
pub(super) struct Needs {
    /// Prerequisites before what depends on them, so that one pass runs all that it can.
    jobs: Vec<Key>,
    scopes: Vec<Key>,
    seen: HashSet<Target, FxBuildHasher>,
    /// The search in progress: each job, and whether its prerequisites have been pushed.
    path: Vec<(Key, bool)>,
    /// In the pass over `jobs`: the next to look at, and the number kept before it.
    cursor: usize,
    kept: usize,
    /// The scope whose opener is the searcher.
    own_scope: Option<Key>,
    /// Whether the target needs a job on the searcher's own stack.
    pub(super) is_stuck: bool,
}

impl Needs {
    fn new() -> Self {
        Self {
            jobs: Vec::with_capacity(INITIAL_ROOM),
            scopes: Vec::with_capacity(INITIAL_ROOM / 8),
            seen: HashSet::with_capacity_and_hasher(INITIAL_ROOM, FxBuildHasher),
            path: Vec::with_capacity(INITIAL_ROOM),
            cursor: 0,
            kept: 0,
            own_scope: None,
            is_stuck: false,
        }
    }

    fn clear(&mut self) {
        self.jobs.clear();
        self.scopes.clear();
        self.seen.clear();
        (self.cursor, self.kept, self.is_stuck) = (0, 0, false);
    }

    fn add(&mut self, cx: Cx<'_>, target: Target) {
        match target {
            Target::Job(key) => self.add_job(cx, key),
            Target::Scope(key) => {
                if self.seen.insert(target) {
                    self.scopes.push(key);
                    self.add_members(cx, key);
                }
            }
        }
    }

    fn add_members(&mut self, cx: Cx<'_>, scope: Key) {
        let who = if self.own_scope == Some(scope) {
            Scheduling::Opener
        } else {
            Scheduling::Guest
        };
        cx.core
            .groups
            .get(scope.index())
            .visit(scope, &cx.core.slots, who, |job| self.add_job(cx, job));
    }

    fn add_job(&mut self, cx: Cx<'_>, root: Key) {
        self.path.push((root, false));
        while let Some((key, expanded)) = self.path.pop() {
            if expanded {
                self.jobs.push(key);
                continue;
            }
            let state = cx
                .core
                .slots
                .state_of(key)
                .filter(|_| !cx.core.slots.has_finished(key));
            let Some(state) = state.filter(|_| self.seen.insert(Target::Job(key))) else {
                continue;
            };
            if state.is(Phase::Waiting) {
                self.path.push((key, true));
                self.path
                    .extend(cx.core.prerequisites(key).map(|before| (before, false)));
            } else if (state.is(Phase::Running) || state.has(Flags::PARALLEL))
                && cx.is_on_stack(key)
            {
                self.is_stuck = true;
            } else {
                self.jobs.push(key);
            }
        }
    }

    /// Adds what has been forked, or scheduled in a scope, since the last look. Returns whether
    /// there was anything.
    pub(super) fn discover(&mut self, cx: Cx<'_>, follow: Follow) -> bool {
        self.end_pass();
        self.forget_finished(cx);
        let before = self.seen.len();
        for at in 0..self.scopes.len() {
            self.add_members(cx, self.scopes[at]);
        }
        loop {
            let known = self.seen.len();
            for thread in cx
                .core
                .sleepers
                .indices()
                .filter(|&thread| thread != cx.local.index)
            {
                for obligation in cx.core.sleepers.record(thread).obligations.iter() {
                    if (obligation.forked || follow == Follow::Waits)
                        && self.seen.contains(&Target::Job(obligation.job))
                    {
                        self.add(cx, obligation.target);
                    }
                }
            }
            if self.seen.len() == known {
                return known > before;
            }
        }
    }

    /// Keeps a long wait's memory in proportion to what is unfinished.
    fn forget_finished(&mut self, cx: Cx<'_>) {
        let is_open = |scope: Key| cx.core.groups.get(scope.index()).is_open(scope);
        self.scopes.retain(|&scope| is_open(scope));
        if self.seen.len() > 2 * self.jobs.len() + INITIAL_ROOM / 4 {
            self.seen.retain(|&target| match target {
                Target::Job(key) => !cx.core.slots.has_finished(key),
                Target::Scope(key) => is_open(key),
            });
        }
    }

    fn end_pass(&mut self) {
        self.jobs.drain(self.kept..self.cursor);
        (self.cursor, self.kept) = (0, 0);
    }

    /// Claims an item that is `wanted`. It goes on from where it last stopped, so that jobs that
    /// are not ready are passed once for each round, not once for each item.
    pub(super) fn claim(&mut self, cx: Cx<'_>, wanted: impl Fn(State) -> bool) -> Option<Item> {
        let rounds = if self.cursor == 0 { 1 } else { 2 };
        for _ in 0..rounds {
            while let Some(&key) = self.jobs.get(self.cursor) {
                if let Some(item) = cx.claim_job(key, &wanted) {
                    return Some(item);
                }
                if !cx.core.slots.has_finished(key) {
                    self.jobs[self.kept] = key;
                    self.kept += 1;
                }
                self.cursor += 1;
            }
            self.end_pass();
        }
        None
    }

    /// The jobs that have not finished, with their states.
    pub(super) fn unfinished<'n>(&'n self, cx: Cx<'n>) -> impl Iterator<Item = (Key, State)> {
        let listed = self.jobs[..self.kept]
            .iter()
            .chain(&self.jobs[self.cursor..]);
        listed.filter_map(move |&key| Some((key, cx.core.slots.state_of(key)?)))
    }

    pub(super) fn any_ready(&self, cx: Cx<'_>, wanted: impl Fn(State) -> bool) -> bool {
        self.unfinished(cx)
            .any(|(_, state)| state.is(Phase::Ready) && wanted(state))
    }

    /// Asks to be roused when a `wanted` job becomes ready, a job forks, or a scope gets a job.
    pub(super) fn watch(&self, cx: Cx<'_>, wanted: impl Fn(State) -> bool) {
        for (key, state) in self.unfinished(cx) {
            if wanted(state) || !state.is(Phase::Waiting) {
                let slot = cx.core.slots.get(key.index());
                slot.work_watchers.add(cx.local.index);
                slot.flag(key, Flags::WATCHED);
            }
        }
        for scope in &self.scopes {
            cx.core
                .groups
                .get(scope.index())
                .work_watchers()
                .add(cx.local.index);
        }
    }
}

/// A thread's spare searches. Waits nest, so it may need several.
pub(super) struct NeedsPool(RefCell<Vec<Needs>>);

impl NeedsPool {
    pub(super) fn new() -> Self {
        Self(RefCell::new(
            (0..if cfg!(loom) { 0 } else { 4 })
                .map(|_| Needs::new())
                .collect(),
        ))
    }
}

/// A search that returns to its pool when dropped.
pub(super) struct Search<'a> {
    needs: Option<Needs>,
    pool: &'a NeedsPool,
}

impl Deref for Search<'_> {
    type Target = Needs;

    fn deref(&self) -> &Needs {
        self.needs.as_ref().expect("present until dropped")
    }
}

impl DerefMut for Search<'_> {
    fn deref_mut(&mut self) -> &mut Needs {
        self.needs.as_mut().expect("present until dropped")
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.clear();
        self.pool.0.borrow_mut().extend(self.needs.take());
    }
}

impl<'a> Cx<'a> {
    /// Finds `target` and its prerequisites. A scope is searched only by the thread that opened it.
    pub(super) fn search(self, target: Target) -> Search<'a> {
        let pool = &self.local.needs;
        let mut needs = pool.0.borrow_mut().pop().unwrap_or_else(Needs::new);
        needs.own_scope = match target {
            Target::Scope(key) => Some(key),
            Target::Job(_) => None,
        };
        needs.add(self, target);
        Search {
            needs: Some(needs),
            pool,
        }
    }

    /// Finds all that `target` cannot finish without.
    pub(super) fn search_deeply(self, target: Target) -> Search<'a> {
        let mut search = self.search(target);
        search.discover(self, Follow::Waits);
        search
    }
}
