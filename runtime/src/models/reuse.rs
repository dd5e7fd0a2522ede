//! A slot that gets its next job while others still hold a handle or a queue entry for the last.

use super::harness::{Plain, check, helpers, outside, with};
use crate::JobError;

#[test]
fn a_stale_handle_neither_cancels_nor_waits_for_the_next_job() {
    check(2, || {
        with(helpers(2).capacity(1), |jobs| {
            let old = jobs.job("old").spawn(|| ());
            let holder = outside(jobs, move |jobs| {
                jobs.cancel(old);
                let outcome = jobs.complete_only(old);
                assert!(matches!(outcome, Ok(()) | Err(JobError::Cancelled { .. })));
            });
            let _ = jobs.complete_only(old);
            let runs = Plain::default();
            let new = jobs.job("new").spawn(runs.adder());
            holder.join().unwrap();
            assert!(!jobs.is_completed(new));
            jobs.complete_only(new).unwrap();
            assert_eq!(runs.get(), 1);
        });
    });
}

#[test]
fn a_slot_freed_by_one_thread_is_filled_by_another() {
    check(2, || {
        with(helpers(2).capacity(1), |jobs| {
            let (old_runs, new_runs) = (Plain::default(), Plain::default());
            let old = jobs.job("old").spawn(old_runs.adder());
            let finisher = outside(jobs, move |jobs| jobs.complete_only(old).unwrap());
            let new = jobs.job("new").spawn(new_runs.adder());
            jobs.complete_only(old).unwrap();
            jobs.complete_only(new).unwrap();
            assert_eq!((old_runs.get(), new_runs.get()), (1, 1));
            finisher.join().unwrap();
        });
    });
}

/// The taker pops the entry of `old`, which is then claimed directly and replaced by a job that waits.
#[test]
fn a_stale_entry_does_not_start_the_next_job_early() {
    check(2, || {
        with(helpers(2).capacity(1), |jobs| {
            let (signal, data) = (jobs.signal("go"), Plain::default());
            let old = jobs.job("old").spawn(data.adder());
            let taker = outside(jobs, move |jobs| jobs.complete(old).unwrap());
            jobs.complete_only(old).unwrap();
            let new = jobs.job("new").after(&signal).spawn(data.adder());
            taker.join().unwrap();
            assert_eq!(data.get(), 1);
            signal.set();
            jobs.complete(new).unwrap();
            assert_eq!(data.get(), 2);
        });
    });
}
