//! How the cost of a job holds up with more jobs, more edges, and more workers than cores.

use framewise::{Scheduler, Spawner};

use super::demo::Flight;
use super::graph::Graph;
use super::independent::{self, JOBS, REPEATS};
use super::join;
use crate::pools::{ON, RAYON, build, rayon_of};
use crate::race::{Race, nanos_each};
use crate::report::Target;
use crate::{Bench, Report};

const CROWDS: [usize; 2] = [16, 64];

fn independent_jobs(jobs: &Spawner, count: usize) -> f64 {
    nanos_each(count, REPEATS, || {
        independent::on_framewise(jobs, count, || ())
    })
}

pub fn run_sizes(bench: &Bench, report: &mut Report) {
    let jobs = &build(bench.framewise());
    let mut race = Race::new(bench);
    let mut pairs = vec![];
    let name = |size: usize, what: &str| format!("{ON}, {size} {what}");

    for count in [1000, 10_000, 100_000] {
        race.enter(name(count, "independent jobs"), move || {
            [independent_jobs(jobs, count)]
        });
    }
    pairs.extend([(1000, "independent jobs"), (10_000, "independent jobs")]);

    type Shape = fn(usize) -> Graph;
    let shapes: [(_, Shape); 3] = [
        ("jobs in layers", |size| Graph::layers(size, 2)),
        ("jobs after one", |size| {
            Graph::new(size + 1, |job| (0..job.min(1)).collect())
        }),
        ("jobs before one", |size| {
            Graph::new(size + 1, |job| (0..job / size * size).collect())
        }),
    ];
    for (what, shape) in shapes {
        for size in [1000, 10_000] {
            let graph = shape(size);
            race.enter(name(size, what), move || [graph.on_framewise_held(jobs)]);
        }
        pairs.push((1000, what));
    }

    let what = "edges a job, for each edge";
    for edges in [2, 20] {
        let graph = Graph::layers(1000, edges);
        let jobs_an_edge = graph.jobs() as f64 / graph.edges() as f64;
        race.enter(name(edges, what), move || {
            [graph.on_framewise_held(jobs) * jobs_an_edge]
        });
    }
    pairs.push((2, what));
    let [times] = race.run();

    let title = "Ten times the size";
    report.figures(title, &[("ns a job", &times)]);
    for (size, what) in pairs {
        let growth = times.ratio(&name(10 * size, what), &name(size, what));
        report.ratio(
            title,
            &format!("{} / {size} {what}", 10 * size),
            growth,
            Target::AtMost(1.3),
        );
    }
}

pub fn run_crowded(bench: &Bench, report: &mut Report) {
    let (graph, flight) = (&Graph::layers(1000, 2), &Flight::new());
    let usual = bench.threads - 1;
    let name = |pool: &str, workers: usize| format!("{pool}, {} threads", workers + 1);
    let mut race = Race::new(bench);
    for workers in [usual]
        .into_iter()
        .chain(CROWDS.into_iter().filter(|&crowd| crowd != usual))
    {
        let jobs = build(Scheduler::builder().workers(workers));
        race.enter(name(ON, workers), move || {
            let independent = independent_jobs(&jobs, JOBS);
            [
                independent,
                graph.on_framewise(&jobs),
                join::on_framewise(&jobs),
                flight.on_framewise(&jobs),
            ]
        });
        let rayon = rayon_of(workers + 1);
        race.enter(name(RAYON, workers), move || {
            let independent =
                rayon.install(|| nanos_each(JOBS, REPEATS, || independent::on_rayon(JOBS, || ())));
            [
                independent,
                graph.on_rayon(&rayon),
                join::on_rayon(&rayon),
                flight.on_rayon(&rayon),
            ]
        });
    }
    let [independent, graph, join, demo] = race.run_few();

    let columns = [
        ("independent, ns a job", &independent),
        ("graph, ns a job", &graph),
        ("ns a join", &join),
        ("demo, µs a frame", &demo),
    ];
    report.figures("Many workers", &columns);
    for workers in CROWDS {
        let contenders = [&*name(ON, workers), &*name(ON, usual)];
        report.compare(
            "Many workers, independent jobs",
            &independent,
            contenders,
            Target::None,
        );
        report.compare(
            "Many workers, the demo's frame",
            &demo,
            contenders,
            Target::None,
        );
    }
}
