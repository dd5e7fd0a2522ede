//! Finding a scheduler with no [`Spawner`] at hand: the global one, or that of a handle.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::context::{Core, Home};
use crate::{BuildError, Spawner};

pub(super) fn add(core: &Arc<Core>, is_global: bool) -> Result<(), BuildError> {
    let mut known = core.home.known.write();
    if is_global {
        if core.home.has_global.swap(true, Relaxed) {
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
    let mut known = core.home.known.write();
    if known.global.as_ptr() == Arc::as_ptr(core) {
        known.global = Weak::new();
        core.home.has_global.store(false, Relaxed);
    }
}

#[inline]
pub(super) fn global() -> Option<Spawner> {
    let mut homes = Home::reachable().filter(|home| home.has_global.load(Relaxed));
    let core = homes.find_map(|home| home.known.read().global.upgrade())?;
    Some(Spawner { core })
}

#[cfg(feature = "futures")]
pub(super) fn of(job: crate::JobHandle) -> Option<Spawner> {
    let running = crate::current().filter(|jobs| job.is_from(jobs.core.id));
    let known_in = |home: &Home| {
        let known = home.known.read();
        let (_, core) = known.all.iter().find(|(id, _)| job.is_from(*id))?;
        core.upgrade().map(|core| Spawner { core })
    };
    running.or_else(|| Home::reachable().find_map(known_in))
}
