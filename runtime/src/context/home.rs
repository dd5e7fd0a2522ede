//! The thread-locals and statics of the copy of Framewise that made a scheduler, as a plugin's copy reaches them.

use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{OnceLock, Weak};

use super::active::{self, Active};
use super::core::Core;
use super::local::{self, Local};
use crate::lock::RwLock;

/// It is on the heap for good, so that it outlives a library that is unloaded.
pub(crate) struct Home {
    pub(crate) known: RwLock<Known>,
    /// Spares the lock where no scheduler is global. Relaxed: the lock orders all the rest.
    pub(crate) has_global: AtomicBool,
    pub(super) find_local: fn(&Core) -> Rc<Local>,
    pub(super) forget_locals_of: fn(core_id: u64),
    pub(super) forget_pointers_to: fn(&Local),
    pub(super) swap_current: fn(*const Active) -> *const Active,
    current: fn() -> *const Active,
    /// Both Relaxed. While there is a scheduler, the functions above are still loaded.
    living: AtomicUsize,
    made: AtomicU64,
}

/// Weak, so that being known keeps no scheduler alive.
#[derive(Default)]
pub(crate) struct Known {
    /// By id.
    pub(crate) all: Vec<(u64, Weak<Core>)>,
    pub(crate) global: Weak<Core>,
}

static OWN: OnceLock<&Home> = OnceLock::new();

/// The other copy whose scheduler this one has used last, or null.
static HOST: AtomicPtr<Home> = AtomicPtr::new(ptr::null_mut());

impl Home {
    pub(super) fn of_this_copy() -> &'static Home {
        OWN.get_or_init(|| {
            Box::leak(Box::new(Home {
                known: RwLock::default(),
                has_global: AtomicBool::new(false),
                find_local: Core::find_local_at_home,
                forget_locals_of: local::forget_locals_of,
                forget_pointers_to: local::forget_pointers_to,
                swap_current: active::swap_current,
                current: active::current,
                living: AtomicUsize::new(0),
                made: AtomicU64::new(0),
            }))
        })
    }

    /// This copy's, and then its host's.
    #[inline]
    pub(crate) fn reachable() -> impl Iterator<Item = &'static Home> {
        OWN.get().copied().into_iter().chain(host())
    }

    /// Gives the new scheduler an id. The address in it keeps it apart from another copy's.
    pub(super) fn add_scheduler(&self) -> u64 {
        self.living.fetch_add(1, Relaxed);
        let base = (ptr::from_ref(self).addr() as u64).rotate_left(20);
        base.wrapping_add(self.made.fetch_add(1, Relaxed))
    }

    pub(super) fn remove_scheduler(&self) {
        self.living.fetch_sub(1, Relaxed);
    }
}

impl Core {
    /// Whether the calling code is of the copy of Framewise that made this scheduler.
    #[inline(always)]
    pub(super) fn is_at_home(&self) -> bool {
        self.recorder.library().is_this()
    }

    /// From now on this copy's `current()` and its kin see this scheduler's jobs.
    pub(crate) fn attach(&self) -> Result<(), crate::PluginError> {
        self.recorder.library().check()?;
        // Relaxed: the load only spares a store. Release pairs with `host`.
        if !self.is_at_home() && !ptr::eq(HOST.load(Relaxed), self.home) {
            HOST.store(ptr::from_ref(self.home).cast_mut(), Release);
        }
        Ok(())
    }
}

#[inline]
fn host() -> Option<&'static Home> {
    // SAFETY: the pointer is null, or is to a `Home`, which is never freed. Acquire pairs with `attach`.
    unsafe { HOST.load(Acquire).as_ref() }.filter(|host| host.living.load(Relaxed) > 0)
}

/// What the calling thread is running for this copy's host, if it has one.
#[inline]
pub(super) fn current_of_host() -> *const Active {
    host().map_or(ptr::null(), |host| (host.current)())
}
