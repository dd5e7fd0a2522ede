//! What a thread did during any time, from running totals.

use std::ops::Range;

use crate::analysis::model::off_core::{NOTICEABLE, off_core};
use crate::analysis::model::{overlap, scale};
use crate::analysis::{Activity, Entry, Lane};
use crate::format::{Nanos, Usage};

/// Totals are kept at the start of every so many entries.
const STRIDE: usize = 32;

/// In a column this many times as wide as a stride, the stride is taken to be evenly mixed.
const FINE_ENOUGH: Nanos = 8;

/// The time that a thread spent on each [`Activity`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimeSpent([Nanos; Activity::ALL.len()]);

impl TimeSpent {
    /// The time spent on this.
    pub fn of(&self, activity: Activity) -> Nanos {
        self.0[activity as usize]
    }

    /// The time spent on items of either tier, less that asleep or preempted.
    pub fn work(&self) -> Nanos {
        self.of(Activity::FrameWork) + self.of(Activity::BackgroundWork)
    }

    /// All of the time.
    pub fn total(&self) -> Nanos {
        self.0.iter().sum()
    }

    fn since(self, earlier: TimeSpent) -> TimeSpent {
        TimeSpent(std::array::from_fn(|i| {
            self.0[i].saturating_sub(earlier.0[i])
        }))
    }

    /// Adds a time in which `next` is the first entry to start.
    fn add(&mut self, lane: Lane<'_>, next: usize, time: Range<Nanos>) {
        for stretch in lane.stretches_from(next, time) {
            let activity = stretch.entry.map_or(Activity::Idle, Entry::activity);
            self.0[activity as usize] += stretch.time.end - stretch.time.start;
        }
    }
}

/// A lane's totals since time zero. The first are at zero, and the rest at every [`STRIDE`]th entry.
#[derive(Debug)]
pub(crate) struct Occupancy {
    times: Vec<Nanos>,
    totals: Vec<TimeSpent>,
    absences: Vec<Absence>,
}

/// A stretch of an item for some of which its thread was off its core.
#[derive(Debug)]
struct Absence {
    time: Range<Nanos>,
    activity: Activity,
    off_core: Nanos,
    /// What the earlier ones took from each activity.
    earlier: TimeSpent,
}

fn absences(lane: Lane<'_>) -> Vec<Absence> {
    let (mut absences, mut earlier) = (Vec::new(), TimeSpent::default());
    // Few intervals between samples lack any time, so those are found first.
    let lacks_time = |[a, b]: &&[Usage; 2]| {
        (b.time - a.time).saturating_sub(b.cpu.saturating_sub(a.cpu)) >= NOTICEABLE
    };
    for [before, after] in lane.usage().array_windows().filter(lacks_time) {
        for stretch in lane.stretches(before.time..after.time) {
            let activity = stretch.entry.map_or(Activity::Idle, Entry::activity);
            let off = activity
                .is_work()
                .then(|| off_core(lane, stretch.time.clone()));
            let off_core = off.map_or(0, |off| off.asleep + off.preempted + off.either);
            if off_core > 0 {
                absences.push(Absence {
                    time: stretch.time,
                    activity,
                    off_core,
                    earlier,
                });
                earlier.0[activity as usize] += off_core;
            }
        }
    }
    absences
}

impl Occupancy {
    pub fn new(lane: Lane<'_>) -> Occupancy {
        let starts = (STRIDE..lane.len()).step_by(STRIDE);
        let starts = starts.map(|index| lane.at(index).start());
        let times: Vec<Nanos> = std::iter::once(0).chain(starts).collect();
        let mut total = TimeSpent::default();
        let mut totals = Vec::with_capacity(times.len());
        totals.push(total);
        for (stride, bounds) in times.windows(2).enumerate() {
            total.add(lane, stride * STRIDE, bounds[0]..bounds[1]);
            totals.push(total);
        }
        Occupancy {
            times,
            totals,
            absences: absences(lane),
        }
    }

    pub fn between(&self, lane: Lane<'_>, time: Range<Nanos>) -> TimeSpent {
        let before = self.until(lane, time.start, 0);
        self.until(lane, time.end, 0).since(before)
    }

    pub fn columns(&self, lane: Lane<'_>, edges: &[Nanos]) -> Vec<TimeSpent> {
        let widths = edges.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let tolerance = widths.min().unwrap_or(0) / FINE_ENOUGH;
        let until = |&edge| self.until(lane, edge, tolerance);
        let totals: Vec<_> = edges.iter().map(until).collect();
        totals.windows(2).map(|t| t[1].since(t[0])).collect()
    }

    /// Exact, unless `time` is in a stride no longer than `tolerance`.
    fn until(&self, lane: Lane<'_>, time: Nanos, tolerance: Nanos) -> TimeSpent {
        let stride = self.times.partition_point(|&start| start <= time) - 1;
        let (start, mut total) = (self.times[stride], self.totals[stride]);
        match self.times.get(stride + 1) {
            Some(end) if end - start <= tolerance => {
                let part = (time - start) as f64 / (end - start) as f64;
                let whole = self.totals[stride + 1].since(total);
                for (sum, spent) in total.0.iter_mut().zip(whole.0) {
                    *sum += (spent as f64 * part) as Nanos;
                }
            }
            _ => total.add(lane, stride * STRIDE, start..time),
        }
        let begun = self
            .absences
            .partition_point(|absence| absence.time.start < time);
        if let Some(last) = self.absences[..begun].last() {
            let (mut off, length) = (last.earlier, last.time.end - last.time.start);
            off.0[last.activity as usize] +=
                scale(last.off_core, overlap(&last.time, &(0..time)), length);
            let all = total.total();
            total = total.since(off);
            total.0[Activity::OffCore as usize] = all - total.total();
        }
        total
    }
}
