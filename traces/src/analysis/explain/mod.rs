//! Why a frame took as long as it did.
//!
//! `path` walks the critical path, `profile` charges its time to accounts, `baseline` does the same
//! for ordinary frames, `blame` shares out the difference, and `words` puts it in sentences. `between`
//! decides whether the path goes on to the next frame, and `slack` excuses the wait for vsync.
//! `mechanism` looks inside what was blamed, and `trend` at the trace as a whole.

mod absences;
mod baseline;
mod between;
mod blame;
mod cause;
mod culprit;
mod ender;
mod evidence;
mod ledger;
mod mail;
mod mechanism;
mod path;
mod profile;
mod slack;
mod stall;
mod summary;
mod surveyed;
mod thread_cap;
mod trend;
mod words;

use std::fmt;

pub use absences::Absence;
pub use between::Between;
pub use cause::{Cause, CauseKind, Moment};
pub use evidence::{BusyThreads, CounterJump, Evidence};
pub use path::{Part, Segment};
pub use stall::Stall;
pub(crate) use summary::Findings;
pub use summary::{Finding, Summary};
pub(crate) use surveyed::Surveyed;
pub use trend::Trend;
pub(crate) use trend::{FRAMES_PER_POINT, Trends};

use super::replay::{Gain, gain_of};
use super::report::counted;
use super::{FrameInfo, Trace};
use crate::format::{Detail, Log, Nanos, Unit};
use crate::lateness::median;
use baseline::Baseline;
use between::Reach;
use blame::Comparison;
use ledger::{Account, Charge};
use mechanism::Diagnosis;
use profile::{Profile, Route};
use slack::Slack;
use words::Time;

const MOST_LOGS: usize = 10;

/// Why a frame took as long as it did. It displays as a few paragraphs.
///
/// The text holds the engine's names and log lines as they are, so escape it for a terminal.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The frame.
    pub frame: FrameInfo,
    /// How long it took, against its budget and an ordinary frame.
    pub headline: String,
    /// The median duration of the frames that it was compared with, if there were any.
    pub ordinary: Option<Nanos>,
    /// What added to it, largest first, but that preemption gives way to a large cause. A cut frame has none, nor has an on-time one unless it is
    /// clearly unusual.
    pub causes: Vec<Cause>,
    /// What the first cause's remedy would gain, where a replay can tell.
    pub gain: Option<Gain>,
    /// Its critical path, from its begin to its end with no gap, and on to the next frame if the time
    /// between them made it late. A cut frame has none.
    pub path: Vec<Segment>,
    /// The timers and marked waits between it and the next frame, longest first.
    pub between: Vec<Between>,
    /// The same as a sentence; `None` if there is nothing to tell.
    pub between_sentence: Option<String>,
    /// The time of its frame jobs on all threads, and of the engine's own code on the path, less
    /// the time for which they slept or were preempted.
    pub work: Nanos,
    /// The time that it would take at least, with any number of cores.
    pub span: Nanos,
    /// What the analysis could not know.
    pub notes: Vec<String>,
    /// If the frame is open, or no frame followed it in time, who was waiting for what.
    pub stalls: Vec<Stall>,
    /// Its log lines.
    pub logs: Vec<Log>,
}

impl Explanation {
    /// The time that the path spent on one part. The parts add up to the path.
    pub fn time_in(&self, part: Part) -> Nanos {
        let segments = self.path.iter().filter(|segment| segment.part == part);
        segments.map(|s| s.span.time.end - s.span.time.start).sum()
    }

    /// At most ten of its log lines, by time: the most serious, and of those the first.
    pub fn chief_logs(&self) -> Vec<&Log> {
        let mut logs: Vec<_> = self.logs.iter().collect();
        logs.sort_by_key(|log| log.level);
        logs.truncate(MOST_LOGS);
        logs.sort_by_key(|log| log.time);
        logs
    }

    /// How many lines [`chief_logs`](Self::chief_logs) leaves out, if any, as a sentence.
    pub fn more_logs_sentence(&self) -> Option<String> {
        let more = self
            .logs
            .len()
            .checked_sub(MOST_LOGS)
            .filter(|&more| more > 0)?;
        Some(format!(
            "And {}, which `framewise logs` lists.",
            counted(more, "more log line")
        ))
    }

