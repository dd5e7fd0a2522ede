//! Why jobs failed, kept after their slots are reused (J3).
//!
//! A failure is either known exactly or forgotten. Nothing is ever skipped on a guess.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;

use super::failure_log::{FailureLog, Reason};
use super::key::Key;
use super::slot::Slot;
use crate::JobError;
use crate::lock::Mutex;

/// The panics that are remembered, and as many other failures besides.
const REMEMBERED: usize = 1 << 20;
/// A link matters only until the job that it was made for is scheduled.
const REMEMBERED_LINKS: usize = 1 << 14;

/// Whether anyone has been told of a failure. Relaxed: the reader, a scope that is ending, has
/// already waited for whoever could have asked.
#[derive(Clone, Default)]
pub(crate) struct Collected(Arc<AtomicBool>);

impl Collected {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    fn set(&self) {
        self.0.store(true, Relaxed);
    }
}

/// Only jobs that fail, and stale handles to slots that failed since, ever take its lock.
pub(crate) struct Failures {
    book: Mutex<Book>,
    /// Whether any open scope has a failure. Relaxed: it is written under the lock, and a scope
    /// that must see it has waited for the job that failed.
    any_in_scopes: AtomicBool,
}

struct Book {
    /// Apart from the rest, so that no number of skipped dependents pushes one out.
    panics: FailureLog,
    others: FailureLog,
    links: FailureLog,
    /// By the scope's index.
    scopes: FxHashMap<u32, OpenScope>,
    /// The unfinished jobs that will be skipped.
    doomed: FxHashMap<Key, Doom>,
    forgotten: Forgotten,
}

/// A scope's failures, which are all kept for as long as it is open.
struct OpenScope {
    key: Key,
    failed: FxHashMap<Key, (JobError, Collected)>,
    /// Those that have left their log, and will be forgotten with the scope.
    overdue: Vec<Key>,
}

/// The failure of a dependency, carried by the dependent for however long it still waits.
struct Doom {
    error: JobError,
    /// That of the dependency's edge. The one that was declared first has the highest.
    position: usize,
    scope: Option<Key>,
}

/// The oldest and newest generations whose failures were forgotten, by slot and index of scope.
///
/// Earlier scopes of one index had earlier generations, so no job of an open scope is in doubt.
#[derive(Default)]
struct Forgotten(FxHashMap<(u32, Option<u32>), (u32, u32)>);

impl Forgotten {
    fn add(&mut self, key: Key, scope: Option<u32>) {
        let generation = key.generation();
        let (oldest, newest) = (self.0.entry((key.index(), scope))).or_insert((u32::MAX, 0));
        (*oldest, *newest) = (generation.min(*oldest), generation.max(*newest));
    }

    fn may_hold(&self, key: Key, scope: Option<u32>) -> bool {
        (self.0.get(&(key.index(), scope)))
            .is_some_and(|&(oldest, newest)| (oldest..=newest).contains(&key.generation()))
    }
}

impl Book {
    /// The failure of `key`'s job, and the open scope that keeps it.
    fn find(&self, key: Key) -> Option<(&JobError, Option<&OpenScope>)> {
        let in_scope = (self.scopes.values())
            .find_map(|scope| Some((&scope.failed.get(&key)?.0, Some(scope))));
        in_scope.or_else(|| {
            let logs = [&self.links, &self.others, &self.panics];
            Some((logs.into_iter().find_map(|log| log.get(key))?, None))
        })
    }

    fn log(&mut self, key: Key, reason: Reason, is_link: bool) {
        if is_link {
            // No handle names a link, so nobody can ask after a forgotten one.
            return self.links.add(key, reason, |_, _| ());
        }
        let log = match reason.error {
            JobError::Panicked { .. } => &mut self.panics,
            _ => &mut self.others,
        };
        log.add(key, reason, |old, index| {
            match index.and_then(|index| self.scopes.get_mut(&index)) {
                Some(scope) if scope.failed.contains_key(&old) => scope.overdue.push(old),
                _ => self.forgotten.add(old, index),
            }
        });
    }
}

impl Default for Failures {
    fn default() -> Self {
        Self {
            book: Mutex::new(Book {
                panics: FailureLog::new(REMEMBERED),
                others: FailureLog::new(REMEMBERED),
                links: FailureLog::new(REMEMBERED_LINKS),
                scopes: FxHashMap::default(),
                doomed: FxHashMap::default(),
                forgotten: Forgotten::default(),
            }),
            any_in_scopes: AtomicBool::new(false),
        }
    }
}

