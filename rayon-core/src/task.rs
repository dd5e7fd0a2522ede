//! A closure on its way to another thread, and the latch that says it has run.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_utils::sync::Unparker;
use framewise::Priority;
use framewise::foreign::Origin;

use crate::host::Host;
use crate::names::{Label, Source};

pub(crate) type Payload = Box<dyn Any + Send>;

/// An outermost call into rayon, or a spawned task, with all that it forks.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// A wait runs only the tasks of its own call.
    pub id: u64,
    pub class: Class,
    pub host: &'static Host,
    /// The item that forks, or the job that called.
    pub origin: Origin,
}

/// Work that the same threads may run at the same priority, and that so shares queues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Class(u8);

const PRIORITIES: [Priority; 4] = [
    Priority::High,
    Priority::Normal,
    Priority::Low,
    Priority::Background,
];

impl Class {
    pub const COUNT: usize = 2 * PRIORITIES.len();

    /// `detached` is for what was spawned with no scope, which no frame waits for.
    #[inline]
    pub fn new(priority: Priority, detached: bool) -> Class {
        Class(2 * (priority as u8).min(3) + u8::from(detached))
    }

    /// The most urgent first.
    pub fn all() -> impl Iterator<Item = Class> {
        (0..Class::COUNT as u8).map(Class)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    #[inline]
    pub fn priority(self) -> Priority {
        PRIORITIES[self.index() / 2]
    }

    #[inline]
    pub fn is_background(self) -> bool {
        self.priority() == Priority::Background
    }

    pub fn is_detached(self) -> bool {
        self.0 % 2 == 1
    }
}

/// How a task came to be.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// The second half of a join.
    Half,
    /// Any other that is waited for, or is a share of a broadcast.
    Whole,
    /// Its spawner may block until it has run, without telling anyone.
    Spawned {
        at: Duration,
        label: &'static Label,
        /// Whether the spawner holds a place.
        from_inside: bool,
    },
}

/// What every task begins with.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub call: Call,
    pub source: Source,
    pub kind: Kind,
}

/// Runs a task's closure as an item of the trace. Returns the item's number, and its panic.
pub(crate) type Recorded<'a> = &'a dyn Fn(&mut dyn FnMut()) -> (u64, Option<Payload>);

#[repr(C)]
struct Erased {
    header: Header,
    run: unsafe fn(NonNull<Erased>, Recorded<'_>),
}

/// The one right to run a task. It must be used: a task that is dropped is waited for in vain.
#[must_use]
#[derive(PartialEq)]
pub(crate) struct Task(NonNull<Erased>);

// SAFETY: tasks are made only of closures and results that are `Send`.
unsafe impl Send for Task {}

impl Task {
    /// A task on the heap. `then` is told how `body` ended, once its item has been recorded.
    ///
    /// # Safety
    /// What the closures borrow lives until `then` is called, and as long as that uses it.
    pub unsafe fn boxed<B, T>(header: Header, body: B, then: T) -> Task
    where
        B: FnOnce() + Send,
        T: FnOnce(u64, Option<Payload>) + Send,
    {
        #[repr(C)]
        struct Boxed<B, T>(Erased, Option<B>, T);

        let run = |this: NonNull<Erased>, recorded: Recorded<'_>| {
            // SAFETY: it was leaked below as this type, and a task is run once.
            let mut this = unsafe { Box::from_raw(this.cast::<Boxed<B, T>>().as_ptr()) };
            let (item, panic) = recorded(&mut || this.1.take().expect("it runs once")());
            (this.2)(item, panic);
        };
        let boxed = Box::new(Boxed(Erased { header, run }, Some(body), then));
        Task(NonNull::from(Box::leak(boxed)).cast())
    }

    #[inline]
    pub fn header(&self) -> &Header {
        // SAFETY: a task lives until it has run, which takes `self`.
        &unsafe { self.0.as_ref() }.header
    }

    pub fn run(self, recorded: Recorded<'_>) {
        // SAFETY: as in `header`, and `run` was made for the type that it is the start of.
        unsafe { (self.0.as_ref().run)(self.0, recorded) }
    }
}

