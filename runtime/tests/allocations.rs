//! Rule J1: warm frames allocate nothing. It is a binary of its own, since it counts every thread.
#![cfg(not(loom))]

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use framewise::{JobHandle, Priority, Scheduler, Spawner};

struct Counting;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's promises are the system allocator's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `alloc` above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocations_in(f: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.load(SeqCst);
    f();
    ALLOCATIONS.load(SeqCst) - before
}

fn tree(depth: u32) {
    if let Some(depth) = depth.checked_sub(1) {
        framewise::join(|| tree(depth), || tree(depth));
    }
}

/// Over 2,000 jobs, of every kind and tier.
fn frame(jobs: &Spawner, handles: &mut Vec<JobHandle>, values: &mut Vec<u32>) {
    let _frame = jobs.begin_frame();
    let largest_closure = [1u8; 64];
    handles.clear();
    for n in 0..1000 {
        let priority = [
            Priority::High,
            Priority::Normal,
            Priority::Low,
            Priority::Background,
        ][n % 4];
        let before = handles.iter().rev().step_by(7).take(n % 3);
        handles.push(
            jobs.job("plain")
                .priority(priority)
                .after_all(before)
                .spawn(move || _ = black_box(largest_closure)),
        );
    }
    let task = jobs
        .job("task")
        .after_all(&handles[..100])
        .spawn_task(move || largest_closure);
    jobs.scope(|s| {
        let values = s.share(values);
        s.job("loop").with(values.write()).spawn(|values| {
            jobs.job("batch")
                .batch(16)
                .for_each(values, |value| *value += 1)
        });
        for _ in 0..20 {
            s.job("reader")
                .with(values.read())
                .spawn(move |_| _ = black_box(largest_closure));
        }
        s.job("parent")
            .spawn(|| (0..500).for_each(|_| _ = s.job("child").spawn(|| ())));
        s.job("nested")
            .spawn(|| jobs.scope(|s| (0..100).for_each(|_| _ = s.job("child").spawn(|| ()))));
        s.job("joins").spawn(|| tree(8));
        s.job("parallel").spawn_parallel(500, |_| ());
        (0..400).for_each(|_| _ = s.job("scoped").spawn(|| ()));
        s.job("sum").with(values.read()).run(|values| {
            jobs.job("part")
                .reduce(values, || 0, |sum, value| sum ^ value, |a, b| a ^ b)
        });
    });
    jobs.complete(jobs.combine(handles)).unwrap();
    task.complete().unwrap();
}

/// 200 systems, each of which writes one value and reads two.
fn systems(jobs: &Spawner) -> impl FnMut() + use<> {
    let (mut graph, mut values) = (jobs.graph(), [0u32; 32]);
    let inputs = values.map(|_| graph.input::<u32>("component"));
    for n in 0..200 {
        let [written, a, b] = [0, 1, 2].map(|step| inputs[(7 * n + step) % inputs.len()]);
        let system = graph
            .node("system")
            .with((written.write(), a.read(), b.read()));
        system.add(|(written, a, b)| *written = a.wrapping_add(*b));
    }
    let mut graph = graph.build().unwrap();
    move || {
        let mut run = graph.prepare();
        for (input, value) in inputs.into_iter().zip(&mut values) {
            run.lend(input, value);
        }
        run.run().unwrap();
    }
}

#[test]
fn j1_warm_frames_of_2000_jobs_and_a_graph_allocate_nothing_with_the_recorder_on() {
    const FRAMES: usize = 50;
    for workers in [0, 1, 3] {
        // No stand-ins, since starting a thread allocates.
        let jobs = Scheduler::builder()
            .workers(workers)
            .max_threads(workers)
            .build()
            .unwrap();
        let (mut handles, mut values) = (Vec::with_capacity(1000), vec![0; 1000]);
        let mut run_systems = systems(&jobs);
        let mut both = |_| {
            frame(&jobs, &mut handles, &mut values);
            run_systems();
        };
        let mut run = || allocations_in(|| (0..FRAMES).for_each(&mut both));
        assert!(run() > 0, "the counter sees the first frames warm up");
        // Each thread warms up when it first steals or waits, which a busy machine can put off for
        // long. Even a lone thread steals, from its own deque, at a moment that depends on its speed.
        // Anything that recurred, even once in fifty frames, would show in every round.
        let rounds: Vec<usize> = (0..20)
            .map(|_| run())
            .take_while(|&count| count > 0)
            .collect();
        assert!(rounds.len() < 20, "{workers} workers: {rounds:?}");

        let too_large = [1u8; 200];
        let task = || {
            jobs.job("large")
                .spawn_task(move || black_box(too_large).len())
                .complete()
        };
        assert!(allocations_in(|| assert_eq!(task(), Ok(200))) > 0);
    }
}
