//! How far each job has got in a replay.

use foldhash::HashMap;

use super::program::{Elements, Node, NodeId, Program, StrandId};
use crate::analysis::model::NameId;
use crate::format::Nanos;

/// A forged trace may have jobs that fork each other.
const DEEPEST_FORK: usize = 64;

/// What is changed in the jobs of each name.
#[derive(Clone, Default)]
pub(super) struct Changes {
    pub factors: HashMap<NameId, f64>,
    pub split: Vec<NameId>,
}

pub(super) enum Item {
    Strand(StrandId),
    Batch(Nanos),
}

#[derive(Default)]
struct Progress {
    unmet: u32,
    successors: Vec<NodeId>,
    /// The items that nobody has taken, last first.
    items: Vec<Item>,
    running: u32,
    is_done: bool,
    /// What it has forked or is waiting for.
    needs: Vec<NodeId>,
    /// All that it comes after, up to this place, are done.
    passed: usize,
    /// The last search that came by.
    searched: u64,
}

/// The program's nodes, and after those the loops that divisible work has become.
pub(super) struct Jobs<'p> {
    program: &'p Program,
    changes: &'p Changes,
    seats: usize,
    progress: Vec<Progress>,
    added: Vec<Node>,
    searches: u64,
}

impl<'p> Jobs<'p> {
    pub fn new(program: &'p Program, changes: &'p Changes, seats: usize) -> Self {
        let mut progress = Vec::from_iter(program.nodes.iter().map(|_| Progress::default()));
        for (job, node) in program.nodes.iter().enumerate() {
            // One more, for the start of the replay to release.
            progress[job].unmet = node.holds + node.after.len() as u32 + 1;
            (node.after.iter()).for_each(|&before| progress[before].successors.push(job));
        }
        Jobs {
            program,
            changes,
            seats,
            progress,
            added: Vec::new(),
            searches: 0,
        }
    }

    pub fn node(&self, job: NodeId) -> &Node {
        let nodes = &self.program.nodes;
        (nodes.get(job)).unwrap_or_else(|| &self.added[job - nodes.len()])
    }

    /// Its name, and those of the jobs that it is part of.
    pub fn names(&self, job: NodeId) -> impl Iterator<Item = NameId> {
        let outwards = std::iter::successors(Some(job), |&job| self.node(job).forker);
        (outwards.take(DEEPEST_FORK)).filter_map(|job| self.node(job).name)
    }

    pub fn factor(&self, job: NodeId) -> f64 {
        let given = |name| self.changes.factors.get(&name).copied();
        self.names(job).find_map(given).unwrap_or(1.0)
    }

    pub fn is_split(&self, job: NodeId) -> bool {
        (self.node(job).name).is_some_and(|name| self.changes.split.contains(&name))
    }

    /// Adds a loop that waits for one release.
    pub fn add_loop(&mut self, forker: Option<NodeId>, elements: Elements) -> NodeId {
        let plain = Node::default();
        self.added.push(Node {
            priority: forker.map_or(plain.priority, |forker| self.node(forker).priority),
            elements: Some(elements),
            forker,
            ..plain
        });
        self.progress.push(Progress {
            unmet: 1,
            ..Progress::default()
        });
        self.progress.len() - 1
    }

    /// Returns whether it has become ready.
    pub fn release(&mut self, job: NodeId) -> bool {
        self.progress[job].unmet -= 1;
        if self.progress[job].unmet > 0 {
            return false;
        }
        let node = self.node(job);
        self.progress[job].items = match &node.elements {
            Some(elements) => {
                let batches = elements.batches(self.seats, self.factor(job));
                batches.into_iter().rev().map(Item::Batch).collect()
            }
            None => node
                .strands
                .iter()
                .rev()
                .map(|&id| Item::Strand(id))
                .collect(),
        };
        true
    }

    pub fn items_left(&self, job: NodeId) -> usize {
        self.progress[job].items.len()
    }

    pub fn has_item(&self, job: NodeId) -> bool {
        self.items_left(job) > 0
    }

    pub fn is_done(&self, job: NodeId) -> bool {
        self.progress[job].is_done
    }

    pub fn claim(&mut self, job: NodeId) -> Item {
        self.progress[job].running += 1;
        self.progress[job].items.pop().expect("it has an item")
    }

    /// Returns whether that was its last.
    pub fn end_item(&mut self, job: NodeId) -> bool {
        self.progress[job].running -= 1;
        self.progress[job].running == 0 && !self.has_item(job)
    }

    /// Returns its successors.
    pub fn finish(&mut self, job: NodeId) -> Vec<NodeId> {
        self.progress[job].is_done = true;
        std::mem::take(&mut self.progress[job].successors)
    }

    pub fn note_need(&mut self, job: Option<NodeId>, needed: NodeId) {
        let Some(job) = job else { return };
        let mut needs = std::mem::take(&mut self.progress[job].needs);
        needs.retain(|&other| !self.is_done(other) && other != needed);
        needs.push(needed);
        self.progress[job].needs = needs;
    }

    /// A ready job that `target` needs, and that `may_run` allows (W2).
    pub fn find_needed(
        &mut self,
        target: NodeId,
        may_run: impl Fn(&Node) -> bool,
    ) -> Option<NodeId> {
        self.searches += 1;
        // Each is a job, and how many of its prerequisites have been tried.
        let mut path = vec![(target, None)];
        while let Some((job, tried)) = path.pop() {
            let after = self
                .program
                .nodes
                .get(job)
                .map_or(&[][..], |node| &node.after);
            if tried.is_none() {
                if self.is_done(job) || self.progress[job].searched == self.searches {
                    continue;
                }
                if self.has_item(job) && may_run(self.node(job)) {
                    return Some(job);
                }
                let rest = after[self.progress[job].passed..].iter();
                self.progress[job].passed += rest.take_while(|&&job| self.is_done(job)).count();
                self.progress[job].searched = self.searches;
            }
            let (progress, tried) = (&self.progress[job], tried.unwrap_or(0));
            let after = &after[progress.passed..];
            let next = (after.get(tried)).or_else(|| progress.needs.get(tried - after.len()));
            if let Some(&next) = next {
                path.extend([(job, Some(tried + 1)), (next, None)]);
            }
        }
        None
    }
}
