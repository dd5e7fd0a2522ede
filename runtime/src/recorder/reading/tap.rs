//! Reads a recorder's rings while they are written, and gives a trace that stands alone (R4).
//!
//! Saves, snapshots, streams and the flight recorder all read through a [`Tap`].

use std::collections::HashSet;
use std::mem;

use framewise_trace::format::{
    End, Event, Key, Lost, MarkKind, SaveReason, SiteId, SpanKind, Thread,
};

use super::lane_reader::LaneReader;
use crate::recorder::Shared;
use crate::recorder::stacks::StackReader;
use crate::recorder::storage::frame_table::{Lookup, Summary};
use crate::recorder::time::clock::Ticks;

/// How often the last read waits for a frame's summary that is being written.
const BUSY_RETRIES: usize = 100;

pub(crate) struct Tap<'a> {
    recorder: &'a Shared,
    /// Events that ended before this, and frames that began before it, are left out.
    since: Ticks,
    lanes: Vec<(LaneReader, Option<Thread>)>,
    stacks: StackReader,
    next_frame: u64,
    /// Earlier frames that had not ended at the last read.
    open_frames: Vec<u64>,
    sites_given: HashSet<SiteId>,
    keys_given: Vec<Key>,
    events: Vec<Event>,
}

impl<'a> Tap<'a> {
    /// With `since` at 0 it reads the whole run, and counts what is gone as lost.
    pub(crate) fn new(recorder: &'a Shared, since: Ticks) -> Self {
        let frames = &recorder.frames;
        let began_earlier = |&n: &u64| frames.find(n).is_some_and(|frame| frame.start < since);
        let earlier = (frames.oldest()..frames.begun()).rev().find(began_earlier);
        Self {
            recorder,
            since,
            lanes: Vec::new(),
            stacks: StackReader::default(),
            next_frame: earlier.map_or(0, |n| n + 1),
            open_frames: Vec::new(),
            sites_given: HashSet::new(),
            keys_given: Vec::new(),
            events: Vec::new(),
        }
    }

    /// What has ended since the last read.
    pub(crate) fn read(&mut self) -> Vec<Event> {
        self.read_rings(None);
        self.take_events()
    }

    /// What has ended since the last read, and what is open. That comes again once it has ended.
    pub(crate) fn read_with_open(&mut self) -> Vec<Event> {
        self.read_rings(Some(Ticks::MAX));
        self.take_events()
    }

    /// How many events the next read will find lost, at least.
    pub(crate) fn overwritten(&mut self) -> u64 {
        self.meet_new_lanes();
        let frames = (self.recorder.frames.oldest()).saturating_sub(self.next_frame);
        let lanes = self.lanes.iter().map(|(reader, _)| reader.overwritten());
        frames + lanes.sum::<u64>()
    }

    /// The rest of the trace, cut at this moment on every thread. What is running is left open.
    pub(crate) fn finish(self, reason: SaveReason) -> Vec<Event> {
        let now = self.recorder.clock.now();
        self.finish_at(now, reason)
    }

    /// The same, for a moment that has passed and that no earlier read went beyond.
    pub(crate) fn finish_at(mut self, cut: Ticks, reason: SaveReason) -> Vec<Event> {
        let clock = &self.recorder.clock;
        self.read_rings(Some(cut));
        if let Some(probe) = self.recorder.probe.upgrade() {
            let pending = probe.pending(&|ticks| clock.nanos(ticks.min(cut)));
            self.events.extend(pending.into_iter().map(Event::Pending));
        }
        let time = clock.nanos(cut);
        self.events.push(Event::End(End { time, reason }));
        self.take_events()
    }

    fn meet_new_lanes(&mut self) {
        for lane in self.recorder.lanes.iter().skip(self.lanes.len()).cloned() {
            self.lanes.push((LaneReader::new(lane, self.since), None));
        }
    }

    fn read_rings(&mut self, cut: Option<Ticks>) {
        let recorder = self.recorder;
        // Frames are read first and given last, so that each follows all of its own events.
        let frames = self.read_frames(cut);
        self.meet_new_lanes();
        // Decoding is slow, so it waits until every ring has been copied.
        let copy = |(reader, _): &mut (LaneReader, _)| reader.copy(cut);
        let copies: Vec<_> = self.lanes.iter_mut().map(copy).collect();
        for ((reader, given), copy) in self.lanes.iter_mut().zip(copies) {
            let thread = reader.thread();
            if given.as_ref() != Some(&thread) {
                *given = Some(thread.clone());
                self.events.push(Event::Thread(thread));
            }
            reader.decode(copy, &recorder.clock, &mut self.events);
        }
        (self.stacks).read(recorder, self.since, cut, &mut self.events);
        let pacing = frames.iter().filter_map(|frame| frame.to_pacing());
        self.events.extend(pacing.map(Event::Pacing));
        let to_event = |frame: Summary| Event::Frame(frame.to_frame(&recorder.clock));
        self.events.extend(frames.into_iter().map(to_event));
    }

