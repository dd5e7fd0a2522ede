//! Gathering any number of dependencies without allocating.

use super::submit::{NewJob, submit_bodiless};
use crate::context::{Core, Cx};

use crate::jobs::edges::EDGES;
use crate::jobs::key::Key;

/// As many dependencies as a slot has room for, newest first. Earlier ones are folded into a link.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dependencies {
    keys: [Option<Key>; EDGES],
}

impl Dependencies {
    pub(crate) const NONE: Dependencies = Dependencies {
        keys: [None; EDGES],
    };

    #[inline(always)]
    pub(crate) fn add(&mut self, key: Key, core: &Core) {
        let [a, b, c, last] = self.keys;
        if [a, b, c, last].into_iter().any(|held| held == Some(key)) {
            return;
        }
        // Shifting needs no index, so that the keys can stay in registers.
        let [a, b, c, _] = if last.is_none() {
            self.keys
        } else {
            self.folded(core).keys
        };
        self.keys = [Some(key), a, b, c];
    }

    /// The same dependencies, with room for one more.
    #[cold]
    fn folded(self, core: &Core) -> Self {
        // What has succeeded needs no edge, so a long-lived list mostly stays short without links.
        let still_matters = |key: &Key| {
            *key == Key::FOREIGN
                || !core.slots.has_finished(*key)
                || core.failure_of(*key).is_some()
        };
        let mut kept = Self::NONE;
        for (place, key) in kept.keys.iter_mut().zip(self.iter().filter(still_matters)) {
            *place = Some(key);
        }
        if kept.keys[EDGES - 1].is_some() {
            kept.keys = [Some(core.with_cx(|cx| link(cx, kept))), None, None, None];
        }
        kept
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.keys[0].is_none()
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().map_while(|&key| key)
    }

    #[inline]
    pub(crate) fn as_array(&self) -> &[Option<Key>; EDGES] {
        &self.keys
    }
}

/// A nameless job that finishes when `after` have.
pub(crate) fn link(cx: Cx<'_>, after: Dependencies) -> Key {
    submit_bodiless(cx, &NewJob::link(&after))
}
