//! Dependencies on things that are not jobs.

use std::fmt;

use crate::jobs::key::Key;
use crate::jobs::transitions::Held;
use crate::sync::handshake;
use crate::{JobHandle, Name, Spawner, graph};

/// A handle that outside code finishes: a GPU fence, an I/O callback, the main thread. Jobs can
/// depend on it with no thread waiting.
///
/// One that is dropped unset counts as cancelled, so its dependents fail rather than hang.
///
/// ```
/// let jobs = framewise::Scheduler::builder().build().unwrap();
/// let fence = jobs.signal("upload fence");
/// let reuse = jobs.job("reuse buffer").after(&fence).spawn(|| ());
/// assert!(!jobs.is_completed(reuse));
/// fence.set();
/// jobs.complete(reuse).unwrap();
/// ```
#[must_use = "a signal that is dropped unset fails its dependents"]
pub struct Signal {
    pub(super) spawner: Spawner,
    key: Key,
}

impl Spawner {
    /// Makes a [`Signal`], which traces and errors show under `name`.
    #[track_caller]
    pub fn signal(&self, name: impl Into<Name>) -> Signal {
        let options = self.job(name).options;
        let key = self.core.with_cx(|cx| {
            let key = graph::submit_held(cx, &options.describe(cx), Held::Signal);
            // Either a cancelling shutdown finds this signal, or it is seen here.
            handshake();
            if cx.core.is_cancelling() {
                graph::finish_signal(cx, key, false);
            }
            key
        });
        Signal {
            spawner: self.clone(),
            key,
        }
    }
}

impl Signal {
    /// The handle to depend on or wait for.
    pub fn handle(&self) -> JobHandle {
        JobHandle::new(self.key, &self.spawner.core)
    }

    /// Lets its dependents start, unless it was cancelled. It runs no job and does not block.
    pub fn set(self) {
        self.spawner
            .core
            .with_cx(|cx| graph::finish_signal(cx, self.key, true));
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        let core = &self.spawner.core;
        if !core.slots.has_finished(self.key) && !core.is_orphaned() {
            self.spawner
                .core
                .with_cx(|cx| graph::finish_signal(cx, self.key, false));
        }
    }
}

impl From<&Signal> for JobHandle {
    fn from(signal: &Signal) -> Self {
        signal.handle()
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.handle()).finish()
    }
}
