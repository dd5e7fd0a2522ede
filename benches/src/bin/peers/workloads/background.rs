//! Frames of 20 µs jobs, 100 for each thread, while 10 ms background jobs are always queued.
//!
//! A frame begins every 5 ms, which gives enough of them for a 99th percentile in half a second.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use framewise::{Priority, Spawner};

use super::frames::Frames;
use crate::bodies::{Account, Work};
use crate::pools::build;
use crate::race::{Race, Series};
use crate::report::Target::{AtLeast, AtMost};
use crate::{Bench, Report, cpp};

const UNIT: Duration = Duration::from_micros(20);
const UNITS_A_JOB: usize = 500;

const NO_LOAD: &str = "framewise, no load";
const BATCHES: &str = "framewise, timed batches (G2)";
const CHECKPOINTS: &str = "framewise, checkpoints (G3)";
const IDLE_WORKERS: &str = "framewise, idle workers (G4)";
const RAYON_ONE_POOL: &str = "rayon, one pool";
const RAYON_IDLE_POOL: &str = "rayon, second pool at the lowest priority";
const BEVY_TWO_POOLS: &str = "bevy_tasks, second pool";

/// One background job. When it is dropped, the feeder queues another.
struct Job {
    work: Work,
    round: std::sync::Weak<()>,
    ended: Sender<()>,
}

impl Job {
    fn run_unit(&self) {
        if self.round.strong_count() > 0 {
            self.work.run();
            Account::Background.add(1);
        }
    }

    fn run(self) {
        (0..UNITS_A_JOB).for_each(|_| self.run_unit());
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.ended.send(()).expect("the feeder outlives its jobs");
    }
}

/// The median and 99th percentile of the frames, and the background jobs done a second.
///
/// The load comes from an outside thread, so that it is in no pool's own queues ahead of a frame.
fn under_load(
    queued: usize,
    submit: impl Fn(Job) + Send,
    frames: impl FnOnce() -> Series,
) -> [f64; 3] {
    let running = Arc::new(());
    let (round, work) = (Arc::downgrade(&running), Work::lasting(UNIT));
    thread::scope(|s| {
        s.spawn(move || {
            let (ended, ends) = mpsc::channel();
            let job = || Job {
                work,
                round: round.clone(),
                ended: ended.clone(),
            };
            (0..queued).for_each(|_| submit(job()));
            let mut live = queued;
            while live > 0 && ends.recv().is_ok() {
                if round.strong_count() > 0 {
                    submit(job())
                } else {
                    live -= 1
                }
            }
        });
        let (start, before) = (Instant::now(), Account::Background.total());
        let times = frames();
        let jobs_done = (Account::Background.total() - before) as f64 / UNITS_A_JOB as f64;
        drop(running);
        [
            times.median(),
            times.quantile(0.99),
            jobs_done / start.elapsed().as_secs_f64(),
        ]
    })
}

fn as_one_job(jobs: &Spawner, job: Job) {
    jobs.job("load")
        .priority(Priority::Background)
        .spawn(move || job.run());
}

fn as_parallel_job(jobs: &Spawner, job: Job) {
    let load = jobs.job("load").priority(Priority::Background);
    load.spawn_parallel(UNITS_A_JOB, move |_| job.run_unit());
}

fn with_checkpoints(jobs: &Spawner, job: Job) {
    jobs.job("load")
        .priority(Priority::Background)
        .spawn(move || {
            for _ in 0..UNITS_A_JOB {
                job.run_unit();
                framewise::checkpoint();
            }
        });
}

/// `SCHED_IDLE` on Linux.
fn take_lowest_priority() {
    use thread_priority::*;
    #[cfg(target_os = "linux")]
    let lowered = set_thread_priority_and_policy(
        thread_native_id(),
        ThreadPriority::Min,
        ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle),
    );
    #[cfg(not(target_os = "linux"))]
    let lowered = set_current_thread_priority(ThreadPriority::Min);
    lowered.expect("a thread may lower its own priority");
}

pub fn run(bench: &Bench, report: &mut Report) {
    let period = Duration::from_millis(5);
    let frames = Frames {
        count: 100,
        period,
        jobs: 100 * bench.threads,
        work: Work::lasting(UNIT),
    };
    let queued = 2 * bench.threads;
    let guarded = || bench.framewise().frame_guard(true);
    let ours = [
        (NO_LOAD, guarded(), 0, as_one_job as fn(&Spawner, Job)),
        ("framewise, no guard", bench.framewise(), queued, as_one_job),
        (BATCHES, guarded(), queued, as_parallel_job),
        (CHECKPOINTS, guarded(), queued, with_checkpoints),
        (
            IDLE_WORKERS,
            guarded().idle_workers(bench.threads),
            queued,
            as_one_job,
        ),
    ];
    let (rayon, bevy, second_bevy) = (bench.rayon(), bench.bevy(), bench.bevy());
    let idle_rayon = rayon::ThreadPoolBuilder::new().num_threads(bench.threads);
    let idle_rayon = idle_rayon
        .start_handler(|_| take_lowest_priority())
        .build()
        .expect("rayon starts");

    let mut race = Race::new(bench);
    for (name, builder, queued, submit) in ours {
        let jobs = build(builder);
        race.enter(name, move || {
            under_load(
                queued,
                |job| submit(&jobs, job),
                || frames.on_framewise(&jobs),
            )
        });
    }
    for (name, pool, queued) in [
        ("rayon, no load", &rayon, 0),
        (RAYON_ONE_POOL, &rayon, queued),
        (RAYON_IDLE_POOL, &idle_rayon, queued),
    ] {
        let rayon = &rayon;
        race.enter(name, move || {
            under_load(
                queued,
                |job| pool.spawn(|| job.run()),
                || frames.on_rayon(rayon),
            )
        });
    }
    race.enter(BEVY_TWO_POOLS, || {
        let submit = |job: Job| second_bevy.spawn(async { job.run() }).detach();
        under_load(queued, submit, || frames.on_bevy(&bevy))
    });
    race.enter_tbb(
        "",
        format!("loaded {} {queued} {UNITS_A_JOB}", frames.tbb_arguments()),
    );
    let [p50, p99, throughput] = race.run_few();

    let title = "Frames under background load";
    report.figures(
        title,
        &[
            ("p50, ms", &p50),
            ("p99, ms", &p99),
            ("background jobs a second", &throughput),
        ],
    );
    let peers = [RAYON_ONE_POOL, RAYON_IDLE_POOL, BEVY_TWO_POOLS, cpp::TBB];
    let medians = peers
        .into_iter()
        .filter_map(|peer| Some((peer, p50.of(peer)?.median())));
    let best_peer = medians
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or("best peer", |best| best.0);
    for ours in [BATCHES, CHECKPOINTS, IDLE_WORKERS] {
        report.compare("Loaded frame, p50", &p50, [ours, NO_LOAD], AtMost(1.05));
        report.compare("Loaded frame, p99", &p99, [ours, NO_LOAD], AtMost(1.25));
        report.compare(
            "Loaded frame, p50, against the best peer",
            &p50,
            [ours, best_peer],
            AtMost(1.0),
        );
    }
    report.compare(
        "Background throughput",
        &throughput,
        [IDLE_WORKERS, RAYON_IDLE_POOL],
        AtLeast(0.9),
    );
}
