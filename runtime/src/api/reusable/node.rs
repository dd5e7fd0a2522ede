//! Describing a node of a graph.

use std::fmt;
use std::ops::Range;

use super::builder::GraphBuilder;
use super::input::{Loans, LocalNodeAccess, NodeAccess, ReadOnlyNodeAccess};
use crate::api::data::NoData;
use crate::api::homebound::Homebound;
use crate::graph::NodeOptions;
use crate::jobs::route::Route;
use crate::recorder::Site;
use crate::sync::UnsafeCell;
use crate::{Address, GraphError, Mailbox, Priority};

/// Names a node of one [`Graph`](crate::Graph).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GraphNode {
    pub(super) graph: u64,
    pub(super) index: u32,
}

impl GraphNode {
    #[track_caller]
    pub(super) fn index_in(self, graph: u64) -> u32 {
        assert!(self.graph == graph, "the node belongs to another graph");
        self.index
    }
}

/// A node's closure, with its type erased.
pub(super) trait NodeBody: Send + Sync {
    /// # Safety
    /// `loans` has what the node declared, and it is the node's turn at that. Only the batches of a
    /// parallel node overlap.
    unsafe fn run(&self, loans: &Loans, batch: Range<usize>);
}

/// A closure that one thread at a time calls.
struct Plain<F>(UnsafeCell<F>);

// SAFETY: only `run` uses the closure, and its calls do not overlap.
unsafe impl<F: Send> Sync for Plain<F> {}

impl<F: FnMut(&Loans) + Send> NodeBody for Plain<F> {
    unsafe fn run(&self, loans: &Loans, _: Range<usize>) {
        // SAFETY: the node is not parallel, so this is the only call.
        self.0.with_mut(|body| unsafe { (*body)(loans) });
    }
}

struct Parallel<F>(F);

impl<F: Fn(&Loans, usize) + Send + Sync> NodeBody for Parallel<F> {
    unsafe fn run(&self, loans: &Loans, batch: Range<usize>) {
        batch.for_each(|index| self.0(loans, index));
    }
}

/// A node that is being described. Options come in any order, and one last call adds it. They mean
/// what those of a [`JobBuilder`](crate::JobBuilder) do. `D` is the data that it has declared.
#[must_use = "a node is added only by `add` or the like"]
pub struct NodeBuilder<'a, 'env, D = NoData> {
    draft: Draft<'a, 'env>,
    data: D,
}

struct Draft<'a, 'env> {
    graph: &'a mut GraphBuilder<'env>,
    options: NodeOptions,
    after: Vec<u32>,
}

impl<'env> Draft<'_, 'env> {
    fn refuse_as_foreign(&mut self) {
        let node = self.options.site.name();
        self.graph.refuse(GraphError::Foreign { node });
    }

    fn bind(&mut self, address: &Address) {
        self.options.on = address.binding_in(&self.graph.spawner.core);
        self.options.route = Route::Mail;
        if self.options.on.is_none() {
            self.refuse_as_foreign();
        }
    }

    fn add(self, body: impl FnMut(&Loans) + Send + 'env) -> GraphNode {
        let body = Box::new(Plain(UnsafeCell::new(body)));
        self.graph.push(self.options, &self.after, body)
    }

    fn add_parallel(
        mut self,
        count: usize,
        body: impl Fn(&Loans, usize) + Send + Sync + 'env,
    ) -> GraphNode {
        self.options.count = Some(count);
        (self.graph).push(self.options, &self.after, Box::new(Parallel(body)))
    }

    fn add_local(mut self, mailbox: &Mailbox, body: impl FnMut(&Loans) + 'env) -> GraphNode {
        self.bind(&mailbox.address());
        self.graph.home = Some(Homebound::new(()));
        let mut body = Homebound::new(body);
        self.add(move |loans| body.get_mut()(loans))
    }
}

impl<D> NodeBuilder<'_, '_, D> {
    /// The default is that of the job that runs the graph, and `Normal` outside a job.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.draft.options.priority = Some(priority);
        self
    }

    /// Starts the node only after `node` has finished, and skips it if that failed.
    pub fn after(self, node: GraphNode) -> Self {
        self.after_all([node])
    }

    /// [`after`](Self::after), for each of `nodes`.
    pub fn after_all(mut self, nodes: impl IntoIterator<Item = GraphNode>) -> Self {
        for node in nodes {
            match node.graph == self.draft.graph.id {
                true => self.draft.after.push(node.index),
                false => self.draft.refuse_as_foreign(),
            }
        }
        self
    }

    /// A number that the trace shows with the node.
    pub fn tag(mut self, tag: u64) -> Self {
        self.draft.options.tag = Some(tag);
        self
    }

    /// How many indices make one item of a parallel node.
    pub fn batch(mut self, indices: usize) -> Self {
        self.draft.options.batch = Some(indices);
        self
    }

    /// Keeps the node off outside threads while there are workers.
    pub fn may_block(mut self) -> Self {
        let has_workers = self.draft.graph.spawner.worker_count() > 0;
        if self.draft.options.route != Route::Mail {
            self.draft.options.route = Route::choose(true, false, has_workers);
        }
        self
    }

    /// Binds the node to the thread that owns the [`Mailbox`] at `address`. That overrides
    /// [`may_block`](Self::may_block).
    pub fn on(mut self, address: &Address) -> Self {
        self.draft.bind(address);
        self
    }
}

