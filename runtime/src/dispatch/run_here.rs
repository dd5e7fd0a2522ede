//! Items that never pass through a queue, because their caller runs them where it stands.

use std::panic::{AssertUnwindSafe, catch_unwind};

use framewise_trace::format::Source;

use crate::context::{Cx, Work};
use crate::graph::NewJob;
use crate::jobs::group::Payload;
use crate::jobs::key::Key;
use crate::jobs::state::Tier;
use crate::recorder::{ItemStart, Ticks};

/// Runs `f` as an item of `job`, and passes it the time. Returns its result and how long it
/// took. With no `key` it is a batch of a loop that has no slot.
#[inline]
pub(crate) fn run_here<R>(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    key: Option<Key>,
    f: impl FnOnce(Ticks) -> R,
) -> (Result<R, Payload>, Ticks) {
    let log = cx.local.log.as_ref();
    let below = cx.inherited_work();
    let mut work = Work {
        priority: job.priority,
        key: key.or(below.key),
        ..below
    };
    let (seat, debt) = cx.charge_seat(Tier::of(job.priority));
    let mut start = cx.now();
    if let (Some(log), Some(site)) = (log, job.site) {
        let id = key
            .unwrap_or_else(|| cx.core.pool.slotless_key(cx.local.index))
            .id();
        let begun = ItemStart {
            job: id,
            site,
            tag: job.tag,
            priority: job.priority,
            seat,
            ready: start,
            source: Source::Claimed,
            share: false,
            debt,
            batch: key.is_none(),
            frame: work.frame,
            released_by: cx.as_releaser(),
        };
        let samples = log.samples_at(start);
        log.begin_item(start, || begun);
        // A sample takes microseconds, which would make a short loop look worth sharing. The
        // log is not asked, so that its latest time is still the item's start when `f` begins.
        if samples {
            start = cx.core.recorder.now();
        }
        work.id = Some(id);
    }
    let result = cx.enter(work, |_| catch_unwind(AssertUnwindSafe(|| f(start))));
    let end = cx.now();
    log.inspect(|log| log.end_item(end, result.is_err()));
    (result, end.saturating_sub(start))
}

#[cfg(all(test, target_os = "linux", not(loom)))]
mod tests {
    use std::panic::Location;
    use std::time::Duration;

    use framewise_trace::format::Event;

    use super::*;
    use crate::graph::Dependencies;

    #[test]
    fn a_usage_sample_does_not_count_as_the_time_of_a_loop() {
        let jobs = crate::Scheduler::builder().workers(0).build().unwrap();
        let job = NewJob {
            site: Some(jobs.recorder().site("loop".into(), Location::caller())),
            ..NewJob::link(&Dependencies::NONE)
        };
        // A thread's first item takes a sample.
        let (_, took) = jobs.core.with_cx(|cx| run_here(cx, &job, None, |_| ()));

        let events = jobs.recorder().snapshot(Duration::MAX);
        let recorded = events.iter().find_map(|event| match event {
            Event::Item(item) => Some(item.end? - item.start),
            _ => None,
        });
        // Rounding to whole nanoseconds may move each end by one.
        let at_least = Duration::from_nanos(recorded.unwrap().saturating_sub(4));
        assert!(took < jobs.recorder().ticks_in(at_least));
    }
}
