//! The cores that a thread may run on.
//!
//! Only on Linux does a thread inherit them from the one that starts it. Elsewhere this does nothing.

#[cfg(target_os = "linux")]
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// A set of cores, empty at first.
#[derive(Clone, Default)]
pub(crate) struct Cores(#[cfg(target_os = "linux")] Option<CpuSet>);

impl Cores {
    /// Adds those of the calling thread.
    pub(crate) fn add_own(&mut self) {
        #[cfg(target_os = "linux")]
        if let Ok(own) = sched_getaffinity(None) {
            let all = self.0.get_or_insert(own);
            (0..CpuSet::MAX_CPU)
                .filter(|&core| own.is_set(core))
                .for_each(|core| all.set(core));
        }
    }

    /// Moves the calling thread to them. If they are gone, it stays where it is.
    pub(crate) fn adopt(&self) {
        #[cfg(target_os = "linux")]
        if let Some(cores) = &self.0 {
            let _ = sched_setaffinity(None, cores);
        }
    }
}
