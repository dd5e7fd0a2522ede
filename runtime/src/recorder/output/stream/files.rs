//! Writes a stream's events, and moves on to a new file when one is full.
//!
//! The next file begins as a frame does. Frames may overlap, so the full file goes on getting a
//! copy of each event until the frames that began in it have ended. So a frame is whole in exactly
//! one file. What is still running when a file ends is open there, and whole in a later one.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender};
use std::{fs, io, mem};

use framewise_trace::format::{
    End, Event, Frame, FrameIndex, Header, Item, LostOnly, Nanos, NextFile, SaveReason, Span,
    Writer,
};

use super::Stream;
use super::part::{Failure, Part};
use crate::recorder::output::claim::{Claim, with_suffix};
use crate::recorder::output::disk::{DiskUse, failed};
use crate::recorder::report::RecorderReport;

/// The end of what has not ended.
const NOT_YET: Nanos = Nanos::MAX;
/// A full file waits this many bytes for a frame to begin, and then splits the one that is open.
const MOST_EXCESS: u64 = 16 << 20;
/// A full file waits for its open frames until this many later ones have ended.
const MOST_OVERLAP: u64 = 8;

/// What one read of the rings gave. For a stream that rotates, that includes what is open.
pub(super) struct Round {
    pub(super) events: Vec<Event>,
    pub(super) then: Then,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Then {
    GoOn,
    Flush,
    FlushUpTo(Nanos),
    Finish,
}

/// What came of a round.
pub(super) struct Outcome {
    /// The file that is being written.
    pub(super) path: PathBuf,
    pub(super) news: Vec<RecorderReport>,
    pub(super) flushed: Result<bool, Failure>,
}

pub(super) struct Plan {
    /// Of the first file.
    pub(super) path: PathBuf,
    /// The same, proof against a change of working directory.
    absolute: PathBuf,
    rotate_at: Option<u64>,
    keep_newest: usize,
    header: Header,
    disk: DiskUse,
}

impl Plan {
    pub(super) fn new(
        stream: &Stream,
        path: &Path,
        header: Header,
        disk: &DiskUse,
    ) -> io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            absolute: std::path::absolute(path)?,
            rotate_at: stream.rotate_at,
            keep_newest: stream.keep_newest,
            header,
            disk: disk.clone(),
        })
    }

    pub(super) fn rotates(&self) -> bool {
        self.rotate_at.is_some()
    }
}

pub(super) struct Files {
    plan: Plan,
    current: Part,
    /// Counts files from 1.
    number: u64,
    /// The file before `current`, while it waits for these frames.
    previous: Option<(Part, Vec<FrameIndex>)>,
    /// The first file stays claimed, since its name stands for all the others.
    first: Option<Part>,
    /// The complete files after the first, oldest first.
    complete: VecDeque<PathBuf>,
    /// The names, threads and keys so far, with which each file begins.
    definitions: Vec<Event>,
    /// The latest end of anything written.
    reached: Nanos,
    news: Vec<RecorderReport>,
}

impl Files {
    /// Gives an outcome for the header, and then one for each round.
    pub(super) fn run(plan: Plan, first: Claim, rounds: &Receiver<Round>, to: &Sender<Outcome>) {
        let path = plan.path.clone();
        let begun = Part::begin((first, path.clone()), &plan.disk, &plan.header, &[], 0);
        let tell = |path, news, flushed| {
            drop(to.send(Outcome {
                path,
                news,
                flushed,
            }))
        };
        let mut files = match begun {
            Ok(current) => Self::new(plan, current),
            Err(failure) => return tell(path, Vec::new(), Err(failure)),
        };
        tell(path, Vec::new(), Ok(true));
        for Round { events, then } in rounds {
            let written = files.write(events, then == Then::Finish);
            let flushed = written.and_then(|()| files.end_round(then));
            tell(
                files.current.path.clone(),
                mem::take(&mut files.news),
                flushed,
            );
        }
    }

