//! The two clocks that a machine has: the OS's, and the processor's time-stamp counter.

use framewise_trace::format::Nanos;

/// Where a [`Clock`](super::clock::Clock) gets its readings. Tests make them up.
pub(crate) trait Source {
    /// The time since this was made, by a clock that never steps back.
    fn os(&self) -> Nanos;

    fn counter(&self) -> u64;
}

/// Bare WebAssembly has no clock, so time stands still there.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

pub(crate) struct Machine(Option<std::time::Instant>);

impl Machine {
    pub(super) fn new() -> Self {
        Self(HAS_CLOCK.then(std::time::Instant::now))
    }
}

impl Source for Machine {
    fn os(&self) -> Nanos {
        (self.0).map_or(0, |start| super::clock::whole_nanos(start.elapsed()))
    }

    #[inline(always)]
    fn counter(&self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        return unsafe { std::arch::x86_64::_rdtsc() };
        #[cfg(not(target_arch = "x86_64"))]
        0
    }
}

pub(super) fn unix_nanos() -> u64 {
    let since_epoch = HAS_CLOCK.then(|| std::time::UNIX_EPOCH.elapsed().ok());
    since_epoch.flatten().map_or(0, super::clock::whole_nanos)
}

/// Linux compares the cores' counters as it boots and watches them after, and keeps time by the
/// counter only while it passes.
#[cfg(all(
    target_arch = "x86_64",
    any(target_os = "linux", target_os = "android")
))]
pub(super) fn os_trusts_counter() -> bool {
    let path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    std::fs::read_to_string(path).is_ok_and(|name| name.trim() == "tsc")
}

/// Other systems do not say, so this asks the processor whether its counter keeps one rate.
#[cfg(all(
    target_arch = "x86_64",
    not(any(target_os = "linux", target_os = "android"))
))]
pub(super) fn os_trusts_counter() -> bool {
    let power = raw_cpuid::CpuId::new().get_advanced_power_mgmt_info();
    power.is_some_and(|power| power.has_invariant_tsc())
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn os_trusts_counter() -> bool {
    false
}
