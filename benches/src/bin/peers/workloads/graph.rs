//! Jobs with edges, built anew each time or once.
//!
//! rayon and bevy_tasks have no edges, so they get the cheapest stand-in: a counter for each job,
//! over lists of dependents that are worked out beforehand and not timed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use framewise::{JobHandle, Signal, Spawner};

use crate::bodies::{sign_in, timed_roll_call};
use crate::pools::{BEVY, OFF, ON, RAYON};
use crate::race::{Race, nanos_each};
use crate::report::Target::AtMost;
use crate::{Bench, Report, cpp};

const JOBS: usize = 1200;
const REPEATS: usize = 15;
const LAYER: usize = 40;
const REUSED: &str = "framewise, built once";

/// Each job needs only jobs before it.
pub struct Graph {
    needs: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(jobs: usize, needs_of: impl FnMut(usize) -> Vec<usize>) -> Self {
        let needs: Vec<_> = (0..jobs).map(needs_of).collect();
        let mut dependents = vec![Vec::new(); jobs];
        for (job, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|&need| dependents[need].push(job));
        }
        Self { needs, dependents }
    }

    /// Layers in which each job needs `edges` random jobs of the layer before.
    pub fn layers(jobs: usize, edges: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        Self::new(jobs, |job| match job / LAYER {
            0 => Vec::new(),
            layer => random.choose_multiple((layer - 1) * LAYER..layer * LAYER, edges),
        })
    }

    pub fn jobs(&self) -> usize {
        self.needs.len()
    }

    pub fn edges(&self) -> usize {
        self.needs.iter().map(Vec::len).sum()
    }

    /// Nanoseconds a job. Order is checked in a run of its own, since that reads what others wrote.
    fn measure(&self, pool: impl Runner) -> f64 {
        let done: Vec<_> = self.needs.iter().map(|_| AtomicBool::new(false)).collect();
        // Relaxed: the scheduler's edge is what must order these.
        pool.run(self, |job| {
            let ready = self.needs[job]
                .iter()
                .all(|&need| done[need].load(Ordering::Relaxed));
            assert!(ready, "job {job} ran before something that it needs");
            done[job].store(true, Ordering::Relaxed);
        });
        let repeats = (REPEATS * JOBS / self.jobs()).max(3);
        nanos_each(self.jobs(), repeats, || {
            timed_roll_call(self.jobs(), || pool.run(self, sign_in))
        })
    }

    fn on_reused(&self, jobs: &Spawner) -> f64 {
        let (mut graph, mut nodes) = (jobs.graph(), Vec::new());
        for (job, needs) in self.needs.iter().enumerate() {
            let node = graph
                .node("node")
                .after_all(needs.iter().map(|&need| nodes[need]));
            nodes.push(node.add(move || sign_in(job)));
        }
        let mut graph = graph.build().expect("it has no cycle");
        nanos_each(self.jobs(), REPEATS, || {
            timed_roll_call(self.jobs(), || graph.run().expect("nothing is cancelled"))
        })
    }

    pub fn on_framewise(&self, jobs: &Spawner) -> f64 {
        self.measure(jobs)
    }

    /// No job starts until the whole graph is built, so no edge is to a job that has ended.
    pub fn on_framewise_held(&self, jobs: &Spawner) -> f64 {
        self.measure(Held(jobs))
    }

    pub fn on_rayon(&self, pool: &rayon::ThreadPool) -> f64 {
        pool.install(|| self.measure(InsideRayon))
    }

    fn cpp_command(&self, workload: &str) -> String {
        let lists = self
            .needs
            .iter()
            .flat_map(|needs| [needs.len()].into_iter().chain(needs.clone()));
        let lists: String = lists.map(|number| format!(" {number}")).collect();
        format!("{workload} {REPEATS} {}{lists}", self.jobs())
    }
}

trait Runner {
    fn run(&self, graph: &Graph, body: impl Fn(usize) + Sync);
}

impl Runner for &Spawner {
    fn run(&self, graph: &Graph, body: impl Fn(usize) + Sync) {
        schedule(self, graph, &body, None);
    }
}

struct Held<'a>(&'a Spawner);

impl Runner for Held<'_> {
    fn run(&self, graph: &Graph, body: impl Fn(usize) + Sync) {
        schedule(self.0, graph, &body, Some(self.0.signal("gate")));
    }
}

