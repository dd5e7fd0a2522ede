//! Named metrics with a value for each frame.

mod collect;
mod column;
mod counters;
mod jobs;
mod kind;
mod merge;
mod outside;
mod rate;
mod runs;
mod stats;
mod times;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use jobs::JobStats;
pub use kind::MetricKind;
pub(crate) use merge::{Measured, Merged};
pub use rate::FrameRate;
pub use runs::{JobRun, RunKind, RunPlace, RunStats};
pub use stats::Stats;

use super::model::Derived;
use super::two_cores::both;
use super::{FrameInfo, Trace};
use crate::format::Unit;
use column::Column;
use counters::Counters;
use jobs::JobTallies;

/// All the metrics of a trace. [`Trace::metrics`] gives them.
#[derive(Debug)]
pub struct Metrics {
    list: Vec<Metric>,
}

/// One thing measured in each whole frame.
#[derive(Clone, Debug)]
pub struct Metric {
    kind: MetricKind,
    subject: Option<String>,
    unit: Unit,
    cells: Column,
    absent: Absent,
    /// The positions of the whole frames.
    whole: Arc<[u32]>,
    /// Whether `whole` leaves out frames that lost only the events which this counts.
    is_patchy: bool,
}

/// The value of a frame that has no cell.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Absent {
    Zero,
    Nothing,
    /// That of the last cell before it.
    Held,
}

struct Statistics(Metrics, Vec<JobStats>);

impl Derived for Statistics {
    fn of(trace: &Trace) -> Statistics {
        let jobs = || {
            // The metrics need this once they have been through the items.
            trace.occupancy();
            JobTallies::of(trace, |_| true).finish()
        };
        let metrics = || {
            let mut counters = Counters::default();
            counters.add(&counters::given(trace), Ok);
            Metrics::new(trace, collect::of_details(trace), counters)
        };
        let (metrics, jobs) = both(trace, metrics, jobs);
        Statistics(metrics, jobs)
    }
}

impl Trace {
    /// Every metric, frame by frame. The first call computes them.
    pub fn metrics(&self) -> &Metrics {
        &self.derived::<Statistics>().0
    }

    /// The items of each job name, most time first. The first call computes them.
    pub fn jobs(&self) -> &[JobStats] {
        &self.derived::<Statistics>().1
    }
}

impl Metrics {
    fn new(trace: &Trace, mut list: Vec<Metric>, counters: Counters) -> Metrics {
        list.extend(collect::of_backlog(trace));
        list.extend(counters.finish(trace));
        let mut whole_in = HashMap::<_, Arc<[u32]>>::new();
        let whole_frames = trace.frames().iter().filter(|f| f.is_whole()).count();
        for metric in &mut list {
            let whole = whole_in
                .entry(metric.kind.detail())
                .or_insert_with_key(|detail| {
                    let frames = trace.frames().iter().filter(|frame| {
                        frame.is_whole() && detail.is_none_or(|detail| !trace.lacks(frame, detail))
                    });
                    frames.map(|frame| frame.position as u32).collect()
                });
            metric.whole = Arc::clone(whole);
            metric.is_patchy = whole.len() < whole_frames;
            if metric.kind.needs_jobs() && trace.is_imported() {
                // It has no value, rather than zero.
                metric.whole = Arc::default();
            }
        }
        list.sort_by(|a, b| (a.kind, &a.subject).cmp(&(b.kind, &b.subject)));
        Metrics { list }
    }

    /// All of them, by kind and then by subject.
    pub fn all(&self) -> &[Metric] {
        &self.list
    }

    /// Those of one kind, by subject.
    pub fn of_kind(&self, kind: MetricKind) -> &[Metric] {
        let from = self.list.partition_point(|metric| metric.kind < kind);
        let to = self.list.partition_point(|metric| metric.kind <= kind);
        &self.list[from..to]
    }

    /// One of them. A kind that takes no subject is in every trace.
    pub fn get(&self, kind: MetricKind, subject: Option<&str>) -> Option<&Metric> {
        let metrics = self.of_kind(kind);
        let place = metrics.binary_search_by_key(&subject, Metric::subject);
        Some(&metrics[place.ok()?])
    }
}

impl Metric {
    fn new(kind: MetricKind, subject: Option<&str>, cells: Column) -> Metric {
        Metric {
            kind,
            subject: subject.map(str::to_owned),
            unit: kind.unit(),
            cells,
            absent: Absent::Zero,
            whole: Arc::default(),
            is_patchy: false,
        }
    }

    /// What it measures.
    pub fn kind(&self) -> MetricKind {
        self.kind
    }

    /// The name of its job, thread, timer, wait or counter, or its priority in lower case.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// What its values count.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Its value in a frame. There is none in a frame that is cut or open or lost events that it
    /// counts, no queue delay where no item had that priority, and no level of a counter before it
    /// is first set.
    pub fn value(&self, frame: &FrameInfo) -> Option<f64> {
        let position = frame.position as u32;
        self.whole.binary_search(&position).ok()?;
        self.at(position)
    }

    /// Each value, with its frame's place in [`Trace::frames`], in order.
    pub fn values(&self) -> impl Iterator<Item = (usize, f64)> {
        let value = |&position| Some((position as usize, self.at(position)?));
        self.whole.iter().filter_map(value)
    }

    /// The statistics of its values. For some frames only, give their values to [`Stats::of`].
    pub fn stats(&self) -> Option<Stats> {
        self.stats_in(&self.whole)
    }

    /// The statistics of its values in the frames at these rising positions.
    pub(crate) fn stats_in(&self, positions: &[u32]) -> Option<Stats> {
        let (cells, zeros) = self.cells_in(positions);
        let values = cells.into_iter().map(|(_, value)| value);
        let mut numbers: Vec<_> = values.filter(|value| !value.is_nan()).collect();
        Stats::with_zeros(&mut numbers, zeros)
    }

    /// Its values in the whole frames at these rising positions, and how many zeros it leaves out. So a
    /// job that ran in few frames costs little.
    pub(crate) fn cells_in(&self, wanted: &[u32]) -> (Vec<(u32, f64)>, usize) {
        let intact: Vec<_>;
        let mut positions = wanted;
        if self.is_patchy {
            let is_intact = |position: &u32| self.whole.binary_search(position).is_ok();
            intact = wanted.iter().copied().filter(is_intact).collect();
            positions = &intact;
        }
        if self.absent == Absent::Held {
            let cell = |&position: &u32| Some((position, self.at(position)?));
            return (positions.iter().filter_map(cell).collect(), 0);
        }
        let (count, mut cells) = (positions.len(), Vec::new());
        for cell in (self.cells).starting_at(positions.first().map_or(u32::MAX, |&first| first)) {
            if positions.first() != Some(&cell.0) {
                positions = &positions[positions.partition_point(|&other| other < cell.0)..];
            }
            match positions {
                [] => break,
                [first, rest @ ..] if *first == cell.0 => {
                    cells.push(cell);
                    positions = rest;
                }
                _ => {}
            }
        }
        let zeros = usize::from(self.absent == Absent::Zero) * (count - cells.len());
        (cells, zeros)
    }

    fn at(&self, position: u32) -> Option<f64> {
        match (self.cells.last_by(position), self.absent) {
            (Some((cell, value)), _) if cell == position => Some(value),
            (Some((_, value)), Absent::Held) => Some(value),
            (_, Absent::Zero) => Some(0.0),
            _ => None,
        }
    }
}

/// As in `frame_time` or `job_time[flocking]`.
impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Some(subject) => write!(f, "{}[{subject}]", self.kind.key()),
            None => f.write_str(self.kind.key()),
        }
    }
}
