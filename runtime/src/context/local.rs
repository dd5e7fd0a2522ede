//! What each thread keeps for each scheduler that it uses.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::active::Active;
use super::core::Core;
use super::cx::Cx;
use super::home::Home;
use super::mailboxes::OwnMailboxes;
use super::search_lists::SpareLists;
use crate::ThreadRole;
use crate::jobs::key::Key;
use crate::jobs::store::SlotCache;
use crate::pool::overseer::Absence;
use crate::pool::seat::{HeldSeat, SeatKind};
use crate::pool::sources::AtHand;
use crate::recorder::{Releaser, ThreadLog};
use crate::sync::per_thread;

pub(crate) struct Local {
    core_id: u64,
    core: Weak<Core>,
    home: &'static Home,
    /// Its index among the pool's threads.
    pub(crate) index: u32,
    pub(crate) seat_kind: SeatKind,
    pub(crate) log: Option<ThreadLog>,
    pub(crate) slots: SlotCache,
    /// Never borrowed while a job runs, because a job may give the seat away.
    pub(super) seat: RefCell<Option<HeldSeat<'static>>>,
    pub(super) last_seat: Cell<u16>,
    /// The innermost job on this thread's stack, or null.
    pub(super) top: Cell<*const Active>,
    /// Whether a job on the stack counts against the background limits.
    pub(crate) has_place: Cell<bool>,
    /// What it last stepped aside for, and the outermost job that it had then.
    pub(crate) last_absence: Cell<(Absence, Option<Key>)>,
    pub(crate) unsettled: Unsettled,
    /// Whether the end of the last item can still serve as the start of the next.
    pub(crate) time_is_fresh: Cell<bool>,
    pub(crate) search_lists: SpareLists,
    pub(crate) ending: Cell<Option<Ending>>,
    /// Whether the thread was started for a waiter, in a pool with no workers.
    pub(crate) is_rescuer: Cell<bool>,
    /// When one of its waits was last failed, because no such thread could be started.
    pub(crate) turned_down: Cell<Option<Instant>>,
    /// What to do when the thread next returns to the engine's own code.
    pub(crate) on_leaving: Cell<Option<fn(Cx<'_>)>>,
    pub(crate) mailboxes: OwnMailboxes,
    /// Counts the polls that left their future unfinished. It wraps.
    pub(crate) polls: Cell<u32>,
    /// What ended the job whose awaiters the thread is waking.
    pub(crate) waking_for: Cell<Option<Releaser>>,
    #[cfg(feature = "futures")]
    pub(crate) blocked_on: Cell<Option<BlockedOn>>,
}

/// The innermost `block_on` on a thread's stack.
#[cfg(feature = "futures")]
#[derive(Clone, Copy)]
pub(crate) struct BlockedOn {
    /// What its awaits are filed under.
    pub(crate) id: Key,
    /// The job that called it.
    pub(crate) inside: Option<Key>,
}

/// What a thread's waits are holding up, and since when they have been getting nowhere.
#[derive(Clone, Copy)]
pub(crate) enum Ending {
    Unwinding(Option<Instant>),
    Shutdown(Option<Instant>),
}

/// What a thread has put off between two items, in the hope that the next makes it needless.
/// `graph::settle` catches up on it.
#[derive(Default)]
pub(crate) struct Unsettled {
    /// A job that it has just released.
    pub(crate) at_hand: AtHand,
    pub(crate) finished: Unreported,
    /// It has freed a background place, and told nobody.
    pub(crate) place: Cell<bool>,
}

/// Jobs of one scope that have finished, and that the scope has not been told of.
#[derive(Default)]
pub(crate) struct Unreported {
    pub(crate) scope: Cell<Option<Key>>,
    pub(crate) count: Cell<u64>,
    pub(crate) last: Cell<Option<Key>>,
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
            home: core.home,
            index: core.pool.register_thread(),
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
            last_absence: Cell::default(),
            unsettled: Unsettled::default(),
            time_is_fresh: Cell::new(false),
            search_lists: SpareLists::new(),
            ending: Cell::new(None),
            is_rescuer: Cell::new(false),
            turned_down: Cell::new(None),
            on_leaving: Cell::new(None),
            mailboxes: OwnMailboxes::default(),
            polls: Cell::new(0),
            waking_for: Cell::new(None),
            #[cfg(feature = "futures")]
            blocked_on: Cell::new(None),
        }
    }
}

pub(super) fn forget_pointers_to(local: &Local) {
    // Only `process::exit` inside a job gets here with one running, and it never returns there.
    if !local.top.get().is_null() {
        super::active::forget_current();
    }
    let _ = LAST.try_with(|last| {
        if ptr::eq(last.get(), local) {
            last.set(ptr::null());
        }
    });
}

impl Drop for Local {
    fn drop(&mut self) {
        (self.home.forget_pointers_to)(self);
        // Loom destroys thread-locals where its atomics can no longer be used.
        let is_usable = |core: &Arc<Core>| !cfg!(loom) && !core.is_orphaned();
        if let Some(core) = self.core.upgrade().filter(is_usable) {
            if self.top.get().is_null() {
                Cx::new(&core, self).close_mailboxes();
            }
            core.slots.flush(&self.slots);
            core.pool.unregister_thread(self.index);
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
        f(Cx::new(self, local))
    }

    /// A plugin's copy comes here every time, and keeps nothing in thread-locals of its own. One
    /// with a destructor would keep the plugin from being unloaded.
    #[cold]
    fn find_local(&self) -> Rc<Local> {
        self.attach().unwrap_or_else(|error| panic!("{error}"));
        assert!(
            !self.is_forked(),
            "this process is a fork of the one that built the scheduler, and has none of its \
             threads: build a new scheduler in the child"
        );
        (self.home.find_local)(self)
    }

    pub(super) fn find_local_at_home(&self) -> Rc<Local> {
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
    pub(super) fn with_pool_thread(&self, role: ThreadRole, f: impl FnOnce(Cx<'_>)) {
        let local = self.add_local(role);
        f(Cx::new(self, &local));
        forget_locals_of(self.id);
    }
}

impl Drop for Core {
    /// Other threads let go of their rings when they end, or next meet a new scheduler.
    fn drop(&mut self) {
        if !cfg!(loom) {
            (self.home.forget_locals_of)(self.id);
        }
        self.home.remove_scheduler();
    }
}

/// Sends the thread's next call down the slow path, which is the one that looks for a fork.
pub(super) fn forget_last() {
    let _ = LAST.try_with(|last| last.set(ptr::null()));
}

pub(super) fn forget_locals_of(core_id: u64) {
    forget_locals(|old| old.core_id == core_id);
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
