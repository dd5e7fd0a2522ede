//! The shape of a reusable graph, and how far a run of it has got.
//!
//! Its nodes have no slots. A node counts its unfinished predecessors, and the one that finishes
//! last puts it in a [`ReadySet`]. So a run writes nothing that describes a node or an edge.

mod order;
mod ready_set;

use std::ops::Range;

use framewise_trace::format::JobId;

use crate::Priority;
use crate::jobs::route::Route;
use crate::pool::mail::Binding;
use crate::recorder::{Releaser, Site, Ticks};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::atomic::{AtomicU32, AtomicU64};
use order::Order;
pub(crate) use ready_set::{Change, ReadySet};

/// All that is said of a node but its closure.
#[derive(Clone, Copy)]
pub(crate) struct NodeOptions {
    pub(crate) site: &'static Site,
    pub(crate) priority: Option<Priority>,
    pub(crate) tag: Option<u64>,
    pub(crate) route: Route,
    pub(crate) on: Option<Binding>,
    /// The number of indices of a parallel node.
    pub(crate) count: Option<usize>,
    pub(crate) batch: Option<usize>,
}

/// What stays the same for a whole run.
pub(crate) struct Node {
    pub(crate) options: NodeOptions,
    /// Whether it needs what only a slot has: batches, or a route of its own.
    pub(crate) needs_slot: bool,
    pub(crate) is_off: bool,
    /// Its place in the [`Order`].
    place: u32,
    /// Both in `Plan::neighbours`.
    before: Range<u32>,
    after: Range<u32>,
}

/// What a run writes. Relaxed, but for `unmet`: a node's releaser writes the rest before it makes
/// the node ready, and whoever runs the node writes it before releasing the successors.
#[derive(Default)]
pub(crate) struct Progress {
    unmet: AtomicU32,
    /// The seat that released it, plus one.
    released_on: AtomicU32,
    /// The time that it last took.
    took: AtomicU32,
    has_failed: AtomicU32,
    id: AtomicU64,
    ready: AtomicU64,
    released_by: AtomicU64,
}

/// When a node became ready, and what made it so.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub(crate) at: Ticks,
    pub(crate) by: Releaser,
    pub(crate) seat: Option<u16>,
}

pub(crate) struct Plan {
    pub(crate) nodes: Box<[Node]>,
    pub(crate) progress: Box<[Progress]>,
    neighbours: Box<[u32]>,
    pub(crate) roots: Box<[u32]>,
    order: Order,
    /// For each frame priority.
    pub(crate) ready: [ReadySet; 3],
    /// The nodes that have failed in this run, or are in a slot and still may. Relaxed: it is read
    /// when the run is over.
    in_doubt: AtomicU32,
}

impl Plan {
    /// Each edge is a node and one that must follow it. On a cycle it returns its nodes, in order.
    pub(crate) fn new(options: &[NodeOptions], edges: &[(u32, u32)]) -> Result<Self, Vec<u32>> {
        let mut lists = vec![(Vec::new(), Vec::new()); options.len()];
        for &(first, then) in edges {
            lists[then as usize].0.push(first);
            lists[first as usize].1.push(then);
        }
        let mut neighbours = Vec::new();
        let mut store = |mut list: Vec<u32>| {
            list.sort_unstable();
            list.dedup();
            let start = neighbours.len() as u32;
            neighbours.extend(list);
            start..u32::try_from(neighbours.len()).expect("under 2 billion edges")
        };
        let nodes: Box<[Node]> = (options.iter().zip(lists))
            .map(|(&options, (before, after))| Node {
                options,
                needs_slot: options.count.is_some() || options.route != Route::Near,
                is_off: false,
                place: 0,
                before: store(before),
                after: store(after),
            })
            .collect();
        let is_root = |&node: &u32| nodes[node as usize].before.is_empty();
        let mut plan = Self {
            progress: nodes.iter().map(|_| Progress::default()).collect(),
            roots: (0..nodes.len() as u32).filter(is_root).collect(),
            ready: std::array::from_fn(|_| ReadySet::new(nodes.len())),
            nodes,
            neighbours: neighbours.into(),
            order: Order::default(),
            in_doubt: AtomicU32::new(0),
        };
        plan.find_first_order()?;
        plan.reset();
        Ok(plan)
    }

