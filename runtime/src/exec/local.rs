//! What each thread keeps for each scheduler that it uses.

use std::cell::{Cell, Ref, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::Weak;

use framewise_trace::format::{JobId, MarkKind, SpanKind};

use super::Core;
use super::active::Active;
use super::needs::NeedsPool;
use crate::ThreadRole;
use crate::jobs::key::Key;
use crate::jobs::state::State;
use crate::jobs::store::SlotCache;
use crate::pool::seat::{HeldSeat, SeatKind};
use crate::recorder::{ThreadLog, Ticks};
use crate::sync::per_thread;

/// A scheduler as one thread sees it.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'a> {
    pub(crate) core: &'a Core,
    pub(crate) local: &'a Local,
}

pub(crate) struct Local {
    core_id: u64,
    core: Weak<Core>,
    /// Its record among the sleepers.
    pub(crate) index: u32,
    pub(crate) role: ThreadRole,
    pub(crate) seat_kind: SeatKind,
    pub(crate) log: Option<ThreadLog>,
    pub(crate) slots: SlotCache,
    /// Never borrowed while a job runs, because a job may give the seat away.
    seat: RefCell<Option<HeldSeat>>,
    pub(super) last_seat: Cell<u16>,
    /// The innermost job on this thread's stack, or null.
    pub(super) top: Cell<*const Active>,
    /// Whether a job on the stack counts against the background limits.
    pub(super) has_place: Cell<bool>,
    pub(super) unsettled: Unsettled,
    /// Whether the end of the last item can still serve as the start of the next.
    pub(super) time_is_fresh: Cell<bool>,
    pub(super) needs: NeedsPool,
    /// The scheduler was dropped inside a job here, and has no workers to finish its work.
    pub(super) shutdown_due: Cell<bool>,
}

/// What a thread has put off between two items, in the hope that the next makes it needless.
/// It is settled before the thread does anything else that may take long.
#[derive(Default)]
pub(super) struct Unsettled {
    /// A job that it has just released. It counts as the newest entry of its own deque.
    pub(super) released: Cell<Option<(Key, State)>>,
    pub(super) finished: Finished,
    /// It has freed a background place, and told nobody.
    pub(super) place: Cell<bool>,
}

/// Jobs of one scope that have finished, and that the scope has not been told of.
#[derive(Default)]
pub(super) struct Finished {
    pub(super) scope: Cell<Option<Key>>,
    pub(super) count: Cell<u64>,
    pub(super) last: Cell<Option<Key>>,
}

per_thread! {
    /// The `Local` that was used last, or null.
    static LAST: Cell<*const Local> = Cell::new(ptr::null())
}
per_thread! {
    static LOCALS: RefCell<Vec<Rc<Local>>> = RefCell::new(Vec::new())
}

