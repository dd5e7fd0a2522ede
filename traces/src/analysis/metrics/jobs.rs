//! What the items of each job name took.

use std::ops::Range;

use foldhash::HashMap;

use super::Stats;
use super::collect::Homes;
use super::times::Times;
use crate::analysis::{Entry, EntryId, Trace};
use crate::format::{JobId, Nanos, Priority, SiteId, Source};

const BINS_PER_DOUBLING: u32 = 4;

/// The items of one job name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobStats {
    /// The name.
    pub name: String,
    /// Where its longest item was scheduled.
    pub site: SiteId,
    /// That item's priority.
    pub priority: Priority,
    /// Its longest item, by self time.
    pub longest: EntryId,
    /// Its items in the whole trace.
    pub count: u64,
    /// Those of them that were stolen.
    pub steals: u64,
    /// Those of them that were taken as the fairness share.
    pub share_takes: u64,
    /// Their self time.
    pub total: Nanos,
    /// The self times of its items, less open ones and those of cut frames.
    pub self_time: Option<Stats>,
    /// How many of those fall in each range, from the shortest to the longest. There are four
    /// ranges to a doubling.
    pub histogram: Vec<(Range<Nanos>, u64)>,
    /// How often it ran. The batches of a parallel job are one run.
    pub runs: u64,
    /// The time of its runs, each from its first start to its last end.
    pub run_time: Nanos,
    /// That of the longest.
    pub longest_run: Nanos,
}

struct Tally {
    stats: JobStats,
    longest: Nanos,
    times: Times,
    /// The runs of parallel jobs, which later items may extend.
    loops: HashMap<JobId, Range<Nanos>>,
}

/// The items so far, by the id of their name.
#[derive(Default)]
pub(super) struct JobTallies(Vec<Option<Box<Tally>>>);

impl JobTallies {
    pub fn of(trace: &Trace, counts: impl Fn(Entry<'_>) -> bool) -> JobTallies {
        let mut tallies: Vec<Option<Box<Tally>>> = (0..trace.names.len()).map(|_| None).collect();
        let mut homes = Homes::new(trace);
        trace
            .items()
            .filter(|&item| counts(item))
            .for_each(|entry| {
                let Some(item) = entry.item_shape() else {
                    return;
                };
                let tally = tallies[entry.name_id().0 as usize].get_or_insert_with(|| {
                    let stats = JobStats {
                        name: entry.name().to_owned(),
                        site: item.site,
                        priority: item.priority,
                        longest: entry.id(),
                        count: 0,
                        steals: 0,
                        share_takes: 0,
                        total: 0,
                        self_time: None,
                        histogram: Vec::new(),
                        runs: 0,
                        run_time: 0,
                        longest_run: 0,
                    };
                    Box::new(Tally {
                        stats,
                        longest: 0,
                        times: Times::default(),
                        loops: HashMap::default(),
                    })
                });
                match entry.job().filter(|_| item.batch) {
                    Some(job) => tally.extend_loop(job, entry.time()),
                    None => tally.stats.add_run(entry.time()),
                }
                let (stats, time) = (&mut tally.stats, entry.self_time());
                stats.count += 1;
                stats.steals += u64::from(matches!(item.source, Source::Stolen(_)));
                stats.share_takes += u64::from(item.share);
                stats.total = stats.total.saturating_add(time);
                if time > tally.longest {
                    tally.longest = time;
                    (stats.longest, stats.site) = (entry.id(), item.site);
                    stats.priority = item.priority;
                }
                if !entry.is_open() && !homes.of_item(entry).is_some_and(|frame| frame.cut) {
                    tally.times.add(time);
                }
            });
        (tallies.iter_mut().flatten()).for_each(|tally| tally.times.pack());
        JobTallies(tallies)
    }

    pub fn append(&mut self, later: JobTallies) {
        self.0.resize_with(self.0.len().max(later.0.len()), || None);
        for (place, later) in self.0.iter_mut().zip(later.0) {
            match (place, later) {
                (Some(tally), Some(later)) => tally.append(*later),
                (place, later @ Some(_)) => *place = later,
                (_, None) => {}
            }
        }
    }

    pub fn finish(self) -> Vec<JobStats> {
        let finish = |tally: Box<Tally>| {
            let (mut stats, mut histogram) = (tally.stats, Histogram::default());
            (tally.loops.into_values()).for_each(|run| stats.add_run(run));
            stats.self_time = tally.times.finish(|time, count| histogram.add(time, count));
            stats.histogram = histogram.counts;
            stats
        };
        let mut all: Vec<_> = self.0.into_iter().flatten().map(finish).collect();
        all.sort_by(|a, b| b.total.cmp(&a.total).then_with(|| a.name.cmp(&b.name)));
        all
    }
}

impl JobStats {
    fn add_run(&mut self, run: Range<Nanos>) {
        self.runs += 1;
        self.run_time = self.run_time.saturating_add(run.end - run.start);
        self.longest_run = self.longest_run.max(run.end - run.start);
    }
}

impl Tally {
    fn extend_loop(&mut self, job: JobId, batch: Range<Nanos>) {
        let run = self.loops.entry(job).or_insert(batch.clone());
        *run = run.start.min(batch.start)..run.end.max(batch.end);
    }

    fn append(&mut self, later: Tally) {
        for (job, run) in std::mem::replace(&mut self.loops, later.loops) {
            match self.loops.contains_key(&job) {
                true => self.extend_loop(job, run),
                false => self.stats.add_run(run),
            }
        }
        let (stats, more) = (&mut self.stats, later.stats);
        stats.runs += more.runs;
        stats.run_time = stats.run_time.saturating_add(more.run_time);
        stats.longest_run = stats.longest_run.max(more.longest_run);
        stats.count += more.count;
        stats.steals += more.steals;
        stats.share_takes += more.share_takes;
        stats.total = stats.total.saturating_add(more.total);
        if later.longest > self.longest {
            self.longest = later.longest;
            (stats.longest, stats.site, stats.priority) = (more.longest, more.site, more.priority);
        }
        self.times.append(later.times);
    }
}

/// A float's exponent and top bits are its logarithm, near enough, and cost one shift.
#[derive(Default)]
pub(super) struct Histogram {
    pub counts: Vec<(Range<Nanos>, u64)>,
    next_bin: Option<u32>,
}

impl Histogram {
    const SHIFT: u32 = f32::MANTISSA_DIGITS - 1 - BINS_PER_DOUBLING.ilog2();
    /// Below this, a bin would be narrower than a nanosecond.
    const LEAST: f32 = BINS_PER_DOUBLING as f32;

    /// The times must rise.
    pub fn add(&mut self, time: Nanos, count: u64) {
        let bound = |bin: u32| match f32::from_bits(bin << Self::SHIFT) {
            time if time <= Self::LEAST => 0,
            time => time as Nanos,
        };
        let bin = (time as f32).max(Self::LEAST).to_bits() >> Self::SHIFT;
        let new_bins = self.next_bin.replace(bin + 1).unwrap_or(bin)..=bin;
        (self.counts).extend(new_bins.map(|bin| (bound(bin)..bound(bin + 1), 0)));
        if let Some((_, total)) = self.counts.last_mut() {
            *total += count;
        }
    }
}
