//! A seat's turn at the ready nodes of one priority.
//!
//! Choosing and claiming a job costs more than a short node does. So a seat runs one node after
//! another, until the turn is long or something more urgent is ready.
//!
//! Two seats that share very short nodes take the same cache lines from each other, and are slower
//! than one. So in a graph of such nodes the first seat leads, and any other joins in only when it
//! sees the nodes pass slowly. That may be a moment's stall, so it soon stands back to look again,
//! and stays longer each time that it finds them slow. The nodes' order hardly matters, so a seat
//! goes straight on to one that it has made ready.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise_trace::format::{Failure, JobId, MarkKind, Source};

use super::{Added, Run};
use crate::Priority;
use crate::context::{Cx, Work, spin_for};
use crate::graph::{Change, Node, ReadySet, Release};
use crate::jobs::failures::Collected;
use crate::jobs::group::Payload;
use crate::jobs::slot::Slot;
use crate::jobs::state::Tier;
use crate::pool::ready::Hints;
use crate::recorder::{ItemStart, Releaser, Ticks};

/// In microseconds: no node starts this long after its turn began.
const TURN: u64 = 100;
/// Nor after this many, whatever the clock does.
const MOST_IN_A_TURN: u32 = if cfg!(loom) { 2 } else { 4096 };
/// In microseconds: how long a seat watches the pace. Each look costs the lead a cache line.
const WATCH: u64 = 4;
/// How often it does so, before it looks for other work.
const WATCHES: u32 = 5;
/// The nodes in that time that another seat would only slow down: one every 200 ns.
const BRISK: u32 = 20;
/// The nodes that a seat runs when it first joins in, and how often that doubles.
const FIRST_STAY: u32 = 4;
const MOST_DOUBLINGS: u32 = 10;

/// What all the nodes of one turn have in common.
struct Turn<'a> {
    cx: Cx<'a>,
    /// The invitation's.
    work: Work,
    slot: &'a Slot,
}

