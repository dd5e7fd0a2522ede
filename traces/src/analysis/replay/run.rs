//! Plays a [`Program`] on a clock of its own, with a core for each seat.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::costs::{Costs, SPIN};
use super::jobs::{Changes, Item, Jobs};
use super::program::{Elements, Helping, Node, NodeId, Program, Step};
use super::queues::{Appetite, Queues};
use crate::analysis::model::NameId;
use crate::format::{Nanos, Priority};

/// How often a job that calls `checkpoint` is taken to do so.
const CHECKPOINT_EVERY: Nanos = 100_000;
/// The elements of a job that is split.
const SPLIT_INTO: u64 = 1 << 16;

/// The scheduler that a program is played on.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub workers: usize,
    pub idle_workers: usize,
    pub guard: bool,
    pub costs: Costs,
}

#[derive(Default)]
pub(super) struct Played {
    /// By frame.
    pub begins: Vec<Nanos>,
    pub ends: Vec<Nanos>,
    /// The start and length of each wait for vsync, and whether it was marked as pacing.
    pub paces: Vec<(Nanos, Nanos, bool)>,
    /// The seat, name, priority, start and end of each stretch of a job's work, if they were asked for.
    pub work: Vec<(usize, Option<NameId>, Priority, Nanos, Nanos)>,
    /// The waits that nothing ended, because the trace lacks their reason.
    pub broken_waits: usize,
}

/// An item in progress, or one of the engine's threads.
struct Call<'p> {
    job: Option<NodeId>,
    steps: &'p [Step],
    /// What is left of its present step of work.
    work: Nanos,
    awaits: Option<(NodeId, Helping)>,
}

/// The engine's threads come first, then the workers, then the idle workers.
#[derive(Default)]
struct Seat<'p> {
    stack: Vec<Call<'p>>,
    last_pace: Nanos,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Release(NodeId),
    /// The blocking call of this place in `aside` returns.
    Unblock(usize),
    Continue(usize),
}

pub(super) struct Run<'p> {
    program: &'p Program,
    machine: Machine,
    jobs: Jobs<'p>,
    queues: Queues,
    seats: Vec<Seat<'p>>,
    /// The seats with nothing to do, each with the time since when.
    resting: Vec<(usize, Nanos)>,
    /// The stacks of the jobs that have stepped aside, and the places of those that wait for a job
    /// and of those that can continue.
    aside: Vec<Vec<Call<'p>>>,
    waiting: Vec<(NodeId, usize)>,
    continuers: VecDeque<usize>,
    /// Jobs that have become ready, and for which no seat has been woken yet.
    fresh: Vec<NodeId>,
    events: BinaryHeap<Reverse<(Nanos, Event)>>,
    now: Nanos,
    keeps_work: bool,
    played: Played,
}

impl<'p> Run<'p> {
    pub fn play(
        program: &'p Program,
        frames: usize,
        machine: Machine,
        changes: &'p Changes,
        keeps_work: bool,
    ) -> Played {
        let threads = program.threads.len();
        let seats = threads + machine.workers + machine.idle_workers;
        let mut run = Run {
            program,
            machine,
            jobs: Jobs::new(program, changes, machine.workers + 1),
            queues: Queues::new(seats),
            seats: (0..seats).map(|_| Seat::default()).collect(),
            resting: (threads..seats).map(|seat| (seat, 0)).collect(),
            aside: Vec::new(),
            waiting: Vec::new(),
            continuers: VecDeque::new(),
            fresh: Vec::new(),
            events: BinaryHeap::new(),
            now: program.start,
            keeps_work,
            played: Played::default(),
        };
        run.played.begins = vec![program.start; frames];
        run.played.ends = vec![program.start; frames];
        for (seat, &(_, strand)) in program.threads.iter().enumerate() {
            run.seats[seat].last_pace = program.start;
            run.seats[seat].stack.push(Call {
                job: None,
                steps: &program.strands[strand],
                work: 0,
                awaits: None,
            });
            run.after(0, Event::Continue(seat));
        }
        (0..program.nodes.len()).for_each(|job| run.release(job, None));
        run.until_the_threads_end();
        run.played
    }

