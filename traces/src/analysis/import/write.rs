//! Writes what was gathered as a trace, in order of time.

use std::io::{self, Write};

use foldhash::HashMap;

use super::events::{File, OPEN, Point, Role, Span, Time};
use crate::analysis::model::IMPORTED_FROM;
use crate::format::{
    self, Counter, End, Event, Frame, FrameIndex, Header, Key, Log, Lost, Nanos, Pacing,
    SaveReason, Site, SiteId, SpanKind, Thread, ThreadId, ThreadRole, Unit, write_in_order,
};

/// `frames` are places in the file's spans, and `waits` are names.
pub(super) fn trace(
    file: &File,
    frames: &[usize],
    waits: &[u32],
    budget: Nanos,
    out: impl Write,
) -> io::Result<()> {
    let starts =
        (file.spans.iter().map(|span| span.start)).chain(file.points.iter().map(|point| point.0));
    let ends = file
        .spans
        .iter()
        .map(|span| span.end)
        .filter(|&end| end != OPEN);
    let zero = starts.clone().min().unwrap_or(0);
    let mut converter = Converter {
        file,
        frames,
        roles: file.names.iter().map(|name| name.role).collect(),
        phases: HashMap::default(),
        budget,
        zero,
    };
    waits
        .iter()
        .for_each(|&name| converter.roles[name as usize] = Role::Wait);
    let definitions = converter.definitions();
    let end = Event::End(End {
        time: converter.nanos(starts.chain(ends).max().unwrap_or(zero)),
        reason: SaveReason::Requested,
    });

    let mut spans = file.spans.iter().enumerate().peekable();
    let mut points = file.points.iter().peekable();
    let timed = std::iter::from_fn(|| {
        let next_span = spans.peek().map_or(OPEN, |(_, span)| span.start);
        match points.next_if(|point| point.0 < next_span) {
            Some(point) => Some([Some(converter.point(point)), None]),
            None => spans.next().map(|(at, span)| converter.span(at, span)),
        }
    });
    let events = definitions
        .into_iter()
        .chain(timed.flatten().flatten())
        .chain([end]);
    let header = Header {
        recorder_version: env!("CARGO_PKG_VERSION").to_owned(),
        ..Header::default()
    };
    write_in_order(out, &header, events)?.flush()
}

struct Converter<'a> {
    file: &'a File,
    frames: &'a [usize],
    /// By name.
    roles: Vec<Role>,
    phases: HashMap<&'a str, SiteId>,
    budget: Nanos,
    zero: Time,
}

impl Converter<'_> {
    fn definitions(&mut self) -> Vec<Event> {
        let file = self.file;
        let site = |id, name: &str, file: &str, line| {
            let (name, file) = (name.to_owned(), file.to_owned());
            Event::Site(Site {
                id,
                name,
                file,
                line,
            })
        };
        let names = (0..).map(SiteId).zip(&file.names);
        let mut events: Vec<_> = names
            .map(|(id, name)| site(id, &name.text, &name.file, name.line))
            .collect();
        let own = (self.frames.iter()).filter_map(|&at| file.own_frames.get(&file.spans[at].start));
        for phase in own.filter_map(|own| own.phase.as_deref()) {
            self.phases.entry(phase).or_insert_with(|| {
                let id = SiteId(events.len() as u32);
                events.push(site(id, phase, "", 0));
                id
            });
        }
        let mut is_used = vec![false; file.threads.len()];
        let threads = (file.spans.iter().map(|span| span.thread))
            .chain(file.points.iter().map(|point| point.1));
        threads.for_each(|thread| is_used[thread as usize] = true);
        events.extend(
            (0..)
                .zip(is_used)
                .filter(|(_, is_used)| *is_used)
                .map(|(id, _)| {
                    Event::Thread(Thread {
                        id: ThreadId(id),
                        name: file.thread_name(id),
                        role: ThreadRole::Outside,
                    })
                }),
        );
        let keys = file
            .keys
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        events.extend(
            keys.chain([(IMPORTED_FROM, "Chrome trace JSON")])
                .map(|(key, value)| {
                    let (key, value) = (key.to_owned(), value.to_owned());
                    Event::Key(Key { key, value })
                }),
        );
        events
    }

    fn nanos(&self, time: Time) -> Nanos {
        time.abs_diff(self.zero)
    }

    fn frame_at(&self, time: Time) -> Option<FrameIndex> {
        let begun = self
            .frames
            .partition_point(|&at| self.file.spans[at].start <= time);
        Some(FrameIndex(begun.checked_sub(1)? as u32))
    }

    fn span(&self, at: usize, span: &Span) -> [Option<Event>; 2] {
        let (thread, site, start) = (
            ThreadId(span.thread),
            SiteId(span.name),
            self.nanos(span.start),
        );
        let end = (span.end != OPEN).then(|| self.nanos(span.end));
        let Ok(position) = self.frames.binary_search(&at) else {
            let kind = match self.roles[span.name as usize] {
                Role::Timer => SpanKind::Timer(site),
                Role::Wait => SpanKind::External(site),
                Role::Pacing => SpanKind::Pacing(site),
            };
            let frame = self.frame_at(span.start);
            return [
                Some(Event::Span(format::Span {
                    thread,
                    start,
                    end,
                    frame,
                    kind,
                })),
                None,
            ];
        };
        let (index, own) = (
            FrameIndex(position as u32),
            self.file.own_frames.get(&span.start),
        );
        let frame = Frame {
            index,
            number: own.map_or(position as u64, |own| own.frame),
            start,
            end: end.filter(|_| !own.is_some_and(|own| own.open)),
            begin_thread: thread,
            end_thread: thread,
            budget: own.map_or(self.budget, |own| own.budget_ns),
            phase: own.and_then(|own| self.phases.get(own.phase.as_deref()?).copied()),
            guard: false,
        };
        let pause = own.filter(|own| own.after_pause).map(|_| Pacing {
            frame: index,
            start,
            waited: 0,
            after_pause: true,
        });
        [Some(Event::Frame(frame)), pause.map(Event::Pacing)]
    }

    fn point(&self, (at, thread, point): &(Time, u32, Point)) -> Event {
        let (thread, time, frame) = (ThreadId(*thread), self.nanos(*at), self.frame_at(*at));
        match *point {
            Point::Counter { name, value } => Event::Counter(Counter {
                thread,
                time,
                frame,
                site: SiteId(name),
                unit: Unit::Count,
                adds: false,
                value,
            }),
            Point::Log { level, ref message } => Event::Log(Log {
                thread,
                time,
                frame,
                job: None,
                level,
                message: message.clone(),
            }),
            Point::Lost { count, until } => Event::Lost(Lost {
                thread: Some(thread),
                count,
                from: time,
                to: self.nanos(until),
            }),
        }
    }
}
