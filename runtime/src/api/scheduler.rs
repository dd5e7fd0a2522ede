//! The owner of the threads.

use std::ops::Deref;
use std::sync::Arc;

use crate::context::Core;
use crate::{Builder, Spawner, drivers};

/// A pool of threads that runs jobs. All that can be done with it is on [`Spawner`].
///
/// Dropping it finishes every job that can run, in both tiers, and joins every thread. Dropped
/// inside one of its own jobs, it does the same a moment later, without waiting.
#[derive(Debug)]
pub struct Scheduler {
    spawner: Spawner,
}

impl Scheduler {
    /// The settings, at their defaults.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn new(core: Arc<Core>) -> Self {
        Self {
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

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.core.with_cx(drivers::shut_down);
    }
}
