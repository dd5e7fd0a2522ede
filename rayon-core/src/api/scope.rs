//! Tasks that borrow from their caller.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use framewise::foreign::WaitCall;
use parking_lot::Mutex;

use super::broadcast::BroadcastContext;
use super::inside;
use super::spawn::Order;
use crate::names::Source;
use crate::pool::{Context, Pool, wait, with_member};
use crate::task::{Call, Header, Kind, Latch, Payload, Task, never_unwind};

/// Spawns tasks that may borrow for `'scope`. A thread runs those that it spawned newest first.
pub struct Scope<'scope>(Tasks<'scope>);

/// As [`Scope`], but its tasks start in the order that they were spawned.
pub struct ScopeFifo<'scope>(Tasks<'scope>);

/// The tasks that one thread will wait for.
pub(super) struct Tasks<'scope> {
    pool: Arc<Pool>,
    call: Call,
    /// Counts the tasks, and the closure that opened the scope.
    latch: Latch,
    first_panic: Mutex<Option<Payload>>,
    /// Invariant, so that it cannot be shortened to let a task outlive what it borrows.
    borrows: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

/// A pointer to a scope, for its tasks, which end before it does.
struct Lent<S>(*const S);

// SAFETY: it stands for a shared reference.
unsafe impl<S: Sync> Send for Lent<S> {}

impl<S> Lent<S> {
    fn get(&self) -> *const S {
        self.0
    }
}

pub(super) trait AnyScope<'scope>: Sync + Sized {
    fn new(tasks: Tasks<'scope>) -> Self;
    fn tasks(&self) -> &Tasks<'scope>;

    /// Calls `op` on this thread, and waits for what it spawns into the pool.
    fn open<R>(pool: &Pool, op: impl FnOnce(&Self) -> R) -> R {
        with_member(|member| {
            let scope = Self::new(Tasks {
                pool: pool.to_arc(),
                call: Call::here(member),
                latch: Latch::new(member.parker.unparker()),
                first_panic: Mutex::new(None),
                borrows: PhantomData,
            });
            let result = catch_unwind(AssertUnwindSafe(|| op(&scope)));
            let tasks = scope.tasks();
            never_unwind(|| {
                // SAFETY: the latch began by counting `op`, and this frame outlasts the wait.
                unsafe { Latch::count_down(&tasks.latch, 0) };
                wait(member, pool, &tasks.call, WaitCall::Scope, &tasks.latch);
            });
            let panic = tasks.first_panic.lock().take();
            match (result, panic) {
                (Ok(result), None) => result,
                (Err(payload), _) | (_, Some(payload)) => resume_unwind(payload),
            }
        })
    }

    /// A task that the scope will wait for.
    fn task(&self, source: Source, body: impl FnOnce(&Self) + Send + 'scope) -> Task {
        let tasks = self.tasks();
        // Within the scope's call, the trace can say which item spawned it.
        let here = Context::with(|context| context.map(|context| context.call));
        let call = here
            .filter(|here| here.id == tasks.call.id)
            .unwrap_or(tasks.call);
        let header = Header {
            call,
            source,
            kind: Kind::Whole,
        };
        let (scope, counted) = (Lent(self), Lent(tasks));
        // SAFETY: the scope counts this task, so it is still open.
        let body = move || body(unsafe { &*scope.get() });
        // SAFETY: as above, until the count goes down, which is the last use.
        let then = move |item, panic: Option<Payload>| unsafe {
            let tasks = counted.get();
            if let Some(payload) = panic {
                (*tasks).first_panic.lock().get_or_insert(payload);
            }
            Latch::count_down(&raw const (*tasks).latch, item);
        };
        tasks.latch.count_up(1);
        // SAFETY: `body` lives for `'scope`, which outlasts the scope, which waits for `then`.
        unsafe { Task::boxed(header, body, then) }
    }

    fn start(&self, order: Order, source: Source, body: impl FnOnce(&Self) + Send + 'scope) {
        order.push(&self.tasks().pool, self.task(source, body));
    }

    fn start_everywhere<F>(&self, source: Source, body: F)
    where
        F: Fn(&Self, BroadcastContext<'_>) + Send + Sync + 'scope,
    {
        let (Tasks { pool, call, .. }, body) = (self.tasks(), Arc::new(body));
        pool.post(call.host, |index| {
            let (body, size) = (Arc::clone(&body), pool.size());
            self.task(source, move |scope| {
                body(scope, BroadcastContext::new(index, size))
            })
        });
    }
}

/// The two kinds of scope differ only in their names and their order.
macro_rules! kind_of_scope {
    ($Scope:ident, $order:expr, $spawn:ident, $scope:ident, $in_place:ident) => {
        impl<'scope> AnyScope<'scope> for $Scope<'scope> {
            fn new(tasks: Tasks<'scope>) -> Self {
                $Scope(tasks)
            }

            fn tasks(&self) -> &Tasks<'scope> {
                &self.0
            }
        }

        impl<'scope> $Scope<'scope> {
            /// Starts a task, which ends before the scope does. It may spawn more.
            #[track_caller]
            pub fn $spawn<BODY>(&self, body: BODY)
            where
                BODY: FnOnce(&$Scope<'scope>) + Send + 'scope,
            {
                self.start($order, Source::of::<BODY>(), body);
            }

            /// Starts a task on each thread of the pool. They end before the scope does.
            #[track_caller]
            pub fn spawn_broadcast<BODY>(&self, body: BODY)
            where
                BODY: Fn(&$Scope<'scope>, BroadcastContext<'_>) + Send + Sync + 'scope,
            {
                self.start_everywhere(Source::of::<BODY>(), body);
            }
        }

        impl fmt::Debug for $Scope<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($Scope))
                    .field("num_threads", &self.0.pool.size())
                    .finish_non_exhaustive()
            }
        }

        /// Calls `op` in the pool, and waits for all the tasks that it spawns.
        ///
        /// # Panics
        /// If `op` or a task did, once all have ended.
        #[track_caller]
        pub fn $scope<'scope, OP, R>(op: OP) -> R
        where
            OP: FnOnce(&$Scope<'scope>) -> R + Send,
            R: Send,
        {
            let source = Source::of::<OP>();
            Context::with_pool(|pool| inside(pool, source, |_| $Scope::open(pool, op)))
        }

        #[doc = concat!("As [`", stringify!($scope), "`], but `op` stays on this thread and outside the pool.")]
        pub fn $in_place<'scope, OP, R>(op: OP) -> R
        where
            OP: FnOnce(&$Scope<'scope>) -> R,
        {
            Context::with_pool(|pool| $Scope::open(pool, op))
        }
    };
}

kind_of_scope!(Scope, Order::NewestFirst, spawn, scope, in_place_scope);
kind_of_scope!(
    ScopeFifo,
    Order::AsSpawned,
    spawn_fifo,
    scope_fifo,
    in_place_scope_fifo
);
