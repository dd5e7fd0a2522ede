//! Rules J2 to J7: slots, failures, shutdown and seats. J1 has a test binary of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use framewise::Priority::{Background, Normal};
use framewise::{JobError, JobHandle, Scheduler, Spawner, Task};
use framewise_trace::format::{Failure, MarkKind, SpanKind};

use crate::support::*;

fn counter() -> (Arc<AtomicUsize>, impl Fn() + Clone + Send + Sync) {
    let count = Arc::new(AtomicUsize::new(0));
    (count.clone(), move || _ = count.fetch_add(1, SeqCst))
}

fn overflows(jobs: &Spawner) -> usize {
    marks(jobs)
        .iter()
        .filter(|mark| matches!(mark, MarkKind::Overflow(_)))
        .count()
}

fn panic_of(f: impl FnOnce()) -> &'static str {
    *catch_unwind(AssertUnwindSafe(f))
        .expect_err("it should panic")
        .downcast()
        .unwrap()
}

#[test]
fn the_types_can_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn handle<T: Copy + Send + Sync>() {}
    fn error<T: std::error::Error + Send + Sync>() {}
    shared::<(
        Scheduler,
        Spawner,
        Task<std::cell::Cell<u8>>,
        framewise::Signal,
        framewise::BuildError,
    )>();
    handle::<JobHandle>();
    error::<JobError>();
}

#[test]
fn j2_an_outside_thread_makes_room_in_a_full_ring() {
    let (jobs, (ran, job)) = (builder(0).capacity(64).build().unwrap(), counter());
    for spawned in 1..=1000usize {
        jobs.job("job").spawn(job.clone());
        assert_eq!(ran.load(SeqCst), spawned.saturating_sub(64));
    }
    assert_eq!(
        spans(&jobs)
            .iter()
            .filter(|span| span.kind == SpanKind::MakeRoom)
            .count(),
        936
    );
    assert_eq!(overflows(&jobs), 0);
}

#[test]
fn j2_inside_a_job_a_full_ring_overflows_and_runs_nothing() {
    let (jobs, (ran, job)) = (builder(0).capacity(64).build().unwrap(), counter());
    let seen = ran.clone();
    let parent = jobs.job("parent").spawn_task(move || {
        (0..200).for_each(|_| {
            _ = framewise::current()
                .unwrap()
                .job("child")
                .spawn(job.clone())
        });
        seen.load(SeqCst)
    });
    assert_eq!(parent.complete(), Ok(0));
    assert_eq!(overflows(&jobs), 200 - 63);
    drop(jobs);
    assert_eq!(ran.load(SeqCst), 200);
}

#[test]
fn j2_with_nothing_to_run_a_full_ring_overflows() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, (ran, job)) = (builder(workers).capacity(64).build().unwrap(), counter());
        let start = jobs.signal("start");
        (0..100).for_each(|_| _ = jobs.job("job").after(&start).spawn(job.clone()));
        assert_eq!(overflows(&jobs), 36);
        start.set();
        drop(jobs);
        assert_eq!(ran.load(SeqCst), 100);
    });
}

