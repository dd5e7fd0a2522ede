//! Gathers events, in any order and however odd, into a [`Trace`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::lane::LaneData;
use super::losses::Losses;
use super::measures::Measures;
use super::nesting::Records;
use super::record::{ItemShape, LAST_MOMENT, Link, NONE, Record, Shape, pack_frame};
use super::structure::Structure;
use super::{Counts, NameId, Names, TimerSpan, Trace, frames, timers, verdicts};
use crate::analysis::Series;
use crate::analysis::series::{BackgroundWaits, BacklogAge};
use crate::format::{
    Counter, Crash, Damage, End, Event, Frame, FrameIndex, Header, Item, JobId, Log, Lost,
    LostOnly, Mark, MarkKind, Nanos, Pacing, Pending, Priority, Release, Site, Source, Span,
    SpanKind, Thread, ThreadId, ThreadRole, Usage,
};

#[derive(Debug, Default)]
pub(crate) struct Builder {
    lanes: Vec<GrowingLane>,
    lane_places: HashMap<ThreadId, usize>,
    shapes: Vec<Shape>,
    shape_places: HashMap<u128, u32>,
    sites: Vec<Site>,
    /// In place of `sites`.
    pub(super) names: Option<Arc<Names>>,
    keys: BTreeMap<String, String>,
    frames: Vec<Frame>,
    pacing: HashMap<FrameIndex, Pacing>,
    logs: Vec<Log>,
    counters: Vec<Counter>,
    measures: Measures,
    structure: Structure,
    backlog: Vec<(Nanos, f64)>,
    background_waits: BackgroundWaits,
    lost: Vec<Lost>,
    narrowed: Vec<LostOnly>,
    pending: Vec<Pending>,
    ending: Option<End>,
    crash: Option<Crash>,
    next_file: Option<String>,
    earliest: Option<Nanos>,
    latest: Nanos,
    counts: Counts,
}

#[derive(Debug)]
struct GrowingLane {
    records: Records,
    data: LaneData,
}

