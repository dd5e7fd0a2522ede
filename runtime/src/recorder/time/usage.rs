//! A thread's processor time and context switches, from the OS.

use framewise_trace::format::{Nanos, Switches};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) cpu: Nanos,
    pub(crate) switches: Option<Switches>,
}

impl Totals {
    /// These totals on top of those of an earlier thread.
    pub(crate) fn after(mut self, earlier: Totals) -> Self {
        self.cpu += earlier.cpu;
        if let (Some(switches), Some(earlier)) = (&mut self.switches, earlier.switches) {
            switches.voluntary += earlier.voluntary;
            switches.involuntary += earlier.involuntary;
        }
        self
    }
}

#[cfg(all(windows, target_arch = "x86_64"))]
pub(crate) use super::cycles::CpuClock;

/// The calling thread's time on a core.
#[cfg(not(all(windows, target_arch = "x86_64")))]
pub(crate) struct CpuClock(());

#[cfg(not(all(windows, target_arch = "x86_64")))]
impl CpuClock {
    pub(crate) fn new() -> Self {
        Self(())
    }

    /// Windows on ARM has none that is fine enough: its cycles vary with the processor's speed.
    pub(crate) fn read(&self) -> Option<Nanos> {
        cfg_select! {
            any(target_os = "linux", target_os = "android", target_vendor = "apple") => {
                read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
            }
            _ => None,
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
pub(crate) fn read_clock(clock: libc::clockid_t) -> Option<Nanos> {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is valid for the write, and the struct holds only integers.
    let (status, time) = unsafe {
        let status = libc::clock_gettime(clock, time.as_mut_ptr());
        (status, time.assume_init())
    };
    (status == 0).then(|| time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos)
}
