//! Describing a pool, and building it.

use std::any::Any;
use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use super::threads::{
    CustomSpawn, DefaultSpawn, Handlers, ThreadBuilder, ThreadSpawn, adopt_this_thread, described,
};
use crate::ThreadPool;
use crate::host::Host;
use crate::pool::{self, MOST_PLACES, PanicHandler, Pool, Threads};

/// The most threads that a pool can have. A greater number is lowered to this.
pub fn max_num_threads() -> usize {
    MOST_PLACES
}

/// Describes a [`ThreadPool`], or the global pool.
///
/// The pool shares the scheduler's seats, unless it is given something that only threads of its own
/// can have: names, a stack size, a start, exit or spawn handler, or the current thread.
pub struct ThreadPoolBuilder<S = DefaultSpawn> {
    options: Options,
    spawn: S,
}

#[derive(Default)]
struct Options {
    num_threads: usize,
    use_current_thread: bool,
    thread_name: Option<Box<dyn FnMut(usize) -> String>>,
    stack_size: Option<usize>,
    handlers: Handlers,
    panic_handler: Option<PanicHandler>,
}

impl Default for ThreadPoolBuilder {
    fn default() -> Self {
        ThreadPoolBuilder {
            options: Options::default(),
            spawn: DefaultSpawn,
        }
    }
}

impl ThreadPoolBuilder {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds a pool on scoped threads, lends it to `with_pool`, and joins them. Each thread calls
    /// `wrapper`, which must call [`ThreadBuilder::run`].
    pub fn build_scoped<W, F, R>(self, wrapper: W, with_pool: F) -> Result<R, ThreadPoolBuildError>
    where
        W: Fn(ThreadBuilder) + Sync,
        F: FnOnce(&ThreadPool) -> R,
    {
        let wrapper = &wrapper;
        std::thread::scope(|scope| {
            let spawn =
                |thread| (described(&thread).spawn_scoped(scope, || wrapper(thread))).map(drop);
            Ok(with_pool(&self.spawn_handler(spawn).build()?))
        })
    }
}

impl<S: ThreadSpawn> ThreadPoolBuilder<S> {
    /// Builds the pool.
    pub fn build(self) -> Result<ThreadPool, ThreadPoolBuildError> {
        self.build_as(Threads::Shared)
    }

    /// Builds the global pool. It fails if there is one, as there is once rayon has been used.
    pub fn build_global(self) -> Result<(), ThreadPoolBuildError> {
        let build = || {
            let handle = self.build_as(Threads::Global)?;
            handle.pool.add_user();
            Ok(Arc::clone(&handle.pool))
        };
        pool::set_global(build).unwrap_or(Err(ThreadPoolBuildError(Problem::GlobalExists)))
    }

    fn build_as(mut self, shared: Threads) -> Result<ThreadPool, ThreadPoolBuildError> {
        let mut options = self.options;
        let size = match options.num_threads {
            0 => Host::threads(),
            asked => asked.min(MOST_PLACES),
        };
        let is_own = S::IS_CUSTOM
            || options.use_current_thread
            || options.thread_name.is_some()
            || options.stack_size.is_some()
            || options.handlers.start.is_some()
            || options.handlers.exit.is_some()
            // With no frame to protect, more threads than cores are wanted for blocking in.
            || (Host::engine().is_none() && size > Host::threads());
        if options.use_current_thread && crate::current_thread_index().is_some() {
            return Err(ThreadPoolBuildError(Problem::ThreadInPool));
        }
        let threads = if is_own { Threads::Own } else { shared };
        // Dropping it ends the threads that have started, should another fail to.
        let handle = ThreadPool {
            pool: Pool::new(size, threads, options.panic_handler),
        };
        let handlers = Arc::new(options.handlers);
        for index in (options.use_current_thread.into()..size).filter(|_| is_own) {
            let thread = ThreadBuilder {
                pool: Arc::clone(&handle.pool),
                index,
                name: options.thread_name.as_mut().map(|name| name(index)),
                stack_size: options.stack_size,
                handlers: Arc::clone(&handlers),
            };
            let started = self.spawn.spawn(thread);
            started.map_err(|cause| ThreadPoolBuildError(Problem::Thread(cause)))?;
        }
        if options.use_current_thread {
            adopt_this_thread(Arc::clone(&handle.pool));
        }
        Ok(handle)
    }
}

impl<S> ThreadPoolBuilder<S> {
    /// Has `spawn` start each thread, which must call [`ThreadBuilder::run`].
    pub fn spawn_handler<F>(self, spawn: F) -> ThreadPoolBuilder<CustomSpawn<F>>
    where
        F: FnMut(ThreadBuilder) -> io::Result<()>,
    {
        ThreadPoolBuilder {
            options: self.options,
            spawn: CustomSpawn(spawn),
        }
    }

    /// Names each thread by its index.
    pub fn thread_name<F>(mut self, closure: F) -> Self
    where
        F: FnMut(usize) -> String + 'static,
    {
        self.options.thread_name = Some(Box::new(closure));
        self
    }

    /// How many threads can be in the pool at once. With zero, the default, it is the engine's
    /// workers and one more. With no engine it is `RAYON_NUM_THREADS`, or else the cores.
    pub fn num_threads(mut self, num_threads: usize) -> Self {
        self.options.num_threads = num_threads;
        self
    }

    /// Makes the thread that builds the pool its thread 0, for good. That thread runs tasks only
    /// when it waits or yields.
    pub fn use_current_thread(mut self) -> Self {
        self.options.use_current_thread = true;
        self
    }

    /// Takes the panics that have no caller to go to. Without one they abort the process.
    pub fn panic_handler<H>(mut self, panic_handler: H) -> Self
    where
        H: Fn(Box<dyn Any + Send>) + Send + Sync + 'static,
    {
        self.options.panic_handler = Some(Box::new(panic_handler));
        self
    }

    /// The size of each thread's stack, in bytes.
    pub fn stack_size(mut self, stack_size: usize) -> Self {
        self.options.stack_size = Some(stack_size);
        self
    }

    /// A hint, which is ignored.
    #[deprecated(note = "use `scope_fifo` and `spawn_fifo` for similar effect")]
    pub fn breadth_first(self) -> Self {
        self
    }

    /// Each thread calls this with its index as it starts.
    pub fn start_handler<H>(mut self, start_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.handlers.start = Some(Box::new(start_handler));
        self
    }

    /// Each thread calls this with its index as it ends.
    pub fn exit_handler<H>(mut self, exit_handler: H) -> Self
    where
        H: Fn(usize) + Send + Sync + 'static,
    {
        self.options.handlers.exit = Some(Box::new(exit_handler));
        self
    }
}

impl<S> fmt::Debug for ThreadPoolBuilder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadPoolBuilder")
            .field("num_threads", &self.options.num_threads)
            .field("stack_size", &self.options.stack_size)
            .finish_non_exhaustive()
    }
}

/// Why a pool could not be built.
#[derive(Debug)]
pub struct ThreadPoolBuildError(Problem);

#[derive(Debug)]
enum Problem {
    GlobalExists,
    ThreadInPool,
    Thread(io::Error),
}

impl fmt::Display for ThreadPoolBuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            // Programs tell this error from the others by its text, so that is part of the API.
            Problem::GlobalExists => {
                f.write_str("The global thread pool has already been initialized.")
            }
            Problem::ThreadInPool => f.write_str("This thread is in another pool already."),
            Problem::Thread(cause) => cause.fmt(f),
        }
    }
}

impl Error for ThreadPoolBuildError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Problem::Thread(cause) => Some(cause),
            _ => None,
        }
    }
}
