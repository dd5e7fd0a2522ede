//! What a late frame would gain from the remedy for its first cause.

use super::{PredictedFrame, Replay, Scenario};
use crate::analysis::report::quantity;
use crate::analysis::{Cause, CauseKind, FrameInfo, Trace};
use crate::format::{Nanos, Unit};

/// The frames before this one that are replayed with it, for the work that they leave running.
const LEAD_IN: usize = 3;

/// What a replay says of a remedy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gain {
    /// The frame's time with the job out of its way, less any wait for vsync.
    pub without: Nanos,
    /// Its time with the job split over the recorded seats, if that could help.
    pub split: Option<Nanos>,
    /// The same in words.
    pub sentence: String,
}

/// `None` if the cause is not a job's time, or a replay does not give the frame as it was.
pub(crate) fn gain_of(trace: &Trace, frame: &FrameInfo, cause: &Cause) -> Option<Gain> {
    use CauseKind::*;
    let job = cause.job.as_deref()?;
    // A lock's or a wait's time is someone else's, and may come back elsewhere.
    let is_the_jobs = matches!(
        cause.kind,
        SlowJob | MoreWork | PageFaults | FileIo | Kernel
    ) || matches!(
        cause.kind,
        Logging | Trend | WaitedOnBlocking | UndeclaredBlocking
    ) || matches!(cause.kind, WaitedOnBackground | BackgroundDependency)
        || matches!(cause.kind, BackgroundOnFrameThread | WorkersInBackground);
    if !is_the_jobs || !frame.late || !trace.has_dependencies() {
        return None;
    }
    let at = trace.frame(frame.index)?.position;
    let replay = Replay::of_frames(trace, at.saturating_sub(LEAD_IN)..at + 1).ok()?;
    let play = |scenario: Scenario| {
        let last = replay.run(&scenario).frames.pop();
        last.filter(|last| last.recorded.index == frame.index)
    };
    let as_it_was = play(Scenario::default())?;
    let busy = |frame: &PredictedFrame| frame.duration().saturating_sub(frame.slack);
    let helps = |time: &Nanos| *time < busy(&as_it_was) / 10 * 9;
    if as_it_was.duration().abs_diff(frame.duration()) > frame.duration() / 10 {
        return None;
    }

    let without = Some(busy(&play(Scenario::default().scale(job, 0.0))?)).filter(helps)?;
    let split = (cause.kind == SlowJob).then(|| play(Scenario::default().split(job)));
    let split = split.flatten().map(|split| busy(&split)).filter(helps);
    let outcome = |time: Nanos| {
        let verdict = if time <= frame.budget {
            "within"
        } else {
            "still over"
        };
        format!(
            "{}, {verdict} its budget",
            quantity(time as f64, Unit::Nanoseconds)
        )
    };
    let mut sentence = format!(
        "Replayed with \"{job}\" out of its way, the frame needs {}.",
        outcome(without)
    );
    if let Some(split) = split {
        let threads = trace.header().settings.workers.saturating_add(1);
        sentence += &format!(
            " If that can be shared among {threads} threads, {}.",
            outcome(split)
        );
    }
    Some(Gain {
        without,
        split,
        sentence,
    })
}
