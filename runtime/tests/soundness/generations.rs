//! A queue entry keeps only 16 bits of its slot's generation, so a stale one can match a later job.
//!
//! The full 32 bits never wrap, because the slot retires first. `jobs::store` tests that.

use framewise::{JobError, JobHandle, Priority, Scheduler, Spawner};

use crate::props::{Drops, owning};
use crate::support::{Order, builder};

/// A scheduler with one slot, whose next job matches a stale entry in the Low queue. Also returns
/// the job that left the entry.
fn about_to_wrap() -> (Scheduler, JobHandle) {
    let jobs = builder(0).capacity(1).recording(false).build().unwrap();
    let first = jobs.job("first").priority(Priority::Low).spawn(|| ());
    jobs.cancel(first);
    for _ in 0..u16::MAX {
        jobs.complete_only(jobs.job("filler").spawn(|| ())).unwrap();
    }
    (jobs, first)
}

/// Takes every entry of the frame tier, since those go before a background job.
fn empty_the_queues(jobs: &Spawner) {
    let last = jobs.job("last").priority(Priority::Background);
    jobs.complete(last.spawn(|| ())).unwrap();
}

#[test]
fn a_stale_entry_that_matches_does_not_start_a_job_that_is_waiting() {
    let ((jobs, _), order) = (about_to_wrap(), Order::new());
    let go = jobs.signal("go");
    let heir = jobs.job("heir").priority(Priority::Low).after(&go);
    let heir = heir.spawn(order.job("heir"));
    empty_the_queues(&jobs);
    order.push("go");
    go.set();
    jobs.complete(heir).unwrap();
    assert_eq!(order.get(), ["go", "heir"]);
}

#[test]
fn a_job_with_two_matching_entries_runs_once() {
    let ((jobs, _), drops) = (about_to_wrap(), Drops::default());
    let heir = jobs.job("heir").priority(Priority::Low);
    heir.spawn(owning(drops.token()));
    empty_the_queues(&jobs);
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_stale_handle_is_not_taken_for_the_job_that_its_entry_matches() {
    let (jobs, first) = about_to_wrap();
    let heir = jobs.job("heir").priority(Priority::Low).spawn(|| ());
    jobs.cancel(first);
    let outcome = jobs.complete(first);
    assert!(matches!(outcome, Err(JobError::Cancelled { .. })));
    assert!(!jobs.is_completed(heir));
    assert_eq!(jobs.complete(heir), Ok(()));
}
