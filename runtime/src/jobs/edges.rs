//! The edges between jobs, in both directions.
//!
//! An edge lives in the slot of the job that waits. It names the job waited for, and is also a
//! node in that job's list of successors. The waiting job cannot finish before each of its edges
//! has been released, so a node never outlives its slot.

use super::key::Key;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicU32, AtomicU64};

/// The edges that one slot has room for. A job with more waits for links that gather the rest.
pub(crate) const EDGES: usize = 4;

/// One edge of one slot.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) slot: u32,
    pub(crate) position: usize,
}

impl Edge {
    #[inline]
    fn to_bits(self) -> u32 {
        self.slot * EDGES as u32 + self.position as u32 + 1
    }

    #[inline]
    fn from_bits(bits: u32) -> Option<Edge> {
        let bits = bits.checked_sub(1)?;
        Some(Edge {
            slot: bits / EDGES as u32,
            position: bits as usize % EDGES,
        })
    }
}

/// The backward edges of a slot. Relaxed throughout: the slot's state publishes the keys, and the
/// exchange in [`Successors::add`] publishes the links.
#[derive(Default)]
pub(crate) struct Prerequisites {
    keys: [AtomicU64; EDGES],
    next: [AtomicU32; EDGES],
}

impl Prerequisites {
    #[inline]
    pub(crate) fn set(&self, keys: &[Option<Key>; EDGES]) {
        for (cell, &key) in self.keys.iter().zip(keys) {
            cell.store(Key::to_bits(key), Relaxed);
        }
    }

    /// Meaningful only for a job that is waiting or poisoned.
    #[inline]
    pub(crate) fn get(&self) -> [Option<Key>; EDGES] {
        std::array::from_fn(|position| Key::from_bits(self.keys[position].load(Relaxed)))
    }

    /// The edge after this slot's edge at `position`, in the list that holds it.
    #[inline]
    pub(crate) fn next(&self, position: usize) -> Option<Edge> {
        Edge::from_bits(self.next[position].load(Relaxed))
    }

    /// A word for chaining slots whose edges have all been released.
    #[inline]
    pub(crate) fn spare_link(&self) -> &AtomicU32 {
        &self.next[0]
    }
}

const AWAITED: u64 = 1 << 31;
const HAS_WAKERS: u64 = 1 << 30;
const HEAD_MASK: u64 = HAS_WAKERS - 1;

/// A generation, whether sleepers and futures await its end, and the head of its list of successors.
///
/// Moving to the next generation is the moment at which a job has finished. Because the list is in
/// the same word, an edge is either added before that and released by the finisher, or refused.
pub(crate) struct Successors(AtomicU64);

/// What a finished job leaves for its finisher to do.
#[must_use]
pub(crate) struct Closed {
    pub(crate) first: Option<Edge>,
    awaiters: u64,
}

impl Closed {
    /// Whether a sleeper or a future awaits it.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.awaiters != 0
    }

    pub(crate) fn has_wakers(&self) -> bool {
        self.awaiters & HAS_WAKERS != 0
    }
}

impl Successors {
    pub(super) fn new(generation: u32) -> Self {
        Self(AtomicU64::new(u64::from(generation) << 32))
    }

    /// For a slot with no job.
    pub(super) fn restart(&self, generation: u32) {
        // Release: as in `close`, a stale reader may take this for the end of its job.
        self.0.store(u64::from(generation) << 32, Release);
    }

    #[inline]
    pub(crate) fn has_finished(&self, key: Key) -> bool {
        // Acquire: pairs with `close`, so that the job's work is visible.
        (self.0.load(Acquire) >> 32) as u32 != key.generation()
    }

    #[inline]
    fn change(&self, key: Key, mut change: impl FnMut(u64) -> u64) -> bool {
        // SeqCst: success publishes the edge or the watcher to `close`, and is the write of the
        // caller's handshake. Acquire: failure sees the job's work.
        let unfinished = |word: u64| (word >> 32) as u32 == key.generation();
        self.0
            .fetch_update(SeqCst, Acquire, |word| {
                unfinished(word).then(|| change(word))
            })
            .is_ok()
    }

    /// Adds `edge`, which lives in `owner`. Returns false if `key`'s job has finished.
    #[inline]
    #[must_use]
    pub(crate) fn add(&self, key: Key, edge: Edge, owner: &Prerequisites) -> bool {
        self.change(key, |word| {
            owner.next[edge.position].store((word & HEAD_MASK) as u32, Relaxed);
            word & !HEAD_MASK | u64::from(edge.to_bits())
        })
    }

    /// Asks the finisher of `key`'s job to rouse its end watchers.
    pub(crate) fn set_awaited(&self, key: Key) {
        self.change(key, |word| word | AWAITED);
    }

    /// Asks the finisher of `key`'s job to wake the futures that await it. Returns false if the job
    /// has finished.
    #[cfg(feature = "futures")]
    #[must_use]
    pub(crate) fn set_has_wakers(&self, key: Key) -> bool {
        self.change(key, |word| word | HAS_WAKERS)
    }

    /// Finishes `key`'s job.
    #[inline]
    pub(crate) fn close(&self, key: Key) -> Closed {
        // AcqRel: releases the job's work, and acquires the edges and watchers that were added.
        let word = self.0.swap(u64::from(key.generation() + 1) << 32, AcqRel);
        Closed {
            first: Edge::from_bits((word & HEAD_MASK) as u32),
            awaiters: word & (AWAITED | HAS_WAKERS),
        }
    }
}
