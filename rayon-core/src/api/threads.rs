//! The threads of a pool that asked for its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{fmt, io};

use crate::pool::{Context, Pool, serve, with_member};

pub(super) type Handler = Option<Box<dyn Fn(usize) + Send + Sync>>;

#[derive(Default)]
pub(super) struct Handlers {
    pub start: Handler,
    pub exit: Handler,
}

/// One of a pool's threads, for a [`spawn_handler`](crate::ThreadPoolBuilder::spawn_handler) to start.
pub struct ThreadBuilder {
    pub(super) pool: Arc<Pool>,
    pub(super) index: usize,
    pub(super) name: Option<String>,
    pub(super) stack_size: Option<usize>,
    pub(super) handlers: Arc<Handlers>,
}

impl ThreadBuilder {
    /// Its index in the pool.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The name that was asked for.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The size of stack that was asked for.
    pub fn stack_size(&self) -> Option<usize> {
        self.stack_size
    }

    /// Makes the calling thread this one. It returns once the pool is dropped and has no more work.
    ///
    /// # Panics
    /// If the calling thread is in a pool already.
    pub fn run(self) {
        let (pool, index) = (&*self.pool, self.index);
        assert!(
            crate::current_thread_index().is_none(),
            "this thread is in a pool already"
        );
        let call = |handler: &Handler| {
            let handler = AssertUnwindSafe(|| handler.iter().for_each(|handler| handler(index)));
            catch_unwind(handler).unwrap_or_else(|payload| pool.handle_panic(payload));
        };
        with_member(|member| {
            let holder = member.take_over(pool, index);
            // SAFETY: `self` keeps the pool, and nothing unwinds before the base is cleared.
            unsafe { Context::set_base(Some((pool, index))) };
            call(&self.handlers.start);
            serve(holder.held);
            call(&self.handlers.exit);
            // SAFETY: it names no pool.
            unsafe { Context::set_base(None) };
        });
    }
}

impl fmt::Debug for ThreadBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadBuilder")
            .field("index", &self.index)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .finish_non_exhaustive()
    }
}

/// Makes the calling thread the pool's first, for good.
pub(super) fn adopt_this_thread(pool: Arc<Pool>) {
    let pool = &**Box::leak(Box::new(pool));
    with_member(|member| member.hold_for_good(pool, 0));
    // SAFETY: the pool was leaked.
    unsafe { Context::set_base(Some((pool, 0))) };
}

/// How a pool's threads are started. Other crates can neither name nor implement it.
pub trait ThreadSpawn {
    /// Whether the user chose it.
    const IS_CUSTOM: bool;

    /// Has a new thread call [`ThreadBuilder::run`].
    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()>;
}

/// Starts threads with the standard library.
#[derive(Debug, Default)]
pub struct DefaultSpawn;

impl ThreadSpawn for DefaultSpawn {
    const IS_CUSTOM: bool = false;

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        described(&thread).spawn(|| thread.run()).map(drop)
    }
}

/// Starts threads with the user's closure.
#[derive(Debug)]
pub struct CustomSpawn<F>(pub(super) F);

impl<F: FnMut(ThreadBuilder) -> io::Result<()>> ThreadSpawn for CustomSpawn<F> {
    const IS_CUSTOM: bool = true;

    fn spawn(&mut self, thread: ThreadBuilder) -> io::Result<()> {
        (self.0)(thread)
    }
}

pub(super) fn described(thread: &ThreadBuilder) -> std::thread::Builder {
    let builder = std::thread::Builder::new();
    let builder = (thread.name.clone().into_iter()).fold(builder, std::thread::Builder::name);
    (thread.stack_size.into_iter()).fold(builder, std::thread::Builder::stack_size)
}
