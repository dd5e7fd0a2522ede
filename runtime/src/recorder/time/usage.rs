//! A thread's processor time and context switches, from the OS.

use framewise_trace::format::{Nanos, Switches};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) cpu: Nanos,
    pub(crate) switches: Option<Switches>,
}

impl Totals {
    /// The calling thread's totals, where the platform has them.
    pub(crate) fn sample() -> Option<Self> {
        // Reading the processor time can end the thread's time slice. Asking for the switches first
        // keeps that switch, like the time that it costs, after this sample.
        let switches = switches();
        let cpu = cpu_time()?;
        Some(Self { cpu, switches })
    }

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

#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
fn cpu_time() -> Option<Nanos> {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is valid for the write, and the struct holds only integers.
    let (status, time) = unsafe {
        let status = libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, time.as_mut_ptr());
        (status, time.assume_init())
    };
    (status == 0).then(|| time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos)
}

/// Windows counts a thread's time in whole timer ticks, each about as long as a frame.
#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple")))]
fn cpu_time() -> Option<Nanos> {
    None
}

#[cfg(target_os = "linux")]
fn switches() -> Option<Switches> {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid for the write, and the struct holds only integers.
    let (status, usage) = unsafe {
        let status = libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        (status, usage.assume_init())
    };
    (status == 0).then_some(Switches {
        voluntary: usage.ru_nvcsw as u64,
        involuntary: usage.ru_nivcsw as u64,
    })
}

#[cfg(not(target_os = "linux"))]
fn switches() -> Option<Switches> {
    None
}
