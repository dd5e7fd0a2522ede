//! Settings, and the threads that they start.

use std::sync::{Arc, Mutex};

use framewise::{BuildError, Scheduler, ThreadRole};

use crate::support::*;

#[test]
fn a_bad_setting_is_an_error_that_names_it() {
    let cases = [
        (
            builder(1).capacity(0),
            "`capacity` is 0, but must be from 1 to",
        ),
        (builder(1).capacity(usize::MAX), "`capacity`"),
        (
            builder(1_000_000),
            "`workers` is 1000000, but must be from 0 to 1024",
        ),
        (builder(usize::MAX), "`workers`"),
        (
            builder(4).max_threads(3),
            "`max_threads` is 3, but must be from 4",
        ),
        (builder(1).helper_seats(0), "`helper_seats`"),
        (builder(0).idle_workers(1), "`idle_workers` needs"),
        (builder(1).stack_size(1), "`stack_size`"),
        (builder(1).thread_name("a\0b"), "`thread_name`"),
    ];
    for (settings, expected) in cases {
        let (settings, threads) = count_threads(settings);
        let error = settings.build().unwrap_err();
        assert!(
            matches!(error, BuildError::Setting { .. }) && error.to_string().contains(expected),
            "{error}"
        );
        assert_eq!(threads.most(), 0);
    }
}

#[test]
fn a_thread_that_the_os_refuses_is_an_error() {
    let error = builder(2).stack_size(usize::MAX / 4).build().unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(r#"could not start thread "fw-worker-0": "#),
        "{error}"
    );
}

#[test]
fn when_one_thread_fails_to_start_none_is_left_behind() {
    with_workers([4], |workers| {
        let threads = Arc::new(Gauge::default());
        let (started, stopped) = (threads.clone(), threads.clone());
        let settings = builder(workers)
            .on_thread_stop(move |_| stopped.leave())
            .on_thread_start(move |thread| {
                started.enter();
                if thread.index == 2 {
                    quiet_panic("no such core");
                }
            });
        let error = settings.build().unwrap_err().to_string();
        assert!(
            error.contains("fw-worker-2") && error.contains("no such core"),
            "{error}"
        );
        assert_eq!(threads.now(), 0);
    });
}

#[test]
fn threads_have_their_names_and_their_stack_size() {
    with_workers([1], |workers| {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let noted = seen.clone();
        let note = move |thread: &framewise::ThreadInfo| {
            assert_eq!(std::thread::current().name(), Some(&*thread.name));
            noted
                .lock()
                .unwrap()
                .push((thread.name.clone(), thread.role));
        };
        let jobs = builder(workers)
            .thread_name("game")
            .stack_size(64 << 20)
            .on_thread_start(note)
            .build()
            .unwrap();
        let deep = jobs
            .job("deep")
            .spawn(|| framewise::blocking(|| _ = std::hint::black_box(&mut [0u8; 8 << 20])));
        jobs.wait(deep).unwrap();
        drop(jobs);
        let expected = [
            ("game-worker-0".into(), ThreadRole::Worker),
            ("game-stand-in-0".into(), ThreadRole::StandIn),
        ];
        assert_eq!(*seen.lock().unwrap(), expected);
    });
}

#[test]
fn the_default_leaves_one_core_for_the_frame_thread() {
    let (jobs, cores) = (
        Scheduler::builder().build().unwrap(),
        std::thread::available_parallelism().unwrap().get(),
    );
    assert_eq!(
        (jobs.worker_count(), jobs.seat_count(), jobs.frame_guard()),
        ((cores - 1).max(1), cores.max(2), false)
    );
}
