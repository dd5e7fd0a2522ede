//! Frame pacing.

use std::thread;
use std::time::{Duration, Instant};

/// Starts frames at a steady rate. After a late frame it carries on, and does not catch up.
#[derive(Debug)]
pub struct Pacer {
    period: Duration,
    next: Instant,
}

impl Pacer {
    /// A pacer whose first frame is due now. With a period of zero it never waits.
    pub fn new(period: Duration) -> Self {
        Self {
            period,
            next: Instant::now(),
        }
    }

    /// Sleeps until the next frame is due.
    pub fn wait(&mut self) {
        let now = Instant::now();
        thread::sleep(self.next.saturating_duration_since(now));
        self.next = self.next.max(now) + self.period;
    }
}
