//! Gathering any number of dependencies without allocating.

use framewise_trace::format::JobId;

use super::submit::NewJob;
use super::{Core, Cx};
use crate::jobs::edges::EDGES;
use crate::jobs::key::Key;
use crate::jobs::state::Phase;

/// As many dependencies as a slot has room for. Earlier ones are folded into a link.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dependencies {
    keys: [Option<Key>; EDGES],
}

impl Dependencies {
    pub(crate) const NONE: Dependencies = Dependencies {
        keys: [None; EDGES],
    };

    #[inline]
    pub(crate) fn add(&mut self, key: Key, core: &Core) {
        match self
            .keys
            .iter_mut()
            .find(|place| place.is_none_or(|held| held == key))
        {
            Some(place) => *place = Some(key),
            None => self.fold(key, core),
        }
    }

    #[cold]
    fn fold(&mut self, newest: Key, core: &Core) {
        let all = std::mem::take(self);
        // What has succeeded needs no edge, so a long-lived list mostly stays short without links.
        let still_matters = |key: &Key| {
            *key == Key::FOREIGN || !core.slots.has_finished(*key) || core.outcome(*key).is_err()
        };
        all.iter()
            .filter(still_matters)
            .for_each(|key| self.add(key, core));
        if self.keys[EDGES - 1].is_some() {
            let link = core.with_cx(|cx| cx.link(*self));
            *self = Self::default();
            self.add(link, core);
        }
        self.add(newest, core);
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

impl Cx<'_> {
    /// A nameless job that finishes when `after` have.
    pub(crate) fn link(self, after: Dependencies) -> Key {
        self.submit_bodiless(&NewJob::link(&after))
    }
}

impl Core {
    /// The edges of `key`'s job that may not have been released. None, unless it is waiting.
    pub(crate) fn prerequisites(&self, key: Key) -> impl Iterator<Item = Key> + use<> {
        let slot = self.slots.get(key.index());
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
                .filter(|&key| !self.slots.has_finished(key))
            {
                match self.slots.get(key.index()).site() {
                    Some(_) => found.push(key.id()),
                    None => to_expand.push(key),
                }
            }
        }
        found
    }
}
