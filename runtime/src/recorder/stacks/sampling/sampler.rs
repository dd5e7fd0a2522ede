//! The sampler's thread.

use std::ops::Range;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use framewise_trace::format::{CodeAddress, Nanos, SpanKind, ThreadId, ThreadRole};

use super::store::Sample;
use super::trigger::{Sight, TICK, Trigger};
use super::unwind::Unwinder;
use super::{Attempt, Stacks, Thread, os};
use crate::recorder::Shared;
use crate::recorder::storage::lane::{Lane, Running};
use crate::recorder::storage::record::{Note, Record};

/// How often it looks for a first frame.
const BEFORE_FRAMES: Nanos = 5 * TICK;

struct Sampler<'a> {
    recorder: &'a Shared,
    stacks: &'a Stacks,
    unwinder: Unwinder<'a>,
    subjects: Vec<Subject>,
}

/// A thread that can be sampled.
struct Subject {
    lane: Arc<Lane>,
    target: os::Target,
    /// From when it was asked for its stack, to the end of the last tick that began with no answer.
    /// It ran none of its own code meanwhile, so the answer stands for all that time.
    asked: Option<Range<Nanos>>,
    last: Option<Arc<[CodeAddress]>>,
}

pub(super) fn run(recorder: &Shared) {
    let Some(stacks) = &recorder.stacks else {
        return;
    };
    let mut sampler = Sampler {
        recorder,
        stacks,
        unwinder: Unwinder::new(&stacks.store),
        subjects: Vec::new(),
    };
    let mut trigger = Trigger::default();
    let now = || recorder.clock.nanos(recorder.clock.now());
    let end_of = |frame| Some(recorder.clock.nanos(recorder.frames.find(frame)?.end?));
    while !recorder.savers.is_closing() {
        let time = now();
        sampler.collect_answers(time);
        sampler.update_subjects();
        let verdict = sampler
            .sight()
            .map(|sight| trigger.look(time, sight, end_of));
        if let Some(period) = verdict.as_ref().and_then(|verdict| verdict.sample) {
            sampler.sample(time..time + period);
        }
        let next = verdict.map_or(time + BEFORE_FRAMES, |verdict| verdict.next_look);
        rest(Duration::from_nanos(next.saturating_sub(now())));
    }
    sampler.collect_answers(now());
}

/// Sleeps for at most `time`. On Windows a park ends only at a timer tick, by default 15.6 ms from
/// the last. A sleep has a fine timer there, but cannot be ended early by a shutdown.
fn rest(time: Duration) {
    const TIMER_TICK: Duration = Duration::from_millis(16);
    match cfg!(windows) {
        true => thread::sleep(time.min(TIMER_TICK)),
        false => thread::park_timeout(time),
    }
}

impl Sampler<'_> {
    fn update_subjects(&mut self) {
        self.subjects.retain(|subject| !subject.target.has_left());
        let newcomers = std::mem::take(&mut *self.stacks.newcomers.lock());
        for (thread, target) in newcomers {
            let mut lanes = self.recorder.lanes.iter();
            self.subjects
                .extend(lanes.find(|lane| lane.id == thread).map(|lane| Subject {
                    lane: lane.clone(),
                    target,
                    asked: None,
                    last: None,
                }));
        }
    }

    fn sight(&self) -> Option<Sight> {
        let (frames, clock) = (&self.recorder.frames, &self.recorder.clock);
        let newest = frames.begun().checked_sub(1)?;
        // The newest may be in the middle of being written.
        let frame = frames
            .find(newest)
            .or_else(|| frames.find(newest.checked_sub(1)?))?;
        let resting_since = frame.end.or_else(|| self.marked_wait(frame.begin_thread));
        Some(Sight {
            sequence: frame.sequence,
            start: clock.nanos(frame.start),
            budget: frame.budget,
            resting_since: resting_since.map(|time| clock.nanos(time)),
        })
    }

    /// The start of the marked wait that a thread is in.
    fn marked_wait(&self, thread: ThreadId) -> Option<u64> {
        let subject = self
            .subjects
            .iter()
            .find(|subject| subject.lane.id == thread)?;
        let is_wait = |open: &Record| {
            matches!(
                open.to_note(),
                Some(Note::Span(SpanKind::External(_) | SpanKind::Pacing(_)))
            )
        };
        let waits = subject.running().into_iter().filter(is_wait);
        waits.map(|wait| wait.start()).min()
    }

    fn sample(&mut self, time: Range<Nanos>) {
        for subject in self
            .subjects
            .iter_mut()
            .filter(|subject| !subject.is_idle())
        {
            let thread = match subject.target.attempt() {
                Attempt::Taken(snapshot, thread) => {
                    subject.last = Some(self.unwinder.unwind(&snapshot));
                    thread
                }
                Attempt::Unchanged => Thread::Asleep,
                #[cfg(target_os = "linux")]
                Attempt::Asked => {
                    subject.asked.get_or_insert(time.clone()).end = time.end;
                    continue;
                }
                Attempt::Missed => continue,
            };
            subject.asked = None;
            subject.keep(self.stacks, time.clone(), thread);
        }
    }

    fn collect_answers(&mut self, now: Nanos) {
        for subject in &mut self.subjects {
            if let Some(snapshot) = subject.target.answer()
                && let Some(asked) = subject.asked.take()
            {
                subject.last = Some(self.unwinder.unwind(&snapshot));
                subject.keep(
                    self.stacks,
                    asked.start..asked.end.min(now),
                    Thread::Running,
                );
            }
        }
    }
}

impl Subject {
    fn running(&self) -> Running {
        let mut running = Running::new();
        self.lane.copy_running(false, &mut running);
        running
    }

    /// Whether it is a thread of the scheduler's with no job in hand.
    fn is_idle(&self) -> bool {
        let has_job = || self.running().into_iter().any(|open| open.job().is_some());
        self.lane.role != ThreadRole::Outside && !has_job()
    }

    fn keep(&self, stacks: &Stacks, time: Range<Nanos>, thread: Thread) {
        if let Some(calls) = self.last.clone().filter(|calls| !calls.is_empty()) {
            stacks.store.lock().add(Sample {
                thread: self.lane.id,
                start: time.start,
                end: time.end,
                asleep: thread == Thread::Asleep,
                calls,
            });
        }
    }
}
