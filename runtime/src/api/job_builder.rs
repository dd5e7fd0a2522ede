//! Describing a job, and scheduling it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::Location;

use super::data::NoData;
use crate::context::Cx;
use crate::graph::{self, Dependencies, NewJob, ScopeRef};
use crate::jobs::batches::Cut;
use crate::jobs::body::{Batches, Body, Once};
use crate::jobs::key::Key;
use crate::jobs::route::Route;
use crate::jobs::state::Flags;
use crate::pool::mail::Binding;
use crate::recorder::Site;
use crate::{JobHandle, Name, Priority, Spawner, Task, drivers};

/// A job that is being described. Options come in any order, and one last call schedules it.
///
/// Its closure may borrow what lives for `'job`: `'static` from [`Spawner::job`], and the whole
/// scope from [`Scope::job`](crate::Scope::job). `D` is the data that it has [declared](Self::with).
#[must_use = "a job is scheduled only by `spawn`, `for_each` or the like"]
pub struct JobBuilder<'a, 'job, D = NoData> {
    pub(super) options: Options<'a>,
    pub(super) data: D,
    /// Invariant, so that a scope's builder cannot accept a shorter borrow.
    pub(super) borrows: PhantomData<&'job mut &'job ()>,
}

pub(super) struct Options<'a> {
    pub(super) spawner: &'a Spawner,
    site: &'static Site,
    scope: Option<&'a ScopeRef<'a>>,
    priority: Option<Priority>,
    prefer_local: Option<bool>,
    may_block: bool,
    pub(super) on: Option<Binding>,
    tag: Option<u64>,
    pub(super) batch: Option<usize>,
    pub(super) after: Dependencies,
}

impl Options<'_> {
    #[inline(always)]
    pub(super) fn describe(&self, cx: Cx<'_>) -> NewJob<'_> {
        let priority = self.priority.unwrap_or_else(|| cx.default_priority());
        let by_time = priority == Priority::Background && cx.core.guard_is_on();
        NewJob {
            site: Some(self.site),
            priority,
            route: match self.on {
                Some(_) => Route::Mail,
                None => Route::choose(
                    self.may_block,
                    self.prefer_local == Some(false),
                    cx.core.pool.limits().workers > 0,
                ),
            },
            flags: Flags::NONE,
            local: self.prefer_local.unwrap_or(cx.is_in_job()),
            tag: self.tag,
            after: &self.after,
            scope: self.scope,
            cut: Cut::choose(self.batch, by_time),
        }
    }

    /// Calls `last_edges` once it has a slot. From then on no job runs on this thread.
    ///
    /// # Safety
    /// `body` lives for the `'job` of the builder that these options came from, and nothing else
    /// uses what it borrows before the job has finished.
    #[inline(always)]
    pub(super) unsafe fn submit(
        &mut self,
        body: impl Body,
        last_edges: impl FnOnce(&mut Dependencies),
    ) -> JobHandle {
        let key = self.spawner.core.with_cx(
            #[inline(always)]
            |cx| {
                let free = drivers::reserve(cx, self.site);
                if let Some(binding) = self.on {
                    cx.core.pool.bind(free.index(), binding);
                }
                last_edges(&mut self.after);
                // SAFETY: `'job` is either `'static`, or a scope that does not end before its jobs have.
                unsafe { graph::submit(cx, free, &self.describe(cx), body) }
            },
        );
        self.handle(key)
    }

    /// For work that its caller runs.
    #[inline(always)]
    #[track_caller]
    pub(super) fn assert_unbound(&self) {
        assert!(
            self.on.is_none(),
            "a loop or a `run` belongs to its caller, and cannot be bound with `on`"
        );
    }

    #[inline(always)]
    fn add_dependency(&mut self, dependency: JobHandle) {
        let core = &self.spawner.core;
        self.after
            .add(dependency.key_in(core).unwrap_or(Key::FOREIGN), core);
    }

    #[inline]
    pub(super) fn handle(&self, key: Key) -> JobHandle {
        JobHandle::new(key, &self.spawner.core).in_scope(self.scope.map(|scope| scope.key))
    }
}

