//! A whole trace in memory.

mod build;
mod derived;
mod entry;
mod frames;
mod lane;
mod lookup;
mod losses;
mod measures;
mod names;
mod nesting;
pub(crate) mod off_core;
mod part;
mod read;
mod record;
mod seats;
mod structure;
mod timers;
mod usage;
mod verdicts;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

pub(crate) use build::Builder;
pub(crate) use derived::Derived;
pub use entry::{Activity, Entry, EntryId};
pub use frames::FrameInfo;
pub use lane::Lane;
pub(crate) use measures::{Periods, ThreadMeasures};
pub(crate) use names::NameId;
pub(crate) use record::{LAST_MOMENT, Shape};
pub use timers::TimerSpan;
pub(crate) use usage::{overlap, scale};

use super::Series;
use super::series::BacklogAge;
use crate::format::{
    Counter, Damage, Detail, Event, FrameIndex, Header, Log, Lost, Nanos, Pending, ReadError,
    SaveReason, Site, SiteId, ThreadId,
};
use measures::Measures;
use names::Names;

/// The key that names the format that a trace was imported from.
pub(crate) const IMPORTED_FROM: &str = "framewise import";

/// A recording, held in about 64 bytes an item and sorted for lookup. It is `Send + Sync`.
///
/// Any events make a trace. An end before its start is moved to the start, an entry that outlasts
/// the one that holds it is cut short, and an undefined site is named "(unknown)".
pub struct Trace {
    header: Header,
    damage: Damage,
    extent: Range<Nanos>,
    lanes: Vec<lane::LaneData>,
    lane_places: HashMap<ThreadId, usize>,
    shapes: Vec<(Shape, NameId)>,
    pub(crate) names: Arc<Names>,
    frames: Vec<FrameInfo>,
    frame_places: HashMap<FrameIndex, usize>,
    keys: BTreeMap<String, String>,
    logs: Vec<Log>,
    counters: Vec<Counter>,
    pub(crate) measures: Measures,
    pub(crate) structure: structure::Structure,
    backlog: Series,
    pub(crate) backlog_age: Arc<BacklogAge>,
    lost: Vec<Lost>,
    losses: losses::Losses,
    pending: Vec<Pending>,
    ending: Option<crate::format::End>,
    crash: Option<crate::format::Crash>,
    next_file: Option<String>,
    pub(crate) counts: Counts,
    by_job: OnceLock<lookup::JobIndex>,
    by_releaser: OnceLock<lookup::JobIndex>,
    kept: derived::Kept,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    items: u64,
    pub steals: u64,
    pub share_takes: u64,
}

impl Trace {
    /// Reads a `.fwtrace` file. A damaged one gives what is whole; see [`damage`](Self::damage).
    pub fn open(path: impl AsRef<Path>) -> Result<Trace, ReadError> {
        Trace::read(File::open(path)?, |_| ())
    }

    /// Reads a trace, and tells `progress` now and then how many bytes it has read so far.
    pub fn read(mut source: impl Read, mut progress: impl FnMut(u64)) -> Result<Trace, ReadError> {
        read::read(&mut source, &mut progress)
    }

    /// Makes a trace of events in any order, such as a snapshot of a running recorder.
    pub fn from_events(header: Header, events: impl IntoIterator<Item = Event>) -> Trace {
        let mut builder = Builder::default();
        events.into_iter().for_each(|event| builder.add(&event));
        builder.finish(header, Damage::default())
    }

    /// When, where and how it was recorded.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The engine's own keys, such as the build and the map.
    pub fn keys(&self) -> &BTreeMap<String, String> {
        &self.keys
    }

    /// Whether it came from another engine's file, and so says nothing of jobs and the scheduler.
    pub fn is_imported(&self) -> bool {
        self.keys.contains_key(IMPORTED_FROM)
    }

    /// From its earliest event to its latest.
    pub fn extent(&self) -> Range<Nanos> {
        self.extent.clone()
    }

    /// Why it was saved; `None` for a stream that was cut off.
    pub fn save_reason(&self) -> Option<SaveReason> {
        self.ending.map(|end| end.reason)
    }

    /// What ended the process, if the trace was saved for a crash or an exit.
    pub fn crash(&self) -> Option<&crate::format::Crash> {
        self.crash.as_ref()
    }

    /// The name of the file, in the same folder, in which a rotated stream goes on.
    pub fn next_file(&self) -> Option<&str> {
        self.next_file.as_deref()
    }

    /// What could not be read from the file.
    pub fn damage(&self) -> &Damage {
        &self.damage
    }

    /// What the recorder overwrote or dropped.
    pub fn lost(&self) -> &[Lost] {
        &self.lost
    }

