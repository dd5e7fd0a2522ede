//! Referring to a job.

use framewise_trace::format::JobId;

use crate::context::Core;
use crate::jobs::key::Key;

/// A scheduled job. It stays meaningful after the job has finished, and dropping it does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobHandle {
    key: Key,
    scheduler: u64,
}

impl JobHandle {
    #[inline]
    pub(crate) fn new(key: Key, core: &Core) -> Self {
        Self {
            key,
            scheduler: core.id,
        }
    }

    /// For a handle that is known to be the caller's scheduler's.
    pub(crate) fn key(self) -> Key {
        self.key
    }

    /// `None` if it came from another scheduler.
    #[inline]
    pub(crate) fn key_in(self, core: &Core) -> Option<Key> {
        (self.scheduler == core.id).then_some(self.key)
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
