//! The tour: a short run with two mistakes in it, and what the trace says of them.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;

use framewise_demo::{Fault, FaultKind};
use framewise_trace::analysis::Trace;

use crate::{Arguments, headless};

const FRAMES: u64 = 300;
const TRACE: &str = "tour.fwtrace";
const MISTAKES: [FaultKind; 2] = [
    FaultKind::UndeclaredBlocking,
    FaultKind::BackgroundDependency,
];
const LISTED: usize = 5;

pub fn run(mut arguments: Arguments) -> anyhow::Result<()> {
    let frames = arguments.frames.unwrap_or(FRAMES);
    let out = arguments.out.get_or_insert(TRACE.into()).clone();
    let faults = &mut arguments.config.faults;
    if faults.is_empty() {
        let spread_out = MISTAKES.into_iter().zip(1..).map(|(kind, third)| Fault {
            kind,
            frame: frames / 3 * third,
        });
        faults.extend(spread_out);
        faults.dedup_by_key(|fault| fault.frame);
    }
    let planted: Vec<_> = faults.iter().map(Fault::to_string).collect();
    writeln!(
        io::stdout(),
        "Running {frames} frames with these mistakes: {}.",
        planted.join(", ")
    )?;
    writeln!(io::stdout(), "The analysis is not told of them.\n")?;

    headless::run(&arguments, frames)?;
    print_worst(&Trace::open(&out)?, planted.len())?;
    if !arguments.headless {
        open_viewer(&out);
    }
    Ok(())
}

/// Lists the longest frames, and explains the first `explained` of them.
fn print_worst(trace: &Trace, explained: usize) -> io::Result<()> {
    let mut frames: Vec<_> = trace
        .frames()
        .iter()
        .filter(|frame| frame.is_whole())
        .collect();
    frames.sort_by_key(|frame| Reverse(frame.duration()));
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "\nThe worst frames:")?;
    for frame in frames.iter().take(LISTED) {
        let milliseconds = frame.duration() as f64 / 1e6;
        let late = if frame.late { "  late" } else { "" };
        writeln!(
            stdout,
            "  frame {:<5}{milliseconds:>7.1} ms{late}",
            frame.number
        )?;
    }
    for frame in frames.iter().take(explained) {
        writeln!(stdout, "\n{}", trace.explain(frame).to_string().trim_end())?;
    }
    Ok(())
}

#[cfg(feature = "window")]
fn open_viewer(trace: &Path) {
    eprintln!("\nOpening {} in the viewer.", trace.display());
    let mut viewer = framewise_viewer::Viewer::new();
    viewer.open(trace);
    if let Err(error) = viewer.run() {
        eprintln!("The viewer did not open: {error}.");
        suggest_viewer(trace);
    }
}

#[cfg(not(feature = "window"))]
use suggest_viewer as open_viewer;

fn suggest_viewer(trace: &Path) {
    eprintln!(
        "To see the trace on a desktop: cargo run --release -p framewise-viewer -- {}",
        trace.display()
    );
}
