//! Why a file cannot be read at all. What can be read in part is [`Damage`](super::Damage).

use std::{error::Error, fmt, io};

use super::{Limit, VERSION};

/// Why a trace could not be read.
#[derive(Debug)]
#[non_exhaustive]
pub enum ReadError {
    /// The source failed.
    Io(io::Error),
    /// There is not one byte.
    Empty,
    /// It is some other kind of file.
    NotATrace,
    /// It starts as a trace, but has no whole chunk.
    NothingWhole,
    /// It has this format version, which is newer than [`VERSION`].
    NewerVersion(u16),
    /// It is past this limit.
    PastLimit(Limit),
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ReadError::Io(error) => error.fmt(f),
            ReadError::Empty => f.write_str("the file is empty"),
            ReadError::NotATrace => f.write_str("not a Framewise trace"),
            ReadError::NothingWhole => {
                f.write_str("the trace is truncated or damaged, and has no whole chunk")
            }
            ReadError::NewerVersion(version) => write!(
                f,
                "the trace has format version {version}, which is newer than this program's \
                 version {VERSION}: update Framewise to read it"
            ),
            ReadError::PastLimit(limit) => write!(f, "the trace is past the limit of {limit}"),
        }
    }
}

impl Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        ReadError::Io(error)
    }
}

impl From<Limit> for ReadError {
    fn from(limit: Limit) -> Self {
        ReadError::PastLimit(limit)
    }
}
