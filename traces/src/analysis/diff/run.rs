//! One trace, reduced to a number for each measure.

use std::collections::{BTreeMap, BTreeSet};
use std::{error::Error, fmt};

use super::hitches::{self, Hitch};
use super::noise::{self, Sample};
use super::{Measure, Options, Statistic};
use crate::analysis::{FrameInfo, Metric, MetricKind, Trace};
use crate::format::{Header, Priority, Unit};

/// A run is cut into this many stretches of frames, to see how steady it was.
const BLOCKS: usize = 5;

/// All that a diff needs of one trace. It is small, so the trace can be dropped.
#[derive(Clone, Debug)]
pub struct Run {
    pub(super) header: Header,
    pub(super) frames: usize,
    pub(super) cut_frames: usize,
    pub(super) damaged: bool,
    pub(super) readings: BTreeMap<Measure, Reading>,
    pub(super) hitches: Vec<Hitch>,
    /// The files and lines of each job and timer that it measured.
    pub(super) places: BTreeMap<String, BTreeSet<(String, u32)>>,
    /// The counters that were not a number in some frame.
    pub(super) undefined: Vec<String>,
}

/// One measure in one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub value: f64,
    pub unit: Unit,
    pub sample: Sample,
    /// Whether it is the time of a frame job or of the frame's thread, which follows the speed of the machine.
    pub follows_machine: bool,
}

/// A trace has no whole frame to compare, after the warm-up and in the chosen phase.
#[derive(Clone, Debug, PartialEq)]
pub struct NoFrames(Options);

impl Run {
    /// Measures the whole frames that `options` choose.
    pub fn of(trace: &Trace, options: &Options) -> Result<Run, NoFrames> {
        Run::of_frames(trace, trace.frames(), options)
    }

    /// The same among some of the trace's frames.
    pub fn of_frames(
        trace: &Trace,
        frames: &[FrameInfo],
        options: &Options,
    ) -> Result<Run, NoFrames> {
        let in_phase = |frame: &FrameInfo| {
            options.phase.is_none()
                || options.phase.as_deref() == frame.phase.map(|id| trace.name(id))
        };
        let warm = frames
            .iter()
            .filter(|frame| frame.index.0 >= options.warmup_frames);
        let chosen = warm.filter(|frame| !frame.open && in_phase(frame));
        let (frames, cut): (Vec<_>, Vec<_>) = chosen.partition(|frame| frame.is_whole());
        if frames.is_empty() {
            return Err(NoFrames(options.clone()));
        }

        let background = trace
            .jobs()
            .iter()
            .filter(|job| job.priority == Priority::Background);
        let background: BTreeSet<_> = background.map(|job| job.name.as_str()).collect();
        let mut run = Run {
            header: trace.header().clone(),
            frames: frames.len(),
            cut_frames: cut.len(),
            damaged: !trace.damage().is_none(),
            readings: BTreeMap::new(),
            hitches: hitches::in_frames(trace, &frames),
            places: BTreeMap::new(),
            undefined: Vec::new(),
        };
        let excused = trace.excused(&frames);
        let positions = frames.iter().map(|frame| frame.position as u32);
        let positions: Vec<_> = positions.filter(|at| !excused.contains(at)).collect();
        for metric in trace.metrics().all() {
            let is_background = metric.kind() == MetricKind::JobTime
                && metric.subject().is_some_and(|job| background.contains(job));
            run.measure(metric, &positions, is_background);
        }
        let named = run.readings.keys().filter(|measure| measure.has_a_place());
        let names = named.filter_map(|measure| measure.subject.clone());
        run.places = names.map(|name| (name, BTreeSet::new())).collect();
        for site in trace.names.sites().filter(|site| site.line > 0) {
            if let Some(places) = run.places.get_mut(&site.name) {
                places.insert((site.file.clone(), site.line));
            }
        }
        Ok(run)
    }

    fn measure(&mut self, metric: &Metric, positions: &[u32], is_background: bool) {
        let (kind, subject, unit) = (metric.kind(), metric.subject(), metric.unit());
        let (cells, zeros) = metric.cells_in(positions);
        let values = || cells.iter().map(|&(_, value)| value);
        if values().any(f64::is_nan) {
            self.undefined.extend(subject.map(str::to_owned));
        }
        // Changes are ratios, which mean nothing for a counter that goes below zero.
        let has_ratio = values().all(|value| (0.0..1e200).contains(&value));
        let is_absent = subject.is_some()
            && (cells.len() + zeros == 0
                || kind != MetricKind::Counter && values().all(|value| value == 0.0));
        if !has_ratio || is_absent {
            return;
        }
        let blocks = positions.chunks(positions.len().div_ceil(BLOCKS));
        let mut blocks: Vec<_> = blocks.map(|block| metric.cells_in(block)).collect();
        blocks.retain(|(cells, zeros)| cells.len() + zeros > 0);
        let is_computing = matches!(kind, MetricKind::JobTime | MetricKind::OutsideJobs);
        for &statistic in Statistic::for_kind(kind) {
            // How much of a background job falls in one frame is a matter of chance.
            if statistic == Statistic::Floor && is_background {
                continue;
            }
            let value = statistic.of(&cells, zeros);
            let blocks = blocks.iter().map(|block| statistic.of(&block.0, block.1));
            let measure = Measure {
                kind,
                subject: subject.map(str::to_owned),
                statistic,
            };
            let reading = Reading {
                value,
                unit,
                sample: noise::sample(value, &blocks.collect::<Vec<_>>(), unit),
                follows_machine: is_computing && !is_background,
            };
            self.readings.insert(measure, reading);
        }
    }

    /// A job that ran and never blocked did so for no time, so that its first call is a change.
    pub(super) fn reading(&self, measure: &Measure) -> Option<Reading> {
        let never_blocked = || {
            let job_time = Measure {
                kind: MetricKind::JobTime,
                ..measure.clone()
            };
            let applies =
                (measure.kind, measure.statistic) == (MetricKind::BlockingTime, Statistic::Typical);
            (applies && self.readings.contains_key(&job_time)).then(|| Reading {
                value: 0.0,
                unit: Unit::Nanoseconds,
                sample: noise::sample(0.0, &[], Unit::Nanoseconds),
                follows_machine: false,
            })
        };
        self.readings.get(measure).copied().or_else(never_blocked)
    }

    /// The jobs in any of `runs`.
    pub(super) fn jobs(runs: &[Run]) -> BTreeSet<&str> {
        runs.iter()
            .flat_map(|run| run.readings.keys())
            .filter_map(Measure::job)
            .collect()
    }
}

impl fmt::Display for NoFrames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the trace has no whole frame")?;
        if let Some(phase) = &self.0.phase {
            write!(f, " in the phase \"{phase}\"")?;
        }
        match self.0.warmup_frames {
            0 => Ok(()),
            warmup => write!(f, " after {warmup} frames of warm-up"),
        }
    }
}

impl Error for NoFrames {}
