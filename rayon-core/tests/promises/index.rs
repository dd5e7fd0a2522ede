//! A thread's index is always there, holds still, and is its alone.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Duration;

use framewise::Priority;
use rayon::prelude::*;

use crate::with_workers;

/// Storage by index, as libraries keep it, that notices a second user.
struct Storage {
    users: Vec<Mutex<Option<ThreadId>>>,
    indices: Mutex<HashMap<ThreadId, usize>>,
}

impl Storage {
    fn new() -> Storage {
        let users = (0..rayon::current_num_threads()).map(|_| Mutex::new(None));
        Storage {
            users: users.collect(),
            indices: Mutex::default(),
        }
    }

    fn using(&self, f: impl FnOnce()) {
        let (index, me) = (
            rayon::current_thread_index().unwrap(),
            thread::current().id(),
        );
        assert_eq!(
            *self.indices.lock().unwrap().entry(me).or_insert(index),
            index
        );
        let outer = self.users[index].lock().unwrap().replace(me);
        assert!(
            outer.is_none_or(|user| user == me),
            "two threads have index {index}"
        );
        f();
        assert_eq!(rayon::current_thread_index(), Some(index));
        *self.users[index].lock().unwrap() = outer;
    }

    fn work(&self) {
        let nap = || thread::sleep(Duration::from_micros(20));
        for _ in 0..10 {
            (0..12).into_par_iter().for_each(|n| {
                self.using(|| match n % 6 {
                    0 => rayon::scope(|s| (0..3).for_each(|_| s.spawn(|_| self.using(nap)))),
                    1 => (0..4).into_par_iter().for_each(|_| self.using(nap)),
                    2 => framewise::blocking(nap),
                    3 => _ = rayon::broadcast(|_| self.using(nap)),
                    4 => {
                        let jobs = framewise::current().unwrap();
                        jobs.complete(jobs.job("inner").spawn(nap)).unwrap();
                    }
                    _ => nap(),
                });
            });
        }
    }
}

#[test]
fn it_holds_with_outside_callers_jobs_and_stand_ins() {
    for guard in [false, true] {
        for workers in 0..=3 {
            let builder = framewise::Scheduler::builder().workers(workers);
            crate::in_engine(builder.frame_guard(guard), |jobs| {
                let storage = Storage::new();
                thread::scope(|outside| {
                    (0..2).for_each(|_| _ = outside.spawn(|| storage.work()));
                    jobs.scope(|s| {
                        for priority in [Priority::High, Priority::Normal, Priority::Background] {
                            s.job("caller").priority(priority).spawn(|| storage.work());
                        }
                        storage.work();
                    });
                });
            });
        }
    }
}

#[test]
fn there_is_one_for_each_worker_and_the_frame_thread() {
    with_workers(0..=3, |jobs| {
        assert_eq!(rayon::current_num_threads(), jobs.worker_count() + 1);
        assert_eq!(rayon::current_thread_index(), None);
        assert_eq!(rayon::scope(|_| rayon::current_thread_index()), Some(0));
        assert_eq!(
            rayon::in_place_scope(|_| rayon::current_thread_index()),
            None
        );
    });
}

#[test]
fn a_job_that_runs_inside_a_closure_is_no_part_of_its_pool() {
    with_workers([0], |jobs| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(5)
            .build()
            .unwrap();
        let look = || (rayon::current_num_threads(), rayon::current_thread_index());
        let seen = pool.install(|| {
            [
                look(),
                jobs.job("inner").spawn_task(look).complete().unwrap(),
            ]
        });
        assert_eq!(seen, [(5, Some(0)), (1, None)]);
    });
}
