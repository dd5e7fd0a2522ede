//! Running a reusable graph.
//!
//! A run is a scope, so it is waited for, searched and unwound as any other is. Its jobs are
//! nameless invitations, each of which gives a seat a [turn](turn) at the ready nodes. Only a node
//! that needs a slot becomes a job itself, with a nameless one after it to release its successors.

mod turn;

use std::num::NonZeroU64;
use std::ops::Range;

use framewise_trace::format::{Failure, JobId, MarkKind};

use crate::context::{Cx, with_current};
use crate::graph::{self, Change, Dependencies, NewJob, Node, Plan, Release, ScopeRef};
use crate::jobs::batches::Cut;
use crate::jobs::body::{Batches, Once};
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::PRIORITIES;
use crate::jobs::store::FreeSlot;
use crate::recorder::{Company, Releaser};
use crate::{JobError, Priority};

/// The most invitations that are queued for one priority. Each seat that arrives queues more.
const MOST_INVITATIONS: usize = 4;

/// Runs a node, or one batch of it.
pub(crate) type NodeBody<'a> = &'a (dyn Fn(u32, Range<usize>) + Sync);

/// The nodes that a thread has made ready.
#[derive(Default)]
struct Added {
    /// How many it has put in each ready set, and has yet to count.
    to_sets: [u32; 3],
    /// Their sum. Reading them all at once, just after writing one, would stall the processor.
    in_all: u32,
    /// The priority of which it would run a node next itself, if it would.
    keeps: Option<Priority>,
    /// That node, which is in no set.
    at_hand: Option<u32>,
}

/// One run of a plan, as each of its jobs knows it.
#[derive(Clone, Copy)]
struct Run<'a> {
    plan: &'a Plan,
    body: NodeBody<'a>,
    scope: &'a ScopeRef<'a>,
    ids: NodeIds,
    /// Of the nodes that name none.
    priority: Priority,
}

/// What the trace calls the nodes in one run.
#[derive(Clone, Copy)]
pub(crate) struct NodeIds(NonZeroU64);

impl NodeIds {
    pub(crate) fn new(cx: Cx<'_>, plan: &Plan) -> Self {
        Self(cx.core.reserve_ids(plan.nodes.len()))
    }

    #[inline(always)]
    fn of(self, node: u32) -> JobId {
        JobId(self.0.saturating_add(node.into()))
    }
}

/// Starts a run in `scope`. It calls `body` for each node that is on, after it has returned for all
/// that the node follows: once, or on batches that cover a parallel node's indices once.
///
/// # Safety
/// What it borrows stays valid until the scope has ended. Then `end_plan` comes before another run.
pub(crate) unsafe fn start_plan(
    cx: Cx<'_>,
    plan: &Plan,
    ids: NodeIds,
    scope: &ScopeRef<'_>,
    body: NodeBody<'_>,
) {
    let run = Run {
        plan,
        body,
        scope,
        ids,
        priority: cx.default_priority(),
    };
    let release = Release {
        at: cx.core.recorder.now(),
        by: cx.as_releaser(),
        seat: cx.seat_index(),
    };
    let mut added = Added::default();
    for &root in &plan.roots {
        run.make_ready(cx, root, release, &mut added);
    }
    match plan.is_fine() {
        true => run.count_and_lead(cx, added.to_sets),
        false => run.count(cx, added.to_sets),
    }
}

/// Follows a run. Returns the failure of its first node that failed in a slot.
pub(crate) fn end_plan(cx: Cx<'_>, plan: &mut Plan, ids: NodeIds) -> Result<(), JobError> {
    plan.learn_times();
    let Some((failed, skipped)) = plan.take_failures() else {
        return Ok(());
    };
    for index in skipped {
        let node = &plan.nodes[index as usize];
        if !node.is_off {
            let (id, site) = (ids.of(index), node.options.site.id());
            cx.mark(MarkKind::Failed(id, site, Failure::DependencyFailed));
        }
    }
    let failure = failed.into_iter().find_map(|index| {
        let id = plan.progress[index as usize].id();
        let key = Key::from_bits(id).filter(|_| id != ids.of(index).0.get())?;
        let job = plan.nodes[index as usize].options.site.name();
        Some((cx.core.failure_of(key)).unwrap_or(JobError::Cancelled { job }))
    });
    failure.map_or(Ok(()), Err)
}

