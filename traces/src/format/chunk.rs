//! The bytes of a file: its signature, and the head in front of each chunk.

use postcard::fixint::le;
use serde::{Deserialize, Serialize};

use super::{Event, Nanos};

/// The first bytes of every version. The version follows, as two little-endian bytes.
pub(super) const SIGNATURE: [u8; 8] = *b"\x89FWTRACE";
pub(super) const PREAMBLE_BYTES: usize = SIGNATURE.len() + 2;

/// Starts each chunk. `0xF8` never occurs in UTF-8, so no text can pose as a chunk.
pub(super) const MARKER: [u8; 4] = *b"\xF8FW1";

/// What a chunk holds. A byte and not an enum, since later versions may add kinds.
pub(super) mod kind {
    /// The header.
    pub const HEADER: u8 = 0;
    /// Events that others depend on. The same chunk stands before and after a chunk of events.
    pub const DEFINITIONS: u8 = 1;
    /// All other events.
    pub const EVENTS: u8 = 2;
    /// The header once more. It ends the file.
    pub const END: u8 = 3;
}

/// Describes a chunk, and enough of those before it to say what their loss would mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub kind: u8,
    #[serde(with = "le")]
    pub stored_bytes: u32,
    #[serde(with = "le")]
    pub inflated_bytes: u32,
    #[serde(with = "le")]
    pub payload_crc: u32,
    pub history: History,
}

/// What the writer had written before a chunk.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The records in chunks of definitions, with each counted once.
    #[serde(with = "le")]
    pub definitions: u64,
    /// The records in chunks of events.
    #[serde(with = "le")]
    pub events: u64,
    /// The latest time in any of them.
    #[serde(with = "le")]
    pub reach: Nanos,
    /// Whatever was over before this time is in this chunk or an earlier one.
    #[serde(with = "le")]
    pub settled: Nanos,
    /// The last chunk of events.
    pub previous: Extent,
}

/// How many events a chunk has, and the time that they cover.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    #[serde(with = "le")]
    pub events: u32,
    #[serde(with = "le")]
    pub from: Nanos,
    #[serde(with = "le")]
    pub to: Nanos,
}

impl Head {
    /// The marker, the fields, and a checksum of both.
    pub const BYTES: usize = MARKER.len() + 65 + 4;
    const CHECKED_BYTES: usize = Self::BYTES - 4;

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        let (checked, crc) = bytes.split_at_mut(Self::CHECKED_BYTES);
        let (marker, fields) = checked.split_at_mut(MARKER.len());
        marker.copy_from_slice(&MARKER);
        postcard::to_slice(&self, fields).expect("every field has a fixed size");
        crc.copy_from_slice(&crc32fast::hash(checked).to_le_bytes());
        bytes
    }

    /// The head that `bytes` start with, if it is whole.
    pub fn parse(bytes: &[u8]) -> Option<Head> {
        let (checked, crc) = bytes.get(..Self::BYTES)?.split_at(Self::CHECKED_BYTES);
        let fields = checked.strip_prefix(&MARKER)?;
        if crc != crc32fast::hash(checked).to_le_bytes() {
            return None;
        }
        postcard::from_bytes(fields).ok()
    }
}

/// When an event began and ended. `None` for a definition: losing one of those would spoil
/// events anywhere in the file, so they are stored twice.
pub(super) fn period(event: &Event) -> Option<(Nanos, Nanos)> {
    let (start, end) = match event {
        Event::Site(_) | Event::Thread(_) | Event::Key(_) | Event::Lost(_) => return None,
        Event::Pending(_) | Event::LostOnly(_) => return None,
        Event::Crash(_) | Event::NextFile(_) => return None,
        Event::Frame(frame) => (frame.start, frame.end),
        Event::Pacing(pacing) => (pacing.start, None),
        Event::Item(item) => (item.start, item.end),
        Event::Span(span) => (span.start, span.end),
        Event::Mark(mark) => (mark.time, None),
        Event::Counter(counter) => (counter.time, None),
        Event::Log(log) => (log.time, None),
        Event::Usage(usage) => (usage.time, None),
        Event::Module(_) => return None,
        Event::Memory(memory) => (memory.time, None),
        Event::KernelWork(work) => (work.end, None),
        Event::Transfers(transfers) => (transfers.end, None),
        Event::OtherThread(other) => (other.end, None),
        Event::LockWait(wait) => (wait.start, Some(wait.end)),
        Event::SlowElements(slow) => (slow.start, Some(slow.end)),
        Event::Stack(stack) => (stack.start, None),
        Event::Scheduled(scheduled) => (scheduled.time, None),
        Event::Awaited(awaited) => (awaited.time, None),
        Event::Batch(batch) => (batch.start, None),
        Event::Fork(fork) => (fork.offered, Some(fork.end)),
        Event::LibraryTask(task) => (task.time, None),
        Event::End(end) => (end.time, None),
    };
    Some((start, end.unwrap_or(start).max(start)))
}
