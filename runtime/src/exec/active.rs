//! The jobs on a thread's stack.

use std::cell::Cell;
use std::ptr;

use framewise_trace::format::{FrameIndex, JobId, ThreadId};

use super::join::Halves;
use super::local::Local;
use super::{Core, Cx};
use crate::Priority;
use crate::jobs::key::Key;
use crate::recorder::Releaser;
use crate::sync::per_thread;

/// What a thread is running: an item, or a `join` or loop that an outside thread began.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    /// The job whose waiters may help with what this forks.
    pub(crate) key: Option<Key>,
    /// What the trace calls the parent of the jobs that this schedules.
    pub(crate) id: Option<JobId>,
    /// The job whose cancellation `is_cancelled` reports.
    pub(crate) cancelled_with: Option<Key>,
    pub(crate) priority: Priority,
    pub(crate) frame: Option<FrameIndex>,
    /// Whether it, and all beneath it, is an outside thread's own work, which needs no seat (J7).
    pub(crate) seat_optional: bool,
}

/// A [`Work`] in progress. It lives in the stack frame that runs it.
pub(crate) struct Active {
    pub(crate) work: Work,
    core: *const Core,
    local: *const Local,
    below: *const Active,
    /// Whether it is inside `blocking`.
    pub(crate) blocked: Cell<bool>,
    pub(crate) halves: Halves,
}

per_thread! {
    /// The innermost `Active` of any scheduler, or null.
    static CURRENT: Cell<*const Active> = Cell::new(ptr::null())
}

/// Calls `f` with what the calling thread is running, if anything.
#[inline]
pub(crate) fn with_current<R>(f: impl FnOnce(Option<&Active>) -> R) -> R {
    // SAFETY: `enter` keeps the pointer null or on a frame further down this thread's stack.
    f(unsafe { CURRENT.with(Cell::get).as_ref() })
}

/// For a thread whose locals are being destroyed under its jobs.
pub(super) fn forget_current() {
    let _ = CURRENT.try_with(|current| current.set(ptr::null()));
}

impl Active {
    #[inline]
    pub(crate) fn cx(&self) -> Cx<'_> {
        // SAFETY: `enter` borrows both for longer than the `Active` exists.
        unsafe {
            Cx {
                core: &*self.core,
                local: &*self.local,
            }
        }
    }

    #[inline]
    pub(crate) fn belongs_to(&self, core: &Core) -> bool {
        ptr::eq(self.core, core)
    }
}

/// Restores the stack, also while unwinding.
struct Leave<'a> {
    active: &'a Active,
    outer: *const Active,
}

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        self.active.cx().local.top.set(self.active.below);
        CURRENT.with(|current| current.set(self.outer));
    }
}

impl<'a> Cx<'a> {
    #[inline(always)]
    pub(crate) fn enter<R>(self, work: Work, f: impl FnOnce(&Active) -> R) -> R {
        let active = Active {
            work,
            core: self.core,
            local: self.local,
            below: self.local.top.get(),
            blocked: Cell::new(false),
            halves: Halves::new(self.core.limits.offered_halves),
        };
        self.local.top.set(&active);
        let _leave = Leave {
            active: &active,
            outer: CURRENT.with(|current| current.replace(&active)),
        };
        f(&active)
    }

    /// The innermost job. The reference must not be kept past the caller's own stack frame.
    #[inline]
    pub(crate) fn top(self) -> Option<&'a Active> {
        // SAFETY: `enter` keeps the pointer null or on a frame further down this thread's stack,
        // which outlives the caller's.
        unsafe { self.local.top.get().as_ref() }
    }

    /// The jobs on the stack, innermost first.
    pub(crate) fn stack(self) -> impl Iterator<Item = &'a Active> {
        // SAFETY: as in `top`; each lies further down the stack than the one before.
        std::iter::successors(self.top(), |active| unsafe { active.below.as_ref() })
    }

    pub(crate) fn is_on_stack(self, key: Key) -> bool {
        self.stack().any(|active| active.work.key == Some(key))
    }

    /// The priority of work that names none (T2).
    #[inline]
    pub(crate) fn default_priority(self) -> Priority {
        self.top()
            .map_or(Priority::Normal, |active| active.work.priority)
    }

    /// The frame that new work belongs to (R7).
    #[inline(always)]
    pub(crate) fn frame(self) -> Option<FrameIndex> {
        match self.top() {
            Some(active) => active.work.frame,
            None => self.local.log.as_ref()?.current_frame(),
        }
    }

    /// This thread, or its job, as the reason why a job is ready.
    #[inline(always)]
    pub(crate) fn as_releaser(self) -> Releaser {
        match self.top().and_then(|active| active.work.id) {
            Some(job) => Releaser::parent(job),
            None => Releaser::thread(
                self.local
                    .log
                    .as_ref()
                    .map_or(ThreadId(0), |log| log.thread()),
            ),
        }
    }

    /// Work that continues what the thread is doing, and has no job of its own.
    #[inline(always)]
    pub(crate) fn inherited_work(self) -> Work {
        self.top()
            .map(|active| active.work)
            .unwrap_or_else(|| Work {
                key: None,
                id: None,
                cancelled_with: None,
                priority: Priority::Normal,
                frame: self.frame(),
                seat_optional: true,
            })
    }
}
