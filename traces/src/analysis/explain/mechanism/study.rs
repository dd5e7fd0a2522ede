//! Some code in one frame, beside the same code in ordinary frames.

use std::ops::Range;

use super::super::blame::Comparison;
use super::super::words::{Time, named, thread};
use super::scene::{Scene, Subject, Tally};
use crate::analysis::{Entry, Trace};
use crate::format::Nanos;
use crate::lateness::median;

/// How many of the ordinary frames are studied.
const ORDINARY_SCENES: usize = 5;

pub(super) struct Study<'t> {
    pub trace: &'t Trace,
    pub subject: Subject,
    /// The frame's time, and that of each ordinary one.
    pub time: Range<Nanos>,
    pub ordinary_times: Vec<Range<Nanos>>,
    pub scene: Scene<'t>,
    pub ordinary: Vec<Scene<'t>>,
    pub now: Tally,
    pub usual: Tally,
    /// `now` less `usual`.
    pub extra: Tally,
}

/// A few of the ordinary frames, evenly spread.
pub(super) fn a_few(times: impl ExactSizeIterator<Item = Range<Nanos>>) -> Vec<Range<Nanos>> {
    let step = times.len().div_ceil(ORDINARY_SCENES).max(1);
    times.step_by(step).collect()
}

impl<'t> Study<'t> {
    pub fn new(
        comparison: &Comparison<'t>,
        subject: Subject,
        ordinary: impl ExactSizeIterator<Item = Range<Nanos>>,
    ) -> Self {
        let (trace, time, ordinary_times) =
            (comparison.trace, comparison.frame.time(), a_few(ordinary));
        let scene_at = |time: &Range<Nanos>| Scene::new(trace, subject, time.clone());
        let (scene, ordinary): (_, Vec<_>) = (
            scene_at(&time),
            ordinary_times.iter().map(scene_at).collect(),
        );
        let now = scene.tally();
        let usual = Tally::median(&ordinary.iter().map(Scene::tally).collect::<Vec<_>>());
        Study {
            trace,
            subject,
            time,
            ordinary_times,
            scene,
            ordinary,
            now,
            usual,
            extra: now.beyond(&usual),
        }
    }

    /// On all threads, and not counting preemption.
    pub fn growth(&self) -> Nanos {
        self.extra.time
    }

    /// The median over the ordinary scenes; 0 if there are none.
    pub fn usually(&self, value: impl Fn(&Scene<'t>) -> u64) -> u64 {
        median(self.ordinary.iter().map(value)).unwrap_or(0)
    }

    /// The subject's name, as [`Evidence`](super::Evidence) gives it.
    pub fn name(&self) -> String {
        match self.subject {
            Subject::Job(name) | Subject::Outside(_, Some(name)) => {
                self.trace.names.text(name).into()
            }
            Subject::Outside(id, None) => self.trace.lane(id).map_or("", |lane| lane.name()).into(),
        }
    }

    /// The subject, to begin a sentence.
    pub fn who(&self) -> String {
        let trace = self.trace;
        match self.subject {
            Subject::Job(_) => {
                let site = self
                    .scene
                    .longest_item()
                    .and_then(|(item, _)| Entry::site(item));
                site.map_or("A job".into(), |site| {
                    format!("The job {}", named(trace, site))
                })
            }
            Subject::Outside(id, name) => {
                let runs = self.scene.runs.iter();
                let mut timers = runs.flat_map(|run| run.lane.timers_in(run.time.clone()));
                match timers.find(|timer| Some(trace.names.of(timer.site)) == name) {
                    Some(timer) => format!(
                        "The timer {} on {}",
                        named(trace, timer.site),
                        thread(trace, id)
                    ),
                    None => format!("The code on {} outside any job or timer", thread(trace, id)),
                }
            }
        }
    }

    /// As in `The job "cull" (..) took 21 ms, against 1 ms in an ordinary frame.`
    pub fn took(&self) -> String {
        let (who, time) = (self.who(), Time(self.now.time));
        let on = match self.scene.threads() {
            threads @ 2.. => format!(" on {threads} threads"),
            _ => String::new(),
        };
        match self.usual.time {
            0 => format!("{who} took {time}{on}."),
            usual => format!(
                "{who} took {time}{on}, against {} in an ordinary frame.",
                Time(usual)
            ),
        }
    }
}