    fn new(plan: Plan, current: Part) -> Self {
        Self {
            plan,
            current,
            number: 1,
            previous: None,
            first: None,
            complete: VecDeque::new(),
            definitions: Vec::new(),
            reached: 0,
            news: Vec::new(),
        }
    }

    fn end_round(&mut self, then: Then) -> Result<bool, Failure> {
        match then {
            Then::GoOn => return Ok(false),
            Then::Flush => self.each_part(|part| part.with_writer(Writer::flush))?,
            Then::FlushUpTo(time) => {
                self.each_part(|part| part.with_writer(|writer| writer.flush_up_to(time)))?;
            }
            Then::Finish => {
                self.current.with_writer(Writer::finish_in_place)?;
                let (path, reason) = (self.current.path.clone(), SaveReason::Requested);
                self.news.push(RecorderReport::Saved { path, reason });
            }
        }
        Ok(true)
    }

    fn each_part(
        &mut self,
        action: impl FnMut(&mut Part) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let previous = self.previous.iter_mut().map(|(part, _)| part);
        previous.chain([&mut self.current]).try_for_each(action)
    }

    fn write(&mut self, mut events: Vec<Event>, is_last: bool) -> Result<(), Failure> {
        let Some(limit) = self.plan.rotate_at else {
            return events
                .iter()
                .try_for_each(|event| self.current.write(event));
        };
        let end_of = |event: &Event| stretch(event).map(|(_, end)| end);
        events.sort_by_cached_key(end_of);
        let mut frame_starts: Vec<_> = frames(&events).map(|frame| frame.start).collect();
        frame_starts.sort_unstable();

        for (index, event) in events.iter().enumerate() {
            let Some(end) = end_of(event) else {
                self.define(event)?;
                continue;
            };
            let rest = &events[index..];
            let is_over = is_last && end == NOT_YET;
            if !is_over && let Some(time) = self.time_to_rotate(limit, &frame_starts, end) {
                self.begin_next(time, rest)?;
            }
            if let Some((_, awaited)) = &self.previous
                && (awaited.is_empty()
                    || is_over
                    || self.current.frames >= MOST_OVERLAP
                    || self.current.bytes() >= limit.max(MOST_EXCESS))
            {
                self.end_previous(rest)?;
            }
            match end {
                NOT_YET if is_last => self.current.write(event)?,
                NOT_YET => {}
                _ => self.route(event, end)?,
            }
        }
        Ok(())
    }

    fn define(&mut self, event: &Event) -> Result<(), Failure> {
        let is_outdated = |known: &Event| match (known, event) {
            (Event::Key(old), Event::Key(new)) => old.key == new.key,
            (Event::Thread(old), Event::Thread(new)) => old.id == new.id,
            _ => false,
        };
        if matches!(event, Event::Key(_) | Event::Thread(_)) {
            self.definitions.retain(|known| !is_outdated(known));
        }
        self.definitions.push(event.clone());
        self.each_part(|part| part.write(event))
    }

    /// When the next file begins, if that is before an event that ends at `end`.
    fn time_to_rotate(&mut self, limit: u64, frame_starts: &[Nanos], end: Nanos) -> Option<Nanos> {
        let excess = self.current.bytes().checked_sub(limit.max(1))?;
        let written = self.reached.max(self.current.since);
        if self.previous.is_some() || end <= written {
            return None;
        }
        let next_frame = frame_starts.get(frame_starts.partition_point(|&start| start <= written));
        let has_no_frames = frame_starts.is_empty() && self.current.frames == 0;
        match next_frame {
            Some(&start) if start <= end => Some(start),
            _ => (end != NOT_YET && (has_no_frames || excess >= MOST_EXCESS)).then_some(end),
        }
    }

