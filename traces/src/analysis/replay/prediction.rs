//! What came of a replay.

use std::ops::Range;

use super::program::Program;
use super::run::{Machine, Played};
use crate::analysis::model::overlap;
use crate::analysis::{FrameInfo, Stats, Trace};
use crate::format::{Nanos, Priority};
use crate::lateness::{Timing, judge};

/// Frames as they were, and as they would have been.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// Each frame.
    pub frames: Vec<PredictedFrame>,
    /// The name of each seat that [`work`](Self::work) speaks of.
    pub seats: Vec<String>,
    /// What the seats ran, if that was asked for.
    pub work: Vec<PredictedWork>,
    /// The waits that were cut short, because the trace does not show what ended them.
    pub broken_waits: usize,
}

/// One frame of a [`Prediction`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PredictedFrame {
    /// The frame as it was.
    pub recorded: FrameInfo,
    /// When it would have begun and ended.
    pub time: Range<Nanos>,
    /// How much of that it would have waited for vsync.
    pub slack: Nanos,
    /// Whether it would have been late.
    pub late: bool,
}

/// A stretch of one job's work on one seat.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PredictedWork {
    /// A place in [`Prediction::seats`].
    pub seat: usize,
    /// The job's name.
    pub name: String,
    /// Its priority.
    pub priority: Priority,
    /// When it would have run.
    pub time: Range<Nanos>,
}

/// The frame time of some frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameTimes {
    /// The median.
    pub p50: Nanos,
    /// The 95th percentile.
    pub p95: Nanos,
    /// The 99th percentile.
    pub p99: Nanos,
    /// How many were late.
    pub late_frames: usize,
}

impl PredictedFrame {
    /// How long it would have taken.
    pub fn duration(&self) -> Nanos {
        self.time.end - self.time.start
    }
}

impl Prediction {
    /// The frames as they were.
    pub fn recorded(&self) -> FrameTimes {
        self.times(|frame| (frame.recorded.duration(), frame.recorded.late))
    }

    /// The frames as they would have been.
    pub fn predicted(&self) -> FrameTimes {
        self.times(|frame| (frame.duration(), frame.late))
    }

    /// The same, less their waits for vsync, which take up whatever is saved.
    pub fn predicted_without_slack(&self) -> FrameTimes {
        self.times(|frame| (frame.duration().saturating_sub(frame.slack), frame.late))
    }

    /// Adds other frames of the same run.
    pub fn append(&mut self, mut other: Prediction) {
        self.frames.append(&mut other.frames);
        self.work.append(&mut other.work);
        self.seats = other.seats;
        self.broken_waits += other.broken_waits;
    }

    fn times(&self, of: fn(&PredictedFrame) -> (Nanos, bool)) -> FrameTimes {
        let stats = Stats::of(self.frames.iter().map(|frame| of(frame).0 as f64));
        stats.map_or_else(FrameTimes::default, |stats| FrameTimes {
            p50: stats.p50 as Nanos,
            p95: stats.p95 as Nanos,
            p99: stats.p99 as Nanos,
            late_frames: self.frames.iter().filter(|frame| of(frame).1).count(),
        })
    }

    pub(super) fn of(
        trace: &Trace,
        frames: &[FrameInfo],
        program: &Program,
        machine: Machine,
        played: Played,
    ) -> Prediction {
        let timings =
            Vec::from_iter((0..frames.len()).map(|at| timing(trace, frames, &played, at)));
        let frames = (frames.iter().zip(&timings).zip(judge(&timings))).map(
            |((&recorded, timing), verdict)| PredictedFrame {
                recorded,
                time: timing.start..timing.end,
                slack: timing.waited,
                late: verdict.overrun > 0,
            },
        );
        let threads = (program.threads.iter()).filter_map(|thread| trace.lane(thread.0));
        let seats = (threads.map(|lane| lane.name().to_owned()))
            .chain((0..machine.workers).map(|seat| format!("worker {seat}")))
            .chain((0..machine.idle_workers).map(|seat| format!("idle worker {seat}")));
        let work = (played.work.iter()).map(|&(seat, name, priority, start, end)| PredictedWork {
            seat,
            name: name.map_or("join", |name| trace.names.text(name)).into(),
            priority,
            time: start..end,
        });
        Prediction {
            frames: frames.collect(),
            seats: seats.collect(),
            work: work.collect(),
            broken_waits: played.broken_waits,
        }
    }
}

/// A replayed frame, as the rule for lateness needs it.
fn timing(trace: &Trace, frames: &[FrameInfo], played: &Played, at: usize) -> Timing {
    let (frame, start) = (&frames[at], played.begins[at]);
    let end = played.ends[at].max(start);
    let next_start = played.begins.get(at + 1).map(|&next| next.max(start));
    let begun = |time| played.paces.partition_point(|pace| pace.0 < time);
    let paces = played.paces[begun(start)..begun(end)].iter();

    let between = frame.end..frame.until;
    let timers =
        (trace.lane(frame.begin_thread).into_iter()).flat_map(|l| l.timers_in(between.clone()));
    let outermost = timers.filter(|timer| timer.depth == 0);
    let marked = outermost.map(|timer| overlap(&between, &(timer.start..timer.end)));
    let unmarked = frame.time_between().saturating_sub(marked.sum());
    Timing {
        start,
        end,
        next_start,
        budget: frame.budget,
        phase: frame.phase,
        waited: paces
            .clone()
            .map(|pace| pace.1)
            .sum::<Nanos>()
            .min(end - start),
        paced: (paces
            .filter(|pace| pace.2)
            .map(|pace| pace.1)
            .sum::<Nanos>())
        .min(end - start),
        marked_between: next_start
            .map_or(0, |next| next.saturating_sub(end).saturating_sub(unmarked)),
    }
}
