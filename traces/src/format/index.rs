//! Where a file's chunks of events are and what times they cover, so that any time can be read
//! without the rest.
//!
//! Each head gives the times of the chunk before it, so the heads alone make the index. Wherever
//! they do not follow on from each other, the [`Reader`] takes over and accounts for the damage.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::chunk::{Head, kind};
use super::scanner::inflate;
use super::{Damage, Event, Gap, Header, Limit, Nanos, ReadError, Reader};

/// The first byte of the records that a trace has most of.
pub(crate) mod tag {
    pub const FRAME: u8 = 3;
    pub const ITEM: u8 = 4;
    pub const SPAN: u8 = 5;
    pub const MARK: u8 = 6;
    pub const COUNTER: u8 = 7;
    pub const LOG: u8 = 8;
    pub const USAGE: u8 = 9;
    /// From `Scheduled` to `LibraryTask`.
    pub const STRUCTURE: std::ops::RangeInclusive<u8> = 25..=29;
}

pub(crate) trait Source: Read + Seek + Send {}

impl<S: Read + Seek + Send> Source for S {}

pub(crate) struct Index {
    source: Mutex<Box<dyn Source>>,
    pub header: Header,
    /// The events that have no time: names, threads, keys, losses and so on.
    pub definitions: Vec<Event>,
    /// In the order of the file.
    pub chunks: Vec<Chunk>,
    /// From the earliest event to the latest.
    pub extent: Range<Nanos>,
    damage: Damage,
}

pub(crate) struct Chunk {
    offset: u64,
    head: Head,
    /// The first and the last moment of its events.
    pub from: Nanos,
    pub to: Nanos,
    /// Whether one of them is known to be open, and so to last beyond `to`.
    is_open: bool,
    events: u32,
    /// What the first to read all of it found, unless that is in the index's damage already.
    condition: OnceLock<Condition>,
}

enum Condition {
    Whole { unknown_events: u64 },
    Damaged,
}

impl Chunk {
    pub fn inflated_bytes(&self) -> u64 {
        self.head.inflated_bytes.into()
    }

    /// The last moment that it may have something to say about.
    pub fn reach(&self) -> Nanos {
        if self.is_open { Nanos::MAX } else { self.to }
    }
}

impl Index {
    /// Tells `progress` now and then how many bytes it has passed.
    pub fn new(mut source: Box<dyn Source>, progress: &dyn Fn(u64)) -> Result<Index, ReadError> {
        let mut reader = Reader::new(&mut source)?;
        let (mut definitions, mut chunks) = (Vec::new(), Vec::new());
        let mut is_saved = None;
        while reader.outcome.is_none() {
            chunks.extend(reader.index_open_chunk(&mut definitions)?);
            // A head does not say that an event is open. A stream writes those last, where their
            // chunk covers all their time, but a saved trace must be read to find them.
            if is_saved == Some(false) {
                reader.skim(&mut chunks)?;
            }
            is_saved = is_saved.or(chunks.first().map(is_in_order_of_start));
            progress(reader.scanner.offset);
            reader.next_chunk();
        }
        let header = reader.header().clone();
        let damage = reader.finish()?;
        let from = chunks.iter().map(|chunk| chunk.from).min().unwrap_or(0);
        let to = chunks.iter().map(|chunk| chunk.to).max().unwrap_or(0);
        Ok(Index {
            source: Mutex::new(source),
            header,
            definitions,
            chunks,
            extent: from..to,
            damage,
        })
    }

    /// What is known to be damaged. A chunk is checked only when it is read.
    pub fn damage(&self) -> Damage {
        let mut damage = self.damage.clone();
        for chunk in &self.chunks {
            match chunk.condition.get() {
                Some(Condition::Whole { unknown_events }) => {
                    damage.unknown_events += unknown_events
                }
                Some(Condition::Damaged) => {
                    damage.skipped_bytes += Head::BYTES as u64 + u64::from(chunk.head.stored_bytes);
                    damage.gaps.push(Gap {
                        from: chunk.from,
                        to: chunk.to,
                        events: Some(chunk.events.into()),
                    });
                }
                None => {}
            }
        }
        damage
            .gaps
            .sort_by_key(|gap| (gap.events.is_none(), gap.from));
        damage
    }

    /// Each chunk's last moment and inflated size, in order of time.
    pub fn sizes_by_end(&self) -> Vec<(Nanos, u64)> {
        let size = |chunk: &Chunk| (chunk.to, chunk.inflated_bytes());
        let mut sizes: Vec<_> = self.chunks.iter().map(size).collect();
        sizes.sort_unstable();
        sizes
    }

    /// Runs `read` on the whole file, from its start.
    pub fn rewound<T>(&self, read: impl FnOnce(&mut dyn Read) -> T) -> io::Result<T> {
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.rewind()?;
        Ok(read(&mut *source))
    }

