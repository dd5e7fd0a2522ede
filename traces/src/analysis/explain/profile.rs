//! Where one frame's time went, on its critical path and on all threads.

use std::ops::Range;

use foldhash::HashMap;

use super::ender::marks_in;
use super::ledger::{Charge, Ledger, background_account, timed_pieces};
use super::mail::is_mail;
use super::path::{Step, Walk, is_background};
use super::thread_cap::held_thread;
use super::{CauseKind, Part, Segment};
use crate::analysis::model::off_core::{NOTICEABLE, off_core};
use crate::analysis::model::{NameId, Shape};
use crate::analysis::{Activity, Entry, FrameInfo, Lane, Trace};
use crate::format::{MarkKind, Nanos, ThreadRole};

#[derive(Debug, Default)]
pub(super) struct Profile {
    pub start: Nanos,
    pub duration: Nanos,
    /// The critical path.
    pub path: Ledger,
    /// Time on the path that is nobody's fault in itself: between items, or without a seat.
    pub queueing: Nanos,
    /// Time on the path in a wait whose end the trace does not account for.
    pub unaccounted: Nanos,
    /// All threads: frame jobs, making room, and background items on the frame's own threads.
    pub everywhere: Ledger,
    /// The items of each frame job that started during the frame.
    pub items: HashMap<NameId, u64>,
    pub work: Nanos,
    pub span: Nanos,
}

/// What is kept of the path only for a frame that is being explained.
#[derive(Default)]
pub(super) struct Route<'t> {
    /// From the frame's end back to its begin; `None` if they are not wanted.
    pub segments: Option<Vec<Segment>>,
    /// Times for which more threads might have helped.
    pub narrows: Vec<Narrow<'t>>,
}

/// A time for which the path was in frame jobs on one thread, or queueing there.
pub(super) struct Narrow<'t> {
    pub lane: Lane<'t>,
    pub time: Range<Nanos>,
    /// An item that stood ready meanwhile, and that another thread might have taken.
    pub ready: Option<Entry<'t>>,
}

impl Profile {
    pub fn new<'t>(
        trace: &'t Trace,
        frame: &'t FrameInfo,
        mut route: Option<&mut Route<'t>>,
    ) -> Self {
        let mut profile = Profile {
            start: frame.start,
            duration: frame.duration(),
            ..Profile::default()
        };
        for step in Walk::new(trace, frame).into_iter().flatten() {
            let (part, narrow) = profile.add_step(&step, frame);
            if let Some(route) = &mut route {
                route.add(&step, part, narrow);
            }
        }
        for lane in trace.lanes() {
            profile.add_lane(lane, frame, 0);
        }
        profile
    }

    /// Only the detours, the full rings and what lasted for `least`, at a fraction of the cost.
    pub fn of_long_stretches(trace: &Trace, frame: &FrameInfo, least: Nanos) -> Self {
        let mut profile = Profile::default();
        for step in Walk::new(trace, frame).into_iter().flatten() {
            if step.detour.is_some() || step.duration() >= least {
                profile.add_step(&step, frame);
            }
        }
        for lane in trace.lanes() {
            let worth_a_look = |e: Entry<'_>| match e.shape() {
                Shape::Item(_) => e.self_time() >= least,
                shape => *shape == Shape::MakeRoom,
            };
            if lane.overlapping(frame.time()).any(worth_a_look) {
                profile.add_lane(lane, frame, least);
            }
        }
        profile
    }

    /// Returns the step's part, and whether more threads might have shortened it.
    fn add_step(&mut self, step: &Step<'_>, frame: &FrameInfo) -> (Part, bool) {
        let (lane, time) = (step.lane, step.time.clone());
        let part = part_of(step);
        let is_serial =
            !step.queued && part != Part::Waking || part == Part::Outside && step.delayed.is_some();
        if is_serial {
            self.span += step.duration();
        }
        let waiter = step.delayed.filter(|delayed| delayed.is_item());
        let charge = || Charge {
            waiter: waiter.map(Entry::id),
            ..Charge::new(lane, time.clone(), step.entry)
        };
        let mut around = step.entry.into_iter().flat_map(Entry::outwards);
        let owner = step.entry.and_then(Entry::owner);

        if let Some(detour) = step.detour {
            let shown = detour.shown;
            let charge = Charge {
                site: Some(detour.site),
                waiter: detour.waiter.map(Entry::id),
                ..Charge::new(shown.lane(), shown.time(), Some(shown))
            };
            let name = lane.trace().names.of(detour.site);
            (self.path).add((detour.kind, Some(name)), charge.of(step.duration()));
        } else if let Some(room) = around.find(|entry| *entry.shape() == Shape::MakeRoom) {
            let charge = Charge::new(lane, room.time(), Some(room));
            (self.path).add((CauseKind::RingFull, None), charge.of(step.duration()));
        } else if let Some(held) = held_thread(step) {
            let charge = Charge {
                waiter: waiter.map(Entry::id),
                ..Charge::new(held.lane(), time, Some(held))
            };
            let name = held.owner().map(Entry::name_id);
            self.path.add((CauseKind::OutOfThreads, name), charge);
        } else if let Some(item) = owner.filter(|&item| is_background(item)) {
            self.path.add(background_account(item, frame), charge());
        } else if step.is_outside_jobs() || step.entry.is_some_and(Entry::is_item) {
            let excused = self.path.add_code(lane, time, step.entry);
            if is_serial {
                self.span -= excused.preempted;
            }
            if step.entry.is_none() {
                self.work +=
                    step.duration() - excused.external - excused.preempted - excused.asleep;
            }
            return (part, step.entry.is_some());
        } else if step.entry.is_some_and(is_blocking) {
            let account = (CauseKind::WaitedOnBlocking, owner.map(Entry::name_id));
            self.path.add(account, charge());
        } else if step.duration() < NOTICEABLE || lacked_a_seat(step) {
            self.queueing += step.duration();
            return (part, true);
        } else if step.delayed.is_some() {
            // There was something to do, and the thread was neither doing it nor anything else.
            let charge = Charge {
                site: None,
                ..charge()
            };
            self.path.add((CauseKind::Preempted, None), charge);
        } else {
            self.unaccounted += step.duration();
        }
        (part, false)
    }

    fn add_lane(&mut self, lane: Lane<'_>, frame: &FrameInfo, least: Nanos) {
        for stretch in lane.stretches(frame.time()) {
            let Some(entry) = stretch.entry else { continue };
            let is_first = stretch.time.start == entry.start();
            match entry.shape() {
                _ if stretch.time.end - stretch.time.start < least => {}
                // Where frames overlap, the next one's jobs would count twice.
                Shape::Item(_) if entry.frame() > Some(frame.index) && !is_background(entry) => {}
                Shape::Item(_) if !is_background(entry) => {
                    if is_first {
                        *self.items.entry(entry.name_id()).or_default() += 1;
                    }
                    let length = stretch.time.end - stretch.time.start;
                    let excused = self.everywhere.add_code(lane, stretch.time, Some(entry));
                    if entry.frame() == Some(frame.index) {
                        let time = length - excused.preempted;
                        self.work = self
                            .work
                            .saturating_add(time - excused.asleep - excused.external);
                        self.span = self.span.max(time);
                    }
                }
                Shape::Item(_) if frame.runs_on(lane.thread()) => {
                    let charge = Charge::new(lane, stretch.time, Some(entry));
                    self.everywhere
                        .add(background_account(entry, frame), charge);
                }
                _ => {}
            }
            if is_first {
                let mut starting = entry.outwards().take_while(|e| e.start() == entry.start());
                if let Some(room) = starting.find(|e| *e.shape() == Shape::MakeRoom) {
                    let charge =
                        Charge::new(lane, room.start()..room.end().min(frame.end), Some(room));
                    self.everywhere.add((CauseKind::RingFull, None), charge);
                }
            }
        }
    }
}

