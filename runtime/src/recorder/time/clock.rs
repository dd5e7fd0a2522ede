//! The recorder's clock: cheap raw readings, turned into nanoseconds only when read out.

use std::time::Duration;

use framewise_trace::format::Nanos;

/// A raw reading of the clock, or the difference between two.
pub(crate) type Ticks = u64;

/// How many ticks are converted once to learn the clock's rate.
const RATE_TICKS: Ticks = 1 << 32;

#[derive(Clone)]
pub(crate) struct Clock {
    source: source::Clock,
    /// Whether `source` reads the time-stamp counter. `now` then does so itself, since a call into
    /// another crate is up to a tenth of what recording an item costs.
    is_counter: bool,
    zero: Ticks,
    /// The nanoseconds in `RATE_TICKS`.
    rate: Nanos,
    /// The wall-clock time of `zero`.
    pub(crate) started_unix_ns: u64,
}

impl Clock {
    pub(crate) fn start() -> Self {
        let source = source::Clock::new();
        let (before, reading, after) = (counter(), Some(source.raw()), counter());
        Self {
            is_counter: before <= reading && reading <= after,
            zero: source.raw(),
            started_unix_ns: source::unix_ns(),
            rate: source.delta_as_nanos(0, RATE_TICKS).max(1),
            source,
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Ticks {
        let direct = if self.is_counter { counter() } else { None };
        direct.unwrap_or_else(|| self.source.raw())
    }

    /// The time of a reading, counted from the start of the recorder.
    pub(crate) fn nanos(&self, reading: Ticks) -> Nanos {
        self.nanos_between(self.zero, reading)
    }

    /// Zero if the clock stepped back, as it may between cores.
    pub(crate) fn nanos_between(&self, start: Ticks, end: Ticks) -> Nanos {
        self.source.delta_as_nanos(start, end)
    }

    pub(crate) fn ticks_in(&self, duration: Duration) -> Ticks {
        let ticks = duration.as_nanos() * u128::from(RATE_TICKS) / u128::from(self.rate);
        Ticks::try_from(ticks).unwrap_or(Ticks::MAX)
    }
}

/// The time-stamp counter, on processors that have one.
#[inline(always)]
fn counter() -> Option<Ticks> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

pub(crate) fn whole_nanos(duration: Duration) -> Nanos {
    Nanos::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod source {
    pub(crate) use quanta::Clock;

    pub(crate) fn unix_ns() -> u64 {
        let since_epoch = std::time::UNIX_EPOCH.elapsed();
        since_epoch.map_or(0, super::whole_nanos)
    }
}

/// Bare WebAssembly has no clock, so time stands still there.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod source {
    #[derive(Clone)]
    pub(crate) struct Clock;

    impl Clock {
        pub(crate) fn new() -> Self {
            Self
        }

        pub(crate) fn raw(&self) -> u64 {
            0
        }

        pub(crate) fn delta_as_nanos(&self, start: u64, end: u64) -> u64 {
            end.saturating_sub(start)
        }
    }

    pub(crate) fn unix_ns() -> u64 {
        0
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_reading_is_on_the_scale_of_the_source_that_converts_it() {
        let clock = Clock::start();
        let readings = [clock.source.raw(), clock.now(), clock.source.raw()];
        // The slack is for a move to a core whose counter is a little off.
        let slack = clock.ticks_in(Duration::from_millis(1));
        assert!(readings.is_sorted_by(|earlier, later| *earlier <= later + slack));
    }
}
