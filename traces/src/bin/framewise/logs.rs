//! `framewise logs`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use framewise_trace::analysis::report::Report;
use framewise_trace::analysis::{Selection, Trace, TraceFile};
use framewise_trace::format::{Detail, Level, Log};
use serde_json::{Value, json};

use crate::input;
use crate::output::{Failure, Form, Outcome, say};

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// Only this frame, or a range with both its ends: 120, 118..122, 118.. or ..122
    #[arg(long, value_name = "N", visible_alias = "frames", value_parser = input::frame_range)]
    frame: Option<RangeInclusive<u64>>,
    /// Only lines at least this serious: error, warn, info, debug or trace
    #[arg(long, value_parser = level, default_value = "trace")]
    level: Level,
    /// Only lines that hold this text, in upper or lower case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    grep: Option<String>,
    #[command(flatten)]
    form: Form,
}

fn level(text: &str) -> Result<Level, &'static str> {
    let levels = [
        Level::Error,
        Level::Warn,
        Level::Info,
        Level::Debug,
        Level::Trace,
    ];
    let word = text.to_lowercase().replace("warning", "warn");
    let level = levels.into_iter().find(|level| level.key() == word);
    level.ok_or("expected error, warn, info, debug or trace")
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let selection = (args.frame).map_or_else(Selection::default, Selection::frames);
    let trace = input::read(&args.trace, &selection, TraceFile::logs)?;
    let mut frames = trace.frames().iter();
    if frames.any(|frame| trace.lacks(frame, Detail::Logs)) {
        say(
            "warning",
            "some of these frames lost events, so lines may be missing",
        );
    }

    let text = args.grep.as_deref().map(str::to_lowercase);
    let is_wanted = |log: &&Log| {
        log.level <= args.level
            && text
                .as_ref()
                .is_none_or(|text| log.message.to_lowercase().contains(text))
    };
    let logs = || trace.logs().iter().filter(is_wanted);
    let report = || {
        let mut report = Report::default();
        report.lines(logs().map(|log| line(&trace, log)));
        report
    };
    args.form
        .print(|| logs().map(|log| as_json(&trace, log)).collect(), report)?;
    Ok(Outcome::Fine)
}

fn frame_number(trace: &Trace, log: &Log) -> Option<u64> {
    Some(trace.frame(log.frame?)?.number)
}

pub fn as_json(trace: &Trace, log: &Log) -> Value {
    json!({
        "frame": frame_number(trace, log),
        "time_ns": log.time,
        "level": log.level.key(),
        "thread": trace.lane(log.thread).map(|lane| lane.name()),
        "job": log.job.map(|(_, site)| trace.name(site)),
        "message": log.message,
    })
}

pub fn line(trace: &Trace, log: &Log) -> String {
    let frame = frame_number(trace, log).map_or("-".to_owned(), |number| number.to_string());
    let thread = trace.lane(log.thread).map_or("?", |lane| lane.name());
    let job = log
        .job
        .map(|(_, site)| format!(", {}", trace.name(site)))
        .unwrap_or_default();
    let (seconds, level) = (log.time as f64 / 1e9, log.level.key());
    format!(
        "frame {frame:<5} {seconds:.6} s  {level:<5}  [{thread}{job}] {}",
        log.message
    )
}
