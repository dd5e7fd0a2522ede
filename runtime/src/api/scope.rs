//! Jobs that borrow.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::ptr::NonNull;

use crate::graph::{self, ScopeRef};
use crate::lock::Mutex;
use framewise_trace::format::WaitCall;

use crate::jobs::failures::Collected;
use crate::jobs::key::Key;
use crate::pool::obligations::Target;
use crate::unwind::discard;
use crate::{JobBuilder, Name, Shared, Spawner, wait};

/// Schedules jobs that borrow from outside it. See [`Spawner::scope`].
///
/// As in [`std::thread::Scope`], `'scope` is the time in which its jobs may run, and `'env` that of
/// the data that they borrow.
pub struct Scope<'scope, 'env: 'scope> {
    spawner: &'env Spawner,
    pub(super) this: ScopeRef<'env>,
    scratch: Mutex<Vec<Scratch<'env>>>,
    /// Invariant, so that neither can be shortened to let a job outlive what it borrows.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// A box that may be moved while pointers into it are in use, which `Box` itself forbids.
struct Scratch<'env>(NonNull<dyn Send + 'env>);

// SAFETY: it owns a value that is `Send`.
unsafe impl Send for Scratch<'_> {}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and a scope drops it only after its jobs have finished.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Begins to describe a job that may borrow for the whole scope. Its jobs may call this too.
    #[inline]
    #[track_caller]
    pub fn job(&'scope self, name: impl Into<Name>) -> JobBuilder<'scope, 'scope> {
        JobBuilder::new(
            self.spawner,
            name.into(),
            Location::caller(),
            Some(&self.this),
        )
    }

    /// Lets this scope's jobs declare `value` [`with`](JobBuilder::with) a read or a write.
    pub fn share<T: ?Sized>(&'scope self, value: &'scope mut T) -> Shared<'scope, T> {
        // SAFETY: the value is borrowed exclusively for the whole scope.
        unsafe { Shared::new(NonNull::from(value)) }
    }

    /// Like [`share`](Self::share), for a value that passes from job to job and is not needed
    /// afterwards. The scope boxes it, and drops it at its end.
    pub fn scratch<T: Send + 'env>(&'scope self, value: T) -> Shared<'scope, T> {
        let value = NonNull::from(Box::leak(Box::new(value)));
        self.scratch.lock().push(Scratch(value));
        // SAFETY: the scope only drops the value, after its jobs have finished.
        unsafe { Shared::new(value) }
    }

    /// The scheduler that the scope's jobs run on.
    pub fn spawner(&self) -> &'env Spawner {
        self.spawner
    }
}

impl Spawner {
    /// Calls `f`, which may schedule jobs that borrow, and then waits for all of them as
    /// [`complete`](Self::complete) would.
    ///
    /// ```
    /// let jobs = framewise::Scheduler::builder().build().unwrap();
    /// let (mut bodies, mut sounds) = (vec![1, 2], vec![3]);
    /// jobs.scope(|s| {
    ///     let physics = s.job("physics").spawn(|| bodies.push(4));
    ///     s.job("audio").after(physics).spawn(|| sounds.clear());
    /// });
    /// assert_eq!((bodies.len(), sounds.len()), (3, 0));
    /// ```
    ///
    /// # Panics
    /// After all its jobs have ended, it resumes the first panic, of `f` or of a job, that no wait
    /// has returned as an error. It also panics if a job could never start, because it depends on
    /// the job that opened the scope; that job is skipped.
    pub fn scope<'env, R>(
        &'env self,
        f: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        self.core.with_cx(|cx| {
            let index = cx.core.groups.take();
            let group = self.core.groups.get(index);
            let key = Key::new(index, group.open(cx.core.slots.high_water()));
            let forking = graph::begin_forking(cx);
            graph::publish_fork(cx, Target::Scope(key));

            let this = ScopeRef {
                key,
                group,
                opener: cx.local.index,
            };
            let scope = Scope {
                spawner: self,
                this,
                scratch: Mutex::default(),
                lifetimes: PhantomData,
            };
            let result = catch_unwind(AssertUnwindSafe(|| f(&scope)));
            let result = result.map_err(|payload| group.keep_panic(Collected::default(), payload));
            // The wait for a scope cannot fail: it skips the jobs that are stuck.
            let wait = || while wait::until(cx, Target::Scope(key), WaitCall::Scope).is_err() {};
            match result {
                Ok(_) => wait(),
                Err(()) => wait::while_unwinding(cx, wait),
            }

            drop(forking);
            let mut panics = group.close();
            cx.core.failures.close_scope(key);
            cx.core.groups.give_back(index);
            let first = panics
                .iter()
                .position(|(collected, _)| !collected.get())
                .map(|at| panics.remove(at).1);
            panics.into_iter().for_each(discard);
            match (first, result) {
                (None, Ok(result)) => result,
                (first, result) => {
                    discard(result);
                    std::mem::take(&mut *scope.scratch.lock())
                        .into_iter()
                        .for_each(discard);
                    resume_unwind(first.expect("the panic of `f` is never collected"))
                }
            }
        })
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
