//! Running a closure once for each thread index.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;

use super::inside;
use super::scope::{AnyScope, Scope};
use super::spawn::detached;
use crate::names::Source;
use crate::pool::{Context, Pool, with_member};
use crate::task::{Call, Header, Kind};

/// What a closure of [`broadcast`] is told.
pub struct BroadcastContext<'a> {
    index: usize,
    num_threads: usize,
    on_one_thread: PhantomData<&'a *mut ()>,
}

impl BroadcastContext<'_> {
    pub(super) fn new(index: usize, num_threads: usize) -> Self {
        BroadcastContext {
            index,
            num_threads,
            on_one_thread: PhantomData,
        }
    }

    /// This thread's index in the pool.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many threads the broadcast reaches.
    #[inline]
    pub fn num_threads(&self) -> usize {
        self.num_threads
    }
}

impl fmt::Debug for BroadcastContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BroadcastContext")
            .field("index", &self.index)
            .field("num_threads", &self.num_threads)
            .finish()
    }
}

/// Calls `op` once for each index of the pool that this thread is in, or else of the global one,
/// each time on another thread. Returns the results by index.
///
/// # Panics
/// If `op` did, once all its calls have ended.
#[track_caller]
pub fn broadcast<OP, R>(op: OP) -> Vec<R>
where
    OP: Fn(BroadcastContext<'_>) -> R + Sync,
    R: Send,
{
    let source = Source::of::<OP>();
    Context::with_pool(|pool| broadcast_in(pool, source, &op))
}

/// As [`broadcast`], without waiting. A panic is treated as for [`spawn`](crate::spawn).
#[track_caller]
pub fn spawn_broadcast<OP>(op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    let source = Source::of::<OP>();
    Context::with_pool(|pool| spawn_broadcast_in(pool, source, op));
}

pub(super) fn broadcast_in<R: Send>(
    pool: &Pool,
    source: Source,
    op: &(impl Fn(BroadcastContext<'_>) -> R + Sync),
) -> Vec<R> {
    let results: Vec<_> = (0..pool.size()).map(|_| Mutex::new(None)).collect();
    inside(pool, source, |context| {
        Scope::open(pool, |scope| {
            scope.start_everywhere(source, |_, share| {
                let index = share.index();
                *results[index].lock() = Some(op(share));
            });
            // The wait for the scope reads what this leaves.
            let is_urgent = |mail: &Header| !mail.call.class.is_background();
            pool.await_couriers(Some(context.held), context.call.host, is_urgent);
        });
    });
    results.into_iter().filter_map(Mutex::into_inner).collect()
}

pub(super) fn spawn_broadcast_in<OP>(pool: &Pool, source: Source, op: OP)
where
    OP: Fn(BroadcastContext<'_>) + Send + Sync + 'static,
{
    let (call, op) = (with_member(Call::detached), Arc::new(op));
    let header = Header {
        call,
        source,
        kind: Kind::Whole,
    };
    pool.post(call.host, |index| {
        let (op, size) = (Arc::clone(&op), pool.size());
        detached(pool, header, move || op(BroadcastContext::new(index, size)))
    });
}
