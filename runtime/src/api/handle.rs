//! Referring to a job.

use framewise_trace::format::JobId;

use crate::context::Core;
use crate::jobs::key::Key;

/// A scheduled job. It stays meaningful after the job has finished, and dropping it does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobHandle {
    key: Key,
    /// The scheduler's id, above the index of the job's scope plus one.
    origin: u64,
}

const SCOPE_BITS: u32 = 24;

impl JobHandle {
    #[inline]
    pub(crate) fn new(key: Key, core: &Core) -> Self {
        Self {
            key,
            origin: core.id << SCOPE_BITS,
        }
    }

    /// The same job, as one of `scope`.
    #[inline]
    pub(crate) fn in_scope(self, scope: Option<Key>) -> Self {
        let origin = self.origin | scope.map_or(0, |scope| u64::from(scope.index()) + 1);
        Self { origin, ..self }
    }

    /// Whether the job, which has finished with no known failure, may have had one since forgotten.
    #[inline]
    pub(crate) fn has_expired(self, core: &Core) -> bool {
        let scope = (self.origin as u32 % (1 << SCOPE_BITS)).checked_sub(1);
        (core.failures).is_in_doubt(self.key, core.slots.get(self.key.index()), scope)
    }

    /// For a handle that is known to be the caller's scheduler's.
    pub(crate) fn key(self) -> Key {
        self.key
    }

    /// `None` if it came from another scheduler.
    #[inline]
    pub(crate) fn key_in(self, core: &Core) -> Option<Key> {
        self.is_from(core.id).then_some(self.key)
    }

    /// Whether its scheduler has this `id`.
    #[inline]
    pub(super) fn is_from(self, id: u64) -> bool {
        (self.origin ^ id << SCOPE_BITS) >> SCOPE_BITS == 0
    }

    /// What traces call this job.
    pub fn id(self) -> JobId {
        self.key.id()
    }
}

impl From<&JobHandle> for JobHandle {
    fn from(handle: &JobHandle) -> Self {
        *handle
    }
}
