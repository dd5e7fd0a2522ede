//! Walks a frame's critical path, from its end back to its begin.
//!
//! The walk is always on one thread at one moment, and yields what that thread was doing just
//! before. Two things turn it. At the start of an item it stays on the thread back to when the item
//! became ready, since that is what the item queued behind, and then moves to what released it. At
//! the end of a wait it stays back to when the awaited work ended, and then moves to that work.

use std::ops::Range;

use super::ender::{Ender, Handover, PROMPT, ender, handover, signals};
use super::mail::is_mail;
use super::{CauseKind, Moment};
use crate::analysis::{Activity, Entry, FrameInfo, Lane, Trace};
use crate::format::{Nanos, Priority, Release, SiteId, ThreadRole, Wait};

/// The most turns without a step. Only waits that end each other in a circle reach it.
const MOST_TURNS: usize = 64;

/// What the frame was doing during some of its critical path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Part {
    /// A job that the frame needed next was running.
    Running,
    /// What the frame needed next was ready, behind another job or without a seat.
    Queued,
    /// It was ready, and its thread was waking or inside the scheduler.
    Waking,
    /// It was inside `blocking`, or waiting for something outside.
    Blocked,
    /// One of the engine's threads was in its own code.
    Outside,
    /// The job or code that it needed next was asleep, with no `blocking` or marked wait.
    Asleep,
    /// That job or code was ready to run, and the OS had given its core to something else.
    Preempted,
}

impl Part {
    /// All of them.
    pub const ALL: &[Part] = &[
        Part::Running,
        Part::Queued,
        Part::Waking,
        Part::Blocked,
        Part::Outside,
        Part::Asleep,
        Part::Preempted,
    ];

    /// Its name in a table.
    pub fn label(self) -> &'static str {
        match self {
            Part::Running => "running",
            Part::Queued => "queued",
            Part::Waking => "waking",
            Part::Blocked => "blocked",
            Part::Outside => "outside jobs",
            Part::Asleep => "asleep",
            Part::Preempted => "preempted",
        }
    }
}

/// A piece of a critical path. Samples tell how long a thread was asleep or preempted in a stretch,
/// but not when, so those parts are put at the stretch's end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// Where and when. For [`Part::Queued`], its entry is what the frame queued behind.
    pub span: Moment,
    /// What the frame was doing.
    pub part: Part,
}

/// A time for which the path is on one thread, and one entry or none is the innermost there.
#[derive(Clone)]
pub(super) struct Step<'t> {
    pub lane: Lane<'t>,
    pub time: Range<Nanos>,
    pub entry: Option<Entry<'t>>,
    /// The item that stood ready meanwhile, or the wait that was already over.
    pub delayed: Option<Entry<'t>>,
    /// Whether the frame needed something else, which was ready.
    pub queued: bool,
    pub detour: Option<Detour<'t>>,
}

/// A reason for the path to be where it is, which takes the blame for all that happens there.
#[derive(Clone, Copy)]
pub(super) struct Detour<'t> {
    pub kind: CauseKind,
    pub site: SiteId,
    /// The wait, or the background item, to show.
    pub shown: Entry<'t>,
    /// The job that had to wait, if it was not the frame thread itself.
    pub waiter: Option<Entry<'t>>,
}

/// A move that the walk will make once it is back at a certain time.
#[derive(Clone, Copy)]
struct Turn<'t> {
    at: Nanos,
    to: Lane<'t>,
    /// Waits there that are less deep than this are not what the path is after.
    depth: usize,
    /// Until then, this is being delayed by its own thread.
    delayed: Option<Entry<'t>>,
    queued: bool,
    detour: Option<Detour<'t>>,
}

pub(super) struct Walk<'t> {
    frame: &'t FrameInfo,
    lane: Lane<'t>,
    now: Nanos,
    /// The first entry of the lane that starts at or after `now`.
    next: usize,
    /// The least depth at which a wait that ends `now` has yet to be looked at.
    depth: usize,
    /// The latest is last.
    turns: Vec<Turn<'t>>,
    /// The last wait through which the path left a thread.
    last_wait: Option<Entry<'t>>,
    handover: Option<Handover<'t>>,
}

