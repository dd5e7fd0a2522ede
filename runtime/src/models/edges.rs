//! Adding an edge while the job at its other end finishes.

use super::harness::{Plain, check, helpers, outside, spawn, with};
use crate::JobError;

#[test]
fn an_edge_added_as_its_job_finishes_is_released_once() {
    check(2, || {
        with(helpers(2), |jobs| {
            let data = Plain::default();
            let first = jobs.job("first").spawn(data.adder());
            let finisher = outside(jobs, move |jobs| jobs.complete_only(first).unwrap());
            let second = jobs.job("second").after(first).spawn(data.adder());
            jobs.complete(second).unwrap();
            assert_eq!(data.get(), 2);
            finisher.join().unwrap();
        });
    });
}

#[test]
fn an_edge_added_as_its_job_fails_skips_the_dependent() {
    check(2, || {
        with(helpers(2), |jobs| {
            let signal = jobs.signal("never set");
            let first = signal.handle();
            let finisher = spawn(move || drop(signal));
            let second = jobs.job("second").after(first).spawn(|| panic!("it ran"));
            let outcome = jobs.complete(second);
            assert!(matches!(outcome, Err(JobError::DependencyFailed { .. })));
            finisher.join().unwrap();
        });
    });
}

#[test]
fn the_last_of_two_finishers_sees_the_work_of_both() {
    check(2, || {
        with(helpers(2), |jobs| {
            let (mine, theirs) = (jobs.signal("mine"), jobs.signal("theirs"));
            let both = jobs.combine(&[mine.handle(), theirs.handle()]);
            let data = [Plain::default(), Plain::default()];
            let shared = data.clone();
            let other = outside(jobs, move |jobs| {
                shared[0].add_one();
                theirs.set();
                assert!(!jobs.is_completed(both) || shared[1].get() == 1);
            });
            data[1].add_one();
            mine.set();
            assert!(!jobs.is_completed(both) || data[0].get() == 1);
            other.join().unwrap();
            assert!(jobs.is_completed(both));
        });
    });
}
