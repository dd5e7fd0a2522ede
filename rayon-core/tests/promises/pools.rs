//! Pools that libraries build.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::trace::items;
use crate::{until, with_workers};

#[test]
fn a_plain_pool_shares_the_seats_and_the_trace() {
    with_workers([3], |jobs| {
        let (pool, all) = (ThreadPoolBuilder::new().build().unwrap(), Barrier::new(4));
        let each = (0..4).into_par_iter().with_max_len(1);
        let seat = |_| (all.wait(), framewise::current_seat().unwrap()).1;
        let mut seats: Vec<_> = pool.install(|| each.map(seat).collect());
        seats.sort_unstable();
        assert_eq!(seats, [0, 1, 2, 3]);
        assert!(items(jobs).len() >= 4);
    });
}

#[test]
fn a_pool_stays_within_its_thread_count() {
    with_workers([5], |_| {
        let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let (inside, both) = (AtomicUsize::new(0), Barrier::new(2));
        let element = |_| {
            assert!(inside.fetch_add(1, SeqCst) < 2);
            thread::sleep(Duration::from_micros(100));
            inside.fetch_sub(1, SeqCst);
        };
        thread::scope(|outside| {
            let work = || pool.install(|| (0..200).into_par_iter().for_each(element));
            (0..3).for_each(|_| _ = outside.spawn(work));
        });
        for _ in 0..20 {
            pool.join(|| both.wait(), || both.wait());
        }
    });
}

#[test]
fn a_pool_with_names_or_handlers_has_its_own_threads_and_is_recorded() {
    with_workers([1], |jobs| {
        let ended = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&ended);
        let builder = ThreadPoolBuilder::new()
            .num_threads(3)
            .thread_name(|n| format!("own {n}"));
        let pool = (builder.exit_handler(move |_| _ = count.fetch_add(1, SeqCst)))
            .build()
            .unwrap();
        let name = || thread::current().name().unwrap().to_owned();
        assert_eq!(pool.broadcast(|_| name()), ["own 0", "own 1", "own 2"]);
        assert!(pool.install(name).starts_with("own"));
        assert!(items(jobs).len() >= 4);
        drop(pool);
        until(|| ended.load(SeqCst) == 3);
    });
}

#[test]
fn pools_of_one_thread_can_call_each_other() {
    with_workers(0..=1, |_| {
        let build = |is_own| {
            let builder = ThreadPoolBuilder::new().num_threads(1);
            let builder = if is_own {
                builder.stack_size(1 << 20)
            } else {
                builder
            };
            builder.build().unwrap()
        };
        for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
            let (a, b) = (build(a), build(b));
            assert_eq!(a.install(|| b.install(|| a.install(|| b.install(|| 7)))), 7);
        }
    });
}

#[test]
fn a_panic_goes_to_its_caller_or_the_handler_and_the_pool_goes_on() {
    with_workers(0..=2, |_| {
        let (sender, handled) = mpsc::channel();
        let builder = ThreadPoolBuilder::new().panic_handler(move |it| sender.send(it).unwrap());
        let pool = builder.build().unwrap();
        pool.spawn(|| std::panic::panic_any(1));
        assert_eq!(handled.recv().unwrap().downcast_ref(), Some(&1));
        let fail = |n| _ = (n == 999).then(|| std::panic::panic_any(2));
        let run = || pool.install(|| (0..1000).into_par_iter().for_each(fail));
        let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&2));
        assert_eq!(pool.broadcast(|_| ()).len(), pool.current_num_threads());
    });
}
