//! Faults that users of other schedulers have reported.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use framewise::Priority::{Background, Normal};
use framewise::{JobError, Spawner};

use crate::support::*;

fn current() -> Spawner {
    framewise::current().unwrap()
}

#[test]
fn a_job_waiting_for_its_loop_does_not_pick_up_an_unrelated_long_job() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, long) = (scheduler(workers), Gate::new());
        let _open = long.opener();
        let held = long.job();
        let waiter = jobs.job("waiter").spawn(move || {
            current().job("long").spawn(held);
            current()
                .job("loop")
                .batch(1)
                .for_each(0..64, |_| std::thread::yield_now());
        });
        jobs.wait(waiter).unwrap();
    });
}

#[test]
fn jobs_can_hold_one_mutex_across_a_nested_loop() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, total) = (scheduler(workers), Mutex::new(0));
        jobs.scope(|s| {
            for _ in 0..50 {
                s.job("holder").spawn(|| {
                    let mut total = total.lock().unwrap();
                    *total += jobs.job("sum").batch(1).reduce(
                        0..20,
                        || 0,
                        |sum, n| (std::thread::yield_now(), sum + n).1,
                        |a, b| a + b,
                    );
                });
            }
        });
        assert_eq!(total.into_inner().unwrap(), 50 * 190);
    });
}

#[test]
fn a_waits_for_c_and_b_waits_for_a() {
    with_workers(ALL_COUNTS, |workers| {
        for max_threads in [workers, 64] {
            let (jobs, order) = (
                builder(workers).max_threads(max_threads).build().unwrap(),
                Order::new(),
            );
            let release = jobs.signal("release");
            let c = jobs.job("c").after(&release).spawn(order.job("c"));
            let waits_for = |other, name| {
                let done = order.job(name);
                jobs.job(name)
                    .spawn(move || (current().complete(other).unwrap(), done()).1)
            };
            let b = waits_for(waits_for(c, "a"), "b");
            eventually(|| workers == 0 || !items(&jobs, "a").is_empty());
            release.set();
            jobs.wait(b).unwrap();
            assert_eq!(order.get(), ["c", "a", "b"]);
        }
    });
}

#[test]
fn a_background_job_can_wait_for_its_background_child_when_only_one_may_run() {
    with_workers([0, 1, 2], |workers| {
        let jobs = builder(workers).max_threads(workers).build().unwrap();
        let parent = jobs
            .job("parent")
            .priority(Background)
            .spawn_task(|| current().job("child").spawn_task(|| 7).complete());
        jobs.wait(&parent).unwrap();
        assert_eq!(parent.complete(), Ok(Ok(7)));
    });
}

#[test]
fn more_jobs_can_wait_for_queued_jobs_than_there_may_be_threads() {
    with_workers(ALL_COUNTS, |workers| {
        let settings = builder(workers).max_threads(workers + 2);
        let (settings, threads) = count_threads(settings.emergency_threads(0));
        let jobs = settings.build().unwrap();
        let release = jobs.signal("release");
        let spawn = |_| {
            let awaited = jobs.job("awaited").after(&release).spawn(|| ());
            jobs.job("waiter")
                .spawn(move || current().complete(awaited).unwrap())
        };
        let all = jobs.combine(&(0..200).map(spawn).collect::<Vec<_>>());
        eventually(|| workers == 0 || items(&jobs, "waiter").len() == workers + 2);
        release.set();
        jobs.wait(all).unwrap();
        assert!(threads.most() <= workers + 2);
    });
}

#[test]
fn a_thousand_frames_complete_while_every_background_worker_is_held() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, ran) = (
            builder(workers).frame_guard(true).build().unwrap(),
            AtomicUsize::new(0),
        );
        let _held = hold_workers(&jobs, (workers - 1).max(1), Background);
        let more = Gate::new();
        let _open = more.opener();
        (0..10).for_each(|_| _ = jobs.job("more").priority(Background).spawn(more.job()));
        for _ in 0..1000 {
            let _frame = jobs.begin_frame();
            jobs.scope(|s| {
                (0..8).for_each(|_| _ = s.job("system").spawn(|| _ = ran.fetch_add(1, SeqCst)))
            });
        }
        assert_eq!((ran.into_inner(), more.arrivals()), (8000, 0));
    });
}

#[test]
fn a_child_can_be_reached_when_its_parent_blocks_with_no_stand_in_left() {
    with_workers([2, 4, 16], |workers| {
        let jobs = builder(workers).max_threads(workers).build().unwrap();
        let parent = jobs.job("parent").spawn(|| {
            let child_ran = Gate::new();
            let opener = child_ran.opener();
            current().job("child").spawn(move || drop(opener));
            framewise::blocking(|| child_ran.pass());
        });
        jobs.wait(parent).unwrap();
    });
}

#[test]
fn the_pool_is_whole_after_twice_as_many_panics_as_workers() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let spawn = |n: usize| {
            let job = jobs.job("bad").priority([Normal, Background][n / 2 % 2]);
            job.spawn(move || {
                if n.is_multiple_of(2) {
                    quiet_panic("plain")
                } else {
                    framewise::blocking(|| quiet_panic("blocked"))
                }
            })
        };
        for handle in (0..(2 * workers).max(4)).map(spawn).collect::<Vec<_>>() {
            assert!(matches!(jobs.wait(handle), Err(JobError::Panicked { .. })));
        }
        drop(hold_workers(&jobs, workers, Normal));
        drop(hold_workers(&jobs, workers.saturating_sub(1), Background));
    });
}

#[test]
fn with_one_job_held_every_other_worker_parks() {
    with_workers([2, 4, 16], |workers| {
        for priority in [Normal, Background] {
            let jobs = scheduler(workers);
            let _held = hold_workers(&jobs, 1, priority);
            await_parked(&jobs, workers - 1);
            // They stay parked: one that woke and slept again would add a span.
            eventually(|| {
                let before = spans(&jobs).len();
                std::thread::sleep(std::time::Duration::from_millis(20));
                spans(&jobs).len() == before && parked(&jobs) == workers - 1
            });
        }
    });
}

#[test]
fn with_the_guard_the_frame_thread_runs_none_of_a_loaders_decodes() {
    with_workers(SOME_WORKERS, |workers| {
        let (jobs, slow) = (
            builder(workers).frame_guard(true).build().unwrap(),
            Gate::new(),
        );
        let open = slow.opener();
        let (decode, outside) = (slow.job(), Arc::new(AtomicUsize::new(0)));
        let counted = outside.clone();
        let loader = jobs.job("loader").priority(Background).spawn(move || {
            current().job("decode").for_each(0..100, |_| {
                if on_pool_thread() {
                    decode()
                } else {
                    _ = counted.fetch_add(1, SeqCst)
                }
            });
        });
        slow.await_arrivals(1);
        for _ in 0..100 {
            jobs.scope(|s| (0..10).for_each(|_| _ = s.job("system").spawn(std::thread::yield_now)));
        }
        drop(open);
        jobs.wait(loader).unwrap();
        assert_eq!(outside.load(SeqCst), 0);
    });
}
