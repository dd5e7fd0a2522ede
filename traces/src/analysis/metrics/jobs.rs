//! What the items of each job name took.

use std::ops::Range;

use super::Stats;
use super::collect::Homes;
use crate::analysis::{EntryId, Trace};
use crate::format::{Nanos, Priority, SiteId, Source};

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
}

struct Tally {
    stats: JobStats,
    longest: Nanos,
    /// Half the size of a `Nanos`, and exact to one part in sixteen million.
    times: Vec<f32>,
}

impl JobStats {
    pub(crate) fn of_all(trace: &Trace) -> Vec<JobStats> {
        let mut tallies: Vec<Option<Box<Tally>>> = (0..trace.names.len()).map(|_| None).collect();
        let mut homes = Homes::new(trace);
        trace.items().for_each(|entry| {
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
                };
                Box::new(Tally {
                    stats,
                    longest: 0,
                    times: Vec::new(),
                })
            });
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
                tally.times.push(time as f32);
            }
        });
        let finish = |mut tally: Box<Tally>| JobStats {
            self_time: Stats::of_slice(&mut tally.times),
            histogram: histogram(&tally.times),
            ..tally.stats
        };
        let mut all: Vec<_> = tallies.into_iter().flatten().map(finish).collect();
        all.sort_by(|a, b| b.total.cmp(&a.total).then_with(|| a.name.cmp(&b.name)));
        all
    }
}

/// A float's exponent and top bits are its logarithm, near enough, and cost one shift.
fn histogram(times: &[f32]) -> Vec<(Range<Nanos>, u64)> {
    const SHIFT: u32 = f32::MANTISSA_DIGITS - 1 - BINS_PER_DOUBLING.ilog2();
    // Below this, a bin would be narrower than a nanosecond.
    let least = BINS_PER_DOUBLING as f32;
    let bins = || times.iter().map(|time| time.max(least).to_bits() >> SHIFT);
    let (Some(first), Some(last)) = (bins().min(), bins().max()) else {
        return Vec::new();
    };
    let bound = |bin: u32| match f32::from_bits(bin << SHIFT) {
        time if time <= least => 0,
        time => time as Nanos,
    };
    let empty = (first..=last).map(|bin| (bound(bin)..bound(bin + 1), 0));
    let mut counts: Vec<_> = empty.collect();
    bins().for_each(|bin| counts[(bin - first) as usize].1 += 1);
    counts
}