impl<'t> Walk<'t> {
    pub fn new(trace: &'t Trace, frame: &'t FrameInfo) -> Option<Walk<'t>> {
        let handover = handover(trace, frame);
        let lane = handover.map_or(trace.lane(frame.end_thread), |h| Some(h.to))?;
        Some(Walk {
            frame,
            lane,
            now: frame.end,
            next: lane.first_from(frame.end),
            depth: 0,
            turns: Vec::new(),
            last_wait: None,
            handover,
        })
    }

    /// The turn that is next, or one that stands for the frame's begin.
    fn coming(&self) -> Turn<'t> {
        self.turns.last().copied().unwrap_or(Turn {
            at: self.frame.start,
            to: self.lane,
            depth: 0,
            delayed: None,
            queued: false,
            detour: None,
        })
    }

    fn plan(&mut self, turn: Turn<'t>) {
        let at = turn.at.clamp(self.coming().at, self.now);
        self.turns.push(Turn { at, ..turn });
    }

    /// A turn to `to` at `at`, in the same circumstances as the coming one.
    fn turn(&self, at: Nanos, to: Lane<'t>, depth: usize) -> Turn<'t> {
        Turn {
            at,
            to,
            depth,
            ..self.coming()
        }
    }

    fn delay(&mut self, delayed: Entry<'t>, turn: Turn<'t>) {
        self.plan(Turn {
            delayed: Some(delayed),
            queued: true,
            ..turn
        });
    }

    /// Blames `detour` for everything back to the start of `wait`, and goes on from there. Had
    /// the frame not waited, that is where its path would have run.
    fn take_detour(&mut self, detour: Detour<'t>, wait: Entry<'t>) {
        if self.coming().detour.is_none() {
            let turn = self.turn(wait.start(), wait.lane(), 0);
            self.plan(Turn {
                detour: Some(detour),
                ..turn
            });
        }
    }

    fn make_due_turns(&mut self) {
        let (now, mut due) = (self.now, None);
        while let Some(turn) = self.turns.pop_if(|turn| turn.at >= now) {
            due = Some(turn);
        }
        if let Some(turn) = due {
            self.depth = turn.depth;
            if turn.to != self.lane {
                self.lane = turn.to;
                self.next = turn.to.first_from(now);
            }
        }
    }

    fn last_started(&self) -> impl Iterator<Item = Entry<'t>> + use<'t> {
        let last = self.next.checked_sub(1).map(|index| self.lane.at(index));
        last.into_iter().flat_map(Entry::outwards)
    }

    /// Plans one turn that starts from this moment, if there is one.
    fn look_for_turn(&mut self) -> bool {
        if let Some(handover) = self.handover
            && self.turns.is_empty()
            && self.lane == handover.to
            && self.now <= handover.entered
        {
            let turn = self.turn(handover.offered, handover.from, 0);
            self.plan(Turn {
                queued: true,
                ..turn
            });
            return true;
        }
        let ending = (self.last_started()).take_while(|entry| entry.end() <= self.now);
        let waits = ending.filter(|entry| entry.end() == self.now && entry.depth() >= self.depth);
        let Some((span, wait)) = waits.filter_map(|span| Some((span, span.wait()?))).last() else {
            return false;
        };
        self.depth = span.depth() + 1;
        self.enter_wait(span, &wait);
        true
    }

    fn enter_wait(&mut self, span: Entry<'t>, wait: &Wait) {
        let waiter = span.owner();
        let ender = ender(span, wait);
        let detour = |kind, site| Detour {
            kind,
            site,
            shown: span,
            waiter,
        };
        // Another frame's job that the path only queued behind may wait for what it likes.
        let ours = !self.coming().queued || span.frame() == Some(self.frame.index);
        if ours && !waiter.is_some_and(is_background) {
            let awaited = match ender {
                _ if wait.priority == Priority::Background && wait.target_site.is_some() => {
                    wait.target_site
                }
                Some(Ender::Item(item)) if is_background(item) => item.site(),
                _ => None,
            };
            if let Some(site) = awaited {
                self.take_detour(detour(CauseKind::WaitedOnBackground, site), span);
            }
        }
        let (lane, time, depth) = match ender {
            Some(Ender::Item(item)) => (item.lane(), item.end(), item.depth()),
            Some(Ender::Signal(_, Some((lane, time)))) if in_job(lane, time) => (lane, time, 0),
            Some(Ender::Signal(site, _)) => {
                return self.take_detour(detour(CauseKind::ExternalWait, site), span);
            }
            None => return,
        };
        if time > span.start() {
            self.last_wait = Some(span);
            self.delay(span, self.turn(time, lane, depth));
        }
    }

    fn leave_item(&mut self, item: Entry<'t>) {
        let coming = self.coming();
        // What the path only queued behind is followed no further than its own thread.
        if (coming.delayed).is_some_and(|delayed| delayed.lane() == self.lane) {
            return;
        }
        // `run_for` takes what happens to be there, so the frame did not wait for its release.
        if item.depth() == 0 && self.frame.runs_on(self.lane.thread()) && is_mail(item) {
            return;
        }
        let ready = item.ready();
        let mut turn = self.turn(ready, self.lane, 0);
        let mut detour = None;
        if ready <= coming.at {
            // It was ready before the next turn, so what released it does not matter.
        } else if let Some(releaser) = item.releaser_since(coming.at) {
            turn = self.turn(ready.min(releaser.end()), releaser.lane(), releaser.depth());
            if is_background(releaser) && !is_background(item) {
                detour = (releaser.site()).map(|s| (CauseKind::BackgroundDependency, s, releaser));
            }
        } else if let Some((lane, signal)) = self.releasing_thread(item) {
            turn.to = lane;
            let is_ours = self.frame.runs_on(lane.thread());
            let signal = signal.filter(|_| !is_ours && !in_job(lane, ready));
            detour = signal.map(|site| (CauseKind::ExternalWait, site, item));
        }
        if let Some((kind, site, shown)) = detour
            && let Some(wait) = self.last_wait
        {
            let detour = Detour {
                kind,
                site,
                shown,
                waiter: Some(item),
            };
            if wait.start() < turn.at {
                // The item's own time in the queue is not the detour's doing.
                self.take_detour(detour, wait);
            } else {
                // It was over before the frame waited, so the frame's own thread is what counts.
                turn.to = wait.lane();
            }
        }
        self.delay(
            item,
            Turn {
                detour: coming.detour,
                ..turn
            },
        );
    }

    /// The thread that released an item outside any recorded job, and the signal that it set.
    fn releasing_thread(&self, item: Entry<'t>) -> Option<(Lane<'t>, Option<SiteId>)> {
        let (trace, ready) = (self.lane.trace(), item.ready());
        let set_by = |lane| signals(lane, ready.saturating_sub(PROMPT)..ready + PROMPT);
        match item.release()? {
            Release::Thread(thread) => {
                let lane = trace.lane(thread)?;
                Some((lane, set_by(lane).next().map(|signal| signal.2)))
            }
            Release::Parent(job) | Release::Dependency(job) => trace.lanes().find_map(|lane| {
                let signal = set_by(lane).find(|signal| signal.1 == job)?;
                Some((lane, Some(signal.2)))
            }),
        }
    }
}

