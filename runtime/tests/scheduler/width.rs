//! Work spreads over many seats. Threads that wait for each other at a gate stand in for cores.

use std::collections::HashMap;
use std::sync::Mutex;

use framewise::{Priority, join};
use framewise_trace::format::Source;

use crate::support::*;

/// A recursion with `leaves` leaves, of which `second(leaves)` are in the second half.
fn split(leaves: usize, second: fn(usize) -> usize, leaf: &(impl Fn() + Sync)) {
    if leaves == 1 {
        return leaf();
    }
    let count = second(leaves);
    join(
        || split(leaves - count, second, leaf),
        || split(count, second, leaf),
    );
}

const SHAPES: [fn(usize) -> usize; 4] = [|_| 1, |n| n - 1, |n| (n / 8).max(1), |n| n / 2];

#[test]
fn t9_every_leaf_of_any_recursion_runs_at_once() {
    with_workers([2, 16, 64], |workers| {
        let jobs = scheduler(workers);
        for shape in SHAPES {
            let gate = Gate::new();
            let root = jobs
                .job("root")
                .spawn(move || split(workers, shape, &|| gate.meet(workers)));
            jobs.wait(root).unwrap();
        }
    });
}

/// The workers are busy until the owner is in its leaf, so it cannot be the one that offers.
#[test]
fn t9_halves_are_reached_while_their_owner_is_in_a_leaf() {
    with_workers([1, 4], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let held = Mutex::new(Some(hold_workers(&jobs, workers, Priority::Normal)));
        let leaf = || {
            held.lock().unwrap().take();
            gate.meet(2);
        };
        jobs.join(|| nest(50, &|| _ = join(leaf, leaf)), || ());
    });
}

/// Calls `f` under `depth` joins whose second halves are empty.
fn nest(depth: usize, f: &(impl Fn() + Sync)) {
    match depth {
        0 => f(),
        _ => _ = join(|| nest(depth - 1, f), || ()),
    }
}

/// The only other seat is a waiter, which may run nothing but what its job has forked (W2).
#[test]
fn t9_a_waiter_reaches_the_halves_of_the_job_that_it_waits_for() {
    with_workers([1], |workers| {
        let (jobs, gate) = (scheduler(workers), Gate::new());
        let leaves = gate.clone();
        let root = jobs.job("root").spawn(move || {
            let leaf = || leaves.meet(2);
            nest(50, &|| _ = join(leaf, leaf));
        });
        gate.await_arrivals(1);
        jobs.complete_only(root).unwrap();
    });
}

#[test]
fn t9_seats_stay_on_a_loop_that_they_have_joined() {
    const ROUNDS: usize = 20;
    with_workers([3, 15], |workers| {
        let (jobs, gate, seats) = (scheduler(workers), Gate::new(), workers + 1);
        // Every seat is needed in each round, and all end their batches at once.
        let rounds = Mutex::new(HashMap::new());
        jobs.job("loop").batch(1).for_each(0..seats * ROUNDS, |_| {
            let me = std::thread::current().id();
            let round = *rounds
                .lock()
                .unwrap()
                .entry(me)
                .and_modify(|round| *round += 1)
                .or_insert(1);
            gate.meet(round * seats);
        });
        let batches = items(&jobs, "loop");
        let stolen = batches
            .iter()
            .filter(|item| matches!(item.source, Source::Stolen(_)))
            .count();
        assert_eq!(batches.len(), seats * ROUNDS);
        assert!(stolen <= batches.len() / 4, "{stolen} of {}", batches.len());
    });
}

#[test]
fn tasks_outlive_their_scheduler_and_their_threads_store_of_values() {
    let jobs = scheduler(0);
    let (spawner, count) = (jobs.spawner(), 10_000);
    let spawn = |n: usize| spawner.job("value").spawn_task(move || n.to_string());
    let mut tasks: Vec<_> = (0..count).map(spawn).collect();
    drop(jobs);
    tasks.extend((count..count + 10).map(spawn));
    drop(spawner);
    for (n, task) in tasks.into_iter().enumerate() {
        assert_eq!(task.complete(), Ok(n.to_string()));
    }
}
