//! The `framewise` command. Each subcommand renders what the analysis library computes.
#![forbid(unsafe_code)]

mod check;
mod diff;
mod ending;
mod explain;
mod export;
mod folder;
mod frames;
mod import;
mod input;
mod logs;
mod output;
mod progress;
mod summary;
mod trim;
mod whatif;

use std::process::ExitCode;

use clap::Parser;

use output::{Failure, Outcome};

/// Reads Framewise traces: which frames were late, why, and whether a build got slower.
#[derive(Parser)]
#[command(
    name = "framewise",
    version,
    after_help = "Exit status: 0 fine, 1 a budget broken or a regression found, 2 unusable input or arguments."
)]
enum Command {
    /// Shows frame times, jobs and threads, and groups the late frames by cause, also of a whole folder
    Summary(summary::Args),
    /// Lists the frames
    Frames(frames::Args),
    /// Says why a frame was late, and what to do about it
    Explain(explain::Args),
    /// Replays the frames with other workers or faster jobs, and predicts their times
    Whatif(whatif::Args),
    /// Prints the log lines, with their frames
    Logs(logs::Args),
    /// Holds a trace against a budget file, or writes a first one
    Check(check::Args),
    /// Compares the runs of two builds
    Diff(diff::Args),
    /// Converts a trace for Perfetto or a spreadsheet, on standard output
    Export(export::Args),
    /// Makes a trace of another engine's file in Chrome's format
    Import(import::Args),
    /// Writes a range of frames, or the late ones with their neighbours, as a trace of its own
    Trim(trim::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Summary(args) => summary::run(args),
        Command::Frames(args) => frames::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Whatif(args) => whatif::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Check(args) => check::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Export(args) => export::run(args),
        Command::Import(args) => import::run(args),
        Command::Trim(args) => trim::run(args),
    };
    ExitCode::from(match result {
        Ok(Outcome::Fine) => 0,
        Ok(Outcome::Worse) => 1,
        Err(Failure(message)) => {
            output::say("error", &message);
            2
        }
    })
}
