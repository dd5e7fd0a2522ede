//! `framewise frames`.

use std::cmp::Reverse;
use std::path::PathBuf;

use framewise_trace::analysis::report::Column::{Number, Text};
use framewise_trace::analysis::report::Report;
use framewise_trace::analysis::{FrameInfo, TraceFile};
use serde_json::json;

use crate::input;
use crate::output::{Failure, Form, Outcome, time};

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// Only the N worst frames: the latest of the late ones first, then the longest
    #[arg(long, value_name = "N")]
    worst: Option<usize>,
    /// Only the frames that overran their budget or missed a vsync
    #[arg(long)]
    late: bool,
    #[command(flatten)]
    frames: input::Frames,
    #[command(flatten)]
    form: Form,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let trace = input::read(&args.trace, &args.frames.selection(), TraceFile::frames)?;
    let mut frames: Vec<_> = trace
        .frames()
        .iter()
        .filter(|frame| frame.late || !args.late)
        .collect();
    if let Some(count) = args.worst {
        frames.sort_by_key(|frame| Reverse(frame.severity()));
        frames.truncate(count);
    }
    let phase = |frame: &FrameInfo| frame.phase.map(|phase| trace.name(phase));
    let as_json = |frame: &&FrameInfo| {
        json!({
            "frame": frame.number,
            "start_ns": frame.start,
            "duration_ns": frame.duration(),
            "interval_ns": frame.interval,
            "overrun_ns": frame.overrun,
            "budget_ns": frame.budget,
            "phase": phase(frame),
            "late": frame.late,
            "cut": frame.cut,
            "open": frame.open,
        })
    };
    let as_row = |frame: &&FrameInfo| {
        let held_up = format!("{} until the next", time(frame.felt()));
        let notes = [
            (frame.late, "late"),
            (
                frame.felt() > frame.duration() + frame.period / 20,
                &held_up,
            ),
            (frame.cut, "cut"),
            (frame.open, "open"),
        ];
        let notes: Vec<_> = notes
            .into_iter()
            .filter_map(|(holds, note)| holds.then_some(note))
            .collect();
        [
            frame.number.to_string(),
            format!("{:.3} s", frame.start as f64 / 1e9),
            time(frame.duration()),
            time(frame.budget),
            phase(frame).unwrap_or_default().to_owned(),
            notes.join(", "),
        ]
    };
    let report = || {
        let mut report = Report::default();
        let columns = [
            Number("frame"),
            Number("start"),
            Number("time"),
            Number("budget"),
            Text("phase"),
            Text("notes"),
        ];
        report.table(columns, frames.iter().map(as_row));
        let none = if args.late {
            "No late frames."
        } else {
            "No frames."
        };
        report.lines(frames.is_empty().then(|| none.to_owned()));
        report
    };
    args.form
        .print(|| frames.iter().map(as_json).collect(), report)?;
    Ok(Outcome::Fine)
}
