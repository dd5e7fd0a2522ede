//! The owner of the threads.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::context::{Core, Lease};
use crate::{Builder, Spawner, drivers};

/// A pool of threads that runs jobs. All that can be done with it is on [`Spawner`].
///
/// Dropping it finishes every job that can run, in both tiers, and joins every thread. Dropped
/// inside one of its own jobs, it does the same a moment later, without waiting.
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
    /// for a [`Spawner`] to complete.
    pub fn shutdown(self) {}

    /// Shuts down without finishing background work, as a game does on quitting.
    ///
    /// Frame jobs still finish. Every background job and every unset signal is cancelled, as by
    /// [`Spawner::cancel`], and so is any background job scheduled from now on.
    pub fn shutdown_cancelling(self) {
        self.core.with_cx(drivers::cancel_for_shutdown);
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
        self.core.with_cx(drivers::shut_down);
        super::schedulers::end_as_global(&self.core);
    }
}
