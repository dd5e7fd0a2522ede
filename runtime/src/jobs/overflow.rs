//! The slots beyond those that a scheduler starts with, and giving their memory back (J2).
//!
//! A stale key may look at its slot for ever, so a slot's address must stay valid. But a slot of
//! zeros says all that such a reader needs: that it is free, and that its job is over and may have
//! failed. So the pages of an unused chunk go back to the OS, and only its newest generation is kept.

use std::ops::Range;
use std::sync::OnceLock;
// Not loom's: a slot that has been used passes from thread to thread only through `free`.
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::slot::Slot;
use crate::lockfree::{FreeStack, Table};
use crate::os;

/// The slots in a chunk: half a megabyte.
const CHUNK: u32 = if cfg!(loom) { 4 } else { 2048 };
/// A chunk is given back once this many frames have had no use for it.
const UNUSED_FRAMES: u32 = 60;
/// So that no frame pays much for it.
const MOST_RELEASED_IN_A_FRAME: usize = 4;

#[derive(Default)]
struct Chunk {
    slots: OnceLock<Box<[Slot]>>,
    /// The slots in use, counted before each is picked. The chunk is full while it is given back.
    taken: AtomicU32,
    free: FreeStack,
    /// The slots from here up have not been used since the chunk was made or given back. This and
    /// the rest are Relaxed: `taken` orders them with giving the chunk back.
    fresh: AtomicU32,
    /// The newest generation that has finished in any of its slots.
    last_finished: AtomicU32,
    unused_frames: AtomicU32,
}

impl Chunk {
    fn slots(&self) -> &[Slot] {
        (self.slots).get_or_init(|| (0..CHUNK).map(|_| Slot::default()).collect())
    }

    fn try_reserve(&self) -> bool {
        // Acquire: pairs with `give_back` and `release`.
        (self.taken)
            .fetch_update(Acquire, Relaxed, |taken| (taken < CHUNK).then(|| taken + 1))
            .is_ok()
    }

    /// Returns whether it gave the memory back, which it does only if no slot is in use.
    fn release(&self) -> bool {
        // Acquire: the last users of its slots are done with them.
        if self
            .taken
            .compare_exchange(0, CHUNK, Acquire, Relaxed)
            .is_err()
        {
            return false;
        }
        // Another thread's frame may have got here first.
        let was_resident = self.fresh.swap(0, Relaxed) > 0;
        self.free.clear();
        // SAFETY: a slot is all atomics and a cell. None holds a job, a stale reader is served by
        // the old values and by zeros alike, and `revive` sets what a new job relies on.
        unsafe { os::discard_pages(self.slots()) };
        // Release: the next to reserve a slot writes to it only after that.
        self.taken.store(0, Release);
        was_resident
    }
}

/// Its counts are Relaxed: they only say where to look.
pub(super) struct Overflow {
    chunks: Table<Chunk>,
    /// Every chunk that was ever used is below this.
    made: AtomicU32,
    /// The chunks below this are probably full. Low ones go first, so that high ones can empty.
    first_with_room: AtomicU32,
    /// The chunks that hold memory.
    resident: AtomicU32,
}

impl Overflow {
    pub(super) fn new() -> Self {
        Self {
            chunks: Table::new(0),
            made: AtomicU32::new(0),
            first_with_room: AtomicU32::new(0),
            resident: AtomicU32::new(0),
        }
    }

    #[cold]
    pub(super) fn get(&self, index: u32) -> &Slot {
        &self.chunks.get(index / CHUNK).slots()[(index % CHUNK) as usize]
    }

    /// Every slot that was ever used is below this.
    pub(super) fn high_water(&self) -> u32 {
        self.made.load(Relaxed) * CHUNK
    }

    /// The stretches of slots that may hold a job.
    pub(super) fn in_use(&self) -> impl Iterator<Item = Range<u32>> {
        (0..self.made.load(Relaxed)).filter_map(|at| {
            let (chunk, first) = (self.chunks.get(at), at * CHUNK);
            (chunk.taken.load(Relaxed) > 0).then(|| first..first + chunk.fresh.load(Relaxed))
        })
    }

    pub(super) fn take(&self) -> u32 {
        let first = self.first_with_room.load(Relaxed);
        let mut at = first;
        while !self.chunks.get(at).try_reserve() {
            at += 1;
        }
        if at != first {
            let _ = (self.first_with_room).compare_exchange(first, at, Relaxed, Relaxed);
        }
        let chunk = self.chunks.get(at);
        let slots = chunk.slots();
        chunk.unused_frames.store(0, Relaxed);
        // The reservation means that there is a slot, though another taker may beat us to each.
        loop {
            if let Some(used) =
                (chunk.free).pop(|place| slots[place as usize].prerequisites.spare_link())
            {
                return at * CHUNK + used;
            }
            let next = |fresh| (fresh < CHUNK).then(|| fresh + 1);
            if let Ok(fresh) = chunk.fresh.fetch_update(Relaxed, Relaxed, next) {
                self.made.fetch_max(at + 1, Relaxed);
                self.resident.fetch_add(u32::from(fresh == 0), Relaxed);
                slots[fresh as usize].revive(chunk.last_finished.load(Relaxed));
                return at * CHUNK + fresh;
            }
        }
    }