fn schedule(jobs: &Spawner, graph: &Graph, body: &(impl Fn(usize) + Sync), gate: Option<Signal>) {
    jobs.scope(|s| {
        let mut handles: Vec<JobHandle> = Vec::with_capacity(graph.jobs());
        for (job, needs) in graph.needs.iter().enumerate() {
            let mut node = s
                .job("node")
                .after_all(needs.iter().map(|&need| handles[need]));
            if let (Some(gate), []) = (&gate, &needs[..]) {
                node = node.after(gate);
            }
            handles.push(node.spawn(move || body(job)));
        }
        if let Some(gate) = gate {
            gate.set();
        }
    });
}

struct Counters<'a, F> {
    graph: &'a Graph,
    unmet: Vec<AtomicUsize>,
    body: F,
}

impl<'a, F: Fn(usize) + Sync> Counters<'a, F> {
    fn new(graph: &'a Graph, body: F) -> Self {
        let unmet = graph
            .needs
            .iter()
            .map(|needs| AtomicUsize::new(needs.len()))
            .collect();
        Self { graph, unmet, body }
    }

    fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.graph.jobs()).filter(|&job| self.graph.needs[job].is_empty())
    }

    /// Runs a job, and gives those that it releases.
    fn run(&self, job: usize) -> impl Iterator<Item = usize> {
        (self.body)(job);
        // AcqRel: whoever counts down last must see the work of all the others.
        let is_last = |&next: &usize| self.unmet[next].fetch_sub(1, Ordering::AcqRel) == 1;
        self.graph.dependents[job].iter().copied().filter(is_last)
    }

    fn spawn_on_rayon<'s>(&'s self, s: &rayon::Scope<'s>, job: usize) {
        s.spawn(move |s| self.run(job).for_each(|next| self.spawn_on_rayon(s, next)));
    }

    fn spawn_on_bevy<'s>(&'s self, s: &'s bevy_tasks::Scope<'s, '_, ()>, job: usize) {
        s.spawn(async move { self.run(job).for_each(|next| self.spawn_on_bevy(s, next)) });
    }
}

struct InsideRayon;

impl Runner for InsideRayon {
    fn run(&self, graph: &Graph, body: impl Fn(usize) + Sync) {
        let counters = Counters::new(graph, body);
        rayon::scope(|s| {
            counters
                .roots()
                .for_each(|job| counters.spawn_on_rayon(s, job))
        });
    }
}

impl Runner for &bevy_tasks::TaskPool {
    fn run(&self, graph: &Graph, body: impl Fn(usize) + Sync) {
        let counters = Counters::new(graph, body);
        self.scope(|s| {
            counters
                .roots()
                .for_each(|job| counters.spawn_on_bevy(s, job))
        });
    }
}

pub fn run_layers(bench: &Bench, report: &mut Report) {
    run(bench, report, "1,200-job graph", &Graph::layers(JOBS, 2));
}

pub fn run_chain(bench: &Bench, report: &mut Report) {
    let chain = Graph::new(JOBS, |job| job.checked_sub(1).into_iter().collect());
    run(bench, report, "1,200-job chain", &chain);
}

fn run(bench: &Bench, report: &mut Report, title: &str, graph: &Graph) {
    let (ours, rayon, bevy) = (bench.recorder_on_and_off(), bench.rayon(), bench.bevy());
    let mut race = Race::new(bench);
    for (name, jobs) in &ours {
        race.enter(*name, || [graph.on_framewise(jobs)]);
    }
    race.enter(REUSED, || [graph.on_reused(&ours[0].1)]);
    race.enter(RAYON, || [graph.on_rayon(&rayon)]);
    race.enter(BEVY, || [graph.measure(&bevy)]);
    race.enter_tbb("", graph.cpp_command("graph"));
    if let Some(peer) = bench.cpp.as_ref().filter(|peer| peer.has_taskflow()) {
        let command = graph.cpp_command("taskflow");
        race.enter(cpp::TASKFLOW, move || peer.round(&command));
    }
    let [times] = race.run();

    report.figures(title, &[("ns a job", &times)]);
    report.compare(title, &times, [ON, cpp::TBB], AtMost(0.5));
    report.compare(title, &times, [ON, RAYON], AtMost(1.1));
    report.compare(title, &times, [OFF, RAYON], AtMost(1.0));
    report.compare(title, &times, [REUSED, RAYON], AtMost(0.7));
    report.compare(title, &times, [REUSED, cpp::TASKFLOW], AtMost(1.0));
}
