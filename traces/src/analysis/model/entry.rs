//! A view of one item or nesting span.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;

use super::record::{ItemShape, Link, NONE, Record, Shape, unpack_frame};
use super::{Lane, NameId};
use crate::format::{
    FrameIndex, Item, JobId, Nanos, Priority, Release, SiteId, Span, SpanKind, ThreadId, Wait,
};

/// Finds an [`Entry`] again, with [`Trace::entry`](super::Trace::entry).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId {
    pub(crate) lane: u32,
    pub(crate) index: u32,
}

/// What a thread is doing. The innermost entry at a moment decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Activity {
    /// Running an item of the frame tier.
    FrameWork,
    /// Running a background item.
    BackgroundWork,
    /// Inside `blocking`, or waiting for a seat to go on.
    Blocked,
    /// Waiting for jobs, with none to run.
    Waiting,
    /// None of those. For a thread of the engine's, this includes its own code.
    Idle,
    /// In an item, but asleep or preempted. No entry is this: it is taken out of their time.
    OffCore,
}

impl Activity {
    /// All of them, in the order in which a graph stacks them.
    pub const ALL: &[Activity] = &[
        Activity::FrameWork,
        Activity::BackgroundWork,
        Activity::OffCore,
        Activity::Blocked,
        Activity::Waiting,
        Activity::Idle,
    ];

    /// Its name in a legend.
    pub fn label(self) -> &'static str {
        match self {
            Activity::FrameWork => "frame work",
            Activity::BackgroundWork => "background work",
            Activity::Blocked => "blocked",
            Activity::Waiting => "waiting",
            Activity::Idle => "idle",
            Activity::OffCore => "asleep or preempted",
        }
    }

    pub(crate) fn is_work(self) -> bool {
        matches!(self, Activity::FrameWork | Activity::BackgroundWork)
    }
}

/// An item, or one of the scheduler's spans, on a [`Lane`].
#[derive(Clone, Copy)]
pub struct Entry<'t> {
    pub(super) lane: Lane<'t>,
    pub(super) index: u32,
    pub(super) record: &'t Record,
}

impl<'t> Entry<'t> {
    /// What finds it again.
    pub fn id(self) -> EntryId {
        EntryId {
            lane: self.lane.position() as u32,
            index: self.index,
        }
    }

