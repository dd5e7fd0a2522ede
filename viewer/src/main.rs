//! The `framewise-viewer` command.
#![forbid(unsafe_code)]

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use framewise_viewer::Viewer;

/// Shows which frames of a Framewise trace were late, and why.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The .fwtrace file to open, or a folder of them
    trace: Option<PathBuf>,
    /// Open on this frame instead of the worst one
    #[arg(long, value_name = "N", requires = "trace")]
    frame: Option<u64>,
    /// Show the end of a stream, across its rotated files, and go on as it grows
    #[arg(long, requires = "trace", conflicts_with = "frame")]
    follow: bool,
    /// Compare the trace with this earlier one
    #[arg(long, value_name = "TRACE", requires = "trace")]
    base: Option<PathBuf>,
    /// The recorded build's unstripped binary, debug file or PDB, or a folder of those, for the
    /// lines in its stacks [default: the files that the game was loaded from]
    #[arg(long, value_name = "PATH")]
    symbols: Vec<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let mut viewer = Viewer::new();
    for path in arguments.symbols {
        viewer.use_symbols(path);
    }
    match arguments.trace {
        Some(trace) if arguments.follow => viewer.follow(trace),
        Some(trace) => viewer.open(trace),
        None => {}
    }
    if let Some(number) = arguments.frame {
        viewer.go_to_frame(number);
    }
    if let Some(base) = arguments.base {
        viewer.compare_with(base);
    }
    match viewer.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("framewise-viewer: {error}");
            eprintln!("`framewise explain TRACE` needs no display.");
            ExitCode::from(2)
        }
    }
}