    /// The path's parts, as a sentence; `None` if there is no path.
    pub fn path_sentence(&self) -> Option<String> {
        let parts = Part::ALL.iter().map(|&part| (self.time_in(part), part));
        let parts = parts.filter(|&(time, _)| time > 0);
        let parts: Vec<_> =
            (parts.map(|(time, part)| format!("{} {}", Time(time), part.label()))).collect();
        (!parts.is_empty()).then(|| format!("The critical path: {}.", parts.join(", ")))
    }

    /// Its work, its span and what more cores could do, as a sentence; `None` if there is no path.
    pub fn cores_sentence(&self) -> Option<String> {
        let (work, span) = (Time(self.work), Time(self.span));
        let verdict = match self.span > self.frame.budget {
            true => "no number of cores would put it on time".into(),
            false => format!("more cores could at best bring it down to {span}"),
        };
        let sentence = format!("Its work is {work} and its span {span}, so {verdict}.");
        (self.work > 0 || self.span > 0).then_some(sentence)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline)?;
        for (rank, cause) in (1..).zip(&self.causes) {
            writeln!(f, "\n{rank}. {}, +{}", cause.kind, Time(cause.time))?;
            let gain = self.gain.as_ref().filter(|_| rank == 1);
            for line in cause.lines().chain(gain.map(|gain| &*gain.sentence)) {
                writeln!(f, "   {line}")?;
            }
        }
        let stalls = self.stalls.iter().map(|stall| stall.sentence.clone());
        let figures = self
            .path_sentence()
            .into_iter()
            .chain(self.cores_sentence())
            .chain(self.between_sentence.clone());
        let logs = self.chief_logs().into_iter().map(|log| {
            let (time, level) = (Time(log.time.saturating_sub(self.frame.start)), log.level);
            format!("Log at {time}, {level:?}: {}", log.message)
        });
        let paragraphs: [Vec<String>; 4] = [
            stalls.collect(),
            figures.collect(),
            self.notes.clone(),
            logs.chain(self.more_logs_sentence()).collect(),
        ];
        for lines in paragraphs.iter().filter(|lines| !lines.is_empty()) {
            writeln!(f, "\n{}", lines.join("\n"))?;
        }
        Ok(())
    }
}

impl Trace {
    /// Explains one of this trace's frames. The ordinary frames that it studies are remembered, so
    /// that explaining its neighbours costs little.
    pub fn explain(&self, frame: &FrameInfo) -> Explanation {
        let ordinary = self.ordinary_duration(frame);
        let between = between::parts(self, frame);
        let mut explanation = Explanation {
            frame: *frame,
            headline: words::headline(frame, ordinary),
            ordinary,
            between_sentence: between::sentence(self, frame, &between),
            between,
            causes: Vec::new(),
            gain: None,
            path: Vec::new(),
            work: 0,
            span: 0,
            notes: Vec::new(),
            stalls: Vec::new(),
            logs: self.logs_of(frame).cloned().collect(),
        };
        if frame.open || frame.interval.is_none() && frame.time_between() > 0 {
            explanation.stalls = stall::stalls(self, &Reach::NextFrame.stretch(self, frame));
        }
        let analysed = self.compare(frame, true, |comparison, blamed, path| {
            let (profile, slack) = (comparison.profile, comparison.slack);
            explanation.causes = comparison.causes(blamed);
            explanation.path = path;
            explanation.path.reverse();
            explanation.notes = comparison.notes();
            if self.is_imported() {
                // Both rest on knowing what depends on what.
                return;
            }
            explanation.work = profile.work;
            explanation.span = (profile.span).saturating_sub(slack.map_or(0, |slack| slack.time));
        });
        explanation.gain =
            (explanation.causes.first()).and_then(|cause| gain_of(self, frame, cause));
        if analysed.is_none() {
            explanation.notes.push(String::from(match frame.cut {
                true => {
                    "Some of this frame's events were overwritten or lost, so it has no causes. \
                         Raise `ring_events`, save sooner, or use the flight recorder."
                }
                false => {
                    "Too many frames were open at once to tell this one's causes. Drop each \
                          `Frame` when it ends."
                }
            }));
        }
        explanation
    }

