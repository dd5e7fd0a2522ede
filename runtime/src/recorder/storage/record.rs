//! How events are packed into the eight words of a row.
//!
//! | Word | Item | Any other event |
//! |---|---|---|
//! | 0 | end | end, or time |
//! | 1 | start | start, or time |
//! | 2 | job, and the `IS_ITEM` bit | frame |
//! | 3 | what released it, and the `PANICKED` bit | the job that ended a wait, or a sum's value |
//! | 4 to 7 | ready, tag, frames, details | a [`Note`] |
//!
//! Only words 0 and 3 change when something ends.

use std::num::NonZeroU64;

use framewise_trace::format::{
    self, FrameIndex, JobId, Level, MarkKind, Nanos, Priority, SiteId, Source, SpanKind, ThreadId,
    Unit,
};
use serde::{Deserialize, Serialize};

use super::releaser::Releaser;
use super::rows::Words;
use super::track::Track;
use crate::recorder::gauges::Measure;
use crate::recorder::names::site::{SITE_LIMIT, Site};
use crate::recorder::time::clock::{Clock, Ticks};
use crate::recorder::time::usage::Totals;

/// What the scheduler knows of an item as it starts.
#[derive(Clone, Copy)]
pub(crate) struct ItemStart {
    pub(crate) job: JobId,
    pub(crate) site: &'static Site,
    pub(crate) tag: Option<u64>,
    pub(crate) priority: Priority,
    pub(crate) seat: Option<u16>,
    pub(crate) ready: Ticks,
    pub(crate) source: Source,
    pub(crate) share: bool,
    pub(crate) debt: u8,
    pub(crate) batch: bool,
    pub(crate) frame: Option<FrameIndex>,
    pub(crate) released_by: Releaser,
}

/// Any event but an item. These are too rare to be worth packing by hand.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Note {
    Span(SpanKind),
    Mark(MarkKind),
    Counter(Amount),
    /// Many additions to a counter. It grows while it is open, so its value is in word 3.
    Sum(SiteId, Unit),
    Log(LogLine),
    Usage(Totals),
    Measure(Measure),
}

