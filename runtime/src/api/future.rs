//! Futures as jobs, and jobs as futures.

use std::fmt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use framewise_trace::format::WaitCall;

use super::homebound::Homebound;
use super::schedulers;
use crate::context::Core;
use crate::drivers::{self, Awaiting};
use crate::jobs::promise::Promise;
use crate::{JobBuilder, JobError, JobHandle, Mailbox, Signal, Spawner, Task, graph};

impl<'job> JobBuilder<'_, 'job> {
    /// Schedules `future` as one job, which finishes when the future does. Each poll is an item with
    /// the job's name, priority and frame.
    ///
    /// [Cancelling](Spawner::cancel) the job drops the future. So does dropping the scheduler,
    /// unless the future's next poll is its last.
    ///
    /// ```
    /// let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let bytes = jobs.job("read").may_block().spawn_task(|| vec![1, 2, 3]);
    /// let size = jobs.job("load").spawn_future(async { bytes.await.map(|bytes| bytes.len()) });
    /// assert_eq!(size.complete(), Ok(Ok(3)));
    /// ```
    pub fn spawn_future<F>(self, future: F) -> Task<F::Output>
    where
        F: Future<Output: Send + 'job> + Send + 'job,
    {
        Task::new(self.options.spawner, |promise| {
            self.spawn_polls(polls(future, promise))
        })
    }

    /// [`spawn_future`](Self::spawn_future) for a future that need not be `Send`, which this thread
    /// polls as mail.
    ///
    /// # Panics
    /// If `mailbox` is another scheduler's.
    #[track_caller]
    pub fn spawn_local_future<F>(self, mailbox: &Mailbox, future: F) -> Task<F::Output>
    where
        F: Future<Output: 'job> + 'job,
    {
        let job = self.on_own(mailbox);
        Task::new(job.options.spawner, |promise| {
            let mut polls = Homebound::new(polls(future, promise));
            job.spawn_polls(move |context| polls.get_mut()(context))
        })
    }

    fn spawn_polls(
        self,
        poll: impl FnMut(&mut Context<'_>) -> Poll<()> + Send + 'job,
    ) -> JobHandle {
        let (options, core) = (&self.options, &self.options.spawner.core);
        // SAFETY: `'job` is either `'static`, or a scope that does not end before its jobs have.
        let key = core.with_cx(|cx| unsafe {
            drivers::spawn_future(cx, &options.describe(cx), options.on, poll)
        });
        options.handle(key)
    }
}

fn polls<F: Future>(
    future: F,
    promise: Promise<F::Output>,
) -> impl FnMut(&mut Context<'_>) -> Poll<()> {
    let (mut future, mut promise) = (Box::pin(future), Some(promise));
    move |context| {
        let output = ready!(future.as_mut().poll(context));
        let promise = promise.take().expect("the last poll is not repeated");
        promise.keep(output);
        Poll::Ready(())
    }
}

impl Spawner {
    /// Polls `future` on this thread until it is ready, and in between runs jobs as
    /// [`complete`](Self::complete) does. The future need not be `Send`, and may borrow.
    ///
    /// ```
    /// let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let [a, b] = [1, 2].map(|n| jobs.job("part").spawn_task(move || n));
    /// assert_eq!(jobs.block_on(async { a.await.unwrap() + b.await.unwrap() }), 3);
    /// ```
    ///
    /// # Panics
    /// If the future does, or comes to need a job that is waiting for this very call.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        let (options, mut future) = (self.job("block_on").options, pin!(future.into_future()));
        let poll = |context: &mut Context<'_>| future.as_mut().poll(context);
        match (self.core).with_cx(|cx| drivers::block_on(cx, &options.describe(cx), poll)) {
            Ok(output) => output,
            Err(stuck) => panic!("{}", stuck.error("block_on")),
        }
    }
}

/// Ready once the job has finished, or with an error if it never could.
fn poll_job(
    core: &Arc<Core>,
    job: JobHandle,
    context: &Context<'_>,
    awaiting: &mut Option<Awaiting>,
) -> Poll<Result<(), JobError>> {
    let name = || core.with_cx(|cx| graph::name_of(cx, job.key()));
    drivers::poll_job(core, job.key(), context.waker(), awaiting)
        .map_err(|stuck| stuck.error(name()))
}

/// Gives what [`Task::complete`] would, on any executor. Dropping it lets the job run on.
impl<T> Future for Task<T> {
    type Output = Result<T, JobError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let task = self.get_mut();
        ready!(poll_job(
            &task.lease.core,
            task.handle(),
            context,
            &mut task.awaiting
        ))?;
        Poll::Ready(task.take(WaitCall::Complete))
    }
}

// The value is never in the task itself.
impl<T> Unpin for Task<T> {}

/// The future of a [`JobHandle`] or a [`Signal`]. It gives what [`Spawner::complete`] would, on any
/// executor, and [`JobError::Expired`] if nothing was left of the scheduler when it was made.
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion {
    job: JobHandle,
    spawner: Option<Spawner>,
    awaiting: Option<Awaiting>,
}

impl Future for Completion {
    type Output = Result<(), JobError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let spawner = this.spawner.as_ref().ok_or(JobError::Expired {})?;
        ready!(poll_job(
            &spawner.core,
            this.job,
            context,
            &mut this.awaiting
        ))?;
        Poll::Ready(spawner.complete(this.job))
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Completion").field(&self.job).finish()
    }
}

impl IntoFuture for JobHandle {
    type Output = Result<(), JobError>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion {
            job: self,
            spawner: schedulers::of(self),
            awaiting: None,
        }
    }
}

/// By reference, because the signal must stay with whoever will set it.
impl IntoFuture for &Signal {
    type Output = Result<(), JobError>;
    type IntoFuture = Completion;

    fn into_future(self) -> Completion {
        Completion {
            job: self.handle(),
            spawner: Some(self.spawner.clone()),
            awaiting: None,
        }
    }
}
