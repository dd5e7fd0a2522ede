//! What can go wrong.

use std::any::Any;
use std::sync::Arc;
use std::{error, fmt, io};

/// Why a job did not succeed, or why it cannot be waited for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobError {
    /// The job panicked.
    #[non_exhaustive]
    Panicked {
        /// The job's name.
        job: &'static str,
        /// The panic's message.
        message: Arc<str>,
    },
    /// The job was skipped, because something that it depends on failed.
    #[non_exhaustive]
    DependencyFailed {
        /// The job's name.
        job: &'static str,
        /// The failure at the start of the chain.
        cause: Arc<JobError>,
    },
    /// The job was cancelled, or was a signal that was dropped unset.
    #[non_exhaustive]
    Cancelled {
        /// The job's name.
        job: &'static str,
    },
    /// The wait could never have ended: the job needs the waiter, or a job beneath the waiter on
    /// its thread, to finish first.
    #[non_exhaustive]
    Deadlock {
        /// The name of the job that was waited for.
        job: &'static str,
    },
    /// The job finished more than a million failures and cancellations ago, and nothing says any
    /// longer whether it was one of them. Only a wait for that very job gives this: its dependents
    /// run. It never happens to a job whose scope is still open.
    #[non_exhaustive]
    Expired {},
    /// The handle, or one that the job depends on, came from another scheduler.
    #[non_exhaustive]
    ForeignHandle {},
    /// The wait was given up to free its thread: jobs that wait held all that
    /// [`emergency_threads`](crate::Builder::emergency_threads) or the OS allow, while others stood
    /// ready. The job itself has not failed.
    #[non_exhaustive]
    OutOfThreads {
        /// The name of the job that was waited for.
        job: &'static str,
    },
}

impl JobError {
    /// The error of `job`, one of whose dependencies ended with `self`.
    pub(crate) fn inherited_by(self, job: &'static str) -> JobError {
        match self {
            JobError::ForeignHandle {} => self,
            JobError::DependencyFailed { cause, .. } => JobError::DependencyFailed { job, cause },
            cause => JobError::DependencyFailed {
                job,
                cause: Arc::new(cause),
            },
        }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked { job, message } => write!(f, "job \"{job}\" panicked: {message}"),
            Self::DependencyFailed { job, cause } => {
                write!(f, "job \"{job}\" was skipped: {cause}")
            }
            Self::Cancelled { job } => write!(f, "job \"{job}\" was cancelled"),
            Self::Deadlock { job } => write!(
                f,
                "waiting for job \"{job}\" would deadlock: it needs a job that this wait holds up"
            ),
            Self::OutOfThreads { job } => write!(
                f,
                "the wait for job \"{job}\" was given up: waiting jobs hold every thread that \
                 `max_threads` and `emergency_threads` allow"
            ),
            Self::Expired {} => f.write_str("a job may have failed, too long ago to say why"),
            Self::ForeignHandle {} => f.write_str("a job handle came from another scheduler"),
        }
    }
}

impl error::Error for JobError {}

/// The text of a panic, which is a string unless `panic_any` raised it.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    literal
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("(a value that is not text)")
}

/// Why a scheduler could not be built. No thread is left running.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// A setting is out of range.
    #[non_exhaustive]
    Setting {
        /// The builder method.
        name: &'static str,
        /// What is wrong with its value.
        problem: String,
    },
    /// The OS refused a thread or its priority, or the start hook panicked.
    #[non_exhaustive]
    Thread {
        /// The thread's name.
        name: String,
        /// What went wrong.
        cause: io::Error,
    },
    /// The recorder could not start.
    #[non_exhaustive]
    Recorder {
        /// What went wrong.
        cause: io::Error,
    },
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting { name, problem } => write!(f, "the setting `{name}` {problem}"),
            Self::Thread { name, cause } => write!(f, "could not start thread \"{name}\": {cause}"),
            Self::Recorder { cause } => write!(f, "could not start the recorder: {cause}"),
        }
    }
}

impl error::Error for BuildError {}

/// Why a [`Graph`](crate::Graph) could not be built.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GraphError {
    /// Some nodes wait for each other, by their edges or the order of their declared data.
    #[non_exhaustive]
    Cycle {
        /// Their names. Each must run before the next, and the last before the first.
        nodes: Vec<&'static str>,
    },
    /// A node declares one input twice, with a write among them.
    #[non_exhaustive]
    DeclaredTwice {
        /// The node's name.
        node: &'static str,
        /// The input's name.
        input: &'static str,
    },
    /// A node names a node or an input of another graph, or a mailbox of another scheduler.
    #[non_exhaustive]
    Foreign {
        /// The node's name.
        node: &'static str,
    },
}

impl fmt::Display for GraphError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle { nodes } => {
                f.write_str("the graph has a cycle: ")?;
                (nodes.iter()).try_for_each(|node| write!(f, "\"{node}\" runs before "))?;
                write!(f, "\"{}\"", nodes.first().unwrap_or(&""))
            }
            Self::DeclaredTwice { node, input } => write!(
                f,
                "node \"{node}\" declares \"{input}\" twice, and writes it: declare it once, with \
                 `write()`"
            ),
            Self::Foreign { node } => write!(
                f,
                "node \"{node}\" names a node or an input of another graph, or a mailbox of another \
                 scheduler"
            ),
        }
    }
}

impl error::Error for GraphError {}

/// Why a library with its own copy of Framewise cannot use its host's scheduler.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PluginError {
    /// The two copies come from different sources, features or compilers, so their types may differ.
    #[non_exhaustive]
    OtherBuild {},
    /// The two have different global allocators, and each frees what the other allocates.
    #[non_exhaustive]
    OtherAllocator {},
}

impl fmt::Display for PluginError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this library cannot use its host's scheduler: ")?;
        f.write_str(match self {
            Self::OtherBuild {} => "build both with the same Framewise, features and compiler",
            Self::OtherAllocator {} => "give both the same global allocator",
        })
    }
}

impl error::Error for PluginError {}
