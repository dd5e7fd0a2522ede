//! The pool that the calling thread is in.

use framewise::Spawner;

use crate::host::Host;
use crate::pool::{self, Context, Pool, with_member};

/// Puts rayon's work on the seats of `jobs`, and in its trace.
///
/// Call it once, on the frame thread, before anything uses rayon. The global pool then has a thread
/// index for each worker and one for this thread. A later call moves new work to another scheduler.
/// The scheduler may be dropped at any time; callers then do their own work.
pub fn use_framewise(jobs: &Spawner) {
    Host::set_engine(jobs);
    pool::forget_implicit_global();
}

/// The size of the pool that this thread is in, or else of the global one.
#[inline]
pub fn current_num_threads() -> usize {
    Context::with_pool(Pool::size)
}

/// This thread's index in the pool that it is in, below [`current_num_threads`].
///
/// A thread has one index in a pool for life, and no other thread has it while this one is in any
/// of the pool's closures. It is `None` outside them.
#[inline]
pub fn current_thread_index() -> Option<usize> {
    Context::with_place(|place| Some(place?.1))
}

/// Whether this thread has forked tasks that have not started. `None` outside a pool.
pub fn current_thread_has_pending_tasks() -> Option<bool> {
    Context::with_place(|place| place.map(|(pool, index)| pool.has_local(index)))
}

/// What came of [`yield_now`] or [`yield_local`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// A task was run.
    Executed,
    /// None was found.
    Idle,
}

/// Runs one of the pool's tasks, if it has any. `None` outside a pool.
pub fn yield_now() -> Option<Yield> {
    run_one(true)
}

/// Runs one of this thread's own tasks, if it has any. `None` outside a pool.
pub fn yield_local() -> Option<Yield> {
    run_one(false)
}

fn run_one(steal: bool) -> Option<Yield> {
    let ran = Context::with_place(|place| {
        with_member(|member| Some(pool::yield_once(member.hold(place?.0)?.held, steal)))
    });
    ran.map(|ran| if ran { Yield::Executed } else { Yield::Idle })
}
