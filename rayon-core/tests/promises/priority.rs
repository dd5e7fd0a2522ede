//! Work has the priority and the frame of the job that began it.

use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::Duration;

use framewise::{Priority, Scheduler};
use rayon::prelude::*;

use crate::trace::items;
use crate::{in_engine, until, with_workers};

#[test]
fn every_piece_has_its_callers_priority() {
    with_workers([3], |jobs| {
        for priority in [Priority::High, Priority::Low, Priority::Background] {
            let job = jobs.job("caller").priority(priority).spawn(move || {
                let jobs = framewise::current().unwrap();
                let inner = |_| {
                    _ = jobs
                        .job(framewise::Name::intern(&format!("{priority:?}")))
                        .spawn(|| ())
                };
                (0..64).into_par_iter().for_each(inner);
            });
            jobs.wait(job).unwrap();
            let inner = || {
                items(jobs)
                    .into_iter()
                    .filter(|it| it.0.name == format!("{priority:?}"))
            };
            until(|| inner().count() == 64);
            assert!(inner().all(|(_, item)| item.priority == priority));
        }
    });
}

#[test]
fn a_background_iterator_lets_frame_jobs_through_and_stays_off_the_frame_thread() {
    for workers in 1..=3 {
        in_engine(
            Scheduler::builder().workers(workers).frame_guard(true),
            |jobs| {
                let (begun, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
                let threads = Mutex::new(Vec::new());
                let element = |_| {
                    begun.fetch_add(1, SeqCst);
                    if !is_over.load(SeqCst) {
                        threads.lock().unwrap().push(thread::current().id());
                        thread::sleep(Duration::from_micros(200));
                    }
                };
                jobs.scope(|s| {
                    let bake = s.job("bake").priority(Priority::Background).may_block();
                    bake.spawn(|| (0..1_000_000).into_par_iter().for_each(element));
                    until(|| begun.load(SeqCst) > 0);
                    // These end only once every worker has one.
                    let all = std::sync::Barrier::new(jobs.worker_count());
                    for _ in 0..10 {
                        jobs.scope(|frame| {
                            for _ in 0..jobs.worker_count() {
                                frame.job("meet").may_block().spawn(|| _ = all.wait());
                            }
                        });
                        assert_eq!((1..=100).into_par_iter().sum::<u32>(), 5050);
                    }
                    // Unsliced, a piece would be an eighth of the whole or more.
                    assert!(begun.load(SeqCst) < 60_000);
                    is_over.store(true, SeqCst);
                });
                assert_eq!(begun.into_inner(), 1_000_000);
                assert!(!threads.lock().unwrap().contains(&thread::current().id()));
            },
        );
    }
}

#[test]
fn the_frame_thread_reads_its_mail_while_it_waits_for_a_stolen_half() {
    with_workers([1], |jobs| {
        let (mailbox, both) = (jobs.mailbox("main"), std::sync::Barrier::new(2));
        let address = mailbox.address();
        let upload = || {
            both.wait();
            let on_main = jobs.job("upload").on(&address);
            on_main.spawn_task(|| thread::current().id()).complete()
        };
        let (_, ran_on) = rayon::join(|| both.wait(), upload);
        assert_eq!(ran_on.unwrap(), thread::current().id());
    });
}
