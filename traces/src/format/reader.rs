//! Reads a file's events, and keeps account of what is missing.

use std::io::Read;
use std::ops::Range;

use super::chunk::{Head, History, kind};
use super::limit::NameTally;
use super::scanner::Scanner;
use super::{Damage, Event, Gap, Header, Limit, Nanos, ReadError};

/// Iterates over the events in a trace's whole chunks, in bounded memory. It needs no `BufReader`.
///
/// Always end with [`finish`](Reader::finish): only that says whether these were all the events.
#[derive(Debug)]
pub struct Reader<R: Read> {
    pub(super) scanner: Scanner<R>,
    header: Header,
    pub(super) payload: Vec<u8>,
    /// Where the unread records of `payload` start.
    pub(super) position: usize,
    in_definitions: bool,
    /// The records read or known to be lost, counted as in [`History`].
    pub(super) events: u64,
    definitions: u64,
    /// The most definitions that any chunk says were written before it.
    definitions_written: u64,
    pub(super) settled: Nanos,
    names: NameTally,
    damage: Damage,
    pub(super) outcome: Option<Result<(), ReadError>>,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the first whole chunk.
    pub fn new(source: R) -> Result<Self, ReadError> {
        let mut reader = Reader {
            scanner: Scanner::new(source)?,
            header: Header::default(),
            payload: Vec::new(),
            position: 0,
            in_definitions: false,
            events: 0,
            definitions: 0,
            definitions_written: 0,
            settled: 0,
            names: NameTally::default(),
            damage: Damage {
                lost_header: true,
                ..Damage::default()
            },
            outcome: None,
        };
        let head = reader.scanner.next_chunk(&mut reader.payload)?;
        reader.open_chunk(head.ok_or(ReadError::NothingWhole)?)?;
        Ok(reader)
    }

    /// The header. If its first copy is damaged, it is blank until the iterator passes another,
    /// so take it after the last event.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Reads whatever is left, and says what the file lacked or why reading stopped early.
    pub fn finish(mut self) -> Result<Damage, ReadError> {
        self.by_ref().for_each(drop);
        self.outcome.transpose()?;
        let unread = self.definitions_written.saturating_sub(self.definitions);
        self.damage.lost_definitions = self.damage.lost_definitions.saturating_add(unread);
        self.damage.skipped_bytes = self.scanner.skipped;
        Ok(self.damage)
    }

    /// Moves to the next chunk, or sets the outcome.
    #[cold]
    pub(super) fn next_chunk(&mut self) {
        let opened = match self.scanner.next_chunk(&mut self.payload) {
            Ok(Some(head)) => self.open_chunk(head),
            Ok(None) => {
                self.damage.truncated = true;
                self.damage.gaps.push(Gap {
                    from: self.settled,
                    to: Nanos::MAX,
                    events: None,
                });
                self.outcome = Some(Ok(()));
                Ok(())
            }
            Err(error) => Err(error),
        };
        if opened.is_err() {
            self.outcome = Some(opened);
        }
    }

    fn open_chunk(&mut self, head: Head) -> Result<(), ReadError> {
        let history = head.history;
        self.note_gap(&history);
        self.settled = self.settled.max(history.settled);
        self.definitions_written = self.definitions_written.max(history.definitions);
        self.in_definitions = head.kind == kind::DEFINITIONS;
        self.position = 0;
        match head.kind {
            kind::EVENTS if history.events == self.events => return Ok(()),
            kind::DEFINITIONS if history.definitions >= self.definitions => {
                self.damage.lost_definitions += history.definitions - self.definitions;
                self.definitions = history.definitions;
                return Ok(());
            }
            // The second copy of definitions that have been read.
            kind::DEFINITIONS => {}
            // Out of place: it was read before, or was counted as lost.
            kind::EVENTS => self.scanner.skipped += u64::from(head.stored_bytes),
            kind::HEADER => self.read_header()?,
            kind::END => {
                self.read_header()?;
                self.scanner.skip_rest()?;
                self.outcome = Some(Ok(()));
            }
            _ => self.damage.unknown_chunks += 1,
        }
        self.position = self.payload.len();
        Ok(())
    }

    /// Reports the events that were written before a chunk and have not been read.
    fn note_gap(&mut self, history: &History) {
        let missing = history.events.saturating_sub(self.events);
        if missing == 0 {
            return;
        }
        let (from, to) = if missing == u64::from(history.previous.events) {
            (history.previous.from, history.previous.to)
        } else {
            (self.settled, history.reach)
        };
        self.damage.gaps.push(Gap {
            from: from.min(to),
            to,
            events: Some(missing),
        });
        self.events = history.events;
    }

    fn read_header(&mut self) -> Result<(), Limit> {
        let record = self.next_record()?;
        if let Ok(header) = postcard::from_bytes(&self.payload[record]) {
            self.header = header;
            self.damage.lost_header = false;
        }
        Ok(())
    }

    /// Where the next record lies in `payload`. A bad length gives an empty one, and ends the chunk.
    #[inline]
    fn next_record(&mut self) -> Result<Range<usize>, Limit> {
        let end = self.payload.len();
        let record = match postcard::take_from_bytes::<&[u8]>(&self.payload[self.position..]) {
            Ok((record, rest)) => end - rest.len() - record.len()..end - rest.len(),
            Err(_) => end..end,
        };
        self.position = record.end;
        Limit::EventBytes.allow(record.len() as u64)?;
        Ok(record)
    }

    /// The next record's event; `None` if it is of an unknown kind.
    #[inline]
    pub(super) fn decode(&mut self) -> Result<Option<Event>, Limit> {
        let record = self.next_record()?;
        let count = if self.in_definitions {
            &mut self.definitions
        } else {
            &mut self.events
        };
        *count = count.saturating_add(1);
        // The checksum held, so a record that does not decode comes from a later writer.
        let Ok(event) = postcard::from_bytes(&self.payload[record]) else {
            self.damage.unknown_events += 1;
            return Ok(None);
        };
        self.names.admit(&event)?;
        Ok(Some(event))
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Event;

    #[inline]
    fn next(&mut self) -> Option<Event> {
        while self.outcome.is_none() {
            if self.position >= self.payload.len() {
                self.next_chunk();
                continue;
            }
            match self.decode() {
                Ok(None) => {}
                Ok(event) => return event,
                Err(limit) => self.outcome = Some(Err(limit.into())),
            }
        }
        None
    }
}
