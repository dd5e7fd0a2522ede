//! The names by which the scheduler refers to a job.

use std::num::NonZeroU64;

use framewise_trace::format::{JobId, ScopeId};

use super::state::State;
use crate::lockfree::VALUE_BITS;

const INDEX_BITS: u32 = 24;
const INDEX_MASK: u64 = (1 << INDEX_BITS) - 1;

/// Indices from here up name no slot. They give trace ids to loops that ran without one.
pub(crate) const FIRST_SLOTLESS: u32 = 0xF0_0000;

/// Trace ids from here up are no key's. They are for the nodes of reusable graphs.
pub(crate) const FIRST_KEYLESS_ID: NonZeroU64 = NonZeroU64::new(1 << (INDEX_BITS + 32)).unwrap();

/// One use of one slot: its index and its generation. No key is ever used twice, because a slot
/// is retired before its generation would wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(NonZeroU64);

impl Key {
    /// Stands for a dependency on another scheduler's handle.
    pub(crate) const FOREIGN: Key = Key::new(INDEX_MASK as u32, 1);

    #[inline]
    pub(crate) const fn new(index: u32, generation: u32) -> Self {
        let bits = (generation as u64) << INDEX_BITS | index as u64;
        Self(NonZeroU64::new(bits).expect("generations count from 1"))
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        (self.0.get() & INDEX_MASK) as u32
    }

    #[inline]
    pub(crate) fn generation(self) -> u32 {
        (self.0.get() >> INDEX_BITS) as u32
    }

    #[inline]
    pub(crate) fn id(self) -> JobId {
        JobId(self.0)
    }

    /// For the key of a scope.
    #[inline]
    pub(crate) fn scope_id(self) -> ScopeId {
        ScopeId(self.0)
    }

    #[inline]
    pub(crate) fn entry(self) -> Entry {
        Entry(self.0.get() & ((1 << VALUE_BITS) - 1))
    }

    /// The entry for a job in `state`. Each poll of a future has its own, so that those of earlier
    /// polls go stale as any other does.
    pub(crate) fn entry_in(self, state: State) -> Entry {
        let moved_on = self.0.get() + (u64::from(state.repeats()) << INDEX_BITS);
        Entry(moved_on & ((1 << VALUE_BITS) - 1))
    }

    #[inline]
    pub(crate) fn to_bits(key: Option<Key>) -> u64 {
        key.map_or(0, |key| key.0.get())
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Option<Key> {
        NonZeroU64::new(bits).map(Key)
    }
}

/// What a queue holds: a key with a shortened generation. It is only an invitation to claim the
/// slot, and goes stale when a waiter claims the job directly. If a stale one matches a later job
/// by chance, that job runs and its own entry goes stale, which does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry(pub(crate) u64);

impl Entry {
    #[inline]
    pub(crate) fn index(self) -> u32 {
        (self.0 & INDEX_MASK) as u32
    }

    #[inline]
    pub(crate) fn short_generation(self) -> u16 {
        (self.0 >> INDEX_BITS) as u16
    }

    #[inline]
    pub(crate) fn matches(self, state: State) -> bool {
        self.short_generation() == (state.generation() as u16).wrapping_add(state.repeats())
    }
}
