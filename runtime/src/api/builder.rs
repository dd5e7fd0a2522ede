//! A scheduler's settings.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use framewise_trace::format::Settings;

use crate::context::Core;
use crate::pool::start::ThreadConfig;
use crate::recorder::RecorderConfig;
use crate::{BuildError, Scheduler, ThreadInfo, drivers};

const MOST_SEATS_OF_A_KIND: usize = 1024;
const MOST_THREADS: usize = 8192;
const MOST_JOBS: usize = 1 << 22;
/// Below this, the scheduler's own frames could overflow a stack.
const LEAST_STACK: usize = 64 << 10;

/// Settings for a [`Scheduler`]. [`build`](Self::build) checks them.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    workers: Option<usize>,
    helper_seats: Option<usize>,
    idle_workers: usize,
    capacity: Option<usize>,
    max_threads: Option<usize>,
    frame_guard: bool,
    global: bool,
    threads: ThreadConfig,
    pub(crate) recorder: RecorderConfig,
}

impl Builder {
    /// The worker seats, up to 1,024. The default is one fewer than the cores, and at least one; on
    /// WebAssembly it is zero.
    ///
    /// With zero no thread is started, and jobs run when someone completes, waits or shuts down.
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = Some(count);
        self
    }

    /// How many outside threads can run jobs at once while they wait. The default is 1; an engine
    /// with a render thread wants 2.
    pub fn helper_seats(mut self, count: usize) -> Self {
        self.helper_seats = Some(count);
        self
    }

    /// Adds seats whose threads run only background jobs, at the lowest OS priority, so that the
    /// kernel preempts work that cannot be split. The default is 0.
    ///
    /// Ordinary workers then leave the background tier to them, unless someone waits for it or they
    /// have finished nothing for a second. Such a job can be paused for long, so it should hold no
    /// lock that a frame needs.
    ///
    /// # Warning: what a background job starts inherits its priority
    /// On Linux, a thread or process that is started from an idle worker has idle priority for life,
    /// and an ordinary user cannot raise it again. That includes the pool that a library starts on
    /// first use, such as rayon's or tokio's. Start those beforehand, or from a frame-tier job.
    pub fn idle_workers(mut self, count: usize) -> Self {
        self.idle_workers = count;
        self
    }

    /// The jobs that can be in flight without allocating, at 256 bytes each. The default is 16,384.
    ///
    /// Beyond it an outside thread runs jobs to make room, and a job's children go on the heap.
    pub fn capacity(mut self, jobs: usize) -> Self {
        self.capacity = Some(jobs);
        self
    }

    /// The limit on workers plus the stand-ins that replace those that block or wait. The default
    /// is 64, or twice the workers if that is more. It may equal `workers`.
    ///
    /// It gives way to [`emergency_threads`](Self::emergency_threads) rather than let the game hang.
    pub fn max_threads(mut self, count: usize) -> Self {
        self.max_threads = Some(count);
        self
    }

    /// How many threads may be started beyond [`max_threads`](Self::max_threads), up to 8,192. The
    /// default is 4,096.
    ///
    /// They start only when jobs that wait or block hold every thread, and others have stood ready
    /// for 250 ms or more: one of those may be what they are waiting for. That is
    /// [reported](crate::RecorderReport::PastThreadCap). After five seconds at this limit too, waits
    /// fail with [`JobError::OutOfThreads`](crate::JobError::OutOfThreads).
    pub fn emergency_threads(mut self, count: usize) -> Self {
        self.threads.emergency_threads = Some(count);
        self
    }

    /// Keeps background work out of the frame. It is off by default.
    ///
    /// An outside thread that waits for frame work then starts no background item that it does not
    /// need, and background parallel jobs are cut into batches of about 100 µs.
    pub fn frame_guard(mut self, on: bool) -> Self {
        self.frame_guard = on;
        self
    }

    /// Makes this the scheduler that the free functions, such as [`join`](crate::join) and
    /// [`timer`](crate::timer), use outside a job, until it is dropped. It is off by default.
    ///
    /// There is one at a time: [`build`](Self::build) fails while another is global.
    pub fn global(mut self, on: bool) -> Self {
        self.global = on;
        self
    }

    /// What the threads' names start with. The default, `fw`, gives `fw-worker-0`.
    pub fn thread_name(mut self, prefix: impl Into<String>) -> Self {
        self.threads.name = Some(prefix.into());
        self
    }

    /// The size of each thread's stack, in bytes, from 64 KiB up. The default is Rust's.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.threads.stack_size = Some(bytes);
        self
    }

    /// Calls `hook` on each of the scheduler's threads before it runs a job: to pin it to a core,
    /// say. A stand-in begins with the cores of all the workers, and hands its seat back to a worker
    /// as soon as one is free.
    ///
    /// A panic in it fails [`build`](Self::build); a stand-in that starts later carries on.
    pub fn on_thread_start(mut self, hook: impl Fn(&ThreadInfo) + Send + Sync + 'static) -> Self {
        self.threads.on_start = Some(Arc::new(hook));
        self
    }

    /// Calls `hook` on each of the scheduler's threads as it ends.
    pub fn on_thread_stop(mut self, hook: impl Fn(&ThreadInfo) + Send + Sync + 'static) -> Self {
        self.threads.on_stop = Some(Arc::new(hook));
        self
    }

    /// Starts the scheduler.
    ///
    /// # Errors
    /// If a setting is out of range, or the OS refuses a thread or a file. No thread is left behind.
    pub fn build(self) -> Result<Scheduler, BuildError> {
        let core = Core::new(
            self.settings()?,
            self.threads,
            self.recorder,
            drivers::serve,
        )?;
        // Made first, so that dropping it ends the threads that did start.
        let scheduler = Scheduler::new(core);
        super::schedulers::add(&scheduler.core, self.global)?;
        scheduler.core.pool.start_threads()?;
        Ok(scheduler)
    }

    fn settings(&self) -> Result<Settings, BuildError> {
        let workers = self.workers.unwrap_or_else(default_workers);
        let helper_seats = self.helper_seats.unwrap_or(1);
        let max_threads = self
            .max_threads
            .unwrap_or(workers.saturating_mul(2).max(64));
        let mut settings = Settings::default();
        settings.workers = within("workers", workers, 0..=MOST_SEATS_OF_A_KIND)?;
        settings.helper_seats = within("helper_seats", helper_seats, 1..=MOST_SEATS_OF_A_KIND)?;
        settings.idle_workers =
            within("idle_workers", self.idle_workers, 0..=MOST_SEATS_OF_A_KIND)?;
        settings.capacity = within("capacity", self.capacity.unwrap_or(16_384), 1..=MOST_JOBS)?;
        settings.max_threads = within("max_threads", max_threads, workers..=MOST_THREADS)?;
        within(
            "emergency_threads",
            self.threads.emergency_threads.unwrap_or(0),
            0..=MOST_THREADS,
        )?;
        settings.frame_guard = self.frame_guard;
        let problem = |name, problem: &str| {
            Err(BuildError::Setting {
                name,
                problem: problem.into(),
            })
        };
        if workers == 0 && self.idle_workers > 0 {
            return problem("idle_workers", "needs at least one ordinary worker");
        }
        if self
            .threads
            .name
            .as_ref()
            .is_some_and(|name| name.contains('\0'))
        {
            return problem("thread_name", "cannot hold a NUL character");
        }
        if let Some(bytes) = self.threads.stack_size.filter(|&bytes| bytes < LEAST_STACK) {
            return problem(
                "stack_size",
                &format!("is {bytes} bytes, but must be at least {LEAST_STACK}"),
            );
        }
        Ok(settings)
    }
}

fn default_workers() -> usize {
    if cfg!(target_family = "wasm") {
        return 0;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (cores - 1).clamp(1, MOST_SEATS_OF_A_KIND)
}

fn within(
    name: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<u32, BuildError> {
    if range.contains(&value) {
        return Ok(value as u32);
    }
    let problem = format!(
        "is {value}, but must be from {} to {}",
        range.start(),
        range.end()
    );
    Err(BuildError::Setting { name, problem })
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("settings", &self.settings())
            .field("recorder", &self.recorder)
            .finish_non_exhaustive()
    }
}
