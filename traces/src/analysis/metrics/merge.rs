//! Joins the metrics of a long trace's windows into those of the whole.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Column, Counters, JobTallies, Metric, MetricKind, Metrics, Statistics};
use super::{collect, counters};
use crate::analysis::model::NameId;
use crate::analysis::{Entry, Trace};
use crate::format::Counter;

/// What one window measured in the frames and items that are its own.
pub(crate) struct Measured {
    metrics: Vec<Metric>,
    counters: Vec<(NameId, u32, Counter)>,
    jobs: JobTallies,
    /// The positions in the window of its own frames.
    own: Range<u32>,
}

impl Measured {
    pub fn of(window: &Trace, own: Range<u32>, owns: impl Fn(Entry<'_>) -> bool) -> Measured {
        let mut counters = counters::given(window);
        counters.retain(|(_, at, _)| own.contains(at));
        Measured {
            metrics: collect::of_details(window),
            counters,
            jobs: JobTallies::of(window, owns),
            own,
        }
    }
}

/// The windows so far.
#[derive(Default)]
pub(crate) struct Merged {
    metrics: BTreeMap<(MetricKind, Option<String>), Metric>,
    counters: Counters,
    jobs: JobTallies,
}

impl Merged {
    /// Adds the next window. For its nth own frame, `place` gives the position in the result; or, as
    /// an error, that of the next frame to be in it.
    pub fn add(&mut self, window: Measured, place: impl Fn(u32) -> Result<u32, u32>) {
        let own = window.own;
        let places: Vec<_> = (0..own.end - own.start).map(place).collect();
        let place = |at: u32| places[(at - own.start) as usize];
        for mut metric in window.metrics {
            let cells = std::mem::take::<Column>(&mut metric.cells);
            let cells = cells.starting_at(own.start).take_while(|c| c.0 < own.end);
            let mut cells =
                (cells.filter_map(|(at, value)| Some((place(at).ok()?, value)))).peekable();
            let is_always_there = metric.subject.is_none() || metric.kind == MetricKind::Occupancy;
            if is_always_there || cells.peek().is_some() {
                let key = (metric.kind, metric.subject.clone());
                let all = &mut self.metrics.entry(key).or_insert(metric).cells;
                cells.for_each(|(at, value)| all.push(at, value));
            }
        }
        self.counters.add(&window.counters, place);
        self.jobs.append(window.jobs);
    }

    /// Makes these the metrics and jobs of `trace`, which has the frames and the backlog.
    pub fn give_to(self, trace: &mut Trace) {
        let jobs = self.jobs.finish();
        let total = |count: fn(&super::JobStats) -> u64| jobs.iter().map(count).sum();
        trace.stand_for(
            total(|job| job.count),
            total(|job| job.steals),
            total(|job| job.share_takes),
        );
        let list = self.metrics.into_values().collect();
        trace.derived_or(|| Statistics(Metrics::new(trace, list, self.counters), jobs));
    }
}
