//! Holds `whatif` against runs that it has not seen.
//!
//! Each trial records one run, predicts another from it, and then plays that other for real. A case's
//! error is the median of its trials', since the machine's speed drifts between any two runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use framewise::{JobHandle, Priority, Scheduler, Spawner};
use framewise_demo::{Config, Engine, Pacer};
use framewise_trace::analysis::replay::{Replay, Scenario};
use framewise_trace::analysis::{Stats, Trace};

/// The first frames of a run are left out: they start threads and fill caches.
const WARM_UP: usize = 3;
/// The demo's rays have less to do until its clouds and terrain have arrived.
const DEMO_WARM_UP: usize = 120;
const WIDE: [usize; 5] = [0, 3, 7, 15, 63];

#[derive(Parser)]
struct Options {
    /// The game, as `cargo build` in examples/game leaves it
    #[arg(long, default_value = "examples/game/target/debug/framewise-game")]
    game: PathBuf,
    /// How often each case is tried
    #[arg(long, default_value_t = 7)]
    trials: usize,
    /// Only the programs whose names hold this text
    #[arg(long, default_value = "")]
    only: String,
}

/// A run's workers, and whether its one changeable job is the slow version.
type Setting = (usize, bool);

/// Runs a workload, and saves its trace.
type Play<'a> = dyn Fn(Setting, &Path) -> Result<()> + 'a;

struct Program<'a> {
    name: &'static str,
    /// The job that can be made slow.
    job: &'static str,
    warm_up: usize,
    /// Each is what is recorded, and what is predicted from that.
    cases: Vec<(Setting, Setting)>,
    play: Box<Play<'a>>,
}

fn nap(millis: f64) {
    sleep(Duration::from_secs_f64(millis / 1e3));
}

fn layers(jobs: &Spawner) {
    let (mut random, mut before) = (fastrand::Rng::with_seed(1), Vec::<JobHandle>::new());
    for _ in 0..4 {
        let job = |_| {
            let (after, millis) = (random.choose_multiple(&before, 2), 2.0 + 4.0 * random.f64());
            jobs.job("node").after_all(after).spawn(move || nap(millis))
        };
        before = (0..16).map(job).collect();
        // One job of each layer is needed by all of the next.
        before.push(jobs.combine(&before));
    }
    jobs.complete(jobs.combine(&before)).expect("nothing fails");
}

fn declared(jobs: &Spawner) {
    let mut values = [0; 8];
    jobs.scope(|s| {
        let values = values.each_mut().map(|value| s.share(value));
        for number in 0..40 {
            let system = s
                .job("system")
                .with((values[1 + number % 7].write(), values[0].read()));
            system.spawn(move |_| nap(2.0 + (number % 3) as f64));
            if number == 20 {
                s.job("sync").with(values[0].write()).spawn(|_| nap(3.0));
            }
        }
    });
}

fn loops(jobs: &Spawner) {
    jobs.job("even").for_each(0..64, |_| nap(2.0));
    nap(2.0);
    jobs.job("uneven")
        .batch(1)
        .for_each(0..30, |at| nap(1.0 + (at % 5) as f64));
}

fn joins(jobs: &Spawner, depth: u32) {
    match depth.checked_sub(1) {
        Some(depth) => _ = jobs.join(|| joins(jobs, depth), || joins(jobs, depth)),
        None => nap(4.0),
    }
}

fn sleeping(name: &'static str, frame: fn(&Spawner)) -> Program<'static> {
    let play = move |(workers, _), path: &Path| {
        let jobs = Scheduler::builder().workers(workers).build()?;
        for _ in 0..WARM_UP + 5 {
            sleep(Duration::from_millis(2));
            let _frame = jobs.begin_frame();
            frame(&jobs);
        }
        Ok(jobs.recorder().save(path)?)
    };
    Program {
        name,
        job: "",
        warm_up: WARM_UP,
        cases: WIDE.map(|workers| ((1, false), (workers, false))).into(),
        play: Box::new(play),
    }
}

fn real<'a>(
    name: &'static str,
    job: &'static str,
    play: impl Fn(Setting, &Path) -> Result<()> + 'a,
) -> Program<'a> {
    let changes = |workers| {
        [
            ((workers, false), (1 - workers, false)),
            ((workers, true), (workers, false)),
        ]
    };
    Program {
        name,
        job,
        warm_up: WARM_UP,
        cases: [0, 1].into_iter().flat_map(changes).collect(),
        play: Box::new(play),
    }
}

