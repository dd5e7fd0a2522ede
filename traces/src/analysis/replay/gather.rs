//! The first half of making a [`Program`]: a node for each job, and for each strand what happened
//! in it and when. `compile` then turns those moments into steps.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::program::{Helping, Node, NodeId, Program, Step, StrandId};
use crate::analysis::model::Shape;
use crate::analysis::model::off_core::off_core;
use crate::analysis::{Entry, EntryId, FrameInfo, Lane, Trace};
use crate::format::{
    Awaitable, Batch, Fork, JobId, LibraryTask, MarkKind, Nanos, Priority, Release, Scheduled,
    ScopeId, ThreadId, ThreadRole, WaitCall,
};

/// Something in a strand's recorded life.
#[derive(Clone, Copy)]
pub(super) enum Moment<'t> {
    Step(Step),
    /// It has the thread from now until `end`.
    Runs {
        end: Nanos,
        is_blocked: bool,
    },
    /// The thread was handed a frame.
    Entered,
    /// The second half of a `join` is put on offer, the first ends, and the second does.
    Offered(&'t Fork),
    Rejoined(&'t Fork),
    Joined(&'t Fork),
}

pub(super) struct Strand<'t> {
    pub lane: Lane<'t>,
    /// `None` for one of the engine's threads.
    pub node: Option<NodeId>,
    pub batch: Option<&'t Batch>,
    pub library_task: Option<&'t LibraryTask>,
    /// Whether it blocked until a library's task had ended, so that its sleep is a wait.
    pub sleeps_for_task: bool,
    pub moments: Vec<(Nanos, Moment<'t>)>,
}

pub(super) struct Gathered<'t> {
    pub trace: &'t Trace,
    pub frames: &'t [FrameInfo],
    pub time: Range<Nanos>,
    pub program: Program,
    /// In the order of `program.strands`.
    pub strands: Vec<Strand<'t>>,
    /// A future has a node for each poll. This is its last.
    pub jobs: HashMap<JobId, NodeId>,
    first_polls: HashMap<JobId, NodeId>,
    scopes: HashMap<ScopeId, NodeId>,
    items: HashMap<EntryId, StrandId>,
    /// The first item of each node that has one.
    firsts: Vec<(NodeId, Entry<'t>)>,
}

impl<'t> Gathered<'t> {
    /// `frames` follow each other, and there is at least one.
    pub fn new(trace: &'t Trace, frames: &'t [FrameInfo]) -> Self {
        let end = frames.iter().map(|frame| frame.until).max();
        let time = frames[0].start..end.unwrap_or(0) + 1;
        let mut gathered = Gathered {
            trace,
            frames,
            program: Program {
                start: time.start,
                ..Program::default()
            },
            time,
            strands: Vec::new(),
            jobs: HashMap::default(),
            first_polls: HashMap::default(),
            scopes: HashMap::default(),
            items: HashMap::default(),
            firsts: Vec::new(),
        };
        gathered.add_threads();
        gathered.add_items();
        gathered.add_frames();
        let mail = gathered.add_marks();
        let companies = gathered.add_edges();
        gathered.add_releases(&mail, &companies);
        gathered.add_forks();
        gathered.add_waits();
        gathered.add_own_time();
        gathered
    }

    pub fn add_node(&mut self, node: Node) -> NodeId {
        self.program.nodes.push(node);
        self.program.nodes.len() - 1
    }

    pub fn add_strand(&mut self, lane: Lane<'t>, node: Option<NodeId>) -> StrandId {
        self.strands.push(Strand {
            lane,
            node,
            batch: None,
            library_task: None,
            sleeps_for_task: false,
            moments: Vec::new(),
        });
        self.program.strands.push(Vec::new());
        if let Some(node) = node {
            (self.program.nodes[node].strands).push(self.strands.len() - 1);
        }
        self.strands.len() - 1
    }

    fn job(&mut self, job: JobId) -> NodeId {
        let known = self.jobs.get(&job).copied();
        let node = known.unwrap_or_else(|| self.add_node(Node::default()));
        *self.jobs.entry(job).or_insert(node)
    }

    fn scope(&mut self, scope: ScopeId) -> NodeId {
        let known = self.scopes.get(&scope).copied();
        let node = known.unwrap_or_else(|| self.add_node(Node::default()));
        *self.scopes.entry(scope).or_insert(node)
    }

    fn thread_place(&self, thread: ThreadId) -> Option<usize> {
        (self.program.threads.iter()).position(|known| known.0 == thread)
    }

    /// The strand that `entry` is part of. With none, it is the thread's own, if it is the engine's.
    fn strand_of(&self, lane: Lane<'t>, entry: Option<Entry<'t>>) -> Option<StrandId> {
        match entry.and_then(Entry::owner) {
            Some(item) => self.items.get(&item.id()).copied(),
            None => Some(self.program.threads[self.thread_place(lane.thread())?].1),
        }
    }

    fn strand_at(&self, thread: ThreadId, time: Nanos) -> Option<StrandId> {
        let lane = self.trace.lane(thread)?;
        let strand = || self.strand_of(lane, lane.entry_at(time));
        self.time.contains(&time).then(strand)?
    }

    /// The same, but what is done between two items is the doing of the one that has just ended: it
    /// wakes those that await it, and drops its closure.
    fn strand_acting_at(&self, thread: ThreadId, time: Nanos) -> Option<StrandId> {
        let lane = self.trace.lane(thread)?;
        let around = lane.entry_at(time);
        let is_between = around.map_or(lane.role() != ThreadRole::Outside, |e| e.wait().is_some());
        let last = (lane.first_from(time).checked_sub(1)).and_then(|at| lane.get(at));
        let ended = (last.into_iter().flat_map(Entry::outwards)).find(|e| e.parent() == around);
        match ended.filter(|ended| is_between && ended.is_item()) {
            Some(ended) => self.strand_of(lane, Some(ended)),
            None if is_between => None,
            None => self.strand_at(thread, time),
        }
    }

    fn note(&mut self, strand: Option<StrandId>, time: Nanos, moment: Moment<'t>) {
        if let Some(strand) = strand {
            self.strands[strand].moments.push((time, moment));
        }
    }

    fn release(&mut self, strand: Option<StrandId>, time: Nanos, node: NodeId, delay: Nanos) {
        self.program.nodes[node].holds += u32::from(strand.is_some());
        self.note(strand, time, Moment::Step(Step::Release { node, delay }));
    }

    /// Releases `node` at the point that the frame thread had reached at `time`. It stands in for a
    /// cause that the trace does not show.
    pub fn anchor(&mut self, node: NodeId, time: Nanos) {
        let begun = self.frames.partition_point(|frame| frame.start <= time);
        let Some(lane) =
            (self.frames[..begun].last()).and_then(|f| self.trace.lane(f.begin_thread))
        else {
            return;
        };
        let at = moment_outside(lane, None, time);
        self.release(self.strand_of(lane, None), at, node, time - at);
    }

    fn entries(&self) -> Vec<Entry<'t>> {
        let lanes = self.trace.lanes();
        let mut entries: Vec<_> = (lanes.flat_map(|l| l.overlapping(self.time.clone()))).collect();
        entries.sort_by_key(|entry| (entry.start(), entry.id()));
        entries
    }

    fn add_threads(&mut self) {
        for lane in self.trace.lanes() {
            let has_frames = (self.frames.iter()).any(|frame| frame.runs_on(lane.thread()));
            if lane.role() == ThreadRole::Outside || has_frames {
                let strand = self.add_strand(lane, None);
                self.program.threads.push((lane.thread(), strand));
            }
        }
    }

    fn add_items(&mut self) {
        let structure = &self.trace.structure;
        let near = self.time.start.saturating_sub(1_000_000_000)..self.time.end;
        let batches = (structure.batches.iter()).filter(|batch| near.contains(&batch.start));
        let batches: HashMap<_, _> = batches.map(|b| ((b.thread, b.start, b.job), b)).collect();
        let tasks = (structure.library_tasks.iter()).filter(|task| self.time.contains(&task.time));
        let tasks: HashMap<_, _> = tasks.map(|task| (task.job, task)).collect();

        let (entries, mut yielding) = (self.entries(), HashSet::default());
        for &entry in &entries {
            if let (Shape::Checkpoint, Some(owner)) = (entry.shape(), entry.owner()) {
                yielding.insert(owner.name_id());
            }
        }
        for entry in entries {
            let Some(item) = entry.item() else { continue };
            let earlier = self.jobs.get(&item.job).copied();
            let node = earlier.filter(|_| item.batch).unwrap_or_else(|| {
                let node = self.add_node(Node {
                    name: Some(entry.name_id()),
                    priority: item.priority,
                    after: Vec::from_iter(earlier),
                    yields: yielding.contains(&entry.name_id()),
                    ..Node::default()
                });
                self.firsts.push((node, entry));
                self.first_polls.entry(item.job).or_insert(node);
                self.jobs.insert(item.job, node);
                node
            });
            let strand = self.add_strand(entry.lane(), Some(node));
            self.strands[strand].batch = batches.get(&(item.thread, item.start, item.job)).copied();
            self.strands[strand].library_task = tasks.get(&item.job).copied();
            self.items.insert(entry.id(), strand);
        }
    }

    fn add_frames(&mut self) {
        for (at, frame) in self.frames.iter().enumerate() {
            let begin = (frame.begin_thread, frame.start, Step::Begin(at));
            for (thread, time, step) in [begin, (frame.end_thread, frame.end, Step::End(at))] {
                self.note(self.strand_at(thread, time), time, Moment::Step(step));
            }
        }
    }

    /// Returns the owner of each job that is mail.
    fn add_marks(&mut self) -> HashMap<JobId, usize> {
        let mut mail = HashMap::default();
        for mark in self.trace.lanes().flat_map(Lane::marks) {
            let strand = || self.strand_acting_at(mark.thread, mark.time);
            match mark.kind {
                MarkKind::Posted(job, _, owner) if self.jobs.contains_key(&job) => {
                    mail.extend(self.thread_place(owner).map(|owner| (job, owner)));
                }
                MarkKind::SignalSet(signal, _) if self.time.contains(&mark.time) => {
                    let (strand, node) = (strand(), self.job(signal));
                    self.release(strand, mark.time, node, 0);
                }
                MarkKind::FrameEntered => self.note(strand(), mark.time, Moment::Entered),
                _ => {}
            }
        }
        mail
    }

    /// Returns, for each thread and by time, the events that jobs with no dependencies share.
    fn add_edges(&mut self) -> HashMap<ThreadId, Vec<&'t Scheduled>> {
        let mut companies = HashMap::<_, Vec<_>>::default();
        let mut edges = Vec::new();
        for scheduled in &self.trace.structure.scheduled {
            let is_shared = scheduled.after[0].is_none() && !scheduled.in_graph;
            let is_ours = self.time.contains(&scheduled.time);
            if is_shared && is_ours {
                (companies.entry(scheduled.thread).or_default()).push(scheduled);
            } else if !is_shared && (is_ours || self.jobs.contains_key(&scheduled.job)) {
                let node = self.first_polls.get(&scheduled.job).copied();
                edges.push((node.unwrap_or_else(|| self.job(scheduled.job)), scheduled));
            }
        }
        for (node, scheduled) in edges {
            let after = (scheduled.after.iter().flatten()).filter_map(|job| self.jobs.get(job));
            self.program.nodes[node].after.extend(after);
            self.keep_company(node, scheduled.job, scheduled);
            if scheduled.in_graph {
                self.program.nodes[node].rank = Some(scheduled.time);
            } else {
                let strand = self.strand_acting_at(scheduled.thread, scheduled.time);
                self.release(strand, scheduled.time, node, 0);
            }
        }
        (companies.values_mut()).for_each(|list| list.sort_by_key(|scheduled| scheduled.time));
        companies
    }

    fn keep_company(&mut self, node: NodeId, job: JobId, company: &Scheduled) {
        self.program.nodes[node].may_block = company.may_block;
        if let Some(scope) = company.scope {
            let (scope, last) = (self.scope(scope), self.job(job));
            self.program.nodes[scope].after.push(last);
        }
    }

    /// For the jobs that no edge has accounted for, from what their items say.
    fn add_releases(
        &mut self,
        mail: &HashMap<JobId, usize>,
        companies: &HashMap<ThreadId, Vec<&Scheduled>>,
    ) {
        for (node, entry) in std::mem::take(&mut self.firsts) {
            let item = entry.item().expect("only items are listed");
            let (lane, parent) = (entry.lane(), entry.parent());
            let around = self.strand_of(lane, parent);
            let was_called = around.is_some()
                && parent.is_none_or(|p| matches!(p.shape(), Shape::Item(_) | Shape::Blocking));
            self.program.nodes[node].owner = mail.get(&item.job).copied();
            if was_called && mail.contains_key(&item.job) {
                self.note(around, item.start, Moment::Step(Step::ReadMail));
            } else if was_called {
                self.release(around, item.start, node, 0);
                self.wait_for(around, item.start, node, Helping::InPlace);
                continue;
            }
            if self.program.nodes[node].holds > 0 || item.ready < self.time.start {
                continue;
            }

            let (thread, from) = match item.released_by {
                Release::Thread(thread) => (self.trace.lane(thread), None),
                Release::Parent(_) => {
                    let from = entry.releaser();
                    (from.map(Entry::lane), from)
                }
                Release::Dependency(job) => {
                    match self.jobs.get(&job).filter(|_| job != item.job) {
                        Some(&before) => self.program.nodes[node].after.push(before),
                        None if job == item.job => {}
                        None => self.anchor(node, item.ready),
                    }
                    continue;
                }
            };
            let Some((lane, strand)) = thread.and_then(|l| Some((l, self.strand_of(l, from)?)))
            else {
                self.anchor(node, item.ready);
                continue;
            };

            let mut time = moment_outside(lane, from, item.ready);
            if let Some(task) = self.strands[self.items[&entry.id()]].library_task {
                // A library does not say when it queued a task. It splits before it works.
                self.program.nodes[node].forker = self.strands[strand].node;
                if let Some(from) = from.filter(|_| task.half) {
                    time = from.start();
                    self.wait_for(Some(strand), from.end(), node, Helping::InPlace);
                } else if from.is_some_and(|from| slept_until(from, entry)) {
                    self.strands[strand].sleeps_for_task = true;
                    self.wait_for(Some(strand), entry.end(), node, Helping::InPlace);
                }
            } else if self.first_polls[&item.job] == node && self.program.nodes[node].rank.is_none()
            {
                let list = companies.get(&lane.thread()).map_or(&[][..], Vec::as_slice);
                let earlier = &list[..list.partition_point(|company| company.time <= item.ready)];
                if let Some(company) = earlier.last() {
                    self.keep_company(node, item.job, company);
                }
            }
            self.release(Some(strand), time, node, 0);
        }
    }

    fn add_forks(&mut self) {
        let mut forks = Vec::from_iter(&self.trace.structure.forks);
        forks.retain(|fork| self.time.contains(&fork.offered) && self.time.contains(&fork.end));
        forks.sort_by_key(|fork| (fork.offered, Reverse(fork.end)));
        for fork in forks {
            let strand = self.strand_at(fork.thread, fork.rejoined);
            self.note(strand, fork.offered, Moment::Offered(fork));
            self.note(strand, fork.rejoined, Moment::Rejoined(fork));
            self.note(strand, fork.end, Moment::Joined(fork));
        }
    }

    fn wait_for(&mut self, strand: Option<StrandId>, time: Nanos, node: NodeId, how: Helping) {
        if let (Some(strand), Helping::InPlace) = (strand, how) {
            let forker = &mut self.program.nodes[node].forker;
            *forker = forker.or(self.strands[strand].node);
        }
        self.note(strand, time, Moment::Step(Step::Await(node, how)));
    }

    fn add_waits(&mut self) {
        for awaited in &self.trace.structure.awaited {
            let strand = self.strand_at(awaited.thread, awaited.time);
            let node = match awaited.target {
                Awaitable::Job(job) => self.jobs.get(&job),
                Awaitable::Scope(scope) => self.scopes.get(&scope),
            };
            // Frame work that takes a finished background job's result has most likely polled first.
            let is_background =
                |node: NodeId| self.program.nodes[node].priority == Priority::Background;
            let waiter = strand.and_then(|strand| self.strands[strand].node);
            let has_polled =
                |node: NodeId| is_background(node) && !waiter.is_some_and(is_background);
            if let Some(node) = node.copied().filter(|&node| !has_polled(node)) {
                self.wait_for(strand, awaited.time, node, helping(awaited.call));
            }
        }
        for entry in self.entries() {
            let Some(wait) = entry.wait() else { continue };
            let (strand, start) = (self.strand_of(entry.lane(), Some(entry)), entry.start());
            let known = |job: Option<JobId>| self.jobs.get(&job?).copied();
            match known(wait.target).or(known(wait.ended_by)) {
                Some(node) => self.wait_for(strand, start, node, helping(wait.call)),
                None if wait.target.is_some() => {
                    let time = entry.end().saturating_sub(start.max(self.time.start));
                    self.note(strand, start, Moment::Step(Step::Block(time)));
                }
                None => {}
            }
        }
    }

    fn add_own_time(&mut self) {
        for lane in self.trace.lanes() {
            for stretch in lane.stretches(self.time.clone()) {
                let is_blocked = match stretch.entry.map(Entry::shape) {
                    None | Some(Shape::Item(_)) => false,
                    Some(Shape::Blocking) => true,
                    Some(_) => continue,
                };
                let (strand, end) = (self.strand_of(lane, stretch.entry), stretch.time.end);
                self.note(strand, stretch.time.start, Moment::Runs { end, is_blocked });
            }
        }
    }
}

/// `time`, or if the strand of `item` was then in a wait, the start of that. What it does from then
/// on may depend on the end of the wait. With no item the strand is the thread's own.
fn moment_outside(lane: Lane<'_>, item: Option<Entry<'_>>, time: Nanos) -> Nanos {
    let mut holders = lane.entry_at(time).into_iter().flat_map(Entry::outwards);
    let inner = holders.find(|entry| entry.parent() == item);
    inner.map_or(time, Entry::start)
}

fn slept_until(item: Entry<'_>, task: Entry<'_>) -> bool {
    item.lane().entry_at(task.end()) == Some(item) && off_core(item.lane(), item.time()).asleep > 0
}

fn helping(call: WaitCall) -> Helping {
    match call {
        WaitCall::Complete | WaitCall::Scope | WaitCall::Run | WaitCall::Shutdown => {
            Helping::Freely
        }
        WaitCall::Join | WaitCall::Loop => Helping::InPlace,
        WaitCall::CompleteOnly | WaitCall::Wait | WaitCall::Deferred => Helping::AsNeeded,
    }
}
