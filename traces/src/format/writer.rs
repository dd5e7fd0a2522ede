//! Writes events as a file.

use std::borrow::Borrow;
use std::io::{self, Write};
use std::{fmt, mem};

use lz4_flex::block::{CompressTable, compress_into_with_table, get_maximum_output_size};
use serde::Serialize;

use super::chunk::{Extent, Head, History, SIGNATURE, kind, period};
use super::limit::NameTally;
use super::{Event, Header, Limit, Nanos, Pending, VERSION};

/// A chunk ends once it is this large: LZ4 looks no further back, and damage costs little.
const CHUNK_BYTES: usize = 64 << 10;
/// An id takes up to ten bytes, so this many stay well within the limit on one event.
const DEPENDENCIES_PER_EVENT: usize = 1 << 16;
/// The longest that the length in front of a record can be.
const MAX_LENGTH_BYTES: usize = 10;

/// Writes a whole trace, in order of time, and returns `out`.
///
/// Prefer this to a [`Writer`] when all the events are at hand. If the file is later truncated or
/// damaged, the order confines the loss to a few frames.
pub fn write_trace<W: Write>(out: W, header: &Header, events: &[Event]) -> io::Result<W> {
    let start = |event: &Event| period(event).map(|(start, _)| start);
    let mut ordered: Vec<_> = events.iter().map(|event| (start(event), event)).collect();
    ordered.sort_by_key(|&(start, _)| start);
    write_in_order(out, header, ordered.into_iter().map(|(_, event)| event))
}

/// As [`write_trace`], for events that come by their starts, after those that have none.
pub(crate) fn write_in_order<W: Write>(
    out: W,
    header: &Header,
    events: impl Iterator<Item: Borrow<Event>>,
) -> io::Result<W> {
    let mut writer = Writer::new(out, header)?;
    for event in events {
        writer.settled = period(event.borrow()).map_or(0, |(start, _)| start);
        writer.write(event.borrow())?;
    }
    writer.finish()
}

/// Writes a trace as a stream, in constant memory. It needs no `BufWriter`.
///
/// Without [`finish`](Writer::finish), the file reads as truncated at the last whole chunk.
#[derive(Debug)]
pub struct Writer<W: Write> {
    sink: Sink<W>,
    header: Records,
    definitions: Records,
    events: Records,
    /// The time that `events` cover.
    period: Option<(Nanos, Nanos)>,
    /// Whatever was over before this time has been passed to `write`.
    settled: Nanos,
    reach_at_last_flush: Nanos,
    history: History,
    names: NameTally,
    record: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Starts a file.
    pub fn new(mut out: W, header: &Header) -> io::Result<Self> {
        let (mut record, mut header_records) = (Vec::new(), Records::default());
        encode(header, &mut record)?;
        header_records.push(&record);
        out.write_all(&SIGNATURE)?;
        out.write_all(&VERSION.to_le_bytes())?;
        let mut sink = Sink {
            out,
            chunk: Vec::new(),
            table: Table(CompressTable::large()),
        };
        sink.write(kind::HEADER, History::default(), &header_records)?;
        Ok(Writer {
            sink,
            header: header_records,
            definitions: Records::default(),
            events: Records::default(),
            period: None,
            settled: 0,
            reach_at_last_flush: 0,
            history: History::default(),
            names: NameTally::default(),
            record,
        })
    }

    /// Allocates all that it will need for events of up to `event_bytes` each. From then on it
    /// neither allocates nor frees unless it fails, as a crash handler requires.
    pub fn reserve(&mut self, event_bytes: usize) {
        let payload = CHUNK_BYTES + MAX_LENGTH_BYTES + event_bytes;
        self.record.reserve(event_bytes);
        self.events.bytes.reserve(payload);
        self.definitions.bytes.reserve(payload);
        let chunk = Head::BYTES + get_maximum_output_size(payload);
        self.sink.chunk.reserve(chunk);
    }

