//! How long a thread has spent in marked waits since a frame last began or ended on it.

use std::cell::Cell;

use framewise_trace::format::SpanKind;

use crate::recorder::storage::frame_table::Waited;
use crate::recorder::time::clock::Ticks;

#[derive(Default)]
pub(super) struct Waits {
    any: Stopwatch,
    pacing: Stopwatch,
}

/// Runs while any of its waits is open, so that nested ones count once.
#[derive(Default)]
struct Stopwatch {
    open: Cell<usize>,
    read_at: Cell<Ticks>,
    total: Cell<Ticks>,
}

impl Waits {
    pub(super) fn begin(&self, kind: SpanKind, now: Ticks) {
        for watch in self.watches(kind) {
            watch.read(now);
            watch.open.update(|open| open + 1);
        }
    }

    pub(super) fn end(&self, kind: SpanKind, now: Ticks) {
        for watch in self.watches(kind) {
            watch.read(now);
            watch.open.update(|open| open - 1);
        }
    }

    /// Starts afresh, and gives what there was, unless it was all over before `since`.
    pub(super) fn take(&self, since: Ticks, now: Ticks) -> Waited {
        let take = |watch: &Stopwatch| {
            let is_recent = watch.open.get() > 0 || watch.read_at.get() > since;
            watch.read(now);
            let total = watch.total.take().min(now.saturating_sub(since));
            if is_recent { total } else { 0 }
        };
        Waited {
            any: take(&self.any),
            pacing: take(&self.pacing),
        }
    }

    fn watches(&self, kind: SpanKind) -> impl Iterator<Item = &Stopwatch> {
        [&self.any, &self.pacing].into_iter().take(match kind {
            SpanKind::Pacing(_) => 2,
            SpanKind::External(_) => 1,
            _ => 0,
        })
    }
}

impl Stopwatch {
    fn read(&self, now: Ticks) {
        let passed = now.saturating_sub(self.read_at.replace(now));
        if self.open.get() > 0 {
            self.total.update(|total| total + passed);
        }
    }
}
