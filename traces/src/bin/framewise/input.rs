//! Traces and arguments that several subcommands take.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use framewise_trace::analysis::{Selection, Trace, TraceFile};
use framewise_trace::format::{ReadError, TOO_MANY_NAMES};

use crate::output::{Failure, say};
use crate::progress;

/// An error lists at most this many of a trace's phases.
const MOST_PHASES: usize = 30;

/// The frames that a subcommand works on.
#[derive(clap::Args)]
pub struct Frames {
    /// Only this frame, or a range with both its ends: 120, 118..122, 118.. or ..122
    #[arg(long, value_name = "RANGE", value_parser = frame_range)]
    frames: Option<RangeInclusive<u64>>,
}

impl Frames {
    pub fn selection(&self) -> Selection {
        (self.frames.clone()).map_or_else(Selection::default, Selection::frames)
    }
}

pub fn frame_range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let halves = ["..=", "..", "-"]
        .into_iter()
        .find_map(|between| text.split_once(between));
    let (first, last) = halves.unwrap_or((text, text));
    let number = |half: &str, open| match half.trim() {
        "" if text.contains("..") => Some(open),
        digits => digits.parse().ok(),
    };
    match (number(first, 0), number(last, u64::MAX)) {
        (Some(first), Some(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a frame's number, or a rising range such as 118..122".to_owned()),
    }
}

pub fn open(path: &Path) -> Result<TraceFile, Failure> {
    let file = TraceFile::open_with_progress(path, progress::of(path));
    file.map_err(|error| Failure::about(path, error))
}

/// Reads as much of the selected frames as `part` does, such as [`TraceFile::survey`].
pub fn read(
    path: &Path,
    selection: &Selection,
    part: fn(&TraceFile, &Selection) -> Result<Trace, ReadError>,
) -> Result<Trace, Failure> {
    let file = open(path)?;
    let trace = part(&file, selection).map_err(|error| Failure::about(path, error))?;
    if trace.frames().is_empty() && *selection != Selection::default() {
        return Err(no_frame(path, &file, selection));
    }
    warn_of_flaws(path, &trace);
    Ok(trace)
}

pub fn warn_of_flaws(path: &Path, trace: &Trace) {
    if !trace.damage().is_none() {
        say(
            "warning",
            &format!("{}: {}", path.display(), trace.damage()),
        );
    }
    if let Some(crash) = trace.crash() {
        say(
            "note",
            &format!("{}: it ends with {}", path.display(), crash.cause),
        );
    }
    if trace.ran_out_of_names() {
        let problem = format!(
            "{}: the engine used too many names, so some show as \"{TOO_MANY_NAMES}\". \
             Give things of one kind one name, and tell them apart with a tag",
            path.display()
        );
        say("warning", &problem);
    }
}

/// Says which frames there are, where none is selected.
pub fn no_frame(path: &Path, file: &TraceFile, selection: &Selection) -> Failure {
    let trace = match file.frames(&Selection::default()) {
        Ok(trace) => trace,
        Err(error) => return Failure::about(path, error),
    };
    warn_of_flaws(path, &trace);
    let numbers = trace.frames().iter().map(|frame| frame.number);
    let Some((first, last)) = numbers.clone().min().zip(numbers.max()) else {
        let problem = "the trace has no frames: call begin_frame at the start of each";
        return Failure::about(path, problem);
    };
    let mut wanted = String::from(if selection.late {
        "late frame"
    } else {
        "frame"
    });
    match &selection.frames {
        Some(one) if one.start() == one.end() => wanted += &format!(" {}", one.start()),
        Some(_) => wanted += " in that range",
        None => {}
    }
    let mut known = format!("its frames run from {first} to {last}");
    if let Some(phase) = &selection.phase {
        let phases = trace.frames().iter().filter_map(|frame| frame.phase);
        let phases: BTreeSet<_> = phases.map(|phase| trace.name(phase)).collect();
        let phases = Vec::from_iter(phases.into_iter().take(MOST_PHASES));
        wanted += &format!(" in the phase \"{phase}\"");
        known += &match phases[..] {
            [] => ", and have no phase".to_owned(),
            _ => format!(", in the phases \"{}\"", phases.join("\", \"")),
        };
    }
    Failure::about(path, format!("the trace has no {wanted}: {known}"))
}

/// "5%" or "5", as 0.05.
pub fn percentage(text: &str) -> Result<f64, String> {
    match text.trim().trim_end_matches('%').trim().parse::<f64>() {
        // It might mean a fraction, and would then be a hundred times too small.
        Ok(percent) if percent > 0.0 && percent < 1.0 && !text.contains('%') => Err(format!(
            "write {percent}% or {}%, whichever you mean",
            (1e6 * percent).round() / 1e4
        )),
        Ok(percent @ 0.0..=1e6) => Ok(percent / 100.0),
        _ => Err("expected a percentage, such as 5%".to_owned()),
    }
}