    #[inline(always)]
    fn list(&self, range: &Range<u32>) -> &[u32] {
        &self.neighbours[range.start as usize..range.end as usize]
    }

    #[inline(always)]
    pub(crate) fn predecessors(&self, node: &Node) -> &[u32] {
        self.list(&node.before)
    }

    #[inline(always)]
    pub(crate) fn successors(&self, node: &Node) -> &[u32] {
        self.list(&node.after)
    }

    /// Releases one of the edges into `node`. Returns whether it was the last, and then leaves the
    /// count ready for the next run.
    #[inline(always)]
    pub(crate) fn count_down(&self, node: u32) -> bool {
        let (unmet, edges) = (
            &self.progress[node as usize].unmet,
            &self.nodes[node as usize].before,
        );
        // Acquire and release: the last sees the work of all the others. One that reads 1 is the
        // last, and needs no locked instruction.
        let is_last = unmet.load(Acquire) == 1 || unmet.fetch_sub(1, AcqRel) == 1;
        if is_last {
            // Relaxed: nobody else uses it before the next run.
            unmet.store(edges.end - edges.start, Relaxed);
        }
        is_last
    }

    /// Notes that `node` has failed, or has not after all.
    pub(crate) fn set_failed(&self, node: u32, has_failed: bool) {
        (self.progress[node as usize].has_failed).store(has_failed.into(), Relaxed);
        match has_failed {
            true => self.in_doubt.fetch_add(1, Relaxed),
            false => self.in_doubt.fetch_sub(1, Relaxed),
        };
    }

    /// After a run in which any node failed, returns those that did and those that were skipped
    /// for it, and makes the plan fit to run again.
    pub(crate) fn take_failures(&mut self) -> Option<(Vec<u32>, Vec<u32>)> {
        if self.in_doubt.load(Relaxed) == 0 {
            return None;
        }
        let (mut failed, mut skipped) = (Vec::new(), Vec::new());
        let mut is_lost = vec![false; self.nodes.len()];
        for node in self.order.iter() {
            let before = self.predecessors(&self.nodes[node as usize]);
            if self.progress[node as usize].has_failed.load(Relaxed) != 0 {
                failed.push(node);
            } else if before.iter().any(|&before| is_lost[before as usize]) {
                skipped.push(node);
            } else {
                continue;
            }
            is_lost[node as usize] = true;
        }
        self.reset();
        Some((failed, skipped))
    }

    fn reset(&mut self) {
        // Relaxed: no run is in progress.
        for (node, progress) in self.nodes.iter().zip(&self.progress) {
            progress.unmet.store(node.before.len() as u32, Relaxed);
            progress.has_failed.store(0, Relaxed);
        }
        self.in_doubt.store(0, Relaxed);
    }
}

#[inline(always)]
fn pack(seat: Option<u16>) -> u32 {
    seat.map_or(0, |seat| u32::from(seat) + 1)
}

#[inline(always)]
fn unpack(seat: u32) -> Option<u16> {
    seat.checked_sub(1).map(|seat| seat as u16)
}

impl Progress {
    #[inline(always)]
    pub(crate) fn set_release(&self, release: Release) {
        self.ready.store(release.at, Relaxed);
        self.released_by.store(release.by.0, Relaxed);
        self.released_on.store(pack(release.seat), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn release(&self) -> Release {
        Release {
            at: self.ready.load(Relaxed),
            by: Releaser(self.released_by.load(Relaxed)),
            seat: unpack(self.released_on.load(Relaxed)),
        }
    }

    #[inline(always)]
    pub(crate) fn set_id(&self, id: JobId) {
        self.id.store(id.0.get(), Relaxed);
    }

    /// What the trace calls it in this run, once it has begun.
    #[inline(always)]
    pub(crate) fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn set_time(&self, took: Ticks) {
        self.took.store(took.min(u32::MAX.into()) as u32, Relaxed);
    }
}
