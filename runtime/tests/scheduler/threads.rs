//! What every thread that runs jobs is given: a stack that suffices, the hooks, and its cores.

use std::sync::atomic::Ordering::SeqCst;

use framewise::Priority::{Background, Normal};
use framewise::{Spawner, current};
use framewise_trace::format::SpanKind;

use crate::support::*;

#[test]
fn w2_a_chain_of_waits_too_deep_for_one_stack_goes_on_on_other_threads() {
    const DEPTH: usize = 2000;
    fn chain(jobs: &Spawner) -> usize {
        let first = jobs.job("first").spawn_task(|| 0);
        let link = |before: framewise::Task<usize>, _| {
            jobs.job("next")
                .spawn_task(move || before.complete().unwrap() + 1)
        };
        (0..DEPTH).fold(first, link).complete().unwrap()
    }
    fn descend(depth: usize) -> usize {
        let mut below = 0;
        if depth > 0 {
            (current().unwrap())
                .scope(|s| _ = s.job("deeper").spawn(|| below = descend(depth - 1) + 1));
        }
        below
    }
    with_workers([0, 1, 4], |workers| {
        for priority in [Normal, Background] {
            let jobs = keep_reports(builder(workers).recording(false))
                .0
                .build()
                .unwrap();
            let both = || (chain(&current().unwrap()), descend(DEPTH));
            let task = jobs.job("outer").priority(priority).spawn_task(both);
            assert_eq!(task.complete(), Ok((DEPTH, DEPTH)));
        }
    });
}

#[test]
fn the_thread_that_shuts_down_for_a_job_has_the_stack_size_and_the_hooks() {
    thread_local!(static IS_SET_UP: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    with_workers([1], |workers| {
        let settings = builder(workers).stack_size(64 << 20);
        let jobs = settings
            .on_thread_start(|_| IS_SET_UP.set(true))
            .build()
            .unwrap();
        let (spawner, ran) = (jobs.spawner(), Gate::new());
        let dropper = spawner.job("dropper").spawn_task(move || {
            let arrive = ran.clone();
            let last = jobs.job("last").spawn_task(move || {
                std::hint::black_box(&mut [0u8; 8 << 20]);
                arrive.meet(1);
                IS_SET_UP.get()
            });
            drop(jobs);
            // The only worker stays here, so it is the shutdown that runs the job.
            ran.await_arrivals(1);
            last
        });
        eventually(|| dropper.is_completed());
        assert_eq!(dropper.complete().unwrap().complete(), Ok(true));
    });
}

#[test]
fn w5_a_stand_in_hands_its_seat_back_to_a_worker_that_has_none() {
    with_workers([2], |workers| {
        let (jobs, io) = (scheduler(workers), Gate::new());
        spawn_blocked(&jobs, Normal, &io, &Order::new());
        io.await_arrivals(1);
        let gates = [Gate::new(), Gate::new()];
        let is_stand_in = || std::thread::current().name().unwrap().contains("stand-in");
        for _ in 0..2 {
            let gates = gates.clone();
            jobs.job("held")
                .spawn(move || gates[usize::from(is_stand_in())].pass());
        }
        let [worker, stand_in] = gates;
        worker.await_arrivals(1);
        stand_in.await_arrivals(1);

        // The blocked worker comes back to the other worker's seat, and leaves that one without.
        io.open();
        await_seat_wait(&jobs);
        let (both, (on_stand_in, count)) = (Gate::new(), counter());
        let work = jobs.job("work").batch(1).spawn_parallel(2, {
            let both = both.clone();
            move |_| (is_stand_in().then(&count), both.meet(2)).1
        });
        worker.open();
        both.await_arrivals(1);
        await_parked(&jobs, 1);
        stand_in.open();
        jobs.wait(work).unwrap();
        assert_eq!(on_stand_in.load(SeqCst), 0);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_stand_in_starts_with_the_cores_of_all_the_workers() {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    let cores = || {
        let own = sched_getaffinity(None).unwrap();
        (0..CpuSet::MAX_CPU)
            .filter(|&core| own.is_set(core))
            .collect::<Vec<_>>()
    };
    let pinned: Vec<_> = cores().into_iter().take(2).collect();
    with_workers([pinned.len()], |workers| {
        let (seen, pins) = (
            std::sync::Arc::new(std::sync::OnceLock::new()),
            pinned.clone(),
        );
        let noted = seen.clone();
        let settings = builder(workers).on_thread_start(move |thread| {
            if thread.role == framewise::ThreadRole::Worker {
                let mut one = CpuSet::new();
                one.set(pins[thread.index]);
                sched_setaffinity(None, &one).unwrap();
            } else {
                noted.get_or_init(cores);
            }
        });
        let jobs = settings.build().unwrap();
        jobs.wait(jobs.job("read").spawn(|| framewise::blocking(|| ())))
            .unwrap();
        assert_eq!(*seen.wait(), pinned);
    });
}

#[test]
fn an_item_wakes_one_of_a_crowd_of_outside_threads_and_not_all() {
    const CROWD: usize = 64;
    const ITEMS: usize = 20;
    with_workers([0], |workers| {
        let jobs = builder(workers).ring_events(1024).build().unwrap();
        let end = jobs.signal("end");
        let handle = end.handle();
        std::thread::scope(|threads| {
            let _end = end;
            (0..CROWD).for_each(|_| _ = threads.spawn(|| jobs.complete(handle)));
            await_parked(&jobs, CROWD);
            let parks = || {
                spans(&jobs)
                    .iter()
                    .filter(|span| span.kind == SpanKind::Park)
                    .count()
            };
            let before = parks();
            for _ in 0..ITEMS {
                let job = jobs.job("item").spawn(|| ());
                eventually(|| jobs.is_completed(job));
            }
            await_parked(&jobs, CROWD);
            let wake_ups = parks() - before;
            assert!(wake_ups <= 2 * ITEMS, "{wake_ups} wake-ups");
        });
    });
}
