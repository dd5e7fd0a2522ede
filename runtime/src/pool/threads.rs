//! Starting, counting and joining the pool's threads (W5).

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError, mpsc};
use std::{io, ops::DerefMut};

use crate::error::panic_message;
use crate::exec::Core;
use crate::exec::unwind::discard;
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::{Mutex, handshake_after_rmw, thread};
use crate::{BuildError, ThreadRole};

/// What a thread hook is told about its thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Why the thread exists.
    pub role: ThreadRole,
    /// Counts from 0 among the threads of that role. It is not a seat index.
    pub index: usize,
    /// The thread's name.
    pub name: String,
}

pub(crate) type Hook = Arc<dyn Fn(&ThreadInfo) + Send + Sync>;

/// How the user wants threads to be started.
#[derive(Clone, Default)]
pub(crate) struct ThreadConfig {
    pub(crate) name: Option<String>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) on_start: Option<Hook>,
    pub(crate) on_stop: Option<Hook>,
}

const THREAD: u32 = 1;
const ASIDE: u32 = 1 << 16;

pub(crate) struct Threads {
    config: ThreadConfig,
    /// Workers and stand-ins, and above them how many have stepped aside. Relaxed throughout: it
    /// guards no data, and both counts change in one word, so starting and retiring cannot cross.
    census: AtomicU32,
    /// The pool's threads, idle workers too, that are not asleep for lack of work, and the outside
    /// threads whose jobs have stepped aside.
    busy: AtomicU32,
    handles: Mutex<Handles>,
}

#[derive(Default)]
struct Handles {
    live: Vec<thread::JoinHandle<()>>,
    retired: Vec<thread::JoinHandle<()>>,
    stand_ins_started: usize,
}

impl Threads {
    pub(crate) fn new(config: ThreadConfig, workers: usize) -> Self {
        let census = AtomicU32::new(workers as u32 * THREAD);
        Self {
            config,
            census,
            busy: AtomicU32::new(0),
            handles: Mutex::new(Handles::default()),
        }
    }

    fn handles(&self) -> impl DerefMut<Target = Handles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The workers and stand-ins that have not stepped aside.
    pub(crate) fn available(&self) -> usize {
        available(self.census.load(Relaxed))
    }

    pub(crate) fn count_aside(&self) {
        self.census.fetch_add(ASIDE, Relaxed);
    }

    pub(crate) fn count_back(&self) {
        self.census.fetch_sub(ASIDE, Relaxed);
    }

    /// For a thread that leaves at shutdown.
    pub(crate) fn count_gone(&self) {
        self.census.fetch_sub(THREAD, Relaxed);
    }

    pub(crate) fn count_busy(&self) {
        // Relaxed: until it is seen, the work that woke the thread keeps a shutdown waiting.
        self.busy.fetch_add(1, Relaxed);
    }

    /// Returns whether no thread of the pool is busy now. Ends with a handshake.
    pub(crate) fn count_resting(&self) -> bool {
        // SeqCst: releases the thread's work to `all_resting`, and is the write of the handshake.
        let was_last = self.busy.fetch_sub(1, SeqCst) == 1;
        handshake_after_rmw();
        was_last
    }

    pub(crate) fn all_resting(&self) -> bool {
        // Acquire: pairs with `count_resting`, so that what those threads queued is visible.
        self.busy.load(Acquire) == 0
    }

    /// Joins every thread, also those that start meanwhile.
    pub(crate) fn join_all(&self) {
        let next = || {
            let mut handles = self.handles();
            handles.retired.pop().or_else(|| handles.live.pop())
        };
        while let Some(handle) = next() {
            // Jobs and hooks cannot unwind a thread, so there is no panic to pass on.
            let _ = handle.join();
        }
    }
}

fn available(census: u32) -> usize {
    (census % ASIDE).saturating_sub(census / ASIDE) as usize
}

type Report = mpsc::Sender<Result<(), BuildError>>;

impl Core {
    /// Starts the workers and idle workers, and waits until each is set up.
    pub(crate) fn start_threads(&self) -> Result<(), BuildError> {
        let (report, reports) = mpsc::channel();
        let workers = (0..self.limits.workers).map(|index| (ThreadRole::Worker, index));
        let idle = (0..self.limits.idle_workers).map(|index| (ThreadRole::IdleWorker, index));
        for (role, index) in workers.chain(idle) {
            let handle = self.start_thread(role, index, Some(report.clone()))?;
            self.threads.handles().live.push(handle);
        }
        drop(report);
        // Loom cannot see a wait on std's channel, and has no hooks or priorities to fail.
        if cfg!(loom) {
            Ok(())
        } else {
            reports.into_iter().collect()
        }
    }

