//! Starting a thread of the pool: its name, stack, hooks and priority.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use super::Pool;
use super::census::Crew;
use crate::error::panic_message;
use crate::os::{self, Urgency};
use crate::sync::thread;
use crate::unwind::discard;
use crate::{BuildError, RecorderReport, ThreadRole};

/// What a thread hook is told about its thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// Why the thread exists.
    pub role: ThreadRole,
    /// Counts from 0 among the threads of that role. It is not a seat index. The stand-ins of
    /// idle workers have their role, and count on from them.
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
    pub(crate) emergency_threads: Option<usize>,
}

/// What the pool's threads do. It owns the pool, and each thread keeps it alive.
pub(crate) trait ThreadBody: Send + Sync {
    fn pool(&self) -> &Pool;

    fn run(&self, thread: NewThread);

    fn report(&self, report: RecorderReport);

    /// These two are methods so that the thread runs the host's code, and so outlives a plugin,
    /// even if it is the plugin that finds that one is needed.
    fn start_thread(&self, duty: Duty, index: usize) -> Result<Started, BuildError> {
        self.pool().start_thread_here(duty, index)
    }

    fn start_overseer(&self) -> Result<Started, BuildError> {
        let pool = self.pool();
        pool.spawn(pool.thread_name("overseer"), None, |body| {
            body.pool().oversee()
        })
    }
}

/// Where a thread tells the builder whether it could be set up.
type SetUp = mpsc::Sender<Result<(), BuildError>>;

/// Why a thread is started.
pub(crate) enum Duty {
    Worker(Crew, SetUp),
    StandIn(Crew),
    /// It does this, as an outside thread that may run jobs. The text goes into its name.
    Errand(&'static str, Box<dyn FnOnce() + Send>),
}

/// What a thread of a crew is to be.
#[derive(Clone, Copy)]
pub(crate) struct Post {
    pub(crate) role: ThreadRole,
    pub(crate) is_stand_in: bool,
}

/// A thread that has just started.
pub(crate) struct NewThread {
    info: ThreadInfo,
    duty: Duty,
}

impl NewThread {
    /// What the trace calls it.
    pub(crate) fn role(&self) -> ThreadRole {
        match self.duty {
            Duty::Errand(..) => ThreadRole::Outside,
            _ => self.info.role,
        }
    }

    /// Does its duty between the user's hooks. For a thread of a crew that is `serve`, which calls
    /// its second argument once the builder may return.
    pub(crate) fn between_hooks(self, pool: &Pool, serve: impl FnOnce(Post, Box<dyn FnOnce()>)) {
        let (Self { info, duty }, threads) = (self, &pool.threads);
        let crew = match duty {
            Duty::Worker(crew, _) | Duty::StandIn(crew) => crew,
            Duty::Errand(..) => Crew::Ordinary,
        };
        let (cores, is_stand_in) = (
            &threads.cores[crew as usize],
            !matches!(duty, Duty::Worker(..)),
        );
        if is_stand_in {
            // It would otherwise share the one core of whichever worker started it.
            let cores = cores.lock().clone();
            cores.adopt();
        }
        let set_up = call_hook(&threads.config.on_start, &info);
        let post = Post {
            role: info.role,
            is_stand_in,
        };
        match duty {
            Duty::Worker(_, builder) => {
                cores.lock().add_own();
                let set_up = set_up.map_err(|cause| BuildError::Thread {
                    name: info.name.clone(),
                    cause,
                });
                // The builder stops listening at the first error.
                serve(post, Box::new(move || drop(builder.send(set_up))));
            }
            Duty::StandIn(_) => serve(post, Box::new(|| ())),
            Duty::Errand(_, errand) => errand(),
        }
        // The panic hook has printed it, and there is nobody else to tell.
        let _ = call_hook(&threads.config.on_stop, &info);
    }
}

/// A thread that the OS has agreed to start.
pub(crate) struct Started {
    pub(super) handle: thread::JoinHandle<()>,
    name: String,
    /// Relaxed: it only says how long the thread is worth waiting for.
    has_begun: Arc<AtomicBool>,
}

impl Started {
    pub(super) fn lower_priority(&self) -> Result<(), BuildError> {
        os::set_urgency(&self.handle, Urgency::Idle).map_err(|error| BuildError::Thread {
            name: self.name.clone(),
            cause: io::Error::other(format!("its priority could not be lowered: {error}")),
        })
    }

    pub(super) fn join(self) {
        os::join(self.handle, || self.has_begun.load(Relaxed));
    }
}

impl Pool {
    /// Starts a thread that can run jobs, and so has the user's stack size and hooks.
    pub(super) fn start_thread(&self, duty: Duty, index: usize) -> Result<Started, BuildError> {
        self.body().start_thread(duty, index)
    }

    fn start_thread_here(&self, duty: Duty, index: usize) -> Result<Started, BuildError> {
        let (role, kind) = match duty {
            Duty::Worker(Crew::Ordinary, _) => (ThreadRole::Worker, "worker"),
            Duty::StandIn(Crew::Ordinary) => (ThreadRole::StandIn, "stand-in"),
            Duty::Worker(Crew::Idle, _) | Duty::StandIn(Crew::Idle) => {
                (ThreadRole::IdleWorker, "idle")
            }
            Duty::Errand(kind, _) => (ThreadRole::StandIn, kind),
        };
        let name = self.thread_name(format_args!("{kind}-{index}"));
        let info = ThreadInfo {
            role,
            index,
            name: name.clone(),
        };
        let run = move |body: &dyn ThreadBody| body.run(NewThread { info, duty });
        self.spawn(name, self.threads.config.stack_size, run)
    }

    /// Starts a thread that does `errand` as an outside thread, and that nobody joins.
    pub(crate) fn start_errand(
        &self,
        kind: &'static str,
        errand: impl FnOnce() + Send + 'static,
    ) -> Result<(), BuildError> {
        let duty = Duty::Errand(kind, Box::new(errand));
        self.start_thread(duty, self.threads.make_way(Crew::Ordinary))
            .map(drop)
    }

    pub(super) fn thread_name(&self, ending: impl std::fmt::Display) -> String {
        let prefix = self.threads.config.name.as_deref();
        format!("{}-{ending}", prefix.unwrap_or("fw"))
    }

    pub(super) fn body(&self) -> Arc<dyn ThreadBody> {
        (self.threads.body.upgrade()).expect("a borrowed pool has an owner")
    }

    fn spawn(
        &self,
        name: String,
        stack_size: Option<usize>,
        run: impl FnOnce(&dyn ThreadBody) + Send + 'static,
    ) -> Result<Started, BuildError> {
        let mut builder = thread::Builder::new().name(name.clone());
        if let Some(bytes) = stack_size {
            builder = builder.stack_size(bytes);
        }
        let (body, has_begun) = (self.body(), Arc::new(AtomicBool::new(false)));
        let begun = Arc::clone(&has_begun);
        let spawned = builder.spawn(move || {
            begun.store(true, Relaxed);
            run(&*body);
        });
        match spawned {
            Ok(handle) => Ok(Started {
                handle,
                name,
                has_begun,
            }),
            Err(cause) => Err(BuildError::Thread { name, cause }),
        }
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