    fn read_frames(&mut self, cut: Option<Ticks>) -> Vec<Summary> {
        let (table, clock) = (&self.recorder.frames, &self.recorder.clock);
        let first = self.next_frame.max(table.oldest());
        let mut lost = first - self.next_frame;
        self.next_frame = table.begun();

        let mut frames = Vec::new();
        let still_open = mem::take(&mut self.open_frames);
        for sequence in still_open.into_iter().chain(first..self.next_frame) {
            let mut lookup = table.look_up(sequence);
            for _ in 0..cut.map_or(0, |_| BUSY_RETRIES) {
                let Lookup::Busy = lookup else { break };
                std::thread::yield_now();
                lookup = table.look_up(sequence);
            }
            match (lookup, cut) {
                (Lookup::Found(frame), None) if frame.end.is_some() => frames.push(frame),
                (Lookup::Found(frame), Some(Ticks::MAX)) if frame.end.is_none() => {
                    self.open_frames.push(sequence);
                    frames.push(frame);
                }
                (Lookup::Busy, Some(Ticks::MAX)) => self.open_frames.push(sequence),
                (Lookup::Found(_) | Lookup::Busy, None) => self.open_frames.push(sequence),
                (Lookup::Found(frame), Some(cut)) if frame.start > cut => {}
                (Lookup::Found(frame), Some(cut)) => frames.push(Summary {
                    end: frame.end.filter(|&end| end <= cut),
                    ..frame
                }),
                (Lookup::Overwritten | Lookup::Busy, _) => lost += 1,
            }
        }
        if lost > 0 {
            let oldest_kept = frames.first().map(|frame| frame.start);
            self.events.push(Event::Lost(Lost {
                thread: None,
                count: lost,
                from: 0,
                to: clock.nanos(
                    oldest_kept.unwrap_or_else(|| clock.now().min(cut.unwrap_or(Ticks::MAX))),
                ),
            }));
        }
        // One that was being written when this began to read could not be told from a later one.
        frames.retain(|frame| frame.start >= self.since);
        frames
    }

    /// Puts the keys that changed, and the names that the events need, in front of the events.
    fn take_events(&mut self) -> Vec<Event> {
        let keys = self.recorder.keys.lock().clone();
        let changed = keys.iter().filter(|key| !self.keys_given.contains(key));
        let mut definitions: Vec<_> = changed.cloned().map(Event::Key).collect();
        self.keys_given = keys;

        let mut previous = None;
        for site in self.events.iter().flat_map(sites_of) {
            if previous.replace(site) != Some(site) && self.sites_given.insert(site) {
                definitions.push(Event::Site(self.recorder.site_by_id(site).definition()));
            }
        }
        self.events.splice(..0, definitions);
        mem::take(&mut self.events)
    }
}

pub(crate) fn sites_of(event: &Event) -> impl Iterator<Item = SiteId> + use<> {
    let second = match event {
        Event::LockWait(wait) => wait.holder_site,
        _ => None,
    };
    site_of(event).into_iter().chain(second)
}

fn site_of(event: &Event) -> Option<SiteId> {
    match event {
        Event::Item(item) => Some(item.site),
        Event::Frame(frame) => frame.phase,
        Event::Counter(counter) => Some(counter.site),
        Event::Log(log) => log.job.map(|(_, site)| site),
        Event::LockWait(wait) => Some(wait.site),
        Event::Pending(pending) => Some(pending.site),
        Event::Span(span) => match span.kind {
            SpanKind::Wait(wait) => wait.target_site,
            SpanKind::Timer(site) | SpanKind::External(site) | SpanKind::Pacing(site) => Some(site),
            _ => None,
        },
        Event::Mark(mark) => match mark.kind {
            MarkKind::Overflow(site)
            | MarkKind::Failed(_, site, _)
            | MarkKind::CancelAsked(_, site)
            | MarkKind::SignalSet(_, site)
            | MarkKind::Posted(_, site, _)
            | MarkKind::DeferredReady(_, site) => Some(site),
            _ => None,
        },
        _ => None,
    }
}

/// How many events `events` report as lost.
pub(crate) fn lost_in(events: &[Event]) -> u64 {
    let count = |event: &Event| match event {
        Event::Lost(lost) => lost.count,
        _ => 0,
    };
    events.iter().map(count).sum()
}
