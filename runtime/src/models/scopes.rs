//! The end of a scope against its last job.

use super::harness::{Gate, Plain, check, pool, with};

#[test]
fn a_scope_ends_after_its_last_job() {
    check(2, || {
        with(pool(1), |jobs| {
            let data = Plain::default();
            jobs.scope(|s| _ = s.job("only").may_block().spawn(|| data.add_one()));
            assert_eq!(data.get(), 1);
        });
    });
}

/// `may_block` puts the parent on the worker, which is a guest in the scope.
#[test]
fn a_scope_waits_for_a_job_that_a_guest_adds() {
    check(1, || {
        with(pool(1), |jobs| {
            let (parent, child) = (Plain::default(), Plain::default());
            jobs.scope(|s| {
                s.job("parent").may_block().spawn(|| {
                    s.job("child").spawn(|| child.add_one());
                    parent.add_one();
                });
            });
            assert_eq!((parent.get(), child.get()), (1, 1));
        });
    });
}

/// The opener is inside a job, so it finds the child only through the scope's list of members.
#[test]
fn an_opener_that_parks_finds_the_job_that_a_guest_adds() {
    check(1, || {
        with(pool(1).capacity(3), |jobs| {
            let inner = jobs.spawner();
            let opener = jobs.job("opener").spawn(move || {
                let gate = Gate::default();
                inner.scope(|s| {
                    s.job("parent").may_block().spawn(|| {
                        s.job("child").spawn(gate.opener());
                        gate.wait();
                    });
                });
            });
            jobs.complete(opener).unwrap();
        });
    });
}
