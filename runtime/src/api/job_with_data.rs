//! Scheduling a job that has declared its data.

use std::ops::Range;

use super::data::{add_edges, add_user, check_conflicts};
use super::homebound::Homebound;
use crate::jobs::body::{Batches, Body, Once};
use crate::{
    Access, JobBuilder, JobHandle, Lend, Lent, LocalAccess, Mailbox, ReadOnly, Task, drivers,
};

impl<'a, 'scope> JobBuilder<'a, 'scope> {
    /// Declares the [`Shared`](crate::Shared) data that a scope's job uses. The job runs after each
    /// earlier job that conflicts with it, and is lent references in the shape of `access`.
    ///
    /// A borrow cannot outlive its job:
    /// ```compile_fail,E0521
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let (mut value, escaped) = (0, std::sync::Mutex::new(None));
    /// jobs.scope(|s| {
    ///     let value = s.share(&mut value);
    ///     s.job("leak").with(value.write()).spawn(|value| *escaped.lock().unwrap() = Some(value));
    /// });
    /// ```
    /// Readers run side by side, so `read` needs `Sync`:
    /// ```compile_fail,E0277
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut value = std::cell::Cell::new(0);
    /// jobs.scope(|s| {
    ///     let value = s.share(&mut value);
    ///     s.job("race").with(value.read()).spawn(|value| value.set(1));
    /// });
    /// ```
    /// The batches of a parallel job cannot share a write:
    /// ```compile_fail,E0277
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut value = 0;
    /// jobs.scope(|s| {
    ///     let value = s.share(&mut value);
    ///     s.job("race").with(value.write()).spawn_parallel(2, |value, _| *value += 1);
    /// });
    /// ```
    /// What is not `Send` can be written only by a local job:
    /// ```compile_fail,E0599
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut value = std::rc::Rc::new(0);
    /// jobs.scope(|s| {
    ///     let value = s.share(&mut value);
    ///     s.job("stray").with(value.write_local()).spawn(|value| drop(value.clone()));
    /// });
    /// ```
    /// Data shared in one scope cannot be declared in another:
    /// ```compile_fail,E0521
    /// # let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let mut value = 0;
    /// jobs.scope(|outer| {
    ///     let value = outer.share(&mut value);
    ///     jobs.scope(|inner| drop(inner.job("stray").with(value.write()).spawn(|value| *value += 1)));
    /// });
    /// ```
    #[inline]
    pub fn with<A: LocalAccess<'scope>>(self, access: A) -> JobBuilder<'a, 'scope, A> {
        JobBuilder {
            options: self.options,
            data: access,
            borrows: self.borrows,
        }
    }
}

/// Each of these panics if the job declares one value twice, with a write among them.
impl<'scope, A: LocalAccess<'scope>> JobBuilder<'_, 'scope, A> {
    /// # Safety
    /// `body` lives for `'scope`, apart from loans of this job's data.
    #[inline]
    #[track_caller]
    unsafe fn submit(mut self, body: impl Body) -> JobHandle {
        let core = &self.options.spawner.core;
        check_conflicts(&self.data);
        // SAFETY: the edges put the job after all earlier users of its data, and `add_user` puts
        // later ones after it. Between the two nothing unwinds, and no job runs that could declare.
        let handle = unsafe {
            self.options
                .submit(body, |after| add_edges(&self.data, after, core))
        };
        add_user(&self.data, handle.key(), core);
        handle
    }

    /// Schedules `job` for this thread, as mail, and returns at once. Neither it nor its data need
    /// be `Send`.
    ///
    /// # Panics
    /// Also if `mailbox` is another scheduler's.
    #[track_caller]
    pub fn spawn_local(
        self,
        mailbox: &Mailbox,
        job: impl for<'a> FnOnce(Lent<'a, A>) + 'scope,
    ) -> JobHandle {
        let loan = self.data.loan();
        // SAFETY: it is called once, in the job's turn. `Homebound` keeps it on this thread, which
        // is the one that shared the data.
        let job = Homebound::new(move || job(unsafe { loan.lend() }));
        // SAFETY: the closure lives for `'scope`.
        unsafe {
            self.on_own(mailbox)
                .submit(Once(move || job.into_inner()()))
        }
    }

    /// [`spawn_local`](Self::spawn_local), keeping the value that `job` returns.
    #[track_caller]
    pub fn spawn_local_task<T: 'scope>(
        self,
        mailbox: &Mailbox,
        job: impl for<'a> FnOnce(Lent<'a, A>) -> T + 'scope,
    ) -> Task<T> {
        Task::new(self.options.spawner, |promise| {
            self.spawn_local(mailbox, move |data| promise.keep(job(data)))
        })
    }

    /// Waits for this job's turn at its data, and then runs it on this thread. So neither `job` nor
    /// its result need be `Send`: a script engine can stay on the main thread. To go on scheduling
    /// meanwhile, use [`spawn_local`](Self::spawn_local).
    ///
    /// # Panics
    /// Also if `job` does, if a job that it waits for has failed, or if that wait could never end.
    #[track_caller]
    pub fn run<R>(mut self, job: impl for<'a> FnOnce(Lent<'a, A>) -> R) -> R {
        let core = &self.options.spawner.core;
        self.options.assert_unbound();
        check_conflicts(&self.data);
        add_edges(&self.data, &mut self.options.after, core);
        let loan = self.data.loan();
        let declare = |key| add_user(&self.data, key, core);
        // SAFETY: it is called once, after all earlier users of the data, and later ones wait for it.
        let in_turn = || job(unsafe { loan.lend() });
        core.with_cx(|cx| drivers::run_in_turn(cx, &self.options.describe(cx), declare, in_turn))
    }
}

/// Each of these panics if the job declares one value twice, with a write among them.
impl<'scope, A: Access<'scope>> JobBuilder<'_, 'scope, A> {
    /// Schedules `job`, which is lent the declared data.
    #[inline]
    #[track_caller]
    pub fn spawn(self, job: impl for<'a> FnOnce(Lent<'a, A>) + Send + 'scope) -> JobHandle {
        let loan = self.data.loan();
        // SAFETY: the closure lives for `'scope`. It runs once, in the job's turn.
        unsafe { self.submit(Once(move || job(loan.lend()))) }
    }

    /// Schedules `job`, which is lent the declared data, and keeps the value that it returns.
    #[track_caller]
    pub fn spawn_task<T: Send + 'scope>(
        self,
        job: impl for<'a> FnOnce(Lent<'a, A>) -> T + Send + 'scope,
    ) -> Task<T> {
        Task::new(self.options.spawner, |promise| {
            self.spawn(move |data| promise.keep(job(data)))
        })
    }

    /// Schedules one job that calls `job` with the data and each index below `count`. To write in
    /// parallel, use [`for_each`](JobBuilder::for_each) inside a plain job.
    #[track_caller]
    pub fn spawn_parallel(
        self,
        count: usize,
        job: impl for<'a> Fn(Lent<'a, A>, usize) + Send + Sync + 'scope,
    ) -> JobHandle
    where
        A: ReadOnly,
    {
        let loan = self.data.loan();
        // SAFETY: each batch runs in the job's turn, and the loan has no write.
        let run =
            move |batch: Range<usize>| batch.for_each(|index| job(unsafe { loan.lend() }, index));
        // SAFETY: the closure lives for `'scope`.
        unsafe { self.submit(Batches { length: count, run }) }
    }
}
