//! Parallel loops that borrow from their caller.
//!
//! Sharing a loop costs a wake-up, which is more than many loops take. So each call site remembers
//! what an element costs, and a loop that should be short starts on its caller alone. It looks at
//! the clock on the way, and shares the rest after all if it proves long.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use framewise_trace::format::{BatchCut, WaitCall};

use crate::context::Cx;
use crate::error::panic_message;
use crate::graph::{self, NewJob};
use crate::jobs::batches::Cut;
use crate::jobs::body::Batches;
use crate::jobs::group::Payload;
use crate::jobs::state::Tier;
use crate::lock::Mutex;
use crate::recorder::gauges::stragglers::{ElementCount, STEP, run_in_steps};
use crate::recorder::{Site, Ticks};
use crate::unwind::discard;
use crate::{dispatch, wait};

/// In microseconds: the longest loop that is not worth sharing with a worker that is awake, and
/// with one that must be woken.
const SHORT_IF_AWAKE: u64 = 4;
const SHORT_IF_ASLEEP: u64 = 25;
/// In microseconds: the least that a batch should take, to be worth claiming.
const LEAST_BATCH: u64 = 2;
/// A site's cost is in ticks for this many elements. Zero means unknown.
const COST_SCALE: u64 = 256;

pub(crate) type LoopBody<'a> = &'a (dyn Fn(Range<usize>) + Sync);

/// Relaxed, on a site's cost: it is only an estimate, and guards no data.
fn estimate(site: &Site, length: usize) -> Option<Ticks> {
    let cost = u64::from(site.cost.load(Relaxed));
    (cost != 0).then(|| cost.saturating_mul(length as u64) / COST_SCALE)
}

/// How many indices are likely to fill one of the steps in which a batch is timed.
fn first_step(site: &Site) -> usize {
    (STEP * COST_SCALE)
        .checked_div(site.cost.load(Relaxed).into())
        .unwrap_or(1) as usize
}

fn learn(site: &Site, length: usize, took: Ticks) {
    // The division, and the write to a line that other threads read, are skipped while it holds.
    if estimate(site, length).is_none_or(|expected| took > 2 * expected || expected > 2 * took) {
        let cost = took.saturating_mul(COST_SCALE) / length.max(1) as u64;
        site.cost
            .store(cost.clamp(1, u64::from(u32::MAX)) as u32, Relaxed);
    }
}

/// Calls `body` on ranges that cover the indices of `elements` once, and returns when all have returned.
pub(crate) fn run_loop(cx: Cx<'_>, job: &NewJob<'_>, elements: ElementCount, body: LoopBody<'_>) {
    let (site, length) = (job.site.expect("a loop has a name"), elements.indices());
    if length == 0 && job.after.is_empty() {
        return;
    }
    dispatch::seated(
        cx,
        #[inline(always)]
        || {
            let may_start_alone = matches!(job.cut, Cut::Tapered(_))
                && job.after.is_empty()
                && cx.runner().may_run(job.route, Tier::of(job.priority));
            let expected = estimate(site, length);
            let in_steps =
                |part| _ = run_in_steps(&cx.core.recorder, elements, part, first_step(site), body);
            let is_tiny = expected.is_some_and(|time| time < 2 * STEP);
            let done = match may_start_alone && is_short(cx, expected, length) {
                true => run_alone(
                    cx,
                    job,
                    site,
                    length,
                    if is_tiny { body } else { &in_steps },
                ),
                false => 0,
            };
            if done < length || !job.after.is_empty() {
                run_shared(cx, job, site, elements, done..length, body);
            }
        },
    );
}

#[inline]
fn is_short(cx: Cx<'_>, time: Option<Ticks>, length: usize) -> bool {
    let microsecond = cx.core.microsecond;
    let is_below = |limit: u64| time.is_some_and(|time| time < limit * microsecond);
    is_below(SHORT_IF_AWAKE)
        || length <= 1
        || cx.core.pool.limits().workers == 0
        || (is_below(SHORT_IF_ASLEEP) && !cx.core.pool.anyone_searching())
}

/// Runs the start of the loop as one item, for as long as it stays short. Returns how far it got.
#[inline(always)]
fn run_alone(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    site: &'static Site,
    length: usize,
    body: LoopBody<'_>,
) -> usize {
    let (result, took) = dispatch::run_here(cx, job, None, |start| {
        let log = cx.local.log.as_ref();
        let began = log.map(|log| log.latest());
        let done = run_while_short(cx, start, length, body);
        if let (Some(log), Some(began), Some(id)) = (log, began, cx.work().and_then(|w| w.id)) {
            log.batch(began, id, &(0..done), BatchCut::Alone);
        }
        done
    });
    let done = result.unwrap_or_else(|payload| resume_unwind(payload));
    learn(site, done, took);
    done
}

