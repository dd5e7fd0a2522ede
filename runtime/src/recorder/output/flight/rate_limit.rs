//! Spaces saves out, without letting a slight event hide a worse one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use framewise_trace::format::Nanos;

use crate::recorder::time::clock::whole_nanos;

/// Relaxed throughout: the numbers guard nothing, and a race costs one save too many at worst.
pub(super) struct RateLimit {
    interval: Nanos,
    next_allowed: AtomicU64,
    /// The least severity that does not have to wait for `next_allowed`.
    worse: AtomicU64,
}

impl RateLimit {
    pub(super) fn new(interval: Duration) -> Self {
        Self {
            interval: whole_nanos(interval),
            next_allowed: AtomicU64::new(0),
            worse: AtomicU64::new(u64::MAX),
        }
    }

    /// Whether to save an event. If so, only one whose severity is at least `worse` may follow it
    /// within the interval.
    pub(super) fn allows(&self, now: Nanos, severity: u64, worse: u64) -> bool {
        let next = now.saturating_add(self.interval);
        let take_turn = |allowed| (now >= allowed).then_some(next);
        let raise_bar = |bar| (severity >= bar).then_some(worse);
        let allowed = (self.next_allowed.fetch_update(Relaxed, Relaxed, take_turn)).is_ok()
            || self.worse.fetch_update(Relaxed, Relaxed, raise_bar).is_ok();
        if allowed {
            self.worse.store(worse, Relaxed);
            self.next_allowed.store(next, Relaxed);
        }
        allowed || self.interval == 0
    }

    /// A hitch is worse if it is half as long again, and by enough to be felt. So a run of ever
    /// longer ones, from 17 ms to 5 s, makes 14 files at most.
    pub(super) fn allows_hitch(&self, now: Nanos, length: Nanos) -> bool {
        const FELT: Nanos = 10_000_000;
        self.allows(now, length, length.saturating_add((length / 2).max(FELT)))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const MS: Nanos = 1_000_000;

    #[test]
    fn only_a_clearly_worse_hitch_is_saved_within_the_interval() {
        let limit = RateLimit::new(Duration::from_secs(10));
        let hitches = [
            (0, 17, true),
            (100, 24, false),
            (200, 33, true),
            (300, 34, false),
            (400, 2000, true),
            (3000, 500, false),
            (10_300, 17, false),
            (10_400, 17, true),
            (10_500, 33, true),
        ];
        for (now, length, saved) in hitches {
            assert_eq!(limit.allows_hitch(now * MS, length * MS), saved, "at {now}");
        }
    }

    #[test]
    fn ever_longer_hitches_make_few_files() {
        let limit = RateLimit::new(Duration::from_secs(10));
        let saved = (17..=5000).filter(|length| limit.allows_hitch(0, length * MS));
        assert_eq!(saved.count(), 14);
    }
}
