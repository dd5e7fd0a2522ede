//! Finding a scheduler with no [`Spawner`] at hand: the global one, or that of a handle.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::context::Core;
use crate::lock::RwLock;
use crate::{BuildError, Spawner};

static KNOWN: RwLock<Known> = RwLock::new(Known {
    all: Vec::new(),
    global: Weak::new(),
});

/// Spares the lock where no scheduler is global. Relaxed: the lock orders all the rest.
static HAS_GLOBAL: AtomicBool = AtomicBool::new(false);

/// Weak, so that being known keeps no scheduler alive.
struct Known {
    /// By id.
    all: Vec<(u64, Weak<Core>)>,
    global: Weak<Core>,
}

pub(super) fn add(core: &Arc<Core>, is_global: bool) -> Result<(), BuildError> {
    let mut known = KNOWN.write();
    if is_global {
        if HAS_GLOBAL.swap(true, Relaxed) {
            return Err(BuildError::Setting {
                name: "global",
                problem: "is taken by another scheduler, which must be dropped first".into(),
            });
        }
        known.global = Arc::downgrade(core);
    }
    known.all.retain(|(_, other)| other.strong_count() > 0);
    known.all.push((core.id, Arc::downgrade(core)));
    Ok(())
}

/// For a scheduler that has shut down. Its handles can still be awaited.
pub(super) fn end_as_global(core: &Arc<Core>) {
    let mut known = KNOWN.write();
    if known.global.as_ptr() == Arc::as_ptr(core) {
        known.global = Weak::new();
        HAS_GLOBAL.store(false, Relaxed);
    }
}

#[inline]
pub(super) fn global() -> Option<Spawner> {
    let core = HAS_GLOBAL
        .load(Relaxed)
        .then(|| KNOWN.read().global.upgrade())??;
    Some(Spawner { core })
}

#[cfg(feature = "futures")]
pub(super) fn of(job: crate::JobHandle) -> Option<Spawner> {
    let running = crate::current().filter(|jobs| job.is_from(jobs.core.id));
    running.or_else(|| {
        let known = KNOWN.read();
        let (_, core) = known.all.iter().find(|(id, _)| job.is_from(*id))?;
        core.upgrade().map(|core| Spawner { core })
    })
}
