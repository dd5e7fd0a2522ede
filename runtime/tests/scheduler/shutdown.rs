//! Rules J5 and J6: no workers, and the end of a scheduler.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use framewise::Priority::{Background, Normal};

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
