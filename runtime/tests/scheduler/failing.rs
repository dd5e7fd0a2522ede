//! Rules J3 and J4: panics, and what unwinding waits for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::{JobBuilder, JobError};
use framewise_trace::format::{Failure, MarkKind};

use crate::support::*;

fn panic_of(f: impl FnOnce()) -> &'static str {
    *catch_unwind(AssertUnwindSafe(f))
        .expect_err("it should panic")
        .downcast()
        .unwrap()
}

#[test]
fn j3_a_panic_fails_its_job_and_skips_its_dependents() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (ran, job)) = (scheduler(workers), counter());
        let bad = jobs.job("bad").spawn(|| quiet_panic("no mesh"));
        let next = jobs.job("next").after(bad).spawn(job.clone());
        let last = jobs
            .job("last")
            .after(jobs.combine(&[next, jobs.job("fine").spawn(|| ())]))
            .spawn(job.clone());
        let error = jobs.complete(last).unwrap_err();
        assert!(matches!(error, JobError::DependencyFailed { .. }));
        assert_eq!(
            error.to_string(),
            r#"job "last" was skipped: job "bad" panicked: no mesh"#
        );
        assert!(matches!(
            jobs.complete(bad),
            Err(JobError::Panicked { job: "bad", .. })
        ));

        let late = jobs.job("late").after(bad).spawn(job);
        assert!(matches!(
            jobs.complete(late),
            Err(JobError::DependencyFailed { .. })
        ));
        assert_eq!(ran.load(SeqCst), 0);
        assert!(items(&jobs, "bad")[0].panicked);
        assert!(marks(&jobs).iter().any(|mark| matches!(mark, MarkKind::Failed(job, _, Failure::DependencyFailed) if *job == next.id())));
    });
}

#[test]
fn j3_a_panic_keeps_its_message_however_many_dependents_it_fails() {
    with_workers([0, 2], |workers| {
        let (jobs, (ran, job)) = (scheduler(workers), counter());
        let go = jobs.signal("go");
        let root = jobs
            .job("parse")
            .after(&go)
            .spawn(|| quiet_panic("bad header"));
        let spawn = |_| jobs.job("entity").after(root).spawn(job.clone());
        let all = jobs.combine(&(0..5000).map(spawn).collect::<Vec<_>>());
        go.set();
        for handle in [all, root] {
            let error = jobs.complete(handle).unwrap_err().to_string();
            assert!(error.ends_with("bad header"), "{error}");
        }
        assert_eq!(ran.load(SeqCst), 0);
    });
}

#[test]
fn j3_a_skipped_job_names_the_first_declared_of_its_failed_dependencies() {
    let jobs = scheduler(0);
    let (first, second) = (jobs.signal("first"), jobs.signal("second"));
    let job = jobs.job("job").after(&first).after(&second).spawn(|| ());
    drop((second, first));
    let error = jobs.complete(job).unwrap_err().to_string();
    assert!(error.contains("first"), "{error}");
}

