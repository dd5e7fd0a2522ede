//! The engine's counters, frame by frame.

use std::collections::BTreeMap;

use super::collect::Homes;
use super::{Absent, Column, Metric, MetricKind};
use crate::analysis::Trace;
use crate::analysis::model::NameId;
use crate::format::{Counter, Unit};

/// Each value given to a counter with the position of its frame, by name and then by frame.
pub(super) fn given(trace: &Trace) -> Vec<(NameId, u32, Counter)> {
    let mut homes = Homes::new(trace);
    let place = |&counter: &Counter| {
        let at = homes.of_event(counter.frame, counter.time)?;
        Some((trace.names.of(counter.site), at, counter))
    };
    let mut given: Vec<_> = trace.counters().iter().filter_map(place).collect();
    given.sort_by_key(|&(name, at, _)| (name, at));
    given
}

/// A level lasts from frame to frame, so the frames must be added in order.
#[derive(Default)]
pub(super) struct Counters(BTreeMap<NameId, History>);

/// A counter is a level if it is ever set, so until then it is followed both ways.
struct History {
    unit: Unit,
    totals: Option<Column>,
    levels: Column,
    level: f64,
    /// The frame from which `level` holds.
    since: Option<u32>,
}

impl Counters {
    /// `place` gives a frame's position in the result; or, as an error, that of the next frame to be
    /// in it. A frame that is left out may still set a level.
    pub fn add(
        &mut self,
        given: &[(NameId, u32, Counter)],
        place: impl Fn(u32) -> Result<u32, u32>,
    ) {
        for frame in given.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (name, at, first) = frame[0];
            let history = self.0.entry(name).or_insert_with(|| History {
                unit: first.unit,
                totals: Some(Column::default()),
                levels: Column::default(),
                level: 0.0,
                since: None,
            });
            history.add(place(at), frame.iter().map(|(.., counter)| counter));
        }
    }

    pub fn finish(self, trace: &Trace) -> impl Iterator<Item = Metric> {
        self.0.into_iter().map(|(name, mut history)| {
            history.hold_until(u32::MAX);
            let (cells, absent) = match history.totals {
                Some(totals) => (totals, Absent::Zero),
                None => (history.levels, Absent::Held),
            };
            Metric {
                unit: history.unit,
                absent,
                ..Metric::new(MetricKind::Counter, Some(trace.names.text(name)), cells)
            }
        })
    }
}

impl History {
    /// A frame's value is its total, or the highest level in it. NaN outranks every level.
    fn add<'c>(&mut self, place: Result<u32, u32>, values: impl Iterator<Item = &'c Counter>) {
        let (Ok(at) | Err(at)) = place;
        self.hold_until(at);
        let (mut total, mut highest) = (0.0, f64::NEG_INFINITY);
        for counter in values {
            self.totals.take_if(|_| !counter.adds);
            total += counter.value;
            self.level = counter.value + if counter.adds { self.level } else { 0.0 };
            if self.level > highest || self.level.is_nan() {
                highest = self.level;
            }
        }
        if place.is_err() {
            self.since = Some(at);
            return;
        }
        if let Some(totals) = &mut self.totals {
            totals.push(at, total);
        }
        self.levels.push(at, highest);
        self.since = Some(at + 1);
    }

    fn hold_until(&mut self, at: u32) {
        if let Some(since) = self.since.filter(|&since| since < at) {
            self.levels.push(since, self.level);
        }
    }
}