    /// The times from which events of any kind may be missing. They cut the frames that they overlap.
    pub fn holes(&self) -> &[Range<Nanos>] {
        &self.losses.holes
    }

    /// Whether some of a frame's events of one kind may be lost, as they are if it is cut.
    pub fn lacks(&self, frame: &FrameInfo, detail: Detail) -> bool {
        frame.cut || self.losses.overlap(detail, frame.time())
    }

    /// Whether the recorder ran out of names, and gave several things one that stands for them all.
    pub fn ran_out_of_names(&self) -> bool {
        self.names.has(crate::format::TOO_MANY_NAMES)
    }

    /// How many events are known to be missing: overwritten, dropped or damaged.
    pub fn lost_events(&self) -> u64 {
        let counts = self.lost.iter().map(|lost| lost.count);
        counts.fold(self.damage.lost_events(), u64::saturating_add)
    }

    /// Its frames as they began, cut and open ones too.
    pub fn frames(&self) -> &[FrameInfo] {
        &self.frames
    }

    /// The frame that events call by this index.
    pub fn frame(&self, index: FrameIndex) -> Option<&FrameInfo> {
        Some(&self.frames[*self.frame_places.get(&index)?])
    }

    /// The frame that the engine gave this number; the longest, if it gave it to several.
    pub fn frame_numbered(&self, number: u64) -> Option<&FrameInfo> {
        let numbered = self.frames.iter().filter(|frame| frame.number == number);
        numbered.max_by_key(|frame| frame.duration())
    }

    /// The last frame to begin by `time`. It may have ended by then.
    pub fn frame_at(&self, time: Nanos) -> Option<&FrameInfo> {
        let begun = self.frames.partition_point(|frame| frame.start <= time);
        self.frames[..begun].last()
    }

    /// The frame to look at first: the one that stalled or crashed, or else the
    /// latest of the late ones, or else the longest. A cut frame is chosen only if all are cut.
    pub fn worst_frame(&self) -> Option<&FrameInfo> {
        let saved_for = match self.save_reason() {
            Some(SaveReason::Stalled(index)) => Some(index),
            Some(SaveReason::Crash | SaveReason::Exit) => return self.frames.last(),
            _ => None,
        };
        self.frames.iter().rev().max_by_key(|frame| {
            let stalled = Some(frame.index) == saved_for;
            (stalled, !frame.cut, frame.severity())
        })
    }

    /// A lane for each thread: the engine's, then workers, stand-ins and idle workers.
    pub fn lanes(&self) -> impl DoubleEndedIterator<Item = Lane<'_>> + ExactSizeIterator + Clone {
        self.lanes.iter().map(|data| Lane { trace: self, data })
    }

    /// A thread's lane.
    pub fn lane(&self, thread: ThreadId) -> Option<Lane<'_>> {
        Some(self.lane_at(*self.lane_places.get(&thread)?))
    }

    /// The entry with this id.
    pub fn entry(&self, id: EntryId) -> Option<Entry<'_>> {
        let data = self.lanes.get(id.lane as usize)?;
        Lane { trace: self, data }.get(id.index as usize)
    }

    /// Every item, lane by lane.
    pub fn items(&self) -> impl Iterator<Item = Entry<'_>> {
        let entries = self.lanes().flat_map(Lane::entries);
        entries.filter(|entry| entry.is_item())
    }

    /// How many items it has.
    pub fn item_count(&self) -> u64 {
        self.counts.items
    }

    /// A name and its place in the source, if the trace defines it.
    pub fn site(&self, id: SiteId) -> Option<&Site> {
        self.names.site(id)
    }

    /// A site's name.
    pub fn name(&self, id: SiteId) -> &str {
        self.names.text(self.names.of(id))
    }

    /// The log lines, by time.
    pub fn logs(&self) -> &[Log] {
        &self.logs
    }

    /// The log lines that belong to a frame, by time.
    pub(crate) fn logs_of(&self, frame: &FrameInfo) -> impl Iterator<Item = &Log> + use<'_> {
        let index = Some(frame.index);
        self.logs.iter().filter(move |log| log.frame == index)
    }

    /// Every value given to a counter, by time.
    pub(crate) fn counters(&self) -> &[Counter] {
        &self.counters
    }

    /// The background items that were ready and not started, as the scheduler counted them.
    pub fn backlog(&self) -> &Series {
        &self.backlog
    }

    /// The jobs that had not started when the trace ended, by id.
    pub fn pending(&self) -> &[Pending] {
        &self.pending
    }

    pub(crate) fn lane_at(&self, position: usize) -> Lane<'_> {
        let data = &self.lanes[position];
        Lane { trace: self, data }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("frames", &self.frames.len())
            .field("lanes", &self.lanes.len())
            .field("items", &self.counts.items)
            .finish_non_exhaustive()
    }
}
