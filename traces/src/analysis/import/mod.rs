//! Turns another engine's trace, in Chrome's JSON format, into one of ours.
//!
//! Spans become timers, and the spans of one name become frames. The file knows nothing of a
//! scheduler, so the trace has no items, and says that it was imported.

mod events;
mod frames;
mod json;
mod write;

use std::fmt;
use std::io::{self, Read, Write};

use crate::format::Nanos;
use crate::lateness::DEFAULT_BUDGET;

/// How to read a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The span that is a frame. With none, the obvious one is taken.
    pub frame: Option<String>,
    /// The process, by number or name, where several have that span.
    pub process: Option<String>,
    /// The spans that wait for something outside, such as vsync.
    pub waits: Vec<String>,
    /// The budget of frames that do not state their own.
    pub budget: Option<Nanos>,
}

/// What an import did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The span that was taken for the frame, as the file names it.
    pub frame: String,
    /// The thread that has most of those.
    pub thread: String,
    /// How many frames the trace has.
    pub frames: usize,
    /// How many other spans.
    pub spans: usize,
    /// What was wrong with the file, or was left out of the trace.
    pub notes: Vec<String>,
}

/// Why a file could not be imported.
#[derive(Debug)]
#[non_exhaustive]
pub enum ImportError {
    /// It could not be read.
    Read(io::Error),
    /// The trace could not be written.
    Write(io::Error),
    /// It is not a trace, or the options do not fit it. The list is of spans to choose from.
    Unusable(String, Vec<String>),
}

impl ImportError {
    fn unusable(why: impl Into<String>) -> ImportError {
        ImportError::Unusable(why.into(), Vec::new())
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ImportError::Read(cause) => write!(f, "cannot read it: {cause}"),
            ImportError::Write(cause) => write!(f, "cannot write the trace: {cause}"),
            ImportError::Unusable(why, _) => f.write_str(why),
        }
    }
}

impl std::error::Error for ImportError {}

/// Reads `source` once, in about 24 bytes of memory for each span, and writes a trace to `out`.
pub fn chrome(
    source: impl Read,
    options: &Options,
    out: impl Write,
) -> Result<Imported, ImportError> {
    let mut collector = events::Collector::default();
    let ending = json::read(source, &mut collector)?;
    let mut file = collector.finish();
    file.notes.extend(ending);

    let find = |wanted: &String| frames::names_like(&file, wanted);
    let waits: Vec<_> = options.waits.iter().map(find).collect::<Result<_, _>>()?;
    let chosen = frames::choose(&file, options)?;
    let budget = options.budget.unwrap_or(DEFAULT_BUDGET);
    write::trace(&file, &chosen.spans, &waits.concat(), budget, out).map_err(ImportError::Write)?;
    Ok(Imported {
        frame: file.name(chosen.name).to_owned(),
        thread: file.thread_name(chosen.thread),
        frames: chosen.spans.len(),
        spans: file.spans.len() - chosen.spans.len(),
        notes: file.notes,
    })
}