    fn until_the_threads_end(&mut self) {
        let threads = self.program.threads.len();
        while self.seats[..threads].iter().any(|s| !s.stack.is_empty()) {
            self.wake_for_fresh_jobs();
            let Some(Reverse((time, event))) = self.events.pop() else {
                self.break_a_wait();
                continue;
            };
            self.now = time;
            match event {
                Event::Release(job) => self.release(job, None),
                Event::Unblock(place) => self.may_continue(place),
                Event::Continue(seat) => while self.advance(seat) {},
            }
        }
    }

    /// Nothing is under way, so each of the engine's threads that has not ended is resting in a wait.
    /// The others may only be waiting for one that has frames to begin.
    fn break_a_wait(&mut self) {
        let begins_frames = |at: usize| {
            let thread = self.seats[self.resting[at].0].stack.first();
            let thread = thread.filter(|call| call.job.is_none())?;
            let is_frame = |step: &Step| matches!(step, Step::Begin(_) | Step::End(_));
            Some((thread.steps.iter().any(is_frame), at))
        };
        let waiters = (0..self.resting.len()).filter_map(begins_frames);
        let (_, at) = waiters.max().expect("a thread has not ended");
        let (seat, _) = self.resting.remove(at);
        self.top(seat).awaits = None;
        self.played.broken_waits += 1;
        self.after(0, Event::Continue(seat));
    }

    fn after(&mut self, delay: Nanos, event: Event) {
        (self.events).push(Reverse((self.now.saturating_add(delay), event)));
    }

