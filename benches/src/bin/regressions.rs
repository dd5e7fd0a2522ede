//! Measures how often `diff` raises a false alarm, and how often it finds a slower job, on real
//! runs of the demo.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::ensure;
use clap::Parser;
use framewise_demo::{Config, Engine, ExtraWork};
use framewise_trace::analysis::diff::{self, Diff, Run};
use framewise_trace::analysis::{MetricKind, Trace};

/// Each trial records three builds: a base, the same again, and one with a slower job.
#[derive(Parser)]
struct Options {
    /// How many trials to make. None shares a run with another
    #[arg(long, default_value_t = 20)]
    trials: usize,

    /// Runs of each build in a trial
    #[arg(long, default_value_t = 5)]
    runs: usize,

    /// Frames in a run, unpaced. The first ten are warm-up
    #[arg(long, default_value_t = 400)]
    frames: u64,

    /// Worker threads
    #[arg(long, default_value_t = 1)]
    workers: usize,

    /// How much more work the slower job does, in percent. The trials take the jobs in turn
    #[arg(long, default_value_t = 15)]
    percent: u16,

    /// Make all the runs of one build before the next, instead of alternating
    #[arg(long)]
    in_blocks: bool,

    /// Keep the traces in this folder, and use those that it has already
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,

    /// Make one run, in this process, with the demo's flags that follow `--`
    #[arg(long, hide = true)]
    record: Option<PathBuf>,

    #[arg(last = true, hide = true)]
    demo_flags: Vec<String>,
}

const BUILDS: [&str; 3] = ["base", "same", "slower"];
const WARMUP_FRAMES: u32 = 10;
/// More than a thread of the demo writes.
const EVENTS_PER_FRAME: usize = 500;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(path) = &options.record {
        return record(&options, path);
    }
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let mut settings = diff::Options::default();
    settings.warmup_frames = WARMUP_FRAMES;

    let (mut alarms, mut found, mut blamed_another) = (0, 0, 0);
    for (trial, &job) in (0..options.trials).zip(ExtraWork::JOBS.iter().cycle()) {
        let [base, same, slower] = trial_runs(&options, &settings, folder, trial, job)?;
        let same = Diff::between(&base, &same, &settings);
        let slower = Diff::between(&base, &slower, &settings);
        alarms += usize::from(same.regressions().next().is_some());
        let blamed = || {
            slower
                .regressions()
                .filter_map(|change| change.measure.job())
        };
        found += usize::from(blamed().any(|name| name == job));
        blamed_another += usize::from(blamed().any(|name| name != job));
        print_trial(trial, job, &same, &slower);
    }
    let (trials, percent) = (options.trials, options.percent);
    println!("false alarms:         {alarms} of {trials}");
    println!("{percent}% found by name:    {found} of {trials}");
    println!("another job blamed:   {blamed_another} of {trials}");
    Ok(())
}

/// The runs of each of the [`BUILDS`], every one in a process of its own.
fn trial_runs(
    options: &Options,
    settings: &diff::Options,
    folder: &Path,
    trial: usize,
    job: &str,
) -> anyhow::Result<[Vec<Run>; 3]> {
    let mut order: Vec<_> = (0..options.runs)
        .flat_map(|run| [0, 1, 2].map(|build| (build, run)))
        .collect();
    if options.in_blocks {
        order.sort_unstable();
    }
    let mut runs: [Vec<Run>; 3] = Default::default();
    for (build, run) in order {
        let path = folder.join(format!("{trial}-{}-{run}.fwtrace", BUILDS[build]));
        if !path.exists() {
            let percent = if BUILDS[build] == "slower" {
                options.percent
            } else {
                0
            };
            let status = Command::new(std::env::current_exe()?)
                .args([format!("--frames={}", options.frames), "--record".into()])
                .arg(&path)
                .args([
                    "--".into(),
                    format!("--workers={}", options.workers),
                    format!("--extra-work={job}={percent}"),
                ])
                .status()?;
            ensure!(status.success(), "a run of the demo failed");
        }
        runs[build].push(Run::of(&Trace::open(&path)?, settings)?);
    }
    Ok(runs)
}

fn record(options: &Options, path: &Path) -> anyhow::Result<()> {
    let flags = ["framewise-demo"]
        .into_iter()
        .chain(options.demo_flags.iter().map(String::as_str));
    let mut config = Config::try_parse_from(flags)?;
    config.ring_events = Some(options.frames as usize * EVENTS_PER_FRAME);
    let mut engine = Engine::start(config)?;
    (0..options.frames).try_for_each(|_| engine.step())?;
    engine.finish()?;
    engine.jobs().recorder().save(path)?;
    Ok(())
}

fn print_trial(trial: usize, job: &str, same: &Diff, slower: &Diff) {
    let is_planted = |change: &&diff::Change| {
        change.measure.kind == MetricKind::JobTime && change.measure.job() == Some(job)
    };
    print!("{trial:>3}  {job:<10}");
    for change in slower.changes.iter().filter(is_planted) {
        let [size, low, high] = [
            &change.change,
            change.interval.start(),
            change.interval.end(),
        ]
        .map(|n| 100.0 * n);
        print!(
            " {:>7} {size:+5.1}% ({low:+5.1}% to {high:+5.1}%) {:<10}",
            change.measure.statistic.key(),
            change.verdict.key()
        );
    }
    for alarm in same.regressions() {
        print!(
            "  false alarm: {} {:+.1}%",
            alarm.measure,
            100.0 * alarm.change
        );
    }
    println!();
}
