//! From a job to its items, and along the edges between jobs.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::{Entry, Trace};
use crate::format::{JobId, Nanos, Release};

const ENTRIES_PER_BUCKET: usize = 16;

/// How many entries before a moment are tried before the index is.
const LOOK_BACK: usize = 3;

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
    /// A job's items, lane by lane: one, or each of its batches. The first call builds an index.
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

    /// Of a job's items, the last to end by `time`.
    pub(crate) fn last_item_of(&self, job: JobId, time: Nanos) -> Option<Entry<'_>> {
        let ended = self.items_of(job).filter(|item| item.end() <= time);
        ended.max_by_key(|item| item.end())
    }
}

impl<'t> Entry<'t> {
    /// The item that made this one ready: the one that scheduled it, or the last one of the last
    /// dependency. `None` if an outside thread did, or if the item is not in the trace.
    pub fn releaser(self) -> Option<Entry<'t>> {
        let (trace, job, ready) = (self.lane.trace(), releasing_job(self)?, self.ready());
        let is_parent = matches!(self.release(), Some(Release::Parent(_)));
        let fits = |entry: &Entry<'t>| entry.job() == Some(job) && *entry != self;
        // A plain job has one item, so any that is found is right. It is mostly the one just before.
        let nearby = (self.index().checked_sub(1).into_iter())
            .flat_map(|previous| self.lane.at(previous).outwards().take(LOOK_BACK))
            .find(|entry| fits(entry) && entry.item_shape().is_some_and(|item| !item.batch));
        if nearby.is_some() {
            return nearby;
        }
        if is_parent {
            let running = trace.lanes().filter_map(|lane| lane.entry_at(ready));
            if let Some(parent) = running.flat_map(Entry::outwards).find(fits) {
                return Some(parent);
            }
        }
        let started = |entry: &Entry<'t>| fits(entry) && entry.start() <= ready;
        let items = trace.items_of(job).filter(started);
        items.max_by_key(|item| item.end())
    }
}