    /// Only the causes of [`explain`](Self::explain), for a list of many frames. There, one that
    /// was on time has none.
    pub fn causes(&self, frame: &FrameInfo) -> Vec<Cause> {
        if !frame.late {
            return Vec::new();
        }
        if let Some(surveyed) = Surveyed::of(self) {
            return surveyed.causes(frame);
        }
        let causes = self.compare(frame, false, |comparison, blamed, _| {
            comparison.causes(blamed)
        });
        causes.unwrap_or_default()
    }

    fn ordinary_duration(&self, frame: &FrameInfo) -> Option<Nanos> {
        let frame = (self.frame(frame.index)).filter(|frame| !frame.cut && !frame.crowded)?;
        let ordinary = self.ordinary_frames(frame).into_iter();
        median(ordinary.map(|other| self.frames()[other].duration()))
    }

    fn blame(&self, frame: &FrameInfo) -> Vec<(Account, Charge)> {
        let blamed = self.compare(frame, false, |_, blamed, _| {
            blamed
                .into_iter()
                .map(|one| (one.account, one.charge))
                .collect()
        });
        blamed.unwrap_or_default()
    }

    /// Gives `report` the comparison, what it blames, and if wanted the path from its end.
    fn compare<R>(
        &self,
        frame: &FrameInfo,
        with_path: bool,
        report: impl for<'t> FnOnce(&Comparison<'t>, Vec<Diagnosis<'t>>, Vec<Segment>) -> R,
    ) -> Option<R> {
        let frame = self
            .frame(frame.index)
            .filter(|frame| !frame.cut && !frame.crowded)?;
        let ordinary = self.ordinary_frames(frame);
        let reach = Reach::of(self, frame, &ordinary);
        let frame = &reach.stretch(self, frame);
        let mut route = Route {
            segments: with_path.then(Vec::new),
            narrows: Vec::new(),
        };
        let profile = &Profile::new(self, frame, Some(&mut route));
        let baseline = &Baseline::new(self, &ordinary, reach);
        let comparison = Comparison {
            trace: self,
            frame,
            profile,
            baseline,
            slack: Slack::find(self, frame, profile, baseline),
        };
        let blamed = comparison.diagnose(comparison.blame(&route.narrows));
        Some(report(
            &comparison,
            blamed,
            route.segments.unwrap_or_default(),
        ))
    }
}

impl<'t> Comparison<'t> {
    fn causes(&self, blamed: Vec<Diagnosis<'t>>) -> Vec<Cause> {
        let cause = |(rank, diagnosis)| self.cause(diagnosis, rank == 0);
        blamed.into_iter().enumerate().map(cause).collect()
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.is_ordinary() {
            notes.push(
                "It was on time and nothing in it stands out, so nothing is to blame.".into(),
            );
        } else if self.baseline.is_empty() {
            notes.push(
                "The trace has no ordinary frame to compare with, so each cause is given all of its \
                 time on the critical path."
                    .into(),
            );
        }
        if self.trace.is_imported() {
            notes.push(
                "The trace was imported, so it has spans but no dependencies, queues or processor \
                 times. It cannot show which thread waited for which, or tell computing from \
                 sleeping or from being preempted."
                    .into(),
            );
        } else if self.trace.lanes().all(|lane| lane.usage().is_empty()) {
            notes.push(
                "The trace has no processor times, so computing cannot be told from sleeping or \
                 from being preempted."
                    .into(),
            );
        }
        let details = [
            (Detail::Timers, "timers"),
            (Detail::Usage, "processor times"),
        ];
        for (detail, name) in details {
            if self.trace.lacks(self.frame, detail) {
                notes.push(format!(
                    "Some of this frame's {name} were overwritten, so its causes may be less exact."
                ));
            }
        }
        let climbing = |trend: &&Trend| trend.unit == Unit::Bytes;
        if self.frame.late {
            notes.extend(
                self.trace
                    .trends()
                    .iter()
                    .filter(climbing)
                    .map(|trend| trend.sentence.clone()),
            );
        }
        if self.profile.unaccounted > self.profile.duration / 10 {
            let time = Time(self.profile.unaccounted);
            notes.push(format!(
                "For {time} the frame waited, and the trace does not show for what."
            ));
        }
        notes
    }
}