/// All in one, because a million failures take a while.
#[test]
fn j3_a_million_failures_are_exact_and_beyond_them_nothing_is_skipped_on_a_guess() {
    // With one slot, every job is the heir of every failure.
    let jobs = builder(0).capacity(1).recording(false).build().unwrap();
    let cancel = |job: JobBuilder<'_, '_>| {
        let handle = job.spawn(|| ());
        jobs.cancel(handle);
        handle
    };
    let finish = |handle| (jobs.complete(handle), handle).1;
    let cancel_many = |count| (0..count).for_each(|_| _ = cancel(jobs.job("tile")));
    let after = |before| jobs.complete(jobs.job("after").after(before).spawn(|| ()));
    let is_cancelled = |handle| matches!(jobs.complete(handle), Err(JobError::Cancelled { .. }));
    let is_expired = |handle| matches!(jobs.complete(handle), Err(JobError::Expired { .. }));

    let panicked = finish(jobs.job("bad").spawn(|| quiet_panic("no mesh")));
    let cancelled = cancel(jobs.job("old"));
    let of_closed_scope = jobs.scope(|s| cancel(s.job("old")));
    let succeeded = finish(jobs.job("ready").spawn(|| ()));
    let (gate, skipped) = (jobs.signal("gate"), jobs.combine(&[panicked]));
    let doomed = jobs.combine(&[skipped, gate.handle()]);

    let (mut written, mut read) = (0, 0);
    let outlives_its_scope = jobs.scope(|s| {
        let (written, read) = (s.share(&mut written), s.share(&mut read));
        let failed = cancel(s.job("scoped"));
        let writer = finish(s.job("first").with(written.write()).spawn(|n| *n += 1));
        let also_failed = cancel(s.job("scoped"));
        // Enough readers to be folded into a link, which alone then speaks for them.
        for _ in 0..4 {
            jobs.cancel(s.job("reader").with(read.read()).spawn(|_| ()));
        }
        finish(s.job("reader").with(read.read()).spawn(|_| ()));

        cancel_many(999_980);
        assert!(is_cancelled(cancelled) && is_cancelled(of_closed_scope));
        assert_eq!(
            (jobs.complete(succeeded), after(succeeded)),
            (Ok(()), Ok(()))
        );
        assert!(after(cancelled).is_err());

        cancel_many(100_000);
        assert!(is_expired(cancelled) && is_expired(of_closed_scope));
        assert_eq!((after(cancelled), after(succeeded)), (Ok(()), Ok(())));
        assert!(is_cancelled(failed) && after(also_failed).is_err());
        assert_eq!(jobs.complete(writer), Ok(()));
        s.job("second").with(written.write()).spawn(|n| *n += 1);
        s.job("after readers").with(read.write()).spawn(|n| *n += 1);
        failed
    });
    assert_eq!((written, read), (2, 0));
    assert!(is_expired(outlives_its_scope));
    gate.set();
    for handle in [panicked, doomed] {
        let error = jobs.complete(handle).unwrap_err().to_string();
        assert!(error.ends_with("no mesh"), "{error}");
    }
}

#[test]
fn j3_a_stale_handle_says_nothing_of_the_next_job_in_its_slot() {
    let jobs = builder(0).capacity(1).build().unwrap();
    let old = jobs.job("old").spawn(|| ());
    jobs.complete(old).unwrap();
    let new = jobs.job("new").spawn(|| ());
    jobs.cancel(old);
    assert_eq!(
        (
            jobs.is_completed(old),
            jobs.complete(old),
            jobs.is_completed(new)
        ),
        (true, Ok(()), false)
    );
    assert_eq!(jobs.complete(new), Ok(()));
}

#[test]
fn a_handle_from_another_scheduler_is_refused() {
    let (jobs, other) = (scheduler(0), scheduler(0));
    let (own, foreign) = (
        jobs.job("own").spawn(|| ()),
        other.job("foreign").spawn(|| ()),
    );
    jobs.cancel(foreign);
    for handle in [
        foreign,
        jobs.job("dependent")
            .after(foreign)
            .spawn(|| unreachable!()),
        jobs.combine(&[own, foreign]),
    ] {
        assert!(matches!(
            jobs.complete(handle),
            Err(JobError::ForeignHandle { .. })
        ));
    }
    assert_eq!(
        (jobs.complete(own), other.complete(foreign)),
        (Ok(()), Ok(()))
    );
}

#[test]
fn j4_a_scope_waits_while_unwinding_and_resumes_the_first_panic_that_nobody_collected() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (ran, job)) = (scheduler(workers), counter());
        let resumed = panic_of(|| {
            jobs.scope(|s| {
                let collected = s.job("collected").spawn(|| quiet_panic("collected"));
                assert!(jobs.complete(collected).is_err());
                let first = s.job("first").spawn(|| quiet_panic("first"));
                assert!(
                    jobs.complete(s.job("skipped").after(first).spawn(|| ()))
                        .is_err()
                );
                (0..100).for_each(|_| _ = s.job("borrower").spawn(&job));
                quiet_panic("body")
            })
        });
        assert_eq!((resumed, ran.load(SeqCst)), ("first", 100));
        assert_eq!(panic_of(|| jobs.scope(|_| quiet_panic("body"))), "body");
        jobs.scope(|s| {
            assert!(
                s.job("task")
                    .spawn_task(|| quiet_panic("taken"))
                    .complete()
                    .is_err()
            )
        });
    });
}

