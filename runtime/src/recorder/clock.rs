//! The recorder's clock: cheap raw readings, turned into nanoseconds only when read out.

use std::time::Duration;

use framewise_trace::format::Nanos;

/// A raw reading of the clock, or the difference between two.
pub(crate) type Ticks = u64;

/// How many ticks are converted once to learn the clock's rate.
const RATE_TICKS: Ticks = 1 << 32;

#[derive(Clone)]
pub(super) struct Clock {
    source: source::Clock,
    zero: Ticks,
    /// The nanoseconds in `RATE_TICKS`.
    rate: Nanos,
    /// The wall-clock time of `zero`.
    pub(super) started_unix_ns: u64,
}

impl Clock {
    pub(super) fn start() -> Self {
        let source = source::Clock::new();
        Self {
            zero: source.raw(),
            started_unix_ns: source::unix_ns(),
            rate: source.delta_as_nanos(0, RATE_TICKS).max(1),
            source,
        }
    }

    #[inline]
    pub(super) fn now(&self) -> Ticks {
        self.source.raw()
    }

    /// The time of a reading, counted from the start of the recorder.
    pub(super) fn nanos(&self, reading: Ticks) -> Nanos {
        self.nanos_between(self.zero, reading)
    }

    /// Zero if the clock stepped back, as it may between cores.
    pub(super) fn nanos_between(&self, start: Ticks, end: Ticks) -> Nanos {
        self.source.delta_as_nanos(start, end)
    }

    pub(super) fn ticks_in(&self, duration: Duration) -> Ticks {
        let ticks = duration.as_nanos() * u128::from(RATE_TICKS) / u128::from(self.rate);
        Ticks::try_from(ticks).unwrap_or(Ticks::MAX)
    }
}

pub(super) fn whole_nanos(duration: Duration) -> Nanos {
    Nanos::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod source {
    pub(super) use quanta::Clock;

    pub(super) fn unix_ns() -> u64 {
        let since_epoch = std::time::UNIX_EPOCH.elapsed();
        since_epoch.map_or(0, super::whole_nanos)
    }
}

/// Bare WebAssembly has no clock, so time stands still there.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod source {
    #[derive(Clone)]
    pub(super) struct Clock;

    impl Clock {
        pub(super) fn new() -> Self {
            Self
        }

        pub(super) fn raw(&self) -> u64 {
            0
        }

        pub(super) fn delta_as_nanos(&self, start: u64, end: u64) -> u64 {
            end.saturating_sub(start)
        }
    }

    pub(super) fn unix_ns() -> u64 {
        0
    }
}
