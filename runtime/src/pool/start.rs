//! Starting a thread of the pool: its name, stack, hooks and priority.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};

use super::Pool;
use crate::error::panic_message;
use crate::sync::thread;
use crate::unwind::discard;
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

/// What the pool's threads do. It owns the pool, and each thread keeps it alive.
pub(crate) trait ThreadBody: Send + Sync {
    fn run(&self, thread: NewThread);
}

/// Where a thread tells the builder whether it could be set up.
type Report = mpsc::Sender<Result<(), BuildError>>;

/// A thread that has just started.
pub(crate) struct NewThread {
    info: ThreadInfo,
    config: ThreadConfig,
    report: Option<Report>,
}

impl NewThread {
    pub(crate) fn role(&self) -> ThreadRole {
        self.info.role
    }

    /// Calls `serve` between the user's hooks. It calls its argument once the builder may return.
    pub(crate) fn between_hooks(self, serve: impl FnOnce(Box<dyn FnOnce()>)) {
        let Self {
            info,
            config,
            report,
        } = self;
        // The hook goes first: it may start threads, which would inherit a lowered priority.
        let set_up = call_hook(&config.on_start, &info).and_then(|()| match info.role {
            ThreadRole::IdleWorker => lower_priority(),
            _ => Ok(()),
        });
        let set_up = set_up.map_err(|cause| BuildError::Thread {
            name: info.name.clone(),
            cause,
        });
        // The builder stops listening at the first error.
        serve(Box::new(|| drop(report.map(|report| report.send(set_up)))));
        // The panic hook has printed it, and there is nobody else to tell.
        let _ = call_hook(&config.on_stop, &info);
    }
}

impl Pool {
    pub(super) fn start_thread(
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
        let body = self
            .threads
            .body
            .upgrade()
            .expect("a borrowed pool has an owner");
        let thread = NewThread {
            info,
            config: config.clone(),
            report,
        };
        self.threads.count_busy();
        builder.spawn(move || body.run(thread)).map_err(|cause| {
            self.threads.count_resting();
            BuildError::Thread { name, cause }
        })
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
