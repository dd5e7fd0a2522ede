//! Orders of events that are rare in a real run, and that gates make certain.

use std::sync::{OnceLock, mpsc};
use std::thread;

use framewise::{JobError, Priority, Spawner};
use framewise_trace::format::{Event, MarkKind, SpanKind, WaitCall};

use crate::props::{Drops, owning};
use crate::support::{
    Gate, await_parked, events, eventually, hold_workers, parked, scheduler, spans, with_workers,
};

/// W6, where the last to wait is a `join`, which cannot fail, and must wake the one that can.
#[test]
fn a_cycle_that_a_join_closes_is_broken_by_the_scope_in_it() {
    with_workers([1], |workers| {
        let (jobs, stolen) = (scheduler(workers), Gate::new());
        let (bottom, stuck) = (OnceLock::new(), OnceLock::new());
        let first_half = || {
            stolen.meet(2);
            await_parked(&jobs, 1);
        };
        let second_half = || {
            stolen.meet(2);
            jobs.scope(|s| {
                let job = s.job("stuck").after(bottom.get().unwrap()).spawn(|| ());
                stuck.set(job).unwrap();
            });
        };
        let held = hold_workers(&jobs, workers, Priority::High);
        jobs.scope(|s| {
            let job = s.job("bottom").spawn(|| {
                let joins = s.job("joins").spawn(|| {
                    drop(held);
                    jobs.join(first_half, second_half);
                });
                jobs.complete(joins).unwrap_err();
            });
            bottom.set(job).unwrap();
            jobs.complete_only(job).unwrap();
        });
        let outcome = jobs.complete(stuck.get().unwrap());
        assert!(matches!(outcome, Err(JobError::Deadlock { .. })));
    });
}

fn shutdown_is_asleep(jobs: &Spawner) -> bool {
    let spans = spans(jobs);
    let is_asleep = |thread| {
        let mut open = spans.iter().filter(|span| span.end.is_none());
        open.any(|span| span.thread == thread && span.kind == SpanKind::Park)
    };
    spans.iter().any(|span| match span.kind {
        SpanKind::Wait(wait) => wait.call == WaitCall::Shutdown && is_asleep(span.thread),
        _ => false,
    })
}

#[test]
fn a_shutdown_waits_for_a_job_on_another_outside_thread_and_what_follows_it() {
    with_workers([0, 1], |workers| {
        let (jobs, gate, drops) = (scheduler(workers), Gate::new(), Drops::default());
        let held = hold_workers(&jobs, workers, Priority::High);
        let spawner = jobs.spawner();
        let first = jobs.job("first").spawn(gate.job());
        jobs.job("second").after(first).spawn(owning(drops.token()));
        thread::scope(|threads| {
            threads.spawn(|| spawner.complete_only(first));
            gate.await_arrivals(1);
            drop(held);
            let dropper = threads.spawn(|| {
                drop(jobs);
                drops.count()
            });
            eventually(|| {
                dropper.is_finished()
                    || (shutdown_is_asleep(&spawner) && parked(&spawner) > workers)
            });
            gate.open();
            assert_eq!(dropper.join().unwrap(), 1);
        });
    });
}

/// Which of two batches reports its count last is a race, so this runs many.
#[test]
fn the_backlog_returns_to_zero_after_parallel_background_jobs() {
    with_workers([4], |workers| {
        let jobs = scheduler(workers);
        for _ in 0..3000 {
            let job = jobs.job("slices").priority(Priority::Background).batch(1);
            jobs.complete(job.spawn_parallel(16, |_| ())).unwrap();
        }
        drop(jobs.begin_frame());
        let backlogs = events(&jobs).into_iter().filter_map(|event| match event {
            Event::Mark(mark) => match mark.kind {
                MarkKind::Backlog(items) => Some((mark.time, items)),
                _ => None,
            },
            _ => None,
        });
        assert_eq!(backlogs.max().map(|(_, items)| items), Some(0));
    });
}

#[test]
fn a_job_that_succeeded_before_its_slot_ever_failed_never_expires() {
    let jobs = scheduler(0);
    let loaded = jobs.job("load").spawn(|| ());
    jobs.complete(loaded).unwrap();
    for _ in 0..3000 {
        jobs.cancel(jobs.job("tile").spawn(|| ()));
    }
    let (sender, receiver) = mpsc::channel();
    let draw = jobs.job("draw").after(loaded);
    let draw = draw.spawn(move || sender.send(()).unwrap());
    assert_eq!(jobs.complete(draw), Ok(()));
    receiver.try_recv().unwrap();
}
