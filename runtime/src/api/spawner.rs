//! Scheduling jobs and waiting for them.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use framewise_trace::format::WaitCall;

use crate::context::Core;
use crate::{Frame, JobBuilder, JobError, JobHandle, Name, Recorder, drivers, wait};

/// Schedules jobs on a [`Scheduler`](crate::Scheduler), from any thread. It is cheap to clone.
///
/// One that outlives its scheduler acts as a scheduler with zero workers.
#[derive(Clone)]
#[repr(transparent)]
pub struct Spawner {
    pub(crate) core: Arc<Core>,
}

impl Spawner {
    /// A clone, to move into a job or another thread.
    pub fn spawner(&self) -> Spawner {
        self.clone()
    }

    /// Begins to describe a job. Traces and errors show it under `name`, with this line of source.
    #[inline]
    #[track_caller]
    pub fn job(&self, name: impl Into<Name>) -> JobBuilder<'_, 'static> {
        JobBuilder::new(self, name.into(), Location::caller(), None)
    }

    /// A handle that finishes when all of `handles` have, and fails if any of them does.
    #[track_caller]
    pub fn combine(&self, handles: &[JobHandle]) -> JobHandle {
        self.job("combined").after_all(handles).combine()
    }

    /// Runs both closures, in parallel if a seat is free, and returns their results.
    ///
    /// `a` runs on this thread. While it waits for `b`, the thread runs only what `b` forks, so a
    /// lock may be held across the call. If either panics, the other still finishes first.
    ///
    /// ```
    /// fn sum(jobs: &framewise::Spawner, values: &[u64]) -> u64 {
    ///     if values.len() <= 16 {
    ///         return values.iter().sum();
    ///     }
    ///     let (left, right) = values.split_at(values.len() / 2);
    ///     let (left, right) = jobs.join(|| sum(jobs, left), || sum(jobs, right));
    ///     left + right
    /// }
    /// let jobs = framewise::Scheduler::builder().build().unwrap();
    /// assert_eq!(sum(&jobs, &[1; 1000]), 1000);
    /// ```
    #[inline]
    #[track_caller]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA,
        B: FnOnce() -> RB + Send,
        RB: Send,
    {
        drivers::join(&self.core, a, b, Location::caller())
    }

    /// Whether the job has finished, well or not. It never runs a job and never blocks.
    #[inline]
    pub fn is_completed(&self, handle: impl Into<JobHandle>) -> bool {
        handle
            .into()
            .key_in(&self.core)
            .is_none_or(|key| self.core.slots.has_finished(key))
    }

    /// Waits for the job, and runs jobs meanwhile.
    ///
    /// An outside thread takes any ready item, as a worker would. So it may be busy with an unrelated
    /// one when the job ends; the [frame guard](crate::Builder::frame_guard) rules out background
    /// ones. Inside a job this is [`complete_only`](Self::complete_only).
    ///
    /// # Errors
    /// If the job failed, or the wait could never end.
    pub fn complete(&self, handle: impl Into<JobHandle>) -> Result<(), JobError> {
        self.wait_as(handle.into(), WaitCall::Complete)
    }

    /// Waits for the job, and runs only it, its prerequisites, and what those fork.
    ///
    /// # Errors
    /// If the job failed, or the wait could never end.
    pub fn complete_only(&self, handle: impl Into<JobHandle>) -> Result<(), JobError> {
        self.wait_as(handle.into(), WaitCall::CompleteOnly)
    }

    /// Waits for the job. An outside thread runs nothing meanwhile, unless there are no workers.
    /// Inside a job this is [`complete_only`](Self::complete_only).
    ///
    /// # Errors
    /// If the job failed, or the wait could never end.
    pub fn wait(&self, handle: impl Into<JobHandle>) -> Result<(), JobError> {
        self.wait_as(handle.into(), WaitCall::Wait)
    }

    fn wait_as(&self, handle: JobHandle, call: WaitCall) -> Result<(), JobError> {
        let key = handle
            .key_in(&self.core)
            .ok_or(JobError::ForeignHandle {})?;
        self.core.with_cx(|cx| wait::for_job(cx, key, call))?;
        match handle.has_expired(&self.core) {
            true => Err(JobError::Expired {}),
            false => Ok(()),
        }
    }

    /// Cancels the job, unless it has finished. It then fails with [`JobError::Cancelled`], and so
    /// its dependents are skipped. What it depends on, and what it scheduled, go on.
    ///
    /// A job that has not started never runs. A queued one ends at once, and its closure is dropped
    /// on this thread; one that is waiting for others ends after they have. A parallel job stops
    /// between batches, and a running job can ask [`is_cancelled`](crate::is_cancelled).
    pub fn cancel(&self, handle: impl Into<JobHandle>) {
        if let Some(key) = handle.into().key_in(&self.core) {
            self.core.with_cx(|cx| drivers::cancel(cx, key));
        }
    }

    /// The worker seats. It is zero once the scheduler has shut down.
    pub fn worker_count(&self) -> usize {
        if self.core.pool.has_workers() {
            self.core.pool.limits().workers
        } else {
            0
        }
    }

    /// The seats of all kinds. [`current_seat`](crate::current_seat) is always below it.
    pub fn seat_count(&self) -> usize {
        self.core.pool.seat_count()
    }

    /// Switches the [frame guard](crate::Builder::frame_guard) while running.
    pub fn set_frame_guard(&self, on: bool) {
        self.core.set_guard(on);
    }

    /// Whether the [frame guard](crate::Builder::frame_guard) is on.
    pub fn frame_guard(&self) -> bool {
        self.core.guard_is_on()
    }

    /// For a plugin with its own copy of Framewise: checks that it can use its host's scheduler,
    /// and lets its [`current`](crate::current), [`join`](crate::join) and
    /// [`blocking`](crate::blocking) see the host's jobs. Anywhere else it does nothing.
    ///
    /// Scheduling or waiting does the same, but panics where this returns an error. Before a
    /// plugin is unloaded, every job that it scheduled must have finished.
    ///
    /// # Errors
    /// If the two were built differently, or have different allocators. Make no other call then.
    pub fn attach(&self) -> Result<(), crate::PluginError> {
        self.core.attach()
    }

    /// The recorder, to save a trace or add timers, counters and log lines to it.
    pub fn recorder(&self) -> &Recorder {
        &self.core.recorder
    }

    /// Begins the next frame, which ends when the result is dropped. Frames count from 0.
    pub fn begin_frame(&self) -> Frame {
        self.between_frames();
        self.core.recorder.begin_frame()
    }

    /// Begins a frame that has the engine's own number.
    pub fn begin_frame_numbered(&self, number: u64) -> Frame {
        self.between_frames();
        self.core.recorder.begin_frame_numbered(number)
    }

    fn between_frames(&self) {
        self.core.slots.count_frame();
        self.core.pool.deliver_reports();
    }

    /// Changes how long a frame may take before it counts as late.
    pub fn set_frame_budget(&self, budget: Duration) {
        self.core.recorder.set_frame_budget(budget);
    }

    /// Says that no frame is due for a while; see [`Recorder::pause_frames`].
    pub fn pause_frames(&self) {
        self.core.recorder.pause_frames();
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner")
            .field("workers", &self.worker_count())
            .field("seats", &self.seat_count())
            .finish_non_exhaustive()
    }
}

// A panic cannot leave the scheduler in a broken state: it catches each one itself.
impl std::panic::UnwindSafe for Spawner {}
impl std::panic::RefUnwindSafe for Spawner {}
