//! Telling slow work from work that nobody is doing, at a cost that does not grow with the work.
//!
//! While the background tier gets through any items, a job's turn is sure to come. So its graph is
//! looked at only once the whole tier has stood still for long, and what is found there is shared.

use rustc_hash::FxHashSet;

use crate::context::Cx;
use crate::jobs::key::Key;
use crate::jobs::route::Runner;
use crate::jobs::state::{Phase, Tier};
use crate::pool::ready::Hints;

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
        self.obstacle.is_none()
    }
}

/// Whether `key`'s job is under way, is a signal, or is not for this thread to run.
fn is_obstacle(cx: Cx<'_>, key: Key) -> bool {
    cx.core.slots.state_of(key).is_some_and(|state| {
        let is_untouched =
            state.is(Phase::Waiting) || (state.is(Phase::Ready) && state.count() == 0);
        !(is_untouched && cx.may_run(state))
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
