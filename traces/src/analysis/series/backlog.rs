//! How long the oldest ready background item had been waiting.

use std::ops::Range;

use super::{Extremes, Series};
use crate::analysis::Trace;
use crate::format::{Nanos, Priority};

/// The age rises steadily, and falls only when the oldest item starts.
#[derive(Debug)]
pub(crate) struct BacklogAge {
    /// The start and the age then of each item that was the oldest when it started.
    peaks: Series,
}

impl BacklogAge {
    pub fn new(trace: &Trace) -> BacklogAge {
        let after_end = trace.extent().end + 1;
        let pending = trace.pending().iter();
        let pending = pending.filter(|job| job.priority == Priority::Background);
        let mut waits: Vec<_> = (pending.filter_map(|job| job.ready))
            .map(|ready| (after_end, ready.min(after_end)))
            .collect();
        for lane in trace.lanes() {
            let items = lane.entries().rev().filter(|entry| {
                (entry.item_shape()).is_some_and(|item| item.priority == Priority::Background)
            });
            waits.extend(oldest(items.map(|item| (item.start(), item.ready()))));
        }
        waits.sort_unstable_by_key(|&(start, ready)| (std::cmp::Reverse(start), ready));
        let peaks = oldest(waits.into_iter()).map(|(start, ready)| (start, (start - ready) as f64));
        BacklogAge {
            peaks: Series::new(peaks.collect()),
        }
    }

    pub fn between(&self, time: Range<Nanos>) -> Extremes {
        let peaks = self.peaks.points();
        let first_after = |time| peaks.partition_point(|&(start, _)| start <= time);
        let (from, to) = (first_after(time.start), first_after(time.end));
        let age = |peak: usize, now: Nanos| match peaks.get(peak) {
            Some(&(start, age)) => (age - (start - now) as f64).max(0.0),
            None => 0.0,
        };
        let mut extremes = Extremes::at(age(from, time.start));
        if from < to {
            let highest = self.peaks.bounds(0, from..to).1;
            extremes = extremes.then(highest).then(age(to, peaks[to - 1].0));
        }
        extremes.then(age(to, time.end))
    }
}

/// Of (start, ready) pairs from the last start to the first, those ready before all that start later.
fn oldest(waits: impl Iterator<Item = (Nanos, Nanos)>) -> impl Iterator<Item = (Nanos, Nanos)> {
    let mut earliest = Nanos::MAX;
    waits.filter(move |&(_, ready)| {
        let is_oldest = ready < earliest;
        earliest = earliest.min(ready);
        is_oldest
    })
}