    /// The lane that it is on.
    pub fn lane(self) -> Lane<'t> {
        self.lane
    }

    /// Its place on that lane.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// When it started.
    pub fn start(self) -> Nanos {
        self.record.start
    }

    /// When it ended, or the end of the trace if it is open.
    pub fn end(self) -> Nanos {
        self.record.end
    }

    /// From its start to its end.
    pub fn duration(self) -> Nanos {
        self.end() - self.start()
    }

    /// Its duration, less that of the entries nested in it.
    #[inline]
    pub fn self_time(self) -> Nanos {
        if self.record.self_time != NONE {
            return self.record.self_time.into();
        }
        self.duration() - self.children().map(Entry::duration).sum::<Nanos>()
    }

    /// Whether it had not ended when the trace did.
    pub fn is_open(self) -> bool {
        self.record.open
    }

    /// How many entries hold it.
    pub fn depth(self) -> usize {
        self.record.depth.into()
    }

    /// The entry that it is nested in.
    #[inline]
    pub fn parent(self) -> Option<Entry<'t>> {
        (self.record.parent != NONE).then(|| self.lane.at(self.record.parent as usize))
    }

    /// The frame that it belongs to.
    pub fn frame(self) -> Option<FrameIndex> {
        unpack_frame(self.record.frame)
    }

    /// Where an item's job, or the job that a wait is for, was scheduled.
    pub fn site(self) -> Option<SiteId> {
        self.shape().site()
    }

    /// An item's job's name, or a word for a span: "wait", "park", "blocking" and so on.
    #[inline]
    pub fn name(self) -> &'t str {
        match self.shape() {
            Shape::Item(_) => self.lane.trace().names.text(self.name_id()),
            Shape::Wait { .. } => "wait",
            Shape::Park => "park",
            Shape::Blocking => "blocking",
            Shape::SeatWait => "wait for a seat",
            Shape::MakeRoom => "make room",
            Shape::Checkpoint => "checkpoint",
        }
    }

    /// What the thread is doing during its self time.
    #[inline]
    pub fn activity(self) -> Activity {
        match self.shape() {
            Shape::Item(item) if item.priority != Priority::Background => Activity::FrameWork,
            Shape::Item(_) | Shape::Checkpoint => Activity::BackgroundWork,
            Shape::Blocking | Shape::SeatWait => Activity::Blocked,
            Shape::Park if self.record.parent == NONE => Activity::Idle,
            Shape::Park | Shape::Wait { .. } | Shape::MakeRoom => Activity::Waiting,
        }
    }

    /// Whether it is an item rather than a span.
    pub fn is_item(self) -> bool {
        self.item_shape().is_some()
    }

    /// All that was recorded of it, if it is an item.
    #[inline]
    pub fn item(self) -> Option<Item> {
        let (shape, record) = (self.item_shape()?, self.record);
        Some(Item {
            thread: self.lane.thread(),
            job: self.job()?,
            site: shape.site,
            tag: shape.tagged.then(|| self.lane.extra(record.extra)),
            priority: shape.priority,
            seat: shape.seat,
            ready: self.ready(),
            start: record.start,
            end: (!record.open).then_some(record.end),
            source: shape.source,
            share: shape.share,
            debt: record.debt,
            batch: shape.batch,
            panicked: shape.panicked,
            frame: self.frame(),
            ran_in: self.ran_in(),
            released_by: self.release()?,
        })
    }

    /// All that was recorded of it, if it is a span.
    pub fn span(self) -> Option<Span> {
        let kind = match self.shape() {
            Shape::Item(_) => return None,
            Shape::Wait { .. } => SpanKind::Wait(self.wait()?),
            Shape::Park => SpanKind::Park,
            Shape::Blocking => SpanKind::Blocking,
            Shape::SeatWait => SpanKind::SeatWait,
            Shape::MakeRoom => SpanKind::MakeRoom,
            Shape::Checkpoint => SpanKind::Checkpoint,
        };
        Some(Span {
            thread: self.lane.thread(),
            start: self.start(),
            end: (!self.is_open()).then_some(self.end()),
            frame: self.frame(),
            kind,
        })
    }

    pub(crate) fn time(self) -> Range<Nanos> {
        self.start()..self.end()
    }

    pub(crate) fn shape(self) -> &'t Shape {
        &self.lane.trace().shapes[self.record.shape as usize].0
    }

    pub(crate) fn name_id(self) -> NameId {
        self.lane.trace().shapes[self.record.shape as usize].1
    }

    pub(crate) fn item_shape(self) -> Option<&'t ItemShape> {
        match self.shape() {
            Shape::Item(item) => Some(item),
            _ => None,
        }
    }

    pub(crate) fn wait(self) -> Option<Wait> {
        match *self.shape() {
            Shape::Wait {
                call,
                site,
                priority,
            } => Some(Wait {
                call,
                target: job_id(self.record.job),
                target_site: site,
                priority,
                ended_by: job_id(self.record.link),
            }),
            _ => None,
        }
    }

    /// An item's job.
    pub(crate) fn job(self) -> Option<JobId> {
        self.item_shape().and(job_id(self.record.job))
    }

    pub(crate) fn debt(self) -> u8 {
        self.record.debt
    }

    pub(crate) fn ran_in(self) -> Option<FrameIndex> {
        unpack_frame(self.record.ran_in)
    }

    #[inline]
    pub(crate) fn ready(self) -> Nanos {
        if self.record.delay != NONE {
            return self.start() - Nanos::from(self.record.delay);
        }
        let tagged = self.item_shape().is_some_and(|item| item.tagged);
        self.lane.extra(self.record.extra + u32::from(tagged))
    }

    pub(crate) fn release(self) -> Option<Release> {
        let link = self.record.link;
        Some(match self.item_shape()?.link {
            Link::Thread => Release::Thread(ThreadId(link as u32)),
            Link::Parent => Release::Parent(job_id(link)?),
            Link::Dependency => Release::Dependency(job_id(link)?),
        })
    }

    /// Itself, and then each entry that holds it.
    pub(crate) fn outwards(self) -> impl Iterator<Item = Entry<'t>> {
        std::iter::successors(Some(self), |entry| entry.parent())
    }

    /// Itself if it is an item, or else the nearest item that holds it.
    pub(crate) fn owner(self) -> Option<Entry<'t>> {
        self.outwards().find(|entry| entry.is_item())
    }

    /// The entries nested directly in it, less those that take no time.
    fn children(self) -> impl Iterator<Item = Entry<'t>> {
        let mut next = self.index() + 1;
        std::iter::from_fn(move || {
            let child = self.lane.get(next)?;
            next = self.lane.first_from(child.end()).max(next + 1);
            (child.record.parent == self.index).then_some(child)
        })
    }
}

fn job_id(raw: u64) -> Option<JobId> {
    NonZeroU64::new(raw).map(JobId)
}

impl PartialEq for Entry<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record, other.record)
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, lane) = (self.name(), self.lane.name());
        write!(f, "{name:?} on {lane:?} at {:?}", self.time())
    }
}
