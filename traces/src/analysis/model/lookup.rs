//! From a job to its items, and along the edges between jobs.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::{Entry, Trace};
use crate::format::{JobId, Nanos, Release};

const ENTRIES_PER_BUCKET: usize = 16;

/// How far back a search by time looks at first. Each further try looks eight times as far.
const FIRST_REACH: Nanos = 2_000;

/// Finds entries by a job id, in little over four bytes an entry. It stores no ids: a lookup reads
/// the entries of one bucket and keeps those that match.
#[derive(Debug)]
pub(super) struct JobIndex {
    hasher: RandomState,
    /// Where each bucket starts in `numbers`. One more ends the last.
    buckets: Vec<u32>,
    /// Entries, numbered through all lanes.
    numbers: Vec<u32>,
    /// The number of each lane's first entry.
    lane_starts: Vec<u32>,
}

type Key = fn(Entry<'_>) -> Option<JobId>;

impl JobIndex {
    fn new(trace: &Trace, key: Key) -> JobIndex {
        let mut entries = 0;
        let lane_starts = trace.lanes().map(|lane| {
            entries += lane.len();
            (entries - lane.len()) as u32
        });
        let mut index = JobIndex {
            lane_starts: lane_starts.collect(),
            hasher: RandomState::default(),
            buckets: vec![0; entries / ENTRIES_PER_BUCKET + 2],
            numbers: Vec::new(),
        };
        let keys = || trace.lanes().flat_map(|lane| lane.entries()).map(key);
        keys().flatten().for_each(|job| {
            let bucket = index.bucket(job);
            index.buckets[bucket] += 1;
        });
        let mut total = 0;
        for bucket in &mut index.buckets {
            total += *bucket;
            *bucket = total;
        }
        // Each bucket fills from its end, which leaves its offset at its start.
        index.numbers = vec![0; total as usize];
        keys().enumerate().for_each(|(number, job)| {
            if let Some(bucket) = job.map(|job| index.bucket(job)) {
                index.buckets[bucket] -= 1;
                index.numbers[index.buckets[bucket] as usize] = number as u32;
            }
        });
        index
    }

    fn bucket(&self, job: JobId) -> usize {
        let count = self.buckets.len() as u64 - 1;
        (((self.hasher.hash_one(job) >> 32) * count) >> 32) as usize
    }

    fn find<'t>(
        &'t self,
        trace: &'t Trace,
        key: Key,
        job: JobId,
    ) -> impl Iterator<Item = Entry<'t>> {
        let bucket = self.bucket(job);
        let places = self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize;
        let entries = self.numbers[places].iter().rev().map(|&number| {
            let lane = self.lane_starts.partition_point(|&start| start <= number) - 1;
            let index = number - self.lane_starts[lane];
            trace.lane_at(lane).at(index as usize)
        });
        entries.filter(move |&entry| key(entry) == Some(job))
    }
}

fn own_job(entry: Entry<'_>) -> Option<JobId> {
    entry.job()
}

fn releasing_job(entry: Entry<'_>) -> Option<JobId> {
    match entry.release()? {
        Release::Parent(job) | Release::Dependency(job) => Some(job),
        Release::Thread(_) => None,
    }
}

impl Trace {
    /// A job's items, lane by lane: one, or each of its batches or polls. The first call builds an index.
    pub fn items_of(&self, job: JobId) -> impl Iterator<Item = Entry<'_>> {
        let index = self.by_job.get_or_init(|| JobIndex::new(self, own_job));
        index.find(self, own_job, job)
    }

    /// The items that a job made ready, by scheduling them or by ending, lane by lane. The first
    /// call builds an index.
    pub fn released_by(&self, job: JobId) -> impl Iterator<Item = Entry<'_>> {
        let build = || JobIndex::new(self, releasing_job);
        let index = self.by_releaser.get_or_init(build);
        index.find(self, releasing_job, job)
    }

    /// Of a job's items that overlap `time`, the last to end. It reads only as far back as it must,
    /// so that explaining a frame needs no index.
    pub(crate) fn last_item_of(&self, job: JobId, time: Range<Nanos>) -> Option<Entry<'_>> {
        let mut reach = FIRST_REACH;
        loop {
            let from = time.end.saturating_sub(reach).max(time.start);
            let recent = self
                .lanes()
                .flat_map(|lane| lane.overlapping(from..time.end));
            let items = recent.filter(|entry| entry.job() == Some(job));
            let last = items.max_by_key(|item| item.end());
            if last.is_some() || from == time.start {
                return last;
            }
            reach = reach.saturating_mul(8);
        }
    }
}

impl<'t> Entry<'t> {
    /// The item that made this one ready: the one that scheduled it, or the last one of the last
    /// dependency. `None` if an outside thread did, or if the item is not in the trace.
    pub fn releaser(self) -> Option<Entry<'t>> {
        self.releaser_since(self.ready().saturating_sub(1_000_000_000))
    }

    /// The same, unless it had ended before `time`.
    pub(crate) fn releaser_since(self, time: Nanos) -> Option<Entry<'t>> {
        let (trace, job, ready) = (self.lane.trace(), releasing_job(self)?, self.ready());
        // It is mostly the item just before, unless that is one of several batches or an older poll.
        let previous = self.index().checked_sub(1).map(|index| self.lane.at(index));
        let is_plain = |entry: &Entry<'t>| entry.item_shape().is_some_and(|item| !item.batch);
        let is_it = |entry: &Entry<'t>| entry.job() == Some(job) && entry.end() >= ready;
        let nearby = previous.filter(|entry| is_it(entry) && is_plain(entry));
        // A future that yields releases its own next poll, which may start at that very moment.
        let until = ready + Nanos::from(self.job() != Some(job));
        let found = nearby.or_else(|| trace.last_item_of(job, time.min(until)..until));
        found.filter(|&entry| entry != self)
    }
}
