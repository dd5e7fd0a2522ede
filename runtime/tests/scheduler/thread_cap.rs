//! Rule W7: the thread cap gives way when nothing else stands in the way of progress.

use std::sync::{Arc, Mutex, mpsc};

use framewise::Priority::{self, Background, Normal};
use framewise::{JobError, RecorderReport, Spawner, Task, blocking, current};

use crate::support::*;

/// `count` jobs that wait for a signal, and behind them the one that sets it.
fn waiters_and_setter(
    jobs: &Spawner,
    count: usize,
    priority: Priority,
) -> Vec<Task<Result<(), JobError>>> {
    let (signal, job) = (jobs.signal("texture"), |name| {
        jobs.job(name).priority(priority).may_block()
    });
    let handle = signal.handle();
    let wait = move || current().unwrap().wait(handle);
    let waiters = (0..count)
        .map(|_| job("material").spawn_task(wait))
        .collect();
    job("load").spawn(|| signal.set());
    waiters
}

#[test]
fn w7_waiters_never_keep_the_job_that_would_wake_them_from_a_thread() {
    with_workers([0, 1, 4], |workers| {
        for (priority, stand_ins, idle) in [
            (Normal, 0, 0),
            (Normal, 6, 0),
            (Background, 6, 0),
            (Background, 6, 1),
        ] {
            let settings = builder(workers).max_threads(workers + stand_ins);
            let (settings, reports) = keep_reports(settings.idle_workers(idle.min(workers)));
            let (settings, threads) = count_threads(settings);
            let jobs = settings.build().unwrap();
            for waiter in waiters_and_setter(&jobs, 40, priority) {
                // With workers the game only polls, and so runs nothing itself.
                eventually(|| workers == 0 || waiter.is_completed());
                assert_eq!(waiter.complete(), Ok(Ok(())));
            }
            drop(jobs);
            assert!(reports.went_past_the_cap() && threads.now() == 0);
        }
    });
}

#[test]
fn w7_blocked_jobs_never_keep_the_job_that_would_feed_them_from_a_thread() {
    with_workers([1], |workers| {
        let (settings, reports) = keep_reports(builder(workers).max_threads(2));
        let (jobs, (feed, fed)) = (settings.build().unwrap(), mpsc::channel());
        let fed = Arc::new(Mutex::new(fed));
        let readers = [fed.clone(), fed].map(|fed| {
            jobs.job("reader")
                .spawn(move || blocking(|| fed.lock().unwrap().recv().unwrap()))
        });
        jobs.job("writer")
            .spawn(move || (0..2).for_each(|_| feed.send(()).unwrap()));
        jobs.wait(jobs.combine(&readers)).unwrap();
        eventually(|| reports.went_past_the_cap());
    });
}

#[test]
fn w7_the_extra_threads_end_and_the_cap_holds_again() {
    with_workers([1], |workers| {
        let (settings, threads) = count_threads(keep_reports(builder(workers).max_threads(3)).0);
        let jobs = settings.build().unwrap();
        for waiter in waiters_and_setter(&jobs, 20, Normal) {
            jobs.wait(&waiter).unwrap();
        }
        assert!(threads.most() > 20);
        eventually(|| threads.now() == workers);
        // The cap is restored no later than the threads end, but by another thread.
        eventually(|| {
            let blocked = Arc::new(Gauge::default());
            let spawn = |_| {
                let blocked = blocked.clone();
                let sleep = || std::thread::sleep(std::time::Duration::from_millis(2));
                jobs.job("read")
                    .spawn(move || blocking(|| blocked.during(sleep)))
            };
            jobs.wait(jobs.combine(&(0..30).map(spawn).collect::<Vec<_>>()))
                .unwrap();
            blocked.most() <= 3
        });
    });
}

#[test]
fn w7_at_the_hard_limit_waits_fail_and_the_rest_goes_on() {
    with_workers([0, 1], |workers| {
        let settings = builder(workers).max_threads(workers).emergency_threads(4);
        let (settings, reports) = keep_reports(settings);
        let (settings, threads) = count_threads(settings);
        let jobs = settings.build().unwrap();
        let outcomes: Vec<_> = (waiters_and_setter(&jobs, 30, Normal).into_iter())
            .map(|waiter| (jobs.wait(&waiter), waiter.complete().unwrap()).1)
            .collect();
        let (succeeded, failed): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
        assert!((4..=5).contains(&succeeded.len()), "{succeeded:?}");
        for error in failed {
            assert!(
                matches!(error, Err(JobError::OutOfThreads { job: "texture", .. })),
                "{error:?}"
            );
        }
        drop(jobs);
        assert_eq!(threads.most(), workers + 4);
        assert!(reports.any(|report| matches!(report, RecorderReport::OutOfThreads { .. })));
    });
}

#[test]
fn w3_a_frame_job_gives_its_seat_to_the_background_job_that_would_set_its_signal() {
    with_workers([1], |workers| {
        let jobs = scheduler(workers);
        let signal = jobs.signal("baked");
        let handle = signal.handle();
        let waiter = jobs
            .job("draw")
            .spawn_task(move || current().unwrap().wait(handle));
        jobs.job("bake").priority(Background).spawn(|| signal.set());
        jobs.wait(&waiter).unwrap();
        assert_eq!(waiter.complete(), Ok(Ok(())));
    });
}

#[test]
fn w3_no_waiter_keeps_the_only_seat_from_the_job_that_would_feed_a_blocked_one() {
    with_workers([1], |workers| {
        let (jobs, (feed, fed)) = (builder(workers).build().unwrap(), mpsc::channel());
        let (is_reading, when_reading) = mpsc::channel();
        let read = move || blocking(|| (is_reading.send(()).unwrap(), fed.recv().unwrap()));
        let reader = jobs.job("reader").spawn(move || _ = read());
        when_reading.recv().unwrap();
        let waiter = jobs.job("waiter").spawn(move || {
            let jobs = current().unwrap();
            let feeder = jobs.job("feeder").priority(Background);
            feeder.spawn(move || feed.send(()).unwrap());
            jobs.complete(reader).unwrap();
        });
        jobs.wait(waiter).unwrap();
    });
}
