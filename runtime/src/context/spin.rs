//! Looking for work for a short while before sleeping (T7).

use super::core::Core;
use crate::recorder::Ticks;

/// In microseconds: under half of what waking a parked thread takes.
const SPIN: u64 = 30;

/// A clock that has not moved by a few microseconds in this many readings has stopped, or is too coarse.
const MOST_READINGS: usize = 250;

/// Between two readings of the clock. Readings back to back slow the other thread of the same
/// physical core by up to half, and that may be the one with the work.
const PAUSES: usize = 32;

/// Spins for a short `time`, or until `is_over`. Returns false if the clock seems to have stopped.
pub(crate) fn spin_for(core: &Core, time: Ticks, is_over: impl Fn() -> bool) -> bool {
    let since = core.recorder.now();
    (0..MOST_READINGS).any(|_| {
        (0..PAUSES).for_each(|_| std::hint::spin_loop());
        is_over() || core.recorder.now().wrapping_sub(since) >= time
    })
}

/// One stretch of finding nothing to do.
#[derive(Default)]
pub(crate) struct Spin {
    since: Option<Ticks>,
}

impl Spin {
    /// Waits a moment. Returns false once the thread should sleep instead, which is at once when
    /// a paced frame ends.
    ///
    /// The pause is about a microsecond. A thread that looked more often would keep taking the
    /// queue's cache line from the thread that is filling it.
    pub(crate) fn pause(&mut self, core: &Core) -> bool {
        if cfg!(loom) || core.pool.limits().workers == 0 {
            return false;
        }
        let (now, microsecond) = (core.recorder.now(), core.microsecond);
        let since = *self.since.get_or_insert(now);
        if now.wrapping_sub(since) > SPIN * microsecond || core.recorder.rest_began_after(since) {
            return false;
        }
        let clock_runs = spin_for(core, microsecond, || false);
        if !clock_runs {
            core.recorder.check_clock();
        }
        clock_runs
    }
}
