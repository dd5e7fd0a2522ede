//! Rules J5 and J6: no workers, and the end of a scheduler.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use framewise::Priority::{Background, Normal};
use framewise::{JobError, JobHandle, RecorderReport, Spawner, Task};

use crate::support::*;

#[test]
fn j5_with_zero_workers_jobs_run_only_when_someone_asks() {
    let (settings, threads) = count_threads(builder(0));
    let (jobs, (ran, job)) = (settings.build().unwrap(), counter());
    let handle = jobs.job("job").spawn(move || framewise::blocking(job));
    assert!(!jobs.is_completed(handle) && ran.load(SeqCst) == 0);
    jobs.wait(handle).unwrap();
    assert_eq!(
        (ran.load(SeqCst), threads.most(), jobs.worker_count()),
        (1, 0, 0)
    );
}

#[test]
fn j6_dropping_finishes_both_tiers_and_joins_every_thread() {
    with_workers(ALL_COUNTS, |workers| {
        let (settings, threads) = count_threads(builder(workers));
        let (jobs, (ran, job)) = (settings.build().unwrap(), counter());
        for priority in [Normal, Background].repeat(50) {
            let job = job.clone();
            let before = jobs
                .job("first")
                .priority(priority)
                .spawn(|| framewise::blocking(thread::yield_now));
            jobs.job("second").after(before).spawn(move || {
                _ = framewise::current()
                    .unwrap()
                    .job("third")
                    .priority(priority)
                    .spawn(job)
            });
        }
        drop(jobs);
        assert_eq!((ran.load(SeqCst), threads.now()), (100, 0));
    });
}

#[test]
fn j6_dropping_inside_its_own_job_does_not_hang() {
    with_workers(ALL_COUNTS, |workers| {
        let (settings, threads) = count_threads(builder(workers));
        let (jobs, (ran, job)) = (settings.build().unwrap(), counter());
        let (spawner, start) = (jobs.spawner(), jobs.signal("start"));
        let dropper = spawner
            .job("dropper")
            .after(&start)
            .spawn(move || drop(jobs));
        spawner
            .job("after")
            .priority(Background)
            .after(dropper)
            .spawn(job);
        start.set();
        spawner.complete(dropper).unwrap();
        eventually(|| ran.load(SeqCst) == 1 && threads.now() == 0);
    });
}

#[test]
fn j6_a_spawner_that_outlives_its_scheduler_has_zero_workers() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers).spawner();
        let task = jobs
            .job("late")
            .may_block()
            .spawn_task(|| framewise::blocking(on_pool_thread));
        assert_eq!(
            (task.is_completed(), jobs.wait(&task), jobs.worker_count()),
            (false, Ok(()), 0)
        );
        assert_eq!(task.complete(), Ok(false));
        assert_eq!(jobs.join(|| 1, || 2), (1, 2));
    });
}

#[test]
fn a_job_that_never_ran_is_dropped_with_the_last_spawner() {
    let (jobs, owned) = (scheduler(0).spawner(), Arc::new(()));
    let captured = owned.clone();
    jobs.job("never").spawn(move || drop(captured));
    drop(jobs);
    assert_eq!(Arc::strong_count(&owned), 1);
}

fn waits_for(jobs: &Spawner, signal: JobHandle) -> Task<Result<(), JobError>> {
    jobs.job("upload")
        .spawn_task(move || framewise::current().unwrap().wait(signal))
}

fn is_cancelled(waiter: Task<Result<(), JobError>>) -> bool {
    matches!(
        waiter.complete(),
        Ok(Err(JobError::Cancelled { job: "fence", .. }))
    )
}

#[test]
fn j6_a_signal_made_after_a_cancelling_shutdown_began_is_cancelled() {
    with_workers([0, 1, 4], |workers| {
        let jobs = scheduler(workers);
        let early = jobs.signal("early");
        let began = early.handle();
        let loader = jobs.job("load").spawn_task(move || {
            let jobs = framewise::current().unwrap();
            assert!(jobs.wait(began).is_err());
            let late = jobs.signal("fence");
            assert!(jobs.is_completed(&late));
            jobs.wait(&late)
        });
        jobs.shutdown_cancelling();
        assert!(is_cancelled(loader));
    });
}