impl Failures {
    /// Fails `key`'s job, which has not finished, and which keeps `scope` open. Returns `None` if
    /// it had failed already.
    pub(crate) fn record(
        &self,
        key: Key,
        slot: &Slot,
        scope: Option<Key>,
        error: JobError,
    ) -> Option<Collected> {
        let book = &mut *self.book.lock();
        if slot.last_failed() == key.generation() {
            return None;
        }
        slot.set_failed(key);
        let collected = Collected::default();
        if let Some(scope) = scope {
            let open = (book.scopes.entry(scope.index())).or_insert_with(|| OpenScope {
                key: scope,
                failed: FxHashMap::default(),
                overdue: Vec::new(),
            });
            (open.failed).insert(key, (error.clone(), collected.clone()));
            self.any_in_scopes.store(true, Relaxed);
        }
        let scope = scope.map(Key::index);
        book.log(key, Reason { error, scope }, slot.site().is_none());
        Some(collected)
    }

    /// Dooms the waiting job `key`, if `before`, at its edge `position`, is known to have failed.
    /// Returns whether it is.
    #[cold]
    pub(crate) fn pass_on(&self, before: Key, key: Key, position: usize) -> bool {
        let book = &mut *self.book.lock();
        let (error, scope) = match book.find(before) {
            Some((error, scope)) => (error.clone(), scope.map(|scope| scope.key)),
            None if before == Key::FOREIGN => (JobError::ForeignHandle {}, None),
            None => return false,
        };
        if (book.doomed.get(&key)).is_none_or(|doom| doom.position < position) {
            let doom = Doom {
                error,
                position,
                scope,
            };
            book.doomed.insert(key, doom);
        }
        true
    }

    /// The error of a doomed job, called `name`, that has reached its turn.
    pub(crate) fn take_doom(&self, key: Key, slot: &Slot, name: &'static str) -> JobError {
        let book = &mut *self.book.lock();
        let Some(doom) = book.doomed.remove(&key) else {
            // Its dependency failed, and then went on running for a million more failures.
            return JobError::Expired {}.inherited_by(name);
        };
        if book.doomed.is_empty() {
            book.doomed.shrink_to(1024);
        }
        let error = doom.error.inherited_by(name);
        // Declared data holds on to a link in place of its readers, for as long as their scope.
        if let Some(scope) = doom.scope.filter(|_| slot.site().is_none())
            && let Some(open) = book.scopes.get_mut(&scope.index())
            && open.key == scope
        {
            (open.failed).insert(key, (error.clone(), Collected::default()));
        }
        error
    }

    /// Why `key`'s job, which has finished, is known to have failed.
    #[inline]
    pub(crate) fn of(&self, key: Key, slot: &Slot) -> Option<JobError> {
        (slot.may_have_failed(key).then(|| self.look_up(key, false))).flatten()
    }

    /// The same, for a caller that passes the failure on to the user.
    #[inline]
    pub(crate) fn collect(&self, key: Key, slot: &Slot) -> Option<JobError> {
        (slot.may_have_failed(key).then(|| self.look_up(key, true))).flatten()
    }

    #[cold]
    fn look_up(&self, key: Key, collects: bool) -> Option<JobError> {
        let book = self.book.lock();
        let (error, scope) = book.find(key)?;
        if let Some(scope) = scope.filter(|_| collects) {
            scope.failed[&key].1.set();
        }
        Some(error.clone())
    }

    /// Whether a finished job with no known failure, of the scope with that index, may have had one.
    #[inline]
    pub(crate) fn is_in_doubt(&self, key: Key, slot: &Slot, scope: Option<u32>) -> bool {
        slot.may_have_failed(key) && self.book.lock().forgotten.may_hold(key, scope)
    }

    /// For a scope whose jobs have all finished.
    #[inline]
    pub(crate) fn close_scope(&self, scope: Key) {
        if self.any_in_scopes.load(Relaxed) {
            self.release(scope.index());
        }
    }

    #[cold]
    fn release(&self, index: u32) {
        let book = &mut *self.book.lock();
        for key in (book.scopes.remove(&index)).map_or_else(Vec::new, |scope| scope.overdue) {
            book.forgotten.add(key, Some(index));
        }
        self.any_in_scopes.store(!book.scopes.is_empty(), Relaxed);
    }
}