impl<'a, 'job, D> JobBuilder<'a, 'job, D> {
    /// The default is `Normal` outside a job, and that job's own priority inside one.
    #[inline]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.options.priority = Some(priority);
        self
    }

    /// Starts the job only after `dependency` has finished, and skips it if that failed. A
    /// [`Task`] or a [`Signal`](crate::Signal) can be passed by reference.
    #[inline(always)]
    pub fn after(mut self, dependency: impl Into<JobHandle>) -> Self {
        self.options.add_dependency(dependency.into());
        self
    }

    /// [`after`](Self::after), for each of `dependencies`.
    #[inline(always)]
    pub fn after_all(mut self, dependencies: impl IntoIterator<Item: Into<JobHandle>>) -> Self {
        for dependency in dependencies {
            self.options.add_dependency(dependency.into());
        }
        self
    }

    /// A number that the trace shows with the job, such as the tile that it loads.
    #[inline]
    pub fn tag(mut self, tag: u64) -> Self {
        self.options.tag = Some(tag);
        self
    }

    /// How many elements make one item of a parallel job or loop. Zero counts as one.
    ///
    /// The default suits most: batches shrink towards the end, a loop too short to be worth sharing
    /// stays on its caller, and under the frame guard a background job is cut by time.
    #[inline]
    pub fn batch(mut self, elements: usize) -> Self {
        self.options.batch = Some(elements);
        self
    }

    /// Whether the job goes on the caller's own deque, where it is taken newest first and its data
    /// is still in cache, or on the shared queue. The default is true inside a job.
    #[inline]
    pub fn prefer_local(mut self, local: bool) -> Self {
        self.options.prefer_local = Some(local);
        self
    }

    /// Keeps the job off outside threads while there are workers, so that its I/O never lands on
    /// the frame thread. Such a job always goes on a shared queue.
    #[inline]
    pub fn may_block(mut self) -> Self {
        self.options.may_block = true;
        self
    }
}

impl<'a, 'job> JobBuilder<'a, 'job> {
    /// `scope` is `None` only if `'job` is `'static`.
    #[inline(always)]
    pub(super) fn new(
        spawner: &'a Spawner,
        name: Name,
        at: &'static Location<'static>,
        scope: Option<&'a ScopeRef<'a>>,
    ) -> Self {
        let options = Options {
            spawner,
            site: spawner.recorder().site(name, at),
            scope,
            priority: None,
            prefer_local: None,
            may_block: false,
            on: None,
            tag: None,
            batch: None,
            after: Dependencies::NONE,
        };
        Self {
            options,
            data: NoData(()),
            borrows: PhantomData,
        }
    }

    /// Schedules `job`. A closure of up to 64 bytes is stored without allocating.
    #[inline(always)]
    pub fn spawn(mut self, job: impl FnOnce() + Send + 'job) -> JobHandle {
        // SAFETY: the closure lives for `'job`.
        unsafe { self.options.submit(Once(job), |_| ()) }
    }

    /// Schedules `job`, and keeps the value that it returns.
    pub fn spawn_task<T: Send + 'job>(self, job: impl FnOnce() -> T + Send + 'job) -> Task<T> {
        Task::new(self.options.spawner, |promise| {
            self.spawn(move || promise.keep(job()))
        })
    }

    /// Schedules one job that calls `job` with each index below `count`, in batches that any seat
    /// may take. After a panic no more batches start.
    pub fn spawn_parallel(
        mut self,
        count: usize,
        job: impl Fn(usize) + Send + Sync + 'job,
    ) -> JobHandle {
        let run = move |batch: Range<usize>| batch.for_each(&job);
        // SAFETY: the closure lives for `'job`.
        unsafe { self.options.submit(Batches { length: count, run }, |_| ()) }
    }

    pub(super) fn combine(self) -> JobHandle {
        let options = &self.options;
        options.handle(
            options
                .spawner
                .core
                .with_cx(|cx| graph::submit_bodiless(cx, &options.describe(cx))),
        )
    }
}

impl<D> fmt::Debug for JobBuilder<'_, '_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuilder")
            .field("name", &self.options.site.name())
            .finish_non_exhaustive()
    }
}