#[test]
fn j6_a_shutdown_cancels_the_signal_of_a_waiter_once_nothing_else_is_left() {
    with_workers([0, 1], |workers| {
        let (settings, reports) = keep_reports(builder(workers));
        let jobs = settings.build().unwrap();
        let (fence, unawaited) = (jobs.signal("fence"), jobs.signal("unawaited"));
        let (spawner, waiter) = (jobs.spawner(), waits_for(&jobs, fence.handle()));
        drop(jobs);
        assert!(is_cancelled(waiter) && !spawner.is_completed(&unawaited));
        assert!(reports.any(|report| matches!(
            report,
            RecorderReport::SignalGivenUp {
                signal: "fence",
                ..
            }
        )));
    });
}

#[test]
fn j6_a_shutdown_leaves_a_signal_to_the_job_that_is_still_working_towards_it() {
    with_workers([1], |workers| {
        let jobs = scheduler(workers);
        let fence = jobs.signal("fence");
        let waiter = waits_for(&jobs, fence.handle());
        // Longer than a shutdown gives a signal.
        let save = || thread::sleep(std::time::Duration::from_secs(6));
        jobs.job("save")
            .may_block()
            .spawn(move || (framewise::blocking(save), fence.set()).1);
        drop(jobs);
        assert_eq!(waiter.complete(), Ok(Ok(())));
    });
}

/// Unwinds from a frame that owns `value`.
fn panic_with<T>(value: T) {
    let unwind = move || {
        let _dropped = value;
        quiet_panic("the game crashed")
    };
    assert!(catch_unwind(AssertUnwindSafe(unwind)).is_err());
}

#[test]
fn j9_a_panic_that_drops_the_scheduler_cancels_signals_and_background_work() {
    with_workers([0, 1, 4], |workers| {
        let jobs = scheduler(workers);
        let fence = jobs.signal("fence");
        let waiter = waits_for(&jobs, fence.handle());
        let endless = jobs.job("service").priority(Background);
        let endless =
            endless.spawn_task(|| framewise::blocking(|| eventually(framewise::is_cancelled)));
        panic_with(jobs);
        assert!(is_cancelled(waiter) && endless.complete().is_err());
    });
}

#[test]
fn j9_a_panic_does_not_wait_for_ever_on_a_job_that_is_blocked() {
    with_workers([1], |workers| {
        let (settings, reports) = keep_reports(builder(workers));
        let (settings, threads) = count_threads(settings);
        let (jobs, socket, order) = (settings.build().unwrap(), Gate::new(), Order::new());
        spawn_blocked(&jobs, Normal, &socket, &order);
        panic_with(jobs);
        assert!(reports.any(|report| matches!(report, RecorderReport::JobsLeftRunning { .. })));
        socket.open();
        eventually(|| order.get() == ["continued"] && threads.now() == 0);
    });
}

#[test]
fn j9_a_panic_in_a_scope_or_a_join_does_not_wait_for_ever_on_a_signal() {
    with_workers([0, 2], |workers| {
        let jobs = keep_reports(builder(workers)).0.build().unwrap();
        let fences = [jobs.signal("fence"), jobs.signal("fence")];
        let in_scope = || {
            jobs.scope(|s| {
                s.job("waiter").spawn(|| _ = jobs.wait(&fences[0]));
                quiet_panic("before the fence was set")
            })
        };
        let in_join = || {
            jobs.join(
                || quiet_panic("before the fence was set"),
                || jobs.wait(&fences[1]),
            )
        };
        thread::scope(|threads| {
            threads.spawn(|| assert!(catch_unwind(AssertUnwindSafe(in_scope)).is_err()));
            threads.spawn(|| assert!(catch_unwind(AssertUnwindSafe(in_join)).is_err()));
        });
        assert!(fences.iter().all(|fence| jobs.wait(fence).is_err()));
    });
}
