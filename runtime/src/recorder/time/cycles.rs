//! A thread's processor time on Windows.
//!
//! `GetThreadTimes` counts in timer ticks, each about as long as a frame. `QueryThreadCycleTime` is
//! exact, and on x86-64 its unit is that of the time-stamp counter. So between two readings, the
//! thread had the same part of the time as it had of the counts, whatever the counter's rate.

use std::cell::Cell;

use framewise_trace::format::Nanos;
use windows_sys::Win32::System::Threading::GetCurrentThread;
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

use super::calibration::Reading;
use super::source::Machine;

/// It stays with the thread that made it.
pub(crate) struct CpuClock {
    machine: Machine,
    last: Cell<Option<Last>>,
}

#[derive(Clone, Copy)]
struct Last {
    at: Reading,
    cycles: u64,
    cpu: Nanos,
}

impl CpuClock {
    pub(crate) fn new() -> Self {
        let clock = Self {
            machine: Machine::new(),
            last: Cell::new(None),
        };
        // Only the time after a reading can be counted.
        clock.read();
        clock
    }

    /// The time on a core since it was made.
    pub(crate) fn read(&self) -> Option<Nanos> {
        let mut cycles = 0;
        // SAFETY: a thread's handle to itself is always valid, and so is the pointer for the write.
        if unsafe { QueryThreadCycleTime(GetCurrentThread(), &mut cycles) } == 0 {
            return None;
        }
        let at = Reading::best_of_three(&self.machine);
        let cpu = self.last.get().map_or(0, |last| {
            let elapsed = at.before.saturating_sub(last.at.before);
            let counts = at.counter.saturating_sub(last.at.counter);
            last.cpu + part_of(elapsed, cycles.saturating_sub(last.cycles), counts)
        });
        self.last.set(Some(Last { at, cycles, cpu }));
        Some(cpu)
    }
}

/// At most all of `time`, also if the counter has restarted.
fn part_of(time: Nanos, part: u64, whole: u64) -> Nanos {
    (u128::from(time) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as Nanos
}
