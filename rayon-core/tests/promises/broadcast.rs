//! A broadcast reaches each index once, on a thread of its own.

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Barrier;
use std::thread;

use rayon::prelude::*;

use crate::{from_everywhere, with_workers};

#[test]
fn each_index_is_reached_once_on_another_thread() {
    with_workers(0..=3, |jobs| {
        from_everywhere(jobs, || {
            for _ in 0..100 {
                let shares = rayon::broadcast(|share| {
                    assert_eq!(rayon::current_thread_index(), Some(share.index()));
                    (share.index(), thread::current().id())
                });
                let (indices, threads): (Vec<_>, HashSet<_>) = shares.into_iter().unzip();
                assert!(indices.into_iter().eq(0..rayon::current_num_threads()));
                assert_eq!(threads.len(), rayon::current_num_threads());
            }
        });
    });
}

#[test]
fn its_shares_run_at_the_same_time() {
    with_workers(0..=3, |jobs| {
        from_everywhere(jobs, || {
            let all = Barrier::new(rayon::current_num_threads());
            let leaders = rayon::broadcast(|_| usize::from(all.wait().is_leader()));
            assert_eq!(leaders.iter().sum::<usize>(), 1);
        });
    });
}

#[test]
fn it_reaches_the_threads_that_do_the_work() {
    thread_local! {
        static ROUND: Cell<u32> = const { Cell::new(0) };
    }
    with_workers(1..=3, |_| {
        // A worker that the OS holds up for long is stood in for, so one round may miss it.
        let is_seen_by_all = |round| {
            rayon::broadcast(|_| ROUND.set(round));
            let all = Barrier::new(rayon::current_num_threads());
            let each = (0..rayon::current_num_threads())
                .into_par_iter()
                .with_max_len(1);
            let seen: Vec<_> = each.map(|_| (all.wait(), ROUND.get()).1).collect();
            seen.iter().all(|&seen| seen == round)
        };
        assert!((1..=20).filter(|&round| is_seen_by_all(round)).count() > 10);
    });
}
