//! Gathering any number of dependencies without allocating.

use super::submit::{NewJob, submit_bodiless};
use crate::context::{Core, Cx};

use crate::jobs::edges::EDGES;
use crate::jobs::key::Key;
use crate::recorder::Company;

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
        core.with_cx(|cx| {
            // The trace needs the others too, and they take one place between them.
            let room = 1 + usize::from(cx.local.log.is_some());
            if kept.keys[EDGES - room].is_some() {
                kept.keys = [Some(link(cx, self)), None, None, None];
            } else if cx.local.log.is_some() {
                let dropped = self.iter().filter(|key| !kept.keys.contains(&Some(*key)));
                let [a, b, ..] = kept.keys;
                kept.keys = [Some(finished_link(cx, dropped)), a, b, None];
            }
        });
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

/// A key that has finished, and that the trace shows as coming after `jobs`, which have succeeded.
fn finished_link(cx: Cx<'_>, mut jobs: impl Iterator<Item = Key>) -> Key {
    let (slots, cache) = (&cx.core.slots, &cx.local.slots);
    let counted = slots.take_counted(cache);
    let is_counted = counted.is_some();
    let free = counted.unwrap_or_else(|| slots.take_spare());
    let slot = slots.get(free.index());
    let key = Key::new(free.index(), slot.state().generation());
    // Nobody has had the key, so nothing waits for it.
    let _ = slot.successors.close(key);
    slots.recycle(slot, key, is_counted, cache);
    if let Some(log) = &cx.local.log {
        let after = std::array::from_fn(|_| jobs.next().map(Key::id));
        log.schedule_after(key.id(), Company::new(None, false), after);
    }
    key
}

/// A nameless job that finishes when `after` have.
pub(crate) fn link(cx: Cx<'_>, after: Dependencies) -> Key {
    submit_bodiless(cx, &NewJob::link(&after))
}