impl Local {
    fn new(core: &Core, role: ThreadRole) -> Self {
        Self {
            core_id: core.id,
            core: core.downgrade(),
            index: core.sleepers.register(),
            role,
            seat_kind: match role {
                ThreadRole::Outside => SeatKind::Helper,
                ThreadRole::IdleWorker => SeatKind::Idle,
                _ => SeatKind::Worker,
            },
            log: core.recorder.thread_log(role),
            slots: SlotCache::new(),
            seat: RefCell::new(None),
            last_seat: Cell::new(u16::MAX),
            top: Cell::new(ptr::null()),
            has_place: Cell::new(false),
            unsettled: Unsettled::default(),
            time_is_fresh: Cell::new(false),
            needs: NeedsPool::new(),
            shutdown_due: Cell::new(false),
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        // Only `process::exit` inside a job gets here with one running, and it never returns there.
        if !self.top.get().is_null() {
            super::active::forget_current();
        }
        let _ = LAST.try_with(|last| {
            if ptr::eq(last.get(), self) {
                last.set(ptr::null());
            }
        });
        // Loom destroys thread-locals where its atomics can no longer be used.
        if let Some(core) = self.core.upgrade().filter(|_| !cfg!(loom)) {
            core.slots.flush(&self.slots);
            core.sleepers.unregister(self.index);
        }
    }
}

impl Core {
    /// Calls `f` with this scheduler as the calling thread sees it.
    #[inline(always)]
    pub(crate) fn with_cx<R>(&self, f: impl FnOnce(Cx<'_>) -> R) -> R {
        // SAFETY: a `Local` clears `LAST` when it is dropped, so the pointer is valid now. It stays
        // so during `f`: a `Local` is dropped only when its scheduler is gone, or by a frame
        // further down this thread's stack.
        let last =
            unsafe { LAST.with(Cell::get).as_ref() }.filter(|local| local.core_id == self.id);
        let found;
        let local = match last {
            Some(local) => local,
            None => {
                found = self.find_local();
                &found
            }
        };
        f(Cx { core: self, local })
    }

    #[cold]
    fn find_local(&self) -> Rc<Local> {
        let known = LOCALS.try_with(|locals| {
            locals
                .borrow()
                .iter()
                .find(|local| local.core_id == self.id)
                .cloned()
        });
        let local = known
            .ok()
            .flatten()
            .unwrap_or_else(|| self.add_local(ThreadRole::Outside));
        LAST.with(|last| last.set(Rc::as_ptr(&local)));
        local
    }

    /// While the thread's locals are being destroyed, the result lasts only as long as its caller.
    fn add_local(&self, role: ThreadRole) -> Rc<Local> {
        let local = Rc::new(Local::new(self, role));
        forget_locals(|old| old.core.strong_count() == 0 || old.core_id == self.id);
        let _ = LOCALS.try_with(|locals| locals.borrow_mut().push(Rc::clone(&local)));
        local
    }

    /// Runs `f` as a thread of the pool. Before and after, in its hooks, it is an outside thread.
    pub(crate) fn with_pool_thread(&self, role: ThreadRole, f: impl FnOnce(Cx<'_>)) {
        let local = self.add_local(role);
        f(Cx {
            core: self,
            local: &local,
        });
        forget_locals(|old| old.core_id == self.id);
    }
}

impl Drop for Core {
    /// Other threads let go of their rings when they end, or next meet a new scheduler.
    fn drop(&mut self) {
        if !cfg!(loom) {
            forget_locals(|old| old.core_id == self.id);
        }
    }
}

fn forget_locals(is_unwanted: impl Fn(&Local) -> bool) {
    // They are dropped outside the borrow, since dropping one may drop a scheduler.
    let take = |locals: &RefCell<Vec<Rc<Local>>>| -> Vec<_> {
        locals
            .borrow_mut()
            .extract_if(.., |local| is_unwanted(local))
            .collect()
    };
    drop(LOCALS.try_with(take));
}

impl<'a> Cx<'a> {
    #[inline]
    pub(crate) fn seat(self) -> Ref<'a, Option<HeldSeat>> {
        self.local.seat.borrow()
    }

    #[inline]
    pub(crate) fn seat_index(self) -> Option<u16> {
        self.seat().as_ref().map(HeldSeat::index)
    }

    #[inline]
    pub(super) fn sit(self, seat: HeldSeat) {
        self.local.last_seat.set(seat.index());
        self.local.seat.replace(Some(seat));
    }

    #[inline]
    pub(super) fn stand(self) -> Option<HeldSeat> {
        self.local.seat.take()
    }

    /// Returns whether the thread has a seat now.
    #[inline(always)]
    pub(super) fn try_sit(self) -> bool {
        self.seat().is_some() || self.take_seat()
    }

    fn take_seat(self) -> bool {
        self.core
            .seats
            .take(self.local.seat_kind, self.local.last_seat.get())
            .map(|seat| self.sit(seat))
            .is_some()
    }

    #[inline]
    pub(crate) fn is_outside(self) -> bool {
        self.local.seat_kind == SeatKind::Helper
    }

    /// The time, if it is being recorded.
    #[inline]
    pub(crate) fn recorded_time(self) -> Ticks {
        if self.local.log.is_some() {
            self.core.recorder.now()
        } else {
            0
        }
    }

    pub(crate) fn mark(self, kind: MarkKind) {
        if let Some(log) = &self.local.log {
            log.mark(kind, self.core.recorder.now());
        }
    }

    pub(super) fn begin_span(self, kind: SpanKind) {
        if let Some(log) = &self.local.log {
            self.local.time_is_fresh.set(false);
            log.begin_span(kind, self.core.recorder.now());
        }
    }

    pub(super) fn end_span(self, ended_by: Option<JobId>) {
        if let Some(log) = &self.local.log {
            self.local.time_is_fresh.set(false);
            log.end_span(self.core.recorder.now(), ended_by);
        }
    }

    /// Sleeps until roused. The thread has prepared to.
    pub(super) fn park(self) {
        self.begin_span(SpanKind::Park);
        self.core.sleepers.park(self.local.index);
        self.end_span(None);
    }
}