/// A run makes no room, since that would run other jobs between a node and its successors.
fn free_slot(cx: Cx<'_>) -> FreeSlot {
    let counted = cx.core.slots.take_counted(&cx.local.slots);
    counted.unwrap_or_else(|| cx.core.slots.take_spare())
}

impl Run<'_> {
    #[inline(always)]
    fn priority_of(&self, node: &Node) -> Priority {
        node.options.priority.unwrap_or(self.priority)
    }

    /// Puts the edges into `node` in the trace. All that it follows have their ids by now.
    #[inline(always)]
    fn record_edges(&self, cx: Cx<'_>, node: &Node, id: JobId) {
        let Some(log) = &cx.local.log else { return };
        let may_block = node.options.route == Route::Workers;
        let company = Company::new(Some(self.scope.key.scope_id()), may_block);
        let id_of =
            |&node: &u32| NonZeroU64::new(self.plan.progress[node as usize].id()).map(JobId);
        let mut before = self.plan.predecessors(node);
        loop {
            log.node_after(
                id,
                company,
                std::array::from_fn(|at| id_of(before.get(at)?)),
            );
            match before.get(4..) {
                Some(rest @ [_, ..]) => before = rest,
                _ => return,
            }
        }
    }

    /// Makes ready those successors of `node` that it is the last to release.
    #[inline(always)]
    fn release_successors(&self, cx: Cx<'_>, node: &Node, release: Release, added: &mut Added) {
        let successors = self.plan.successors(node);
        if successors.is_empty() {
            self.scope.group.set_ender(release.by);
        }
        for &next in successors {
            if self.plan.count_down(next) {
                self.make_ready(cx, next, release, added);
            }
        }
    }

    #[inline(always)]
    fn make_ready(&self, cx: Cx<'_>, index: u32, release: Release, added: &mut Added) {
        let node = &self.plan.nodes[index as usize];
        let priority = self.priority_of(node);
        // The background's limits count jobs.
        if (node.needs_slot || priority == Priority::Background) && !node.is_off {
            return self.submit_node(cx, index, release);
        }
        let set = (priority as usize).min(Priority::Low as usize);
        self.plan.progress[index as usize].set_release(release);
        if added.keeps == Some(priority) && added.at_hand.is_none() {
            return added.at_hand = Some(index);
        }
        self.plan.ready[set].put(self.plan.place_of(node));
        added.to_sets[set] += 1;
        added.in_all += 1;
    }

    /// Counts the nodes that a thread has made ready and leaves to others.
    #[inline(never)]
    fn count(&self, cx: Cx<'_>, added: [u32; 3]) {
        for (priority, added) in PRIORITIES.into_iter().zip(added) {
            if added > 0 {
                let change = Change {
                    added,
                    ..Change::default()
                };
                self.change(cx, priority, change);
            }
        }
    }

    /// [`count`](Self::count), for the thread that is about to wait for the run. It keeps the lead,
    /// with an invitation for itself, so that the graph stays in one core's cache from run to run.
    fn count_and_lead(&self, cx: Cx<'_>, added: [u32; 3]) {
        let priorities = || (PRIORITIES.into_iter().zip(added)).filter(|&(_, added)| added > 0);
        for (priority, _) in priorities() {
            self.plan.ready[priority as usize].keep_lead_for(cx.local.index);
        }
        self.count(cx, added);
        for (priority, _) in priorities() {
            let change = Change {
                pauses: true,
                ..Change::default()
            };
            self.change(cx, priority, change);
        }
    }

    fn change(&self, cx: Cx<'_>, priority: Priority, change: Change) {
        let changed = self.plan.ready[priority as usize].change(change, self.most(cx));
        (0..changed.invitations).for_each(|_| self.invite(cx, priority, false, true));
    }

    /// How many invitations to keep queued.
    fn most(&self, cx: Cx<'_>) -> u32 {
        match self.plan.is_fine() {
            true => 1,
            false => cx.core.pool.seat_count().clamp(1, MOST_INVITATIONS) as u32,
        }
    }

    /// Queues an invitation that has been counted.
    #[inline(never)]
    fn invite(&self, cx: Cx<'_>, priority: Priority, is_lead: bool, local: bool) {
        let job = NewJob {
            priority,
            local,
            ..NewJob::link(&const { Dependencies::NONE })
        };
        self.submit_step(cx, job, move |run, cx| run.take_turn(cx, priority, is_lead));
    }

    /// Schedules `step` as a nameless job of the run.
    fn submit_step(&self, cx: Cx<'_>, job: NewJob<'_>, step: impl FnOnce(&Self, Cx<'_>) + Send) {
        let (run, scope) = (*self, Some(self.scope));
        let body = move || {
            with_current(|active| {
                let cx = active.expect("it runs as a job").cx();
                // The next item must not take the end of the last recorded one for its start.
                cx.local.time_is_fresh.set(false);
                step(&run, cx);
            });
        };
        // SAFETY: it is a job of the scope, which all that a run borrows outlives.
        unsafe { graph::submit(cx, free_slot(cx), &NewJob { scope, ..job }, Once(body)) };
    }

    /// Schedules a node as a job of its own.
    #[inline(never)]
    fn submit_node(&self, cx: Cx<'_>, index: u32, release: Release) {
        let (plan, body) = (self.plan, self.body);
        let (node, progress) = (&plan.nodes[index as usize], &plan.progress[index as usize]);
        let (options, priority) = (&node.options, self.priority_of(node));
        let by_time = priority == Priority::Background && cx.core.guard_is_on();
        let job = NewJob {
            site: Some(options.site),
            priority,
            route: options.route,
            tag: options.tag,
            scope: Some(self.scope),
            cut: Cut::choose(options.batch, by_time),
            ..NewJob::link(&const { Dependencies::NONE })
        };
        let free = free_slot(cx);
        if let Some(binding) = options.on {
            cx.core.pool.bind(free.index(), binding);
        }
        let (ready, run) = ((release.at, release.by), move |batch| body(index, batch));
        // SAFETY: it is a job of the scope, which all that a run borrows outlives.
        let key = unsafe {
            match options.count {
                Some(length) => graph::submit_as_of(cx, free, &job, Batches { length, run }, ready),
                None => graph::submit_as_of(cx, free, &job, Once(move || run(0..0)), ready),
            }
        };
        progress.set_id(key.id());
        self.record_edges(cx, node, key.id());
        progress.set_release(release);
        // If the job fails, the step below is skipped, and so this stands.
        plan.set_failed(index, true);

        let mut after = Dependencies::NONE;
        after.add(key, cx.core);
        let successors = plan.successors(node).iter();
        let priorities = successors.map(|&next| self.priority_of(&plan.nodes[next as usize]));
        let most_urgent = priorities.fold(priority as usize, |most, next| most.min(next as usize));
        let step = NewJob {
            priority: PRIORITIES[most_urgent.min(Priority::Low as usize)],
            ..NewJob::link(&after)
        };
        self.submit_step(cx, step, move |run, cx| run.end_node(cx, index, key));
    }

    /// Follows a node that has succeeded as the job `key`.
    fn end_node(&self, cx: Cx<'_>, index: u32, key: Key) {
        let progress = &self.plan.progress[index as usize];
        let release = Release {
            at: cx.core.recorder.now(),
            by: Releaser::dependency(key.id()),
            seat: cx.seat_index(),
        };
        progress.set_time(release.at.saturating_sub(progress.release().at));
        self.plan.set_failed(index, false);
        let mut added = Added::default();
        self.release_successors(cx, &self.plan.nodes[index as usize], release, &mut added);
        self.count(cx, added.to_sets);
    }
}