/// A task in the stack frame of the thread that waits for it.
#[repr(C)]
pub(crate) struct StackTask<F, R> {
    erased: Erased,
    pub latch: Latch,
    /// These two belong to whoever has the `Task`, and once the latch is set to the waiter.
    closure: UnsafeCell<Option<F>>,
    result: UnsafeCell<Option<Result<R, Payload>>>,
}

/// The closure is told whether it came through a queue.
impl<F: FnOnce(bool) -> R + Send, R: Send> StackTask<F, R> {
    #[inline]
    pub fn new(header: Header, waiter: &Unparker, closure: F) -> Self {
        StackTask {
            erased: Erased {
                header,
                run: Self::run,
            },
            latch: Latch::new(waiter),
            closure: UnsafeCell::new(Some(closure)),
            result: UnsafeCell::new(None),
        }
    }

    /// # Safety
    /// It is called once. Until the latch is set or the task is back, `self` stays where it is, and
    /// the waiter's `Unparker` lives.
    #[inline]
    pub unsafe fn lend(&self) -> Task {
        Task(NonNull::from(self).cast())
    }

    #[inline]
    pub fn is(&self, task: &Task) -> bool {
        task.0 == NonNull::from(self).cast()
    }

    unsafe fn run(this: NonNull<Erased>, recorded: Recorded<'_>) {
        let this = this.cast::<Self>().as_ptr().cast_const();
        // SAFETY: the waiter keeps it alive, and touches neither cell before the latch is set.
        unsafe {
            let (closure, result) = ((*this).closure.get(), (*this).result.get());
            let (item, panic) = recorded(&mut || *result = (*closure).take().map(|f| Ok(f(true))));
            if let Some(payload) = panic {
                *result = Some(Err(payload));
            }
            Latch::count_down(&raw const (*this).latch, item);
        }
    }

    /// The closure of a task that was not lent, or is back.
    #[inline]
    pub fn into_closure(self) -> F {
        self.closure.into_inner().expect("nobody has run it")
    }

    /// How it ended. The latch is set.
    #[inline]
    pub fn into_result(self) -> Result<R, Payload> {
        self.result.into_inner().expect("it has run")
    }
}

/// Counts what one thread is waiting for.
pub(crate) struct Latch {
    left: AtomicUsize,
    /// The item that set it. Relaxed: setting `left` to zero publishes it.
    ended_by: AtomicU64,
    waiter: *const Unparker,
}

// SAFETY: the pointer is only read, and an `Unparker` is `Sync`.
unsafe impl Sync for Latch {}
// SAFETY: as above.
unsafe impl Send for Latch {}

impl Latch {
    /// It starts at one.
    #[inline]
    pub fn new(waiter: &Unparker) -> Latch {
        Latch {
            left: AtomicUsize::new(1),
            ended_by: AtomicU64::new(0),
            waiter: ptr::from_ref(waiter),
        }
    }

    /// The caller is counted itself, so the latch cannot be set meanwhile: Relaxed will do.
    pub fn count_up(&self, tasks: usize) {
        self.left.fetch_add(tasks, Relaxed);
    }

    /// It takes a pointer because the waiter may free the latch before this returns.
    ///
    /// # Safety
    /// The caller is one of those counted, and the latch and its waiter's `Unparker` live until it
    /// is set.
    pub unsafe fn count_down(this: *const Latch, item: u64) {
        // SAFETY: the latch is not set before the last store below, which is its last use.
        unsafe {
            // AcqRel and Acquire: the last to finish sees what all did, and passes it on.
            let others = |left: usize| (left > 1).then(|| left - 1);
            if (*this).left.fetch_update(AcqRel, Acquire, others).is_err() {
                let waiter = (*(*this).waiter).clone();
                (*this).ended_by.store(item, Relaxed);
                (*this).left.store(0, Release);
                waiter.unpark();
            }
        }
    }

    /// Acquire: the waiter sees all that the tasks did.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.left.load(Acquire) == 0
    }

    pub fn ended_by(&self) -> u64 {
        self.ended_by.load(Relaxed)
    }
}

/// Calls `f`, and aborts if it panics: other threads are using the caller's stack frame.
#[inline]
pub(crate) fn never_unwind<R>(f: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(f)).unwrap_or_else(|_| std::process::abort())
}
