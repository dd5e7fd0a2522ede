//! Gathering a graph's nodes and edges.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Graph;
use super::input::sealed::Declared;
use super::input::{GraphInput, Loans};
use super::node::{GraphNode, NodeBody, NodeBuilder};
use crate::api::homebound::Homebound;
use crate::graph::{NodeOptions, Plan};
use crate::{GraphError, Name, Spawner};

/// A [`Graph`] that is being described. Its closures may borrow what lives for `'env`.
#[must_use = "it makes a graph only by `build`"]
pub struct GraphBuilder<'env> {
    pub(super) spawner: Spawner,
    pub(super) id: u64,
    nodes: Vec<NodeOptions>,
    bodies: Vec<Box<dyn NodeBody + 'env>>,
    /// Each is a node, and one that follows it.
    edges: Vec<(u32, u32)>,
    loans: Loans,
    pub(super) home: Option<Homebound<()>>,
    /// The first thing that was wrong.
    error: Option<GraphError>,
    /// It stays on its thread, so that all its local nodes have the same one.
    not_send: PhantomData<*const ()>,
}

impl Spawner {
    /// Begins to describe a [`Graph`], which is built once and run every frame.
    pub fn graph<'env>(&self) -> GraphBuilder<'env> {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        GraphBuilder {
            spawner: self.clone(),
            // Relaxed: it only hands out distinct numbers.
            id: GRAPHS.fetch_add(1, Ordering::Relaxed),
            nodes: Vec::new(),
            bodies: Vec::new(),
            edges: Vec::new(),
            loans: Loans::default(),
            home: None,
            error: None,
            not_send: PhantomData,
        }
    }
}

impl<'env> GraphBuilder<'env> {
    /// Adds a value that each run is lent, and that nodes can declare. Errors call it `name`.
    #[track_caller]
    pub fn input<T: ?Sized>(&mut self, name: impl Into<Name>) -> GraphInput<T> {
        let site = (self.spawner.recorder()).site(name.into(), Location::caller());
        self.loans.add(self.id, site.name())
    }

    /// Begins to describe a node. Traces and errors show it under `name`, with this line of source.
    #[track_caller]
    pub fn node(&mut self, name: impl Into<Name>) -> NodeBuilder<'_, 'env> {
        let site = (self.spawner.recorder()).site(name.into(), Location::caller());
        NodeBuilder::new(self, site)
    }

    /// Makes `then` start only after `first` has finished, whichever was added first.
    ///
    /// # Panics
    /// If either is a node of another graph.
    #[track_caller]
    pub fn edge(&mut self, first: GraphNode, then: GraphNode) {
        (self.edges).push((first.index_in(self.id), then.index_in(self.id)));
    }

    /// Checks the graph, and makes it ready to run.
    pub fn build(self) -> Result<Graph<'env>, GraphError> {
        self.error.map_or(Ok(()), Err)?;
        let plan = Plan::new(&self.nodes, &self.edges).map_err(|cycle| {
            let name = |node: u32| self.nodes[node as usize].site.name();
            let nodes = cycle.into_iter().map(name).collect();
            GraphError::Cycle { nodes }
        })?;
        Ok(Graph {
            spawner: self.spawner,
            id: self.id,
            plan,
            skipped: Vec::with_capacity(self.nodes.len()),
            bodies: self.bodies.into(),
            loans: self.loans,
            home: self.home,
        })
    }

    pub(super) fn refuse(&mut self, error: GraphError) {
        self.error.get_or_insert(error);
    }

    /// Puts the next node, which is called `node`, after the earlier ones that conflict with it.
    pub(super) fn declare(&mut self, node: &'static str, access: &impl Declared) {
        let next = self.nodes.len() as u32;
        access.visit(&mut |input, writes| {
            let Some(loan) = self.loans.find(self.id, input) else {
                return self.refuse(GraphError::Foreign { node });
            };
            if let Some(&(_, wrote)) = loan.users.last().filter(|user| user.0 == next) {
                let input = loan.name;
                if writes || wrote {
                    self.refuse(GraphError::DeclaredTwice { node, input });
                }
                return;
            }
            // A writer follows the readers since the last writer, each of which follows that.
            let earlier = loan.users.iter().rev();
            let readers = earlier.clone().take_while(|user| writes && !user.1);
            let edges = self.edges.len();
            self.edges.extend(readers.map(|user| (user.0, next)));
            if self.edges.len() == edges {
                self.edges.extend(loan.writer.map(|writer| (writer, next)));
            }
            loan.users.push((next, writes));
            loan.writer = writes.then_some(next).or(loan.writer);
        });
    }

    /// Adds a node whose data has just been declared.
    pub(super) fn push(
        &mut self,
        options: NodeOptions,
        after: &[u32],
        body: Box<dyn NodeBody + 'env>,
    ) -> GraphNode {
        let index = u32::try_from(self.nodes.len()).expect("under 4 billion nodes");
        self.nodes.push(options);
        self.bodies.push(body);
        self.edges.extend(after.iter().map(|&first| (first, index)));
        GraphNode {
            graph: self.id,
            index,
        }
    }
}

impl fmt::Debug for GraphBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder")
            .field("nodes", &self.nodes.len())
            .finish_non_exhaustive()
    }
}
