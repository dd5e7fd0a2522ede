//! What made a job ready, in the one word that a slot and a record both keep.

use std::num::NonZeroU64;

use framewise_trace::format::{JobId, Release, ThreadId};

const KIND_SHIFT: u32 = 61;
const PARENT: u64 = 1;
const DEPENDENCY: u64 = 2;

/// A [`Release`]: its kind, above a job's id or a thread's. The top bit is left free.
#[derive(Clone, Copy)]
pub(crate) struct Releaser(pub(crate) u64);

impl Releaser {
    #[inline]
    pub(crate) fn thread(thread: ThreadId) -> Self {
        Self(thread.0.into())
    }

    #[inline]
    pub(crate) fn parent(job: JobId) -> Self {
        Self(PARENT << KIND_SHIFT | job.0.get())
    }

    #[inline]
    pub(crate) fn dependency(job: JobId) -> Self {
        Self(DEPENDENCY << KIND_SHIFT | job.0.get())
    }

    pub(crate) fn unpack(self) -> Release {
        let job = NonZeroU64::new(self.0 & ((1 << KIND_SHIFT) - 1)).map(JobId);
        match (self.0 >> KIND_SHIFT & 3, job) {
            (PARENT, Some(job)) => Release::Parent(job),
            (DEPENDENCY, Some(job)) => Release::Dependency(job),
            _ => Release::Thread(ThreadId(self.0 as u32)),
        }
    }
}
