//! 200 systems over 32 arrays, which together outgrow a core's own cache. A fifth of the systems are
//! one long chain, which is declared last.

use std::time::Instant;

use framewise::Spawner;

use crate::bodies::mix;
use crate::race::{Race, nanos_each};
use crate::report::Target::AtMost;
use crate::{Bench, Report, pools};

const SYSTEMS: usize = 200;
const ARRAYS: usize = 32;
const LENGTH: usize = 12_000;
const REPEATS: usize = 15;

const SCHEDULED: &str = "framewise, scheduled each time";
const REUSED: &str = "framewise, built once";

type Arrays = [Vec<u32>; ARRAYS];

/// The array that a system writes, the one that it reads, and how many passes it makes.
fn system(number: usize) -> (usize, usize, usize) {
    match number < SYSTEMS * 4 / 5 {
        true => (2 + number % (ARRAYS - 2), 0, 1),
        false => (1, 0, 4),
    }
}

fn update(written: &mut [u32], read: &[u32], passes: usize) {
    for _ in 0..passes {
        (written.iter_mut().zip(read)).for_each(|(value, other)| *value = mix(*value ^ other));
    }
}

/// Microseconds a frame.
fn measure(mut frame: impl FnMut(&mut Arrays)) -> [f64; 1] {
    let fresh = || -> Arrays { std::array::from_fn(|array| vec![array as u32; LENGTH]) };
    let (mut arrays, mut expected) = (fresh(), fresh().map(|array| [array[0]]));
    let micros = nanos_each(1000, REPEATS, || {
        let start = Instant::now();
        frame(&mut arrays);
        start.elapsed()
    });
    for (written, read, passes) in (0..=REPEATS).flat_map(|_| 0..SYSTEMS).map(system) {
        let read = expected[read];
        update(&mut expected[written], &read, passes);
    }
    assert_eq!(arrays.map(|array| [array[LENGTH - 1]]), expected);
    [micros]
}

fn scheduled(jobs: &Spawner) -> [f64; 1] {
    measure(|arrays| {
        jobs.scope(|s| {
            let shared = arrays.each_mut().map(|array| s.share(array));
            for (written, read, passes) in (0..SYSTEMS).map(system) {
                let job = s
                    .job("system")
                    .with((shared[written].write(), shared[read].read()));
                job.spawn(move |(written, read)| update(written, read, passes));
            }
        });
    })
}

fn reused(jobs: &Spawner) -> impl FnMut() -> [f64; 1] {
    let mut graph = jobs.graph();
    let inputs: [_; ARRAYS] = std::array::from_fn(|_| graph.input::<[u32]>("array"));
    for (written, read, passes) in (0..SYSTEMS).map(system) {
        let node = graph
            .node("system")
            .with((inputs[written].write(), inputs[read].read()));
        node.add(move |(written, read)| update(written, read, passes));
    }
    let mut graph = graph.build().expect("it has no cycle");
    move || {
        measure(|arrays| {
            let mut run = graph.prepare();
            for (input, array) in inputs.into_iter().zip(arrays) {
                run.lend(input, array);
            }
            run.run().expect("nothing is cancelled");
        })
    }
}

pub fn run(bench: &Bench, report: &mut Report) {
    let jobs = pools::build(bench.framewise());
    let mut race = Race::new(bench);
    race.enter(SCHEDULED, || scheduled(&jobs));
    race.enter(REUSED, reused(&jobs));
    let [times] = race.run();

    let title = "200 systems";
    report.figures(title, &[("µs a frame", &times)]);
    report.compare(title, &times, [REUSED, SCHEDULED], AtMost(1.0));
}
