//! News from the recorder's own threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::{fmt, io};

use framewise_trace::format::SaveReason;

use super::Recorder;

/// Something that happened while the recorder wrote a file by itself, or that the scheduler had to
/// do to keep from hanging.
///
/// Receive these with `Builder::on_recorder_report`. Otherwise the bad news goes to standard error.
#[derive(Debug)]
#[non_exhaustive]
pub enum RecorderReport {
    /// The flight recorder saved a trace, or a stream completed a file.
    #[non_exhaustive]
    Saved {
        /// The file.
        path: PathBuf,
        /// Why it was saved.
        reason: SaveReason,
    },
    /// A file could not be written or deleted. A stream stops there, and keeps what it had.
    #[non_exhaustive]
    Failed {
        /// The file.
        path: PathBuf,
        /// The cause, with the path in its message.
        error: io::Error,
    },
    /// A stream lacks events because the disk was slow or full. This comes as soon as any are lost,
    /// at growing intervals while that goes on, and once more when the stream ends.
    #[non_exhaustive]
    Dropped {
        /// The file.
        path: PathBuf,
        /// How many so far, in the whole stream. After a failed write this includes all since the
        /// last flush that succeeded.
        events: u64,
    },
    /// Another stream has the file that was asked for, so this one writes to a file of its own.
    #[non_exhaustive]
    Diverted {
        /// The file that was asked for.
        wanted: PathBuf,
        /// The file that is being written.
        path: PathBuf,
    },
    /// There was no memory for a thread's rings. This is reported for the first such thread only.
    #[non_exhaustive]
    NoMemory {
        /// How many events of each kind that thread keeps instead. It may be none.
        ring_events: usize,
    },
    /// Names have run out, and new ones show as [`Name::TOO_MANY`](crate::Name::TOO_MANY). This is
    /// reported once.
    #[non_exhaustive]
    TooManyNames {},
    /// Stacks were asked for, and will not be sampled.
    #[non_exhaustive]
    NoStacks {
        /// Why not.
        reason: String,
    },
    /// Jobs that wait or block held every thread while others were ready, so more threads were
    /// started. This comes at most once a minute.
    #[non_exhaustive]
    PastThreadCap {
        /// The cap.
        max_threads: usize,
    },
    /// A thread was needed and none could be started. This comes at most once a minute.
    #[non_exhaustive]
    OutOfThreads {
        /// The limit that was reached, or why the OS refused.
        cause: String,
    },
    /// A signal that a job was waiting for was cancelled, so that a shutdown or a panic could go on.
    #[non_exhaustive]
    SignalGivenUp {
        /// The signal's name.
        signal: &'static str,
    },
    /// A shutdown returned while jobs were still running, since they might never have ended.
    #[non_exhaustive]
    JobsLeftRunning {},
}

impl RecorderReport {
    /// Whether it is anything but a file that was saved as it should be.
    pub fn is_problem(&self) -> bool {
        !matches!(self, Self::Saved { .. })
    }

    pub(super) fn print_if_problem(self) {
        if self.is_problem() {
            // Unlike `eprintln`, this does not panic when standard error is closed.
            let _ = io::Write::write_fmt(&mut io::stderr(), format_args!("framewise: {self}\n"));
        }
    }
}

impl Recorder {
    pub(crate) fn report(&self, report: RecorderReport) {
        // A callback that panics must not end the recording. The panic hook has told of it.
        let _ = catch_unwind(AssertUnwindSafe(|| (self.0.report)(report)));
    }
}

impl fmt::Display for RecorderReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saved { path, .. } => write!(f, "saved {}", path.display()),
            Self::NoMemory { ring_events } => write!(
                f,
                "there is no memory for a thread's rings, so it keeps only {ring_events} events of \
                 each kind: lower ring_events"
            ),
            Self::TooManyNames {} => write!(
                f,
                "there are too many names, so new ones show as \"{}\": give things of one kind one \
                 name, and tell them apart with a tag",
                crate::Name::TOO_MANY
            ),
            Self::Failed { error, .. } => error.fmt(f),
            Self::PastThreadCap { max_threads } => write!(
                f,
                "jobs that wait or block held every thread, so the scheduler went past its cap of \
                 {max_threads}: raise `max_threads`, or replace the waits with `after`"
            ),
            Self::OutOfThreads { cause } => write!(f, "a job needs another thread: {cause}"),
            Self::SignalGivenUp { signal } => write!(
                f,
                "nothing set the signal \"{signal}\", so it was cancelled to end the waits for it"
            ),
            Self::JobsLeftRunning {} => {
                f.write_str("the shutdown gave up waiting for jobs that are still running")
            }
            Self::Diverted { wanted, path } => write!(
                f,
                "another stream has {}, so this one records to {}",
                wanted.display(),
                path.display()
            ),
            Self::NoStacks { reason } => write!(f, "stacks are unavailable: {reason}"),
            Self::Dropped { path, events } => write!(
                f,
                "{} lacks {events} events, which could not be written in time",
                path.display()
            ),
        }
    }
}