    fn begin_next(&mut self, time: Nanos, rest: &[Event]) -> Result<(), Failure> {
        self.number += 1;
        let Plan { disk, header, .. } = &self.plan;
        let wanted = with_suffix(&self.plan.absolute, &format!(".{}", self.number));
        let claimed = disk.during(|| Claim::of(&wanted));
        let claimed = claimed.map_err(|error| Failure::new(&wanted, error))?;
        let next = Part::begin(claimed, disk, header, &self.definitions, time)?;
        let full = mem::replace(&mut self.current, next);
        let began_there = |frame: &&Frame| (full.since..time).contains(&frame.start);
        let awaited = frames(rest).filter(began_there).map(|frame| frame.index);
        let awaited = awaited.collect();
        self.previous = Some((full, awaited));
        Ok(())
    }

    fn route(&mut self, event: &Event, end: Nanos) -> Result<(), Failure> {
        self.reached = self.reached.max(end);
        let Some((previous, awaited)) = &mut self.previous else {
            return self.current.write(event);
        };
        match event {
            Event::Frame(frame) if frame.start >= self.current.since => self.current.write(event),
            Event::Frame(frame) => {
                awaited.retain(|&index| index != frame.index);
                previous.write(event)
            }
            _ => self.each_part(|part| part.write(event)),
        }
    }

    fn end_previous(&mut self, rest: &[Event]) -> Result<(), Failure> {
        let Some((mut part, _)) = self.previous.take() else {
            return Ok(());
        };
        let (time, reason) = (self.reached.max(self.current.since), SaveReason::Rotated);
        let had_begun = |event: &&Event| stretch(event).is_some_and(|(start, _)| start <= time);
        let name = self.current.path.file_name().unwrap_or_default();
        let name = name.to_string_lossy().into_owned();
        let ending = [
            Event::NextFile(NextFile { name }),
            Event::End(End { time, reason }),
        ];
        let running = rest.iter().filter(had_begun).filter_map(before_its_end);
        running
            .chain(ending)
            .try_for_each(|event| part.write(&event))?;
        part.with_writer(Writer::finish_in_place)?;

        let path = part.path.clone();
        match self.first {
            None => self.first = Some(part),
            Some(_) => self
                .complete
                .push_back(self.plan.disk.during(move || { part }.path)),
        }
        self.news.push(RecorderReport::Saved { path, reason });
        self.delete_oldest();
        Ok(())
    }

    fn delete_oldest(&mut self) {
        if self.complete.len() > self.plan.keep_newest
            && let Some(path) = self.complete.pop_front()
            && let Err(error) = self.plan.disk.during(|| fs::remove_file(&path))
            && error.kind() != io::ErrorKind::NotFound
        {
            let error = failed("delete", &path, &error);
            self.news.push(RecorderReport::Failed { path, error });
        }
    }
}

fn frames(events: &[Event]) -> impl Iterator<Item = &Frame> {
    events.iter().filter_map(|event| match event {
        Event::Frame(frame) => Some(frame),
        _ => None,
    })
}

/// The times that decide which files an event goes to. A definition has none, and goes to all.
fn stretch(event: &Event) -> Option<(Nanos, Nanos)> {
    match event {
        Event::Lost(lost) | Event::LostOnly(LostOnly { lost, .. }) => Some((lost.from, lost.to)),
        Event::Pending(_) | Event::End(_) => Some((NOT_YET, NOT_YET)),
        _ if event.is_open() => event.period().map(|(start, _)| (start, NOT_YET)),
        _ => event.period(),
    }
}

/// What a file that ends during the event shows of it.
fn before_its_end(event: &Event) -> Option<Event> {
    Some(match *event {
        Event::Frame(frame) => Event::Frame(Frame {
            end: None,
            end_thread: frame.begin_thread,
            ..frame
        }),
        Event::Item(item) => Event::Item(Item {
            end: None,
            panicked: false,
            ..item
        }),
        Event::Span(span) => Event::Span(Span { end: None, ..span }),
        Event::Lost(_) | Event::LostOnly(_) => event.clone(),
        _ => return None,
    })
}
