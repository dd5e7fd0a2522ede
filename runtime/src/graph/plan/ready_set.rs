//! The ready nodes of one priority, and the invitations that bring seats to them.
//!
//! A node is first put in the set and then counted. Whoever takes one off the count, or keeps back
//! one that it has put in, has the right to a node and takes the best that it finds. So there are
//! never more such rights than nodes.
//!
//! One word holds that count and the number of invitations that are queued. Each change to it
//! leaves at least one invitation while any node is counted. So a ready node can always be reached,
//! however long the nodes that are running take.

use std::sync::atomic::AtomicBool;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU32, AtomicU64};

pub(crate) struct ReadySet {
    /// A bit for each place in the order.
    words: Box<[AtomicU64]>,
    busy: CachePadded<Busy>,
    lead: CachePadded<Lead>,
}

/// Relaxed throughout, and hidden from loom: it only decides who holds back.
#[derive(Default)]
struct Lead {
    /// Whether a seat is working through the set, and will stay.
    exists: AtomicBool,
    /// The thread that is yet to take it up, plus one.
    kept_for: std::sync::atomic::AtomicU32,
    /// How many seats in a row have found the pace slow.
    found_slow: std::sync::atomic::AtomicU32,
}

#[derive(Default)]
struct Busy {
    /// The invitations, above the nodes.
    counts: AtomicU64,
    /// No word before this one is likely to have a node. Relaxed: the search goes round.
    first_word: AtomicU32,
    /// About how many nodes have been taken. Relaxed, and hidden from loom: it only gives a pace.
    taken: std::sync::atomic::AtomicU32,
}

/// What a thread does to the counts, in one step.
#[derive(Clone, Copy, Default)]
pub(crate) struct Change {
    /// The nodes that it has put in the set, and does not keep back.
    pub(crate) added: u32,
    /// It has come by an invitation, which is used up.
    pub(crate) arrives: bool,
    /// It wants the right to a node.
    pub(crate) takes: bool,
    /// It stops taking nodes, and wants an invitation to come back by if any are left.
    pub(crate) pauses: bool,
}

/// What has come of a [`Change`].
#[must_use]
#[derive(Default)]
pub(crate) struct Changed {
    pub(crate) has_node: bool,
    /// How many the thread must queue.
    pub(crate) invitations: u32,
}

impl ReadySet {
    pub(super) fn new(nodes: usize) -> Self {
        Self {
            words: (0..nodes.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            busy: CachePadded::default(),
            lead: CachePadded::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn put(&self, place: u32) {
        let word = place / 64;
        // Release: whoever takes the node sees the work of its predecessors.
        self.words[word as usize].fetch_or(1 << (place % 64), Release);
        if word < self.busy.first_word.load(Relaxed) {
            self.busy.first_word.store(word, Relaxed);
        }
    }

    /// Keeps an invitation queued for each counted node, up to `most`, which is not zero.
    #[inline(always)]
    pub(crate) fn change(&self, change: Change, most: u32) -> Changed {
        let mut changed = Changed::default();
        // Acquire and release: the nodes that were counted can be found in the set.
        let _ = self.busy.counts.fetch_update(AcqRel, Acquire, |counts| {
            let nodes = counts as u32 + change.added;
            let queued = (counts >> 32) as u32 - u32::from(change.arrives);
            changed.has_node = change.takes && nodes > 0;
            let nodes = nodes - u32::from(changed.has_node);
            let lacking = nodes.min(most).saturating_sub(queued);
            changed.invitations = lacking.max((change.pauses && nodes > 0).into());
            Some(u64::from(queued + changed.invitations) << 32 | u64::from(nodes))
        });
        changed
    }

    /// Takes the node with the first place, for a thread that has the right to one.
    #[inline(always)]
    pub(super) fn take(&self) -> u32 {
        let busy = &self.busy;
        let first = busy.first_word.load(Relaxed) as usize;
        let mut at = first;
        loop {
            let word = &self.words[at];
            // Acquire: pairs with `put`.
            let without_first = |bits: u64| (bits != 0).then(|| bits & (bits - 1));
            if let Ok(bits) = word.fetch_update(Acquire, Relaxed, without_first) {
                if at != first {
                    busy.first_word.store(at as u32, Relaxed);
                }
                return at as u32 * 64 + bits.trailing_zeros();
            }
            // If a whole round finds none, others have taken those ahead and left one behind.
            at = if at + 1 == self.words.len() {
                0
            } else {
                at + 1
            };
        }
    }

    #[inline(always)]
    pub(crate) fn count_taken(&self) -> u32 {
        let taken = self.taken().wrapping_add(1);
        self.busy.taken.store(taken, Relaxed);
        taken
    }

    /// Relaxed: only for choosing whether to try for one.
    pub(crate) fn has_counted(&self) -> bool {
        self.busy.counts.load(Relaxed) as u32 > 0
    }

    /// It wraps.
    #[inline(always)]
    pub(crate) fn taken(&self) -> u32 {
        self.busy.taken.load(Relaxed)
    }

    pub(crate) fn has_lead(&self) -> bool {
        self.lead.exists.load(Relaxed)
    }

    /// Returns whether the caller has become the lead.
    pub(crate) fn try_lead(&self) -> bool {
        !self.has_lead() && !self.lead.exists.swap(true, Relaxed)
    }

    /// Until `thread` arrives, others treat it as a lead that has stalled.
    pub(crate) fn keep_lead_for(&self, thread: u32) {
        self.lead.kept_for.store(thread + 1, Relaxed);
        self.lead.exists.store(true, Relaxed);
    }

    pub(crate) fn take_kept_lead(&self, thread: u32) -> bool {
        let is_kept = self.lead.kept_for.load(Relaxed) == thread + 1;
        if is_kept {
            self.lead.kept_for.store(0, Relaxed);
        }
        is_kept
    }

    /// Returns how many have found the pace slow since it was last brisk.
    pub(crate) fn note_slow(&self) -> u32 {
        self.lead.found_slow.fetch_add(1, Relaxed)
    }

    pub(crate) fn note_brisk(&self) {
        self.lead.found_slow.store(0, Relaxed);
    }

    pub(crate) fn stop_leading(&self) {
        self.lead.exists.store(false, Relaxed);
    }
}