    /// Takes back the free `slot` at `index`, whose last job had the generation `finished`.
    #[cold]
    pub(super) fn give_back(&self, index: u32, slot: &Slot, finished: u32) {
        let (at, chunk) = (index / CHUNK, self.chunks.get(index / CHUNK));
        if chunk.last_finished.load(Relaxed) < finished {
            chunk.last_finished.fetch_max(finished, Relaxed);
        }
        (chunk.free).push(index % CHUNK, slot.prerequisites.spare_link());
        // Release: pairs with `try_reserve` and `release`.
        chunk.taken.fetch_sub(1, Release);
        if at < self.first_with_room.load(Relaxed) {
            self.first_with_room.fetch_min(at, Relaxed);
        }
    }

    /// Counts a frame, and gives back some of the chunks that have gone unused for long.
    pub(super) fn count_frame(&self) {
        let resident = self.resident.load(Relaxed) as usize;
        let is_due = |chunk: &&Chunk| {
            chunk.taken.load(Relaxed) == 0
                && chunk.unused_frames.fetch_add(1, Relaxed) >= UNUSED_FRAMES
        };
        let chunks = (0..self.made.load(Relaxed)).map(|at| self.chunks.get(at));
        let chunks = chunks
            .filter(|chunk| chunk.fresh.load(Relaxed) > 0)
            .take(resident);
        for chunk in chunks.filter(is_due).take(MOST_RELEASED_IN_A_FRAME) {
            self.resident.fetch_sub(u32::from(chunk.release()), Relaxed);
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::jobs::key::Key;

    /// Finishes the job in slot `index` as the store would, and returns its key.
    fn finish(overflow: &Overflow, index: u32) -> Key {
        let slot = overflow.get(index);
        let key = Key::new(index, slot.state().generation());
        assert!(!slot.successors.has_finished(key) && !slot.may_have_failed(key));
        if index.is_multiple_of(7) {
            slot.set_failed(key);
        }
        let _ = slot.successors.close(key);
        slot.free(key.generation() + 1, false);
        overflow.give_back(index, slot, key.generation());
        key
    }

    #[test]
    fn unused_chunks_are_given_back_and_their_old_keys_stay_finished() {
        let overflow = Overflow::new();
        let burst = || (0..10 * CHUNK).map(|_| overflow.take()).collect::<Vec<_>>();
        let mut taken = burst();
        let survivor = taken.pop().unwrap();
        let old: Vec<_> = taken.iter().map(|&at| finish(&overflow, at)).collect();
        let assert_still_finished = || {
            for &key in &old {
                let slot = overflow.get(key.index());
                assert!(slot.successors.has_finished(key) && slot.state_of(key).is_none());
                assert!(slot.may_have_failed(key) || !key.index().is_multiple_of(7));
            }
        };
        assert!(overflow.in_use().eq(Some(9 * CHUNK..10 * CHUNK)));

        let mut resident_after = |frames| {
            for _ in 0..frames {
                finish(&overflow, overflow.take());
                overflow.count_frame();
            }
            overflow.resident.load(Relaxed)
        };
        assert_eq!([UNUSED_FRAMES, 1, 100].map(&mut resident_after), [10, 6, 2]);
        assert_still_finished();

        let mut again = burst();
        assert_still_finished();
        again.iter().for_each(|&at| _ = finish(&overflow, at));
        again.push(survivor);
        again.sort_unstable();
        assert!(again.into_iter().eq(0..=10 * CHUNK));
    }

    #[test]
    fn no_slot_is_taken_twice_or_given_back_in_use_while_frames_pass() {
        let overflow = Overflow::new();
        std::thread::scope(|threads| {
            for _ in 0..3 {
                threads.spawn(|| {
                    for _ in 0..20 {
                        let taken: Vec<_> = (0..CHUNK).map(|_| overflow.take()).collect();
                        taken.into_iter().for_each(|at| _ = finish(&overflow, at));
                        (0..2 * UNUSED_FRAMES).for_each(|_| overflow.count_frame());
                    }
                });
            }
        });
        (0..2 * UNUSED_FRAMES).for_each(|_| overflow.count_frame());
        assert_eq!(
            (overflow.resident.load(Relaxed), overflow.in_use().count()),
            (0, 0)
        );
    }
}
