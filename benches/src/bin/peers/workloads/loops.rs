//! Parallel loops over a slice. Nobody is told the cost of an element.

use std::hint::black_box;
use std::time::Instant;

use bevy_tasks::ParallelSliceMut;
use rayon::prelude::*;

use crate::bodies::mix;
use crate::pools::{BEVY, CHILI, ON, RAYON, SERIAL};
use crate::race::{Race, Results, nanos_each};
use crate::report::Target::AtMost;
use crate::{Bench, Report};

/// Marks an element of the skewed loop as one of the dear ones.
const HEAVY: u32 = 1 << 31;

/// chili and bevy_tasks leave the cutting to their users. This many pieces a thread evens out skew.
const PIECES_A_THREAD: usize = 16;
const SMALLEST_PIECE: usize = 256;

struct Loop<K> {
    /// Each loop is a job of its own name, as in an engine.
    name: &'static str,
    length: usize,
    /// The elements at the end that are marked [`HEAVY`].
    heavy: usize,
    /// The loops in one timing.
    calls: usize,
    repeats: usize,
    kernel: K,
}

impl<K: Fn(u32) -> u32 + Copy + Send + Sync> Loop<K> {
    fn initial(&self, index: usize) -> u32 {
        index as u32
            | if index >= self.length - self.heavy {
                HEAVY
            } else {
                0
            }
    }

    /// Nanoseconds a loop.
    fn measure(&self, mut run: impl FnMut(&mut [u32])) -> [f64; 1] {
        let mut values: Vec<_> = (0..self.length).map(|index| self.initial(index)).collect();
        let nanos = nanos_each(self.calls, self.repeats, || {
            let start = Instant::now();
            (0..self.calls).for_each(|_| run(black_box(&mut values)));
            start.elapsed()
        });
        for index in (0..self.length).step_by(self.length / 251) {
            let calls = 0..(self.repeats + 1) * self.calls;
            let expected = calls.fold(self.initial(index), |value, _| (self.kernel)(value));
            assert_eq!(
                values[index], expected,
                "element {index} of the {} loop",
                self.name
            );
        }
        [nanos]
    }

    fn race(&self, bench: &Bench) -> Results {
        let Self {
            name,
            length,
            heavy,
            calls,
            repeats,
            kernel,
        } = *self;
        let step = move |value: &mut u32| *value = kernel(*value);
        let serial = move |values: &mut [u32]| values.iter_mut().for_each(step);
        let piece = (length / (PIECES_A_THREAD * bench.threads)).max(SMALLEST_PIECE);
        let (ours, rayon) = (bench.recorder_on_and_off(), bench.rayon());
        let (chili, bevy) = (bench.chili(), bench.bevy());

        let mut race = Race::new(bench);
        for (contender, jobs) in &ours {
            race.enter(*contender, || {
                self.measure(|values| jobs.job(name).for_each(values, step))
            });
        }
        race.enter(RAYON, || {
            rayon.install(|| self.measure(|values| values.par_iter_mut().for_each(step)))
        });
        race.enter(CHILI, || {
            let mut scope = chili.scope();
            self.measure(|values| halve(&mut scope, values, piece, serial))
        });
        race.enter(BEVY, || {
            self.measure(|mut values| {
                drop(values.par_chunk_map_mut(&bevy, piece, |_, values| serial(values)))
            })
        });
        race.enter_tbb("", format!("{name} {repeats} {calls} {length} {heavy}"));
        race.enter(SERIAL, || self.measure(serial));
        let [times] = race.run();
        times
    }
}

fn halve(
    scope: &mut chili::Scope<'_>,
    values: &mut [u32],
    piece: usize,
    serial: impl Fn(&mut [u32]) + Copy + Send,
) {
    if values.len() <= piece {
        return serial(values);
    }
    let (left, right) = values.split_at_mut(values.len() / 2);
    scope.join(
        move |s| halve(s, left, piece, serial),
        move |s| halve(s, right, piece, serial),
    );
}

fn skewed(value: u32) -> u32 {
    let heavy = value & HEAVY;
    let rounds = black_box(if heavy == 0 { 1 } else { 24 });
    (0..rounds).fold(value, |value, _| mix(value)) & !HEAVY | heavy
}

pub fn run_small(bench: &Bench, report: &mut Report) {
    let kernel = |value: u32| value.wrapping_add(1);
    let times = Loop {
        name: "cheap",
        length: 700,
        heavy: 0,
        calls: 200,
        repeats: 5,
        kernel,
    }
    .race(bench);
    let title = "Loop of 700 cheap elements";
    report.figures(title, &[("ns a loop", &times)]);
    report.compare(title, &times, [ON, RAYON], AtMost(0.3));
    report.compare(title, &times, [ON, SERIAL], AtMost(1.4));
}

pub fn run_large(bench: &Bench, report: &mut Report) {
    let length = 1_000_000;
    let even = Loop {
        name: "even",
        length,
        heavy: 0,
        calls: 1,
        repeats: 9,
        kernel: mix,
    };
    let skewed = Loop {
        name: "skewed",
        length,
        heavy: length / 8,
        calls: 1,
        repeats: 3,
        kernel: skewed,
    };
    for (title, times) in [
        ("Loop of a million, even", even.race(bench)),
        ("Loop of a million, skewed", skewed.race(bench)),
    ] {
        report.figures(title, &[("ns a loop", &times)]);
        report.compare(title, &times, [ON, RAYON], AtMost(1.0));
    }
}
