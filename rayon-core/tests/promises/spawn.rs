//! A spawned task is sure to start, and stays off the frame thread.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;

use crate::{Busy, from_everywhere, until, with_workers};

fn spawn_and_block() {
    let (sender, result) = mpsc::channel();
    rayon::spawn(move || sender.send(rayon::current_thread_index()).unwrap());
    assert!(result.recv().unwrap().is_some());
}

#[test]
fn it_starts_although_its_spawner_blocks() {
    with_workers(0..=3, |jobs| from_everywhere(jobs, spawn_and_block));
}

#[test]
fn it_starts_although_its_spawner_blocks_inside_the_pool() {
    with_workers(1..=3, |jobs| {
        from_everywhere(jobs, || rayon::scope(|_| spawn_and_block()))
    });
}

#[test]
fn it_starts_beside_another_that_never_ends() {
    with_workers(2..=3, |jobs| {
        let (_keep, never) = mpsc::channel::<()>();
        let _busy = Busy::new(jobs);
        rayon::spawn(move || _ = never.recv());
        spawn_and_block();
    });
}

#[test]
fn no_wait_of_the_frame_thread_picks_it_up() {
    with_workers(1..=3, |jobs| {
        let (sender, threads) = mpsc::channel();
        for _ in 0..20 {
            let sender = sender.clone();
            rayon::spawn(move || {
                let report = |_| {
                    thread::sleep(Duration::from_micros(200));
                    sender.send(thread::current().id()).unwrap();
                };
                (0..4).into_par_iter().for_each(report);
            });
            let nap = || thread::sleep(Duration::from_micros(100));
            rayon::scope(|s| (0..4).for_each(|_| s.spawn(|_| nap())));
            jobs.scope(|s| (0..4).for_each(|_| _ = s.job("nap").spawn(nap)));
        }
        drop(sender);
        let threads: Vec<_> = threads.iter().collect();
        assert_eq!(threads.len(), 80);
        assert!(!threads.contains(&thread::current().id()));
    });
}

#[test]
fn as_many_tasks_as_threads_can_meet_with_every_worker_busy() {
    with_workers(1..=3, |jobs| {
        let _busy = Busy::new(jobs);
        let all = Barrier::new(rayon::current_num_threads());
        rayon::scope(|s| {
            (1..rayon::current_num_threads()).for_each(|_| s.spawn(|_| _ = all.wait()));
            all.wait();
        });
    });
}

#[test]
fn work_goes_on_once_the_scheduler_is_gone() {
    static RAN: AtomicUsize = AtomicUsize::new(0);
    with_workers([0], |_| {
        rayon_core::use_framewise(&framewise::Scheduler::builder().workers(2).build().unwrap());
        assert_eq!((1..=1000).into_par_iter().sum::<u32>(), 500_500);
        assert_eq!(rayon::broadcast(|share| share.index()), [0, 1, 2]);
        rayon::spawn(|| _ = RAN.fetch_add(1, SeqCst));
        until(|| RAN.load(SeqCst) == 1);
    });
}
