//! One trace, reduced to a number for each measure.

use std::collections::{BTreeMap, BTreeSet};
use std::{error::Error, fmt};

use super::noise::{self, Sample};
use super::{Measure, Options, Statistic};
use crate::analysis::{FrameInfo, MetricKind, Trace};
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
}

/// One measure in one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub value: f64,
    pub unit: Unit,
    pub sample: Sample,
    /// Whether it is the time of a frame job, which follows the speed of the machine.
    pub follows_machine: bool,
}

/// A trace has no whole frame to compare, after the warm-up and in the chosen phase.
#[derive(Clone, Debug, PartialEq)]
pub struct NoFrames(Options);

impl Run {
    /// Measures the whole frames that `options` choose.
    pub fn of(trace: &Trace, options: &Options) -> Result<Run, NoFrames> {
        let in_phase = |frame: &FrameInfo| {
            options.phase.is_none()
                || options.phase.as_deref() == frame.phase.map(|id| trace.name(id))
        };
        let warm = trace
            .frames()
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
        let mut readings = BTreeMap::new();
        for metric in trace.metrics().all() {
            let (kind, subject) = (metric.kind(), metric.subject());
            let values: Vec<_> = frames
                .iter()
                .filter_map(|frame| metric.value(frame))
                .collect();
            // Changes are ratios, which mean nothing for a counter that goes below zero.
            let has_ratio = values.iter().all(|value| (0.0..1e200).contains(value));
            let is_absent = subject.is_some()
                && (values.is_empty()
                    || kind != MetricKind::Counter && values.iter().all(|&v| v == 0.0));
            if !has_ratio || is_absent {
                continue;
            }
            let is_job = kind == MetricKind::JobTime;
            let follows_machine = is_job && !subject.is_some_and(|job| background.contains(job));
            for &statistic in Statistic::for_kind(kind) {
                // How much of a background job falls in one frame is a matter of chance.
                if statistic == Statistic::Floor && is_job && !follows_machine {
                    continue;
                }
                let (value, unit) = (statistic.of(&values), metric.unit());
                let blocks = values.chunks(values.len().div_ceil(BLOCKS).max(1));
                let blocks: Vec<_> = blocks.map(|block| statistic.of(block)).collect();
                let sample = noise::sample(value, &blocks, unit);
                let measure = Measure {
                    kind,
                    subject: subject.map(str::to_owned),
                    statistic,
                };
                readings.insert(
                    measure,
                    Reading {
                        value,
                        unit,
                        sample,
                        follows_machine,
                    },
                );
            }
        }
        Ok(Run {
            header: trace.header().clone(),
            frames: frames.len(),
            cut_frames: cut.len(),
            damaged: !trace.damage().is_none(),
            readings,
        })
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
