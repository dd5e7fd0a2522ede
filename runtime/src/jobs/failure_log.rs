//! The latest failures, in bounded memory.
//!
//! They are kept in pages, so that adding one never rehashes or forgets more than a page's worth.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::key::Key;
use crate::JobError;

/// As many as a hash table of 16,384 buckets holds.
const PAGE: usize = 14_336;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Reason {
    pub(super) error: JobError,
    /// The index of the job's scope.
    pub(super) scope: Option<u32>,
}

#[derive(Default)]
struct Page {
    failed: FxHashMap<Key, Arc<Reason>>,
    /// Failures mostly repeat, so equal ones share their reason.
    reasons: FxHashSet<Arc<Reason>>,
}

pub(super) struct FailureLog {
    /// Newest first.
    pages: VecDeque<Page>,
    most_pages: usize,
}

impl FailureLog {
    /// One that holds at least the last `count`.
    pub(super) fn new(count: usize) -> Self {
        Self {
            pages: VecDeque::new(),
            most_pages: count.div_ceil(PAGE) + 1,
        }
    }

    /// Shows `forget` each old failure that makes way, with the index of its scope.
    pub(super) fn add(&mut self, key: Key, reason: Reason, forget: impl FnMut(Key, Option<u32>)) {
        if (self.pages.front()).is_none_or(|page| page.failed.len() == PAGE) {
            self.turn_page(forget);
        }
        let page = &mut self.pages[0];
        let reason = page.reasons.get(&reason).cloned().unwrap_or_else(|| {
            let reason = Arc::new(reason);
            page.reasons.insert(Arc::clone(&reason));
            reason
        });
        page.failed.insert(key, reason);
    }

    fn turn_page(&mut self, mut forget: impl FnMut(Key, Option<u32>)) {
        let is_full = self.pages.len() == self.most_pages;
        let mut page = self.pages.pop_back_if(|_| is_full).unwrap_or_default();
        for (key, reason) in page.failed.drain() {
            forget(key, reason.scope);
        }
        page.reasons.clear();
        // Most programs never fill the first page, so that one alone grows as it is needed.
        if !self.pages.is_empty() {
            page.failed.reserve(PAGE);
        }
        self.pages.push_front(page);
    }

    pub(super) fn get(&self, key: Key) -> Option<&JobError> {
        let reason = self.pages.iter().find_map(|page| page.failed.get(&key))?;
        Some(&reason.error)
    }
}
