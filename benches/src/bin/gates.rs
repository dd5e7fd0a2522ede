//! Measures how often `diff` and written budgets raise a false alarm, and how often they catch
//! regressions that players feel, on real runs of `examples/game`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use clap::Parser;
use framewise_trace::analysis::Trace;
use framewise_trace::analysis::budgets::{Budgets, Draft};
use framewise_trace::analysis::diff::{self, Change, Diff, Run};

/// Each trial records six builds in turn: a base, the same again, and four with a regression.
#[derive(Parser)]
struct Options {
    /// The game, already built
    #[arg(long, default_value = "examples/game/target/debug/framewise-game")]
    game: PathBuf,

    /// How many trials to make. None shares a run with another
    #[arg(long, default_value_t = 20)]
    trials: usize,

    /// Runs of each build in a trial
    #[arg(long, default_value_t = 5)]
    runs: usize,

    /// Frames in a run. The first ten are warm-up
    #[arg(long, default_value_t = 240)]
    frames: u64,

    /// The display's refresh rate
    #[arg(long, default_value_t = 240)]
    hz: u32,

    /// Keep the traces in this folder, and use those that it has already
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,

    /// Judge nothing, so that the traces can be judged later or elsewhere
    #[arg(long, requires = "keep")]
    only_record: bool,
}

/// A build's name, the game's fault for it, and how the regression that names it begins.
const BUILDS: [(&str, Option<&str>, &str); 6] = [
    ("base", None, ""),
    ("same", None, ""),
    ("hitches", Some("rare-hitches=151"), "hitches[cull]"),
    ("frame-thread", Some("slow-frame-thread"), "outside_jobs"),
    ("renamed", Some("renamed-job"), "job_time[pose]"),
    ("blocking", Some("slow-blocking"), "blocking_time["),
];
const WARMUP_FRAMES: u32 = 10;
const HEADROOM: f64 = 0.5;

/// For each gate and build: how often the gate failed it, and how often it was tried.
type Score = BTreeMap<(String, usize), (usize, usize)>;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    std::fs::create_dir_all(folder)?;
    let trials = (0..options.trials).map(|trial| record(&options, folder, trial));
    let trials: Vec<_> = trials.collect::<anyhow::Result<_>>()?;
    if options.only_record {
        return Ok(());
    }

    let mut score = Score::new();
    for (trial, paths) in trials.iter().enumerate() {
        let open = |paths: &Vec<PathBuf>| paths.iter().map(Trace::open).collect();
        let builds: Vec<Vec<_>> = paths.iter().map(open).collect::<Result<_, _>>()?;
        let all = Vec::from_iter(builds.iter().map(Vec::as_slice));
        judge(trial, &all, &mut score)?;
        for run in (0..options.runs).filter(|_| options.runs > 1) {
            let one = Vec::from_iter(builds.iter().map(|runs| &runs[run..=run]));
            judge(trial, &one, &mut score)?;
        }
    }
    for ((gate, build), (failed, tried)) in score {
        println!(
            "{gate:<24} {:<13} failed {failed} of {tried}",
            BUILDS[build].0
        );
    }
    Ok(())
}

/// The traces of each of the [`BUILDS`]. The trials put the present in and after the frame by turns.
fn record(options: &Options, folder: &Path, trial: usize) -> anyhow::Result<Vec<Vec<PathBuf>>> {
    let mut paths = vec![Vec::new(); BUILDS.len()];
    for run in 0..options.runs {
        for ((build, fault, _), paths) in BUILDS.into_iter().zip(&mut paths) {
            let path = paths.push_mut(folder.join(format!("{trial}-{build}-{run}.fwtrace")));
            if path.exists() {
                continue;
            }
            // An interrupted run must not pass for a whole one next time.
            let unfinished = path.with_extension("part");
            let status = Command::new(&options.game)
                .arg(format!("--frames={}", options.frames))
                .arg(format!("--hz={}", options.hz))
                .arg(format!("--present={}", ["inside", "after"][trial % 2]))
                .args(fault.map(|fault| format!("--fault={fault}")))
                .arg("--record")
                .arg(&unfinished)
                .stdout(Stdio::null())
                .status()
                .with_context(|| format!("cannot start {}", options.game.display()))?;
            ensure!(status.success(), "a run of the game failed");
            std::fs::rename(unfinished, path)?;
        }
    }
    Ok(paths)
}

/// Holds each build against the first. `diff` catches a regression only if it names it.
fn judge(trial: usize, builds: &[&[Trace]], score: &mut Score) -> anyhow::Result<()> {
    let mut settings = diff::Options::default();
    settings.warmup_frames = WARMUP_FRAMES;
    let runs = |traces: &[Trace]| -> Result<Vec<_>, _> {
        let run = |trace| Run::of(trace, &settings);
        traces.iter().map(run).collect()
    };
    let base = runs(builds[0])?;
    let mut draft = Draft::new(WARMUP_FRAMES, HEADROOM);
    builds[0].iter().try_for_each(|trace| draft.add(trace))?;
    let budgets: Budgets = draft.text()?.parse()?;

    for (build, traces) in builds.iter().enumerate().skip(1) {
        let (name, fault, expected) = BUILDS[build];
        let diff = Diff::between(&base, &runs(traces)?, &settings);
        let names = |change: &Change| change.measure.to_string();
        let mut by_diff: Vec<_> = diff.regressions().map(names).collect();
        by_diff.retain(|measure| measure.starts_with(expected));

        let mut by_budgets = Vec::new();
        for trace in *traces {
            match budgets.check(trace) {
                Ok(check) => by_budgets.extend(check.violations().map(|broken| {
                    let subject = broken.subject.as_deref().unwrap_or_default();
                    format!("{} {subject} {}", broken.metric, broken.bound.key())
                })),
                Err(refusal) => by_budgets.push(refusal.to_string()),
            }
        }
        for (gate, findings) in [("diff", by_diff), ("budgets", by_budgets)] {
            let gate = format!("{gate}, {} a side", traces.len());
            if fault.is_none() && !findings.is_empty() {
                println!(
                    "trial {trial}, {gate}: false alarm: {}",
                    findings.join("; ")
                );
            } else if fault.is_some() && findings.is_empty() {
                println!("trial {trial}, {gate}: missed {name}");
            }
            let (failed, tried) = score.entry((gate, build)).or_default();
            *failed += usize::from(!findings.is_empty());
            *tried += 1;
        }
    }
    Ok(())
}