fn is_blocking(entry: Entry<'_>) -> bool {
    *entry.shape() == Shape::Blocking
}

fn part_of(step: &Step<'_>) -> Part {
    let is_external = (step.detour).is_some_and(|detour| detour.kind == CauseKind::ExternalWait);
    let same_job = || step.entry.and_then(Entry::job) == step.delayed.and_then(Entry::job);
    match step.entry.map(Entry::activity) {
        _ if is_external => Part::Blocked,
        None if step.is_outside_jobs() => Part::Outside,
        Some(Activity::Blocked) if !step.queued && step.entry.is_some_and(is_blocking) => {
            Part::Blocked
        }
        Some(Activity::Blocked) => Part::Queued,
        Some(work) if work.is_work() && (!step.queued || same_job()) => Part::Running,
        Some(work) if work.is_work() => Part::Queued,
        _ if step.duration() >= NOTICEABLE && lacked_a_seat(step) => Part::Queued,
        _ => Part::Waking,
    }
}

/// Whether an idle thread could not have started sooner, because other threads held every seat.
fn lacked_a_seat(step: &Step<'_>) -> bool {
    let marks = marks_in(step.lane, step.time.start..step.time.end + NOTICEABLE);
    let took_a_seat = || (marks.iter()).any(|mark| matches!(mark.kind, MarkKind::SeatTaken(_)));
    (step.entry).is_some_and(|entry| *entry.shape() == Shape::SeatWait)
        || step.lane.role() == ThreadRole::StandIn && step.entry.is_none()
        || took_a_seat()
}

impl<'t> Route<'t> {
    fn add(&mut self, step: &Step<'t>, part: Part, narrow: bool) {
        if let Some(segments) = &mut self.segments {
            add_segments(segments, step, part);
        }
        if !narrow {
            return;
        }
        let ready = (step.delayed).filter(|&delayed| delayed.is_item() && !is_mail(delayed));
        match self.narrows.last_mut() {
            Some(last)
                if (last.lane, last.ready, last.time.start)
                    == (step.lane, ready, step.time.end) =>
            {
                last.time.start = step.time.start;
            }
            _ => self.narrows.push(Narrow {
                lane: step.lane,
                time: step.time.clone(),
                ready,
            }),
        }
    }
}

/// Adds a step, latest piece first. Its marked waits, sleep and preemption are parts of their own.
fn add_segments(segments: &mut Vec<Segment>, step: &Step<'_>, part: Part) {
    let mut push = |time: Range<Nanos>, part| {
        if !time.is_empty() {
            let mut span = step.moment();
            span.time = time;
            segments.push(Segment { span, part });
        }
    };
    if !matches!(part, Part::Running | Part::Outside) {
        return push(step.time.clone(), part);
    }
    for (time, wait) in timed_pieces(step.lane, step.time.clone(), true) {
        if wait.is_some() {
            push(time, Part::Blocked);
            continue;
        }
        let off = off_core(step.lane, time.clone());
        let (woke, slept) = (
            time.end - off.preempted,
            time.end - off.preempted - off.asleep,
        );
        push(woke..time.end, Part::Preempted);
        push(slept..woke, Part::Asleep);
        push(time.start..slept, part);
    }
}
