//! A trace with the indexes that make drawing it cheap.

mod absences;
mod frame_series;
mod level;
mod occupancy;
mod overview;
mod ranking;
mod slots;
mod span_rows;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use framewise_trace::analysis::{Activity, FrameInfo, Graphs, Lane, Metric, MetricKind, Trace};
use framewise_trace::format::{Nanos, ThreadId, ThreadRole};

pub use absences::{Absences, off_core};
pub use frame_series::FrameSeries;
pub use level::Level;
pub use occupancy::Shares;
use occupancy::Totals;
use overview::Overview;
pub use ranking::Ranking;
pub use slots::Slots;
pub use span_rows::{Found, Longest, SpanIndex, SpanRef, SpanRow};

use crate::plot::{Axis, Graph, Pyramid, Stretch};

/// The engine's own measures, each of which gets a graph.
const GRAPHED: [MetricKind; 3] = [
    MetricKind::Timer,
    MetricKind::ExternalWait,
    MetricKind::Counter,
];

/// How many graphs are indexed ahead. The rest wait until they are scrolled to.
const INDEXED_AHEAD: usize = 32;

/// A trace with fewer items needs no overviews.
const OVERVIEW_FROM: u64 = 500_000;

/// A thread with fewer entries needs no running totals.
const TOTALS_FROM: usize = 100_000;

/// What the graphs draw from.
pub struct Recording {
    pub trace: Trace,
    pub graphs: Graphs,
    /// The places of the late frames, rising.
    pub late: Vec<usize>,
    pub slots: Slots,
    /// Frame times against the frames' slots.
    pub strip: Pyramid<Stretch>,
    series: Vec<OnceLock<FrameSeries>>,
    overviews: HashMap<Level, Overview>,
    /// By the lane's position.
    totals: Vec<Option<Totals>>,
    /// The threads from the top down.
    order: Vec<ThreadId>,
}

impl Recording {
    /// Reads the whole trace, so keep it off the UI thread.
    pub fn new(trace: Trace, graphs: Graphs) -> Self {
        let frames = trace.frames();
        let late = frames.iter().filter(|frame| frame.late);
        let overview = |level: Level| {
            let columns = |edges: &[Nanos]| level.columns(&trace, &graphs, edges);
            (level, Overview::new(trace.extent(), columns))
        };
        let overviewed = Level::all(&graphs).filter(|_| trace.item_count() >= OVERVIEW_FROM);
        let totals = |lane: Lane| {
            (lane.len() >= TOTALS_FROM).then(|| Totals::new(&graphs, lane, trace.extent()))
        };
        let slots = Slots::new(frames);
        let recording = Self {
            totals: trace.lanes().map(totals).collect(),
            overviews: overviewed.map(overview).collect(),
            late: late.map(|frame| frame.position).collect(),
            strip: Pyramid::new(frames.len(), |place| bar(&trace, &slots, place)),
            slots,
            series: graphed(&trace).map(|_| OnceLock::new()).collect(),
            order: thread_order(&trace),
            graphs,
            trace,
        };
        for (index, metric) in recording.metrics().enumerate().take(INDEXED_AHEAD) {
            recording.series(index, metric);
        }
        recording
    }

    pub fn lanes(&self) -> impl Iterator<Item = Lane<'_>> {
        self.order
            .iter()
            .filter_map(|&thread| self.trace.lane(thread))
    }

    /// An engine may start many stand-ins, and at any one time most have nothing to show.
    pub fn is_unused_stand_in(&self, lane: Lane, time: Range<Nanos>) -> bool {
        lane.role() == ThreadRole::StandIn && {
            let spent = self.graphs.time_spent(lane, time);
            spent.of(Activity::Idle) == spent.total()
        }
    }

    pub fn occupancy(&self, lane: Lane, edges: &[Nanos]) -> Vec<Shares> {
        let from_afar = self.totals[lane.position()]
            .as_ref()
            .and_then(|totals| totals.columns(edges));
        from_afar.unwrap_or_else(|| {
            self.graphs
                .occupancy(lane, edges)
                .into_iter()
                .map(Shares::from)
                .collect()
        })
    }

    pub fn level(&self, level: Level, axis: Axis) -> Graph {
        let from_afar = self
            .overviews
            .get(&level)
            .and_then(|overview| overview.graph(axis));
        from_afar.unwrap_or_else(|| {
            let columns = level.columns(&self.trace, &self.graphs, &axis.edges(1));
            Graph::of_columns(axis, columns.into_iter())
        })
    }

    /// The timers, marked waits and counters.
    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        graphed(&self.trace)
    }

    /// The values of `metric`, which is at `index` in [`metrics`](Self::metrics).
    pub fn series(&self, index: usize, metric: &Metric) -> &FrameSeries {
        self.series[index].get_or_init(|| FrameSeries::new(metric, self.trace.frames()))
    }

    /// An entry of [`strip`](Self::strip).
    pub fn bar(&self, place: usize) -> Stretch {
        bar(&self.trace, &self.slots, place)
    }
}

/// The scheduler's threads race to register, so within each role they are put in order of name.
fn thread_order(trace: &Trace) -> Vec<ThreadId> {
    let mut lanes: Vec<Lane> = trace.lanes().collect();
    for alike in lanes.chunk_by_mut(|a, b| a.role() == b.role() && a.role() != ThreadRole::Outside)
    {
        alike.sort_by_key(|lane| (lane.name().len(), lane.name()));
    }
    lanes.into_iter().map(Lane::thread).collect()
}

fn graphed(trace: &Trace) -> impl Iterator<Item = &Metric> {
    GRAPHED
        .into_iter()
        .flat_map(|kind| trace.metrics().of_kind(kind))
}

fn bar(trace: &Trace, slots: &Slots, place: usize) -> Stretch {
    slots.bar(place, trace.frames()[place].felt() as f64)
}

/// What never changes once a trace is open.
pub struct Indexed {
    pub recording: Recording,
    pub spans: SpanIndex,
    /// By the lane's position.
    pub absences: Vec<Absences>,
    pub ranking: Ranking,
}

impl Indexed {
    /// The frames at these places, or else all.
    pub fn frames_in(&self, places: Option<Range<usize>>) -> &[FrameInfo] {
        let all = self.recording.trace.frames();
        places.map_or(all, |places| &all[places])
    }
}