impl<'t> Iterator for Walk<'t> {
    type Item = Step<'t>;

    fn next(&mut self) -> Option<Step<'t>> {
        if self.now <= self.frame.start {
            return None;
        }
        self.make_due_turns();
        for _ in 0..MOST_TURNS {
            if !self.look_for_turn() {
                break;
            }
            self.make_due_turns();
        }

        let coming = self.coming();
        let (mut start, mut entry) = (coming.at, None);
        for outer in self.last_started() {
            if outer.end() >= self.now {
                start = start.max(outer.start());
                entry = Some(outer);
                break;
            }
            start = start.max(outer.end());
        }
        if let Some(handover) = self.handover.filter(|h| h.entered < self.now) {
            start = start.max(handover.entered);
        }
        let step = Step {
            lane: self.lane,
            time: start..self.now,
            entry,
            delayed: coming.delayed.filter(|delayed| delayed.lane() == self.lane),
            queued: coming.queued,
            detour: coming.detour,
        };

        (self.now, self.depth) = (start, 0);
        while self.next > 0 && self.lane.at(self.next - 1).start() >= start {
            self.next -= 1;
        }
        let starting = entry.into_iter().flat_map(Entry::outwards);
        let starting = starting.take_while(|entry| entry.start() == start);
        if let Some(item) = starting.filter(|entry| entry.is_item()).last() {
            self.leave_item(item);
        }
        Some(step)
    }
}

impl Step<'_> {
    pub fn duration(&self) -> Nanos {
        self.time.end - self.time.start
    }

    pub fn is_outside_jobs(&self) -> bool {
        self.entry.is_none() && self.lane.role() == ThreadRole::Outside
    }

    pub fn moment(&self) -> Moment {
        Moment {
            thread: self.lane.thread(),
            time: self.time.clone(),
            entry: self.entry.map(Entry::id),
        }
    }
}

pub(super) fn is_background(item: Entry<'_>) -> bool {
    item.activity() == Activity::BackgroundWork
}

fn in_job(lane: Lane<'_>, time: Nanos) -> bool {
    lane.entry_at(time).and_then(Entry::owner).is_some()
}
