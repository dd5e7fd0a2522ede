//! The scheduler that lends its seats and its trace.

use std::sync::LazyLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use framewise::foreign::Foreign;
use framewise::{Scheduler, Spawner};

pub(crate) struct Host {
    pub jobs: Spawner,
    pub foreign: Foreign,
    /// Whether it is an engine's, with frames to protect, and not one built for lack of that.
    pub is_engine: bool,
    /// How many threads a pool has if it does not say: the workers and one caller.
    pub threads: usize,
    /// The thread that named it, which is taken for the frame thread.
    pub thread: std::thread::ThreadId,
}

/// Null, or leaked. Release and Acquire publish what it points to.
static ENGINE: AtomicPtr<Host> = AtomicPtr::new(std::ptr::null_mut());

static OWN: LazyLock<Host> = LazyLock::new(|| {
    let build = |workers| Scheduler::builder().workers(workers).build();
    // Where no thread can be started, callers do all the work.
    let scheduler = build(default_threads() - 1).or_else(|_| build(0));
    let scheduler = scheduler.unwrap_or_else(|error| panic!("rayon has no scheduler: {error}"));
    Host::new(Box::leak(Box::new(scheduler)), false)
});

/// The size of rayon's global pool.
fn default_threads() -> usize {
    let asked = ["RAYON_NUM_THREADS", "RAYON_RS_NUM_CPUS"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok());
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads: usize = asked.filter(|&threads| threads > 0).unwrap_or_else(cores);
    threads.min(crate::pool::MOST_PLACES)
}

impl Host {
    fn new(jobs: &Spawner, is_engine: bool) -> Host {
        Host {
            jobs: jobs.spawner(),
            foreign: Foreign::new(jobs, "rayon"),
            is_engine,
            threads: jobs.worker_count() + 1,
            thread: std::thread::current().id(),
        }
    }

    pub fn set_engine(jobs: &Spawner) {
        ENGINE.store(Box::leak(Box::new(Host::new(jobs, true))), Release);
    }

    #[inline]
    pub fn engine() -> Option<&'static Host> {
        // SAFETY: the pointer is null, or to a host that is never freed.
        unsafe { ENGINE.load(Acquire).as_ref() }
    }

    /// The host of work that begins now.
    #[inline]
    pub fn get() -> &'static Host {
        Host::engine().unwrap_or_else(|| &OWN)
    }

    /// [`Host::threads`] of the host to be, without starting it.
    pub fn threads() -> usize {
        Host::engine().map_or_else(default_threads, |engine| engine.threads)
    }

    /// The time on its clock.
    #[inline]
    pub fn now(&self) -> Duration {
        self.foreign.now()
    }
}
