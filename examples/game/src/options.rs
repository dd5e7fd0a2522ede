//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum, value_parser};

use crate::faults::{self, Planted};

/// A small headless game. It prints how many vsyncs it missed, by its display's own count.
#[derive(Parser)]
#[command(after_help = faults::help())]
pub struct Options {
    /// How many frames to play.
    #[arg(long, default_value_t = 600)]
    pub frames: u64,
    /// The display's refresh rate. Any but 60 also sets the frame budget.
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u32).range(1..=10_000))]
    pub hz: u32,
    /// Worker threads [default: the scheduler's].
    #[arg(long)]
    pub workers: Option<usize>,
    /// Where the present stands.
    #[arg(long, value_enum, default_value_t = Present::Inside)]
    pub present: Present,
    /// What the recorder is told of the present.
    #[arg(long, value_enum, default_value_t = Mark::External)]
    pub mark: Mark,
    /// Streams the run to this trace.
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Begins a new file of that stream each time it has this many bytes.
    #[arg(long, value_name = "BYTES", requires = "record")]
    pub rotate_at: Option<u64>,
    /// Has the flight recorder save hitches in this folder.
    #[arg(long, value_name = "FOLDER")]
    pub hitches: Option<PathBuf>,
    /// Plants a fault, in these frames and for this long, or else as listed below. May be repeated.
    #[arg(long = "fault", value_name = "NAME[@FRAME,..][=MS]")]
    pub faults: Vec<Planted>,
    /// Decides the map, the crowd and the player's moves.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Prints the results as JSON.
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Present {
    /// Last in the frame.
    Inside,
    /// After the frame is dropped.
    After,
    /// Nowhere: frames run as fast as they can.
    Never,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Mark {
    /// It is an `external_wait`.
    External,
    /// It is a `pacing_wait`.
    Pacing,
    /// Nothing.
    None,
}

impl Options {
    pub fn refresh_period(&self) -> Duration {
        Duration::from_secs(1) / self.hz
    }
}