#[test]
fn j4_a_scope_waits_for_the_jobs_that_its_jobs_schedule() {
    fn tree<'s>(s: &'s framewise::Scope<'s, '_>, depth: u32, leaves: &'s AtomicUsize) {
        match depth.checked_sub(1) {
            None => _ = leaves.fetch_add(1, SeqCst),
            Some(depth) => {
                (0..2).for_each(|_| _ = s.job("node").spawn(move || tree(s, depth, leaves)))
            }
        }
    }
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, leaves) = (scheduler(workers), AtomicUsize::new(0));
        jobs.scope(|s| tree(s, 10, &leaves));
        assert_eq!(leaves.load(SeqCst), 1024);
        jobs.scope(|s| {
            _ = s
                .job("inside")
                .spawn(|| jobs.scope(|s| tree(s, 10, &leaves)))
        });
        assert_eq!(leaves.load(SeqCst), 2048);
    });
}

#[test]
fn j4_join_and_loops_wait_for_what_is_running_before_they_unwind() {
    with_workers(SOME_WORKERS, |workers| {
        for in_loop in [false, true] {
            let (jobs, both, order) = (scheduler(workers), Gate::new(), Order::new());
            let (caller_in, others) = (Gate::new(), AtomicUsize::new(0));
            let side = || {
                both.meet(2);
                if !on_pool_thread() {
                    quiet_panic("caller");
                }
                // Every other thread, the caller too, has gone to sleep.
                await_parked(&jobs, workers);
                order.push("other side");
            };
            let resumed = panic_of(|| match in_loop {
                false => _ = jobs.join(side, side),
                true => jobs.job("loop").batch(1).for_each(0..workers + 1, |_| {
                    // Workers hold one batch each until the caller has one. Then the first goes on.
                    if !on_pool_thread() {
                        caller_in.open();
                        return side();
                    }
                    caller_in.pass();
                    if others.fetch_add(1, SeqCst) == 0 {
                        side()
                    }
                }),
            });
            assert_eq!((resumed, order.get().is_empty()), ("caller", false));
        }
    });
}

#[test]
fn j4_join_runs_its_second_half_after_a_panic_and_resumes_the_first() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (ran, job)) = (scheduler(workers), counter());
        assert_eq!(
            panic_of(|| _ = jobs.join(
                || quiet_panic("a"),
                || {
                    job();
                    quiet_panic("b")
                }
            )),
            "a"
        );
        assert_eq!(panic_of(|| _ = jobs.join(&job, || quiet_panic("b"))), "b");
        assert_eq!(ran.load(SeqCst), 2);
    });
}

#[test]
fn a_chain_of_a_million_jobs_overflows_no_stack_failing_or_not() {
    with_workers([0], |workers| {
        let jobs = builder(workers).recording(false).build().unwrap();
        for (fails, combined) in [(false, false), (true, false), (true, true)] {
            let ((ran, job), start) = (counter(), jobs.signal("start"));
            let link = |before| {
                if combined {
                    jobs.combine(&[before])
                } else {
                    jobs.job("link").after(before).spawn(job.clone())
                }
            };
            let last = (0..1_000_000).fold(start.handle(), |before, _| link(before));
            if fails {
                drop(start)
            } else {
                start.set()
            }
            let result = if fails {
                jobs.complete(last)
            } else {
                jobs.complete_only(last)
            };
            assert_eq!(result.is_err(), fails);
            assert_eq!(ran.load(SeqCst), if fails { 0 } else { 1_000_000 });
        }
    });
}
