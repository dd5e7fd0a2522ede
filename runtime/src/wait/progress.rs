//! Telling slow work from work that nobody is doing, at a cost that does not grow with the work.
//!
//! While the background tier gets through any items, a job's turn is sure to come. So its graph is
//! looked at only once the whole tier has stood still for long, and what is found there is shared.

use framewise_trace::format::{SpanKind, WaitCall};
use rustc_hash::FxHashSet;

use super::needs::{Follow, Needs};
use super::target::describe_wait;
use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::Runner;
use crate::jobs::state::{Flags, Phase, Tier};
use crate::pool::obligations::Target;
use crate::pool::ready::Hints;
use crate::{dispatch, graph};

/// The most items that one poll runs for a future, which may yield for ever.
const MOST_ITEMS_FOR_A_FUTURE: usize = 1024;

/// How long one job's work has stood still.
pub(crate) struct Standstill {
    /// The background items that had been run by the last poll.
    items: u64,
    polls: u32,
    /// The job that last kept the poller from finishing the work.
    obstacle: Option<Key>,
}

impl Standstill {
    pub(crate) fn new(cx: Cx<'_>) -> Self {
        Self {
            items: cx.core.pool.background_items_run(),
            polls: 0,
            obstacle: None,
        }
    }

    /// Counts a poll. Returns whether `key`'s job has stood still for `patience` of them, and this
    /// thread could finish it without waiting for anything.
    pub(crate) fn poll(&mut self, cx: Cx<'_>, key: Key, patience: u32) -> bool {
        let pool = &cx.core.pool;
        let items = pool.background_items_run();
        let has_moved = std::mem::replace(&mut self.items, items) != items;
        let has_ready = || {
            pool.backlog() > 0
                || (pool.hinted(Hints::FRAME_ITEMS) != 0
                    && pool.has_ready(Tier::Frame, Runner::Any))
        };
        self.obstacle = self.obstacle.filter(|&job| is_obstacle(cx, job));
        if has_moved || self.obstacle.is_some() || !has_ready() {
            self.polls = 0;
            return false;
        }
        self.polls += 1;
        if self.polls < patience {
            return false;
        }
        self.obstacle = find_obstacle(cx, key);
        if self
            .obstacle
            .take_if(|&mut job| is_future(cx, job))
            .is_some()
        {
            self.polls = 0;
            advance(cx, key);
            return cx.core.slots.has_finished(key);
        }
        self.obstacle.is_none()
    }
}

fn is_future(cx: Cx<'_>, key: Key) -> bool {
    (cx.core.slots.state_of(key)).is_some_and(|state| state.has(Flags::FUTURE))
}

/// Runs what is ready of `key`'s job and of all that it needs. A future may come to await anything,
/// so work with one in it is never waited for.
#[cold]
fn advance(cx: Cx<'_>, key: Key) {
    let mut needs = Needs::of(cx, Target::Job(key));
    let mut next = || {
        let may_run = |state| cx.may_run(state);
        let again = |needs: &mut Needs<'_>| {
            needs
                .discover(Follow::Forks)
                .then(|| needs.claim(may_run))?
        };
        cx.try_sit()
            .then(|| needs.claim(may_run).or_else(|| again(&mut needs)))?
    };
    let (wait, _) = describe_wait(cx, Target::Job(key), WaitCall::Deferred);
    graph::offer_all_halves(cx);
    dispatch::seated(cx, || {
        let Some(first) = next() else { return };
        cx.begin_span(SpanKind::Wait(wait));
        let items = std::iter::once(first).chain(std::iter::from_fn(next));
        (items.take(MOST_ITEMS_FOR_A_FUTURE)).for_each(|item| dispatch::run_now(cx, item));
        cx.end_span(None);
    });
}

/// Whether `key`'s job is under way, is a signal or a future, or is not for this thread to run.
fn is_obstacle(cx: Cx<'_>, key: Key) -> bool {
    cx.core.slots.state_of(key).is_some_and(|state| {
        let is_untouched =
            state.is(Phase::Waiting) || (state.is(Phase::Ready) && state.count() == 0);
        state.has(Flags::FUTURE) || !(is_untouched && cx.may_run(state))
    })
}

/// An obstacle among `root` and its prerequisites. It is noted for each job on the way there, so
/// that many polled jobs which share their prerequisites search those only once.
#[cold]
fn find_obstacle(cx: Cx<'_>, root: Key) -> Option<Key> {
    let (slots, mut known) = (&cx.core.slots, cx.core.obstacles.lock());
    let mut seen = FxHashSet::default();
    // Each job to look at, with the length of the path to it.
    let (mut to_visit, mut path) = (vec![(root, 0)], Vec::new());
    let obstacle = loop {
        let (key, depth) = to_visit.pop()?;
        path.truncate(depth);
        let mut candidates = std::iter::once(key).chain(known.get(&key).copied());
        if let Some(obstacle) = candidates.find(|&job| is_obstacle(cx, job)) {
            break obstacle;
        }
        path.push(key);
        let unseen = slots.prerequisites(key).filter(|&job| seen.insert(job));
        to_visit.extend(unseen.map(|job| (job, depth + 1)));
    };
    if known.len() + path.len() > known.capacity() {
        known.retain(|_, &mut job| !slots.has_finished(job));
        let room = 2 * (known.len() + path.len());
        known.shrink_to(room);
        known.reserve(room / 2);
    }
    known.extend(path.into_iter().map(|job| (job, obstacle)));
    Some(obstacle)
}