impl Note {
    pub(crate) fn track(&self) -> Track {
        match self {
            Note::Span(SpanKind::Timer(_)) => Track::Timers,
            Note::Span(SpanKind::External(_) | SpanKind::Pacing(_)) => Track::ExternalWaits,
            Note::Span(_) => Track::Spans,
            Note::Mark(MarkKind::SeatGiven(_) | MarkKind::SeatTaken(_)) => Track::Spans,
            Note::Mark(_) => Track::Marks,
            Note::Counter(_) | Note::Sum(..) => Track::Counters,
            Note::Log(_) => Track::Logs,
            Note::Usage(_) | Note::Measure(_) => Track::Usage,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Amount {
    pub(crate) site: SiteId,
    pub(crate) unit: Unit,
    pub(crate) adds: bool,
    pub(crate) value: f64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LogLine {
    pub(crate) job: Option<(JobId, SiteId)>,
    pub(crate) level: Level,
    /// The number of the text's first record in the thread's ring of text.
    pub(crate) text_at: u64,
    pub(crate) text_bytes: u16,
}

/// A run of bits in a word.
#[derive(Clone, Copy)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    const fn first(bits: u32) -> Self {
        Self { shift: 0, bits }
    }

    const fn then(self, bits: u32) -> Self {
        let shift = self.shift + self.bits;
        assert!(shift + bits <= u64::BITS);
        Self { shift, bits }
    }

    #[inline]
    fn put(self, value: impl Into<u64>) -> u64 {
        value.into() << self.shift
    }

    fn get(self, word: u64) -> u64 {
        (word >> self.shift) & ((1 << self.bits) - 1)
    }

    fn is_set(self, word: u64) -> bool {
        self.get(word) != 0
    }
}

const JOB: Field = Field::first(61);
const IS_ITEM: Field = JOB.then(1);
const RELEASER: Field = Field::first(63);
const PANICKED: Field = RELEASER.then(1);

const FRAME: Field = Field::first(32);
const RAN_IN: Field = FRAME.then(32);

const SITE: Field = Field::first(SITE_LIMIT.ilog2());
const SEAT: Field = SITE.then(16);
const VICTIM: Field = SEAT.then(16);
const DEBT: Field = VICTIM.then(8);
const SHARED: Field = DEBT.then(1);
const CLAIMED: Field = SHARED.then(1);
const PRIORITY: Field = CLAIMED.then(2);
const SHARE: Field = PRIORITY.then(1);
const BATCH: Field = SHARE.then(1);
const HAS_TAG: Field = BATCH.then(1);

const NO_SEAT: u16 = u16::MAX;
const PRIORITIES: [Priority; 4] = [
    Priority::High,
    Priority::Normal,
    Priority::Low,
    Priority::Background,
];

/// One event, as it lies in a row.
#[derive(Clone, Copy)]
pub(crate) struct Record(pub(crate) Words);

impl Record {
    #[inline(always)]
    pub(crate) fn item(item: &ItemStart, ran_in: Option<FrameIndex>, start: Ticks) -> Self {
        let victim = match item.source {
            Source::Stolen(victim) => victim,
            _ => NO_SEAT,
        };
        let details = SITE.put(item.site.id().0)
            | SEAT.put(item.seat.unwrap_or(NO_SEAT))
            | VICTIM.put(victim)
            | DEBT.put(item.debt)
            | SHARED.put(matches!(item.source, Source::Shared))
            | CLAIMED.put(matches!(item.source, Source::Claimed))
            | PRIORITY.put(item.priority as u8)
            | SHARE.put(item.share)
            | BATCH.put(item.batch)
            | HAS_TAG.put(item.tag.is_some());
        Self([
            start,
            start,
            JOB.put(item.job.0) | IS_ITEM.put(true),
            item.released_by.0,
            item.ready,
            item.tag.unwrap_or(0),
            FRAME.put(pack_frame(item.frame)) | RAN_IN.put(pack_frame(ran_in)),
            details,
        ])
    }

    pub(crate) fn note(note: Note, frame: Option<FrameIndex>, time: Ticks) -> Self {
        let mut words = [time, time, FRAME.put(pack_frame(frame)), 0, 0, 0, 0, 0];
        postcard::to_slice(&note, bytemuck::cast_slice_mut(&mut words[4..]))
            .expect("the largest note takes 32 bytes");
        Self(words)
    }

    pub(crate) fn end_item(&mut self, end: Ticks, panicked: bool) {
        self.0[0] = end;
        self.0[3] |= PANICKED.put(panicked);
    }

    pub(crate) fn end_span(&mut self, end: Ticks, ended_by: Option<JobId>) {
        self.0[0] = end;
        self.0[3] = ended_by.map_or(0, |job| job.0.get());
    }

    /// The word that holds the value of a [`Note::Sum`].
    pub(crate) const SUM: usize = 3;

    pub(crate) fn sum(&self) -> f64 {
        f64::from_bits(self.0[Self::SUM])
    }

    pub(crate) fn end_sum(&mut self, end: Ticks) {
        self.0[0] = end;
    }

    /// The ring that it belongs in.
    pub(crate) fn track(&self) -> Track {
        self.to_note().map_or(Track::Items, |note| note.track())
    }

    pub(crate) fn start(&self) -> Ticks {
        self.0[1]
    }

    /// When it went into its ring.
    pub(crate) fn written(&self) -> Ticks {
        self.0[0]
    }

    /// Whether the two are one event, seen before and after it ended.
    pub(crate) fn is_same(&self, other: &Words) -> bool {
        self.0[1..3] == other[1..3] && self.0[4..] == other[4..]
    }

    /// `None` for an item.
    pub(crate) fn to_note(self) -> Option<Note> {
        if IS_ITEM.is_set(self.0[2]) {
            return None;
        }
        let note = postcard::from_bytes(bytemuck::cast_slice(&self.0[4..]));
        let mut note = note.expect("a whole record decodes");
        if let Note::Span(SpanKind::Wait(wait)) = &mut note {
            wait.ended_by = unpack_job(self.0[3]).or(wait.ended_by);
        }
        Some(note)
    }

    pub(crate) fn note_frame(&self) -> Option<FrameIndex> {
        unpack_frame(FRAME.get(self.0[2]))
    }

    /// An item's job and its name.
    pub(crate) fn job(&self) -> Option<(JobId, SiteId)> {
        let job = unpack_job(self.0[2]).filter(|_| IS_ITEM.is_set(self.0[2]))?;
        Some((job, SiteId(SITE.get(self.0[7]) as u32)))
    }

    pub(crate) fn item_priority(&self) -> Priority {
        PRIORITIES[PRIORITY.get(self.0[7]) as usize]
    }

    pub(crate) fn item_frame(&self) -> Option<FrameIndex> {
        unpack_frame(FRAME.get(self.0[6]))
    }

    pub(crate) fn to_item(
        self,
        thread: ThreadId,
        end: Option<Nanos>,
        clock: &Clock,
    ) -> Option<format::Item> {
        let [_, start, _, outcome, ready, tag, frames, details] = self.0;
        let (job, site) = self.job()?;
        Some(format::Item {
            thread,
            job,
            site,
            tag: HAS_TAG.is_set(details).then_some(tag),
            priority: self.item_priority(),
            seat: Some(SEAT.get(details) as u16).filter(|&seat| seat != NO_SEAT),
            // Another core's clock may run a little ahead.
            ready: clock.nanos(ready.min(start)),
            start: clock.nanos(start),
            end,
            source: match VICTIM.get(details) as u16 {
                NO_SEAT if SHARED.is_set(details) => Source::Shared,
                NO_SEAT if CLAIMED.is_set(details) => Source::Claimed,
                NO_SEAT => Source::Own,
                victim => Source::Stolen(victim),
            },
            share: SHARE.is_set(details),
            debt: DEBT.get(details) as u8,
            batch: BATCH.is_set(details),
            panicked: PANICKED.is_set(outcome),
            frame: self.item_frame(),
            ran_in: unpack_frame(RAN_IN.get(frames)),
            released_by: Releaser(RELEASER.get(outcome)).unpack(),
        })
    }
}

#[inline]
fn pack_frame(frame: Option<FrameIndex>) -> u32 {
    frame.map_or(0, |frame| frame.0.wrapping_add(1))
}

fn unpack_frame(packed: u64) -> Option<FrameIndex> {
    (packed as u32).checked_sub(1).map(FrameIndex)
}

fn unpack_job(word: u64) -> Option<JobId> {
    NonZeroU64::new(JOB.get(word)).map(JobId)
}
