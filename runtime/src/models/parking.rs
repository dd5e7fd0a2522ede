//! Scheduling and finishing against threads that go to sleep. A lost wake-up is a deadlock here.

use super::harness::{Gate, Plain, check, helpers, let_others_sleep, outside, pool, spawn, with};

#[test]
fn a_job_scheduled_as_the_worker_parks_is_run() {
    check(2, || {
        with(pool(1), |jobs| {
            let runs = Plain::default();
            jobs.wait(jobs.job("only").spawn(runs.adder())).unwrap();
            assert_eq!(runs.get(), 1);
        });
    });
}

#[test]
fn a_job_scheduled_as_the_worker_stops_searching_is_run() {
    check(1, || {
        with(pool(1), |jobs| {
            for gate in [Gate::default(), Gate::default()] {
                jobs.job("open").spawn(gate.opener());
                gate.wait();
            }
        });
    });
}

/// The second job may be left to the worker that was woken for the first, and then never returns.
#[test]
fn a_burst_wakes_a_second_worker() {
    check(1, || {
        with(pool(2), |jobs| {
            let gate = Gate::default();
            let held = jobs.job("held").spawn(gate.waiter());
            jobs.job("open").spawn(gate.opener());
            jobs.wait(held).unwrap();
        });
    });
}

/// Both workers are asleep. The first job wakes one, and the second is left to that searcher.
#[test]
fn a_searcher_that_finds_work_wakes_another_for_the_rest() {
    check(1, || {
        with(pool(2), |jobs| {
            let gate = Gate::default();
            let_others_sleep();
            jobs.job("held").spawn(gate.waiter());
            jobs.job("open").spawn(gate.opener());
            gate.wait();
        });
    });
}

#[test]
fn a_job_on_a_busy_seat_wakes_a_thief() {
    check(2, || {
        with(pool(1), |jobs| {
            let inner = jobs.spawner();
            let parent = jobs.job("parent").spawn(move || {
                let gate = Gate::default();
                inner.job("child").spawn(gate.opener());
                gate.wait();
            });
            jobs.complete(parent).unwrap();
        });
    });
}

#[test]
fn an_outside_thread_that_parks_is_woken_for_work() {
    check(2, || {
        with(helpers(2), |jobs| {
            let signal = jobs.signal("done");
            let done = signal.handle();
            let other = outside(jobs, |jobs| _ = jobs.job("set").spawn(|| signal.set()));
            jobs.complete(done).unwrap();
            other.join().unwrap();
        });
    });
}

#[test]
fn a_waiter_that_parks_is_woken_when_its_job_becomes_ready() {
    check(2, || {
        with(helpers(2), |jobs| {
            let (signal, data) = (jobs.signal("go"), Plain::default());
            let job = jobs.job("job").after(&signal).spawn(data.adder());
            let write = data.adder();
            let other = spawn(move || (write(), signal.set()));
            jobs.complete_only(job).unwrap();
            assert_eq!(data.get(), 2);
            other.join().unwrap();
        });
    });
}