impl<'a, 'env> NodeBuilder<'a, 'env> {
    pub(super) fn new(graph: &'a mut GraphBuilder<'env>, site: &'static Site) -> Self {
        let options = NodeOptions {
            site,
            priority: None,
            tag: None,
            route: Route::Near,
            on: None,
            count: None,
            batch: None,
        };
        Self {
            draft: Draft {
                graph,
                options,
                after: Vec::new(),
            },
            data: NoData(()),
        }
    }

    /// Declares the inputs that the node uses. It runs after each earlier node that conflicts with
    /// it, and is lent references in the shape of `access`.
    ///
    /// A borrow cannot outlive its run of the node:
    /// ```compile_fail,E0521
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let (mut graph, mut kept) = (jobs.graph(), None);
    /// let value = graph.input::<u32>("value");
    /// graph.node("leak").with(value.write()).add(move |value| kept = Some(value));
    /// ```
    /// The batches of a parallel node cannot share a write:
    /// ```compile_fail,E0277
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut graph = jobs.graph();
    /// let value = graph.input::<u32>("value");
    /// graph.node("race").with(value.write()).add_parallel(2, |value, _| *value += 1);
    /// ```
    /// What is not `Send` can be written only by a local node, and stays on its thread:
    /// ```compile_fail,E0599
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut graph = jobs.graph();
    /// let value = graph.input::<std::rc::Rc<u32>>("value");
    /// graph.node("stray").with(value.write_local()).add(|value| drop(value.clone()));
    /// ```
    /// ```compile_fail,E0277
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let (mut graph, main) = (jobs.graph(), jobs.mailbox("main"));
    /// let value = graph.input::<std::rc::Rc<u32>>("value");
    /// graph.node("stray").with(vec![value.write_local()]).add_local(&main, |values| {
    ///     framewise::join(|| (), move || values.count());
    /// });
    /// ```
    pub fn with<A: LocalNodeAccess>(self, access: A) -> NodeBuilder<'a, 'env, A> {
        NodeBuilder {
            draft: self.draft,
            data: access,
        }
    }

    /// Adds the node. Each run calls `node` once.
    #[expect(clippy::should_implement_trait, reason = "it is no sum")]
    pub fn add(self, mut node: impl FnMut() + Send + 'env) -> GraphNode {
        self.draft.add(move |_| node())
    }

    /// Adds a node that calls `node` with each index below `count`, in batches that any seat may
    /// take. [`Graph::set_count`](crate::Graph::set_count) changes the count.
    pub fn add_parallel(
        self,
        count: usize,
        node: impl Fn(usize) + Send + Sync + 'env,
    ) -> GraphNode {
        self.draft.add_parallel(count, move |_, index| node(index))
    }

    /// Adds a node for this thread, as mail. It need not be `Send`. Only this thread can then run the
    /// graph, and any other that drops the graph leaks `node`.
    pub fn add_local(self, mailbox: &Mailbox, mut node: impl FnMut() + 'env) -> GraphNode {
        self.draft.add_local(mailbox, move |_| node())
    }
}

impl<'a, 'env, A: LocalNodeAccess> NodeBuilder<'a, 'env, A> {
    fn declare(self) -> (Draft<'a, 'env>, A) {
        let name = self.draft.options.site.name();
        self.draft.graph.declare(name, &self.data);
        (self.draft, self.data)
    }

    /// Adds a node for this thread, as mail. Neither it nor its data need be `Send`. Only this thread
    /// can then run the graph, and any other that drops the graph leaks `node`.
    pub fn add_local(
        self,
        mailbox: &Mailbox,
        mut node: impl for<'r> FnMut(A::Lent<'r>) + 'env,
    ) -> GraphNode {
        let (draft, data) = self.declare();
        // SAFETY: it is called once in the node's turn, on the thread that lent the data.
        draft.add_local(mailbox, move |loans| node(unsafe { data.lend(loans) }))
    }
}

impl<'env, A: NodeAccess> NodeBuilder<'_, 'env, A> {
    /// Adds the node. Each run calls `node` once, with the declared data.
    #[expect(clippy::should_implement_trait, reason = "it is no sum")]
    pub fn add(self, mut node: impl for<'r> FnMut(A::Lent<'r>) + Send + 'env) -> GraphNode {
        let (draft, data) = self.declare();
        // SAFETY: it is called once in the node's turn.
        draft.add(move |loans| node(unsafe { data.lend(loans) }))
    }

    /// Adds a node that calls `node` with the data and each index below `count`. To write in
    /// parallel, use [`for_each`](crate::for_each) inside a plain node.
    pub fn add_parallel(
        self,
        count: usize,
        node: impl for<'r> Fn(A::Lent<'r>, usize) + Send + Sync + 'env,
    ) -> GraphNode
    where
        A: ReadOnlyNodeAccess,
    {
        let (draft, data) = self.declare();
        // SAFETY: each batch runs in the node's turn, and the access has no write.
        let body = move |loans: &Loans, index| node(unsafe { data.lend(loans) }, index);
        draft.add_parallel(count, body)
    }
}

impl<D> fmt::Debug for NodeBuilder<'_, '_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeBuilder")
            .field("name", &self.draft.options.site.name())
            .finish_non_exhaustive()
    }
}
