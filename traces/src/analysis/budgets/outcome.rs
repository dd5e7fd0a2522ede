//! What a check found.

use std::collections::BTreeMap;

use super::Bound;
use crate::analysis::report::Column::{Number, Text};
use crate::analysis::report::{Report, counted, quantity};
use crate::analysis::{Cause, FrameInfo, Trace};
use crate::format::Unit;

/// The outcome of [`Budgets::check`](super::Budgets::check).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// How many frames were judged.
    pub frames: usize,
    /// How many were left out because they lost events.
    pub cut_frames: usize,
    /// How many of those judged were late by the doing of the OS, and so were held to no limit on time.
    pub excused_frames: usize,
    /// One for each limit and each name that it matched, the broken ones first.
    pub judgements: Vec<Judgement>,
}

/// One limit, held against one metric.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// The metric's key.
    pub metric: &'static str,
    /// Its job, timer, counter, thread or priority.
    pub subject: Option<String>,
    /// The budget's pattern for phases.
    pub phase: Option<String>,
    /// The budget's line in its file.
    pub line: usize,
    /// What is limited.
    pub bound: Bound,
    /// The unit of `limit` and `actual`.
    pub unit: Unit,
    /// What the budget allows.
    pub limit: f64,
    /// What the trace has.
    pub actual: f64,
    /// Whether that is within the budget.
    pub holds: bool,
    /// How many frames were past the limit by themselves; for `late_frames`, how many were late.
    pub frames_past: usize,
    /// If the budget is broken, up to five of those, the worst first.
    pub worst: Vec<WorstFrame>,
}

/// A frame that helped to break a budget.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorstFrame {
    /// The frame.
    pub frame: FrameInfo,
    /// The metric's value in it; for `late_frames`, its duration, or its interval if only that was long.
    pub value: f64,
    /// The unit of that.
    pub unit: Unit,
    /// What added the most time to the frame, if anything did.
    pub cause: Option<Cause>,
}

pub(super) fn add_causes(judgements: &mut [Judgement], trace: &Trace) {
    let mut known = BTreeMap::new();
    for worst in judgements
        .iter_mut()
        .flat_map(|judgement| &mut judgement.worst)
    {
        let explain = || trace.causes(&worst.frame).into_iter().next();
        worst.cause = known
            .entry(worst.frame.position)
            .or_insert_with(explain)
            .clone();
    }
}

impl Check {
    /// Whether every budget holds.
    pub fn passed(&self) -> bool {
        self.violations().next().is_none()
    }

    /// The judgements whose budgets are broken.
    pub fn violations(&self) -> impl Iterator<Item = &Judgement> {
        self.judgements.iter().filter(|judgement| !judgement.holds)
    }

    /// Every limit beside its value, and then the worst frames of each broken one.
    pub fn report(&self) -> Report {
        let mut report = Report::default();
        let (limits, frames) = (
            counted(self.judgements.len(), "limit"),
            counted(self.frames, "frame"),
        );
        report.heading(match self.violations().count() {
            0 => format!("Passed: {limits} kept in {frames}"),
            broken => format!("Failed: {broken} of {limits} broken in {frames}"),
        });
        report.table(
            [
                Text("result"),
                Text("budget"),
                Number("actual"),
                Number("limit"),
            ],
            self.judgements.iter().map(|judgement| {
                let result = if judgement.holds { "ok" } else { "BROKEN" };
                let [actual, limit] = [judgement.actual, judgement.limit]
                    .map(|value| quantity(value, judgement.unit));
                [result.to_owned(), judgement.title(), actual, limit]
            }),
        );
        for judgement in self.violations() {
            let (title, line, past) = (
                judgement.title(),
                judgement.line,
                counted(judgement.frames_past, "frame"),
            );
            report.lines([format!(
                "{title} (line {line}) is broken by {past}. The worst:"
            )]);
            report.table(
                [Number("frame"), Number("value"), Text("first cause")],
                judgement.worst.iter().map(WorstFrame::row),
            );
        }
        let cut = (self.cut_frames > 0).then(|| counted(self.cut_frames, "frame"));
        report.lines(cut.map(|cut| format!("Warning: lost events left out {cut}.")));
        let excused = (self.excused_frames > 0).then(|| counted(self.excused_frames, "late frame"));
        report.lines(excused.map(|late| format!("Excused {late}, in which the OS took the core.")));
        report
    }
}

impl Judgement {
    /// As in `job_time[flocking] p95 in flying`.
    fn title(&self) -> String {
        let subject = self
            .subject
            .as_ref()
            .map(|subject| format!("[{subject}]"))
            .unwrap_or_default();
        let phase = match self.phase.as_deref() {
            None => String::new(),
            Some("") => " in no phase".to_owned(),
            Some(phase) => format!(" in {phase}"),
        };
        format!("{}{subject} {}{phase}", self.metric, self.bound.key())
    }
}

impl WorstFrame {
    fn row(&self) -> [String; 3] {
        let cause = self
            .cause
            .as_ref()
            .map_or("nothing unusual".to_owned(), |cause| {
                let job = cause
                    .job
                    .as_ref()
                    .map(|job| format!(": {job}"))
                    .unwrap_or_default();
                format!(
                    "{}{job}, +{}",
                    cause.kind.key(),
                    quantity(cause.time as f64, Unit::Nanoseconds)
                )
            });
        [
            self.frame.number.to_string(),
            quantity(self.value, self.unit),
            cause,
        ]
    }
}
