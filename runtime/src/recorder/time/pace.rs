//! Whether the engine rests between frames, as it does under vsync.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::clock::{Clock, Ticks};

/// A gap between frames that no spinning worker would bridge.
const REST: Duration = Duration::from_micros(500);

/// Relaxed throughout: it only tells workers when spinning is futile.
pub(crate) struct Pace {
    rest: Ticks,
    last_end: AtomicU64,
    rested_last_time: AtomicBool,
}

impl Pace {
    pub(crate) fn new(clock: &Clock) -> Self {
        Self {
            rest: clock.ticks_in(REST),
            last_end: AtomicU64::new(Ticks::MAX),
            rested_last_time: AtomicBool::new(false),
        }
    }

    pub(crate) fn frame_began(&self, now: Ticks) {
        let gap = now.saturating_sub(self.last_end.load(Relaxed));
        self.rested_last_time.store(gap > self.rest, Relaxed);
    }

    pub(crate) fn newest_frame_ended(&self, now: Ticks) {
        self.last_end.store(now, Relaxed);
    }

    pub(crate) fn rest_began_after(&self, time: Ticks) -> bool {
        self.rested_last_time.load(Relaxed) && self.last_end.load(Relaxed) >= time
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_rest_is_expected_only_at_the_end_of_a_frame_that_followed_one() {
        let pace = Pace::new(&Clock::start(true));
        let mut now = 0;
        for (gap, expected) in [(0, false), (2, true), (0, false), (2, true)] {
            now += gap * pace.rest;
            pace.frame_began(now);
            assert!(!pace.rest_began_after(now + 1));
            now += 10;
            pace.newest_frame_ended(now);
            assert_eq!(pace.rest_began_after(now - 1), expected);
            assert!(!pace.rest_began_after(now + 1), "work between frames");
        }
    }
}
