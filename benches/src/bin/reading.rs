//! Times what each command computes on long traces, and measures the memory that it takes.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use framewise_benches::{large_trace, peak_memory};
use framewise_trace::analysis::budgets::{self, Budgets};
use framewise_trace::analysis::diff::{self, Diff, Run};
use framewise_trace::analysis::{Metric, Selection, TraceFile};

/// Does each task on long traces, each time in a fresh process.
#[derive(Parser)]
struct Options {
    /// The lengths of the traces to make, in frames of 300 items. An hour has 216,000
    #[arg(long, value_delimiter = ',', default_value = "21600,216000")]
    frames: Vec<u32>,

    /// Measure this trace instead
    #[arg(long)]
    trace: Option<PathBuf>,

    /// The frame to explain and to find the log lines of
    #[arg(long, default_value_t = 12_499)]
    frame: u64,

    /// Keep the last trace that is made, under this name
    #[arg(long)]
    keep: Option<PathBuf>,

    /// Do only this, in this process
    #[arg(long, requires = "trace")]
    task: Option<Task>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Task {
    Explain,
    Logs,
    Frames,
    Summary,
    Check,
    /// Of the trace against itself, so it is read twice.
    Diff,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    match (&options.trace, options.task) {
        (Some(path), Some(task)) => return measure(path, task, options.frame),
        (Some(path), None) => return measure_all(path, options.frame),
        _ => {}
    }
    let folder = tempfile::tempdir()?;
    let path = options.keep.unwrap_or(folder.path().join("long.fwtrace"));
    for frames in options.frames {
        large_trace::write_play(&path, frames)?;
        print!("{frames} frames, ");
        measure_all(&path, options.frame)?;
    }
    Ok(())
}

fn measure_all(path: &Path, frame: u64) -> anyhow::Result<()> {
    println!("{} MB on disk", path.metadata()?.len() / 1_000_000);
    for task in Task::value_variants()
        .iter()
        .filter_map(Task::to_possible_value)
    {
        let status = Command::new(std::env::current_exe()?)
            .args(["--task", task.get_name(), &format!("--frame={frame}")])
            .arg("--trace")
            .arg(path)
            .status()?;
        ensure!(status.success(), "the measurement failed");
    }
    Ok(())
}

fn measure(path: &Path, task: Task, frame: u64) -> anyhow::Result<()> {
    let start = Instant::now();
    let (all, one) = (Selection::default(), Selection::frames(frame..=frame));
    let file = TraceFile::open(path)?;
    let found = match task {
        Task::Explain => {
            let (window, frame) = file.around(&one)?.context("there is no such frame")?;
            format!("{} causes", window.explain(&frame).causes.len())
        }
        Task::Logs => format!("{} lines", file.logs(&one)?.logs().len()),
        Task::Frames => format!("{} frames", file.frames(&all)?.frames().len()),
        Task::Summary => {
            let trace = file.survey(&all)?;
            black_box(Vec::from_iter(
                trace.metrics().all().iter().map(Metric::stats),
            ));
            let summary = trace.summary();
            format!("{} items, {} late", summary.items, summary.late_frames)
        }
        Task::Check => {
            let trace = file.survey(&all)?;
            let budgets: Budgets = budgets::draft(&trace, 0, 0.5)?.parse()?;
            format!("{} limits", budgets.check(&trace)?.judgements.len())
        }
        Task::Diff => {
            let options = diff::Options::default();
            let run = || anyhow::Ok([Run::of(&file.survey(&all)?, &options)?]);
            let diff = Diff::between(&run()?, &run()?, &options);
            format!("{} measures", diff.changes.len())
        }
    };
    let peak = peak_memory().map_or("unknown".into(), |bytes| {
        format!("{} MB", bytes / 1_000_000)
    });
    let (task, time) = (format!("{task:?}"), start.elapsed());
    println!("  {task:<8} {time:>9.2?} {peak:>8}   {found}");
    Ok(())
}
