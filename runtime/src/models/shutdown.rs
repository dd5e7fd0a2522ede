//! Dropping the scheduler while its threads start, work or go to sleep (J6).

use super::harness::{Plain, check, outside, pool};
use crate::{Priority, blocking};

#[test]
fn a_worker_that_parks_as_the_scheduler_stops_is_joined() {
    check(2, || drop(pool(1).build().unwrap()));
}

#[test]
fn a_shutdown_finishes_a_job_and_its_background_child() {
    check(1, || {
        let (jobs, runs) = (pool(1).build().unwrap(), Plain::default());
        let (inner, child) = (jobs.spawner(), runs.adder());
        jobs.job("parent").spawn(move || {
            inner
                .job("child")
                .priority(Priority::Background)
                .spawn(child);
        });
        drop(jobs);
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_shutdown_joins_a_stand_in_that_starts_meanwhile() {
    check(1, || {
        let (jobs, runs) = (pool(1).max_threads(2).build().unwrap(), Plain::default());
        let run = runs.adder();
        jobs.job("blocker").may_block().spawn(move || blocking(run));
        drop(jobs);
        assert_eq!(runs.get(), 1);
    });
}

/// Once the workers are gone, nobody but the waiter is left to run its job.
#[test]
fn a_waiter_that_outlives_the_workers_runs_its_own_job() {
    check(1, || {
        let (jobs, runs) = (pool(1).helper_seats(2).build().unwrap(), Plain::default());
        let run = runs.adder();
        let waiter = outside(&jobs, |jobs| {
            jobs.wait(jobs.job("late").may_block().spawn(run)).unwrap();
        });
        // Loom cannot see std's `Arc`, so the core must be dropped after the join.
        let _core = jobs.spawner();
        drop(jobs);
        waiter.join().unwrap();
        assert_eq!(runs.get(), 1);
    });
}

/// It went to sleep expecting a worker to run its job, which is ready only after they are gone.
#[test]
fn a_waiter_that_sleeps_as_the_workers_stop_takes_over_from_them() {
    check(1, || {
        let jobs = pool(1).helper_seats(2).build().unwrap();
        let go = jobs.signal("go");
        let job = jobs.job("late").after(&go).spawn(|| ());
        let waiter = outside(&jobs, move |jobs| jobs.wait(job).unwrap());
        let _core = jobs.spawner();
        drop(jobs);
        go.set();
        waiter.join().unwrap();
    });
}
