//! Turns a lane's records into events, and its overwritten records into a loss.

use framewise_trace::format::{Counter, Event, Log, Lost, LostOnly, Mark, Span, Usage};

use crate::recorder::storage::lane::{Lane, MAX_LINE_BYTES};
use crate::recorder::storage::record::{LogLine, Note, Record};
use crate::recorder::storage::rows::Words;
use crate::recorder::storage::structure;
use crate::recorder::storage::track::Track;
use crate::recorder::time::clock::{Clock, Ticks};

/// Room for the text of a log line.
pub(super) type Text = [u8; MAX_LINE_BYTES];

/// An event, with a log line's text kept apart so that it needs no allocation.
pub(crate) enum Found<'a> {
    Event(Event),
    /// The message is empty.
    Log(Log, &'a str),
}

impl Found<'_> {
    pub(crate) fn into_event(self) -> Event {
        match self {
            Found::Event(event) => event,
            Found::Log(log, text) => Event::Log(Log {
                message: text.to_owned(),
                ..log
            }),
        }
    }
}

/// Records of one ring that were overwritten before they were read.
pub(super) struct Gap {
    pub(super) count: u64,
    pub(super) from: Ticks,
    /// `None` until a later record is seen.
    pub(super) to: Option<Ticks>,
}

pub(super) struct Decoder<'a> {
    pub(super) lane: &'a Lane,
    pub(super) clock: &'a Clock,
    /// The end of the trace. What began after it is left out, and what ended after it is open.
    pub(super) cut: Ticks,
}

impl Decoder<'_> {
    /// Decodes the next record of a ring. `gap` holds what is missing before it.
    #[inline]
    pub(super) fn ended<'t>(
        &self,
        track: Track,
        record: Record,
        gap: &mut Gap,
        text: &'t mut Text,
    ) -> Option<Found<'t>> {
        gap.to.get_or_insert(record.written());
        if track.is_structure() {
            let row = Some(record.0).filter(|_| record.written() <= self.cut)?;
            return structure::to_event(row, self.lane.id, self.clock).map(Found::Event);
        }
        if record.start() > self.cut {
            return None;
        }
        let end = Some(record.written()).filter(|&end| end <= self.cut);
        let found = self.event(record, end, text);
        if found.is_none() {
            gap.count += 1;
            gap.to = Some(record.written());
        }
        found
    }

    /// Decodes a record that was open, unless it has turned up in its ring as well.
    pub(super) fn open<'t>(
        &self,
        record: Record,
        newest_first: impl Iterator<Item = Words>,
        text: &'t mut Text,
    ) -> Option<Found<'t>> {
        let mut later = newest_first.take_while(|&words| Record(words).written() >= record.start());
        if record.start() > self.cut || later.any(|words| record.is_same(&words)) {
            return None;
        }
        self.event(record, None, text)
    }

    pub(super) fn loss(&self, track: Track, gap: Gap) -> impl Iterator<Item = Event> {
        let lost = (gap.count > 0).then(|| {
            let to = gap
                .to
                .unwrap_or(Ticks::MAX)
                .min(self.cut)
                .min(self.clock.now());
            Lost {
                thread: Some(self.lane.id),
                count: gap.count,
                from: self.clock.nanos(gap.from.min(to)),
                to: self.clock.nanos(to),
            }
        });
        let only = (lost.zip(track.detail())).map(|(lost, detail)| LostOnly { lost, detail });
        (only.map(Event::LostOnly).into_iter()).chain(lost.map(Event::Lost))
    }

    /// `None` for a log line whose text has been overwritten.
    #[inline]
    fn event<'t>(
        &self,
        record: Record,
        end: Option<Ticks>,
        text: &'t mut Text,
    ) -> Option<Found<'t>> {
        let clock = self.clock;
        let (thread, end) = (self.lane.id, end.map(|end| clock.nanos(end)));
        let Some(note) = record.to_note() else {
            return Some(Found::Event(Event::Item(
                record.to_item(thread, end, clock)?,
            )));
        };
        let (time, frame) = (clock.nanos(record.start()), record.note_frame());
        Some(Found::Event(match note {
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
            Note::Sum(site, unit) => Event::Counter(Counter {
                thread,
                time,
                frame,
                site,
                unit,
                adds: true,
                value: record.sum(),
            }),
            Note::Log(line) => {
                let log = Log {
                    thread,
                    time,
                    frame,
                    job: line.job,
                    level: line.level,
                    message: String::new(),
                };
                return Some(Found::Log(log, self.text_of(&line, text)?));
            }
            Note::Measure(measure) => measure.to_event(thread, time, end.unwrap_or(time)),
            Note::Usage(totals) => Event::Usage(Usage {
                thread,
                time,
                cpu: totals.cpu,
                switches: totals.switches,
            }),
        }))
    }

    fn text_of<'t>(&self, line: &LogLine, text: &'t mut Text) -> Option<&'t str> {
        let text = text.get_mut(..line.text_bytes.into())?;
        for (number, piece) in (line.text_at..).zip(text.chunks_mut(size_of::<Words>())) {
            let words = self.lane.text.get(number)?;
            piece.copy_from_slice(&bytemuck::bytes_of(&words)[..piece.len()]);
        }
        str::from_utf8(text).ok()
    }
}