    fn top(&mut self, seat: usize) -> &mut Call<'p> {
        self.seats[seat].stack.last_mut().expect("it is in a call")
    }

    fn is_outside(&self, seat: usize) -> bool {
        seat < self.program.threads.len()
    }

    /// Does the seat's next thing. Returns false if that takes time, or there is nothing.
    fn advance(&mut self, seat: usize) -> bool {
        let Some(call) = self.seats[seat].stack.last_mut() else {
            return !self.is_outside(seat) && self.serve(seat);
        };
        let job = call.job;
        if call.work > 0 {
            return self.work(seat, job);
        }
        if let Some((target, helping)) = call.awaits {
            return self.wait(seat, target, helping);
        }
        let Some(&step) = call.steps.split_off_first() else {
            self.seats[seat].stack.pop();
            if let Some(job) = job.filter(|&job| self.jobs.end_item(job)) {
                self.finish(job, Some(seat));
            }
            return true;
        };
        match step {
            Step::Work(time) if job.is_some_and(|job| self.jobs.is_split(job)) => {
                self.share(seat, job, Elements::alike(SPLIT_INTO, time));
            }
            Step::Work(time) => self.top(seat).work = self.scaled(job, time),
            Step::Divisible { time, leaves } => {
                self.share(seat, job, Elements::alike(leaves, time))
            }
            Step::Block(time) if self.is_outside(seat) => {
                self.after(self.scaled(job, time), Event::Continue(seat));
                return false;
            }
            Step::Block(time) => {
                let place = self.step_aside(seat);
                self.after(self.scaled(job, time), Event::Unblock(place));
            }
            Step::Release { node, delay: 0 } => {
                let is_fork = self.jobs.node(node).forker.is_some();
                self.jobs.note_need(job.filter(|_| is_fork), node);
                self.release(node, (job.is_some() || is_fork).then_some(seat));
            }
            Step::Release { node, delay } => self.after(delay, Event::Release(node)),
            Step::Await(target, helping) => {
                self.jobs.note_need(job, target);
                self.top(seat).awaits = Some((target, helping));
            }
            Step::ReadMail => {
                let mail = self.queues.take_mail(&self.jobs, seat);
                return mail.is_none_or(|mail| self.start(seat, mail));
            }
            Step::Pace(pace) => {
                let elapsed = self.now.saturating_sub(self.seats[seat].last_pace);
                let time = pace.end_if_begun(elapsed) - elapsed;
                self.seats[seat].last_pace = self.now.saturating_add(time);
                self.played.paces.push((self.now, time, pace.is_declared));
                self.after(time, Event::Continue(seat));
                return false;
            }
            Step::Begin(frame) => self.played.begins[frame] = self.now,
            Step::End(frame) => self.played.ends[frame] = self.now,
        }
        true
    }

    fn scaled(&self, job: Option<NodeId>, time: Nanos) -> Nanos {
        job.map_or(time, |job| (time as f64 * self.jobs.factor(job)) as Nanos)
    }

    fn work(&mut self, seat: usize, job: Option<NodeId>) -> bool {
        let mut time = self.top(seat).work;
        if job.is_some_and(|job| self.jobs.node(job).yields) {
            let frame_items = Appetite {
                background: false,
                ..self.appetite(seat)
            };
            if let Some(urgent) = self.queues.take(&self.jobs, seat, frame_items) {
                return self.start(seat, urgent);
            }
            time = time.min(CHECKPOINT_EVERY.max(time / 1024));
        }
        self.top(seat).work -= time;
        if let Some(job) = job.filter(|_| self.keeps_work) {
            let (name, priority) = (self.jobs.names(job).next(), self.jobs.node(job).priority);
            let end = self.now.saturating_add(time);
            self.played.work.push((seat, name, priority, self.now, end));
        }
        self.after(time, Event::Continue(seat));
        false
    }

    fn share(&mut self, seat: usize, job: Option<NodeId>, elements: Elements) {
        let shared = self.jobs.add_loop(job, elements);
        self.jobs.note_need(job, shared);
        self.release(shared, Some(seat));
        self.top(seat).awaits = Some((shared, Helping::InPlace));
    }

    /// A worker between two items. A job that can continue goes first (W4).
    fn serve(&mut self, seat: usize) -> bool {
        let appetite = self.appetite(seat);
        let may_run = |&place: &usize| self.wants(appetite, self.aside[place][0].job);
        if let Some(at) = self.continuers.iter().position(may_run) {
            let place = self.continuers.remove(at).expect("it was found");
            self.seats[seat].stack = std::mem::take(&mut self.aside[place]);
            return true;
        }
        match self.queues.take(&self.jobs, seat, appetite) {
            Some(job) => self.start(seat, job),
            None => self.rest(seat),
        }
    }

    fn wait(&mut self, seat: usize, target: NodeId, helping: Helping) -> bool {
        if self.jobs.is_done(target) {
            self.top(seat).awaits = None;
            return true;
        }
        let any = (self.helps_freely(seat)).then(|| self.appetite(seat));
        let any = any.and_then(|appetite| self.queues.take(&self.jobs, seat, appetite));
        match any.or_else(|| self.find_needed(seat, target)) {
            Some(job) => self.start(seat, job),
            None if self.is_outside(seat) || helping == Helping::InPlace => self.rest(seat),
            None => {
                let place = self.step_aside(seat);
                self.waiting.push((target, place));
                true
            }
        }
    }

    fn helps_freely(&self, seat: usize) -> bool {
        let top = self.seats[seat].stack.last();
        top.is_some_and(|call| {
            call.job.is_none() && matches!(call.awaits, Some((_, Helping::Freely)))
        })
    }

    fn find_needed(&mut self, seat: usize, target: NodeId) -> Option<NodeId> {
        let may_block = self.appetite(seat).may_block;
        let may_run = |node: &Node| {
            node.owner
                .map_or(may_block || !node.may_block, |o| o == seat)
        };
        self.jobs.find_needed(target, may_run)
    }

    /// Rules T5, T8, G1 and G4.
    fn appetite(&self, seat: usize) -> Appetite {
        let Machine { workers, guard, .. } = self.machine;
        let first = self.program.threads.len();
        let is_taken = |seat: &&Seat<'_>| {
            seat.stack
                .first()
                .is_some_and(|c| self.is_background(c.job))
        };
        let has_place = || {
            let taken = self.seats[first..first + workers].iter().filter(is_taken);
            self.machine.idle_workers == 0 && taken.count() < (workers - 1).max(1)
        };
        Appetite {
            frame: seat < first + workers,
            background: match seat < first {
                true => !guard || workers == 0,
                false => seat >= first + workers || has_place(),
            },
            may_block: seat >= first || workers == 0,
        }
    }

    fn is_background(&self, job: Option<NodeId>) -> bool {
        job.is_some_and(|job| self.jobs.node(job).priority == Priority::Background)
    }

    fn wants(&self, appetite: Appetite, job: Option<NodeId>) -> bool {
        match self.is_background(job) {
            true => appetite.background,
            false => appetite.frame,
        }
    }

    fn start(&mut self, seat: usize, job: NodeId) -> bool {
        let (steps, work) = match self.jobs.claim(job) {
            Item::Strand(strand) => (&self.program.strands[strand][..], 0),
            Item::Batch(time) => (&[][..], self.scaled(Some(job), time)),
        };
        self.seats[seat].stack.push(Call {
            job: Some(job),
            steps,
            work,
            awaits: None,
        });
        self.after(self.machine.costs.take, Event::Continue(seat));
        false
    }

    fn rest(&mut self, seat: usize) -> bool {
        self.resting.push((seat, self.now));
        false
    }

    fn step_aside(&mut self, seat: usize) -> usize {
        self.aside.push(std::mem::take(&mut self.seats[seat].stack));
        self.aside.len() - 1
    }

    fn may_continue(&mut self, place: usize) {
        self.continuers.push_back(place);
        let job = self.aside[place][0].job;
        self.wake(1, |run, seat| run.is_free_worker(seat, job));
    }

    fn is_free_worker(&self, seat: usize, job: Option<NodeId>) -> bool {
        self.seats[seat].stack.is_empty() && self.wants(self.appetite(seat), job)
    }

    fn release(&mut self, job: NodeId, near: Option<usize>) {
        if self.jobs.release(job) && !self.offer(job, near) {
            self.finish(job, near);
        }
    }

    /// Returns false if it has nothing to run.
    fn offer(&mut self, job: NodeId, near: Option<usize>) -> bool {
        if self.jobs.has_item(job) {
            self.queues.push(&self.jobs, job, near);
            self.fresh.push(job);
        }
        self.jobs.has_item(job)
    }

    fn finish(&mut self, job: NodeId, near: Option<usize>) {
        let mut finished = vec![job];
        while let Some(job) = finished.pop() {
            for next in self.jobs.finish(job) {
                if self.jobs.release(next) && !self.offer(next, near) {
                    finished.push(next);
                }
            }
            self.wake(usize::MAX, |run, seat| run.target_of(seat) == Some(job));
            while let Some(at) = self.waiting.iter().position(|waiter| waiter.0 == job) {
                let (_, place) = self.waiting.swap_remove(at);
                self.may_continue(place);
            }
        }
    }

    fn target_of(&self, seat: usize) -> Option<NodeId> {
        Some(self.seats[seat].stack.last()?.awaits?.0)
    }

    /// It comes after the seat that released them has taken what it takes itself.
    fn wake_for_fresh_jobs(&mut self) {
        for job in std::mem::take(&mut self.fresh) {
            let Node {
                owner, may_block, ..
            } = *self.jobs.node(job);
            self.wake(self.jobs.items_left(job), |run, seat| {
                let Some(target) = run.target_of(seat) else {
                    return owner.is_none() && run.is_free_worker(seat, Some(job));
                };
                let appetite = run.appetite(seat);
                let may_run = owner.map_or(appetite.may_block || !may_block, |o| o == seat);
                may_run
                    && (run.helps_freely(seat) && run.wants(appetite, Some(job))
                        || run.find_needed(seat, target).is_some())
            });
        }
    }

    /// Wakes up to `most` resting seats, those that have rested least first.
    fn wake(&mut self, mut most: usize, is_fit: impl Fn(&mut Self, usize) -> bool) {
        let mut parked: u32 = 0;
        for at in (0..self.resting.len()).rev() {
            let (seat, since) = self.resting[at];
            if most > 0 && is_fit(self, seat) {
                self.resting.remove(at);
                let Costs { notice, wake, .. } = self.machine.costs;
                let is_parked = self.now - since >= SPIN;
                parked += u32::from(is_parked);
                let delay = match is_parked {
                    // Each that is woken wakes two more.
                    true => wake.saturating_mul((parked + 1).ilog2().into()),
                    false => notice,
                };
                self.after(delay, Event::Continue(seat));
                most -= 1;
            }
        }
    }
}
