//! Work spreads over many seats. Threads that wait for each other at a gate stand in for cores.

use std::collections::HashMap;
use std::sync::Mutex;

use framewise_trace::format::Source;

use crate::support::*;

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
