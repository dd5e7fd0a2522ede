//! A graph that is built once and run every frame.

pub(crate) mod builder;
pub(crate) mod input;
pub(crate) mod node;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;

use super::homebound::Homebound;
use crate::drivers::{self, NodeIds};
use crate::graph::Plan;
use crate::unwind::never_unwind;
use crate::{JobError, Spawner};
use input::{GraphInput, Loans};
use node::{GraphNode, NodeBody};

/// Jobs and their edges, described once and run any number of times. From [`Spawner::graph`].
///
/// A run costs less than scheduling the same jobs, allocates nothing once warm, and starts the
/// longest chain first. Its closures may borrow what lives for `'env`, and are lent the frame's data.
///
/// ```
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let jobs = framewise::Scheduler::builder().build()?;
/// let mut graph = jobs.graph();
/// let (pos, vel) = (graph.input::<[f32]>("positions"), graph.input::<[f32]>("velocities"));
/// let steer = graph.node("steer").with(vel.write()).add(|vel| vel[0] += 1.0);
/// graph.node("integrate").with((pos.write(), vel.read())).add(|(pos, vel)| pos[0] += vel[0]);
/// let mut graph = graph.build()?;
///
/// let (mut positions, mut velocities) = ([0.0], [0.0]);
/// for frame in 0..3 {
///     let mut run = graph.prepare();
///     run.lend(pos, &mut positions).lend(vel, &mut velocities);
///     if frame == 2 {
///         run.skip(steer);
///     }
///     run.run()?;
/// }
/// assert_eq!(positions, [1.0 + 2.0 + 2.0]);
/// # Ok(())
/// # }
/// ```
pub struct Graph<'env> {
    spawner: Spawner,
    id: u64,
    plan: Plan,
    bodies: Box<[Box<dyn NodeBody + 'env>]>,
    loans: Loans,
    /// The nodes that are switched off.
    skipped: Vec<u32>,
    /// The thread that its local nodes belong to, if it has any.
    home: Option<Homebound<()>>,
}

/// A run of a [`Graph`] that is being prepared. It borrows the frame's data for `'run`.
///
/// The data cannot be used until the run is over:
/// ```compile_fail,E0506
/// # let jobs = framewise::Scheduler::builder().build().unwrap();
/// let mut graph = jobs.graph();
/// let input = graph.input::<u32>("value");
/// let (mut graph, mut value) = (graph.build().unwrap(), 0);
/// let mut run = graph.prepare();
/// run.lend(input, &mut value);
/// value = 1;
/// run.run().unwrap();
/// ```
#[must_use = "nothing runs before `run` is called"]
pub struct GraphRun<'run, 'env> {
    graph: &'run mut Graph<'env>,
    /// It stays on its thread, since what it has been lent need not be `Send`.
    not_send: PhantomData<*const ()>,
}

impl<'env> Graph<'env> {
    /// Begins a run, with no input lent and every node on.
    pub fn prepare(&mut self) -> GraphRun<'_, 'env> {
        self.loans.clear();
        for node in self.skipped.drain(..) {
            self.plan.nodes[node as usize].is_off = false;
        }
        GraphRun {
            graph: self,
            not_send: PhantomData,
        }
    }

    /// Runs every node of a graph that has no inputs. See [`GraphRun::run`].
    #[track_caller]
    pub fn run(&mut self) -> Result<(), JobError> {
        self.prepare().run()
    }

    /// Sets the number of indices of a parallel node, from the next run on.
    ///
    /// # Panics
    /// If the node is not a parallel one of this graph.
    #[track_caller]
    pub fn set_count(&mut self, node: GraphNode, count: usize) {
        let options = &mut self.plan.nodes[node.index_in(self.id) as usize].options;
        let name = options.site.name();
        assert!(options.count.is_some(), "node \"{name}\" is not parallel");
        options.count = Some(count);
    }

    fn run_prepared(&mut self) -> Result<(), JobError> {
        let (spawner, plan, bodies, loans) = (&self.spawner, &self.plan, &self.bodies, &self.loans);
        let body = |node: u32, batch: Range<usize>| {
            // SAFETY: the plan calls it as `NodeBody` asks. Its edges follow the declared data, and
            // the caller has checked that each node that is on has been lent what it declared.
            unsafe { bodies[node as usize].run(loans, batch) }
        };
        let ids = spawner.core.with_cx(|cx| NodeIds::new(cx, plan));
        let ran = catch_unwind(AssertUnwindSafe(|| {
            spawner.scope(|s| {
                // SAFETY: all of it outlives the scope, and nothing unwinds past `end_plan` below.
                let start = |cx: crate::context::Cx<'_>| unsafe {
                    drivers::start_plan(cx, plan, ids, &s.this, &body)
                };
                never_unwind(|| spawner.core.with_cx(start));
            });
        }));
        let ended = (spawner.core).with_cx(|cx| drivers::end_plan(cx, &mut self.plan, ids));
        ran.unwrap_or_else(|payload| resume_unwind(payload));
        ended
    }
}

