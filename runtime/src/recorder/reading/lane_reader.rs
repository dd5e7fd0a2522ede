//! Turns the records of one lane into events, and counts those that were overwritten first.

use std::sync::Arc;

use framewise_trace::format::{Counter, Event, Log, Lost, Mark, Span, Thread, Usage};

use crate::recorder::storage::lane::Lane;
use crate::recorder::storage::record::{LogLine, Note, Record};
use crate::recorder::storage::ring::Ring;
use crate::recorder::storage::rows::Words;
use crate::recorder::time::clock::{Clock, Ticks};

pub(crate) struct LaneReader {
    lane: Arc<Lane>,
    items: Cursor,
    notes: Cursor,
}

/// What one read found in a lane.
pub(crate) struct LaneCopy {
    open: Vec<Record>,
    items: Batch,
    notes: Batch,
    /// The end of the trace, if this is its last read.
    cut: Option<Ticks>,
}

struct Cursor {
    next: u64,
    /// The last record read.
    last: Option<Words>,
}

struct Batch {
    /// The record read before these.
    previous: Option<Words>,
    /// How many were overwritten between that one and these.
    lost: u64,
    records: Vec<Words>,
}

impl Cursor {
    fn new(ring: &Ring, since: Ticks) -> Self {
        let next = ring.first_since(since);
        Self { next, last: None }
    }

    fn read(&mut self, ring: &Ring) -> Batch {
        let copied = ring.copy(self.next..u64::MAX);
        let (lost, previous) = (copied.first - self.next, self.last);
        self.next = copied.end();
        self.last = copied.records.last().copied().or(previous);
        Batch {
            previous,
            lost,
            records: copied.records,
        }
    }
}

impl Batch {
    fn has(&self, open: &Record) -> bool {
        let newest_first = self.records.iter().rev().chain(&self.previous);
        newest_first
            .take_while(|&&words| Record(words).written() >= open.start())
            .any(|words| open.is_same(words))
    }
}

impl LaneReader {
    pub(crate) fn new(lane: Arc<Lane>, since: Ticks) -> Self {
        Self {
            items: Cursor::new(&lane.items, since),
            notes: Cursor::new(&lane.notes, since),
            lane,
        }
    }

    pub(crate) fn thread(&self) -> Thread {
        self.lane.definition()
    }

    /// How many records have been overwritten since the last read.
    pub(crate) fn overwritten(&self) -> u64 {
        let lost = |ring: &Ring, next| ring.copy(next..next).first - next;
        lost(&self.lane.items, self.items.next) + lost(&self.lane.notes, self.notes.next)
    }

    /// What is open is copied before the rings, so a record that ends meanwhile may be seen twice,
    /// but is never missed.
    pub(crate) fn copy(&mut self, cut: Option<Ticks>) -> LaneCopy {
        LaneCopy {
            open: cut.map(|_| self.lane.running()).unwrap_or_default(),
            items: self.items.read(&self.lane.items),
            notes: self.notes.read(&self.lane.notes),
            cut,
        }
    }

    pub(crate) fn decode(&self, copy: LaneCopy, clock: &Clock, events: &mut Vec<Event>) {
        let cut = copy.cut.unwrap_or(Ticks::MAX);
        events.reserve(copy.items.records.len() + copy.notes.records.len());
        for batch in [&copy.items, &copy.notes] {
            let written = |words: &Words| Record(*words).written();
            let mut lost = Lost {
                thread: Some(self.lane.id),
                count: batch.lost,
                from: clock.nanos(batch.previous.as_ref().map_or(self.lane.created, written)),
                to: clock.nanos(batch.records.first().map_or_else(|| clock.now(), written)),
            };
            for record in batch.records.iter().copied().map(Record) {
                if record.start() > cut {
                    continue;
                }
                let end = Some(record.written()).filter(|&end| end <= cut);
                match self.event(record, end, clock) {
                    Some(event) => events.push(event),
                    None => {
                        lost.count += 1;
                        lost.to = clock.nanos(record.written());
                    }
                }
            }
            if lost.count > 0 {
                lost.to = lost.to.min(clock.nanos(cut.min(clock.now())));
                lost.from = lost.from.min(lost.to);
                events.push(Event::Lost(lost));
            }
        }
        for open in copy.open {
            if open.start() <= cut && !copy.items.has(&open) && !copy.notes.has(&open) {
                events.extend(self.event(open, None, clock));
            }
        }
    }

    /// `None` for a log line whose text has been overwritten.
    fn event(&self, record: Record, end: Option<Ticks>, clock: &Clock) -> Option<Event> {
        let (thread, end) = (self.lane.id, end.map(|end| clock.nanos(end)));
        let Some(note) = record.to_note() else {
            return record.to_item(thread, end, clock).map(Event::Item);
        };
        let (time, frame) = (clock.nanos(record.start()), record.note_frame());
        Some(match note {
            Note::Span(kind) => Event::Span(Span {
                thread,
                start: time,
                end,
                frame,
                kind,
            }),
            Note::Mark(kind) => Event::Mark(Mark {
                thread,
                time,
                frame,
                kind,
            }),
            Note::Counter(amount) => Event::Counter(Counter {
                thread,
                time,
                frame,
                site: amount.site,
                unit: amount.unit,
                adds: amount.adds,
                value: amount.value,
            }),
            Note::Log(line) => Event::Log(Log {
                thread,
                time,
                frame,
                job: line.job,
                level: line.level,
                message: self.text_of(&line)?,
            }),
            Note::Measure(measure) => measure.to_event(thread, time, end.unwrap_or(time)),
            Note::Usage(totals) => Event::Usage(Usage {
                thread,
                time,
                cpu: totals.cpu,
                switches: totals.switches,
            }),
        })
    }

    fn text_of(&self, line: &LogLine) -> Option<String> {
        let length = usize::from(line.text_bytes);
        let records = length.div_ceil(size_of::<Words>()) as u64;
        let copied = self.lane.text.copy(line.text_at..line.text_at + records);
        let whole = copied.records.len() as u64 == records;
        let bytes: &[u8] = bytemuck::cast_slice(&copied.records);
        whole.then(|| String::from_utf8_lossy(&bytes[..length]).into_owned())
    }
}