    /// Gives `each` the events of `chunks` whose [`tag`] is `wanted`. The others cost next to nothing.
    pub fn read<'c>(
        &self,
        chunks: impl IntoIterator<Item = &'c Chunk>,
        wanted: impl Fn(u8) -> bool,
        mut each: impl FnMut(&Event),
    ) -> Result<(), ReadError> {
        let (mut stored, mut payload) = (Vec::new(), Vec::new());
        for chunk in chunks {
            stored.resize(chunk.head.stored_bytes as usize, 0);
            let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
            source.seek(SeekFrom::Start(chunk.offset + Head::BYTES as u64))?;
            source.read_exact(&mut stored)?;
            drop(source);
            if !inflate(&chunk.head, &stored, &mut payload) {
                chunk.condition.get_or_init(|| Condition::Damaged);
                continue;
            }
            let (mut rest, mut unknown_events, mut is_read_whole) = (&payload[..], 0, true);
            while let Ok((record, after)) = postcard::take_from_bytes::<&[u8]>(rest) {
                rest = after;
                Limit::EventBytes.allow(record.len() as u64)?;
                if record.first().is_some_and(|&tag| !wanted(tag)) {
                    is_read_whole = false;
                } else if let Ok(event) = &postcard::from_bytes(record) {
                    each(event);
                } else {
                    unknown_events += 1;
                }
            }
            if is_read_whole {
                (chunk.condition).get_or_init(|| Condition::Whole { unknown_events });
            }
        }
        Ok(())
    }
}

/// Of a file's first chunk. Only a writer that sorts has settled any time by then.
fn is_in_order_of_start(first: &Chunk) -> bool {
    first.head.history.settled > first.from
}

impl<R: Read + Seek> Reader<R> {
    /// Reads the rest of the chunk that is open, and describes it if it has events.
    fn index_open_chunk(&mut self, definitions: &mut Vec<Event>) -> Result<Option<Chunk>, Limit> {
        let (offset, head) = self.scanner.last_chunk;
        let mut chunk = Chunk {
            offset,
            head,
            from: Nanos::MAX,
            to: 0,
            is_open: false,
            events: 0,
            condition: Condition::Whole { unknown_events: 0 }.into(),
        };
        while self.position < self.payload.len() {
            let Some(event) = self.decode()? else {
                continue;
            };
            let Some((from, to)) = event.period() else {
                definitions.push(event);
                continue;
            };
            (chunk.from, chunk.to) = (chunk.from.min(from), chunk.to.max(to));
            chunk.is_open |= event.is_open();
            chunk.events += 1;
        }
        Ok(Some(chunk).filter(|chunk| chunk.events > 0))
    }

    /// Passes over the chunks of events that come next, as long as a head follows each and agrees.
    fn skim(&mut self, chunks: &mut Vec<Chunk>) -> Result<(), ReadError> {
        let mut offset = self.scanner.offset;
        let mut next = self.scanner.head_at(offset)?;
        while let Some(head) = next.filter(|head| head.kind == kind::EVENTS) {
            Limit::StoredChunkBytes.allow(head.stored_bytes.into())?;
            Limit::InflatedChunkBytes.allow(head.inflated_bytes.into())?;
            let end = offset + Head::BYTES as u64 + u64::from(head.stored_bytes);
            next = self.scanner.head_at(end)?;
            let Some(after) = next.map(|next| next.history) else {
                break;
            };
            let (extent, before) = (after.previous, head.history.events);
            if before != self.events || after.events != before.saturating_add(extent.events.into())
            {
                break;
            }
            chunks.push(Chunk {
                offset,
                head,
                from: extent.from.min(extent.to),
                to: extent.to,
                is_open: false,
                events: extent.events,
                condition: OnceLock::new(),
            });
            (self.events, offset) = (after.events, end);
            self.settled = self.settled.max(head.history.settled);
        }
        Ok(self.scanner.resume_at(offset)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tag_is_the_first_byte_of_its_kind_of_event() {
        let mut tested = std::collections::BTreeSet::new();
        for event in crate::format::tests::every_kind::version_1() {
            let expected = match event {
                Event::Frame(_) => tag::FRAME,
                Event::Item(_) => tag::ITEM,
                Event::Span(_) => tag::SPAN,
                Event::Mark(_) => tag::MARK,
                Event::Counter(_) => tag::COUNTER,
                Event::Log(_) => tag::LOG,
                Event::Usage(_) => tag::USAGE,
                _ => continue,
            };
            assert_eq!(postcard::to_allocvec(&event).unwrap()[0], expected);
            tested.insert(expected);
        }
        assert_eq!(tested.len(), 7);
    }
}
