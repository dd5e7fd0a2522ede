//! Writes a trace for other tools. Each function buffers its output, and flushes it at the end.

mod chrome;
mod table;

pub(crate) use chrome::PROCESS_NAME;
pub use chrome::chrome;
pub use table::{frames_csv, items_csv};

use super::Trace;
use crate::format::{FrameIndex, Item, Priority, Release, Source};

/// The engine's number for a frame, if the trace has that frame.
fn frame_number(trace: &Trace, index: Option<FrameIndex>) -> Option<u64> {
    Some(trace.frame(index?)?.number)
}

fn priority(item: &Item) -> &'static str {
    match item.priority {
        Priority::High => "high",
        Priority::Normal => "normal",
        Priority::Low => "low",
        Priority::Background => "background",
    }
}

/// Where an item was found, and the seat that it was stolen from.
fn source(item: &Item) -> (&'static str, Option<u16>) {
    match item.source {
        Source::Own => ("own", None),
        Source::Shared => ("shared", None),
        Source::Stolen(victim) => ("stolen", Some(victim)),
        Source::Claimed => ("claimed", None),
    }
}

/// The id of the job that made an item ready.
fn released_by(item: &Item) -> Option<u64> {
    match item.released_by {
        Release::Parent(job) | Release::Dependency(job) => Some(job.0.get()),
        Release::Thread(_) => None,
    }
}
