//! `mem::forget` on each guard may leak, and must do no more than that.

use std::mem::{ManuallyDrop, forget};

use framewise::Deferred;

use crate::props::{Drops, owning};
use crate::support::{ALL_COUNTS, items, scheduler, with_workers};

#[test]
fn a_scope_waits_for_jobs_whose_tasks_and_data_were_forgotten() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        let mut values = vec![1];
        jobs.scope(|s| {
            let shared = s.share(&mut values);
            let _never_scheduled = ManuallyDrop::new(s.job("none").with(shared.write()));
            for value in 2..=20 {
                let job = s.job("push").with(shared.write());
                forget(job.spawn_task(move |values| values.push(value)));
            }
        });
        assert!(values.into_iter().eq(1..=20));
    });
}

#[test]
fn a_forgotten_signal_holds_its_dependents_and_not_the_shutdown() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, drops) = (scheduler(workers), Drops::default());
        let (signal, spawner) = (jobs.signal("forgotten"), jobs.spawner());
        let held = jobs.job("held").after(&signal).spawn(owning(drops.token()));
        let handle = signal.handle();
        forget(signal);
        drop(jobs);
        assert_eq!(drops.count(), 0);

        spawner.cancel(handle);
        spawner.complete(held).unwrap_err();
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn a_forgotten_scheduler_keeps_its_workers() {
    with_workers([1], |workers| {
        let (jobs, drops) = (scheduler(workers), Drops::default());
        let spawner = jobs.spawner();
        forget(jobs);
        let job = spawner.job("later").spawn(owning(drops.token()));
        spawner.wait(job).unwrap();
        assert_eq!((drops.count(), spawner.worker_count()), (1, 1));
    });
}

#[test]
fn a_forgotten_deferred_still_runs() {
    let (jobs, drops) = (scheduler(0), Drops::default());
    let mut deferred = Deferred::new();
    deferred.start(jobs.job("work").spawn_task(owning(drops.token())));
    forget(deferred);
    drop(jobs);
    assert_eq!(drops.count(), 1);
}

#[test]
fn a_forgotten_seat_value_is_never_handed_out_again() {
    let jobs = scheduler(0);
    let scratch = jobs.per_seat(|| 0);
    jobs.scope(|s| {
        s.job("forgetful").spawn(|| {
            let mut first = scratch.checkout();
            *first = 7;
            forget(first);
            assert_eq!(*scratch.checkout(), 0);
        });
    });
}

#[test]
fn forgotten_frames_and_timers_leave_the_recorder_working() {
    with_workers([0, 2], |workers| {
        let jobs = scheduler(workers);
        for _ in 0..100 {
            let frame = jobs.begin_frame();
            jobs.scope(|s| {
                s.job("forgetful").spawn(|| {
                    forget(frame.enter());
                    forget(jobs.recorder().timer("timer"));
                    forget(jobs.recorder().external_wait("vsync"));
                });
            });
            forget(frame);
        }
        assert_eq!(items(&jobs, "forgetful").len(), 100);
    });
}
