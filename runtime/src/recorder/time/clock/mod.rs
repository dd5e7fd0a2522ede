//! The recorder's clock: the OS's time, at the price of the processor's time-stamp counter.
//!
//! The counter may restart after a suspend, differ between cores, or change its rate. So it only
//! fills in the millisecond after a reading of the OS's clock. A time outside that millisecond, for
//! whatever reason, is checked against the OS before anyone sees it. The OS's clock serves alone
//! until the counter's rate is known, and for good once the counter has jumped twice in a second.

mod dial;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use framewise_trace::format::Nanos;

use super::calibration::{Calibration, Rate, Reading};
use super::source::{self, Machine, Source};
use crate::lock::Mutex;
pub(crate) use dial::Dial;

/// A reading of the clock, or the difference between two, in nanoseconds.
pub(crate) type Ticks = u64;

/// The reading at the start. It is well above zero, so that zero can stand for long ago.
const START: Ticks = 1 << 42;
const TRUSTED_FOR: Ticks = 1_000_000;
/// How far the counter may be ahead of the OS, whose clock has steps of 100 ns on Windows.
const ALLOWED_LEAD: Ticks = 1_000;
/// An error is a jump if it is more than this, on top of what drift explains.
const LEAST_JUMP: Ticks = 20_000;
/// The drift is at most one part in this many: four times what NTP slews a clock by.
const DRIFT: u64 = 500;
const LEAST_BETWEEN_JUMPS: Ticks = 1_000_000_000;

/// It never waits or allocates, so a signal handler may read it.
///
/// Relaxed, but for `rate`: a mixture of old and new words gives either a time as good as before,
/// or one outside the trusted stretch.
// Every thread reads it for every item, so it shares its cache lines with nothing.
#[repr(align(128))]
pub(crate) struct Clock<S = Machine> {
    /// Nanoseconds for 2⁶⁴ counts, or zero while the counter is not used.
    rate: AtomicU64,
    /// What a scaled count lacks to be a time.
    offset: AtomicU64,
    /// The last time that the OS confirmed.
    checked: AtomicU64,
    last_jump: AtomicU64,
    next_calibration: AtomicU64,
    calibration: Mutex<Calibration>,
    source: S,
    /// The wall-clock time of the start.
    pub(crate) started_unix_ns: u64,
}

impl Clock {
    pub(crate) fn start(os_only: bool) -> Self {
        let may_count = !os_only && source::os_trusts_counter();
        Self::with(Machine::new(), may_count)
    }
}

impl<S: Source> Clock<S> {
    fn with(source: S, may_count: bool) -> Self {
        let clock = Self {
            rate: AtomicU64::new(0),
            offset: AtomicU64::new(0),
            checked: AtomicU64::new(0),
            last_jump: AtomicU64::new(0),
            next_calibration: AtomicU64::new(if may_count { 0 } else { Ticks::MAX }),
            calibration: Mutex::default(),
            source,
            started_unix_ns: source::unix_nanos(),
        };
        // This takes the calibration's first reading.
        clock.checked_now();
        clock
    }

    #[inline(always)]
    pub(crate) fn now(&self) -> Ticks {
        // Acquire pairs with `calibrate`.
        let rate = self.rate.load(Acquire);
        if rate != 0 {
            let time = scale(self.source.counter(), rate).wrapping_add(self.offset.load(Relaxed));
            if time.wrapping_sub(self.checked.load(Relaxed)) < TRUSTED_FOR {
                return time;
            }
        }
        self.checked_now()
    }

    /// The time, held against the OS's clock. Only this notices a counter that has stopped.
    #[cold]
    #[inline(never)]
    pub(crate) fn checked_now(&self) -> Ticks {
        // Acquire pairs with `calibrate`.
        match self.rate.load(Acquire) {
            0 => {
                let time = START + self.source.os();
                if time >= self.next_calibration.load(Relaxed) {
                    self.calibrate();
                }
                time
            }
            rate => self.correct(rate),
        }
    }

    fn correct(&self, rate: u64) -> Ticks {
        let (offset, checked) = (self.offset.load(Relaxed), self.checked.load(Relaxed));
        let reading = Reading::take(&self.source);
        let scaled = scale(reading.counter, rate);
        let counted = scaled.wrapping_add(offset);
        let (earliest, latest) = (START + reading.before, START + reading.after + ALLOWED_LEAD);
        let time = counted.min(latest).max(earliest);
        // Of several threads that find one error, only one corrects it and counts it.
        let corrected = time != counted
            && (self.offset)
                .compare_exchange(offset, time.wrapping_sub(scaled), Relaxed, Relaxed)
                .is_ok();
        if corrected
            && time.abs_diff(counted) > LEAST_JUMP + time.saturating_sub(checked) / DRIFT
            && time.abs_diff(self.last_jump.swap(time, Relaxed)) < LEAST_BETWEEN_JUMPS
        {
            self.rate.store(0, Relaxed);
        }
        self.checked.store(time, Relaxed);
        time
    }

    fn calibrate(&self) {
        // The lock orders this load after the store of whoever finished the calibration.
        let is_due = |_: &_| self.next_calibration.load(Relaxed) != Ticks::MAX;
        let Some(mut calibration) = self.calibration.try_lock().filter(is_due) else {
            return;
        };
        let reading = Reading::best_of_three(&self.source);
        let time = START + reading.before;
        let next = match calibration.add(reading) {
            Rate::NotYet => time + TRUSTED_FOR,
            Rate::Never => Ticks::MAX,
            Rate::Known(rate) => {
                // A counter that lags a little is only ever corrected forwards.
                let rate = rate - (rate >> 14);
                let offset = time.wrapping_sub(scale(reading.counter, rate));
                self.offset.store(offset, Relaxed);
                self.checked.store(time, Relaxed);
                // Release publishes the two stores above.
                self.rate.store(rate, Release);
                Ticks::MAX
            }
        };
        self.next_calibration.store(next, Relaxed);
    }

    /// The time of a reading, counted from the start of the recorder.
    pub(crate) fn nanos(&self, reading: Ticks) -> Nanos {
        reading.saturating_sub(START)
    }

    pub(crate) fn ticks_in(&self, duration: Duration) -> Ticks {
        whole_nanos(duration)
    }
}

#[inline(always)]
fn scale(count: u64, rate: u64) -> u64 {
    ((u128::from(count) * u128::from(rate)) >> 64) as u64
}

pub(crate) fn whole_nanos(duration: Duration) -> Nanos {
    Nanos::try_from(duration.as_nanos()).unwrap_or(Nanos::MAX)
}

#[cfg(all(test, not(loom)))]
mod tests;
