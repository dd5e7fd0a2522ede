//! Why jobs failed, kept after their slots are reused (J3).

use std::collections::VecDeque;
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
    /// For each slot, the newest generation whose failure was forgotten.
    forgotten: FxHashMap<u32, u32>,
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
            let newest = log.forgotten.entry(oldest.index()).or_default();
            *newest = oldest.generation().max(*newest);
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
        match log.forgotten.get(&key.index()) {
            Some(&newest) if key.generation() <= newest => {
                Err((JobError::Expired {}, Collected::default()))
            }
            _ => Ok(()),
        }
    }
}