/// Each of these panics if it is given an input or a node of another graph.
impl<'run> GraphRun<'run, '_> {
    /// Lends `value` to the nodes that read or write `input`.
    #[track_caller]
    pub fn lend<T: ?Sized>(&mut self, input: GraphInput<T>, value: &'run mut T) -> &mut Self {
        let graph = &mut *self.graph;
        graph.loans.set(graph.id, input, NonNull::from(value), true);
        self
    }

    /// Lends `value` to the nodes that read `input`. Any that write it must be skipped.
    #[track_caller]
    pub fn lend_ref<T: ?Sized>(&mut self, input: GraphInput<T>, value: &'run T) -> &mut Self {
        let graph = &mut *self.graph;
        (graph.loans).set(graph.id, input, NonNull::from(value), false);
        self
    }

    /// Switches `node` off for this run. What follows it still runs, after all that it follows.
    #[track_caller]
    pub fn skip(&mut self, node: GraphNode) -> &mut Self {
        let index = node.index_in(self.graph.id);
        if !std::mem::replace(&mut self.graph.plan.nodes[index as usize].is_off, true) {
            self.graph.skipped.push(index);
        }
        self
    }

    /// Runs the nodes, and waits for all of them as [`Spawner::scope`] would.
    ///
    /// If a node fails, those that follow it are skipped and all others run. The graph can be run
    /// again afterwards.
    ///
    /// # Errors
    /// If a node was cancelled: its mailbox is gone, or a shutdown has cancelled the background tier.
    ///
    /// # Panics
    /// It resumes the first panic of a node. Before any node runs, it panics if one lacks an input,
    /// or if the graph has local nodes and this is not the thread that built it.
    #[track_caller]
    pub fn run(&mut self) -> Result<(), JobError> {
        let graph = &mut *self.graph;
        assert!(
            graph.home.as_ref().is_none_or(Homebound::is_home),
            "a graph with local nodes runs only on the thread that built it"
        );
        graph.loans.assert_enough(&graph.plan);
        graph.run_prepared()
    }
}

impl fmt::Debug for Graph<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.plan.nodes.iter().map(|node| node.options.site.name());
        f.write_str("Graph ")?;
        f.debug_list().entries(names).finish()
    }
}

impl fmt::Debug for GraphRun<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GraphRun").field(self.graph).finish()
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use crate::{Priority, Scheduler};

    const RUNS: usize = 200;

    #[test]
    fn short_nodes_run_once_and_in_order_whichever_seat_leads() {
        const WIDTH: usize = 10;
        let priorities = [Priority::High, Priority::Normal, Priority::Low];
        for workers in [0, 1, 4] {
            let jobs = Scheduler::builder().workers(workers).build().unwrap();
            let runs = &Vec::from_iter((0..200).map(|_| AtomicUsize::new(0)));
            let (mut graph, mut nodes) = (jobs.graph(), Vec::new());
            for (index, own) in runs.iter().enumerate() {
                let needs = [WIDTH, WIDTH + 3].map(|back| index.checked_sub(back));
                let needs = needs.into_iter().flatten();
                let node = graph.node("short").priority(priorities[index / 7 % 3]);
                let node = node.after_all(needs.clone().map(|need| nodes[need]));
                nodes.push(node.add(move || {
                    let run = own.fetch_add(1, SeqCst) + 1;
                    assert!(needs.clone().all(|need| runs[need].load(SeqCst) == run));
                }));
            }
            let mut graph = graph.build().unwrap();
            for _ in 0..RUNS {
                graph.plan.assume_fine();
                graph.run().unwrap();
            }
            assert!(runs.iter().all(|runs| runs.load(SeqCst) == RUNS));
        }
    }

    #[test]
    fn every_seat_joins_in_when_short_nodes_prove_long() {
        for (workers, has_root) in [(1, false), (1, true), (4, false), (4, true)] {
            let jobs = Scheduler::builder().workers(workers).build().unwrap();
            let (all_seats, meetings) = (&Barrier::new(workers + 1), &AtomicUsize::new(0));
            let mut graph = jobs.graph();
            let root = has_root.then(|| graph.node("root").add(|| ()));
            for _ in 0..=workers {
                let meet = || _ = meetings.fetch_add(all_seats.wait().is_leader().into(), SeqCst);
                graph.node("meet").after_all(root).add(meet);
            }
            let mut graph = graph.build().unwrap();
            for _ in 0..RUNS {
                graph.plan.assume_fine();
                graph.run().unwrap();
            }
            assert_eq!(meetings.load(SeqCst), RUNS);
        }
    }
}
