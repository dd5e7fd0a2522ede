//! The owner of the threads.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::context::{Core, Lease};
use crate::{Builder, Spawner, drivers};

/// A pool of threads that runs jobs. All that can be done with it is on [`Spawner`].
///
/// Dropping it finishes every job that can run, in both tiers, and joins every thread. Dropped
/// inside one of its own jobs, it does the same a moment later, without waiting. Dropped by a panic,
/// it [cancels](Self::shutdown_cancelling), and waits for three seconds at most.
///
/// The child of a `fork` has none of its threads, so there any use of a scheduler with workers
/// panics. The child can drop it, and build its own.
pub struct Scheduler {
    spawner: Spawner,
    _leases: Box<[Arc<Lease>]>,
}

impl Scheduler {
    /// The settings, at their defaults.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn new(core: Arc<Core>) -> Self {
        Self {
            _leases: Lease::for_each_thread(&core),
            spawner: Spawner { core },
        }
    }

    /// The same as dropping it. Jobs behind a [`Signal`](crate::Signal) that is still unset are left
    /// for a [`Spawner`] to complete. A signal that a job is waiting for is cancelled, once nothing
    /// but waits has been left for five seconds.
    pub fn shutdown(self) {}

    /// Shuts down without finishing background work, as a game does on quitting.
    ///
    /// Frame jobs still finish. Every background job and every unset signal is cancelled, as by
    /// [`Spawner::cancel`], and so is any background job or signal made from now on.
    ///
    /// Where the OS will not give [idle workers](Builder::idle_workers) an ordinary priority again,
    /// as Linux for an ordinary user, a job that is computing on one is left behind after a second.
    pub fn shutdown_cancelling(self) {
        if !self.core.is_orphaned() {
            self.core.with_cx(drivers::cancel_for_shutdown);
        }
    }
}

impl Deref for Scheduler {
    type Target = Spawner;

    #[inline]
    fn deref(&self) -> &Spawner {
        &self.spawner
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("spawner", &self.spawner)
            .finish()
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        // There are no threads to end, and a forked child must leave its parent's work and files alone.
        if !self.core.is_orphaned() {
            self.core.with_cx(drivers::shut_down);
        }
        super::schedulers::end_as_global(&self.core);
    }
}
