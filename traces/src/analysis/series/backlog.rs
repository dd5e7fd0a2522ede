//! How long the oldest ready background item had been waiting.

use std::ops::Range;

use super::{Extremes, Series};
use crate::format::{Nanos, Pending, Priority};

/// The age rises steadily, and falls only when the oldest item starts.
#[derive(Debug)]
pub(crate) struct BacklogAge {
    /// The start and the age then of each item that was the oldest when it started.
    peaks: Series,
}

/// The start and the ready time of background items, less some that were never the oldest.
#[derive(Debug, Default)]
pub(crate) struct BackgroundWaits(Vec<(Nanos, Nanos)>);

impl BackgroundWaits {
    pub fn add(&mut self, start: Nanos, ready: Nanos) {
        let ready = ready.min(start);
        let is_within = |other: &mut (Nanos, Nanos)| other.0 <= start && other.1 >= ready;
        while self.0.pop_if(is_within).is_some() {}
        self.0.push((start, ready));
    }
}

impl BacklogAge {
    pub fn new(mut waits: BackgroundWaits, pending: &[Pending], trace_end: Nanos) -> BacklogAge {
        let pending = pending
            .iter()
            .filter(|job| job.priority == Priority::Background);
        for ready in pending.filter_map(|job| job.ready) {
            waits.add(trace_end + 1, ready);
        }
        let mut waits = waits.0;
        waits.sort_unstable_by_key(|&(start, ready)| (std::cmp::Reverse(start), ready));
        let peaks = oldest(waits.into_iter()).map(|(start, ready)| (start, (start - ready) as f64));
        BacklogAge {
            peaks: Series::new(peaks.collect()),
        }
    }

    /// The backlog is only sampled, and just after a take. It is at least one while an item waits.
    pub fn complete(&self, samples: Series) -> Series {
        let peaks = self.peaks.points();
        let ready = |&(start, age): &(Nanos, f64)| start.saturating_sub(age as Nanos);
        let is_waiting = |time: Nanos| {
            let oldest = peaks.get(peaks.partition_point(|&(start, _)| start <= time));
            oldest.is_some_and(|oldest| ready(oldest) <= time)
        };
        let samples = samples.points();
        let sampled = |time: Nanos| {
            let before = &samples[..samples.partition_point(|sample| sample.0 <= time)];
            before.last().map_or(0.0, |sample| sample.1)
        };
        let edges = peaks.iter().flat_map(|peak| [ready(peak), peak.0]);
        let edges = edges.filter(|&time| sampled(time) == 0.0);
        let points = samples.iter().copied().chain(edges.map(|time| (time, 0.0)));
        let raise = |(time, level): (Nanos, f64)| (time, level.max(is_waiting(time).into()));
        Series::new(points.map(raise).collect())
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
