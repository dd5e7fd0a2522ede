//! Named metrics with a value for each frame.

mod collect;
mod jobs;
mod kind;
mod stats;

use std::fmt;
use std::sync::Arc;

pub use jobs::JobStats;
pub use kind::MetricKind;
pub use stats::Stats;

use super::model::Derived;
use super::two_cores::both;
use super::{FrameInfo, Trace};
use crate::format::Unit;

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
    /// By frame position. A trace can have many names and many frames, but few of their pairs.
    cells: Vec<(u32, f64)>,
    absent: Absent,
    /// The positions of the whole frames.
    whole: Arc<[u32]>,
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
            JobStats::of_all(trace)
        };
        let (metrics, jobs) = both(trace, || Metrics::new(trace), jobs);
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
    fn new(trace: &Trace) -> Metrics {
        let mut list = collect::all(trace);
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

    /// Its value in a frame. There is none in a frame that is cut or open, no queue delay where no
    /// item had that priority, and no level of a counter before it is first set.
    pub fn value(&self, frame: &FrameInfo) -> Option<f64> {
        frame.is_whole().then(|| self.at(frame.position as u32))?
    }

    /// Each value, with its frame's place in [`Trace::frames`], in order.
    pub fn values(&self) -> impl Iterator<Item = (usize, f64)> {
        let value = |&position| Some((position as usize, self.at(position)?));
        self.whole.iter().filter_map(value)
    }

    /// The statistics of its values. For some frames only, give their values to [`Stats::of`].
    pub fn stats(&self) -> Option<Stats> {
        Stats::of(self.values().map(|(_, value)| value))
    }

    fn at(&self, position: u32) -> Option<f64> {
        let reached = self.cells.partition_point(|cell| cell.0 <= position);
        match (self.cells[..reached].last(), self.absent) {
            (Some(&(cell, value)), _) if cell == position => Some(value),
            (Some(&(_, value)), Absent::Held) => Some(value),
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
