//! Times reading and summarising large traces, and measures the memory that it takes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::ensure;
use clap::Parser;
use framewise_benches::{large_trace, peak_memory};
use framewise_trace::analysis::{Graphs, Trace};

/// Reads and summarises large traces, each in a fresh process.
#[derive(Parser)]
struct Options {
    /// The sizes of the traces to make, in millions of items
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    millions: Vec<u64>,

    /// How often to read each
    #[arg(long, default_value_t = 3)]
    runs: usize,

    /// Measure this trace, once and in this process
    #[arg(long)]
    trace: Option<PathBuf>,

    /// Keep the last trace that is made, under this name
    #[arg(long)]
    keep: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(path) = options.trace {
        return measure(&path);
    }
    let folder = tempfile::tempdir()?;
    let path = options.keep.unwrap_or(folder.path().join("large.fwtrace"));
    for millions in options.millions {
        large_trace::write(&path, millions.saturating_mul(1_000_000))?;
        for _ in 0..options.runs {
            let mut child = Command::new(std::env::current_exe()?);
            let status = child.arg("--trace").arg(&path).status()?;
            ensure!(status.success(), "the measurement failed");
        }
    }
    Ok(())
}

fn measure(path: &Path) -> anyhow::Result<()> {
    let peak = || {
        peak_memory().map_or("unknown".into(), |bytes| {
            format!("{} MB", bytes / 1_000_000)
        })
    };
    let start = Instant::now();
    let trace = Trace::open(path)?;
    let read = start.elapsed();
    let summary = trace.summary();
    // The command prints these too.
    std::hint::black_box((trace.metrics(), trace.jobs()));
    let summarised = start.elapsed();
    print!(
        "{} items, {} MB on disk: read in {read:.2?}, summarised by {summarised:.2?} ({} of {} late \
         frames explained), peak {}",
        summary.items,
        path.metadata()?.len() / 1_000_000,
        summary.late_frames - summary.unexplained.len(),
        summary.late_frames,
        peak(),
    );
    std::hint::black_box(Graphs::new(&trace));
    println!(
        "; the viewer's graphs {:.2?} more, peak {}",
        start.elapsed() - summarised,
        peak()
    );
    Ok(())
}
