//! Where slots come from: those counted against `capacity`, and spares beyond it (J2).

use std::cell::Cell;

use framewise_trace::format::JobId;

use super::body::Storage;
use super::key::{Entry, FIRST_SLOTLESS, Key};
use super::overflow::Overflow;
use super::slot::Slot;
use super::state::{Flags, Phase, State};
use crate::lockfree::FreeStack;

/// Free counted slots move between threads this many at a time, listed in the storage of one of them.
const BUNDLE: usize = 24;
/// Below this capacity no thread keeps free slots to itself, so the limit is exact.
const SMALLEST_CACHED: usize = 1024;
/// Slots for links, signals and forks that exist from the start, so that those do not allocate.
const INITIAL_SPARES: usize = if cfg!(loom) { 1 } else { 512 };
/// How many slots ahead of its next job a thread fetches.
const PREFETCH_DISTANCE: usize = 4;

struct Bundle {
    length: u32,
    others: [u32; BUNDLE - 1],
}

/// A slot that its holder has to itself.
#[must_use]
pub(crate) struct FreeSlot(u32);

impl FreeSlot {
    #[inline]
    pub(crate) fn index(&self) -> u32 {
        self.0
    }
}

/// The free counted slots that one thread keeps at hand.
pub(crate) struct SlotCache {
    length: Cell<usize>,
    indices: [Cell<u32>; 2 * BUNDLE],
}

impl SlotCache {
    pub(crate) fn new() -> Self {
        Self {
            length: Cell::new(0),
            indices: std::array::from_fn(|_| Cell::new(0)),
        }
    }

    #[inline]
    fn push(&self, index: u32) {
        self.indices[self.length.get()].set(index);
        self.length.set(self.length.get() + 1);
    }

    #[inline]
    fn pop(&self) -> Option<u32> {
        let top = self.length.get().checked_sub(1)?;
        self.length.set(top);
        Some(self.indices[top].get())
    }
}

pub(crate) struct SlotStore {
    /// The counted slots, and then the first spares. The indices of `overflow` follow on.
    slots: Box<[Slot]>,
    counted: FreeStack,
    spares: FreeStack,
    overflow: Overflow,
    cache_limit: usize,
}

