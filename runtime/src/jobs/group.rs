//! The jobs of one scope.

use std::any::Any;
use std::sync::OnceLock;

use crate::lock::Mutex;
use crossbeam_utils::CachePadded;
use framewise_trace::format::{self, JobId};

use super::failures::Collected;
use super::key::Key;
use super::state::{Flags, Phase};
use super::store::SlotStore;
use super::watchers::Watchers;
use crate::lockfree::Table;
use crate::recorder::Releaser;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

pub(crate) type Payload = Box<dyn Any + Send>;

/// Counts and lists the jobs of a scope. Groups are pooled, so a stale key can still be looked at.
///
/// The thread that opened the scope schedules most of its jobs, and has words of its own that it
/// writes without a locked instruction. Every other thread is a guest.
#[derive(Default)]
pub(crate) struct Group {
    opened: CachePadded<Opened>,
    /// Finishers add to this in bulk, so that no line is written for each job.
    finished: CachePadded<Finished>,
    members: OnceLock<Members>,
    panics: Mutex<Vec<(Collected, Payload)>>,
}

struct Members {
    /// For each 64 slots.
    words: Table<Word>,
    /// The words in use, so that a small scope costs the same however far apart its slots lie.
    /// Relaxed: an entry that is stale or still unwritten only sends a reader to the wrong word,
    /// and its writer rouses the scope's watchers afterwards.
    used: Table<AtomicU32>,
}

#[derive(Default)]
struct Word {
    /// A bit for each slot that may hold one of the scope's jobs: the opener's, then the guests'.
    bits: [AtomicU64; 2],
    /// Whether it is in `used`. Relaxed: it only picks the one thread that puts it there.
    is_used: AtomicBool,
}

#[derive(Default)]
struct Opened {
    generation: AtomicU32,
    scheduled: [AtomicU64; 2],
    /// The length of `Members::used`.
    used: AtomicU32,
    /// Sleepers to rouse when it gets a job.
    work_watchers: Watchers,
}

#[derive(Default)]
struct Finished {
    count: AtomicU64,
    last: AtomicU64,
    /// What the trace gives instead, if the jobs are nameless. It orders nothing, so loom need not see it.
    ender: std::sync::atomic::AtomicU64,
    end_watchers: Watchers,
}

/// Who is scheduling a job in a scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheduling {
    Opener,
    Guest,
}

impl Group {
    /// Starts a new use, by a scheduler with about `slots` slots. Returns its generation.
    pub(crate) fn open(&self, slots: u32) -> u32 {
        self.members.get_or_init(|| Members {
            words: Table::new(slots as usize / 64 + 16),
            used: Table::new(slots as usize / 64 + 16),
        });
        // Relaxed: only the opener writes it. A stale reader checks each member's own slot.
        let generation = self
            .opened
            .generation
            .load(Relaxed)
            .checked_add(1)
            .unwrap_or(1);
        self.opened.generation.store(generation, Relaxed);
        generation
    }

    pub(crate) fn is_open(&self, key: Key) -> bool {
        // Relaxed: see `open`.
        self.opened.generation.load(Relaxed) == key.generation()
    }

    pub(crate) fn work_watchers(&self) -> &Watchers {
        &self.opened.work_watchers
    }

    pub(crate) fn end_watchers(&self) -> &Watchers {
        &self.finished.end_watchers
    }

    #[inline(always)]
    fn members(&self) -> &Members {
        self.members.get().expect("the group was opened")
    }

    #[inline(always)]
    fn word(&self, index: u32) -> &Word {
        self.members().words.get(index)
    }

    fn words(&self) -> impl Iterator<Item = u32> {
        // Acquire: pairs with `use_word`, so that `members` exists if any is used.
        (0..self.opened.used.load(Acquire)).map(|at| self.members().used.get(at).load(Relaxed))
    }

    /// Adds the job in slot `index`, whose state has been published but which cannot run yet.
    #[inline(always)]
    pub(crate) fn list(&self, index: u32, who: Scheduling) {
        let (word, bit) = (index / 64, 1 << (index % 64));
        let bits = &self.word(word).bits[who as usize];
        // Release: whoever sees the bit sees the job in its slot. Acquire, for a guest: see `forget`.
        match who {
            Scheduling::Opener => {
                // Relaxed: only the opener writes this word. With a bit in it, it is in use already.
                let others = bits.load(Relaxed);
                if others == 0 {
                    self.use_word(word);
                }
                bits.store(others | bit, Release);
            }
            Scheduling::Guest => {
                self.use_word(word);
                bits.fetch_or(bit, AcqRel);
            }
        }
    }