    /// Starts a stand-in, if a seat has no thread and the limit allows one.
    pub(crate) fn ensure_stand_in(&self) {
        let limits = &self.limits;
        let is_wanted = |census: u32| {
            available(census) < limits.workers && ((census % ASIDE) as usize) < limits.max_threads
        };
        let census = &self.threads.census;
        if census
            .fetch_update(Relaxed, Relaxed, |now| {
                is_wanted(now).then_some(now + THREAD)
            })
            .is_err()
        {
            return;
        }
        let (retired, index) = {
            let mut handles = self.threads.handles();
            handles.stand_ins_started += 1;
            (handles.retired.pop(), handles.stand_ins_started - 1)
        };
        // A retired thread is out of the census before it ends, so each new one waits for one.
        retired.map(|handle| handle.join());
        match self.start_thread(ThreadRole::StandIn, index, None) {
            Ok(handle) => self.threads.handles().live.push(handle),
            // As at the thread limit: the seat waits for a thread that comes back.
            Err(_) => self.threads.count_gone(),
        }
    }

    /// Takes the calling stand-in out of the pool, if every seat has a thread without it.
    pub(crate) fn try_retire(&self) -> bool {
        let mut handles = self.threads.handles();
        let me = thread::current().id();
        let Some(at) = handles
            .live
            .iter()
            .position(|handle| handle.thread().id() == me)
        else {
            return false;
        };
        let spared =
            |census: u32| (available(census) > self.limits.workers).then(|| census - THREAD);
        let retires = self
            .threads
            .census
            .fetch_update(Relaxed, Relaxed, spared)
            .is_ok();
        if retires {
            let handle = handles.live.swap_remove(at);
            handles.retired.push(handle);
        }
        retires
    }

    fn start_thread(
        &self,
        role: ThreadRole,
        index: usize,
        report: Option<Report>,
    ) -> Result<thread::JoinHandle<()>, BuildError> {
        let config = &self.threads.config;
        let kind = match role {
            ThreadRole::StandIn => "stand-in",
            ThreadRole::IdleWorker => "idle",
            _ => "worker",
        };
        let name = format!("{}-{kind}-{index}", config.name.as_deref().unwrap_or("fw"));
        let info = ThreadInfo {
            role,
            index,
            name: name.clone(),
        };
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = config.stack_size {
            builder = builder.stack_size(bytes);
        }
        let core = self.to_arc();
        self.threads.count_busy();
        builder
            .spawn(move || core.thread_main(&info, report))
            .map_err(|cause| {
                self.threads.count_resting();
                BuildError::Thread { name, cause }
            })
    }

    fn thread_main(&self, info: &ThreadInfo, report: Option<Report>) {
        let config = &self.threads.config;
        // A thread's first use of the recorder sets its role, and the hook may log.
        let _log = self.recorder.thread_log(info.role);
        // The hook goes first: it may start threads, which would inherit a lowered priority.
        let set_up = call_hook(&config.on_start, info).and_then(|()| {
            if info.role == ThreadRole::IdleWorker {
                lower_priority()
            } else {
                Ok(())
            }
        });
        self.with_pool_thread(info.role, |cx| {
            if let Some(report) = report {
                // The builder stops listening at the first error.
                let _ = report.send(set_up.map_err(|cause| BuildError::Thread {
                    name: info.name.clone(),
                    cause,
                }));
            }
            cx.serve();
        });
        // The panic hook has printed it, and there is nobody else to tell.
        let _ = call_hook(&config.on_stop, info);
    }
}

fn call_hook(hook: &Option<Hook>, info: &ThreadInfo) -> io::Result<()> {
    let Some(hook) = hook else { return Ok(()) };
    catch_unwind(AssertUnwindSafe(|| hook(info))).map_err(|payload| {
        let cause = io::Error::other(format!(
            "its start hook panicked: {}",
            panic_message(&*payload)
        ));
        discard(payload);
        cause
    })
}

/// Gives the calling thread the lowest priority that the OS has.
fn lower_priority() -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let lowered = {
        use thread_priority::{
            NormalThreadSchedulePolicy::Idle, ThreadPriority, ThreadSchedulePolicy,
        };
        let thread = thread_priority::thread_native_id();
        thread_priority::set_thread_priority_and_policy(
            thread,
            ThreadPriority::Min,
            ThreadSchedulePolicy::Normal(Idle),
        )
    };
    #[cfg(windows)]
    let lowered = thread_priority::set_winapi_thread_priority(
        thread_priority::thread_native_id(),
        thread_priority::WinAPIThreadPriority::Idle,
    );
    #[cfg(target_vendor = "apple")]
    let lowered =
        thread_priority::set_current_thread_priority(thread_priority::ThreadPriority::Min);
    #[cfg(not(any(
        target_os = "linux",
        target_os = "android",
        windows,
        target_vendor = "apple"
    )))]
    let lowered: Result<(), _> = Err(io::ErrorKind::Unsupported);
    lowered
        .map_err(|error| io::Error::other(format!("its priority could not be lowered: {error:?}")))
}
