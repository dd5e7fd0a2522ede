//! Why jobs failed, kept after their slots are reused (J3).

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::key::Key;
use super::slot::Slot;
use crate::JobError;

/// The failures that keep their variant and message.
const REMEMBERED: usize = 1024;

/// Whether anyone has been told of a failure. Relaxed: the reader, a scope that is ending, has
/// already waited for whoever could have asked.
#[derive(Clone, Default)]
pub(crate) struct Collected(Arc<AtomicBool>);

impl Collected {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(crate) fn set(&self) {
        self.0.store(true, Relaxed);
    }
}

/// Only jobs that fail, and stale handles to slots that failed since, ever take its lock.
#[derive(Default)]
pub(crate) struct Failures(Mutex<Log>);

#[derive(Default)]
struct Log {
    errors: FxHashMap<Key, (JobError, Collected)>,
    /// Oldest first. Links are not the user's jobs, and have a count of their own.
    jobs: VecDeque<Key>,
    links: VecDeque<Key>,
    forgotten: Forgotten,
}

/// Says which jobs may be among the failures that are no longer kept, in bounded memory. It never
/// denies one that is. Two tests must both pass, so that it seldom accuses one that succeeded.
#[derive(Default)]
struct Forgotten {
    /// For each slot, from the oldest such generation to the newest.
    generations: FxHashMap<u32, (u32, u32)>,
    /// A Bloom filter of their keys, made when it is first needed.
    filter: Vec<u64>,
}

impl Forgotten {
    const FILTER_BITS: u32 = 21;

    fn places(key: Key) -> [(usize, u64); 3] {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        [0, 1, 2]
            .map(|part| hash >> (part * Self::FILTER_BITS) & ((1 << Self::FILTER_BITS) - 1))
            .map(|bit| (bit as usize / 64, 1 << (bit % 64)))
    }

    fn add(&mut self, key: Key) {
        let generation = key.generation();
        let (oldest, newest) = self
            .generations
            .entry(key.index())
            .or_insert((generation, generation));
        (*oldest, *newest) = (generation.min(*oldest), generation.max(*newest));
        self.filter.resize((1 << Self::FILTER_BITS) / 64, 0);
        Self::places(key)
            .into_iter()
            .for_each(|(word, bit)| self.filter[word] |= bit);
    }

    fn may_hold(&self, key: Key) -> bool {
        let is_between =
            |&(oldest, newest): &(u32, u32)| (oldest..=newest).contains(&key.generation());
        self.generations.get(&key.index()).is_some_and(is_between)
            && Self::places(key)
                .iter()
                .all(|&(word, bit)| self.filter[word] & bit != 0)
    }
}

impl Failures {
    /// Fails `key`'s job, which has not finished. Returns `None` if it had failed already.
    pub(crate) fn record(&self, key: Key, slot: &Slot, error: JobError) -> Option<Collected> {
        let is_link = slot.site().is_none();
        slot.set_failed(key);
        let log = &mut *self.0.lock();
        if log.errors.contains_key(&key) {
            return None;
        }
        let collected = Collected::default();
        log.errors.insert(key, (error, collected.clone()));
        let order = if is_link {
            &mut log.links
        } else {
            &mut log.jobs
        };
        order.push_back(key);
        if order.len() > REMEMBERED
            && let Some(oldest) = order.pop_front()
        {
            log.errors.remove(&oldest);
            log.forgotten.add(oldest);
        }
        Some(collected)
    }

    /// How `key`'s job ended. It has finished.
    #[inline]
    pub(crate) fn outcome(&self, key: Key, slot: &Slot) -> Result<(), (JobError, Collected)> {
        if key.generation() > slot.last_failed() {
            Ok(())
        } else {
            self.look_up(key)
        }
    }

    #[cold]
    fn look_up(&self, key: Key) -> Result<(), (JobError, Collected)> {
        let log = self.0.lock();
        if let Some(failure) = log.errors.get(&key) {
            return Err(failure.clone());
        }
        if log.forgotten.may_hold(key) {
            Err((JobError::Expired {}, Collected::default()))
        } else {
            Ok(())
        }
    }
}
