//! Traces and arguments that several subcommands take.

use std::path::Path;

use framewise_trace::analysis::{FrameInfo, Trace};
use framewise_trace::format::TOO_MANY_NAMES;

use crate::output::{Failure, say};

/// Reads a trace, and warns if the file is not whole.
pub fn open(path: &Path) -> Result<Trace, Failure> {
    let trace = Trace::open(path).map_err(|error| Failure::about(path, error))?;
    if !trace.damage().is_none() {
        say(
            "warning",
            &format!("{}: {}", path.display(), trace.damage()),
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
    Ok(trace)
}

/// The frame that the engine gave this number.
pub fn frame(trace: &Trace, number: u64) -> Result<&FrameInfo, Failure> {
    trace
        .frame_numbered(number)
        .ok_or_else(|| no_frame(trace, &format!("frame {number}")))
}

/// Says which frames there are, where `wanted` is not one.
pub fn no_frame(trace: &Trace, wanted: &str) -> Failure {
    let numbers = trace.frames().iter().map(|frame| frame.number);
    Failure(match numbers.clone().min().zip(numbers.max()) {
        Some((first, last)) => {
            format!("the trace has no {wanted}: its frames run from {first} to {last}")
        }
        None => "the trace has no frames: call begin_frame at the start of each".to_owned(),
    })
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
