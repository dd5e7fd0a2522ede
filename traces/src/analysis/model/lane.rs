//! All that one thread recorded.

use std::fmt;
use std::ops::Range;

use super::record::Record;
use super::{Entry, TimerSpan, Trace, timers};
use crate::format::{Mark, Nanos, Thread, ThreadId, ThreadRole, Usage};

#[derive(Debug)]
pub(crate) struct LaneData {
    pub position: usize,
    pub thread: Thread,
    /// By start, each before those that it holds.
    pub records: Vec<Record>,
    /// Tags, and ready times too far back for a record.
    pub extras: Vec<u64>,
    pub timers: Vec<TimerSpan>,
    pub marks: Vec<Mark>,
    pub usage: Vec<Usage>,
}

/// One thread's part of a [`Trace`].
///
/// Its entries are the items and the scheduler's spans. They are sorted by start, and nest: any two
/// are apart, or the earlier holds the later.
#[derive(Clone, Copy)]
pub struct Lane<'t> {
    pub(super) trace: &'t Trace,
    pub(super) data: &'t LaneData,
}

/// A time during which one entry, or none, is the innermost.
#[derive(Clone, Debug)]
pub(crate) struct Stretch<'t> {
    pub time: Range<Nanos>,
    pub entry: Option<Entry<'t>>,
}

impl<'t> Lane<'t> {
    /// Its place in [`Trace::lanes`].
    pub fn position(self) -> usize {
        self.data.position
    }

    /// What events call its thread.
    pub fn thread(self) -> ThreadId {
        self.data.thread.id
    }

    /// The thread's name.
    pub fn name(self) -> &'t str {
        &self.data.thread.name
    }

    /// Why the thread exists.
    pub fn role(self) -> ThreadRole {
        self.data.thread.role
    }

    /// How many entries it has.
    pub fn len(self) -> usize {
        self.data.records.len()
    }

    /// Whether it has no entry. It may still have timers or marks.
    pub fn is_empty(self) -> bool {
        self.data.records.is_empty()
    }

    /// The entry at this place.
    pub fn get(self, index: usize) -> Option<Entry<'t>> {
        (index < self.len()).then(|| self.at(index))
    }

    /// Its entries, by start.
    pub fn entries(self) -> impl DoubleEndedIterator<Item = Entry<'t>> + ExactSizeIterator {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// The place of the first entry that starts at or after `time`; [`len`](Self::len) if none does.
    pub fn first_from(self, time: Nanos) -> usize {
        let records = &self.data.records;
        records.partition_point(|record| record.start < time)
    }

    /// The innermost entry that is under way at `time`.
    pub fn entry_at(self, time: Nanos) -> Option<Entry<'t>> {
        let last = self.first_from(time.saturating_add(1)).checked_sub(1)?;
        self.at(last).outwards().find(|entry| entry.end() > time)
    }

    /// The engine's timers and marked waits on this thread, by start.
    pub fn timers(self) -> &'t [TimerSpan] {
        &self.data.timers
    }

    /// Those of them that overlap `time`, latest start first.
    pub fn timers_in(self, time: Range<Nanos>) -> impl Iterator<Item = &'t TimerSpan> {
        timers::overlapping(self.timers(), time)
    }

    /// Its marks, by time. Those of the backlog are in [`Trace::backlog`] instead.
    pub fn marks(self) -> &'t [Mark] {
        &self.data.marks
    }

    /// Its samples of processor use, by time.
    pub(crate) fn usage(self) -> &'t [Usage] {
        &self.data.usage
    }

    pub(crate) fn trace(self) -> &'t Trace {
        self.trace
    }

    pub(crate) fn at(self, index: usize) -> Entry<'t> {
        Entry {
            lane: self,
            index: index as u32,
            record: &self.data.records[index],
        }
    }

    pub(super) fn extra(self, index: u32) -> u64 {
        self.data.extras[index as usize]
    }

    /// The entries that start before `time` ends and end at or after its start, latest start first.
    pub(crate) fn overlapping(self, time: Range<Nanos>) -> impl Iterator<Item = Entry<'t>> {
        let mut next = self
            .first_from(time.end)
            .checked_sub(1)
            .map(|last| self.at(last));
        let earlier = std::iter::from_fn(move || {
            let entry = next?;
            next = match entry.start() >= time.start {
                true => entry.index().checked_sub(1).map(|index| self.at(index)),
                false => entry.parent(),
            };
            Some(entry)
        });
        earlier.filter(move |entry| entry.end() >= time.start)
    }

    /// Cuts `time` into stretches, in order, with no gap between them.
    pub(crate) fn stretches(self, time: Range<Nanos>) -> impl Iterator<Item = Stretch<'t>> {
        self.stretches_from(self.first_from(time.start), time)
    }

    /// The same, where `next` is the first entry that starts in `time`, or one that starts with it.
    pub(crate) fn stretches_from(
        self,
        mut next: usize,
        time: Range<Nanos>,
    ) -> impl Iterator<Item = Stretch<'t>> {
        let mut now = time.start;
        let records = self.data.records.as_slice();
        // Past the last record if there is none, as a missing parent is.
        let mut current = next.wrapping_sub(1);
        std::iter::from_fn(move || {
            if now >= time.end {
                return None;
            }
            while records.get(next).is_some_and(|record| record.start <= now) {
                current = next;
                next += 1;
            }
            while let Some(over) = records.get(current).filter(|record| record.end <= now) {
                current = over.parent as usize;
            }
            let start = now;
            now = records
                .get(current)
                .map_or(time.end, |record| record.end.min(time.end));
            now = records
                .get(next)
                .map_or(now, |record| record.start.min(now));
            Some(Stretch {
                time: start..now,
                entry: self.get(current),
            })
        })
    }
}

impl PartialEq for Lane<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.data, other.data)
    }
}

impl fmt::Debug for Lane<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with {} entries", self.name(), self.len())
    }
}
