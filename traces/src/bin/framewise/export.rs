//! `framewise export`.

use std::path::PathBuf;

use clap::ValueEnum;
use framewise_trace::analysis::{TraceFile, export};

use crate::input;
use crate::output::{Failure, Outcome, to_stdout};

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// What each row of the CSV is [default: items]
    #[arg(long, ignore_case = true)]
    rows: Option<Rows>,
    #[command(flatten)]
    frames: input::Frames,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Chrome trace JSON, which ui.perfetto.dev opens
    Chrome,
    /// Comma-separated values in UTF-8
    Csv,
}

#[derive(Clone, Copy, ValueEnum)]
enum Rows {
    Items,
    Frames,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    if let (Format::Chrome, Some(_)) = (args.format, args.rows) {
        return Err(Failure("--rows goes only with --format csv".to_owned()));
    }
    let part = match args.rows {
        Some(Rows::Frames) => TraceFile::survey,
        _ => TraceFile::details,
    };
    let trace = input::read(&args.trace, &args.frames.selection(), part)?;
    to_stdout(|out| match (args.format, args.rows) {
        (Format::Chrome, _) => export::chrome(&trace, out),
        (Format::Csv, Some(Rows::Frames)) => export::frames_csv(&trace, out),
        (Format::Csv, _) => export::items_csv(&trace, out),
    })?;
    Ok(Outcome::Fine)
}
