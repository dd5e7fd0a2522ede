//! News from the recorder's own threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::{fmt, io};

use framewise_trace::format::SaveReason;

use super::Recorder;

/// Something that happened while the recorder wrote a file by itself.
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
}

impl RecorderReport {
    /// Whether something was lost, or is not where it was meant to be.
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
    pub(super) fn report(&self, report: RecorderReport) {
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
