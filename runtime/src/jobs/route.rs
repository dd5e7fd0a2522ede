//! Which queue a ready job goes to, and who may run it. Nothing else decides either.

use super::state::Tier;

/// Where a job goes once it is ready. It is chosen when the job is scheduled, in two bits of its
/// state, and changes only for mail that is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// To the seat that made it ready, where its data is still in cache, if there is room.
    Near,
    /// To the shared queue, whoever makes it ready.
    Shared,
    /// To a queue that outside threads never look at, because the job may block (T8).
    Workers,
    /// To the mailbox that it is bound to. Only that mailbox's owner may run it (M1).
    Mail,
}

/// The queues that belong to no seat. Each priority has one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SharedQueue {
    Open,
    WorkersOnly,
}

/// A thread, as far as it matters to what it may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Runner {
    /// A worker or a stand-in; or an outside thread, once there are no workers to leave jobs to.
    Any,
    /// A thread of the engine's own, which must not be caught in somebody's I/O (T8).
    Outside,
    /// An idle worker, which the OS may pause for longer than a frame can wait (G4).
    Idle,
}

impl Route {
    /// The bits of which any marks a route that some takers of a frame queue may not run.
    pub(super) const RESTRICTED: u64 = Route::Workers as u64;

    /// The route for a job's options.
    #[inline(always)]
    pub(crate) fn choose(may_block: bool, prefers_shared: bool, has_workers: bool) -> Self {
        if may_block && has_workers {
            Route::Workers
        } else if prefers_shared {
            Route::Shared
        } else {
            Route::Near
        }
    }

    #[inline(always)]
    pub(super) fn from_bits(bits: u64) -> Self {
        match bits & 3 {
            0 => Route::Near,
            1 => Route::Shared,
            2 => Route::Workers,
            _ => Route::Mail,
        }
    }

    /// Whether the job may wait with a seat: on its deque, or at its thread's hand.
    #[inline(always)]
    pub(crate) fn may_stay_near(self) -> bool {
        self == Route::Near
    }

    /// Where a job that is not mail waits when it is not with a seat.
    #[inline(always)]
    pub(crate) fn shared_queue(self) -> SharedQueue {
        match self {
            Route::Near | Route::Shared => SharedQueue::Open,
            Route::Workers | Route::Mail => SharedQueue::WorkersOnly,
        }
    }
}

impl Runner {
    /// Whether it takes from `queue` at all.
    #[inline(always)]
    pub(crate) fn visits(self, queue: SharedQueue) -> bool {
        queue == SharedQueue::Open || self != Runner::Outside
    }

    /// Mail goes by its owner, and not by the kind of thread.
    #[inline(always)]
    pub(crate) fn may_run(self, route: Route, tier: Tier) -> bool {
        route != Route::Mail
            && self.visits(route.shared_queue())
            && (self != Runner::Idle || tier == Tier::Background)
    }
}
