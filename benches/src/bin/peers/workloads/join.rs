//! A binary tree of joins, with no cutoff and next to no work.

use std::hint::black_box;
use std::time::Instant;

use framewise::Spawner;

use crate::pools::{CHILI, ON, RAYON, SERIAL};
use crate::race::{Race, nanos_each};
use crate::report::Target;
use crate::{Bench, Report};

const DEPTH: u32 = 17;
const REPEATS: usize = 5;

/// Defines the sum of the leaves under a node, for one way to join.
macro_rules! sum_leaves {
    ($name:ident($pool:ident: $type:ty), |$left:ident, $right:ident| $join:expr) => {
        fn $name($pool: $type, node: u64, depth: u32) -> u64 {
            if depth == 0 {
                return black_box(node);
            }
            let $left = move |pool: $type| $name(pool, 2 * node, depth - 1);
            let $right = move |pool: $type| $name(pool, 2 * node + 1, depth - 1);
            let (left, right) = $join;
            left + right
        }
    };
}

sum_leaves!(by_framewise(jobs: &Spawner), |a, b| jobs.join(move || a(jobs), move || b(jobs)));
sum_leaves!(by_rayon(none: ()), |a, b| rayon::join(move || a(none), move || b(none)));
sum_leaves!(by_chili(scope: &mut chili::Scope<'_>), |a, b| scope.join(a, b));
sum_leaves!(by_one_thread(none: ()), |a, b| (a(none), b(none)));

fn measure(mut sum_leaves: impl FnMut(u32) -> u64) -> f64 {
    let leaves = 1 << DEPTH;
    nanos_each(leaves as usize - 1, REPEATS, || {
        let start = Instant::now();
        assert_eq!(sum_leaves(black_box(DEPTH)), leaves * (leaves - 1) / 2);
        start.elapsed()
    })
}

pub fn on_framewise(jobs: &Spawner) -> f64 {
    measure(|depth| by_framewise(jobs, 0, depth))
}

pub fn on_rayon(pool: &rayon::ThreadPool) -> f64 {
    pool.install(|| measure(|depth| by_rayon((), 0, depth)))
}

pub fn run(bench: &Bench, report: &mut Report) {
    let (ours, rayon, chili) = (bench.recorder_on_and_off(), bench.rayon(), bench.chili());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        race.enter(*name, || [on_framewise(jobs)]);
    }
    race.enter(RAYON, || [on_rayon(&rayon)]);
    race.enter(CHILI, || {
        // chili's heartbeat thread runs for as long as a scope exists.
        let mut scope = chili.scope();
        [measure(|depth| by_chili(&mut scope, 0, depth))]
    });
    race.enter_tbb("", format!("join {REPEATS} {DEPTH}"));
    race.enter(SERIAL, || [measure(|depth| by_one_thread((), 0, depth))]);
    let [times] = race.run();

    let title = "`join` tree";
    report.figures(title, &[("ns a join", &times)]);
    report.compare(title, &times, [ON, RAYON], Target::AtMost(0.7));
    report.compare(title, &times, [ON, CHILI], Target::None);
}
