//! The order in which ready nodes start: the one with the longest chain behind it first.
//!
//! A node's chain is its own time and the longest chain among its successors. That is more than any
//! of theirs, so the order also has every node before those that follow it.

use std::cmp::Reverse;

use super::{Node, Plan, ReadySet};
use crate::sync::atomic::Ordering::Relaxed;

/// The nodes' times are looked at after the first runs, and then after one in this many.
const LOOK_EVERY: u64 = 8;
/// In nanoseconds: a change in a node's time that is not worth a new order.
const NEGLIGIBLE: u32 = 500;
/// In nanoseconds: the mean time of a node below which a second seat may cost more than it gains.
const FINE: u64 = 1000;

#[derive(Default)]
pub(super) struct Order {
    /// By place.
    nodes: Vec<u32>,
    /// By node.
    times: Vec<Times>,
    runs: u64,
    is_fine: bool,
}

#[derive(Clone, Copy, Default)]
struct Times {
    /// At the last look.
    seen: Option<u32>,
    /// The time that the order was made with.
    assumed: u32,
    chain: u64,
}

impl Order {
    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        self.nodes.iter().copied()
    }
}

impl Plan {
    /// Takes the next node, for a thread that has the right to one.
    #[inline(always)]
    pub(crate) fn take(&self, ready: &ReadySet) -> u32 {
        self.order.nodes[ready.take() as usize]
    }

    #[inline(always)]
    pub(crate) fn place_of(&self, node: &Node) -> u32 {
        node.place
    }

    /// Whether its nodes have been so short that sharing them may be a loss.
    #[inline]
    pub(crate) fn is_fine(&self) -> bool {
        self.order.is_fine
    }

    /// For the next run. An unoptimised node is never short enough.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn assume_fine(&mut self) {
        self.order.is_fine = true;
    }

    /// Orders the nodes as if all took the same time. On a cycle it returns its nodes.
    pub(super) fn find_first_order(&mut self) -> Result<(), Vec<u32>> {
        let mut unmet: Vec<_> = self.nodes.iter().map(|node| node.before.len()).collect();
        let mut order = self.roots.to_vec();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            for &next in self.successors(&self.nodes[node as usize]) {
                unmet[next as usize] -= 1;
                order.extend((unmet[next as usize] == 0).then_some(next));
            }
            done += 1;
        }
        if let Some(stuck) = unmet.iter().position(|&edges| edges > 0) {
            return Err(self.cycle_behind(stuck as u32, &unmet));
        }
        self.order.times = vec![Times::default(); order.len()];
        self.order.nodes = order;
        self.sort();
        Ok(())
    }

    /// Each node that is stuck has a predecessor that is, so walking back must come round.
    fn cycle_behind(&self, mut node: u32, unmet: &[usize]) -> Vec<u32> {
        let (mut path, mut met_at) = (Vec::new(), vec![None; unmet.len()]);
        let start = loop {
            if let Some(at) = met_at[node as usize].replace(path.len()) {
                break at;
            }
            path.push(node);
            let mut before = self.predecessors(&self.nodes[node as usize]).iter();
            node = *(before.find(|&&before| unmet[before as usize] > 0)).expect("it is stuck");
        };
        let mut cycle = path.split_off(start);
        cycle[1..].reverse();
        cycle
    }

    /// For the end of each run. It allocates nothing.
    pub(crate) fn learn_times(&mut self) {
        let order = &mut self.order;
        order.runs += 1;
        // Loom must see the same steps each time, whatever the clock says.
        if cfg!(loom) || (order.runs > 2 && !order.runs.is_multiple_of(LOOK_EVERY)) {
            return;
        }
        let (mut total, mut has_changed) = (0, false);
        for (times, progress) in order.times.iter_mut().zip(&self.progress) {
            // Relaxed: the run is over. The lesser of two looks leaves out a node's one bad frame.
            let last = progress.took.load(Relaxed);
            let time = times.seen.replace(last).map_or(last, |seen| seen.min(last));
            total += u64::from(time);
            if time.abs_diff(times.assumed) > NEGLIGIBLE.max(times.assumed / 4) {
                (times.assumed, has_changed) = (time, true);
            }
        }
        order.is_fine = total < FINE * self.nodes.len() as u64;
        if has_changed {
            self.sort();
        }
    }

    fn sort(&mut self) {
        let mut order = std::mem::take(&mut self.order);
        for &node in order.nodes.iter().rev() {
            let after = self.successors(&self.nodes[node as usize]).iter();
            let rest = after.map(|&next| order.times[next as usize].chain).max();
            let times = &mut order.times[node as usize];
            times.chain = u64::from(times.assumed.max(1)) + rest.unwrap_or(0);
        }
        (order.nodes)
            .sort_unstable_by_key(|&node| (Reverse(order.times[node as usize].chain), node));
        for (place, node) in order.iter().enumerate() {
            self.nodes[node as usize].place = place as u32;
        }
        self.order = order;
    }
}
