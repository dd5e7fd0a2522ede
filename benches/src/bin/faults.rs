//! Plants every kind of fault in real runs of the demo, and scores the first cause that is given.
//!
//! The analysis gets only the saved file. What was planted is known to the scorer alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use framewise_demo::{Config, Engine, Fault, FaultKind, Pacer};
use framewise_trace::analysis::Trace;

const PERIOD: Duration = Duration::from_micros(16_667);
const FIRST_FAULT: u64 = 24;
/// Odd, so that faults fall on odd and even frames.
const FRAMES_PER_FAULT: u64 = 7;

/// For each worker count and seed there is a run with the frame guard and one without. Every second
/// seed has a render thread. A run has one fault of each kind that its settings allow.
#[derive(Parser)]
struct Options {
    /// The worker counts
    #[arg(long, value_delimiter = ',', default_value = "0,1,2,4")]
    workers: Vec<usize>,

    /// The seeds, of the world and of the order of the faults
    #[arg(long, value_delimiter = ',', default_value = "1,2,3,4")]
    seeds: Vec<u64>,

    /// Keep the traces in this folder, and use those that it has already
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,

    /// Print the whole explanation of each miss
    #[arg(long)]
    verbose: bool,
}

#[derive(Default)]
struct Score {
    planted: usize,
    right: usize,
    /// How often each job was named, where the kind was right.
    jobs: BTreeMap<String, usize>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;

    let mut scores = BTreeMap::<String, Score>::new();
    for &workers in &options.workers {
        for (&seed, guard) in (options.seeds.iter()).flat_map(|seed| [(seed, true), (seed, false)])
        {
            let config = configure(workers, seed, guard);
            let guard = if guard { "guard" } else { "no-guard" };
            let path = folder.join(format!("workers-{workers}-seed-{seed}-{guard}.fwtrace"));
            if !path.exists() {
                record(config.clone(), &path)?;
            }
            score(&path, &config.faults, options.verbose, &mut scores)?;
        }
    }
    for (kind, score) in &scores {
        let jobs = score
            .jobs
            .iter()
            .map(|(job, times)| format!("{job} {times}"));
        let jobs = jobs.collect::<Vec<_>>().join(", ");
        println!(
            "{kind:<27} {:>3} of {:>3}   {jobs}",
            score.right, score.planted
        );
    }
    let right: usize = scores.values().map(|score| score.right).sum();
    let planted: usize = scores.values().map(|score| score.planted).sum();
    let percent = 100.0 * right as f64 / planted as f64;
    println!("{:<27} {right:>3} of {planted:>3}   {percent:.1}%", "all");
    Ok(())
}

fn configure(workers: usize, seed: u64, guard: bool) -> Config {
    let mut kinds = FaultKind::all().to_vec();
    kinds.retain(|kind| kind.obstacle(workers, guard).is_none());
    fastrand::Rng::with_seed(seed ^ (workers as u64) << 32).shuffle(&mut kinds);
    let frames = (FIRST_FAULT..).step_by(FRAMES_PER_FAULT as usize);
    let faults = kinds.into_iter().zip(frames);

    let mut config = Config::default();
    (config.workers, config.seed, config.guard) = (Some(workers), seed, guard);
    config.render_thread = seed.is_multiple_of(2);
    config.faults = faults.map(|(kind, frame)| Fault { kind, frame }).collect();
    config
}

fn record(config: Config, path: &Path) -> anyhow::Result<()> {
    let frames = FIRST_FAULT + FRAMES_PER_FAULT * config.faults.len() as u64;
    let (mut engine, mut pacer) = (Engine::start(config)?, Pacer::new(PERIOD));
    for _ in 0..frames {
        pacer.wait();
        engine.step()?;
    }
    engine.finish()?;
    Ok(engine.jobs().recorder().save(path)?)
}

fn score(
    path: &Path,
    faults: &[Fault],
    verbose: bool,
    scores: &mut BTreeMap<String, Score>,
) -> anyhow::Result<()> {
    let trace = Trace::open(path)?;
    for fault in faults {
        let frame = trace.frame_numbered(fault.frame);
        let explanation = trace.explain(frame.context("a frame is missing")?);
        let (planted, first) = (fault.kind.to_string(), explanation.causes.first());
        let score = scores.entry(planted.clone()).or_default();
        score.planted += 1;
        if let Some(cause) = first.filter(|cause| cause.kind.key() == planted) {
            score.right += 1;
            let job = cause.job.as_deref().unwrap_or("(none)");
            *score.jobs.entry(job.to_owned()).or_default() += 1;
            continue;
        }
        let found = first.map_or("no cause", |cause| cause.kind.key());
        let run = path.file_stem().unwrap_or_default().display();
        println!("miss: {fault} in {run} was given {found}");
        if verbose {
            println!("{explanation}");
        }
    }
    Ok(())
}