#[inline]
fn run_while_short(cx: Cx<'_>, start: Ticks, length: usize, body: LoopBody<'_>) -> usize {
    // A multiple of 32 where it can be, so that a vectorised body has no ragged end.
    let probe = if length >= 256 {
        (length / 8) & !31
    } else {
        length.div_ceil(8)
    };
    body(0..probe);
    if probe < length {
        let so_far = cx.now().saturating_sub(start);
        if !is_short(cx, Some(so_far.saturating_mul(7)), length - probe) {
            return probe;
        }
        body(probe..length);
    }
    length
}

#[inline(never)]
fn run_shared(
    cx: Cx<'_>,
    job: &NewJob<'_>,
    site: &'static Site,
    elements: ElementCount,
    range: Range<usize>,
    body: LoopBody<'_>,
) {
    let (clock, length) = (&cx.core.recorder, range.len());
    let cut = match job.cut {
        Cut::Tapered(least) => {
            // At most what leaves each seat a few batches, in case this call costs more.
            let worth_claiming = LEAST_BATCH * cx.core.microsecond * COST_SCALE;
            let by_cost =
                estimate(site, COST_SCALE as usize).map_or(0, |cost| worth_claiming / cost.max(1));
            Cut::Tapered(least.max(Cut::size(
                (by_cost as usize).min(length / (4 * cx.core.pool.seat_count())),
            )))
        }
        cut => cut,
    };
    let (panic, busy) = (Mutex::new(None::<Payload>), AtomicU64::new(0));
    // A fixed cut needs the cost only for its steps, so it spares its batches the shared sum.
    let (step, learns) = (
        first_step(site),
        matches!(cut, Cut::Tapered(_)) || estimate(site, 1).is_none(),
    );
    let run = |batch: Range<usize>| {
        let batch = range.start + batch.start..range.start + batch.end;
        let timed = || run_in_steps(clock, elements, batch, step, body);
        let took = catch_unwind(AssertUnwindSafe(timed)).unwrap_or_else(|payload| {
            let message = panic_message(&*payload).to_owned();
            let mut first = panic.lock();
            discard(if first.is_none() {
                first.replace(payload)
            } else {
                Some(payload)
            });
            // The caller gets the real panic. This one fails the job, which stops its batches.
            resume_unwind(Box::new(message))
        });
        if learns {
            // Relaxed: it is read after the job has finished.
            busy.fetch_add(took, Relaxed);
        }
    };

    let forking = graph::begin_forking(cx);
    let job = NewJob { cut, ..*job };
    // SAFETY: nothing unwinds before the wait ends, and a loop's wait ends only when the job has
    // finished or its closure has been dropped.
    let key = unsafe { graph::submit_fork(cx, &job, Batches { length, run }) };
    let outcome = wait::for_job(cx, key, WaitCall::Loop);
    drop(forking);

    if let Some(payload) = panic.lock().take() {
        resume_unwind(payload);
    }
    if let Err(error) = outcome {
        panic!("a parallel loop could not run: {error}");
    }
    if learns {
        learn(site, length, busy.into_inner());
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::panic::Location;
    use std::time::Duration;

    use super::*;
    use crate::graph::Dependencies;

    #[test]
    fn a_loop_that_used_to_be_short_starts_alone_and_is_shared_when_it_proves_long() {
        let jobs = crate::Scheduler::builder().workers(1).build().unwrap();
        let site = jobs.recorder().site("loop".into(), Location::caller());
        site.cost.store(1, Relaxed);
        let job = NewJob {
            site: Some(site),
            cut: Cut::Tapered(1),
            ..NewJob::link(&Dependencies::NONE)
        };
        let batches = Mutex::new(Vec::new());
        let body = |batch: Range<usize>| {
            std::thread::sleep(Duration::from_millis(1));
            batches.lock().push(batch);
        };
        jobs.core.with_cx(|cx| {
            run_loop(
                cx,
                &job,
                ElementCount {
                    per_index: 1,
                    total: 80,
                },
                &body,
            )
        });

        let batches = batches.into_inner();
        assert_eq!(
            batches[0],
            0..10,
            "the first eighth ran before anything was shared"
        );
        assert!(batches.len() > 8 && batches.iter().map(Range::len).sum::<usize>() == 80);
        assert!(site.cost.load(Relaxed) > 1);
    }
}
