//! Loops, reductions and `join`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::{Spawner, chunks, indexed};

use crate::support::*;

#[test]
fn every_kind_of_source_gives_each_element_once() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        for length in [0, 1, 2, 7, 64, 255, 256, 1000, 20_000] {
            for batch in [None, Some(0), Some(7), Some(usize::MAX)] {
                let job = || {
                    batch
                        .into_iter()
                        .fold(jobs.job("loop"), |job, batch| job.batch(batch))
                };
                let (mut a, mut b, sum) = (vec![0; length], vec![1; length], AtomicUsize::new(0));
                job().for_each(indexed(&mut a), |(at, a)| *a += at);
                job().for_each((&mut b[..], &a, 10..10 + length), |(b, a, n)| *b += a + n);
                job().for_each(indexed(chunks((&mut a, &b[..]), 10)), |(at, (a, b))| {
                    (0..a.len()).for_each(|i| a[i] += b[i] + at)
                });
                job().for_each(chunks(0..length, 3), |range| {
                    _ = sum.fetch_add(range.len(), SeqCst)
                });
                assert!(
                    a.iter()
                        .enumerate()
                        .all(|(at, &a)| a == 3 * at + 11 + at / 10)
                );
                assert_eq!(sum.into_inner(), length);
            }
        }
    });
}

#[test]
fn zipping_sources_of_different_lengths_panics_before_anything_runs() {
    let zip = || {
        scheduler(0)
            .job("zip")
            .for_each((0..3, &[0; 2]), |_| quiet_panic("it ran"))
    };
    let message = *catch_unwind(zip).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("differ in length: [3, 2]"), "{message}");
}

#[test]
fn a_loop_starts_after_its_dependencies_and_panics_if_one_failed() {
    with_workers(ALL_COUNTS, |workers| {
        let (jobs, order) = (scheduler(workers), Order::new());
        jobs.job("loop")
            .after(order.spawn(&jobs, "before", framewise::Priority::Low))
            .for_each(0..2, |_| order.push("loop"));
        let bad = jobs.job("bad").spawn(|| quiet_panic("no mesh"));
        let skipped = catch_unwind(AssertUnwindSafe(|| {
            jobs.job("loop")
                .after(bad)
                .for_each(0..2, |_| order.push("skipped"))
        }));
        assert!(
            skipped
                .unwrap_err()
                .downcast::<String>()
                .unwrap()
                .contains("no mesh")
        );
        assert_eq!(order.get(), ["before", "loop", "loop"]);
    });
}

#[test]
fn a_reduction_gives_the_same_bits_for_any_thread_count_and_with_no_scheduler() {
    let values: Vec<f32> = (0..10_007)
        .map(|n| (n as f32 * 0.37).sin() * 10f32.powi(n % 9))
        .collect();
    let sum = || {
        framewise::reduce(
            "sum",
            &values,
            || 0.0,
            |sum, value| sum + value,
            |a, b| a + b,
        )
        .to_bits()
    };
    assert_ne!(
        sum(),
        values.iter().sum::<f32>().to_bits(),
        "the order of these sums matters"
    );
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        for _ in 0..10 {
            assert_eq!(
                jobs.scope(|s| s.job("inside").spawn_task(sum).complete()),
                Ok(sum())
            );
        }
        let in_order = jobs.job("list").reduce(
            0..500,
            Vec::new,
            |list, n| [list, vec![n]].concat(),
            |a, b| [a, b].concat(),
        );
        assert!(in_order.into_iter().eq(0..500));
        let count = |mut counts: [u32; 100], n: usize| (counts[n % 100] += 1, counts).1;
        let large = jobs.job("histogram").reduce(
            0..1000,
            || [0; 100],
            count,
            |a, b| std::array::from_fn(|at| a[at] + b[at]),
        );
        assert_eq!(
            (
                large,
                jobs.job("empty").reduce(0..0, || 9, |_, n| n, |a, _| a)
            ),
            ([10; 100], 9)
        );
    });
}

#[test]
fn library_code_uses_the_current_scheduler_or_runs_serially() {
    let order = Order::new();
    framewise::join(order.job("a"), order.job("b"));
    framewise::for_each("loop", &["c", "d"], |name| order.push(name));
    assert_eq!(order.get(), ["a", "b", "c", "d"]);
    with_workers([2], |workers| {
        let jobs = scheduler(workers);
        let library = || {
            let (halves, elements) = (Gate::new(), Gate::new());
            framewise::join(|| halves.meet(2), || halves.meet(2));
            framewise::for_each("library loop", 0..2, |_| elements.meet(2));
        };
        jobs.wait(jobs.job("caller").spawn(library)).unwrap();
    });
}

fn tree(jobs: &Spawner, depth: u32, leaf: &(impl Fn() + Sync)) -> u64 {
    let Some(depth) = depth.checked_sub(1) else {
        return (leaf(), 1).1;
    };
    let (left, right) = jobs.join(|| tree(jobs, depth, leaf), || tree(jobs, depth, leaf));
    left + right
}

#[test]
fn a_join_tree_runs_each_leaf_once_and_records_only_stolen_halves() {
    with_workers(ALL_COUNTS, |workers| {
        let jobs = scheduler(workers);
        assert_eq!(tree(&jobs, 15, &|| ()), 1 << 15);
        assert!(items(&jobs, "join").len() < if workers == 0 { 1 } else { 1 << 13 });
    });
}

#[test]
fn joins_reach_every_seat_in_a_balanced_tree_and_in_a_lopsided_one() {
    fn lopsided(depth: u32, leaf: &(impl Fn() + Sync)) {
        if let Some(depth) = depth.checked_sub(1) {
            framewise::join(|| lopsided(depth, leaf), leaf);
        }
    }
    with_workers([15], |workers| {
        let (jobs, all) = (scheduler(workers), Gate::new());
        tree(&jobs, 4, &|| all.meet(16));
        // Deeper than the halves that a job keeps on offer.
        let all = Gate::new();
        jobs.join(
            || lopsided(12, &|| framewise::blocking(|| all.meet(12))),
            || (),
        );
    });
}
