//! Times what each command computes on long traces, and measures the memory that it takes.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use framewise_benches::{large_trace, peak_megabytes};
use framewise_trace::analysis::budgets::{self, Budgets};
use framewise_trace::analysis::diff::{self, Diff, Run};
use framewise_trace::analysis::{FolderSummary, Metric, Selection, TraceFile};

/// An hour of frames stands for this many hitch files.
const FRAMES_PER_HITCH_FILE: u32 = 216;
const SPARSE_NAMES: usize = 5_000;

/// Does each task on long traces, each time in a fresh process.
#[derive(Parser)]
struct Options {
    /// The lengths of the traces to make, in frames of 300 items. An hour has 216,000
    #[arg(long, value_delimiter = ',', default_value = "21600,216000")]
    frames: Vec<u32>,

    /// Measure this trace, or this folder of them, instead
    #[arg(long)]
    trace: Option<PathBuf>,

    /// The frame to explain and to find the log lines of
    #[arg(long, default_value_t = 12_499)]
    frame: u64,

    /// Make the traces in this folder, and keep them
    #[arg(long, value_name = "FOLDER")]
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
        (Some(path), None) if path.is_dir() => return start(path, &[Task::Summary], 0),
        (Some(path), None) => return start(path, Task::value_variants(), options.frame),
        _ => {}
    }
    let scratch = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(scratch.path());
    for frames in options.frames {
        let hitches = folder.join(format!("hitches-{frames}"));
        std::fs::create_dir_all(&hitches)?;

        let play = folder.join(format!("play-{frames}.fwtrace"));
        large_trace::write_play(&play, frames)?;
        println!("{frames} frames, {} MB", play.metadata()?.len() / 1_000_000);
        start(&play, Task::value_variants(), options.frame)?;

        let sparse = folder.join(format!("sparse-{frames}.fwtrace"));
        large_trace::write_sparse(&sparse, frames, SPARSE_NAMES)?;
        println!("{frames} frames of one item, with {SPARSE_NAMES} names");
        start(&sparse, &[Task::Summary], 0)?;

        let files = frames / FRAMES_PER_HITCH_FILE;
        large_trace::write_hitches(&hitches, files.into())?;
        println!("{files} hitch files");
        start(&hitches, &[Task::Summary], 0)?;
    }
    Ok(())
}

fn start(path: &Path, tasks: &[Task], frame: u64) -> anyhow::Result<()> {
    for task in tasks.iter().filter_map(Task::to_possible_value) {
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
    let found = match path.is_dir() {
        true => {
            let summary = FolderSummary::read(path, &Selection::default(), |_, _| ())?;
            format!("{} files, {} late", summary.files, summary.late_frames())
        }
        false => perform(path, task, frame)?,
    };
    let (task, time, peak) = (format!("{task:?}"), start.elapsed(), peak_megabytes());
    println!("  {task:<8} {time:>9.2?} {peak:>8}   {found}");
    Ok(())
}

/// Returns a few words on what it found.
fn perform(path: &Path, task: Task, frame: u64) -> anyhow::Result<String> {
    let (all, one) = (Selection::default(), Selection::frames(frame..=frame));
    let file = TraceFile::open(path)?;
    Ok(match task {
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
    })
}
