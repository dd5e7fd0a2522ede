//! A pool other than the global one.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, ptr};

use super::broadcast::{BroadcastContext, broadcast_in, spawn_broadcast_in};
use super::inside;
use super::join::join_from;
use super::scope::{AnyScope, Scope, ScopeFifo};
use super::spawn::Order;
use crate::Yield;
use crate::names::Source;
use crate::pool::{Context, Pool};

/// A limit on how many threads run some work at once, with thread indices of its own.
///
/// It shares the scheduler's seats unless it was [built](crate::ThreadPoolBuilder) to have threads of
/// its own. What was spawned in it still runs after it is dropped.
pub struct ThreadPool {
    pub(super) pool: Arc<Pool>,
}

impl ThreadPool {
    /// Builds a pool.
    #[deprecated(note = "Use `ThreadPoolBuilder::build`")]
    #[allow(deprecated)]
    pub fn new(configuration: crate::Configuration) -> Result<ThreadPool, Box<dyn Error>> {
        configuration.build()
    }

    /// Calls `op` in this pool, so that the rayon work inside it stays there.
    #[track_caller]
    pub fn install<OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce() -> R + Send,
        R: Send,
    {
        inside(&self.pool, Source::of::<OP>(), |_| op())
    }

    /// [`broadcast`](crate::broadcast) in this pool.
    #[track_caller]
    pub fn broadcast<OP, R>(&self, op: OP) -> Vec<R>
    where
        OP: Fn(BroadcastContext<'_>) -> R + Sync,
        R: Send,
    {
        broadcast_in(&self.pool, Source::of::<OP>(), &op)
    }

    /// How many threads can be in it at once.
    #[inline]
    pub fn current_num_threads(&self) -> usize {
        self.pool.size()
    }

    /// [`current_thread_index`](crate::current_thread_index), if the thread is in this pool.
    #[inline]
    pub fn current_thread_index(&self) -> Option<usize> {
        self.if_inside(crate::current_thread_index)
    }

    /// [`current_thread_has_pending_tasks`](crate::current_thread_has_pending_tasks), if the thread
    /// is in this pool.
    pub fn current_thread_has_pending_tasks(&self) -> Option<bool> {
        self.if_inside(crate::current_thread_has_pending_tasks)
    }

    /// [`join`](crate::join) in this pool.
    #[track_caller]
    pub fn join<A, B, RA, RB>(&self, oper_a: A, oper_b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        let source = Source::of::<(B, A)>();
        inside(&self.pool, source, |_| {
            join_from(source, |_| oper_a(), |_| oper_b())
        })
    }

    /// [`scope`](crate::scope) in this pool.
    #[track_caller]
    pub fn scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R + Send,
        R: Send,
    {
        inside(&self.pool, Source::of::<OP>(), |_| self.in_place_scope(op))
    }

    /// [`scope_fifo`](crate::scope_fifo) in this pool.
    #[track_caller]
    pub fn scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R + Send,
        R: Send,
    {
        inside(&self.pool, Source::of::<OP>(), |_| {
            self.in_place_scope_fifo(op)
        })
    }

    /// [`in_place_scope`](crate::in_place_scope), with its tasks in this pool.
    pub fn in_place_scope<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&Scope<'scope>) -> R,
    {
        Scope::open(&self.pool, op)
    }

    /// [`in_place_scope_fifo`](crate::in_place_scope_fifo), with its tasks in this pool.
    pub fn in_place_scope_fifo<'scope, OP, R>(&self, op: OP) -> R
    where
        OP: FnOnce(&ScopeFifo<'scope>) -> R,
    {
        ScopeFifo::open(&self.pool, op)
    }

    /// [`spawn`](crate::spawn) in this pool.
    #[track_caller]
    pub fn spawn<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        Order::NewestFirst.spawn(&self.pool, Source::of::<OP>(), op);
    }

    /// [`spawn_fifo`](crate::spawn_fifo) in this pool.
    #[track_caller]
    pub fn spawn_fifo<OP>(&self, op: OP)
    where
        OP: FnOnce() + Send + 'static,
    {
        Order::AsSpawned.spawn(&self.pool, Source::of::<OP>(), op);
    }

    /// [`spawn_broadcast`](crate::spawn_broadcast) in this pool.
    #[track_caller]
    pub fn spawn_broadcast<OP>(&self, op: OP)
    where
        OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
    {
        spawn_broadcast_in(&self.pool, Source::of::<OP>(), op);
    }

    /// [`yield_now`](crate::yield_now), if the thread is in this pool.
    pub fn yield_now(&self) -> Option<Yield> {
        self.if_inside(crate::yield_now)
    }

    /// [`yield_local`](crate::yield_local), if the thread is in this pool.
    pub fn yield_local(&self) -> Option<Yield> {
        self.if_inside(crate::yield_local)
    }

    fn if_inside<R>(&self, f: impl FnOnce() -> Option<R>) -> Option<R> {
        let is_inside = Context::with_place(|at| at.is_some_and(|at| ptr::eq(at.0, &*self.pool)));
        is_inside.then(f)?
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.pool.remove_user();
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPool")
            .field("num_threads", &self.pool.size())
            .finish_non_exhaustive()
    }
}