    /// The output. Bytes written straight to it count as damage.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.sink.out
    }

    /// Adds an event. Definitions (sites, threads, keys, losses and pending jobs) may be read back
    /// ahead of other events that were written before them.
    ///
    /// An event past a [`Limit`] is refused with [`io::ErrorKind::InvalidInput`], and the writer
    /// stays usable. After any other error, the file ends at its last whole chunk.
    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        if let Event::Pending(job) = event
            && job.waits_for.len() > DEPENDENCIES_PER_EVENT
        {
            let mut parts = job.waits_for.chunks(DEPENDENCIES_PER_EVENT).map(Vec::from);
            return parts.try_for_each(|waits_for| {
                self.write(&Event::Pending(Pending { waits_for, ..*job }))
            });
        }
        encode(event, &mut self.record)?;
        self.names.admit(event).map_err(past_limit)?;
        if let Some((start, end)) = period(event) {
            let (from, to) = self.period.unwrap_or((start, end));
            self.period = Some((from.min(start), to.max(end)));
            self.events.push(&self.record);
        } else {
            self.definitions.push(&self.record);
        }
        if self.events.bytes.len().max(self.definitions.bytes.len()) >= CHUNK_BYTES {
            self.end_chunk()?;
        }
        Ok(())
    }

    /// Ends the chunk and flushes the output, so that all events so far survive a kill.
    ///
    /// Call it only after a whole round, in which every thread's finished events were written. A
    /// reader of a truncated file trusts the times up to the round before the last.
    pub fn flush(&mut self) -> io::Result<()> {
        // Threads are drained one after another, so this round's latest time proves nothing about
        // the thread that was drained first. The last round's does.
        self.settled = self.reach_at_last_flush;
        self.end_chunk()?;
        self.reach_at_last_flush = self.history.reach;
        self.sink.out.flush()
    }

    /// Flushes, for a caller that has written all that was over before `time`. A reader of a
    /// truncated file trusts the times up to that.
    pub fn flush_up_to(&mut self, time: Nanos) -> io::Result<()> {
        self.end_chunk()?;
        self.history.settled = time;
        (self.settled, self.reach_at_last_flush) = (time, time);
        // A head carries the time, and there may be no events to put behind one.
        self.sink.write(kind::HEADER, self.history, &self.header)?;
        self.sink.out.flush()
    }

    /// Ends the file, flushes the output and returns it.
    pub fn finish(mut self) -> io::Result<W> {
        self.finish_in_place()?;
        Ok(self.sink.out)
    }

    /// Ends the file and flushes the output, but frees nothing. Readers ignore what follows.
    pub fn finish_in_place(&mut self) -> io::Result<()> {
        self.end_chunk()?;
        self.sink.write(kind::END, self.history, &self.header)?;
        self.sink.out.flush()
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        let definitions_before = self.history.definitions;
        self.write_definitions(definitions_before)?;
        self.history.definitions += u64::from(self.definitions.count);
        if let Some((from, to)) = self.period.take() {
            self.history.settled = self.settled;
            self.sink.write(kind::EVENTS, self.history, &self.events)?;
            self.history.events += u64::from(self.events.count);
            self.history.reach = self.history.reach.max(to);
            self.history.previous = Extent {
                events: self.events.count,
                from,
                to,
            };
            if self.history.events == u64::from(self.events.count) {
                // A spare for a stream that never reaches its end chunk.
                self.sink.write(kind::HEADER, self.history, &self.header)?;
            }
        }
        self.write_definitions(definitions_before)?;
        self.events.clear();
        self.definitions.clear();
        Ok(())
    }

    fn write_definitions(&mut self, before: u64) -> io::Result<()> {
        if self.definitions.count == 0 {
            return Ok(());
        }
        let history = History {
            definitions: before,
            ..self.history
        };
        self.sink
            .write(kind::DEFINITIONS, history, &self.definitions)
    }
}

/// A chunk's payload. Each record has its length in front, so a reader can skip it.
#[derive(Debug, Default)]
struct Records {
    bytes: Vec<u8>,
    count: u32,
}

impl Records {
    fn push(&mut self, record: &[u8]) {
        let mut length = [0; MAX_LENGTH_BYTES];
        let length = postcard::to_slice(&record.len(), &mut length).expect("a varint fits");
        self.bytes.extend_from_slice(length);
        self.bytes.extend_from_slice(record);
        self.count += 1;
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }
}

#[derive(Debug)]
struct Sink<W> {
    out: W,
    chunk: Vec<u8>,
    table: Table,
}

/// The compressor's working memory, which it would otherwise allocate for each chunk.
struct Table(CompressTable);

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Table")
    }
}

impl<W: Write> Sink<W> {
    fn write(&mut self, kind: u8, history: History, records: &Records) -> io::Result<()> {
        let room = get_maximum_output_size(records.bytes.len());
        self.chunk.resize(Head::BYTES + room, 0);
        let (head, payload) = self.chunk.split_at_mut(Head::BYTES);
        let stored = compress_into_with_table(&records.bytes, payload, &mut self.table.0)
            .map_err(io::Error::other)?;
        let fields = Head {
            kind,
            stored_bytes: stored as u32,
            inflated_bytes: records.bytes.len() as u32,
            payload_crc: crc32fast::hash(&payload[..stored]),
            history,
        };
        head.copy_from_slice(&fields.to_bytes());
        self.out.write_all(&self.chunk[..Head::BYTES + stored])
    }
}

fn encode(value: &impl Serialize, record: &mut Vec<u8>) -> io::Result<()> {
    record.clear();
    *record = postcard::to_extend(value, mem::take(record)).map_err(io::Error::other)?;
    Limit::EventBytes
        .allow(record.len() as u64)
        .map_err(past_limit)
}

fn past_limit(limit: Limit) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        format!("a trace has a limit of {limit}"),
    )
}
