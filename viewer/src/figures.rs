//! The figures that depend on what is selected: the frames, and a job or timer.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use egui::Context;
use framewise_trace::analysis::{FrameRate, JobRun, MetricKind, RunKind, RunStats, Stats, Trace};
use framewise_trace::format::{Nanos, Unit};

use crate::data::{Indexed, Recording};
use crate::focus::{Focus, Subject};
use crate::latest::Latest;
use crate::plot::{Axis, Graph, Pyramid, Stretch};

/// How many of a job's runs are listed.
const MOST_RUNS: usize = 1000;

/// The places of the selected frames, if any are.
type Frames = Option<Range<usize>>;

#[derive(Default)]
pub struct Figures {
    jobs: Latest<Frames, Arc<[RunStats]>>,
    runs: Latest<(Frames, Subject, Option<Range<Nanos>>), RunList>,
    over_frames: Latest<Subject, OverFrames>,
    range: Latest<Frames, RangeFigures>,
}

pub struct RunList {
    /// Longest first.
    pub longest: Vec<JobRun>,
    /// How many there are in all.
    pub count: usize,
}

/// A job's time in each frame, laid along the frame strip.
pub struct OverFrames {
    values: Vec<f64>,
    pyramid: Pyramid<Stretch>,
}

pub struct RangeFigures {
    pub late: usize,
    pub rate: Option<FrameRate>,
    /// Each metric that is not zero throughout.
    pub metrics: Vec<(String, Unit, Stats)>,
}

impl Figures {
    pub fn jobs(&mut self, ctx: &Context, data: &Arc<Indexed>, focus: &Focus) -> Arc<[RunStats]> {
        let data = Arc::clone(data);
        let work = move |frames| {
            let trace = &data.recording.trace;
            trace.run_stats(time_of(trace, frames)).into()
        };
        let jobs = self.jobs.ask(ctx, focus.range.clone(), work);
        jobs.cloned().unwrap_or_default()
    }

    pub fn runs(&mut self, ctx: &Context, data: &Arc<Indexed>, focus: &Focus) -> Option<&RunList> {
        let (subject, data) = (focus.subject.clone()?, Arc::clone(data));
        let question = (focus.range.clone(), subject, focus.run_times.clone());
        self.runs
            .ask(ctx, question, move |(frames, subject, times)| {
                let trace = &data.recording.trace;
                RunList::new(trace, time_of(trace, frames), &subject, times)
            })
    }

    pub fn over_frames(
        &mut self,
        ctx: &Context,
        data: &Arc<Indexed>,
        focus: &Focus,
    ) -> Option<&OverFrames> {
        let (subject, data) = (focus.subject.clone()?, Arc::clone(data));
        let work = move |subject| OverFrames::new(&data.recording, &subject);
        self.over_frames.ask(ctx, subject, work)
    }

    pub fn range(
        &mut self,
        ctx: &Context,
        data: &Arc<Indexed>,
        focus: &Focus,
    ) -> Option<&RangeFigures> {
        let data = Arc::clone(data);
        let work = move |frames| RangeFigures::new(&data.recording.trace, frames);
        self.range.ask(ctx, focus.range.clone(), work)
    }

    pub fn collect(&mut self, ctx: &Context) {
        self.jobs.collect(ctx);
        self.runs.collect(ctx);
        self.over_frames.collect(ctx);
        self.range.collect(ctx);
    }

    pub fn is_busy(&self) -> bool {
        self.jobs.is_busy()
            || self.runs.is_busy()
            || self.over_frames.is_busy()
            || self.range.is_busy()
    }
}

fn time_of(trace: &Trace, frames: Frames) -> Range<Nanos> {
    let all = trace.frames();
    frames.map_or(0..Nanos::MAX, |places| {
        all[places.start].start..all[places.end - 1].until
    })
}

impl RunList {
    fn new(trace: &Trace, time: Range<Nanos>, of: &Subject, times: Option<Range<Nanos>>) -> Self {
        let (mut longest, mut count) = (Vec::new(), 0);
        let keep_longest = |runs: &mut Vec<JobRun>| {
            runs.sort_by_key(|run| (Reverse(run.duration()), run.time.start));
            runs.truncate(MOST_RUNS);
        };
        trace.runs_of(of.kind, &of.name, time, |run| {
            if times.as_ref().is_none_or(|t| t.contains(&run.duration())) {
                count += 1;
                longest.push(run);
                if longest.len() == 8 * MOST_RUNS {
                    keep_longest(&mut longest);
                }
            }
        });
        keep_longest(&mut longest);
        Self { longest, count }
    }
}

impl OverFrames {
    fn new(recording: &Recording, subject: &Subject) -> Self {
        let kind = match subject.kind {
            RunKind::Timer => MetricKind::Timer,
            RunKind::Wait => MetricKind::ExternalWait,
            _ => MetricKind::JobTime,
        };
        let metric = recording.trace.metrics().get(kind, Some(&subject.name));
        let value = |frame| metric.and_then(|metric| metric.value(frame));
        let frames = recording.trace.frames().iter();
        let values: Vec<_> = frames.map(|f| value(f).unwrap_or(f64::NAN)).collect();
        let pyramid = Pyramid::new(values.len(), |at| recording.slots.bar(at, values[at]));
        Self { values, pyramid }
    }

    pub fn graph(&self, recording: &Recording, axis: Axis) -> Graph {
        let bar = |place| recording.slots.bar(place, self.values[place]);
        Graph::of(&self.pyramid, axis, bar)
    }
}

impl RangeFigures {
    fn new(trace: &Trace, frames: Frames) -> Self {
        let frames = frames.map_or(trace.frames(), |places| &trace.frames()[places]);
        let mut metrics: Vec<_> = trace.metrics().all().iter().collect();
        let leading = [MetricKind::FrameTime, MetricKind::FrameInterval];
        metrics.sort_by_key(|metric| !leading.contains(&metric.kind()));
        let metrics = metrics.into_iter().filter_map(|metric| {
            let stats = Stats::of(frames.iter().filter_map(|frame| metric.value(frame)))?;
            let is_telling = (stats.min, stats.max) != (0.0, 0.0);
            is_telling.then(|| (metric.to_string(), metric.unit(), stats))
        });
        Self {
            late: frames.iter().filter(|frame| frame.late).count(),
            rate: FrameRate::of(frames),
            metrics: metrics.collect(),
        }
    }
}
