//! Panics from destructors: of closures, of values, and of the payloads of other panics.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::{BuildError, JobError, Spawner};

use crate::props::{Bomb, Drops, on_drop, owning};
use crate::support::{ALL_COUNTS, Gate, builder, quiet_panic, scheduler, with_workers};

fn panic_with_a_bomb() {
    resume_unwind(Box::new(Bomb))
}

/// Calls `f`, which must panic with a [`Bomb`], and defuses it.
fn expect_a_bomb<R>(f: impl FnOnce() -> R) {
    let payload = catch_unwind(AssertUnwindSafe(f)).err().unwrap();
    std::mem::forget(*payload.downcast::<Bomb>().unwrap());
}

/// Every worker can still run a job at the same time.
fn assert_whole(jobs: &Spawner) {
    let (gate, workers) = (Gate::new(), jobs.worker_count());
    let meet = jobs.job("meet").batch(1);
    jobs.wait(meet.spawn_parallel(workers, move |_| gate.meet(workers)))
        .unwrap();
}

#[test]
fn a_payload_that_panics_when_dropped_spares_the_thread() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        for _ in 0..=2 * workers {
            let plain = jobs.job("plain").spawn(panic_with_a_bomb);
            let batches = jobs.job("parallel").batch(1);
            for job in [plain, batches.spawn_parallel(8, |_| panic_with_a_bomb())] {
                assert!(matches!(jobs.wait(job), Err(JobError::Panicked { .. })));
            }
        }
        assert_whole(&jobs);
    });
}

#[test]
fn scopes_joins_and_loops_resume_one_such_payload_and_survive_the_rest() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, drops) = (scheduler(workers), Drops::default());
        expect_a_bomb(|| {
            jobs.scope(|s| {
                s.scratch(Bomb);
                s.scratch(drops.token());
                for _ in 0..8 {
                    s.job("bomb").spawn(panic_with_a_bomb);
                }
                Bomb
            })
        });
        assert_eq!(drops.count(), 1);
        expect_a_bomb(|| jobs.join(panic_with_a_bomb, panic_with_a_bomb));
        expect_a_bomb(|| jobs.join(panic_with_a_bomb, || Bomb));
        let batches = jobs.job("loop").batch(1);
        expect_a_bomb(|| batches.for_each(0..64, |_| panic_with_a_bomb()));
        assert_whole(&jobs);
    });
}

#[test]
fn a_closure_that_panics_when_dropped_fails_only_its_job() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let bomb = Bomb;
        let parallel = jobs.job("parallel").spawn_parallel(8, move |_| {
            let _owned = &bomb;
        });
        let skipped = jobs.job("skipped").after(parallel).spawn(owning(Bomb));
        assert!(matches!(
            jobs.wait(parallel),
            Err(JobError::Panicked { .. })
        ));
        assert!(matches!(
            jobs.wait(skipped),
            Err(JobError::DependencyFailed { .. })
        ));

        let start = jobs.signal("start");
        let unwanted = jobs.job("unwanted").after(&start).spawn_task(|| Bomb);
        let unwanted = { unwanted }.handle();
        start.set();
        assert!(matches!(
            jobs.wait(unwanted),
            Err(JobError::Panicked { .. })
        ));
        assert_whole(&jobs);
    });
}

#[test]
fn a_panic_in_a_cancelled_closures_destructor_does_not_reach_the_canceller() {
    let jobs = scheduler(0);
    let job = jobs.job("cancelled").spawn(owning(Bomb));
    jobs.cancel(job);
    assert!(matches!(jobs.wait(job), Err(JobError::Cancelled { .. })));
}

#[test]
fn a_destructor_can_use_the_scheduler_while_its_thread_unwinds() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, ran) = (scheduler(workers), AtomicUsize::new(0));
        let count = || _ = ran.fetch_add(1, SeqCst);
        let unwind = || {
            let _cleanup = on_drop(|| {
                jobs.join(count, || framewise::blocking(count));
                jobs.scope(|s| _ = s.job("cleanup").spawn(count));
                let second = jobs.job("second panic").spawn(|| quiet_panic("second"));
                jobs.complete(second).unwrap_err();
            });
            quiet_panic("first");
        };
        catch_unwind(AssertUnwindSafe(unwind)).unwrap_err();
        jobs.scope(|s| jobs.wait(s.job("unwinds").spawn(unwind)).unwrap_err());
        assert_eq!(ran.into_inner(), 6);
    });
}

#[test]
fn a_start_hook_whose_payload_panics_when_dropped_fails_the_build() {
    with_workers([2], |workers| {
        let built = builder(workers)
            .on_thread_start(|_| panic_with_a_bomb())
            .build();
        assert!(matches!(built, Err(BuildError::Thread { .. })));
    });
}

/// puffin calls the engine's clock from the middle of a wait, where an unwind cannot be undone.
#[cfg(feature = "puffin")]
#[test]
fn a_panic_in_a_profiler_never_lets_a_scope_end_before_its_jobs() {
    let output = crate::props::in_child_process(|| {
        let (jobs, gate) = (scheduler(1), Gate::new());
        puffin::set_scopes_on(true);
        let _ = catch_unwind(AssertUnwindSafe(|| {
            jobs.scope(|s| {
                s.job("borrows").spawn(gate.job());
                gate.await_arrivals(1);
                println!("the job is running");
                puffin::ThreadProfiler::initialize(|| panic!("broken clock"), |_, _, _| ());
            });
        }));
        println!("the scope has ended");
        std::process::exit(0);
    });
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("the job is running"), "{output:?}");
    assert!(!printed.contains("the scope has ended"), "{output:?}");
}
