//! `framewise trim`.

use std::path::PathBuf;

use framewise_trace::analysis::report::counted;

use crate::input::{self, Frames};
use crate::output::{Failure, Outcome, create_whole, say};

/// Enough to tell the loop's rhythm, and an ordinary frame from a late one.
const AROUND_LATE_FRAMES: u32 = 30;

#[derive(clap::Args)]
pub struct Args {
    /// A .fwtrace file
    trace: PathBuf,
    /// The new file to write
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    frames: Frames,
    /// Only the late frames
    #[arg(long, required_unless_present = "frames")]
    late: bool,
    /// Also this many frames on each side of each [default: 30 with --late, or else 0]
    #[arg(long, value_name = "N", alias = "neighbors")]
    neighbours: Option<u32>,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let mut selection = args.frames.selection();
    selection.late = args.late;
    selection.neighbours = (args.neighbours).unwrap_or(u32::from(args.late) * AROUND_LATE_FRAMES);
    let file = input::open(&args.trace)?;
    let count = create_whole(&args.out, |out| match file.trim(&selection, out) {
        Err(error) => Err(Failure::about(&args.trace, error)),
        Ok(Ok(0)) => Err(input::no_frame(&args.trace, &file, &selection)),
        Ok(written) => Ok(written),
    })?;
    let damage = file.damage();
    if !damage.is_none() {
        say("warning", &format!("{}: {damage}", args.trace.display()));
    }
    let (frames, out) = (counted(count, "frame"), args.out.display());
    say("note", &format!("wrote {frames} to {out}"));
    Ok(Outcome::Fine)
}
