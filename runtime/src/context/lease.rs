//! Keeping a scheduler alive without writing to its one reference count.
//!
//! Each task must own its scheduler. If it did so directly, every thread that makes or drops one
//! would write the same cache line. So each thread has a lease, which its tasks share.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, OnceLock, Weak};

use super::core::Core;
use super::cx::Cx;
use crate::pool::OTHER_THREADS;

/// It is aligned so that its count has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Lease {
    pub(crate) core: Arc<Core>,
}

// As for `Spawner`: the scheduler catches each panic itself.
impl UnwindSafe for Lease {}
impl RefUnwindSafe for Lease {}

/// The core's own list is weak, or it would own itself.
#[derive(Default)]
pub(super) struct Leases(OnceLock<Box<[Weak<Lease>]>>);

impl Lease {
    /// Makes the leases that `core`'s threads share for as long as the result is kept.
    pub(crate) fn for_each_thread(core: &Arc<Core>) -> Box<[Arc<Lease>]> {
        let count = (core.pool.seat_count() + OTHER_THREADS).next_power_of_two();
        let lease = |_| {
            Arc::new(Lease {
                core: Arc::clone(core),
            })
        };
        let leases: Box<[_]> = (0..count).map(lease).collect();
        core.leases
            .0
            .get_or_init(|| leases.iter().map(Arc::downgrade).collect());
        leases
    }
}

impl Cx<'_> {
    /// It allocates only for a `Spawner` that has outlived its scheduler.
    #[inline]
    pub(crate) fn lease(self) -> Arc<Lease> {
        let own = |all: &[Weak<Lease>]| all[self.local.index as usize & (all.len() - 1)].upgrade();
        let shared = self.core.leases.0.get().and_then(|all| own(all));
        shared.unwrap_or_else(|| {
            Arc::new(Lease {
                core: self.core.to_arc(),
            })
        })
    }
}
