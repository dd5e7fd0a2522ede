//! News from the recorder's own threads.

use std::path::PathBuf;
use std::{fmt, io};

use framewise_trace::format::SaveReason;

/// Something that happened while the recorder wrote a file by itself.
///
/// Receive these with `Builder::on_recorder_report`. Otherwise the bad news goes to standard error.
#[derive(Debug)]
#[non_exhaustive]
pub enum RecorderReport {
    /// The flight recorder saved a trace, or a stream reached its end.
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
    /// A stream has ended, and lacks events because the disk was slow or full.
    #[non_exhaustive]
    Dropped {
        /// The file.
        path: PathBuf,
        /// How many. After a failed write this includes all since the last flush that succeeded.
        events: u64,
    },
}

impl RecorderReport {
    /// Whether something was lost.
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

impl fmt::Display for RecorderReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Saved { path, .. } => write!(f, "saved {}", path.display()),
            Self::Failed { error, .. } => error.fmt(f),
            Self::Dropped { path, events } => write!(
                f,
                "{} lacks {events} events, which could not be written in time",
                path.display()
            ),
        }
    }
}