impl Builder {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        match *event {
            Event::Item(ref item) => self.add_item(item),
            Event::Span(span) => self.add_span(&span),
            Event::Site(ref site) => self.sites.push(site.clone()),
            Event::Thread(ref thread) => self.lane(thread.id).data.thread = thread.clone(),
            Event::Key(ref key) => drop(self.keys.insert(key.key.clone(), key.value.clone())),
            Event::Frame(frame) => {
                self.bounds(frame.start, frame.end);
                self.lane(frame.begin_thread);
                self.lane(frame.end_thread);
                self.frames.push(frame);
            }
            Event::Pacing(pacing) => drop(self.pacing.insert(pacing.frame, pacing)),
            Event::Mark(mark) => {
                let time = self.moment(mark.time);
                match mark.kind {
                    MarkKind::Backlog(items) => self.backlog.push((time, items.into())),
                    _ => (self.lane(mark.thread).data.marks).push(Mark { time, ..mark }),
                }
            }
            Event::Counter(counter) => {
                let time = self.moment(counter.time);
                self.counters.push(Counter { time, ..counter });
            }
            Event::Log(ref log) => {
                let time = self.moment(log.time);
                self.lane(log.thread);
                self.logs.push(Log {
                    time,
                    ..log.clone()
                });
            }
            Event::Usage(usage) => {
                let time = usage.time.min(LAST_MOMENT);
                (self.lane(usage.thread).data.usage).push(Usage { time, ..usage });
            }
            Event::Lost(lost) => self.lost.push(lost),
            Event::LostOnly(only) => self.narrowed.push(only),
            Event::Pending(ref pending) => self.pending.push(pending.clone()),
            Event::KernelWork(_)
            | Event::Transfers(_)
            | Event::Memory(_)
            | Event::OtherThread(_)
            | Event::LockWait(_)
            | Event::SlowElements(_)
            | Event::Module(_)
            | Event::Stack(_) => self.measures.add(event),
            Event::Scheduled(_)
            | Event::Awaited(_)
            | Event::Batch(_)
            | Event::Fork(_)
            | Event::LibraryTask(_) => self.structure.add(event),
            Event::End(end) => {
                self.moment(end.time);
                self.ending = Some(end);
            }
            Event::Crash(ref crash) => self.crash = Some(crash.clone()),
            Event::NextFile(ref next) => self.next_file = Some(next.name.clone()),
        }
    }

    /// Counts a background item's wait in the backlog, without the item.
    pub fn add_wait(&mut self, start: Nanos, ready: Nanos) {
        self.background_waits.add(start.min(LAST_MOMENT), ready);
    }

    /// Makes the trace last for at least this time.
    pub fn cover(&mut self, time: Range<Nanos>) {
        self.bounds(time.start, Some(time.end));
    }

    #[inline]
    fn add_item(&mut self, item: &Item) {
        let (link, released_by) = match item.released_by {
            Release::Thread(thread) => (Link::Thread, thread.0.into()),
            Release::Parent(job) => (Link::Parent, job.0.get()),
            Release::Dependency(job) => (Link::Dependency, job.0.get()),
        };
        let shape = Shape::Item(ItemShape {
            site: item.site,
            priority: item.priority,
            seat: item.seat,
            source: item.source,
            link,
            share: item.share,
            batch: item.batch,
            panicked: item.panicked,
            tagged: item.tag.is_some(),
        });
        let mut record = Record {
            job: item.job.0.get(),
            link: released_by,
            frame: pack_frame(item.frame),
            ran_in: pack_frame(item.ran_in),
            debt: item.debt,
            ..self.record(shape, item.start, item.end)
        };
        record.delay = u32::try_from(record.start.saturating_sub(item.ready)).unwrap_or(NONE);

        if item.priority == Priority::Background {
            self.background_waits.add(record.start, item.ready);
        }

        let place = self.lane_place(item.thread);
        let lane = &mut self.lanes[place];
        record.extra = lane.data.extras.len() as u32;
        lane.data.extras.extend(item.tag);
        if record.delay == NONE {
            lane.data.extras.push(item.ready);
        }
        lane.records.add(record, &self.shapes);
        self.counts.items += 1;
        self.counts.steals += u64::from(matches!(item.source, Source::Stolen(_)));
        self.counts.share_takes += u64::from(item.share);
    }

    fn add_span(&mut self, span: &Span) {
        let raw = |job: Option<JobId>| job.map_or(0, |job| job.0.get());
        let (mut job, mut link) = (0, 0);
        let shape = match span.kind {
            SpanKind::Wait(wait) => {
                (job, link) = (raw(wait.target), raw(wait.ended_by));
                Shape::Wait {
                    call: wait.call,
                    site: wait.target_site,
                    priority: wait.priority,
                }
            }
            SpanKind::Park => Shape::Park,
            SpanKind::Blocking => Shape::Blocking,
            SpanKind::SeatWait => Shape::SeatWait,
            SpanKind::MakeRoom => Shape::MakeRoom,
            SpanKind::Checkpoint => Shape::Checkpoint,
            SpanKind::Timer(site) | SpanKind::External(site) | SpanKind::Pacing(site) => {
                let (start, end) = self.bounds(span.start, span.end);
                return self.lane(span.thread).data.timers.push(TimerSpan {
                    site,
                    start,
                    end,
                    frame: span.frame,
                    external: !matches!(span.kind, SpanKind::Timer(_)),
                    pacing: matches!(span.kind, SpanKind::Pacing(_)),
                    open: span.end.is_none(),
                    depth: 0,
                    holder: 0,
                });
            }
        };
        let record = Record {
            job,
            link,
            frame: pack_frame(span.frame),
            ..self.record(shape, span.start, span.end)
        };
        let place = self.lane_place(span.thread);
        self.lanes[place].records.add(record, &self.shapes);
    }

    #[inline(always)]
    fn record(&mut self, shape: Shape, start: Nanos, end: Option<Nanos>) -> Record {
        let open = end.is_none();
        let (start, end) = self.bounds(start, end);
        let known = self.shape_places.get(&shape.key()).copied();
        let shape = known.unwrap_or_else(|| self.new_shape(shape));
        Record {
            start,
            end,
            job: 0,
            link: 0,
            delay: 0,
            extra: 0,
            shape,
            parent: NONE,
            frame: NONE,
            ran_in: NONE,
            self_time: 0,
            depth: 0,
            debt: 0,
            open,
        }
    }

    #[cold]
    fn new_shape(&mut self, shape: Shape) -> u32 {
        let place = self.shapes.len() as u32;
        self.shapes.push(shape);
        self.shape_places.insert(shape.key(), place);
        place
    }

    /// A start and an end in order. What is open ends at `Nanos::MAX` until the trace's end is known.
    #[inline]
    fn bounds(&mut self, start: Nanos, end: Option<Nanos>) -> (Nanos, Nanos) {
        let start = self.moment(start);
        let end = end.map_or(Nanos::MAX, |end| self.moment(end.max(start)));
        (start, end)
    }

    #[inline]
    fn moment(&mut self, time: Nanos) -> Nanos {
        let time = time.min(LAST_MOMENT);
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
        self.latest = self.latest.max(time);
        time
    }

    fn lane(&mut self, thread: ThreadId) -> &mut GrowingLane {
        let place = self.lane_place(thread);
        &mut self.lanes[place]
    }

    #[inline]
    fn lane_place(&mut self, id: ThreadId) -> usize {
        let known = self.lane_places.get(&id).copied();
        known.unwrap_or_else(|| self.new_lane(id))
    }

    #[cold]
    fn new_lane(&mut self, id: ThreadId) -> usize {
        let data = LaneData {
            position: 0,
            thread: Thread {
                id,
                name: format!("thread {}", id.0),
                role: ThreadRole::Outside,
            },
            records: Vec::new(),
            extras: Vec::new(),
            timers: Vec::new(),
            marks: Vec::new(),
            usage: Vec::new(),
        };
        let records = Records::default();
        self.lanes.push(GrowingLane { records, data });
        self.lane_places.insert(id, self.lanes.len() - 1);
        self.lanes.len() - 1
    }

    pub fn finish(mut self, header: Header, damage: Damage) -> Trace {
        let end = self.latest;
        let arrange = |(position, lane): (usize, GrowingLane)| {
            let mut data = lane.data;
            data.position = position;
            data.records = lane.records.finish(&self.shapes, end);
            timers::arrange(&mut data.timers, end);
            data.marks.sort_by_key(|mark| mark.time);
            data.usage.sort_by_key(|usage| usage.time);
            data
        };
        (self.lanes).sort_by_key(|lane| (lane.data.thread.role as u8, lane.data.thread.id));
        let lanes: Vec<_> = self.lanes.into_iter().enumerate().map(arrange).collect();

        let losses = Losses::new(&self.lost, &self.narrowed, &damage);
        let mut frames = frames::arrange(self.frames, losses.holes.clone(), end);
        verdicts::give(&mut frames, &lanes, &self.pacing, self.ending);

        let names = (self.names).unwrap_or_else(|| Arc::new(Names::new(self.sites)));
        let name = |shape: Shape| shape.site().map_or(NameId(0), |site| names.of(site));
        self.logs.sort_by_key(|log| log.time);
        self.counters.sort_by_key(|counter| counter.time);
        self.pending.sort_by_key(|pending| pending.job);
        self.pending.dedup_by(|part, first| {
            let is_same_job = part.job == first.job;
            if is_same_job {
                first.waits_for.append(&mut part.waits_for);
            }
            is_same_job
        });
        let backlog_age = BacklogAge::new(self.background_waits, &self.pending, end);
        Trace {
            header,
            damage,
            extent: self.earliest.unwrap_or(0)..end,
            lane_places: lanes.iter().map(|l| (l.thread.id, l.position)).collect(),
            lanes,
            shapes: self.shapes.iter().map(|&s| (s, name(s))).collect(),
            names,
            frame_places: frames.iter().map(|f| (f.index, f.position)).collect(),
            frames,
            keys: self.keys,
            logs: self.logs,
            counters: self.counters,
            measures: self.measures.sorted(),
            structure: self.structure,
            backlog: backlog_age.complete(Series::new(self.backlog)),
            backlog_age: Arc::new(backlog_age),
            lost: self.lost,
            losses,
            pending: self.pending,
            ending: self.ending,
            crash: self.crash,
            next_file: self.next_file,
            counts: self.counts,
            by_job: OnceLock::new(),
            by_releaser: OnceLock::new(),
            kept: Default::default(),
        }
    }
}