impl Run<'_> {
    /// The job of an invitation. It is `is_lead` if the lead left it, to come back by.
    pub(super) fn take_turn(&self, cx: Cx<'_>, priority: Priority, is_lead: bool) {
        let ready = &self.plan.ready[priority as usize];
        let is_lead = is_lead || ready.take_kept_lead(cx.local.index);
        let holds_back = !is_lead && self.plan.is_fine();
        if holds_back && stays_brisk(cx, ready) {
            return self.invite(cx, priority, false, false);
        }
        let is_lead = is_lead || ready.try_lead();
        let stay = match holds_back && !is_lead {
            true => FIRST_STAY << ready.note_slow().min(MOST_DOUBLINGS),
            false => u32::MAX,
        };
        let comes_back = self.run_nodes(cx, priority, is_lead, stay);
        if is_lead && !comes_back {
            ready.stop_leading();
        }
    }

    /// After `stay` nodes it goes on only while no other seat takes one. Returns whether it has left
    /// nodes, and an invitation for itself.
    fn run_nodes(&self, cx: Cx<'_>, priority: Priority, is_lead: bool, stay: u32) -> bool {
        let (ready, most) = (&self.plan.ready[priority as usize], self.most(cx));
        let work = cx.work().expect("an invitation is a job");
        let slot = cx.core.slots.get(work.key.expect("and has a slot").index());
        let turn = Turn { cx, work, slot };
        let more_urgent = (Hints::of(priority) - 1) | Hints::CONTINUER;
        let mut now = cx.now();
        let last_start = now + TURN * cx.core.microsecond;
        let mut change = Change {
            arrives: true,
            takes: true,
            ..Change::default()
        };
        // Whether it has kept back a node that it made ready.
        let (mut has_node, mut at_hand) = (false, None);
        let keeps = self.plan.is_fine().then_some(priority);
        for count in 1.. {
            if !has_node || change.added > 0 {
                let changed = ready.change(change, most);
                for left in (0..changed.invitations).rev() {
                    // The last is the newest on this seat's deque, and so the one that it takes.
                    self.invite(cx, priority, is_lead && change.pauses && left == 0, true);
                    now = cx.now();
                }
                if !has_node && !changed.has_node {
                    return change.pauses && changed.invitations > 0;
                }
            }

            let mut added = Added {
                keeps,
                ..Added::default()
            };
            let node = at_hand.unwrap_or_else(|| self.plan.take(ready));
            let taken = ready.count_taken();
            now = self.run_node(&turn, node, now, &mut added);
            let mut own = std::mem::take(&mut added.to_sets[priority as usize]);
            if added.in_all > own {
                self.count(cx, added.to_sets);
                now = cx.now();
            }

            let goes_on = count < MOST_IN_A_TURN
                && (count < stay || ready.taken() == taken)
                && (now < last_start || cfg!(loom))
                && cx.core.pool.hinted(more_urgent) == 0
                && cx.unread_mail() & Hints::FRAME_ITEMS == 0;
            if let Some(node) = added.at_hand.take_if(|_| !goes_on) {
                ready.put(self.plan.place_of(&self.plan.nodes[node as usize]));
                own += 1;
            }
            at_hand = added.at_hand;
            has_node = goes_on && (at_hand.is_some() || own > 0);
            change = Change {
                added: own - u32::from(has_node && at_hand.is_none()),
                arrives: false,
                takes: goes_on && !has_node,
                pauses: !goes_on,
            };
        }
        unreachable!("a turn is limited")
    }

    /// Runs a node as an item that starts `now`, and releases its successors. Returns its end.
    #[inline(always)]
    fn run_node(&self, turn: &Turn<'_>, index: u32, now: Ticks, added: &mut Added) -> Ticks {
        let (cx, id) = (turn.cx, self.ids.of(index));
        let node = &self.plan.nodes[index as usize];
        let progress = &self.plan.progress[index as usize];
        let released = progress.release();
        progress.set_id(id);
        if node.is_off {
            self.record_edges(cx, node, id);
            self.release_successors(cx, node, released, added);
            return now;
        }

        let start = now.max(released.at);
        let (seat, debt) = cx.charge_seat(Tier::Frame);
        let log = cx.local.log.as_deref();
        if let Some(log) = log {
            log.begin_item(
                start,
                #[inline(always)]
                || ItemStart {
                    job: id,
                    site: node.options.site,
                    tag: node.options.tag,
                    priority: turn.work.priority,
                    seat,
                    ready: released.at,
                    source: match released.seat {
                        None => Source::Shared,
                        same if same == seat => Source::Own,
                        Some(other) => Source::Stolen(other),
                    },
                    share: false,
                    debt,
                    batch: false,
                    frame: turn.work.frame,
                    released_by: released.by,
                },
            );
        }
        self.record_edges(cx, node, id);
        // Errors, and the work that the node hands to other libraries, take their name from here.
        turn.slot.rename(node.options.site);
        let work = Work {
            id: Some(id),
            ..turn.work
        };
        let result = cx.enter(work, |_| {
            catch_unwind(AssertUnwindSafe(|| (self.body)(index, 0..0)))
        });
        let end = cx.now();
        if let Some(log) = log {
            log.end_item(end, result.is_err());
        }
        progress.set_time(end.saturating_sub(start));

        let release = Release {
            at: end,
            by: Releaser::dependency(id),
            seat,
        };
        match result {
            Ok(()) => self.release_successors(cx, node, release, added),
            Err(payload) => self.fail(cx, index, node, id, payload),
        }
        end
    }

    /// Leaves the node's successors waiting, and the panic to the scope.
    #[cold]
    fn fail(&self, cx: Cx<'_>, index: u32, node: &Node, id: JobId, payload: Payload) {
        let site = node.options.site.id();
        cx.mark(MarkKind::Failed(id, site, Failure::Panicked));
        self.plan.set_failed(index, true);
        self.scope.group.set_ender(Releaser::dependency(id));
        self.scope.group.keep_panic(Collected::default(), payload);
    }
}

/// Watches the lead for a while. Returns false as soon as it is slow, has stopped or leaves no node.
fn stays_brisk(cx: Cx<'_>, ready: &ReadySet) -> bool {
    (0..WATCHES).all(|_| {
        let taken = ready.taken();
        spin_for(cx.core, WATCH * cx.core.microsecond, || !ready.has_lead());
        let is_brisk = ready.has_lead() && ready.taken().wrapping_sub(taken) >= BRISK;
        if is_brisk {
            ready.note_brisk();
        }
        is_brisk && ready.has_counted()
    })
}
