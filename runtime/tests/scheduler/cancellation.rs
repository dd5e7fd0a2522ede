//! Cancelling jobs, and signals.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::JobError;
use framewise::Priority::{Background, Normal};
use framewise_trace::format::{Failure, MarkKind, Release};

use crate::support::*;

fn is_cancelled<T>(result: Result<T, JobError>) -> bool {
    matches!(result, Err(JobError::Cancelled { .. }))
}

#[test]
fn a_cancelled_job_that_has_not_started_never_runs_and_its_dependents_fail() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, order) = (scheduler(workers), Order::new());
        let (held, start) = (hold_workers(&jobs, workers, Normal), jobs.signal("start"));
        let queued = order.spawn(&jobs, "queued", Normal);
        let waiting = jobs
            .job("waiting")
            .after(&start)
            .spawn(order.job("waiting"));
        let dependent = jobs
            .job("dependent")
            .after(queued)
            .spawn(order.job("dependent"));
        [queued, waiting]
            .into_iter()
            .for_each(|handle| jobs.cancel(handle));
        assert!(jobs.is_completed(queued));
        drop((held, start.set()));

        assert!(is_cancelled(jobs.complete(queued)) && is_cancelled(jobs.complete(waiting)));
        assert_eq!(
            jobs.complete(dependent).unwrap_err().to_string(),
            r#"job "dependent" was skipped: job "queued" was cancelled"#
        );
        assert_eq!(order.get(), [""; 0]);
        let marks = marks(&jobs);
        assert!(
            marks
                .iter()
                .any(|mark| matches!(mark, MarkKind::CancelAsked(job, _) if *job == waiting.id()))
        );
        assert!(marks.iter().any(|mark| matches!(mark, MarkKind::Failed(job, _, Failure::Cancelled) if *job == waiting.id())));
    });
}

#[test]
fn a_parallel_job_stops_between_batches() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let batch = gate.job();
        let handle = jobs
            .job("parallel")
            .batch(1)
            .spawn_parallel(1000, move |_| batch());
        gate.await_arrivals(workers);
        jobs.cancel(handle);
        assert!(!jobs.is_completed(handle));
        gate.open();
        assert!(is_cancelled(jobs.complete(handle)));
        assert_eq!(gate.arrivals(), workers);
    });
}

#[test]
fn a_running_job_can_ask_and_its_loops_and_joins_are_never_cut_short() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, gate, asked) = (
            scheduler(workers),
            Gate::new(),
            Arc::new(AtomicUsize::new(0)),
        );
        let (held, count) = (gate.job(), asked.clone());
        let handle = jobs.job("running").spawn(move || {
            let ask = || _ = count.fetch_add(usize::from(framewise::is_cancelled()), SeqCst);
            ask();
            held();
            framewise::current()
                .unwrap()
                .job("loop")
                .batch(1)
                .for_each(0..100, |_| _ = framewise::join(ask, ask));
        });
        gate.await_arrivals(1);
        jobs.cancel(handle);
        gate.open();
        assert!(is_cancelled(jobs.complete(handle)));
        assert_eq!(asked.load(SeqCst), 200);
    });
}

#[test]
fn a_cancelling_shutdown_drops_background_work_and_finishes_frame_work() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, order, started) = (
            builder(workers).frame_guard(true).build().unwrap(),
            Order::new(),
            Gate::new(),
        );
        let running = workers.saturating_sub(1).max(workers.min(1));
        for started in std::iter::repeat_n(started.clone(), running) {
            let looped = order.job("looped");
            jobs.job("running").priority(Background).spawn(move || {
                started.meet(1);
                eventually(framewise::is_cancelled);
                framewise::current()
                    .unwrap()
                    .job("loop")
                    .batch(1)
                    .for_each(0..2, |_| looped());
            });
        }
        started.await_arrivals(running);
        let (queued, never) = (
            order.spawn(&jobs, "queued", Background),
            jobs.signal("never"),
        );
        let behind = jobs.job("behind").after(&never).spawn(order.job("behind"));
        let (frame, spawner) = (jobs.job("frame").spawn(|| ()), jobs.spawner());
        jobs.shutdown_cancelling();

        assert_eq!(order.get(), vec!["looped"; 2 * running]);
        assert!(
            [queued, behind, frame]
                .iter()
                .all(|handle| spawner.is_completed(handle))
        );
        assert!(
            is_cancelled(spawner.complete(queued))
                && spawner.complete(behind).is_err()
                && spawner.complete(frame).is_ok()
        );
    });
}

#[test]
fn a_signal_releases_its_dependents_from_any_thread_with_no_thread_waiting() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let fence = jobs.signal("fence");
        let (id, dependent) = (
            fence.handle().id(),
            jobs.job("dependent").after(&fence).spawn(|| ()),
        );
        std::thread::scope(|s| {
            s.spawn(|| (await_parked(&jobs, workers + 1), fence.set()));
            jobs.complete(dependent).unwrap();
        });
        assert!(matches!(
            items(&jobs, "dependent")[0].released_by,
            Release::Thread(_)
        ));
        assert!(
            marks(&jobs)
                .iter()
                .any(|mark| matches!(mark, MarkKind::SignalSet(job, _) if *job == id))
        );
    });
}

#[test]
fn a_signal_that_is_dropped_or_cancelled_fails_its_dependents() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let (dropped, cancelled) = (jobs.signal("dropped"), jobs.signal("cancelled"));
        let dependents =
            [&dropped, &cancelled].map(|signal| jobs.job("dependent").after(signal).spawn(|| ()));
        drop(dropped);
        jobs.cancel(&cancelled);
        cancelled.set();
        assert!(dependents.iter().all(|handle| matches!(
            jobs.complete(handle),
            Err(JobError::DependencyFailed { .. })
        )));
    });
}
