//! Looking for work for a short while before sleeping (T7).

use super::core::Core;
use crate::recorder::Ticks;

/// In microseconds: under half of what waking a parked thread takes.
const SPIN: u64 = 30;

/// A clock that has not moved by a microsecond in this many readings has stopped, or is too coarse.
const MOST_READINGS: usize = 1000;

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
        for _ in 0..MOST_READINGS {
            if core.recorder.now().wrapping_sub(now) >= microsecond {
                return true;
            }
            std::hint::spin_loop();
        }
        core.recorder.check_clock();
        false
    }
}
