//! The jobs on a thread's stack.

use std::cell::Cell;
use std::ptr;

use framewise_trace::format::{FrameIndex, JobId, ThreadId};

use super::core::Core;
use super::cx::Cx;
use super::halves::Halves;
use super::home::current_of_host;
use super::local::Local;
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
#[inline(always)]
pub(crate) fn with_current<R>(f: impl FnOnce(Option<&Active>) -> R) -> R {
    let own = current();
    let innermost = if own.is_null() {
        current_of_host()
    } else {
        own
    };
    // SAFETY: `enter` keeps the pointer null or on a frame further down this thread's stack.
    f(unsafe { innermost.as_ref() })
}

#[inline]
pub(super) fn current() -> *const Active {
    CURRENT.with(Cell::get)
}

#[inline]
pub(super) fn swap_current(active: *const Active) -> *const Active {
    CURRENT.with(|current| current.replace(active))
}

impl Core {
    /// A job of one library may run inside a wait of another, so all keep it in the same place.
    #[inline(always)]
    fn swap_current(&self, is_at_home: bool, active: *const Active) -> *const Active {
        if is_at_home {
            swap_current(active)
        } else {
            std::hint::cold_path();
            (self.home.swap_current)(active)
        }
    }
}

/// For a thread whose locals are being destroyed under its jobs.
pub(super) fn forget_current() {
    let _ = CURRENT.try_with(|current| current.set(ptr::null()));
}

impl Active {
    #[inline]
    pub(crate) fn cx(&self) -> Cx<'_> {
        // SAFETY: `enter` borrows both for longer than the `Active` exists.
        unsafe { Cx::new(&*self.core, &*self.local) }
    }

    #[inline]
    pub(crate) fn belongs_to(&self, core: &Core) -> bool {
        ptr::eq(self.core, core)
    }
}

/// Restores the stack, also while unwinding.
struct Leave<'a> {
    cx: Cx<'a>,
    is_at_home: bool,
    below: *const Active,
    outer: *const Active,
}

impl Drop for Leave<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.cx.local.top.set(self.below);
        self.cx.core.swap_current(self.is_at_home, self.outer);
    }
}

impl Cx<'_> {
    /// Calls `f` with `work` on top of this thread's stack.
    #[inline(always)]
    pub(crate) fn enter<R>(self, work: Work, f: impl FnOnce(&Active) -> R) -> R {
        let active = Active {
            work,
            core: self.core,
            local: self.local,
            below: self.local.top.get(),
            blocked: Cell::new(false),
            halves: Halves::new(self.core.offered_halves),
        };
        self.local.top.set(&active);
        let is_at_home = self.core.is_at_home();
        let _leave = Leave {
            cx: self,
            is_at_home,
            below: active.below,
            outer: self.core.swap_current(is_at_home, &active),
        };
        f(&active)
    }

    /// Calls `f` with the innermost job. It lives in a stack frame, so it cannot be returned.
    #[inline(always)]
    pub(crate) fn with_top<R>(self, f: impl FnOnce(Option<&Active>) -> R) -> R {
        // SAFETY: `enter` keeps the pointer null or on a frame further down this thread's stack,
        // which outlives this call.
        f(unsafe { self.local.top.get().as_ref() })
    }

    /// What the innermost job is.
    #[inline(always)]
    pub(crate) fn work(self) -> Option<Work> {
        self.with_top(|top| Some(top?.work))
    }

    #[inline(always)]
    pub(crate) fn is_in_job(self) -> bool {
        !self.local.top.get().is_null()
    }

    /// Shows `test` the jobs on the stack, innermost first, until it accepts one.
    pub(crate) fn any_on_stack(self, mut test: impl FnMut(&Work) -> bool) -> bool {
        self.with_top(|top| {
            // SAFETY: as in `with_top`; each lies further down the stack than the one before.
            std::iter::successors(top, |active| unsafe { active.below.as_ref() })
                .any(|active| test(&active.work))
        })
    }

    pub(crate) fn is_on_stack(self, key: Key) -> bool {
        self.any_on_stack(|work| work.key == Some(key))
    }

    /// The priority of work that names none (T2).
    #[inline]
    pub(crate) fn default_priority(self) -> Priority {
        self.work().map_or(Priority::Normal, |work| work.priority)
    }

    /// The frame that new work belongs to (R7).
    #[inline(always)]
    pub(crate) fn frame(self) -> Option<FrameIndex> {
        match self.work() {
            Some(work) => work.frame,
            None => self.local.log.as_ref()?.current_frame(),
        }
    }

    /// This thread, or its job, as the reason why a job is ready.
    #[inline(always)]
    pub(crate) fn as_releaser(self) -> Releaser {
        match self.work().and_then(|work| work.id) {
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
        self.work().unwrap_or_else(|| Work {
            key: None,
            id: None,
            cancelled_with: None,
            priority: Priority::Normal,
            frame: self.frame(),
            seat_optional: true,
        })
    }
}