#[test]
fn j2_the_whole_capacity_is_there_however_slots_have_moved_between_threads() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        for _ in 0..5 {
            let start = jobs.signal("start");
            let handles: Vec<_> = (0..1024)
                .map(|_| jobs.job("job").after(&start).spawn(|| ()))
                .collect();
            start.set();
            jobs.complete(jobs.combine(&handles)).unwrap();
        }
        assert_eq!(overflows(&jobs), 0);
    });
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
fn j3_the_last_1024_failures_are_kept_and_older_ones_never_succeed() {
    let jobs = builder(0).capacity(64).build().unwrap();
    let run = |fails: bool| {
        let handle = jobs.job("job").spawn(move || {
            if fails {
                quiet_panic("again")
            }
        });
        assert_eq!(jobs.complete(handle).is_err(), fails);
        handle
    };
    let (failed, succeeded): (Vec<_>, Vec<_>) = (0..1100).map(|_| (run(true), run(false))).unzip();
    for (at, (&failed, &succeeded)) in failed.iter().zip(&succeeded).enumerate() {
        if at < 1100 - 1024 {
            assert!(matches!(
                jobs.complete(failed),
                Err(JobError::Expired { .. })
            ));
        } else {
            assert_eq!(
                jobs.complete(failed).unwrap_err().to_string(),
                r#"job "job" panicked: again"#
            );
        }
        assert_eq!(jobs.complete(succeeded), Ok(()));
    }
    assert!(
        jobs.complete(jobs.job("after expired").after(failed[0]).spawn(|| ()))
            .is_err()
    );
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

#[test]
fn j7_running_items_have_different_seats_and_helper_seats_are_for_outside_threads() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = builder(workers).helper_seats(2).build().unwrap();
        let (all, seats) = (Gate::new(), Arc::new(Mutex::new(Vec::new())));
        let noted = seats.clone();
        let job = jobs.job("all").spawn_parallel(workers + 2, move |_| {
            noted
                .lock()
                .unwrap()
                .push((framewise::current_seat().unwrap(), on_pool_thread()));
            all.meet(workers + 2);
        });
        thread::scope(|s| (0..3).for_each(|_| _ = s.spawn(|| jobs.complete(job).unwrap())));
        seats.lock().unwrap().sort();
        assert_eq!(
            *seats.lock().unwrap(),
            (0..jobs.seat_count())
                .map(|seat| (seat, seat < workers))
                .collect::<Vec<_>>()
        );
        assert_eq!(framewise::current_seat(), None);
    });
}

#[test]
fn j7_a_thread_with_no_helper_seat_runs_only_its_own_work_and_takes_the_next_free_seat() {
    with_workers([0], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let held = jobs.job("held").spawn(gate.job());
        thread::scope(|s| {
            let _open = gate.opener();
            s.spawn(|| jobs.complete(held).unwrap());
            gate.await_arrivals(1);
            assert_eq!(
                jobs.join(framewise::current_seat, framewise::current_seat),
                (None, None)
            );
            jobs.job("own")
                .batch(1)
                .for_each(0..4, |_| assert_eq!(framewise::current_seat(), None));

            let queued = jobs.job("queued").spawn_task(framewise::current_seat);
            let handle = queued.handle();
            let jobs = &jobs;
            s.spawn(move || jobs.complete_only(handle).unwrap());
            let waiter = s.spawn(|| queued.complete());
            await_parked(jobs, 2);
            assert!(!jobs.is_completed(handle));
            gate.open();
            assert_eq!(waiter.join().unwrap(), Ok(Some(0)));
        });
    });
}

#[test]
fn j7_a_second_user_of_a_seat_gets_another_scratch_value() {
    let jobs = scheduler(0);
    let mut scratch = jobs.per_seat(Vec::new);
    jobs.scope(|s| {
        s.job("outer").spawn(|| {
            let mut mine = scratch.checkout();
            mine.push("outer");
            jobs.scope(|s| _ = s.job("inner").spawn(|| scratch.checkout().push("inner")));
        });
        s.job("next").spawn(|| scratch.checkout().push("next"));
    });
    assert_eq!(
        scratch.iter_mut().map(std::mem::take).collect::<Vec<_>>(),
        [vec!["outer", "next"], vec!["inner"]]
    );
}

#[test]
fn a_task_hands_over_its_value_once_and_drops_one_that_nobody_takes() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, value, start) = (
            scheduler(workers),
            Arc::new([7u8; 3]),
            mpsc::channel::<()>(),
        );
        let spawn = || {
            let value = value.clone();
            jobs.job("task").spawn_task(move || (value, [0u64; 40]))
        };
        let (mut taken, kept, dropped) = (spawn(), spawn(), spawn().handle());
        jobs.complete(jobs.combine(&[taken.handle(), kept.handle(), dropped]))
            .unwrap();
        assert_eq!(*taken.try_take().unwrap().unwrap().0, [7; 3]);
        assert!(taken.try_take().is_none());
        assert_eq!(Arc::strong_count(&value), 2);
        drop(kept);
        assert_eq!(Arc::strong_count(&value), 1);

        let text = String::from("borrowed");
        let word = jobs.scope(|s| {
            let mut task = s.job("scoped").spawn_task({
                let (text, go) = (&text, start.1);
                move || go.recv().map(|()| &text[..6])
            });
            assert!(task.try_take().is_none());
            start.0.send(()).unwrap();
            task
        });
        assert_eq!(word.complete(), Ok(Ok("borrow")));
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