impl SlotStore {
    /// There are extra slots for what `threads` caches can hide, so `capacity` always fits.
    pub(crate) fn new(capacity: usize, threads: usize) -> Self {
        let cache_limit = if capacity < SMALLEST_CACHED {
            1
        } else {
            2 * BUNDLE
        };
        let counted = capacity + threads * (cache_limit - 1);
        let store = Self {
            slots: crate::os::backed_defaults(counted + INITIAL_SPARES),
            counted: FreeStack::default(),
            spares: FreeStack::default(),
            overflow: Overflow::new(),
            cache_limit,
        };
        let cache = SlotCache::new();
        for index in (0..counted as u32).rev() {
            store.add_counted(store.get(index), index, 1, &cache);
        }
        store.flush(&cache);
        for index in (counted as u32..store.first_overflow()).rev() {
            store
                .spares
                .push(index, store.get(index).prerequisites.spare_link());
        }
        store
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> &Slot {
        match self.slots.get(index as usize) {
            Some(slot) => slot,
            None => self.overflow.get(index - self.first_overflow()),
        }
    }

    #[inline]
    fn first_overflow(&self) -> u32 {
        self.slots.len() as u32
    }

    #[inline]
    pub(crate) fn has_finished(&self, key: Key) -> bool {
        self.get(key.index()).successors.has_finished(key)
    }

    #[inline]
    pub(crate) fn state_of(&self, key: Key) -> Option<State> {
        self.get(key.index()).state_of(key)
    }

    /// The edges of `key`'s job that may not have been released. None, unless it is waiting.
    pub(crate) fn prerequisites(&self, key: Key) -> impl Iterator<Item = Key> + use<> {
        let slot = self.get(key.index());
        let waiting = slot
            .state_of(key)
            .is_some_and(|state| state.is(Phase::Waiting));
        let keys = Some(slot.prerequisites.get()).filter(|_| waiting && slot.still_holds(key));
        keys.into_iter()
            .flatten()
            .flatten()
            .filter(|&key| key != Key::FOREIGN)
    }

    /// What `key`'s job still waits for, looking through links.
    pub(crate) fn unfinished_dependencies(&self, key: Key) -> Vec<JobId> {
        let (mut found, mut to_expand) = (Vec::new(), vec![key]);
        while let Some(job) = to_expand.pop() {
            for key in self
                .prerequisites(job)
                .filter(|&key| !self.has_finished(key))
            {
                match self.get(key.index()).site() {
                    Some(_) => found.push(key.id()),
                    None => to_expand.push(key),
                }
            }
        }
        found
    }

    /// Whether claiming `entry` could still succeed.
    pub(crate) fn is_live(&self, entry: Entry) -> bool {
        let state = self.get(entry.index()).state();
        entry.matches(state) && state.is(Phase::Ready)
    }

    /// Whether threads keep free slots at hand, so that the capacity is a floor and not exact.
    pub(crate) fn is_cached(&self) -> bool {
        self.cache_limit > 1
    }

    /// Every slot that was ever used is below this.
    pub(crate) fn high_water(&self) -> u32 {
        self.first_overflow() + self.overflow.high_water()
    }

    /// For each frame that begins. In time it gives back the memory of a burst.
    pub(crate) fn count_frame(&self) {
        self.overflow.count_frame();
    }

    /// The jobs in flight, as of no one moment.
    pub(crate) fn in_flight(&self) -> impl Iterator<Item = (Key, State)> {
        let first = self.first_overflow();
        let overflowed = self.overflow.in_use().flatten().map(move |at| first + at);
        (0..first).chain(overflowed).filter_map(|index| {
            let state = self.get(index).state();
            (!state.is(Phase::Free)).then(|| (Key::new(index, state.generation()), state))
        })
    }

    #[inline(always)]
    pub(crate) fn take_counted(&self, cache: &SlotCache) -> Option<FreeSlot> {
        let index = cache.pop().or_else(|| self.refill(cache))?;
        if let Some(ahead) = cache.length.get().checked_sub(PREFETCH_DISTANCE) {
            self.get(cache.indices[ahead].get()).prefetch();
        }
        Some(FreeSlot(index))
    }

    fn refill(&self, cache: &SlotCache) -> Option<u32> {
        let index = self
            .counted
            .pop(|index| self.get(index).prerequisites.spare_link())?;
        // SAFETY: popping made the slot ours (rule 1), and `spill` left a bundle in it.
        let bundle: Bundle = self
            .get(index)
            .storage
            .with_mut(|at| unsafe { Storage::take(at) });
        let others = &bundle.others[..bundle.length as usize];
        others.iter().rev().for_each(|&other| cache.push(other));
        others
            .iter()
            .take(PREFETCH_DISTANCE)
            .for_each(|&other| self.get(other).prefetch());
        Some(index)
    }

    /// A slot that does not count against the capacity.
    pub(crate) fn take_spare(&self) -> FreeSlot {
        let reused = self
            .spares
            .pop(|index| self.get(index).prerequisites.spare_link());
        FreeSlot(reused.unwrap_or_else(|| {
            let index = self.first_overflow() + self.overflow.take();
            if index >= FIRST_SLOTLESS {
                // Unwinding could leave declared data unguarded, so this ends as out of memory does.
                eprintln!("framewise: more than 15 million jobs are in flight at once");
                std::process::abort();
            }
            index
        }))
    }

    /// Recycles the slot of a job that has finished and whose closure is gone.
    #[inline(always)]
    pub(crate) fn recycle(&self, slot: &Slot, key: Key, is_counted: bool, cache: &SlotCache) {
        let (index, generation) = (key.index(), key.generation() + 1);
        if generation == u32::MAX {
            self.retire(index, is_counted, cache);
        } else if is_counted {
            self.add_counted(slot, index, generation, cache);
        } else {
            slot.free(generation, false);
            match index.checked_sub(self.first_overflow()) {
                None => self.spares.push(index, slot.prerequisites.spare_link()),
                Some(at) => self.overflow.give_back(at, slot, key.generation()),
            }
        }
    }

    /// A slot is never used again once its generation is spent, so no stale handle can match it.
    #[cold]
    fn retire(&self, index: u32, is_counted: bool, cache: &SlotCache) {
        self.get(index).free(u32::MAX, false);
        if is_counted {
            let FreeSlot(fresh) = self.take_spare();
            let slot = self.get(fresh);
            self.add_counted(slot, fresh, slot.state().generation(), cache);
        }
    }

    #[inline(always)]
    fn add_counted(&self, slot: &Slot, index: u32, generation: u32, cache: &SlotCache) {
        slot.free(generation, true);
        cache.push(index);
        if cache.length.get() >= self.cache_limit {
            self.spill(cache);
        }
    }

    /// Moves one bundle from `cache` to the shared stack.
    fn spill(&self, cache: &SlotCache) {
        let Some(index) = cache.pop() else { return };
        let mut bundle = Bundle {
            length: 0,
            others: [0; BUNDLE - 1],
        };
        for (place, other) in bundle
            .others
            .iter_mut()
            .zip(std::iter::from_fn(|| cache.pop()))
        {
            *place = other;
            bundle.length += 1;
        }
        let slot = self.get(index);
        // SAFETY: a slot in this thread's cache is this thread's (rule 1).
        slot.storage
            .with_mut(|at| unsafe { Storage::put(at, bundle) });
        self.counted.push(index, slot.prerequisites.spare_link());
    }

    /// Empties the cache of a thread that will not schedule or finish jobs for a while.
    pub(crate) fn flush(&self, cache: &SlotCache) {
        while cache.length.get() > 0 {
            self.spill(cache);
        }
    }
}

impl Drop for SlotStore {
    /// Drops the closures of jobs that never ran, such as those behind a forgotten signal.
    fn drop(&mut self) {
        for (key, state) in self.in_flight() {
            if !state.has(Flags::BODILESS) && !state.is(Phase::Running) {
                // SAFETY: nobody else can reach the store, and the job still has its closure. It
                // borrows nothing: a scope or a loop holds the scheduler until its jobs are gone.
                unsafe { self.get(key.index()).drop_body() };
            }
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_slot_whose_generation_is_spent_is_replaced() {
        let (store, cache) = (SlotStore::new(1, 0), SlotCache::new());
        let spent = store.take_counted(&cache).unwrap().index();
        let last = Key::new(spent, u32::MAX - 1);
        let _ = store.get(spent).successors.close(last);
        store.recycle(store.get(spent), last, true, &cache);

        let fresh = store
            .take_counted(&cache)
            .expect("the store keeps its capacity")
            .index();
        assert_ne!(fresh, spent);
        assert!(store.get(fresh).state().has(Flags::COUNTED));
        assert!(store.take_counted(&cache).is_none());
        assert_ne!(store.take_spare().index(), spent);
        assert!(store.has_finished(last) && store.has_finished(Key::new(spent, 1)));
    }
}