fn demo((workers, is_slow): Setting, path: &Path) -> Result<()> {
    let mut config = Config::default();
    config.workers = Some(workers);
    config.extra_work = is_slow.then(|| "flocking=100".parse().expect("it is such a job"));
    let (mut engine, mut pacer) = (
        Engine::start(config)?,
        Pacer::new(Duration::from_micros(16_667)),
    );
    for frame in 0..DEMO_WARM_UP + 60 {
        pacer.wait();
        engine.step()?;
        // With no workers the loads would fall behind, and the two runs would not have the same world.
        if frame < DEMO_WARM_UP {
            let last_in_line = engine.jobs().job("catch up").priority(Priority::Background);
            engine.jobs().complete(last_in_line.spawn(|| {}))?;
        }
    }
    engine.finish()?;
    Ok(engine.jobs().recorder().save(path)?)
}

/// The present is after the frame, or every frame would take one refresh and any guess be right.
fn game(game: &Path, (workers, is_slow): Setting, path: &Path) -> Result<()> {
    let status = Command::new(game)
        .args([
            "--frames=60",
            "--present=after",
            &format!("--workers={workers}"),
        ])
        .arg(format!(
            "--fault=renamed-job={}",
            if is_slow { 3 } else { 1 }
        ))
        .arg("--record")
        .arg(path)
        .stdout(Stdio::null())
        .status()
        .with_context(|| format!("cannot run {}", game.display()))?;
    ensure!(status.success(), "the game failed");
    Ok(())
}

/// The predicted median frame, and the real one.
fn trial(program: &Program<'_>, (from, to): (Setting, Setting)) -> Result<(f64, f64)> {
    let play = |setting| -> Result<Trace> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("run.fwtrace");
        (program.play)(setting, &path)?;
        Ok(Trace::open(path)?)
    };
    let (recorded, real) = (play(from)?, play(to)?);
    let [recorded, real] =
        [&recorded, &real].map(|trace| Replay::of_frames(trace, program.warm_up..usize::MAX));
    let (recorded, real) = (recorded?, real?);

    let mut scenario = Scenario::default().workers(to.0 as u32);
    if from.1 != to.1 {
        // How much faster the job became is the question's premise, so that is measured.
        let time = |replay: &Replay<'_>| {
            let job = replay.jobs().into_iter().find(|job| job.0 == program.job);
            job.map(|job| job.1 as f64).context("the job did not run")
        };
        scenario = scenario.scale(program.job, time(&real)? / time(&recorded)?);
    }
    let prediction = recorded.run(&scenario);
    ensure!(prediction.broken_waits == 0, "a wait had no end");
    let real = real.run(&Scenario::default()).recorded();
    Ok((prediction.predicted().p50 as f64, real.p50 as f64))
}

fn main() -> Result<()> {
    let options = Options::parse();
    let programs = [
        Program {
            warm_up: DEMO_WARM_UP,
            ..real("demo", "flocking", demo)
        },
        real("game", "pose", |setting, path| {
            game(&options.game, setting, path)
        }),
        sleeping("layers", layers),
        sleeping("declared data", declared),
        sleeping("loops", loops),
        sleeping("joins", |jobs| joins(jobs, 5)),
    ];
    let median = |values: Vec<f64>| Stats::of(values).map_or(f64::NAN, |stats| stats.p50);
    let mut errors = Vec::new();
    println!(
        "| Program | Workers | Job | Predicted, ms | Real, ms | Error |\n|---|---|---|--:|--:|--:|"
    );
    for program in programs
        .iter()
        .filter(|program| program.name.contains(&options.only))
    {
        for &(from, to) in &program.cases {
            let trials = (0..options.trials).map(|_| trial(program, (from, to)));
            let trials: Vec<_> = trials.collect::<Result<_>>()?;
            let error = median(
                trials
                    .iter()
                    .map(|(guess, real)| guess / real - 1.0)
                    .collect(),
            );
            let (predicted, real) = trials.into_iter().unzip();
            println!(
                "| {} | {} to {} | {} | {:.2} | {:.2} | {:+.1}% |",
                program.name,
                from.0,
                to.0,
                if from.1 { "faster" } else { "" },
                median(predicted) / 1e6,
                median(real) / 1e6,
                100.0 * error
            );
            errors.push(100.0 * error.abs());
        }
    }
    let stats = Stats::of(errors).context("no program has such a name")?;
    println!(
        "\nOf {} cases, the median error is {:.1}% and the worst {:.1}%.",
        stats.count, stats.p50, stats.max
    );
    Ok(())
}
