//! The engine's settings, which are also the demo's flags.

use std::io;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::Duration;

use clap::builder::RangedU64ValueParser as Within;
use clap::{ArgAction, Parser};
use framewise::{BuildError, FlightRecorder, RecorderReport, Scheduler};

use crate::{ExtraWork, Fault};

/// How to run the engine. The default is the demo with no flags.
#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Config {
    /// Birds in the flock
    #[arg(
        long,
        value_name = "N",
        default_value_t = 4000,
        help_heading = "Engine"
    )]
    #[arg(value_parser = Within::<usize>::new().range(1..=1_000_000))]
    pub entities: usize,

    /// Seed of the flock, the clouds and the terrain
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Engine")]
    pub seed: u64,

    /// Finish each frame on a render thread while the next is simulated
    #[arg(long, help_heading = "Engine")]
    pub render_thread: bool,

    /// Make a frame late, as in slow-job@120; may be repeated
    #[arg(long = "fault", value_name = "KIND@FRAME", help_heading = "Engine")]
    pub faults: Vec<Fault>,

    /// Make flocking, animation or "audio mix" do more work in every frame, as in flocking=15
    #[arg(long, value_name = "JOB=PERCENT", help_heading = "Engine")]
    pub extra_work: Option<ExtraWork>,

    /// Worker threads; 0 runs every job on the frame thread [default: one less than the cores]
    #[arg(long, value_name = "N", help_heading = "Scheduler")]
    pub workers: Option<usize>,

    /// Further workers that run background jobs at the lowest OS priority
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        help_heading = "Scheduler"
    )]
    pub idle_workers: usize,

    /// Turn the frame guard off, to see background work make frames late
    #[arg(long = "no-guard", action = ArgAction::SetFalse, help_heading = "Scheduler")]
    pub guard: bool,

    /// A frame that takes longer than this is late
    #[arg(
        long,
        value_name = "TIME",
        default_value = "16.667ms",
        help_heading = "Scheduler"
    )]
    #[arg(value_parser = parse_budget)]
    pub budget: Duration,

    /// Write the trace to this file as the run goes on
    #[arg(long, value_name = "FILE", help_heading = "Recording")]
    pub stream: Option<PathBuf>,

    /// Save the frames around each late one in this folder
    #[arg(long, value_name = "FOLDER", help_heading = "Recording")]
    pub hitches: Option<PathBuf>,

    /// Events in each thread's ring [default: enough for --frames]
    #[arg(long, value_name = "N", help_heading = "Recording")]
    pub ring_events: Option<usize>,
}

impl Default for Config {
    fn default() -> Self {
        Self::parse_from(["framewise-demo"])
    }
}

/// Job slots. A frame needs a few dozen; a small ring lets `ring-full` be over within its frame.
pub const CAPACITY: usize = 128;

impl Config {
    pub(crate) fn build_scheduler(
        &self,
        failures: Sender<io::Error>,
    ) -> Result<Scheduler, BuildError> {
        let mut builder = Scheduler::builder()
            .helper_seats(1 + usize::from(self.render_thread))
            .idle_workers(self.idle_workers)
            .capacity(CAPACITY)
            .frame_guard(self.guard)
            .frame_budget(self.budget)
            .on_recorder_report(move |report| match report {
                RecorderReport::Failed { error, .. } => _ = failures.send(error),
                other if other.is_problem() => eprintln!("{other}"),
                _ => {}
            })
            .allow_environment(true);
        if let Some(workers) = self.workers {
            builder = builder.workers(workers);
        }
        if let Some(events) = self.ring_events {
            builder = builder.ring_events(events);
        }
        if let Some(file) = &self.stream {
            builder = builder.record_to(file);
        }
        if let Some(folder) = &self.hitches {
            builder = builder.flight_recorder(FlightRecorder::new(folder));
        }
        builder.build()
    }
}

fn parse_budget(text: &str) -> Result<Duration, String> {
    let budget = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if budget.is_zero() || budget > Duration::from_secs(10) {
        return Err("the budget must be above zero and at most 10s".into());
    }
    Ok(budget)
}
