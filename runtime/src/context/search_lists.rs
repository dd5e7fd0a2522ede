//! The memory that a thread's waits search with, kept so that ordinary waits never allocate.

use std::cell::RefCell;
use std::collections::HashSet;

use rustc_hash::FxBuildHasher;

use crate::jobs::key::Key;
use crate::pool::obligations::Target;

/// Lists with room for more jobs than this are not kept.
const MOST_KEPT: usize = 1 << 15;

/// The lists of one search. `wait::needs` says what they hold.
#[derive(Default)]
pub(crate) struct SearchLists {
    pub(crate) jobs: Vec<Key>,
    pub(crate) scopes: Vec<Key>,
    pub(crate) futures: Vec<Key>,
    pub(crate) awaited: Vec<Key>,
    pub(crate) seen: HashSet<Target, FxBuildHasher>,
    pub(crate) path: Vec<(Key, bool)>,
}

impl SearchLists {
    /// What each list has room for from the start.
    pub(crate) const ROOM: usize = if cfg!(loom) { 0 } else { 256 };

    fn with_room() -> Self {
        Self {
            jobs: Vec::with_capacity(Self::ROOM),
            scopes: Vec::with_capacity(Self::ROOM / 8),
            futures: Vec::new(),
            awaited: Vec::new(),
            seen: HashSet::with_capacity_and_hasher(Self::ROOM, FxBuildHasher),
            path: Vec::with_capacity(Self::ROOM),
        }
    }
}

/// Lists that are not in use. Waits nest, so a thread may need several.
pub(crate) struct SpareLists(RefCell<Vec<SearchLists>>);

impl SpareLists {
    pub(super) fn new() -> Self {
        let count = if cfg!(loom) { 0 } else { 4 };
        Self(RefCell::new(
            (0..count).map(|_| SearchLists::with_room()).collect(),
        ))
    }

    pub(crate) fn take(&self) -> SearchLists {
        self.0
            .borrow_mut()
            .pop()
            .unwrap_or_else(SearchLists::with_room)
    }

    pub(crate) fn give_back(&self, mut lists: SearchLists) {
        // A burst's lists would keep its memory, and clearing them would slow every later wait.
        if lists.seen.capacity() > MOST_KEPT {
            lists = SearchLists::with_room();
        }
        lists.jobs.clear();
        lists.scopes.clear();
        lists.futures.clear();
        lists.seen.clear();
        self.0.borrow_mut().push(lists);
    }
}