    #[inline(never)]
    fn use_word(&self, word: u32) {
        let is_used = &self.word(word).is_used;
        if !is_used.load(Relaxed) && !is_used.swap(true, Relaxed) {
            // Release: pairs with `words`.
            let at = self.opened.used.fetch_add(1, Release);
            self.members().used.get(at).store(word, Relaxed);
        }
    }

    /// Counts a job, before anyone can finish it.
    #[inline]
    pub(crate) fn count_scheduled(&self, who: Scheduling) {
        // Relaxed: the job's publication carries the count to its finisher, and so to `is_done`.
        let count = &self.opened.scheduled[who as usize];
        match who {
            Scheduling::Opener => count.store(count.load(Relaxed) + 1, Relaxed),
            Scheduling::Guest => _ = count.fetch_add(1, Relaxed),
        }
    }

    /// Ends with a `SeqCst` read-modify-write. The scope may be gone when this returns.
    pub(crate) fn count_finished(&self, count: u64, last: Option<Key>) {
        // Relaxed: only the trace reads it.
        self.finished.last.store(Key::to_bits(last), Relaxed);
        // SeqCst: releases the jobs' work to `is_done`, and is the write of a handshake.
        self.finished.count.fetch_add(count, SeqCst);
    }

    /// Whether all its jobs have finished, counting `unreported` that the caller finished.
    #[inline(always)]
    pub(crate) fn is_done(&self, unreported: u64) -> bool {
        // Acquire, and read first: a finished job has counted all that it scheduled.
        let finished = self.finished.count.load(Acquire) + unreported;
        finished
            == self
                .opened
                .scheduled
                .iter()
                .map(|count| count.load(Relaxed))
                .sum::<u64>()
    }

    /// Names the work that has ended the scope, unless more does.
    #[inline]
    pub(crate) fn set_ender(&self, ender: Releaser) {
        // Relaxed: only the trace reads it.
        self.finished.ender.store(ender.0, Relaxed);
    }

    pub(crate) fn last_finished(&self) -> Option<JobId> {
        // Relaxed: only the trace reads them.
        match Releaser(self.finished.ender.load(Relaxed)).unpack() {
            format::Release::Dependency(ender) => Some(ender),
            _ => Key::from_bits(self.finished.last.load(Relaxed)).map(Key::id),
        }
    }

    /// Visits the unfinished jobs of the scope `key`. Its opener also strikes off the finished ones.
    pub(crate) fn visit(
        &self,
        key: Key,
        slots: &SlotStore,
        who: Scheduling,
        mut visit: impl FnMut(Key),
    ) {
        let member = |index: u32| {
            let slot = slots.get(index);
            let state = slot.state();
            let job = Key::new(index, state.generation());
            let is_member =
                !state.is(Phase::Free) && !state.has(Flags::FORK) && slot.owner() == Some(key);
            (is_member && slot.still_holds(job)).then_some(job)
        };
        for word in self.words() {
            for bits in &self.word(word).bits {
                // Acquire: pairs with `list`.
                let mut rest = bits.load(Acquire);
                let mut gone = 0;
                while rest != 0 {
                    let bit = rest.trailing_zeros();
                    rest &= rest - 1;
                    match member(word * 64 + bit) {
                        Some(job) => visit(job),
                        None => gone |= 1 << bit,
                    }
                }
                if who == Scheduling::Opener && gone != 0 {
                    for bit in Self::forget(bits, gone) {
                        if let Some(job) = member(word * 64 + bit) {
                            self.list(job.index(), Scheduling::Guest);
                            visit(job);
                        }
                    }
                }
            }
        }
    }

    /// Clears `gone`, and returns those bits for a second look: a guest may have just put a new
    /// job in one of the slots.
    fn forget(bits: &AtomicU64, gone: u64) -> impl Iterator<Item = u32> {
        // AcqRel: either a guest's bit comes after this, or its job is visible to the second look.
        bits.fetch_and(!gone, AcqRel);
        (0..64).filter(move |bit| gone >> bit & 1 == 1)
    }

    pub(crate) fn keep_panic(&self, collected: Collected, payload: Payload) {
        self.panics.lock().push((collected, payload));
    }

    /// Ends this use, once it is done. Returns its panics, oldest first.
    pub(crate) fn close(&self) -> Vec<(Collected, Payload)> {
        // Relaxed: the pool orders this before the next use.
        for word in self.words().map(|word| self.word(word)) {
            word.bits.iter().for_each(|bits| bits.store(0, Relaxed));
            word.is_used.store(false, Relaxed);
        }
        self.opened.used.store(0, Relaxed);
        self.finished.ender.store(0, Relaxed);
        std::mem::take(&mut self.panics.lock())
    }
}
