//! Jobs that return a value.

use std::fmt;
use std::sync::Arc;

use framewise_trace::format::WaitCall;

use crate::context::Lease;
use crate::jobs::promise::{self, Promise, Receiver};
use crate::{JobError, JobHandle, Spawner, wait};

/// A job, and the value that it will return. From [`spawn_task`](crate::JobBuilder::spawn_task).
///
/// Dropping it lets the job run on, and discards the value. Once warm, a value of up to 96 bytes
/// needs no allocation.
///
/// ```
/// let jobs = framewise::Scheduler::builder().build().unwrap();
/// let task = jobs.job("count").spawn_task(|| 6 * 7);
/// jobs.job("then").after(&task).spawn(|| ());
/// assert_eq!(task.complete(), Ok(42));
/// ```
#[must_use = "use `spawn` for a job whose value is not needed"]
pub struct Task<T> {
    pub(super) lease: Arc<Lease>,
    handle: JobHandle,
    value: Option<Receiver<T>>,
    #[cfg(feature = "futures")]
    pub(super) awaiting: Option<crate::drivers::Awaiting>,
}

impl<T> Task<T> {
    pub(super) fn new(spawner: &Spawner, spawn: impl FnOnce(Promise<T>) -> JobHandle) -> Self {
        let (lease, (promise, value)) = spawner
            .core
            .with_cx(|cx| (cx.lease(), promise::pair(cx.local.index)));
        Self {
            handle: spawn(promise),
            lease,
            value: Some(value),
            #[cfg(feature = "futures")]
            awaiting: None,
        }
    }

    /// The job, to depend on, wait for or cancel.
    pub fn handle(&self) -> JobHandle {
        self.handle
    }

    /// Whether the job has finished, well or not. It never runs a job and never blocks.
    pub fn is_completed(&self) -> bool {
        self.lease.core.slots.has_finished(self.handle.key())
    }

    /// The job's result, if it has finished. Only the first such call returns it. It never runs a
    /// job and never blocks.
    pub fn try_take(&mut self) -> Option<Result<T, JobError>> {
        (self.value.is_some() && self.is_completed()).then(|| self.take(WaitCall::Deferred))
    }

    /// Waits as [`Spawner::complete`] does, and returns the job's value.
    ///
    /// # Errors
    /// If the job failed, or the wait could never end.
    ///
    /// # Panics
    /// If [`try_take`](Self::try_take) has returned the result already.
    #[track_caller]
    pub fn complete(mut self) -> Result<T, JobError> {
        self.take(WaitCall::Complete)
    }

    #[track_caller]
    pub(super) fn take(&mut self, call: WaitCall) -> Result<T, JobError> {
        let value = self
            .value
            .take()
            .expect("the result of this task has been taken already");
        let key = self.handle.key();
        match self.lease.core.with_cx(|cx| wait::for_job(cx, key, call)) {
            // A value shows that the job did not fail, however long ago that was.
            Ok(()) | Err(JobError::Expired { .. }) => value.take().ok_or(JobError::Expired {}),
            Err(error) => Err(error),
        }
    }
}

impl<T> From<&Task<T>> for JobHandle {
    fn from(task: &Task<T>) -> Self {
        task.handle
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("handle", &self.handle)
            .field("completed", &self.is_completed())
            .finish()
    }
}
