//! Answers "what if" by playing recorded frames again, with other workers or faster jobs.
//!
//! ```no_run
//! use framewise_trace::analysis::Trace;
//! use framewise_trace::analysis::replay::{Replay, Scenario};
//!
//! let trace = Trace::open("run.fwtrace")?;
//! let scenario = Scenario::default().workers(7).scale("physics", 0.5);
//! println!("{:?}", Replay::new(&trace)?.run(&scenario).predicted());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `gather` and `compile` turn the trace into a `program`, which holds durations and order but no
//! moments. `run` plays that by the scheduler's rules, with its `jobs`, `queues` and `costs`.

mod compile;
mod costs;
mod gain;
mod gather;
mod jobs;
mod prediction;
mod program;
mod queues;
mod run;

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use foldhash::HashMap;

pub use gain::Gain;
pub(crate) use gain::gain_of;
pub use prediction::{FrameTimes, PredictedFrame, PredictedWork, Prediction};

use super::model::NameId;
use super::{FrameInfo, Trace};
use crate::format::{Detail, Nanos, Priority};
use costs::Costs;
use jobs::Changes;
use program::{Program, Step};
use run::{Machine, Run};

/// The most workers that a replay has.
pub const MOST_WORKERS: u32 = 1024;

/// What is to be different. By default nothing is.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Scenario {
    workers: Option<u32>,
    scaled: Vec<(String, f64)>,
    split: Vec<String>,
}

impl Scenario {
    /// This many workers, up to [`MOST_WORKERS`]. The frame thread helps, so they need one more core.
    pub fn workers(mut self, workers: u32) -> Scenario {
        self.workers = Some(workers);
        self
    }

    /// The jobs of this name take `factor` times as long, and so do their loops and joins.
    pub fn scale(mut self, job: impl Into<String>, factor: f64) -> Scenario {
        self.scaled.push((job.into(), factor));
        self
    }

    /// The jobs of this name become even loops, which any number of seats can share.
    pub fn split(mut self, job: impl Into<String>) -> Scenario {
        self.split.push(job.into());
        self
    }
}

/// Why a trace cannot be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayError {
    /// It came from another engine's file.
    Imported,
    /// It was recorded before dependencies were.
    NoDependencies,
    /// None of its frames has all its events.
    NoWholeFrame,
}

impl fmt::Display for ReplayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Imported => {
                "an imported trace has spans but no jobs or dependencies, so it cannot be replayed"
            }
            Self::NoDependencies => {
                "the trace lacks what a replay needs: every dependency, each batch's range and the \
                 shape of forks. Record it again with this version of Framewise"
            }
            Self::NoWholeFrame => {
                "the trace has no frame with all its events. Call begin_frame, and stream the run \
                 or raise ring_events"
            }
        })
    }
}

impl std::error::Error for ReplayError {}

/// Frames that are ready to be played again, any number of times.
pub struct Replay<'t> {
    trace: &'t Trace,
    /// One for each unbroken run of whole frames.
    programs: Vec<(&'t [FrameInfo], Program)>,
    costs: Costs,
}

impl<'t> Replay<'t> {
    /// All of a trace's whole frames.
    pub fn new(trace: &'t Trace) -> Result<Self, ReplayError> {
        Replay::of_frames(trace, 0..trace.frames().len())
    }

    /// The whole frames among those at these places in [`Trace::frames`].
    pub fn of_frames(trace: &'t Trace, positions: Range<usize>) -> Result<Self, ReplayError> {
        if trace.is_imported() {
            return Err(ReplayError::Imported);
        }
        if !trace.has_dependencies() && trace.item_count() > 0 {
            return Err(ReplayError::NoDependencies);
        }
        let frames = trace.frames();
        let frames = frames.get(positions.start..positions.end.min(frames.len()));
        let is_whole = |frame: &FrameInfo| {
            frame.is_whole() && !frame.crowded && !trace.lacks(frame, Detail::Structure)
        };
        let follow =
            |a: &FrameInfo, b: &FrameInfo| is_whole(a) && is_whole(b) && a.interval.is_some();
        let runs = frames.unwrap_or_default().chunk_by(follow);
        let programs: Vec<_> = (runs.filter(|run| is_whole(&run[0])))
            .map(|run| (run, compile::compile(gather::Gathered::new(trace, run))))
            .collect();
        let (first, last) =
            (programs.first().zip(programs.last())).ok_or(ReplayError::NoWholeFrame)?;
        Ok(Replay {
            trace,
            costs: Costs::measure(trace, first.0[0].start..last.0[last.0.len() - 1].until),
            programs,
        })
    }

    /// The names of its jobs, with the time that each took: frame jobs first, and the longest first.
    pub fn jobs(&self) -> Vec<(&'t str, Nanos)> {
        let mut times = HashMap::<NameId, (bool, Nanos)>::default();
        for (_, program) in &self.programs {
            let changes = Changes::default();
            let jobs = jobs::Jobs::new(program, &changes, 1);
            for (job, node) in program.nodes.iter().enumerate() {
                let steps = node.strands.iter().flat_map(|&id| &program.strands[id]);
                let time = steps.fold(0, |sum: Nanos, step| match *step {
                    Step::Work(time) | Step::Block(time) | Step::Divisible { time, .. } => {
                        sum.saturating_add(time)
                    }
                    _ => sum,
                });
                let mut names: Vec<_> = jobs.names(job).collect();
                names.sort_unstable();
                names.dedup();
                for name in names {
                    let (in_frame, total) = times.entry(name).or_default();
                    *in_frame |= node.priority != Priority::Background;
                    *total = total.saturating_add(time);
                }
            }
        }
        let mut times = Vec::from_iter(times);
        times.sort_by_key(|&(name, weight)| (Reverse(weight), name));
        let named = |(name, (_, time))| (self.trace.names.text(name), time);
        times.into_iter().map(named).collect()
    }

    /// Plays the frames. A name that is not among its [`jobs`](Self::jobs) changes nothing.
    pub fn run(&self, scenario: &Scenario) -> Prediction {
        self.play(scenario, false)
    }

    /// The same, and the prediction has the [`work`](Prediction::work) of each seat.
    pub fn run_with_timeline(&self, scenario: &Scenario) -> Prediction {
        self.play(scenario, true)
    }

    fn play(&self, scenario: &Scenario, keeps_work: bool) -> Prediction {
        let (names, settings) = (&self.trace.names, &self.trace.header().settings);
        let factor = |(job, factor): &(String, f64)| Some((names.id(job)?, *factor));
        let changes = Changes {
            factors: scenario.scaled.iter().filter_map(factor).collect(),
            split: scenario
                .split
                .iter()
                .filter_map(|job| names.id(job))
                .collect(),
        };
        let workers = scenario.workers.unwrap_or(settings.workers);
        let mut prediction = Prediction::default();
        for (frames, program) in &self.programs {
            let machine = Machine {
                workers: workers.min(MOST_WORKERS) as usize,
                idle_workers: settings.idle_workers.min(MOST_WORKERS) as usize,
                guard: frames[0].guard,
                costs: self.costs,
            };
            let played = Run::play(program, frames.len(), machine, &changes, keeps_work);
            prediction.append(Prediction::of(self.trace, frames, program, machine, played));
        }
        prediction
    }
}

impl fmt::Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").finish_non_exhaustive()
    }
}
